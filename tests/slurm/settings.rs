//! Settings of slurm.conf and slurmdbd.conf that sites have, and the sandbox lacks by default.

use crate::link::through;
use crate::support::{Cluster, State, delta};

on_releases!(with_allow_no_def_acct_a_user_may_lose_the_default: slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
fn with_allow_no_def_acct_a_user_may_lose_the_default(release: &str) {
    let site = site!(private, release);
    let lines = [
        "delete user cy account=physics",
        "modify user cy set DefaultAccount=",
    ];
    for line in lines {
        site.ours(&format!("-y {line}")).exits(2);
    }
    site.holds(&[]);
    site.reconfigure("slurmdbd", "$a AllowNoDefAcct=yes");
    let start = site.own_values();
    for line in lines {
        through(&site, &format!("-i {line}")).exits(0);
        let state = site.state();
        assert!(
            !state.contains_key("user/cy default alpha") && state.contains_key("alpha/chem/cy"),
            "{line}"
        );
        assert_eq!(
            state.contains_key("alpha/physics/cy"),
            line.starts_with("modify")
        );
        site.ours("-y undo").exits(0);
        assert_eq!(delta(&start, &site.own_values()), State::new());
    }
}

on_releases!(a_backup_slurmctld_that_does_not_answer_costs_no_advice: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_backup_slurmctld_that_does_not_answer_costs_no_advice(release: &str) {
    let site = site!(private, release);
    site.reconfigure(
        "slurmctld",
        "/^SlurmctldHost/a SlurmctldHost=backup(127.0.0.2)",
    );
    // The wait for the backup is without end here, so advice can only come from not waiting for it.
    site.stand_in(
        "scontrol",
        &format!(
            "{} \"$@\"; [[ $* != *config* ]] || exec sleep 100",
            site.path("bin/scontrol").display()
        ),
    );
    site.ours("--dry-run modify user ada set MaxTRES=cpu=4000")
        .exits(0)
        .says("above-capacity")
        .lacks("not-checked");
}

on_releases!(without_enforcement_usage_is_true_or_unknown: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn without_enforcement_usage_is_true_or_unknown(release: &str) {
    let cluster = Cluster::configured(site!(private, release), "/^AccountingStorageEnforce/d");
    cluster.raw("modify account lab set GrpTRES=cpu=9");
    cluster.await_assoc("lab");
    assert_eq!(cluster.fate(&cluster.submit("-n2 --mem=100M")), "RUNNING");
    let view = cluster.view("");
    let mut limits = view["limits"].as_array().unwrap().iter();
    let limit = limits
        .find(|it| it["field"] == "GrpTRES" && it["tres"] == "cpu")
        .unwrap();
    assert!(
        limit.get("used").is_some_and(|it| it.is_null() || it == 2),
        "{limit}"
    );
    cluster
        .ours(&format!("limits user={}", cluster.me))
        .exits(0)
        .lacks("0 in use");
}
