//! `doctor` finds each fault, and the commands that it prints mend them.

use crate::support::{Site, offline, run};

#[test]
fn its_commands_turn_the_guard_on() {
    let team = team!(Site::newest(), "daemon");
    team.by(
        "root",
        "mount -t tmpfs none /usr/local/bin && chmod 2770 $J && chown bin $J",
    )
    .exits(0);
    let mut script = String::new();
    for (name, cause) in [
        ("link", "none on PATH"),
        ("journal", "remove each other's"),
        ("journal", "its owner can"),
    ] {
        let report = team
            .by("root", &format!("{script} S doctor --output json"))
            .exits(5)
            .json();
        let fault = report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["ok"] == false)
            .unwrap();
        assert!(
            fault["name"] == name && fault["message"].as_str().unwrap().contains(cause),
            "{report}"
        );
        team.by(
            "root",
            &format!("{script} {}", fault["fix"].as_str().unwrap()),
        )
        .exits(0);
        script = "PATH=/usr/local/bin:$PATH;".to_owned();
    }
    let real = team.path("direct/sacctmgr");
    team.by("daemon", &format!("{script} S doctor"))
        .exits(0)
        .says(&format!(
            "The real one is {}, release {}",
            real.display(),
            team.release()
        ))
        .says("slurmdbd: It answers")
        .says("It answers for cluster alpha")
        .says("The group users can write it")
        .says("It last ran at")
        .says("The guard is on.");
    team.by("daemon", "PATH=$PATH:/usr/local/bin S doctor")
        .exits(5)
        .says("fix: export PATH=/usr/local/bin:$PATH");
    team.by("daemon", "SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S doctor")
        .says("fault expire: expire has not run")
        .says("systemctl enable --now");
    team.by("root", "chgrp root $J").exits(0);
    team.by("daemon", "S doctor")
        .exits(5)
        .says("fix: usermod -aG root daemon")
        .says("crontab");
    team.control("stop slurmctld");
    team.control("stop slurmdbd");
    team.by("root", "S doctor --timeout 2")
        .exits(5)
        .says("fault slurmdbd")
        .says("fault slurmctld");
}

#[test]
fn it_runs_without_slurm() {
    let mut command = offline("doctor");
    run(command.env("XDG_STATE_HOME", "/nonexistent"), b"")
        .exits(5)
        .says("fault sacctmgr: the real sacctmgr is not on PATH");
}
