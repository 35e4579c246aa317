//! The jobs that the diff lists as hurt, against what slurmctld then does with them.

use serde_json::Value;

use crate::support::{Cluster, SMALL, Site, eventually};

fn hurt(cluster: &Cluster, line: &str) -> Vec<String> {
    let report = cluster
        .ours(&format!("--dry-run --output json {line}"))
        .exits(0)
        .json();
    let row = |it: &Value| {
        ["id", "user", "fate"]
            .map(|key| it[key].as_str().unwrap())
            .join(" ")
    };
    Vec::from_iter(report["hurt_jobs"].as_array().unwrap().iter().map(row))
}

on_releases!(everybody_who_is_hurt_is_listed: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn everybody_who_is_hurt_is_listed(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    if cluster.me != "root" {
        return Site::skip("root, to submit a job for another user");
    }
    cluster.raw("add user daemon account=lab cluster=alpha");
    cluster.await_assoc("lab");
    let running = cluster.submit(&format!("{SMALL} --gpus=a100:4"));
    assert_eq!(cluster.fate(&running), "RUNNING");
    let small = cluster.submit(&format!("{SMALL} -H --gpus=1"));
    let without_gpus = cluster.submit("-H --mem=1M");
    let others = format!("{SMALL} --uid=daemon -D /tmp -H");
    let large = eventually("slurmctld to know the user", 60, || {
        Some(
            cluster
                .try_submit(&format!("{others} --gpus=a100:4"))
                .stdout
                .trim()
                .to_owned(),
        )
        .filter(|it| !it.is_empty())
    });
    let fitting = cluster.submit(&format!("{others} --gpus=2"));
    // The partition gives this job 12 CPUs for each GPU, which squeue does not show.
    let by_default = cluster.submit("-H --gpus=v100:2 -q wide");

    let line = "modify qos normal set MaxTRESPU=gres/gpu=2";
    assert_eq!(
        hurt(&cluster, line),
        [
            format!("{running} root over-limit"),
            format!("{small} root waits"),
            format!("{large} daemon never-starts")
        ]
    );
    let of_cpus = "modify qos wide set MaxTRES=cpu=20";
    assert_eq!(
        hurt(&cluster, of_cpus),
        [format!("{by_default} root never-starts")]
    );
    assert_eq!(
        hurt(&cluster, "modify qos normal set MaxTRESPU=gres/gpu=6"),
        [""; 0]
    );
    assert_eq!(
        hurt(&cluster, &cluster.mine("QOS=normal")),
        [format!("{by_default} root never-starts")]
    );
    let screen = cluster
        .ours(line)
        .exits(3)
        .says("This hurts 3 jobs of 2 users")
        .stdout;
    assert!(
        screen.lines().any(|it| it.contains("daemon")
            && it.contains(&large)
            && it.contains("can never start")),
        "{screen}"
    );

    cluster.set(line);
    cluster.set(of_cpus);
    cluster
        .shell(&format!(
            "scontrol release {small},{without_gpus},{large},{by_default}"
        ))
        .exits(0);
    let fates = [&small, &without_gpus, &large, &by_default].map(|job| cluster.fate(job));
    assert_eq!(
        fates,
        [
            "QOSMaxGRESPerUser",
            "RUNNING",
            "QOSMaxGRESPerUser",
            "QOSMaxCpuPerJobLimit"
        ]
    );
    // A job that can never start is not hurt again.
    assert!(
        !hurt(&cluster, "modify qos normal set MaxTRESPU=gres/gpu=1")
            .contains(&format!("{large} daemon never-starts"))
    );
    cluster.shell(&format!("scancel {large} {fitting}"));
    cluster.clear();
}

#[test]
fn a_long_list_is_folded_and_a_cleared_qos_limit_lays_another_bare() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    cluster.raw("modify qos wide set MaxTRES=cpu=50");
    cluster.raw(&cluster.mine("MaxTRES=cpu=2"));
    cluster.await_assoc("lab");
    let jobs = Vec::from_iter((0..12).map(|_| cluster.submit("-H -q wide -c 4 --mem=1M")));
    let line = "--dry-run modify qos wide set MaxTRES=cpu=-1";
    cluster
        .ours(line)
        .says("This hurts 12 jobs of 1 user")
        .says("and 9 more")
        .says(&format!("MaxTRES=cpu=2 on user {}", cluster.me));
    cluster
        .ours(&format!("-v {line}"))
        .says(&format!(" {}", jobs[11]))
        .lacks("more");
    assert_eq!(hurt(&cluster, line).len(), 12);
}

#[test]
fn jobs_that_are_counted_beside_the_first_read_are_counted_once_and_none_is_missed() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    cluster.await_assoc("lab");
    let real = cluster.path("direct/scontrol");
    cluster.stand_in(
        "scontrol",
        &format!(
            r#"[[ $* == *show* ]] && exec {0} "$@"; exec {0} "$@" < <(tee -a asked)"#,
            real.display()
        ),
    );
    let counts = |line: &str| {
        cluster.write("asked", "");
        let ran = cluster.set(line);
        let asked = cluster.read("asked");
        (ran, asked.matches("accounts=lab users=").count())
    };
    let named = cluster.mine("MaxTRES=cpu");
    // On a busy machine, scontrol may start too late to be kept.
    let mut cpus = 9000;
    let mut counted_once = |line: &str, step: i32| {
        eventually("one early count", 60, || {
            cpus += step;
            let (ran, counts) = counts(&format!("{line}={cpus}"));
            assert!(counts <= 1);
            (counts == 1).then_some(ran)
        })
    };
    cluster.raw("add user dee account=lab cluster=alpha");
    for line in [&named, "modify user dee set MaxTRES=cpu"] {
        counted_once(line, -1).lacks("This hurts");
        // Only the early count is made for a limit that rises.
        counted_once(line, 1).lacks("This hurts");
    }
    cluster.submit("-H -c 60 -N 1 --mem=1M");
    for line in [&named, &named.replace(" account=lab", " cluster=alpha")] {
        cluster.raw(&format!("{line}=-1"));
        let (ran, _) = counts(&format!("{line}=2"));
        ran.says("This hurts 1 job of 1 user");
    }
}
