//! An `add` of a record that exists. Each typed value is stored or refused.

use crate::link::through;
use crate::support::Site;

#[test]
fn a_stopped_batch_is_finished_by_the_next_run() {
    let site = Site::any();
    let lines = (1..=6).map(|n| format!("add qos q{n} Priority={n} Preempt=scav\n"));
    site.write(
        "batch",
        "add qos scav\n".to_owned() + &String::from_iter(lines),
    );
    site.intercept("((n != 3)) || kill -INT $PPID");
    assert_ne!(site.ours("-y apply batch").says("not applied").status, 0);
    let is_finished = |n: i32| {
        site.state()
            .get(&format!("qos/q{n} preempt"))
            .is_some_and(|it| it == "scav")
    };
    assert!((1..=6).any(|n| site.state().contains_key(&format!("qos/q{n}")) && !is_finished(n)));
    site.intercept("");
    site.ours("-y apply batch").exits(0);
    assert!((1..=6).all(is_finished));
    site.ours("--dry-run --exit-code apply batch").exits(0);
}

on_releases!(a_users_own_value_is_stored_or_refused: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_users_own_value_is_stored_or_refused(release: &str) {
    let site = site!(shared, release);
    let level = || site.state()["user/ada admin_level"].clone();
    site.ours("-y add user ada account=physics cluster=alpha AdminLevel=Operator")
        .exits(0);
    assert_eq!(level(), "2");
    site.ours("-y add user ada account=science cluster=alpha AdminLevel=Admin")
        .exits(2)
        .says("already-exists");
    site.ours("-y add qos workgroup Priority=5")
        .exits(2)
        .says("already-exists");
    assert!(level() == "2" && !site.state().contains_key("alpha/science/ada"));
}

#[test]
fn a_line_that_a_load_file_repeats_is_skipped() {
    let site = Site::any();
    const USER: &str = "User - 'dee':DefaultAccount='chem':MaxJobs=3\n";
    site.write(
        "twice.cfg",
        format!("Cluster - 'alpha'\nParent - 'chem'\n{USER}{USER}"),
    );
    through(&site, "-i load twice.cfg").exits(0);
    assert_eq!(site.state()["alpha/chem/dee MaxJobs"], "3");
}

on_releases!(an_undo_takes_back_only_the_right_that_was_given: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn an_undo_takes_back_only_the_right_that_was_given(release: &str) {
    let site = site!(private, release);
    site.ours("-y add coordinator account=physics names=bo")
        .exits(0);
    site.ours("-y modify user bo set NewName=bob").exits(0);
    site.ours("-y add user bo account=chem cluster=alpha")
        .exits(0);
    site.ours("-y add coordinator account=chem names=bo")
        .exits(0);
    site.ours("-y undo").exits(0);
    let state = site.state();
    assert_eq!(
        (
            state.get("user/bo coordinates"),
            &*state["user/bob coordinates"]
        ),
        (None, "physics")
    );
}
