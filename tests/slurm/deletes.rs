//! A delete is judged against all that exists when it is sent.

use crate::support::{Site, State, Terminal, delta, eventually};

/// Whether this release's delete of j_doe takes j.doe too.
fn deletes_by_pattern(site: &Site) -> bool {
    site.release() >= "23.11"
}

on_releases!(a_prune_spares_what_the_same_file_creates: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn a_prune_spares_what_the_same_file_creates(release: &str) {
    let site = site!(private, release);
    site.raw("add account proj_a cluster=alpha");
    site.raw("add user dee account=proj_a cluster=alpha");
    let start = site.state();
    site.write(
        "site.cfg",
        site.ours("export")
            .exits(0)
            .stdout
            .replace("proj_a", "proj-a"),
    );
    let ran = site.ours("-y apply site.cfg --exact --prune");
    if ran.status == 0 {
        let state = site.state();
        assert!(
            state.contains_key("alpha/proj-a/dee") && !state.contains_key("alpha/proj_a"),
            "{state:?}"
        );
    } else {
        ran.exits(2).says("collateral-delete");
        assert_eq!(site.state(), start);
    }
}

#[test]
fn a_lookalike_who_comes_while_the_question_is_open_stays() {
    let site = Site::private(Site::newest());
    site.raw("add user j_doe account=chem cluster=alpha");
    site.raw("modify user j_doe set MaxJobs=1");
    let mut terminal = Terminal::run(site.command("delete user j_doe"));
    terminal.until("[y/N] ");
    site.raw("add user j.doe account=chem cluster=alpha MaxJobs=4");
    let (screen, status) = terminal.types("y\n").end();
    let is_refused = status == 2 && screen.contains("collateral-delete");
    assert_eq!(is_refused, deletes_by_pattern(&site), "{screen}");
    assert_eq!(site.state()["alpha/chem/j.doe MaxJobs"], "4");
}

#[test]
fn a_lookalike_who_comes_just_before_the_write_stays() {
    let site = Site::private(Site::newest());
    site.raw("add user j_doe account=chem cluster=alpha");
    site.intercept(
        "$REAL -i add user j.doe account=chem cluster=alpha MaxJobs=4 </dev/null >/dev/null",
    );
    let ran = site.ours("-y delete user j_doe");
    ran.exits(i32::from(deletes_by_pattern(&site)));
    assert_eq!(site.state()["alpha/chem/j.doe MaxJobs"], "4");
}

#[test]
fn what_goes_unplanned_is_journalled_and_comes_back() {
    let site = Site::private(Site::newest());
    site.raw("add user dee account=physics,chem cluster=alpha DefaultAccount=chem");
    site.raw("add user dee account=physics cluster=alpha partition=gpu MaxJobs=4");
    let start = site.own_values();
    site.intercept("$REAL -i delete user dee account=physics cluster=alpha </dev/null; exit");
    site.ours("-y delete user dee account=physics partition=gpu")
        .exits(4);
    assert!(!site.state().contains_key("alpha/physics/dee"));
    site.intercept("");
    site.ours("-y undo").exits(0);
    assert_eq!(delta(&start, &site.own_values()), State::new());
}

on_releases!(an_association_in_a_partition_outlives_the_one_without);
fn an_association_in_a_partition_outlives_the_one_without(release: &str) {
    let site = site!(shared, release);
    site.raw("add user ada account=physics cluster=alpha");
    site.raw("add user ada account=physics cluster=alpha partition=gpu MaxJobs=4");
    let ran = site.ours("-y delete user ada account=physics partition=");
    let state = site.state();
    assert_eq!(state["alpha/physics/ada/gpu MaxJobs"], "4");
    assert_eq!(state.contains_key("alpha/physics/ada"), release == "23.11");
    ran.exits(if release == "23.11" { 2 } else { 0 });
}

on_releases!(killed_at_the_commit_prompt_we_free_the_rows: slurm_20_11 "20.11", slurm_26_05 "26.05");
fn killed_at_the_commit_prompt_we_free_the_rows(release: &str) {
    let site = site!(private, release);
    // It kills us once sacctmgr asks, and never passes the question on.
    site.intercept(
        r#"us=$PPID; exec 3<&0; $REAL "$@" <&3 >asked & until grep -q N/y asked; do sleep 0.05; done; kill -KILL $us; wait; touch ended; exit"#,
    );
    site.ours("-y delete user ada").exits(-1);
    eventually("sacctmgr to give up", 45, || {
        site.home("ended").exists().then_some(())
    });
    site.holds(&[]);
    site.raw("modify user ada set MaxJobs=1");
    site.holds(&["alpha/chem/ada MaxJobs = 1"]);
}
