//! Through the link, a pipe gets the very bytes and the status of plain sacctmgr, for a refusal too.

use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::cases::{RECORDS, TRAPS};
use crate::link::{link, through};
use crate::support::{OURS, Site, Terminal, run, words};

/// Run in this order. `LINE < INPUT` pipes that in.
const LINES: &str = "
    -i add account bio Parent=science 'Description=Life Sciences' Fairshare=3
    -i add user dee Account=bio
    -i add user dee Account=bio
    -i add user dee Account=nosuch
    -i -Q create user name=dee cluster=alpha account=chem
    -i modify user dee,gone set Fairshare=5 Fairshare=6
    -i modify user dee set Fairshare=6
    -i modify user nobody set Fairshare=2
    --immediate -P modify user where name=dee cluster=alpha set DefaultAccount=chem
    -i modify account bio set Organization=uni Priority=4
    -i modify user dee set QOS+=workgroup
    -i modify user dee set CarbonBudget=9
    -i modify account bio set RawUsage=0
    -i add qos fast Priority=5 Flags=NoDecay
    -i add coordinator account=bio names=dee
    -i delete coordinator account=bio
    -i delete coordinator account=chem
    modify account bio set Parent=physics < y
    modify user dee set AdminLevel=Operator < n
    delete user nobody < y
    -r -i delete user dee
    -i delete user cy account=physics
    -i modify user ada,nosuch cluster=alpha set DefaultAccount=chem
    -i modify user ada set MaxJobs=many
    -i modify user ada set DefaultQOS=workgroup
    -i delete qos fast
    -i delete user nobody
    delete user dee < y
    -i delete account bio
";

on_releases!(a_pipe_gets_every_byte_that_sacctmgr_gives);
fn a_pipe_gets_every_byte_that_sacctmgr_gives(release: &str) {
    let (site, twin) = (site!(private, release), site!(private, release));
    symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    for row in LINES.trim().lines() {
        let (line, input) = row.trim().split_once(" < ").unwrap_or((row, ""));
        let input = format!("{input}\n");
        // Old releases exit 0 for these, though they leave cy with no default, or store no DefaultQOS.
        if ("22.05".."23.11").contains(&release) && line.contains("delete user cy")
            || release < "23.11" && line.contains("DefaultQOS")
        {
            through(&site, line).exits(2);
            continue;
        }
        let ours = run(
            site.program(site.home("bin/sacctmgr")).args(words(line)),
            input.as_bytes(),
        );
        let plain = run(
            twin.program(twin.path("direct/sacctmgr")).args(words(line)),
            input.as_bytes(),
        );
        assert_eq!(ours.screen(), plain.screen(), "{line}");
        assert_eq!(site.state(), twin.state(), "{line}");
    }
    // Neither what had nothing to do nor what was declined has an entry.
    assert_eq!(site.entry()["id"], 16);
}

on_releases!(a_line_that_takes_two_calls_has_each_heading_once: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_line_that_takes_two_calls_has_each_heading_once(release: &str) {
    let site = site!(shared, release);
    let ran = through(&site, "-i modify user cy account=chem set AdminLevel=Operator Fairshare=4 QOS=normal QOS+=workgroup").exits(0);
    let headings = Vec::from_iter(ran.stdout.lines().filter(|line| !line.starts_with("  ")));
    assert_eq!(
        headings,
        [" Modified users...", " Modified user associations..."]
    );
    assert_eq!(ran.stderr, "");
    site.holds(&[
        "user/cy admin_level = 2",
        "alpha/chem/cy shares = 4",
        "alpha/chem/cy qos = normal,workgroup",
    ]);
}

#[test]
fn only_a_piped_yes_answers_and_never_a_danger() {
    let site = Site::any();
    const LINE: &str = "modify user ada set Fairshare=7";
    let piped = |line, input: &str| run(&mut link(&site, line), input.as_bytes());
    piped(LINE, "").exits(3).says("--yes");
    piped(LINE, "yolanda\n").exits(0).says("Changes Discarded");
    piped("modify user set Fairshare=7", "y\nall-records\n")
        .exits(2)
        .says("danger[all-records]");
    site.holds(&[]);
    symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    site.shell(&format!("yes | sacctmgr {LINE}")).exits(0);
    site.holds(&["alpha/chem/ada shares = 7"]);
}

#[test]
fn a_program_may_wait_for_the_question() {
    let site = Site::any();
    let mut command = link(&site, "modify user ada set Fairshare=7");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdout, mut seen) = (child.stdout.take().unwrap(), Vec::new());
    while !seen.ends_with(b"(N/y): ") {
        let mut byte = [0];
        stdout.read_exact(&mut byte).unwrap();
        seen.extend(byte);
    }
    child.stdin.as_mut().unwrap().write_all(b"y").unwrap();
    let rest = std::io::read_to_string(stdout).unwrap();
    assert!(
        child.wait().unwrap().success() && !rest.contains("(N/y)"),
        "{rest}"
    );
    site.holds(&["alpha/chem/ada shares = 7"]);
}

