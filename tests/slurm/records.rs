//! Writes that set no limit, through the pipeline: a batch takes that way.

use crate::support::{Site, State, delta};

/// Run in this order. `LINE => PLAIN ; PLAIN`: plain sacctmgr needs other lines to store what is
/// meant (up to 24.11, a `-=` also counts for the lists after it). `since RELEASE:` marks a key that
/// older ones lack.
const LINES: &str = "
    modify user ada set Fairshare=parent Priority=5 MinPrioThresh=10 AdminLevel=oper
    modify user ada set Shares=-1 Priority=-1 MinPrioThresh=-1 AdminLevel=None
    modify user ada set QOS+=workgroup DefaultQOS=workgroup
    modify user ada set QOS-=normal
    modify user ada set QOS=workgroup,gpu_normal
    modify user ada set QOS= QOS+=workgroup => modify user ada set QOS= DefaultQOS=-1 ; modify user ada set QOS+=workgroup DefaultQOS=workgroup
    modify user ada set QOS= DefaultQOS=-1
    modify user cy cluster=alpha set DefaultAccount=chem
    modify account chem set \"Description=Bob's Lab|1\" Organization=Uni
    modify account chem set Description=
    modify account chem set Parent=physics
    modify account physics cluster=beta set Parent=root Fairshare=7 => modify account physics cluster=beta set Parent=root ; modify account physics cluster=beta set Fairshare=7
    modify cluster beta set Classification=capacity
    modify qos workgroup set Flags=DenyOnLimit,NoDecay Priority=9 MinPrioThresh=3 Description=Mine
    modify qos workgroup set Flags-=NoDecay Preempt=normal,gpu_normal PreemptMode=cancel => modify qos workgroup set Preempt=normal,gpu_normal PreemptMode=cancel Flags-=NoDecay
    modify qos workgroup set GraceTime=90 PreemptExemptTime=1:30 UsageFactor=0.5 UsageThreshold=0.25
    modify qos workgroup set Flags=-1 Priority=-1 GraceTime=-1 UsageFactor=-1 UsageThreshold=-1 PreemptMode=cluster
    since 22.05: modify qos workgroup set LimitFactor=1.5
    since 24.11: modify user ada set 'Comment=ticket 4711'
    since 24.11: modify account chem set Flags=UsersAreCoords
    modify user bo set NewName=bob
    add qos fast Priority=5 Flags=NoDecay Preempt=normal
    add account bio,geo Parent=science Organization=uni Fairshare=3
    add user dee Account=bio DefaultAccount=geo AdminLevel=Operator QOS=normal,fast DefaultQOS=fast
    add user ada Account=bio Partition=short
    add coordinator account=bio names=dee
    add cluster gamma Fairshare=2
    delete user bob partition=short
    delete user dee cluster=beta => delete user dee cluster=beta account=bio ; delete user dee cluster=beta account=geo
    delete user ada
    delete account bio
    delete user dee
    delete account geo
    delete qos fast
    delete cluster gamma
    modify user cy account=chem set QOS=normal,workgroup,gpu_normal
    delete qos gpu_normal => modify user cy account=chem set QOS-=gpu_normal ; modify qos workgroup set Preempt-=gpu_normal ; delete qos gpu_normal
    delete user cy
    delete account science cluster=beta
";

/// With each list of QOS ids as a set.
fn comparable(site: &Site) -> State {
    let mut state = site.state();
    for (_, value) in state
        .iter_mut()
        .filter(|(key, _)| key.ends_with("qos") || key.ends_with(" preempt"))
    {
        let ids =
            std::collections::BTreeSet::from_iter(value.split(',').filter(|id| !id.is_empty()));
        *value = Vec::from_iter(ids).join(",");
    }
    state.retain(|_, value| !value.is_empty());
    state
}

on_releases!(each_stores_what_plain_sacctmgr_does_and_is_read_back);
fn each_stores_what_plain_sacctmgr_does_and_is_read_back(release: &str) {
    let (site, twin) = (site!(private, release), site!(private, release));
    for row in LINES.trim().lines().map(str::trim) {
        let (since, row) = row
            .strip_prefix("since ")
            .and_then(|row| row.split_once(": "))
            .unwrap_or(("", row));
        if release < since {
            continue;
        }
        let (line, plain) = row.split_once(" => ").unwrap_or((row, row));
        let before = site.state();
        let ran = site.piped("--yes", line);
        assert!(
            ran.status == 0 && !ran.stderr.contains("sacctmgr-said"),
            "{line}: {}",
            ran.screen()
        );
        plain.split(" ; ").for_each(|plain| drop(twin.raw(plain)));
        assert_eq!(
            delta(&comparable(&twin), &comparable(&site)),
            State::new(),
            "{line}"
        );
        // Only what we pass on is sent again. And SQL does not look at coordinators.
        if !line.contains("coordinator") && !line.contains("NewName") {
            assert_ne!(site.state(), before, "{line}");
            site.piped("--dry-run --exit-code", line).exits(0);
        }
    }
    // A dump has all of those keys, in other spellings.
    site.raw("dump alpha file=dump");
    site.ours("--yes load dump")
        .exits(0)
        .says("Nothing to change");
}

#[test]
fn another_key_that_is_not_stored_is_told() {
    let site = Site::any();
    const CHANGE: &str = "-y --output json modify user ada set MaxJobs=1 Fairshare=5";
    site.intercept(r#"exec $REAL "${@/Fairshare=5/Fairshare=6}""#);
    let report = site
        .ours(CHANGE)
        .exits(4)
        .says("Fairshare is 6, and should be 5")
        .json();
    let difference = &report["differences"][0];
    assert_eq!(
        [&difference["planned_text"], &difference["stored_text"]],
        ["5", "6"]
    );
}

#[test]
fn a_write_that_hits_more_than_it_should_is_told() {
    let site = Site::any();
    site.intercept(r#"exec $REAL "${@/account=chem/account=chem,physics}""#);
    site.piped(
        "-y",
        "modify user cy account=chem set AdminLevel=Operator Fairshare=4",
    )
    .exits(4)
    .says("user cy, account physics, cluster alpha: Fairshare is 4, and should be not set");
}

on_releases!(a_move_into_the_own_subtree_is_refused: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_move_into_the_own_subtree_is_refused(release: &str) {
    let site = site!(shared, release);
    site.ours("-y modify account science cluster=alpha set Parent=chem MaxJobs=4")
        .exits(2)
        .says("its own subtree");
    site.holds(&[]);
}

on_releases!(a_default_outside_its_list_is_refused: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_default_outside_its_list_is_refused(release: &str) {
    let site = site!(shared, release);
    site.raw("modify account chem set DefaultQOS=normal");
    let start = site.state();
    site.ours("-y modify account chem set QOS=workgroup MaxJobs=5")
        .exits(2)
        .says("the default QOS of account chem, cluster alpha would be normal");
    assert_eq!(site.state(), start);
    site.ours("-y modify account chem set QOS=workgroup DefaultQOS=workgroup MaxJobs=5")
        .exits(0);
}

#[test]
fn a_dry_run_refuses_a_misspelt_verb_or_qos() {
    let site = Site::any();
    site.ours("--dry-run modfy user ada set MaxJobs=1")
        .exits(2)
        .says("did you mean modify?");
    site.ours("--dry-run modify user ada set QOS+=workgruop")
        .exits(2)
        .says("did you mean 'workgroup'?");
}
