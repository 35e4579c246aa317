//! Budgets in hours: how they are typed, and what `budgets` says of them.

use serde_json::{Value, json};

use crate::rights::{as_guest, can_be_guest};
use crate::support::{Cluster, OURS, SMALL, Site, eventually};

#[test]
fn hours_are_stored_as_minutes_from_a_line_a_file_and_the_link() {
    let site = Site::any();
    site.ours("-y modify account chem set GrpTRESMins=gres/gpu=2000h,cpu=1.5H")
        .exits(0)
        .says("2000 gres/gpu-hours")
        .lacks("respelled");
    site.ours("-y modify account chem set GrpTRESMins=gres/gpu+=500h")
        .exits(0);
    site.write("table", "Name;MaxTRESMins\nnormal;gres/gpu:a100=48 hours\n");
    site.write(
        "dump",
        "Cluster - 'alpha'\nParent - 'chem'\nUser - 'ada':GrpTRESRunMins='cpu=10h'\n",
    );
    site.ours("-y apply table").exits(0);
    site.ours("-y apply dump").exits(0);
    std::os::unix::fs::symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    site.shell("sacctmgr -i modify qos gpu_normal set GrpTRESMins=cpu=2h GrpCPURunMins=3h")
        .exits(0);
    for wrong in [
        "GrpTRESMins=cpu=0.01h",
        "GrpTRESMins=cpu=h",
        "GrpTRES=cpu=2h",
        "GrpTRESMins=cpu=2Kh",
    ] {
        site.ours(&format!("-y modify user ada set {wrong}"))
            .exits(2)
            .says("bad-value");
    }
    site.holds(&[
        "alpha/chem GrpTRESMins cpu = 90",
        "alpha/chem GrpTRESMins gres/gpu = 150000",
        "alpha/chem/ada GrpTRESRunMins cpu = 600",
        "qos/gpu_normal GrpTRESMins cpu = 120",
        "qos/gpu_normal GrpTRESRunMins cpu = 180",
        "qos/normal MaxTRESMins gres/gpu:a100 = 2880",
    ]);
}

fn minutes(site: &Site, conditions: &str) -> Vec<Value> {
    let report = site
        .ours(&format!("budgets {conditions} --output json"))
        .exits(0)
        .json();
    Vec::from_iter(
        report["budgets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["minutes"].clone()),
    )
}

/// The number in brackets that slurmctld shows for the account's GPUs under this key.
fn held(cluster: &Cluster, key: &str) -> u64 {
    let text = cluster
        .shell("scontrol -o show assoc_mgr flags=assoc accounts=lab | grep 'UserName= '")
        .stdout;
    let list = text.split_once(&format!(" {key}=")).unwrap().1;
    list.split_once("gres/gpu=")
        .unwrap()
        .1
        .split(['(', ')'])
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

on_releases!(budgets_agrees_with_slurmctld_after_jobs_have_run: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn budgets_agrees_with_slurmctld_after_jobs_have_run(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    // With this factor, a few seconds come to hours.
    cluster.set("modify qos wide set UsageFactor=1000");
    cluster.set("modify account lab set GrpTRESMins=gres/gpu=2000h GrpWall=1000:00:00");
    cluster.submit(&format!(
        "{SMALL} --gpus=a100:3 -q wide -t 1 --wrap 'sleep 2'"
    ));
    eventually("the job's usage", 90, || {
        (cluster.shell("squeue -h").stdout.is_empty() && held(&cluster, "GrpTRESMins") > 0)
            .then_some(())
    });
    assert_eq!(
        cluster.fate(&cluster.submit(&format!("{SMALL} --gpus=a100:2 -t 10:00:00"))),
        "RUNNING"
    );

    // slurmctld adds to the usage once a minute, which may be between two looks.
    let (used, committed, ours) = eventually("two equal looks", 60, || {
        let look = || {
            (
                held(&cluster, "GrpTRESMins"),
                held(&cluster, "GrpTRESRunMins"),
            )
        };
        let (before, ours) = (look(), minutes(&cluster, "account=lab"));
        (before == look()).then_some((before.0, before.1, ours))
    });
    assert!(
        used >= 50 && (1190..=1200).contains(&committed),
        "{used} {committed}"
    );
    assert_eq!(
        ours[0],
        json!({"given": 120_000, "used": used, "committed": committed, "left": 120_000 - used - committed})
    );
    assert!(
        ours[1]["given"] == 60_000
            && ours[1]["used"].as_u64() > Some(0)
            && ours[1]["committed"].as_u64() > Some(590),
        "{}",
        ours[1]
    );
    cluster
        .ours("budgets")
        .says("2000")
        .says("Usage decays by half in 7-00:00:00")
        .says("Slurm ends its running jobs");

    // Slurm would give a job without a time limit the GrpWall as its limit.
    cluster.set("modify account lab set GrpWall=-1");
    assert_eq!(
        cluster.fate(&cluster.submit(&format!("{SMALL} --gpus=1"))),
        "RUNNING"
    );
    cluster
        .ours("budgets lab")
        .says("a running job has no time limit");
    cluster.clear();
}

#[test]
fn it_says_what_keeps_a_budget_from_binding_and_what_is_hidden() {
    let site = Site::private(Site::newest());
    site.ours("budgets").exits(0).says("There is no budget");
    site.raw("modify account physics set GrpTRESMins=gres/gpu=600 QOS+=workgroup");
    site.raw("modify account science cluster=alpha set GrpTRESMins=cpu=6000");
    site.raw("modify user ada set GrpWall=90");
    site.raw("modify qos workgroup set GrpTRESMins=gres/gpu=60 Flags=NoDecay");
    let given = |conditions| {
        Vec::from_iter(
            minutes(&site, conditions)
                .iter()
                .map(|it| it["given"].as_u64().unwrap()),
        )
    };
    assert_eq!(given("account=physics cluster=alpha"), [60, 600, 6000]);
    assert_eq!(given("account=chem"), [90, 6000]);
    assert_eq!(given("qos=workgroup"), [60]);
    assert_eq!(
        minutes(&site, "cluster=beta"),
        [60, 600]
            .map(|given| json!({"given": given, "used": null, "committed": null, "left": null}))
    );
    site.ours("budgets account=physcs")
        .exits(2)
        .says("did you mean 'physics'");

    site.reconfigure(
        "slurmctld",
        "$a PriorityUsageResetPeriod=MONTHLY\\nPriorityDecayHalfLife=0\\nPrivateData=usage",
    );
    let screen = site
        .ours("budgets")
        .says("reset monthly")
        .says("QOS workgroup, with the flag NoDecay")
        .lacks("decays")
        .stdout;
    assert!(
        screen
            .replace("\n    ", " ")
            .contains("in QOS workgroup, its own budget counts instead"),
        "{screen}"
    );
    if can_be_guest() {
        site.control("guest");
        site.raw("add user daemon account=physics cluster=alpha");
        let report = as_guest(&site, "budgets account=chem --output json")
            .says("PrivateData")
            .json();
        assert!(
            report["budgets"][0]["hours"]["given"] == 1.5
                && report["budgets"][0]["hours"]["used"].is_null(),
            "{report}"
        );
    }
    site.reconfigure("slurmctld", "s,priority/multifactor,priority/basic,");
    site.ours("budgets").says("never used up");
    site.reconfigure("slurmctld", "s/=associations,limits,qos/=associations/");
    site.ours("budgets").says("every budget does nothing");
}
