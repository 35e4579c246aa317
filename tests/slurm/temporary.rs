//! `--until` and `expire`. The clock is set by hand, in days of January 2030.

use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::{Cluster, JOURNAL, Run, Site, Terminal, delta, eventually, run};

const RAISE: &str = "modify account science cluster=alpha set GrpTRES=gres/gpu=";

fn gpus(count: u32) -> String {
    format!("alpha/science GrpTRES gres/gpu = {count}")
}

impl Site {
    /// At noon.
    fn on_day(&self, day: u32, line: &str) -> Run {
        let now = format!("2030-01-{day:02}T12:00:00Z");
        run(self.command(line).env("SAFE_SACCTMGR_NOW", now), b"")
    }

    /// Made on the first, and due on the morning of `day`.
    #[track_caller]
    fn until(&self, day: u32, line: &str) -> Run {
        self.on_day(1, &format!("-y --until 2030-01-{day:02}T08:00 {line}"))
            .exits(0)
    }

    fn expire(&self, day: u32) -> Run {
        self.on_day(day, "-y expire")
    }

    #[track_caller]
    fn is_idle(&self, day: u32) {
        let before = self.state();
        let ran = self.expire(day).exits(0);
        assert_eq!([ran.stdout, ran.stderr], ["", ""]);
        assert_eq!(self.state(), before);
    }
}

on_releases!(every_kind_of_change_ends_as_it_began);
fn every_kind_of_change_ends_as_it_began(release: &str) {
    let site = site!(shared, release);
    for batch in [
        "modify user ada set MaxTRES=cpu=-1,gres/gpu:a100=2,mem=1T MaxWall=60 Fairshare=5\nmodify qos normal set MaxJobsPU=4 Flags+=NoDecay\n",
        "add qos burst MaxTRESPU=gres/gpu=8\nadd user guest account=chem cluster=alpha QOS+=burst\nmodify account chem set Parent=physics\n",
        "delete user ada\nmodify user bo set NewName=bob\nadd coordinator account=chem name=cy\n",
    ] {
        let mut command = site.command("-y --until 2d");
        run(
            command.env("SAFE_SACCTMGR_NOW", "2030-01-01T12:00:00Z"),
            batch.as_bytes(),
        )
        .exits(0)
        .says("It ends at 2030-01-03 12:00:00 UTC");
        assert!(!site.delta().is_empty());
        site.is_idle(2);
        site.expire(3).exits(0).says("Stored and verified");
        site.holds(&[]);
        site.is_idle(3);
    }
}

#[test]
fn the_real_clock_ends_a_change() {
    let site = Site::any();
    site.ours(&format!("-y --until 2s {RAISE}24")).exits(0);
    site.holds(&[&gpus(24)]);
    eventually("the end", 30, || {
        site.ours("-y expire").exits(0);
        site.delta().is_empty().then_some(())
    });
    assert_eq!(site.entry()["expires"], 1);
    site.ours("-y undo").exits(0);
    site.ours("-y expire").exits(0);
    site.holds(&[&gpus(24)]);
}

#[test]
fn the_diff_has_the_end_in_the_local_zone_and_the_old_value() {
    let site = Site::any();
    let mut command = site.command(&format!("--dry-run --until 2099-07-15 {RAISE}24"));
    command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    run(&mut command, b"")
        .exits(0)
        .says("It ends at 2099-07-15 23:59:59 CEST")
        .says("alpha/science  GrpTRES gres/gpu  24          12");
    let json = run(command.args(["--output", "json"]), b"").json();
    assert_eq!(json["until"], "2099-07-15T21:59:59Z");
    assert_eq!(
        [
            &json["temporary"][0]["value"],
            &json["temporary"][0]["back_to"]
        ],
        [24, 12]
    );
    site.holds(&[]);
}

