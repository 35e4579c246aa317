//! Writers with no common journal, who count from each other's values.

use crate::support::{Site, Terminal, run};

/// Runs the lines of eight admins at once. Each has a journal of their own, and `$a` is their number.
fn race(site: &Site, script: &str) {
    let admins = [1, 2, 3, 4, 5, 6, 7, 8].map(|admin| {
        let mut command = site.program("bash");
        command.args(["-ec", script]).env("a", admin.to_string());
        command.env("XDG_STATE_HOME", site.home(&format!("admin{admin}")));
        std::thread::spawn(move || run(&mut command, b""))
    });
    admins
        .into_iter()
        .for_each(|it| drop(it.join().unwrap().exits(0)));
}

on_releases!(eight_admins_who_each_add_one_four_times_count_32);
fn eight_admins_who_each_add_one_four_times_count_32(release: &str) {
    let site = site!(private, release);
    race(
        &site,
        "for n in 1 2 3 4; do safe-sacctmgr -y modify user ada set MaxTRES=cpu+=1; done",
    );
    site.holds(&["alpha/chem/ada MaxTRES cpu = 72"]);
    site.ours("audit").lacks("controller-differs");
}

on_releases!(racing_edits_of_a_qos_and_of_lists_all_count: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn racing_edits_of_a_qos_and_of_lists_all_count(release: &str) {
    let site = site!(private, release);
    site.raw("add qos q1,q2,q3,q4,q5,q6,q7,q8");
    site.raw("modify user ada set QOS=normal");
    race(
        &site,
        "ln -s safe-sacctmgr bin/$a; mkdir $a; ln -s ../bin/safe-sacctmgr $a/sacctmgr
        safe-sacctmgr -y modify qos workgroup set GrpTRES=cpu+=1
        $a/sacctmgr -i modify qos normal set Preempt+=q$a
        $a/sacctmgr -i modify user ada set QOS+=q$a
        safe-sacctmgr -y modify user cy account=chem set QOS+=q$a
        safe-sacctmgr -y modify account physics cluster=alpha set QOS+=q$a",
    );
    assert_eq!(site.state()["qos/workgroup GrpTRES cpu"], "256");
    for show in [
        "qos normal format=Preempt",
        "assoc user=ada format=QOS",
        "assoc user=cy account=chem format=QOS",
        "assoc user= account=physics cluster=alpha format=QOS",
    ] {
        let list = site.raw(&format!("-nP show {show}"));
        assert!(list.contains("q1,q2,q3,q4,q5,q6,q7,q8"), "{show}: {list}");
    }
}

#[test]
fn a_clash_is_planned_again_and_a_plain_value_pays_nothing() {
    let site = Site::any();
    // The other admin stores just what we had planned.
    site.intercept("((n > 1)) || $REAL -iQ modify user ada set MaxTRES=cpu=41 >/dev/null");
    site.ours("-y modify user ada set MaxTRES=cpu+=1")
        .exits(0)
        .says("planned again");
    site.holds(&["alpha/chem/ada MaxTRES cpu = 42"]);
    site.ours("-y undo").exits(0);
    site.holds(&["alpha/chem/ada MaxTRES cpu = 41"]);
    let is_held = Vec::from_iter(site.writes().iter().map(|it| !it.starts_with("-i ")));
    assert_eq!(is_held, [true, true, false]);

    // What was stored of a batch must not be counted twice, so it stops.
    site.intercept("((n != 2)) || $REAL -iQ modify qos workgroup set GrpTRES=cpu=249 >/dev/null");
    site.piped("-y", "modify qos gpu_normal set MaxTRESPU=gres/gpu+=1\nmodify qos workgroup set GrpTRES=cpu+=1\n")
        .exits(4).says("stale-plan").says("Partly applied");
    site.ours("-y undo").exits(0);
    site.holds(&[
        "alpha/chem/ada MaxTRES cpu = 41",
        "qos/workgroup GrpTRES cpu = 249",
    ]);
}

#[test]
fn a_person_is_asked_again() {
    let site = Site::any();
    let mut terminal = Terminal::run(site.command("modify user ada set MaxTRES=cpu+=1"));
    terminal.until("[y/N]");
    site.raw("modify user ada set MaxTRES=cpu=50");
    terminal.answer("", "y\n");
    terminal.until("planned again");
    assert!(terminal.answer("[y/N]", "y\n").contains("51"));
    assert_eq!(terminal.end().1, 0);
    site.holds(&["alpha/chem/ada MaxTRES cpu = 51"]);
}

#[test]
fn a_later_writer_is_told_from_a_write_that_went_wrong() {
    let site = Site::private(Site::newest());
    site.intercept(r#"$REAL "$@"; $REAL -iQ modify user ada set MaxTRES=cpu=50 >/dev/null; exit"#);
    site.ours("-y modify user ada set MaxTRES=cpu+=1")
        .exits(0)
        .says("note[overtaken]")
        .says("changed it again");
    site.intercept(r#"exec $REAL "${@/cpu=51/cpu=15}""#);
    site.ours("-y modify user ada set MaxTRES=cpu+=1")
        .exits(4)
        .says("differs from the diff");
}
