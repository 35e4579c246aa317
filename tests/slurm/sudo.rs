//! Under sudo, the caller gets no more of root's rights than sacctmgr would give them.

use crate::support::Site;

/// sudo ignores the variable that names the tests' site config, so the real sacctmgr is found on PATH.
const SUDO: &str = "export SUDO_UID=1 SUDO_GID=1 SUDO_USER=daemon;";

#[test]
fn no_text_is_shown_of_a_file_that_the_caller_cannot_read() {
    let team = team!(Site::newest(), "daemon");
    for text in [
        "root:$6$hush$hush:19000:0:99999:7:::\nStoragePass=hush\n",
        "modify user ada set MaxJobs=1\nmodify user hush set MaxJobs=1 hush\n",
        "User|hush|MaxJobs\nhush|hush|hush\n",
        "Cluster - 'alpha'\nParent - 'hush'\nUser - 'hush':hush=1\n",
        "Cluster - 'hush'\n",
        "hush\0hush",
    ] {
        team.write("file", text);
        team.by(
            "root",
            "chmod 600 file; rm -rf closed; mkdir -m 700 closed; install -m 644 file closed",
        )
        .exits(0);
        for command in [
            "check file",
            "-y apply closed/file",
            "--dry-run load file",
            "--output json apply file",
        ] {
            let ran = team.by("root", &format!("{SUDO} S {command}"));
            assert!(
                ran.status == 2 || text == "Cluster - 'hush'\n",
                "{text}{}",
                ran.screen()
            );
            if ran.status == 2 {
                ran.lacks("hush");
            }
        }
    }
    team.write("file", "show qos\nmodify user ada set MaxJobs=hush\n");
    team.by("root", &format!("{SUDO} S check file"))
        .exits(2)
        .says("error[bad-value]: file:2: ")
        .lacks("hush");
    team.by("root", &format!("{SUDO} S check - <file"))
        .exits(2)
        .says("hush");
    team.by(
        "root",
        &format!("chgrp daemon file; chmod 640 file; {SUDO} S check file"),
    )
    .exits(2)
    .says("hush");
}

#[test]
fn nothing_is_written_into_the_callers_home() {
    let team = team!(Site::newest(), "daemon");
    let script = "rm -r $J; export HOME=$PWD/homes/daemon; export XDG_STATE_HOME=$HOME/state XDG_CACHE_HOME=$HOME/cache
        S -y modify user ada set MaxJobs=1 && S __complete bash 'sacctmgr modify user a' a";
    team.by("root", &format!("{SUDO} {script}")).exits(0);
    assert_eq!(team.by("root", "ls -A homes/daemon").exits(0).stdout, "");
    team.by(
        "root",
        "ls /root/.local/state/safe-sacctmgr/journal.jsonl /root/.cache/safe-sacctmgr/*",
    )
    .exits(0);
}
