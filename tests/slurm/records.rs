//! Writes that set no limit, sent as calls of our own making: a batch takes that way.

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
        assert_eq!(delta(&twin.state(), &site.state()), State::new(), "{line}");
        assert_ne!(site.state(), before, "{line}");
        if !line.contains("NewName") {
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

on_releases!(a_user_with_an_own_default_does_not_stand_in_the_way_of_the_accounts);
fn a_user_with_an_own_default_does_not_stand_in_the_way_of_the_accounts(release: &str) {
    let site = site!(shared, release);
    site.raw("modify user ada set QOS=workgroup DefaultQOS=workgroup");
    let start = site.own_values();
    let line = "modify account chem set DefaultQOS=normal";
    for (arguments, input) in [(&*format!("-i {line}"), ""), ("-y apply -", line)] {
        site.piped(arguments, input).exits(0);
        assert_eq!(
            delta(&start, &site.own_values()),
            State::from([("alpha/chem DefaultQOS".into(), "normal".into())])
        );
        site.ours("-y undo").exits(0);
        assert_eq!(site.own_values(), start);
    }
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

on_releases!(a_rename_covers_all_accounts_and_hides_no_other_change);
fn a_rename_covers_all_accounts_and_hides_no_other_change(release: &str) {
    let site = site!(private, release);
    site.piped("-y", "modify user cy where account=chem set NewName=k2\nmodify user k2 account=chem set MaxJobs=7\nmodify user bo cluster=alpha partition= set MaxJobs=7\n")
        .exits(0)
        .says("rename user cy to k2");
    let stored = site.state();
    let with_limit = Vec::from_iter(
        stored
            .iter()
            .filter(|(key, value)| key.ends_with(" MaxJobs") && *value == "7")
            .map(|(key, _)| key),
    );
    assert_eq!(
        with_limit,
        ["alpha/chem/k2 MaxJobs", "alpha/physics/bo MaxJobs"]
    );
    assert!(
        stored.contains_key("alpha/physics/k2") && stored.keys().all(|key| !key.contains("/cy"))
    );
}

#[test]
fn no_condition_is_a_danger_in_the_real_run_as_in_the_dry_one() {
    let site = Site::any();
    for line in [
        "modify user set Fairshare=2",
        "delete user cluster=beta",
        "delete qos",
    ] {
        for flag in ["--dry-run", "-i"] {
            site.ours(&format!("{flag} {line}"))
                .exits(2)
                .says("danger[all-records]");
        }
    }
    site.holds(&[]);
    site.ours("-i modify user set Fairshare=2 --allow all-records")
        .exits(0);
    assert_eq!(site.delta().len(), 8);
}

on_releases!(deleting_a_qos_spares_the_rest_of_each_list);
fn deleting_a_qos_spares_the_rest_of_each_list(release: &str) {
    let site = site!(private, release);
    site.raw("modify user ada set QOS=normal,workgroup,gpu_normal");
    site.ours("-y delete qos workgroup")
        .exits(0)
        .says("delete QOS workgroup");
    assert_eq!(site.state()["alpha/chem/ada qos"], "gpu_normal,normal");
}

on_releases!(a_default_must_move_before_its_association_goes);
fn a_default_must_move_before_its_association_goes(release: &str) {
    let site = site!(private, release);
    const LINE: &str = "-y delete user cy account=physics cluster=alpha";
    let refused = site.ours(LINE).exits(2).says("error[in-use]");
    site.holds(&[]);
    site.ours(&format!("-y {}", refused.fixes()[0])).exits(0);
    site.ours(LINE).exits(0);
    assert_eq!(site.state()["user/cy default alpha"], "chem");

    // The association in partition short came later, and has no default mark.
    let ran = site.ours("-y delete user bo cluster=alpha partition=");
    ran.exits(if ("23.02".."25.11").contains(&release) {
        2
    } else {
        0
    });
    assert_eq!(site.state()["user/bo default alpha"], "physics");
}

on_releases!(slurmctld_hears_of_each_sub_account_that_goes: slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
fn slurmctld_hears_of_each_sub_account_that_goes(release: &str) {
    let site = site!(private, release);
    site.ours("-y delete account science cluster=alpha")
        .exits(0);
    crate::support::eventually("slurmctld to drop the subtree", 30, || {
        (!site
            .shell("scontrol -o show assoc_mgr flags=assoc")
            .stdout
            .contains("Account=chem"))
        .then_some(())
    });
    site.ours("-y undo").exits(0);
    site.holds(&[]);
}

#[test]
fn a_batch_that_changes_what_it_adds_can_run_twice() {
    let site = Site::any();
    const BATCH: &str =
        "add user nn account=chem cluster=alpha MaxJobs=1\nmodify user nn set MaxJobs=2\n";
    site.piped("-y", BATCH).exits(0);
    site.piped("-y", BATCH).exits(0).says("Nothing to change");
    assert_eq!(site.state()["alpha/chem/nn MaxJobs"], "2");
}

on_releases!(an_account_moves_together_with_its_sub_account);
fn an_account_moves_together_with_its_sub_account(release: &str) {
    let site = site!(private, release);
    for (account, parent) in [
        ("t0", "root"),
        ("t1", "physics"),
        ("t2", "t0"),
        ("t3", "t1"),
    ] {
        site.raw(&format!(
            "add account {account} cluster=alpha parent={parent}"
        ));
    }
    site.raw("modify account physics cluster=alpha set Parent=root");
    for flags in ["", "--output json"] {
        let start = site.own_values();
        site.ours(&format!(
            "-y {flags} modify account physics,t1 cluster=alpha set Parent=t2"
        ))
        .exits(0);
        let moved = crate::support::delta(&start, &site.own_values());
        assert_eq!(Vec::from_iter(moved.into_values()), ["t2", "t2"]);
        site.ours("-y undo").exits(0);
        assert_eq!(site.own_values(), start);
    }
}

#[test]
fn a_qos_that_could_never_be_granted_is_not_added() {
    let site = Site::any();
    for name in ["+gpu", "name=-gpu", "name=fine,+1"] {
        site.ours(&format!("-y add qos {name}"))
            .exits(2)
            .says("error[bad-name]");
    }
    site.holds(&[]);
    site.ours("--dry-run add qos a+b,c-").exits(0);
}
