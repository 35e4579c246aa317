//! Real jobs on fake GPUs: Slurm does what the findings and `limits` say.

use serde_json::Value;

use crate::findings::{fires, found, silent};
use crate::support::{Cluster, SMALL, Site, eventually};

impl Cluster {
    /// What `limits` says fits does start, and one GPU more pends for `reason`.
    #[track_caller]
    fn fits(&self, conditions: &str, mode: &str, count: u64, reason: &str) {
        let view = self.view(&format!("partition=gpu {conditions}"));
        assert_eq!(
            (
                &view["partitions"][0]["gpus"][0]["tres"],
                &view["partitions"][0]["gpus"][0][mode]["count"]
            ),
            (&"gres/gpu:a100".into(), &count.into()),
            "{view}"
        );
        let options = |count: u64| {
            format!(
                "--gpus=a100:{count} {} {}",
                if mode == "most" { SMALL } else { "" },
                conditions.replace("qos=", "-q ")
            )
        };
        assert_eq!(
            [self.alone(&options(count)), self.alone(&options(count + 1))],
            ["RUNNING", reason]
        );
    }
}

fn in_use(view: &Value, field: &str, tres: &str) -> u64 {
    view["limits"]
        .as_array()
        .unwrap()
        .iter()
        .find(|limit| limit["field"] == field && limit["tres"] == tres)
        .unwrap()["used"]
        .as_u64()
        .unwrap()
}

on_releases!(an_untyped_job_escapes_until_the_plugin_stops_it);
fn an_untyped_job_escapes_until_the_plugin_stops_it(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    let typed = cluster.mine("GrpTRES=gres/gpu:a100=2");
    let is_charged = release != "20.11";
    if is_charged {
        silent(&cluster, "untyped-usage", &typed)
    } else {
        fires(&cluster, "warning untyped-usage", &typed, "does not charge")
    }
    cluster.set(&typed).says("warning[untyped-gpu-escape]");
    assert_eq!(
        cluster.alone(&format!("--gres=gpu:a100:3 {SMALL}")),
        "AssocGrpGRES"
    );
    assert_eq!(
        cluster.fate(&cluster.submit(&format!("--gres=gpu:3 {SMALL}"))),
        "RUNNING"
    );
    assert_eq!(
        in_use(&cluster.view(""), "GrpTRES", "gres/gpu:a100"),
        if is_charged { 3 } else { 0 }
    );
    cluster.clear();

    // That release looks for the plugin only in /etc/slurm.
    if release == "20.11" {
        return;
    }
    std::fs::write(
        cluster.path("job_submit.lua"),
        include_str!("../../docs/job_submit.lua"),
    )
    .unwrap();
    cluster.reconfigure("slurmctld", "$a JobSubmitPlugins=lua");
    let untyped = [
        "--gres=gpu",
        "--gres=gpu:2",
        "--gpus=2",
        "--gpus-per-node=1",
        "-n1 --gpus-per-task=1",
        "--sockets-per-node=1 --gpus-per-socket=1",
        "-n2 --ntasks-per-gpu=2",
    ];
    for options in untyped {
        cluster
            .try_submit(&format!("-H {options}"))
            .exits(1)
            .says("Name the GPU type");
    }
    for options in [
        "",
        "--gres=gpu:0",
        "--gres=gpu:a100",
        "--gpus=a100:2",
        "--gpus-per-node=v100:1",
        "-n1 --gpus-per-task=a100:1",
    ] {
        cluster.submit(&format!("-H {options}"));
    }
    cluster
        .shell(&format!(
            "scontrol update job={} Gres=gpu:1",
            cluster.submit("-H --gres=gpu:a100:1")
        ))
        .exits(1);
    silent(
        &cluster,
        "untyped-gpu-escape",
        &cluster.mine("GrpTRES=gres/gpu:a100=1"),
    );
}

