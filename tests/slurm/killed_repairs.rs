//! A repair of slurmctld that is killed halfway is finished by a later run.

use crate::enforced::{is_up_to_date, two_parents};
use crate::support::{Site, State, delta};

on_releases!(a_run_that_is_killed_in_a_repair_is_finished_by_the_next: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn a_run_that_is_killed_in_a_repair_is_finished_by_the_next(release: &str) {
    const MOVE: &str = "-y modify account top set Parent=new";
    let site = site!(private, release);
    two_parents(&site);
    site.raw("modify account new set MaxTRES=cpu=5");
    site.raw("modify account top set QOS+=qs DefaultQOS=qs");
    let start = site.own_values();
    site.intercept("");
    site.ours(MOVE).exits(0);
    let (moved, writes) = (site.own_values(), site.writes());
    site.ours("-y undo").exits(0);
    // These are the writes that change an own value for a moment.
    let is_detour = |it: &str| {
        ["Parent=old", "pages=9", "DefaultQOS=-1"]
            .iter()
            .any(|word| it.contains(word))
            || it.ends_with(" QOS=")
    };
    let detours = Vec::from_iter(
        (1..)
            .zip(&writes)
            .filter(|(_, it)| is_detour(it))
            .map(|(nth, _)| nth),
    );
    assert!(detours.len() >= 4 || release < "23.11", "{writes:#?}");
    for nth in detours {
        site.intercept(&format!(
            "if ((n == {nth})); then $REAL \"$@\"; kill -KILL $PPID; exit; fi"
        ));
        site.ours(MOVE).exits(-1);
        site.use_real_sacctmgr();
        if nth % 2 == 0 {
            site.ours(MOVE)
                .exits(0)
                .says("an earlier run had stopped halfway");
            assert_eq!(
                delta(&moved, &site.own_values()),
                State::new(),
                "after write {nth} of {writes:#?}"
            );
            is_up_to_date(&site);
        }
        site.ours("-y undo").exits(0);
        assert_eq!(
            delta(&start, &site.own_values()),
            State::new(),
            "after write {nth} of {writes:#?}"
        );
    }
    is_up_to_date(&site);
    site.ours("history account=mid").exits(0).lacks("pages");
}

#[test]
fn the_timer_finishes_a_members_killed_repair_with_the_members_rights() {
    let team = team!(Site::newest(), "daemon");
    two_parents(&team);
    team.raw("modify account top set QOS+=qs DefaultQOS=qs");
    team.raw("modify account top set Parent=new");
    let planned = team.own_values();
    team.raw("modify account top set Parent=old");
    team.control("renew");
    // The member's run is killed just after it has cleared an own default, and the lock outlives it for a while.
    team.stand_in(
        "sacctmgr",
        r#"[[ $* == *=top*DefaultQOS=-1 ]] || exec $REAL "$@"; $REAL "$@"; kill -KILL $PPID
        (until [[ -e release ]]; do sleep 0.1; done) </dev/null &>/dev/null &"#,
    );
    assert_ne!(
        team.by("daemon", "S -y modify account top set Parent=new")
            .status,
        0
    );
    team.use_real_sacctmgr();
    let halfway = team.own_values();
    assert_ne!(halfway, planned);
    team.timer().exits(0);
    assert_eq!(
        team.own_values(),
        halfway,
        "a run that holds its lock is left alone"
    );

    team.write("release", "");
    team.by("daemon", "flock $J/1/associations.lock cp $J/1/repair-* ~")
        .exits(0);
    let (doctor, overdue) = (
        "SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S doctor",
        "a run of daemon stopped at",
    );
    team.by("bin", "S doctor").lacks(overdue);
    team.by("bin", doctor).exits(5).says(overdue);
    team.stand_in("sacctmgr", "echo ' Connection refused' >&2; exit 1");
    team.timer().says(overdue).says("Connection refused");
    let as_json = "SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S expire --yes --output json";
    let findings = team.by("root", as_json).json()["findings"].to_string();
    assert!(findings.contains(overdue), "{findings}");
    team.use_real_sacctmgr();
    team.timer()
        .exits(0)
        .says("an earlier run had stopped halfway");
    team.by("bin", doctor).lacks(overdue);
    assert_eq!(delta(&planned, &team.own_values()), State::new());
    is_up_to_date(&team);
    team.timer().exits(0).lacks("earlier run");

    // The same file gives nothing to a member who has no rights in Slurm.
    team.raw("modify account top set DefaultQOS=-1");
    let cleared = team.own_values();
    team.by(
        "bin",
        "install -d -m 700 $J/2; cp homes/daemon/repair-* $J/2",
    )
    .exits(0);
    team.timer().exits(0).says("could not be put back");
    assert_eq!(delta(&cleared, &team.own_values()), State::new());
}