#[test]
fn what_could_not_end_is_refused() {
    let site = Site::any();
    site.intercept("");
    for (line, cause) in [
        (
            "--until 2020-01-01 modify user ada set MaxJobs=1",
            "in the past",
        ),
        (
            "--until 01/02/2099 modify user ada set MaxJobs=1",
            "2099-01-02 or 2099-02-01",
        ),
        ("--until '' modify user ada set MaxJobs=1", "is not a date"),
        (
            "--until 1d modify account chem set RawUsage=0 --allow not-reversible",
            "error[not-reversible]",
        ),
        (
            "--until 1d modify user ada set MaxJobs=1 DefaultWCKey=k",
            "DefaultWCKey=k",
        ),
        (
            "--until 1d modify cluster beta set Classification=capacity",
            "cannot clear",
        ),
        ("--until 1d add federation both", "error[not-reversible]"),
        ("--until 1d show qos", "--until goes with a change"),
        ("--until 1d expire", "--until goes with a change"),
    ] {
        site.ours(&format!("-y {line}")).exits(2).says(cause);
    }
    let fixes = site
        .ours("--until 1d modify user ada set MaxTRES=gres/gpu=a100:2")
        .fixes();
    assert!(fixes[0].starts_with("--until 1d modify"), "{fixes:?}");
    // Without an end, this would go on without a journal.
    let mut command = site.command("-i --until 1d add user guest account=chem");
    run(
        command.arg0("sacctmgr").env("XDG_STATE_HOME", "/proc/sys"),
        b"",
    )
    .exits(1)
    .says("cannot write the journal");
    assert_eq!(site.writes(), [""; 0]);
}

#[test]
fn layers_end_at_the_first_value_in_every_order() {
    let site = Site::any();
    for ends in [
        [2, 3, 4],
        [2, 4, 3],
        [3, 2, 4],
        [3, 4, 2],
        [4, 2, 3],
        [4, 3, 2],
        [2, 2, 2],
        [3, 2, 3],
    ] {
        let layers = Vec::from_iter(ends.into_iter().zip([13, 14, 15]));
        for (at, (end, count)) in layers.iter().enumerate() {
            let lasting = layers[..at].iter().rfind(|(other, _)| other > end);
            let json = site
                .until(*end, &format!("{RAISE}{count} --output json"))
                .json();
            assert_eq!(
                json["temporary"][0]["back_to"],
                lasting.map_or(12, |it| it.1),
                "{ends:?}"
            );
        }
        for day in 2..=4 {
            site.on_day(day, "--dry-run expire")
                .exits(0)
                .lacks("not-reverted");
            site.expire(day).exits(0);
            let top = layers.iter().rfind(|(end, _)| *end > day);
            let wanted = Vec::from_iter(top.map(|(_, count)| gpus(*count)));
            site.holds(&Vec::from_iter(wanted.iter().map(String::as_str)));
        }
        site.ours("history temporary")
            .exits(0)
            .says("No change matches");
    }
}

#[test]
fn a_repeat_moves_the_end_either_way() {
    let site = Site::any();
    for line in [
        &format!("{RAISE}24"),
        "modify user ada set MaxTRES=gres/gpu=-1",
        "modify user ada set Fairshare=9 QOS+=workgroup",
        "add user guest account=chem cluster=alpha MaxJobs=2",
        "delete user ada",
    ] {
        for (first, second) in [(3, 5), (5, 3)] {
            site.until(first, line);
            let changed = site.state();
            site.until(second, line)
                .says(&format!("It now ends at 2030-01-0{second} 08:00:00"));
            site.on_day(second - 1, "audit").lacks("overdue-change");
            site.is_idle(second - 1);
            assert_eq!(site.state(), changed, "{line}");
            site.expire(second).exits(0);
            site.holds(&[]);
            site.is_idle(9);
        }
    }
    site.until(3, &format!("{RAISE}12"))
        .says("nothing will end");
}

#[test]
fn grants_to_one_list_end_apart() {
    let site = Site::any();
    site.raw("modify user ada set QOS=normal");
    let start = site.state();
    site.until(2, "modify user ada set QOS+=workgroup");
    site.until(3, "modify user ada set QOS+=gpu_normal");
    site.expire(2).exits(0);
    assert_eq!(
        site.raw("-nP show assoc user=ada format=qos"),
        "gpu_normal,normal\n"
    );
    site.expire(3).exits(0);
    assert_eq!(site.state(), start);
}

#[test]
fn a_temporary_record_goes_with_its_temporary_values() {
    let site = Site::any();
    site.until(2, "add user guest account=chem cluster=alpha MaxJobs=2");
    site.until(5, "modify user guest set MaxJobs=4");
    site.expire(2).exits(0);
    site.holds(&[]);
    site.is_idle(5);
}

