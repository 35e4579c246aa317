//! The journal, `history` and `undo`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{JOURNAL, Site, run};

on_releases!(undo_restores_own_values_exactly);
fn undo_restores_own_values_exactly(release: &str) {
    let site = site!(shared, release);
    // show prints both as 1.50T.
    site.raw("modify user ada set GrpTRES=mem=1573376M");
    site.raw("modify qos normal set MaxTRESPU=mem=1573376M");
    let start = site.state();
    let batch = "modify user ada,cy set GrpTRES=mem=8G MaxTRES=cpu=7,gres/gpu=-1 MaxWall=5\nmodify qos normal set MaxTRESPU=mem=1G\n";
    site.piped("-y", batch).exits(0).lacks("rounded-value");
    let changed = site.state();
    site.ours("-y undo").exits(0);
    assert_eq!(site.state(), start);
    assert_eq!(site.entry()["undoes"], 1);
    site.ours("-y undo 2").exits(0);
    assert_eq!(site.state(), changed);
}

#[test]
fn a_value_that_no_source_gives_exactly_is_told_before_the_change() {
    let site = Site::any();
    site.stand_in(
        "sacctmgr",
        r#"[[ $* != *--json* && $* != *transactions* ]] && exec $REAL "$@""#,
    );
    site.stand_in("scontrol", "exit 1");
    site.ours("--dry-run modify user cy account=physics set GrpTRES=mem=8G")
        .exits(0)
        .says("warning[rounded-value]")
        .says("about 1536G");
}

#[test]
fn undo_refuses_what_has_changed_since_or_is_another_sites() {
    let (site, other) = (Site::any(), Site::any());
    site.ours("-y modify user ada set MaxJobs=1 MaxTRES=cpu=2")
        .exits(0);
    run(
        other
            .command("-y undo")
            .env("XDG_STATE_HOME", site.home(".local/state")),
        b"",
    )
    .exits(2)
    .says("undo-conflict")
    .says("was made on the slurmdbd at");
    site.raw("modify user ada set MaxJobs=9");
    site.ours("-y undo").exits(2).says("has changed since");
    site.raw("modify user ada set MaxJobs=1 MaxTRES=node=3");
    site.ours("-y undo 1").exits(0);
    site.holds(&["alpha/chem/ada MaxTRES node = 3"]);
    site.ours("-y undo 9").exits(2).says("no entry 9");
}

#[test]
fn undo_restores_the_records_that_are_left() {
    let site = Site::any();
    site.raw("add user x1,x2 account=chem cluster=alpha");
    site.ours("-y modify user ada,x1,x2 set MaxJobs=3").exits(0);
    site.raw("delete user x1,x2");
    site.ours("-y undo")
        .exits(0)
        .says("warning[not-reverted]: 2 records no longer exist: [user x1");
    site.holds(&[]);
}

#[test]
fn the_intent_is_on_disk_before_the_write() {
    let site = Site::any();
    site.intercept(&format!("cp {JOURNAL} seen"));
    run(
        site.command("-y --reason 'grant \x1b[2J 7' modify user ada set MaxTRES=mem=1G")
            .env("SUDO_USER", "bo"),
        b"",
    )
    .exits(0);
    let intent: serde_json::Value = serde_json::from_str(&site.read("seen")).unwrap();
    assert_eq!(
        [&intent["user"], &intent["sudo_user"], &intent["reason"]],
        ["admin", "bo", "grant \x1b[2J 7"]
    );
    assert_eq!(
        [
            &intent["changes"][0]["before"],
            &intent["changes"][0]["after"]
        ],
        [204_800, 1024]
    );
    site.ours("history")
        .exits(0)
        .says("bo as admin  stored")
        .lacks("\x1b");
    site.ours("history 1")
        .exits(0)
        .says("MaxTRES mem  200G    1G");
}

#[test]
fn a_torn_line_costs_no_other_entry() {
    let site = Site::any();
    site.ours("-y modify user ada set MaxJobs=1").exits(0);
    site.write(
        JOURNAL,
        site.read(JOURNAL) + r#"{"format_version":1,"type":"intent","id":2,"ti"#,
    );
    site.ours("-y modify user ada set MaxJobs=2")
        .exits(0)
        .says("undo 2");
    site.ours("history")
        .exits(0)
        .says("1 line that cannot be read");
    site.ours("-y undo 2").exits(0);
    site.ours("-y undo 1").exits(0);
    site.holds(&[]);
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_change() {
    let site = Site::any();
    const CHANGE: &str = "safe-sacctmgr -y modify user ada set MaxJobs=1";
    // No file may grow, as on a full disk.
    site.shell(&format!("ulimit -f 0; {CHANGE}"))
        .exits(1)
        .says("cannot write the journal");
    // Not even root can write there.
    site.shell(&format!("XDG_STATE_HOME=/proc/sys {CHANGE}"))
        .exits(1)
        .says("cannot write the journal");
    site.holds(&[]);
    site.shell(CHANGE).exits(0).says("undo 1");
}

#[test]
fn a_file_system_without_locks_is_named() {
    let site = Site::any();
    site.write(
        "flock.c",
        "#include <errno.h>\nint flock(int fd, int how) { errno = ENOSYS; return -1; }\n",
    );
    site.shell("cc -shared -fPIC -o flock.so flock.c").exits(0);
    site.shell("LD_PRELOAD=$PWD/flock.so safe-sacctmgr -y modify user ada set MaxJobs=1")
        .exits(1)
        .says("cannot lock files")
        .says("journal in the site config");
    site.holds(&[]);
}

#[test]
fn the_lock_outlives_a_killed_run_until_its_write_has_landed() {
    let site = Site::any();
    site.intercept(
        r#"if ((n == 1)); then kill -KILL $PPID; sleep 3; $REAL "$@" >/dev/null; exit; fi"#,
    );
    site.shell("safe-sacctmgr -y modify user ada set MaxJobs=1; exit $?")
        .exits(128 + 9);
    site.ours("-y undo").exits(0).says("Stored and verified");
    site.holds(&[]);
}

#[test]
fn a_daemon_that_a_wrapper_leaves_does_not_keep_the_lock() {
    let site = Site::any();
    site.configure("timeout = 5");
    site.intercept("((n == 1)) && { sleep 100 >/dev/null 2>&1 & echo $! >daemon; }");
    site.ours("-y modify user ada set MaxJobs=1").exits(0);
    let undone = site.ours("-y undo");
    site.shell("kill $(cat daemon)").exits(0);
    undone.exits(0).lacks("Waiting for another run");
}

on_releases!(racing_runs_lose_no_edit_of_a_qos: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn racing_runs_lose_no_edit_of_a_qos(release: &str) {
    let site = site!(shared, release);
    fs::create_dir(site.home("shared")).unwrap();
    fs::set_permissions(site.home("shared"), fs::Permissions::from_mode(0o770)).unwrap();
    site.configure(&format!("journal = {:?}", site.home("shared")));
    for n in 1..=20 {
        let edit = |key: &str| {
            format!("HOME=/{key} safe-sacctmgr -y modify qos normal set GrpTRES={key}={n}")
        };
        site.shell(&format!("{} & {} && wait $!", edit("cpu"), edit("node")))
            .exits(0);
        site.holds(&[
            &format!("qos/normal GrpTRES cpu = {n}"),
            &format!("qos/normal GrpTRES node = {n}"),
        ]);
    }
    assert_eq!(site.entry()["id"], 40);
    let file = site.home(&format!("shared/{}/journal.jsonl", site.entry()["uid"]));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
