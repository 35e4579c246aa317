//! `expire` without consent, beside other runs, and when it is killed or fails.

use serde_json::json;

use crate::support::{Cluster, JOURNAL, Site, Terminal, delta, run};
use crate::temporary::{RAISE, gpus};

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
    // A call is a run of sacctmgr, or a command that goes to one that is kept.
    const STAND_IN: &str = r#"
    is_nth() { local call="$1 $BASHPID $((++count))"; echo "$call" >>calls; mapfile -t all <calls; [[ ${all[NTH - 1]} == "$call" ]]; }
    if [[ $1 != --readonly ]]; then
        if is_nth run; then FIRST kill -KILL $PPID; exit; fi
        exec $REAL "$@"
    fi
    exec $REAL "$@" < <(while read -r line; do
        if is_nth line; then FIRST_LINE kill -KILL $PPID; exit; fi
        echo "$line"
    done)"#;
    let mut kills = Vec::new();
    // Before the Nth call, and after it, until a run has no such call.
    for step in 0.. {
        site.write("batch", BATCH);
        site.until(2, "apply batch");
        site.until(2, "modify user ada set MaxJobs=5");
        site.write("calls", "");
        let (first, first_line) = match step % 2 {
            0 => ("", ""),
            _ => (r#"$REAL "$@" >/dev/null;"#, r#"echo "$line";"#),
        };
        let nth = step / 2 + 1;
        site.stand_in(
            "sacctmgr",
            &STAND_IN
                .replace("NTH", &nth.to_string())
                .replace("FIRST_LINE", first_line)
                .replace("FIRST", first),
        );
        let status = site.expire(2).status;
        let calls = site.read("calls");
        site.use_real_sacctmgr();
        site.expire(2).exits(0);
        site.holds(&[]);
        site.is_idle(2);
        let Some(call) = calls.lines().nth(nth - 1) else {
            assert_eq!(status, 0);
            break;
        };
        assert_eq!(status, -1, "it was not killed at {call}");
        kills.push(call.starts_with("line"));
    }
    // Each of the two entries has at least three reads, a write and a read-back.
    assert!(kills.len() >= 2 * 2 * 5, "{kills:?}");
    assert!(kills.contains(&false) && kills.contains(&true));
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
            site.until(2, "apply batch");
            site.intercept(&format!(
                r#"((n != {write})) || {{ $REAL "$@"; kill -KILL $PPID; exit; }}"#
            ));
            let status = site.expire(2).status;
            site.use_real_sacctmgr();
            if status == 0 {
                assert!(write > 1);
                break;
            }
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
    site.on_day(1, &format!("-y --allow never-expires --until 1d {RAISE}24"))
        .exits(1);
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
        .env("XDG_STATE_HOME", site.home(".local/state"))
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
    let cluster = Cluster::new(Site::private(Site::newest()));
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
    let raise = |day| site.on_day(day, &format!("--dry-run --until 9d {RAISE}20"));
    raise(1)
        .exits(2)
        .says("danger[never-expires]: expire has never run");
    site.is_idle(1);
    raise(1).exits(0).lacks("overdue-change");
    raise(2).exits(0).lacks("overdue-change");
    raise(3)
        .exits(2)
        .says("has not run on this journal since 2030-01-01");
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
