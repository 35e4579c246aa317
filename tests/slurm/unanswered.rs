//! A write that gets no answer may still land, so "Nothing was changed" is not said of it.

use crate::support::{Site, State, delta, eventually};

/// Runs the line while the database holds back every commit, and then lets them land.
fn with_commits_held(site: &Site, line: &str) {
    site.query("backup stage start; backup stage block_commit");
    let ran = site.ours(&format!("-y --timeout 3 {line}"));
    site.query("backup stage end");
    ran.exits(4).says("unknown").lacks("Nothing was changed");
    assert_eq!(site.entry()["outcome"], "unknown");
}

on_releases!(a_commit_that_lands_late_is_unknown_and_is_undone: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_commit_that_lands_late_is_unknown_and_is_undone(release: &str) {
    let site = site!(private, release);
    let start = site.own_values();
    with_commits_held(&site, "delete user ada");
    eventually("the delete to land", 30, || {
        (!site.state().contains_key("user/ada")).then_some(())
    });
    site.ours("-y undo 1").exits(0);
    assert_eq!(delta(&start, &site.own_values()), State::new());
}

#[test]
fn a_temporary_change_that_lands_late_still_ends() {
    let site = Site::private(Site::newest());
    with_commits_held(
        &site,
        "--allow never-expires --until 5s modify user ada set MaxJobs=1",
    );
    eventually("the change to land", 30, || {
        (!site.delta().is_empty()).then_some(())
    });
    eventually("its end", 60, || {
        site.ours("-y expire").exits(0);
        site.delta().is_empty().then_some(())
    });
}

#[test]
fn a_write_that_is_killed_and_never_lands_is_unknown_too_and_its_undo_does_no_harm() {
    let site = Site::any();
    for line in [
        "modify user ada set MaxJobs=1",
        "delete user ada",
        "add user dee account=chem cluster=alpha",
    ] {
        site.intercept("kill -KILL $$");
        site.ours(&format!("-y {line}"))
            .exits(4)
            .lacks("Nothing was changed");
        let entry = site.entry();
        assert_eq!(entry["outcome"], "unknown", "{line}");
        site.intercept("");
        site.ours(&format!("-y undo {}", entry["id"])).exits(0);
        site.holds(&[]);
    }
}