#[test]
fn undo_cancels_an_end_and_a_redo_has_it_again() {
    let site = Site::any();
    site.until(3, &format!("{RAISE}24"));
    site.on_day(1, "-y undo")
        .exits(0)
        .says("cancels the end of entry 1");
    site.raw(&format!("{RAISE}24"));
    site.is_idle(4);
    site.raw(&format!("{RAISE}12"));
    site.on_day(1, "-y undo 2")
        .exits(0)
        .says("It ends at 2030-01-03");
    // An extension, and its undo.
    site.until(9, &format!("{RAISE}24"));
    site.on_day(1, "-y undo").exits(0);
    site.holds(&[&gpus(24)]);
    site.expire(3).exits(0);
    site.holds(&[]);
    // The lower layer has ended meanwhile.
    site.until(2, &format!("{RAISE}20"));
    site.until(9, &format!("{RAISE}30"));
    site.is_idle(2);
    site.on_day(2, "-y undo").exits(0);
    site.holds(&[]);
    site.is_idle(9);
}

#[test]
fn later_work_is_spared_and_told_once() {
    let site = Site::any();
    site.until(2, "modify user ada set MaxJobs=1 GrpJobs=2");
    site.raw("modify user ada set MaxJobs=7");
    site.expire(2)
        .exits(4)
        .says("MaxJobs of user ada")
        .says("it is now 7")
        .lacks("GrpJobs of");
    site.holds(&["alpha/chem/ada MaxJobs = 7"]);
    site.is_idle(2);

    site.until(3, "modify user ada set MaxJobs=1");
    site.raw("modify user ada set MaxJobs=8");
    let json = site.on_day(3, "-y expire --output json").exits(4).json();
    assert_eq!(
        [&json["outcome"], &json["findings"][0]["code"]],
        ["partial", "not-reverted"]
    );
    site.is_idle(3);

    // The value is the same again, and it is somebody's decision.
    site.until(4, "modify user ada set MaxJobs=1");
    site.ours("-y modify user ada set MaxJobs=1")
        .exits(0)
        .says("has that value only until 2030-01-04");
    site.ours("-y modify user ada set MaxJobs=5")
        .exits(0)
        .says("this change has no end");
    site.ours("-y modify user ada set MaxJobs=1")
        .exits(0)
        .lacks("temporary-value");
    site.expire(4).exits(4).says("stays as entry 6 has it");
    site.holds(&["alpha/chem/ada MaxJobs = 1"]);

    site.until(5, "modify user ada set MaxJobs=2");
    site.ours("-y modify user ada set MaxJobs=5").exits(0);
    site.ours("-y undo").exits(0);
    site.expire(5).exits(0);
    site.holds(&["alpha/chem/ada MaxJobs = 1"]);
}

#[test]
fn a_dry_run_and_a_run_without_consent_change_nothing() {
    let site = Site::any();
    site.is_idle(1);
    assert_eq!(
        site.ours("expire --output json").exits(0).json()["outcome"],
        "unchanged"
    );
    site.until(2, &format!("{RAISE}24"));
    site.until(2, "modify qos normal set MaxJobsPU=3");
    let journal = site.read(JOURNAL);
    site.on_day(2, "expire --dry-run --exit-code")
        .exits(5)
        .says("Entry 1 was due at 2030-01-02")
        .says("MaxJobsPU");
    site.on_day(2, "expire").exits(3).says("add --yes");
    assert_eq!(site.read(JOURNAL), journal);
    let json = site.on_day(2, "-y expire --output json").exits(0).json();
    assert_eq!(json["changes"].as_array().unwrap().len(), 2);
    assert_eq!(
        json["expired"][1],
        json!({"entry": 1, "id": 4, "outcome": "stored", "until": "2030-01-02T08:00:00Z"})
    );
    site.holds(&[]);
}

