//! When something breaks, the status, the message and the journal tell the truth.

use std::time::{Duration, Instant};

use crate::support::{JOURNAL, Run, Site, eventually};

const CHANGE: &str = "-y modify user ada set MaxJobs=1";
const STORED: &str = "alpha/chem/ada MaxJobs = 1";
const TWO: &str = "modify user ada set MaxJobs=1\nmodify qos normal set MaxJobsPU=2\n";

fn sandbox_command(site: &Site, verb: &str, daemon: &str) -> String {
    format!(
        "{}/scripts/sandbox {verb} {} {daemon}",
        env!("CARGO_MANIFEST_DIR"),
        site.path("").display()
    )
}

on_releases!(without_its_database_nothing_is_sent: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn without_its_database_nothing_is_sent(release: &str) {
    let site = site!(private, release);
    for daemon in ["slurmdbd", "mariadb"] {
        site.signal("STOP", daemon);
        site.ours(&format!("{CHANGE} --timeout 1"))
            .exits(1)
            .says("no answer within 1 s")
            .says("Nothing was changed");
        site.signal("CONT", daemon);
        site.control(&format!("stop {daemon}"));
        assert_eq!(
            site.ours(&format!("{CHANGE} --output json --timeout 5"))
                .exits(1)
                .says("cannot read from slurmdbd")
                .json()["outcome"],
            "failed"
        );
        site.stand_in("sacctmgr", r#"exec $REAL "$@" 2>/dev/null"#);
        site.ours(&format!("{CHANGE} --timeout 5"))
            .exits(1)
            .says("cannot read from slurmdbd");
        site.stand_in("sacctmgr", r#"exec $REAL "$@""#);
        site.control(&format!("start {daemon}"));
    }
    site.holds(&[]);
    assert!(!site.home(JOURNAL).exists());
}

#[test]
fn a_restart_in_the_middle_of_a_batch_is_told() {
    let site = Site::private(Site::newest());
    // slurmdbd can die if it loses its database just after its own start, so it is started again too.
    let revive = sandbox_command(&site, "start", "slurmdbd");
    for daemon in ["mariadb", "slurmdbd"] {
        let [stop, start] = ["stop", "start"].map(|verb| sandbox_command(&site, verb, daemon));
        site.intercept(&format!(
            "((n != 2)) || {{ {stop}; timeout 5 $REAL \"$@\"; status=$?; {start}; {revive}; exit $status; }}"
        ));
        site.piped("-y", TWO)
            .exits(4)
            .says("not applied: QOS normal")
            .says("Partly applied");
        site.control(&format!("start {daemon}"));
        // slurmctld takes some seconds to find a new slurmdbd, and hears of no write until then.
        site.control("renew");
        site.intercept("");
        site.holds(&[STORED]);
        assert_eq!(site.entry()["outcome"], "partial");
        site.ours("-y undo").exits(0);
        site.holds(&[]);
    }
}

#[test]
fn without_a_read_back_the_result_is_unknown() {
    let site = Site::private(Site::newest());
    for fault in [
        format!("kill -STOP $(<{})", site.path("slurmdbd.pid").display()),
        sandbox_command(&site, "stop", "slurmdbd"),
    ] {
        site.intercept(&format!("$REAL \"$@\"; {fault}; exit"));
        site.ours(&format!("{CHANGE} --timeout 4"))
            .exits(4)
            .says("The result is unknown");
        site.control("stop slurmdbd");
        site.control("start slurmdbd");
        site.control("renew");
        site.holds(&[STORED]);
        assert_eq!(site.entry()["outcome"], "unknown");
        site.intercept("");
        site.ours("-y undo").exits(0);
        site.holds(&[]);
    }
}

on_releases!(slurmctld_is_optional: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn slurmctld_is_optional(release: &str) {
    let site = site!(private, release);
    site.configure("controller_timeout = 1");
    site.signal("STOP", "slurmctld");
    site.ours(&format!("{CHANGE} --timeout 6"))
        .exits(0)
        .says("Stored and verified")
        .says("no answer within 6 s");
    site.holds(&[STORED]);
    assert_eq!(site.entry()["outcome"], "stored");

    site.control("stop slurmctld");
    let started = Instant::now();
    let ran = site
        .ours("-y modify user ada set MaxJobs=2")
        .exits(0)
        .says("note[not-checked]");
    // scontrol alone takes nine seconds to give up.
    assert!(
        started.elapsed() < Duration::from_secs(8) && ran.stderr.lines().count() == 1,
        "{:?} {}",
        started.elapsed(),
        ran.screen()
    );
    site.ours("limits ada")
        .exits(0)
        .says("MaxJobs")
        .says("not-checked");
}

#[test]
fn neither_sacctmgrs_status_nor_its_silence_is_believed() {
    let site = Site::any();
    for (fault, status, message, outcome) in [
        ("exit 0", 4, "not applied: user ada", "differs"),
        ("exit 1", 1, "Nothing was changed", "failed"),
        (
            r#"$REAL "$@"; echo ' oops' >&2; exit 1"#,
            0,
            "warning[sacctmgr-said]",
            "stored",
        ),
        (
            r#"exec $REAL "${@/MaxJobs=1/MaxJobs=7}""#,
            4,
            "MaxJobs is 7, and should be 1",
            "differs",
        ),
        (
            r"printf '\e[2Jgone' >&2; exit 1",
            1,
            r"\u{1b}[2Jgone",
            "failed",
        ),
    ] {
        site.intercept(fault);
        site.ours(CHANGE).exits(status).says(message);
        let entry = site.entry();
        assert_eq!(entry["outcome"], outcome, "{fault}");
        site.intercept("");
        site.ours(&format!("-y undo {}", entry["id"])).exits(0);
        site.holds(&[]);
    }
}

#[test]
fn a_value_that_was_not_sent_is_told_and_undo_leaves_it() {
    let site = Site::any();
    site.intercept("$REAL -i modify user ada set MaxTRES=gres/gpu=0");
    site.ours(CHANGE)
        .exits(4)
        .says("MaxTRES gres/gpu is 0, and should be 8");
    assert_eq!(site.entry()["outcome"], "differs");
    site.intercept("");
    site.ours("-y undo")
        .exits(0)
        .says("warning[not-reverted]")
        .says("[MaxTRES gres/gpu of user ada");
    site.holds(&["alpha/chem/ada MaxTRES gres/gpu = 0"]);
}

#[test]
fn output_that_is_lost_is_a_failure() {
    let site = Site::any();
    for (line, status) in [
        (CHANGE, 4),
        ("history --output json", 1),
        ("history", 1),
        ("--dry-run --exit-code undo", 1),
        ("completions bash", 1),
        ("--help", 1),
        ("--output json modify user nobody set MaxJobs=1", 2),
    ] {
        site.shell(&format!("safe-sacctmgr {line} >/dev/full"))
            .exits(status)
            .says("cannot write to stdout");
    }
    site.holds(&[STORED]);
}

#[test]
fn a_closed_stdout_does_not_stop_a_write() {
    let site = Site::any();
    site.write("batch", TWO);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::from(
        site.command("-y apply batch")
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .output()
            .unwrap(),
    )
    .exits(0);
    site.holds(&[STORED, "qos/normal MaxJobsPU = 2"]);
    assert_eq!(site.entry()["outcome"], "stored");
}

on_releases!(odd_names_stay_text: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn odd_names_stay_text(release: &str) {
    let site = site!(private, release);
    site.raw("modify qos normal set 'Description=a|b\nc'");
    let names = ["a|b", "two\nlines", "e\x1bc\x07", "$(id) ;x"];
    for name in names {
        site.raw(&format!(
            "add user 'name={name}' account=chem cluster=alpha"
        ));
    }
    let start = site.state();
    site.ours("-y modify user account=chem set MaxJobs=3")
        .exits(0)
        .says("6 associations")
        .says(r"two\nlines")
        .lacks("\x1b");
    assert_eq!(crate::support::delta(&start, &site.state()).len(), 6);
    let changes = site.entry()["changes"].clone();
    assert!(names.iter().all(|name| {
        changes
            .as_array()
            .unwrap()
            .iter()
            .any(|change| change["record"]["user"] == *name)
    }));
    for line in ["history 1", "limits account=chem", "-y undo"] {
        site.ours(line).exits(0).lacks("\x1b");
    }
    assert_eq!(site.state(), start);
}

#[test]
fn reads_share_one_sacctmgr_and_do_without_it_if_that_fails() {
    let site = Site::shared(Site::newest_from("24.11"));
    site.write(".inputrc", "\"ada\": \"cy\"\n");
    let diff = |fault: &str| {
        site.write("calls", "");
        site.stand_in(
            "sacctmgr",
            &format!(
                r#"echo "$*" >>calls; if [[ $1 == --readonly ]]; then :; {fault} fi; exec $REAL "$@""#
            ),
        );
        let ran = site
            .ours("--dry-run modify user ada set MaxTRES=cpu=4")
            .exits(0);
        (ran.stdout, site.read("calls").lines().count())
    };
    let (wanted, apart) = diff("exit 0;");
    assert!(apart > 4 && wanted.contains("user ada"));
    // The other asks whether the caller is only a coordinator. On a busy machine, a start may count as slow.
    eventually("a quick start", 60, || {
        (diff("") == (wanted.clone(), 2)).then_some(())
    });
    // A late sacctmgr is still shared, once a third has told its release.
    eventually("a late start", 60, || {
        (diff("sleep 0.2;") == (wanted.clone(), 3)).then_some(())
    });
    for fault in [
        "exit 1;",
        "echo oops >&2;",
        "$REAL -nP | head -n 3; exit;",
        "echo welcome;",
        "sleep 5;",
    ] {
        assert_eq!(diff(fault), (wanted.clone(), apart), "{fault}");
    }
}

#[test]
fn the_sacctmgr_that_stays_for_the_read_back_tells_the_truth_or_is_replaced() {
    let site = Site::any();
    let readers = [
        ":",
        "$REAL \"$@\" | tac | tac; exit",
        "exec timeout 0.08 $REAL \"$@\"",
        "head -n 4 | $REAL \"$@\"; exit",
        "sed -u 4q | $REAL \"$@\"; exit",
    ];
    for (jobs, reader) in (2..).zip(readers) {
        let line = format!("-y modify user ada set MaxJobs={jobs}");
        for (writer, status) in [("exit 0", 4), (":", 0)] {
            site.stand_in(
                "sacctmgr",
                &format!(
                    "case $1 in --readonly) {reader} ;; -i) {writer} ;; esac; exec $REAL \"$@\""
                ),
            );
            site.ours(&line).exits(status);
        }
        site.holds(&[&format!("alpha/chem/ada MaxJobs = {jobs}")]);
    }
}

on_releases!(with_its_own_delays_an_old_release_is_read_side_by_side: slurm_20_11 "20.11", slurm_22_05 "22.05");
fn with_its_own_delays_an_old_release_is_read_side_by_side(release: &str) {
    let site = site!(shared, release);
    site.stand_in("sacctmgr", r#"echo "$*" >>calls; unset LD_PRELOAD; [[ $1 != --readonly ]] || sleep 0.1; exec $REAL "$@""#);
    site.ours(CHANGE).exits(0);
    site.holds(&[STORED]);
    site.ours("-y delete user cy").exits(0);
    for id in [2, 1] {
        site.ours(&format!("-y undo {id}")).exits(0);
    }
    site.holds(&[]);
    let calls = site.read("calls");
    assert!(
        ["-nP show assoc", "-nP show qos", "show config"]
            .iter()
            .all(|it| calls.contains(it)),
        "{calls}"
    );
}