on_releases!(limits_says_what_fits: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn limits_says_what_fits(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.set(&cluster.mine("MaxTRES=gres/gpu:a100=3"));
    cluster.fits("", "most", 3, "AssocMaxGRESPerJob");

    cluster.set("modify qos wide set MaxTRES=gres/gpu:a100=5");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu:a100=2"))
        .says("warning[qos-overrides]");
    assert_eq!(
        cluster.view("qos=wide")["limits"][0]["overrides"][0]["value"],
        2
    );
    cluster.fits("qos=wide", "most", 5, "QOSMaxGRESPerJob");
    cluster.set("modify qos wide set MaxTRES=gres/gpu:a100=-1 LimitFactor=1.5");
    cluster.fits("qos=wide", "most", 3, "AssocMaxGRESPerJob");

    cluster.set("modify account lab set GrpTRES=gres/gpu=1 MaxTRES=gres/gpu:a100=4");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu:a100=6"))
        .says("warning[tighter-limit-applies]");
    cluster.fits("", "most", 1, "AssocGrpGRES");
    cluster.set("modify account lab set GrpTRES=gres/gpu=-1");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu:a100=-1"))
        .says("warning[inherited-limit]");
    cluster.fits("", "most", 4, "AssocMaxGRESPerJob");

    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu=8,gres/gpu:a100=8,cpu=40"))
        .says("allows 3 GPUs, not 8");
    cluster.fits("", "by_default", 3, "AssocMaxCpuPerJobLimit");
    cluster
        .set(&cluster.mine("MaxTRES=cpu=-1,mem=150G"))
        .says("allows 2 GPUs, not 8");
    cluster.fits("", "by_default", 2, "AssocMaxMemPerJob");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu=0"))
        .says("blocks every GPU job");
    assert_eq!(
        [
            cluster.alone(&format!("--gpus=v100:1 {SMALL}")),
            cluster.alone("--mem=100M")
        ],
        ["AssocMaxGRESPerJob", "RUNNING"]
    );
}

on_releases!(default_cpus_on_two_nodes);
fn default_cpus_on_two_nodes(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.set(&cluster.mine("MaxTRES=cpu=72"));
    let said = cluster.view("partition=gpu")["partitions"][0]["gpus"][0]["by_default"]["count"]
        .as_u64()
        .unwrap();
    cluster.fits("", "by_default", said, "AssocMaxCpuPerJobLimit");
}

on_releases!(each_partition_has_its_own_rules: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn each_partition_has_its_own_rules(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.set(&cluster.mine("MaxTRES=cpu=10"));
    let view = cluster.view("");
    assert_eq!(
        [0, 1].map(|at| &view["partitions"][at]["memory"]["count"]),
        [80_000, 40_000]
    );
    for (options, fate) in [
        ("-p short --mem=40000", "RUNNING"),
        ("-p short --mem=40001", "AssocMaxCpuPerJobLimit"),
        ("-p gpu --mem=80001", "AssocMaxCpuPerJobLimit"),
    ] {
        assert_eq!(cluster.alone(options), fate, "{options}");
    }
    // Sent to both, it runs in the one where it fits.
    let both = cluster.submit("-p short,gpu --mem=80000");
    eventually("the job to run in gpu", 60, || {
        (cluster
            .shell(&format!("squeue -h -j {both} -o '%T %P'"))
            .stdout
            == "RUNNING gpu\n")
            .then_some(())
    });
    cluster.clear();

    cluster.raw(&format!(
        "add user {} account=lab cluster=alpha partition=short",
        cluster.me
    ));
    cluster
        .set(&cluster.mine("MaxTRES=cpu=1 where partition="))
        .says("note[partition-sibling]");
    assert_eq!(
        ["gpu", "short"].map(|name| cluster.alone(&format!("-p {name} -c2 --mem=100M"))),
        ["AssocMaxCpuPerJobLimit", "RUNNING"]
    );

    cluster.set("modify qos wide set MaxTRES=cpu=50,gres/gpu=2");
    cluster.set("modify qos normal set MaxTRES=gres/gpu=3");
    cluster
        .shell("scontrol update partition=gpu qos=wide")
        .exits(0);
    cluster.fits("", "most", 2, "QOSMaxGRESPerJob");
    cluster.raw("modify qos normal set Flags=OverPartQOS");
    cluster.fits("", "most", 3, "QOSMaxGRESPerJob");
}

on_releases!(a_limit_under_what_runs: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_limit_under_what_runs(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    let job = cluster.submit("--gpus=a100:3 -t 30");
    assert_eq!(cluster.fate(&job), "RUNNING");
    silent(&cluster, "below-usage", &cluster.mine("GrpTRES=gres/gpu=3"));
    fires(
        &cluster,
        "warning below-usage",
        "modify qos normal set MaxTRESPU=gres/gpu=2",
        &format!("under the 3 in use by {}", cluster.me),
    );
    cluster
        .set(&cluster.mine("GrpTRES=gres/gpu=2"))
        .says("under the 3 in use");
    let waiting = cluster.submit(&format!("--gpus=v100:2 {SMALL}"));
    assert_eq!(cluster.fate(&waiting), "AssocGrpGRES");
    let view = cluster.view("");
    assert_eq!(
        (
            in_use(&view, "GrpTRES", "gres/gpu"),
            &view["pending"][0]["reason"]
        ),
        (3, &"AssocGrpGRES".into())
    );
    fires(
        &cluster,
        "warning below-usage",
        &cluster.mine("MaxTRES=gres/gpu=1"),
        &format!("pending job {waiting}"),
    );

    // Each task of an array counts.
    cluster.submit("-H --array=1-5 --mem=100M");
    fires(
        &cluster,
        "warning below-usage",
        &cluster.mine("MaxSubmitJobs=6"),
        "under the 7 in use",
    );

    cluster.set("modify qos wide set MaxWall=2-0");
    let long = cluster.submit("-H -q wide -t 1-0 --mem=100M");
    const SHORTER: &str = "modify account lab set MaxWall=10";
    silent(&cluster, "below-usage", SHORTER);
    fires(&cluster, "warning qos-overrides", SHORTER, "QOS wide sets");
    cluster.set(SHORTER);
    cluster.shell(&format!("scontrol release {long}")).exits(0);
    assert_eq!(cluster.fate(&long), "RUNNING");
}

on_releases!(the_queue_is_listed_only_for_a_user_with_jobs: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn the_queue_is_listed_only_for_a_user_with_jobs(release: &str) {
    let cluster = Cluster::new(site!(private, Site::at_least("24.11", release)));
    cluster.await_assoc("lab");
    let squeue = cluster.path("bin/squeue");
    cluster.stand_in(
        "squeue",
        &format!("echo >>listed; exec {} \"$@\"", squeue.display()),
    );
    let mut gpus = 1000;
    // On a busy machine, scontrol may be too slow to be kept.
    eventually("a change without squeue", 120, || {
        gpus -= 1;
        cluster.write("listed", "");
        cluster.set(&cluster.mine(&format!("MaxTRES=gres/gpu={gpus}")));
        cluster.read("listed").is_empty().then_some(())
    });
    let job = cluster.submit(&format!("-H --gpus=a100:4 {SMALL}"));
    for gpus in [3, 2, 1] {
        cluster
            .set(&cluster.mine(&format!("MaxTRES=gres/gpu={gpus}")))
            .says(&format!("pending job {job}"));
    }
}

on_releases!(shards_get_past_a_gpu_limit: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn shards_get_past_a_gpu_limit(release: &str) {
    let site = site!(private, release);
    let edits = "s/Gres=gpu:a100:4/&,shard:8/; s/^GresTypes=.*/&,shard/; s|^AccountingStorageTRES=|&gres/shard,|";
    let cluster = Cluster::configured(site, edits);
    const JOB: &str = "--gres=shard:2 --mem=100M";
    cluster
        .set(&cluster.mine("GrpTRES=gres/gpu=0"))
        .says("warning[shared-gpu-escape]");
    cluster.ours("audit").exits(5).says("asks for gres/shard");
    assert_eq!(cluster.alone(JOB), "RUNNING");
    cluster
        .set(&cluster.mine("GrpTRES=gres/gpu=1,gres/shard=1"))
        .lacks("shared-gpu-escape");
    assert_eq!(cluster.alone(JOB), "AssocGrpGRES");
    silent(
        &cluster,
        "shared-gpu-escape",
        "modify user ada set GrpTRES=gres/gpu:v100=1",
    );

    let misspelt = format!(
        "add user {} account=lab cluster=alpha partition=shrot MaxJobs=0",
        cluster.me
    );
    cluster
        .set(&misspelt)
        .says("warning[unknown-partition]")
        .says("did you mean partition=short?");
    cluster.ours("audit").exits(5).says("no partition 'shrot'");
    assert_eq!(cluster.alone("-p short --mem=100M"), "RUNNING");
}

on_releases!(what_is_not_enforced_holds_no_job: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn what_is_not_enforced_holds_no_job(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    let job = format!("--gpus=p100:2 -t 30 {SMALL}");
    cluster.reconfigure("slurmctld", "s/,gres.gpu:p100//; s/limits,qos/safe/");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu:p100=1 MaxTRESRunMins=cpu=1"))
        .says("warning[untracked-tres]")
        .says("warning[limits-not-enforced]");
    assert_eq!(cluster.fate(&cluster.submit(&job)), "RUNNING");
    silent(
        &cluster,
        "kills-running-jobs",
        &cluster.mine("MaxTRESMins=cpu=1"),
    );
    cluster.clear();
    cluster.reconfigure("slurmctld", "s/associations,safe/associations/");
    cluster
        .set(&cluster.mine("MaxTRES=gres/gpu=1"))
        .says("lacks 'limits'");
    assert_eq!(cluster.alone(&job), "RUNNING");
}

on_releases!(what_jobs_need_is_not_taken_from_them_unsaid: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn what_jobs_need_is_not_taken_from_them_unsaid(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.set(&cluster.mine("MaxJobs=1"));
    let running = cluster.submit("--mem=100M -q wide");
    assert_eq!(cluster.fate(&running), "RUNNING");
    let queued = cluster.submit("--mem=100M -q wide");
    let start = cluster.state();
    let mut deletes = vec![
        format!("user {} account=lab", cluster.me),
        "cluster alpha".to_owned(),
    ];
    if release >= "25.05" {
        deletes.push("qos wide".to_owned());
    } else {
        fires(
            &cluster,
            "warning strands-jobs",
            "delete qos wide",
            &format!("{queued} of {}", cluster.me),
        );
    }
    for line in deletes {
        for flag in ["--dry-run", "-y"] {
            let ran = cluster
                .ours(&format!("{flag} delete {line}"))
                .exits(2)
                .says("error[in-use]");
            ran.says(&format!("{running} of {}", cluster.me))
                .says(&format!("{queued} of"));
        }
    }
    assert_eq!(cluster.state(), start);

    let taking = "modify account lab set QOS-=wide";
    fires(&cluster, "warning strands-jobs", taking, "1 queued job");
    silent(
        &cluster,
        "strands-jobs",
        "modify account lab set QOS+=workgroup",
    );
    cluster.set(taking);
    eventually("the job to have used a second", 60, || {
        let used = cluster
            .shell(&format!("squeue -h -j {running} -o %M"))
            .stdout;
        (!["0:00", "0:01"].contains(&used.trim())).then_some(())
    });
    cluster.shell(&format!("scancel {running}"));
    eventually("the job to be stranded", 120, || {
        let reason = cluster
            .shell(&format!("squeue -h -j {queued} -o %r"))
            .stdout;
        reason.contains("InvalidQOS").then_some(())
    });

    cluster.clear();
    let deleting = format!("delete user {} account=lab", cluster.me);
    eventually("usage", 120, || {
        found(&cluster, &deleting)
            .contains(&"warning not-reversible".to_owned())
            .then_some(())
    });
    fires(
        &cluster,
        "warning not-reversible",
        "modify account lab set RawUsage=0",
        "(RawUsage=",
    );
    cluster.set("modify account lab set RawUsage=0");
    silent(&cluster, "not-reversible", &deleting);
    cluster
        .ours("-y undo")
        .exits(0)
        .says("cannot bring back the usage of account lab, cluster alpha, which was RawUsage=");
}

on_releases!(a_user_whose_last_own_qos_goes_can_still_submit: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_user_whose_last_own_qos_goes_can_still_submit(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    for (own, beside) in [("workgroup", "MaxJobs=9"), ("workgroup", ""), ("wide", "")] {
        cluster.raw(&cluster.mine(&format!("QOS={own} DefaultQOS={own}")));
        cluster.set(&cluster.mine(&format!("QOS-={own} DefaultQOS=-1 {beside}")));
        cluster.submit("-H -q normal");
        cluster.try_submit(&format!("-H -q {own}")).exits(1);
        cluster.clear();
    }
}
