//! RawUsage, which each cluster's slurmctld keeps, and the database does not.

use crate::support::{Site, eventually};

fn usage_of_qos(site: &Site, cluster: &str) -> String {
    let shown = site
        .shell(&format!(
            "scontrol -M {cluster} -o show assoc_mgr flags=qos qos=workgroup"
        ))
        .stdout;
    let usage = shown.split("UsageRaw=").nth(1).unwrap_or_default();
    usage.split('.').next().unwrap().to_owned()
}

fn give_usage(site: &Site, cluster: &str, usage: &str) {
    site.raw(&format!(
        "modify qos workgroup cluster={cluster} set RawUsage={usage}"
    ));
    eventually("the usage", 30, || {
        (usage_of_qos(site, cluster) == usage).then_some(())
    });
}

fn without_decay() -> Site {
    // An older Slurm can only set a QOS's usage to 0.
    let site = Site::private(Site::newest_from("23.11"));
    site.reconfigure(
        "slurmctld",
        "$a PriorityDecayHalfLife=0\\nPriorityUsageResetPeriod=NONE",
    );
    site
}

#[test]
fn the_usage_of_a_qos_comes_back_on_each_cluster() {
    let site = without_decay();
    site.control("beta");
    give_usage(&site, "alpha", "5000");
    give_usage(&site, "beta", "700");
    let usage = || ["alpha", "beta"].map(|cluster| usage_of_qos(&site, cluster));
    site.ours("-y modify qos workgroup cluster=alpha,beta set RawUsage=0")
        .exits(0);
    assert_eq!(usage(), ["0", "0"]);
    site.ours("-y undo").exits(0);
    assert_eq!(usage(), ["5000", "700"]);

    site.control("stop slurmctld-beta");
    site.ours("-y modify qos workgroup cluster=alpha,beta set RawUsage=0")
        .exits(4)
        .says("alpha")
        .says("beta");
    assert_eq!(
        (usage_of_qos(&site, "alpha"), &site.entry()["outcome"]),
        ("0".into(), &"partial".into())
    );
}

#[test]
fn a_reset_on_a_cluster_without_a_slurmctld_is_refused_beforehand() {
    let site = Site::any();
    site.intercept("");
    site.ours("-y modify account physics cluster=alpha,beta set RawUsage=0")
        .exits(2)
        .says("cluster beta");
    assert_eq!(site.writes(), [""; 0]);
}

#[test]
fn a_reset_that_sacctmgr_only_claims_is_not_believed() {
    let site = without_decay();
    give_usage(&site, "alpha", "5000");
    site.intercept("exit 0");
    site.ours("-y modify qos workgroup set RawUsage=0")
        .exits(1)
        .says("still has the old usage");
    assert_eq!(usage_of_qos(&site, "alpha"), "5000");
}
