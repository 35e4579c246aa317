//! Commands that are handed over, and the program under sacctmgr's name.

use std::os::unix::fs::symlink;

use crate::link::through;
use crate::support::{OURS, Site, run, words};

fn linked() -> Site {
    let site = Site::any();
    symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    site
}

#[test]
fn what_is_handed_over_is_identical() {
    let site = linked();
    let lines = [
        "show assoc -p",
        "-nP list user withassoc",
        "show nonsense",
        "frobnicate",
        "-V",
        "help",
        "--bogus show qos",
    ];
    let both = lines
        .iter()
        .flat_map(|line| [("safe-sacctmgr", *line, ""), ("sacctmgr", line, "")]);
    let only_linked = [
        ("sacctmgr", "-i modify user nobody set Fairshare=2", ""),
        ("sacctmgr", "--bogus -i modify user ada set MaxJobs=1", ""),
        ("sacctmgr", "--version", ""),
        ("sacctmgr", "--help", ""),
        ("sacctmgr", "help undo", ""),
        ("sacctmgr", "--autocomplete --y", ""),
        ("sacctmgr", "--autocomplete=--imm", ""),
        ("sacctmgr", "--bogus", ""),
        ("sacctmgr", "-ri modify user ada set MaxJobs=1", ""),
        (
            "sacctmgr",
            "-nP",
            "show qos format=name\nshow cluster format=cluster\n",
        ),
    ];
    for (name, line, input) in both.chain(only_linked) {
        // Through its launcher, sacctmgr has one name in its messages, whoever starts it.
        let path = format!(
            "{}:{}",
            site.home("bin").display(),
            site.path("bin").display()
        );
        let screen = |program| {
            run(
                site.program(program).env("PATH", &path).args(words(line)),
                input.as_bytes(),
            )
            .screen()
        };
        assert_eq!(
            screen(site.home("bin").join(name)),
            screen(site.path("bin/sacctmgr")),
            "{name} {line}"
        );
    }
    through(&site, "modify user ada set Fairshare=2 --yes")
        .exits(0)
        .says("Modified");
    site.holds(&["alpha/chem/ada shares = 2"]);
}

#[test]
fn an_unchanged_script_keeps_working_and_is_guarded() {
    let site = linked();
    let script = "set -e
        for user in $(sacctmgr -nP show assoc account=chem format=user); do sacctmgr -i -Q modify user $user account=chem set MaxJobs=5; done
        sacctmgr -i modify user name=$UNSET set MaxJobs=0";
    site.shell(script).exits(2).says("empty-name");
    site.holds(&["alpha/chem/ada MaxJobs = 5", "alpha/chem/cy MaxJobs = 5"]);
}

#[test]
fn neither_a_copy_nor_a_wrapper_is_taken_for_sacctmgr() {
    let site = Site::any();
    site.stand_in("sacctmgr", r#"exec safe-sacctmgr "$@""#);
    site.shell(&format!(
        "mkdir copy; cp {OURS} copy/sacctmgr; PATH=$PWD/copy:$PATH timeout 60 sacctmgr -i modify user ada set MaxJobs=5"
    ))
    .exits(0);
    site.holds(&["alpha/chem/ada MaxJobs = 5"]);
    assert_eq!(site.entry()["id"], 1);
}

#[test]
fn a_wrapper_may_add_flags_and_one_that_rewrites_the_line_is_named() {
    let site = Site::any();
    const CHANGE: &str = "timeout 60 sacctmgr -i modify user ada set MaxJobs=5";
    site.stand_in("sacctmgr", r#"exec safe-sacctmgr "$1" -Q "${@:2}""#);
    site.shell(CHANGE)
        .exits(1)
        .says("leads back to this program");
    site.holds(&[]);
    site.stand_in(
        "sacctmgr",
        r#"exec safe-sacctmgr --reason portal "$@" --color=never"#,
    );
    site.shell(CHANGE).exits(0);
    site.holds(&["alpha/chem/ada MaxJobs = 5"]);
    let entry = site.entry();
    assert!(entry["id"] == 1 && entry["reason"] == "portal", "{entry}");
}

#[test]
fn the_site_config_can_name_sacctmgr_but_not_under_sudo() {
    let site = Site::any();
    site.stand_in("other", "echo other");
    site.configure(&format!("sacctmgr = {:?}", site.home("bin/other")));
    site.ours("show qos").exits(0).says("other");
    run(site.command("-V").env("SUDO_UID", "1000"), b"")
        .exits(0)
        .says("slurm")
        .lacks("other");
}

#[test]
fn a_write_cannot_hide_among_piped_reads() {
    let site = Site::any();
    // To us the first two are one `show`, which is not run. sacctmgr would see the write in them.
    for (hidden, status, words) in [
        ("show qos\x15", 0, "is not run"),
        ("show qos \\\n", 0, "is not run"),
        ("show qos\n", 2, "gpu-type-order"),
        ("# note\r", 2, "gpu-type-order"),
    ] {
        site.piped(
            "-i",
            format!("{hidden}modify user ada set MaxTRES=gres/gpu=a100:2\n"),
        )
        .exits(status)
        .says(words);
        site.holds(&[]);
    }
}

#[test]
fn sacctmgr_is_started_under_the_name_that_was_typed() {
    let site = linked();
    // A script would not see that name, so a shell plays sacctmgr.
    site.configure("sacctmgr = '/bin/sh'");
    let ran = site.shell("sacctmgr show qos");
    assert!(ran.stderr.starts_with("sacctmgr: "), "{}", ran.screen());
}
