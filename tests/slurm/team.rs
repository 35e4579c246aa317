//! Several admins in one journal, each as a Unix user of their own.

use crate::support::{Site, run};

const ADA: &str = "alpha/chem/ada MaxJobs";

#[test]
fn the_members_share_one_history_and_each_undoes_their_own_latest() {
    let team = team!(Site::newest(), "daemon,bin");
    team.by("daemon", "S -y modify user ada set MaxJobs=1")
        .exits(0)
        .says("undo 1");
    team.by(
        "bin",
        "umask 077; USER=root SUDO_USER=daemon S -y modify user ada set GrpJobs=2",
    )
    .exits(0)
    .says("undo 2");
    team.by("root", "SUDO_USER=sys S -y modify user ada set MaxWall=3")
        .exits(0)
        .says("undo 3");
    team.by("daemon", "S history")
        .exits(0)
        .says("  daemon  stored")
        .says("  bin  stored")
        .says("  sys as root  stored")
        .lacks("skipped");
    team.by("root", "S history actor=daemon")
        .exits(0)
        .says("MaxJobs=1")
        .lacks("GrpJobs");
    team.by("daemon", "S -y undo")
        .exits(0)
        .says("Undo of entry 1");
    team.by("root", "S -y undo")
        .exits(2)
        .says("no change to undo that root has made");
    team.by("root", "SUDO_USER=sys S -y undo")
        .exits(0)
        .says("Undo of entry 3");
    team.by("daemon", "S -y undo 2").exits(0).says("undo 6");
    assert!(!team.delta().keys().any(|key| key.contains("ada")));
    team.by("root", "find homes /root -name journal.jsonl | grep .")
        .exits(1);
    team.by(
        "bin",
        "echo >>$J/1/journal.jsonl || rm -r $J/1 || mv $J/1 $J/x",
    )
    .exits(1);

    // A user who is not in the group gets a private journal, and is told that nothing ends a change in it.
    team.by("root", "chgrp root $J").exits(0);
    team.by("bin", "S -y --until 1h modify user ada set MaxJobs=1")
        .exits(2)
        .says("danger[never-expires]");
    team.by(
        "bin",
        "S -y modify user ada set MaxJobs=1 && test -s ~/.local/state/safe-sacctmgr/journal.jsonl",
    )
    .exits(0)
    .says("undo 1");
}

#[test]
fn ids_are_unique_among_members_who_write_at_once() {
    let team = team!(Site::newest(), "daemon,bin,sys");
    let lines = [
        ("daemon", "user ada set MaxJobs"),
        ("bin", "qos normal set MaxJobsPU"),
        ("sys", "qos workgroup set GrpJobs"),
    ];
    let runs = lines.map(|(user, line)| {
        let script = format!("for n in 1 2 3 4 5; do S -yQ modify {line}=$n || exit; done");
        let mut shell = team.shell_of(user, &script);
        std::thread::spawn(move || run(&mut shell, b""))
    });
    for it in runs {
        it.join().unwrap().exits(0);
    }
    let history = team.by("bin", "S history --output json").exits(0).json();
    let ids = history["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["id"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(ids), Vec::from_iter(1..=15));
}

on_releases!(the_timer_ends_a_change_as_its_author: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn the_timer_ends_a_change_as_its_author(release: &str) {
    let team = team!(release, "daemon,bin");
    let start = team.state();
    team.by("daemon", "S -y --until 1h modify user ada set MaxJobs=1")
        .exits(0)
        .lacks("never-expires");
    team.by("bin", "SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S -y expire")
        .exits(0)
        .says("entry 1 is due, and is not yours");

    team.raw("modify user daemon set AdminLevel=None");
    team.timer()
        .exits(1)
        .says("you lack the rights")
        .says("Entry 1 is still due")
        .says("undo 1");
    for command in ["audit", "doctor"] {
        let late = format!("SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S {command}");
        team.by("bin", &late)
            .exits(5)
            .says("expire could not end it: you lack the rights")
            .says("undo 1");
    }
    team.reconfigure("slurmdbd", "$a PrivateData=accounts,users,usage");
    team.timer()
        .exits(1)
        .says("PrivateData hides user ada")
        .says("still due");
    assert_eq!(team.state()[ADA], "1");

    team.raw("modify user daemon set AdminLevel=Administrator");
    team.timer().exits(0).says("Stored and verified");
    assert_eq!(team.state(), start);
    assert_eq!(
        team.query("select actor as it from txn_table order by id desc limit 1"),
        ["daemon"]
    );
    team.by("bin", "S history").says("root  stored  expires 1");
    team.timer().exits(0).lacks("Entry");

    team.by(
        "daemon",
        "S -y --until 1h --allow never-expires modify user ada set MaxJobs=1",
    )
    .exits(0);
    team.by("root", "chown -R 54321 $J/1").exits(0);
    team.timer()
        .exits(1)
        .says("uid 54321, is no longer a user of this host")
        .says("still due");
    team.by(
        "root",
        "S -y undo $(S history temporary | grep -om1 '^[0-9]*')",
    )
    .exits(0);
    assert_eq!(team.state(), start);
    team.timer().exits(0).lacks("Entry");
}

on_releases!(colleagues_work_on_each_others_temporary_changes: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn colleagues_work_on_each_others_temporary_changes(release: &str) {
    let team = team!(release, "daemon,bin");
    let set = |user, flags: &str, value| {
        team.by(
            user,
            &format!("S -y {flags} modify user ada set MaxJobs={value}"),
        )
        .exits(0)
    };
    let expire_in = |hours| {
        let now = format!("$(date -ud '{hours} hours' +%FT%RZ)");
        team.by("root", &format!("SAFE_SACCTMGR_NOW={now} S -y expire"))
            .exits(0)
            .lacks("warning[skipped]");
        team.state().get(ADA).cloned()
    };
    for (value, then) in [(1, "1"), (2, "2")] {
        set("daemon", "--until 1h", 1);
        set("bin", "--until 3h", value);
        assert_eq!(expire_in(2).unwrap(), then);
        assert_eq!(expire_in(4), None);
    }
    // The way to keep a temporary value is to undo it, and set it again.
    let id = set("daemon", "--output json --until 1h", 1).json()["id"].clone();
    team.by("bin", &format!("S -y undo {id}")).exits(0);
    set("bin", "", 1);
    team.by("daemon", "S history temporary")
        .says("No change matches");
    assert_eq!(expire_in(2).unwrap(), "1");

    let start = team.own_values();
    team.by(
        "daemon",
        "S -y --until 1h modify user cy set AdminLevel=Operator",
    )
    .exits(0);
    team.by(
        "bin",
        "S -y --until 3h modify user cy set AdminLevel=Operator",
    )
    .exits(2)
    .says("you cannot put that off");
    team.by("bin", "S -y modify user cy set NewName=cz")
        .exits(0);
    expire_in(2);
    team.raw("modify user cz set NewName=cy");
    assert_eq!(team.own_values(), start);

    team.by("daemon", "S -y --until 1h modify user ada set GrpJobs=1")
        .exits(0);
    team.by("bin", "S -y delete user ada").exits(0);
    expire_in(2);
    team.by("bin", "S -y undo")
        .exits(0)
        .says("brings back what entry");
    expire_in(2);
    assert_eq!(team.own_values(), start);
}
