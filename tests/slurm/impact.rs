//! `--impact`, against jobs that really ran, and that are then sent again under the new limit.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::rights::{as_guest, can_be_guest};
use crate::support::{Cluster, SMALL, Site, Terminal, eventually, run, words};

const JOBS: [&str; 7] = [
    "-t 10 --gpus=a100:2 --cpus-per-gpu=1 --mem=100M",
    "-t 10 --gres=gpu:2 -w a2 --cpus-per-gpu=1 --mem=100M",
    "-t 90 --gpus=v100:1",
    "-t 10 --gres=gpu:p100:1 --exclusive --mem=100M",
    "-t 30 -c 4 --mem=4G -w t1",
    "-t 10 -N 2 --mem=100M -p short",
    "--mem=100M -w t1 -q wide",
];

/// Gives the job's number, or `None` if sbatch fails.
fn submit(cluster: &Cluster, options: &str, seconds: u32) -> Option<u64> {
    let line = format!("--parsable -A lab -o /dev/null --wrap 'sleep {seconds}' {options}");
    run(cluster.program("sbatch").args(words(&line)), b"")
        .stdout
        .trim()
        .parse()
        .ok()
}

/// Waits until each job has ended or meets a limit, and gives those that meet one.
fn held(cluster: &Cluster) -> Vec<u64> {
    eventually("each job to end or to meet a limit", 120, || {
        let queue = cluster.shell("squeue -h -o '%i %r'").stdout;
        let of_limit = |line: &str| {
            let (job, reason) = line.split_once(' ')?;
            ["Assoc", "QOS", "Max"]
                .iter()
                .any(|it| reason.starts_with(it))
                .then(|| job.parse().unwrap())
        };
        queue.lines().map(of_limit).collect()
    })
}

fn await_accounting(cluster: &Cluster, jobs: usize) {
    eventually("sacct to have the jobs", 60, || {
        (cluster
            .shell("sacct -anX -S now-1hours -o state")
            .stdout
            .matches("COMPLETED")
            .count()
            == jobs)
            .then_some(())
    });
}

fn impact(cluster: &Cluster, line: &str) -> Value {
    cluster
        .ours(&format!("--dry-run --impact 30d --output json {line}"))
        .exits(0)
        .json()["impact"]
        .clone()
}

on_releases!(the_limits_of_one_job_are_judged_as_slurm_judges_them);
fn the_limits_of_one_job_are_judged_as_slurm_judges_them(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.await_assoc("lab");
    let numbers = JOBS.map(|options| submit(&cluster, options, 0).unwrap());
    await_accounting(&cluster, JOBS.len());
    let lines = [
        cluster.mine("MaxTRES=gres/gpu:a100=1,gres/gpu:p100=1"),
        "modify account lab set MaxTRES=cpu=10,node=1".to_owned(),
        "modify qos normal set MaxWall=60 MaxTRESPU=gres/gpu=1,mem=2G Flags=DenyOnLimit".to_owned(),
        cluster.mine("MaxTRESMins=gres/gpu=15 QOS=normal"),
    ];
    let impacts = lines.each_ref().map(|line| impact(&cluster, line));
    for (line, impact) in lines.iter().zip(impacts) {
        let mut foreseen = BTreeMap::new();
        for row in impact["users"].as_array().unwrap() {
            assert!(
                row["user"] == *cluster.me && row["estimate"] == false,
                "{row}"
            );
            for job in row["examples"].as_array().unwrap() {
                let at = numbers.iter().position(|it| job == it).unwrap();
                foreseen.insert(JOBS[at], row["fate"].as_str().unwrap());
            }
        }
        assert!(
            impact["jobs"] == JOBS.len() && foreseen.len() >= 2,
            "{line}: {impact}"
        );

        cluster.set(line);
        let again = JOBS.map(|options| submit(&cluster, options, 0));
        let held = held(&cluster);
        let fates = JOBS
            .iter()
            .zip(again)
            .filter_map(|(options, job)| match job {
                None => Some((*options, "rejected")),
                Some(job) => held.contains(&job).then_some((*options, "never-starts")),
            });
        assert_eq!(foreseen, BTreeMap::from_iter(fates), "{line}");
        cluster.clear();
        cluster.set("undo");
    }
}