#[test]
fn a_terminal_gets_the_diff_before_that_text_and_the_undo_line_after() {
    let site = Site::any();
    let mut terminal = Terminal::run(link(&site, "modify user ada,gone set Fairshare=7"));
    let before = terminal.answer("(N/y): ", "y");
    assert!(
        before.contains("1 setting changes") && before.contains("there is no user 'gone'"),
        "{before}"
    );
    terminal.until("Modified user associations");
    let (rest, status) = terminal.end();
    assert!(
        status == 0 && rest.contains("safe-sacctmgr undo 1"),
        "{rest}"
    );
    site.holds(&["alpha/chem/ada shares = 7"]);
}

#[test]
fn the_journal_keeps_the_warnings_that_a_pipe_does_not_get() {
    let site = Site::any();
    assert_eq!(
        through(&site, "-i modify user ada,gone set Fairshare=7 Fairshare=8")
            .exits(0)
            .stderr,
        ""
    );
    site.ours("history 1")
        .says("there is no user 'gone'")
        .says("the last counts");
    assert_eq!(site.entry()["findings"][0]["severity"], "warning");
}

on_releases!(a_refused_line_stores_nothing_and_has_status_1_only_where_slurm_refuses_it);
fn a_refused_line_stores_nothing_and_has_status_1_only_where_slurm_refuses_it(release: &str) {
    let mut site = site!(shared, release);
    let mut refused_by_slurm = 0;
    let slips = TRAPS.iter().chain(&*RECORDS);
    for case in slips.filter(|case| case["ours"] != "store" && !case.contains_key("setup")) {
        let ran = through(&site, &format!("-i {}", case["args"]));
        if ran.status == 0 {
            // The link forgives a few lines that our own name refuses.
            site = site.renewed();
            continue;
        }
        if ran.status == 1 {
            let plain = site.try_raw(&words(case["args"]));
            assert_eq!(ran.screen(), plain.screen(), "{}", case["id"]);
            refused_by_slurm += 1;
        }
        assert_eq!(site.delta(), Default::default(), "{}", case["id"]);
    }
    assert!(refused_by_slurm >= 10, "{refused_by_slurm}");
}

#[test]
fn a_read_back_that_differs_has_our_words_also_where_nothing_was_to_do() {
    let site = Site::any();
    site.intercept(r#"exec $REAL "${@/Fairshare=?/Fairshare=6}""#);
    for line in ["ada set Fairshare=5", "cy account=chem set Fairshare=1"] {
        let ran = through(&site, &format!("-i modify user {line}")).exits(4);
        assert_eq!(ran.says("Fairshare is 6, and should be").stdout, "");
    }
    site.intercept("exit 0");
    through(&site, "-i delete user ada")
        .exits(4)
        .says("not deleted: user ada");
}

#[test]
fn a_dry_run_fails_where_sacctmgr_would_find_nothing() {
    let site = Site::any();
    for (line, status) in [
        ("modify user nobody set Fairshare=2", 1),
        ("add user dee account=nosuch", 1),
        ("modify user ada,nobody set Fairshare=2 Fairshare=3", 0),
        ("delete user nobody", 0),
    ] {
        through(&site, &format!("--dry-run {line}"))
            .exits(status)
            .says("warning[skipped]");
    }
    through(&site, "-y --output json modify user nobody set Fairshare=2").exits(2);
}

#[test]
fn a_terminal_is_told_of_a_write_that_has_no_diff() {
    let site = Site::private(Site::newest());
    let (screen, status) = Terminal::run(link(&site, "-i add federation one")).end();
    assert!(
        status == 0 && screen.contains("this write goes to sacctmgr as typed"),
        "{screen}"
    );
    through(&site, "-i add federation two")
        .exits(0)
        .lacks("as typed");
    site.ours("--dry-run modify cluster beta set FedState=drain Fairshare=2")
        .exits(0)
        .says("sent, not checked: FedState=drain on cluster name=beta");
}