#[test]
fn runs_at_once_revert_once() {
    let site = Site::any();
    site.until(2, &format!("{RAISE}24"));
    site.until(2, "modify qos normal set MaxJobsPU=3");
    site.until(2, "modify user ada set MaxJobs=3");
    site.raw("modify user ada set MaxJobs=4");
    site.intercept("sleep 0.3");
    let mut statuses = std::thread::scope(|scope| {
        let runs = [(); 4].map(|()| {
            let mut command = site.command("-y expire");
            scope.spawn(move || {
                run(
                    command.env("SAFE_SACCTMGR_NOW", "2030-01-02T12:00:00Z"),
                    b"",
                )
                .status
            })
        });
        runs.map(|it| it.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [0, 0, 0, 4]);
    assert_eq!((site.writes().len(), &site.entry()["id"]), (2, &json!(6)));
    site.holds(&["alpha/chem/ada MaxJobs = 4"]);
}

#[test]
fn an_extension_while_the_question_is_open_wins() {
    let site = Site::any();
    site.until(2, &format!("{RAISE}24"));
    let mut command = site.command("expire");
    command.env("SAFE_SACCTMGR_NOW", "2030-01-02T12:00:00Z");
    let mut terminal = Terminal::run(command);
    terminal.until("[y/N]");
    site.until(9, &format!("{RAISE}24"));
    terminal.answer("", "y\n");
    let (screen, status) = terminal.end();
    assert!(status == 2 && screen.contains("stale-plan"), "{screen}");
    site.holds(&[&gpus(24)]);
}

#[test]
fn killed_at_any_call_it_is_finished_by_the_next_run() {
    let site = Site::any();
    const BATCH: &str = "modify user ada set MaxJobs=1\nmodify qos normal set MaxJobsPU=2\n";
    let mut kills = 0;
    // Before the Nth call of sacctmgr, and after it, until a run has no such call.
    for step in 0.. {
        site.stand_in("sacctmgr", r#"exec $REAL "$@""#);
        site.write("batch", BATCH);
        site.until(2, "apply batch");
        site.until(2, "modify user ada set MaxJobs=5");
        site.write("calls", "");
        let first = if step % 2 == 0 {
            ""
        } else {
            r#"$REAL "$@" >/dev/null;"#
        };
        site.stand_in(
            "sacctmgr",
            &format!(
                r#"echo $$ >>calls; [[ $(sed -n {}p calls) != $$ ]] || {{ {first} kill -KILL $PPID; exit; }}; exec $REAL "$@""#,
                step / 2 + 1
            ),
        );
        let was_killed = site.expire(2).status != 0;
        site.expire(2).exits(0);
        site.holds(&[]);
        site.is_idle(2);
        if !was_killed {
            break;
        }
        kills += 1;
    }
    assert!(kills > 10, "{kills}");
}

on_releases!(killed_between_the_writes_of_whole_records_it_is_finished: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn killed_between_the_writes_of_whole_records_it_is_finished(release: &str) {
    let site = site!(private, release);
    for line in [
        "add qos burst Preempt=normal Flags=NoDecay",
        "add account lab cluster=alpha parent=chem QOS=burst,normal DefaultQOS=burst Description=wet",
        "add user x account=lab,physics cluster=alpha DefaultAccount=physics MaxJobs=2 AdminLevel=Operator",
        "add coordinator account=lab name=x",
        "modify account science cluster=alpha set DefaultQOS=normal",
        "modify account chem set QOS=normal,workgroup",
        "modify user cy account=chem set QOS-=normal DefaultQOS=workgroup",
    ] {
        site.raw(line);
    }
    let start = site.own_values();
    for batch in [
        "delete user x\ndelete account lab\ndelete qos burst\n",
        "add qos new\nadd account a cluster=alpha QOS=new DefaultQOS=new\nadd user y account=a,chem cluster=alpha DefaultAccount=a\n",
        // The default of science, which stays, is cleared on the way.
        "Cluster - alpha\nParent - science\nAccount - chem:QOS='normal,gpu_normal'\nParent - chem\nUser - cy:DefaultQOS=gpu_normal\n",
    ] {
        site.write("batch", batch);
        for write in 1.. {
            site.intercept("");
            site.until(2, "apply batch");
            site.intercept(&format!(
                r#"((n != {write})) || {{ $REAL "$@"; kill -KILL $PPID; exit; }}"#
            ));
            if site.expire(2).status == 0 {
                assert!(write > 1);
                break;
            }
            site.intercept("");
            site.expire(2).exits(0);
            assert_eq!(
                delta(&start, &site.own_values()),
                [].into(),
                "{batch}after write {write}"
            );
        }
    }
    assert!(site.read(JOURNAL).contains(r#""lifted":"#));
}

#[test]
fn a_failed_revert_stays_due_and_holds_up_no_other() {
    let site = Site::any();
    site.until(2, &format!("{RAISE}24"));
    site.until(2, "modify qos normal set MaxJobsPU=3");
    site.intercept("[[ $* != *qos* ]] || exit 1");
    site.expire(2).exits(4).says("Entry 2 is still due");
    site.expire(2).exits(1);
    site.holds(&["qos/normal MaxJobsPU = 3"]);
    site.intercept("");
    site.expire(2).exits(0);
    site.holds(&[]);

    site.intercept("exit 1");
    site.on_day(1, &format!("-y --until 1d {RAISE}24")).exits(1);
    site.raw(&format!("{RAISE}24"));
    site.is_idle(9);
}

#[test]
fn another_sites_entry_stays_due() {
    let (site, other) = (Site::any(), Site::any());
    site.until(2, &format!("{RAISE}24"));
    other.raw(&format!("{RAISE}24"));
    let mut command = other.command("-y expire");
    command
        .env("HOME", site.home(""))
        .env("SAFE_SACCTMGR_NOW", "2030-01-03T00:00:00Z");
    run(&mut command, b"")
        .exits(0)
        .says("run expire on that site");
    other.holds(&[&gpus(24)]);
    site.expire(3).exits(0);
    site.holds(&[]);
}

#[test]
fn a_revert_that_would_kill_jobs_stays_due() {
    let cluster = Cluster::new(site!(private, "26.05"));
    cluster.raw("modify account lab set GrpTRESMins=cpu=1");
    cluster.until(2, "modify account lab set GrpTRESMins=cpu=9000");
    cluster.await_assoc("lab");
    let job = cluster.submit("-c2 --mem=100M -t 10");
    assert_eq!(cluster.fate(&job), "RUNNING");
    let raised = cluster.state();
    for _ in 0..2 {
        cluster
            .expire(2)
            .exits(2)
            .says("danger[kills-running-jobs]")
            .says("Entry 1 is still due");
    }
    assert_eq!(cluster.state(), raised);
    cluster
        .on_day(2, "audit")
        .exits(5)
        .says("entry 1 was to end at");
    cluster.clear();
    cluster.expire(2).exits(0);
    assert_eq!(cluster.state()["alpha/lab GrpTRESMins cpu"], "1");
}

#[test]
fn it_is_told_when_nothing_runs_expire() {
    let site = Site::any();
    let raise = |day| {
        site.on_day(day, &format!("--dry-run --until 9d {RAISE}20"))
            .exits(0)
    };
    raise(1).says("warning[overdue-change]: expire has never run");
    site.is_idle(1);
    raise(1).lacks("overdue-change");
    raise(2).lacks("overdue-change");
    raise(3).says("has not run on this journal since 2030-01-01");
    site.until(2, "modify user ada set MaxJobs=3");
    site.on_day(1, "audit").lacks("overdue-change");
    site.on_day(2, "audit")
        .exits(5)
        .says("overdue-change")
        .says("alpha/chem/ada: entry 1");
    raise(2).says("overdue-change");
    site.expire(2).exits(0);
    site.on_day(2, "audit").lacks("overdue-change");
    raise(2).lacks("overdue-change");
}

#[test]
fn limits_and_gpus_mark_a_temporary_value() {
    let site = Site::any();
    site.until(5, &format!("{RAISE}24"));
    site.until(6, "modify user ada set MaxTRES=cpu=-1");
    for command in ["limits ada", "gpus"] {
        site.ours(command)
            .exits(0)
            .says("24*")
            .says("2030-01-05 08:00:00 UTC  12");
        let json = site.ours(&format!("{command} --output json")).json();
        let mut all = json["temporary"].as_array().unwrap().iter();
        let raise = all.find(|it| it["entry"] == 1).unwrap();
        assert_eq!([&raise["value"], &raise["back_to"]], [24, 12]);
    }
    site.ours("limits ada").says("2030-01-06");
    site.ours("limits user=bo cluster=beta")
        .exits(0)
        .lacks("Temporary");
    site.raw(&format!("{RAISE}25"));
    site.ours("gpus").lacks("Temporary").lacks("*");
}

#[test]
fn max_records_is_a_danger_where_the_config_has_it() {
    let site = Site::any();
    const LINE: &str = "modify user ada,cy set MaxJobs=3";
    site.ours(&format!("--dry-run {LINE}")).exits(0);
    site.configure("max_records = 3");
    site.ours(&format!("--dry-run {LINE}")).exits(0);
    site.configure("max_records = 2");
    for line in [
        LINE,
        "delete user bo",
        "add user a,b,c account=chem cluster=alpha",
    ] {
        site.ours(&format!("-y {line}"))
            .exits(2)
            .says("danger[many-records]: this changes 3 records");
    }
    site.holds(&[]);
    site.until(2, &format!("{LINE} --allow many-records"));
    site.expire(2).exits(0);
    site.holds(&[]);
}