#[test]
fn jobs_together_are_replayed_and_called_an_estimate() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    cluster.await_assoc("lab");
    let options = format!("{SMALL} --gpus=a100:2 -t 5");
    let jobs = [(); 3].map(|()| submit(&cluster, &options, 5).unwrap());
    await_accounting(&cluster, 3);
    submit(&cluster, &options, 0);
    await_accounting(&cluster, 4);

    let line = "modify account lab set GrpTRES=gres/gpu=4";
    let row = impact(&cluster, line)["users"][0].clone();
    assert!(
        row["jobs"] == 1
            && row["estimate"] == true
            && row["fate"] == "waits"
            && row["examples"][0] == jobs[2],
        "{row}"
    );
    assert!(
        (10.0..20.0).contains(&(row["gpu_hours"].as_f64().unwrap() * 3600.0).round()),
        "{row}"
    );
    cluster
        .ours(&format!("-y --impact 1h {line}"))
        .exits(0)
        .says("held for a time")
        .says("estimate")
        .says("Stored and verified");
    let again = [(); 3].map(|()| cluster.fate(&cluster.submit(&options)));
    assert_eq!(again, ["RUNNING", "RUNNING", "AssocGrpGRES"]);
    cluster.clear();
}

/// Adds jobs of ada with two GPUs, one for each hour before now. Each ran for three hours.
fn add_history(site: &Site, count: u32) {
    site.query(&format!(
        "insert into alpha_job_table (id_job, id_assoc, account, `partition`, id_qos, state, timelimit, time_submit, time_eligible, \
         time_start, time_end, tres_req, tres_alloc, job_name, cpus_req, id_resv, id_wckey, id_user, id_group, het_job_id, \
         het_job_offset, state_reason_prev, nodes_alloc, priority) \
         select seq, id_assoc, 'chem', 'gpu', 1, 3, 600, t, t, t, t + 10800, '1=1,4=1,1001=2', '1=1,4=1,1001=2', 'job', 1, 0, 0, 20000, \
         0, 0, 4294967294, 0, 1, 1 \
         from (select seq, unix_timestamp() - 9000 - seq * 3600 t from seq_1_to_{count}) jobs, alpha_assoc_table where user = 'ada'"
    ));
}

#[test]
fn each_job_of_the_span_counts_once_and_what_is_hidden_is_told() {
    let site = Site::private(Site::newest());
    add_history(&site, 1000);
    let line = "--dry-run --impact 20d modify user ada set MaxTRES=gres/gpu=1";
    let row =
        site.ours(&format!("{line} --output json")).exits(0).json()["impact"]["users"][0].clone();
    assert_eq!(
        [&row["user"], &row["jobs"], &row["gpu_hours"]],
        [&Value::from("ada"), &480.into(), &2880.0.into()]
    );
    site.ours(line)
        .lacks("purge")
        .lacks("PrivateData")
        .lacks("estimate");
    site.ours("--dry-run --impact 20d modify user ada set GrpTRES=gres/gpu=6")
        .says("would have held, rejected or ended no job.")
        .says("estimate");
    site.ours("--dry-run --impact 20d modify account chem set Description=x")
        .says("changes no limit");
    site.ours("--dry-run --impact 30 modify user ada set MaxJobs=1")
        .exits(2)
        .says("--impact '30'");

    site.stand_in(
        "sacct",
        "echo 'sacct: error: Too wide of a date range in query' >&2; exit 1",
    );
    site.ours(&line.replace("--dry-run", "-y"))
        .exits(1)
        .says("Too wide")
        .says("leave it out");
    site.stand_in(
        "sacct",
        &format!(
            "[[ -e slept ]] || {{ touch slept; sleep 3; }}; exec {} \"$@\"",
            site.path("bin/sacct").display()
        ),
    );
    let mut command = site.command(line);
    command.env("TERM", "xterm");
    let (screen, status) = Terminal::run(command).end();
    assert!(
        status == 0 && screen.contains("Reading past jobs"),
        "{screen}"
    );

    site.reconfigure("slurmdbd", "$a PurgeJobAfter=10days\\nPrivateData=jobs");
    site.ours(line)
        .exits(0)
        .says("purges jobs after 10 days")
        .lacks("PrivateData");
    if can_be_guest() {
        site.control("guest");
        as_guest(&site, line).exits(0).says("PrivateData");
    }
}
