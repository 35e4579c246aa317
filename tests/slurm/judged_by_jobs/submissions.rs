//! On random sites and for random options, real sbatch does what `limits user=U --` has said.

use serde_json::Value;

use super::{Fate, Trial, is_of_nodes, on_sites, reasons};
use crate::support::{Random, Site};

const JOBS_ON_A_SITE: u64 = 6;

on_releases!(sbatch_does_what_limits_says: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn sbatch_does_what_limits_says(release: &str) {
    if !Site::can_get(release) {
        return;
    }
    let more = |random: &mut Random| {
        random
            .pick(&["", "", "\n$a EnforcePartLimits=ALL"])
            .to_owned()
    };
    let counts = on_sites(release, more, |trial, random| trial.submissions(random));
    assert!(
        ["starts", "rejected", "never-starts"]
            .iter()
            .all(|it| counts.contains_key(*it)),
        "{counts:?}"
    );
    let unknown = counts.get("unknown").unwrap_or(&0);
    assert!(unknown * 10 <= counts.values().sum(), "{counts:?}");
}

/// Each way to ask for something, in numbers round those of the sites' limits and nodes.
fn options(random: &mut Random, kind: &str) -> String {
    let kind = if random.chance(60) { kind } else { "" };
    let (few, some) = (1 + random.below(2), 1 + random.below(6));
    let nodes = 1 + random.below(2);
    let ways = [
        format!("--gpus={kind}{some}"),
        format!("-G {kind}{some} -N {nodes}"),
        format!("--gres=gpu:{kind}{few}"),
        format!("--gres=gpu:{kind}{some} --nodes={nodes}"),
        format!("--gpus-per-node={kind}{few} -N{nodes} --ntasks-per-node={few}"),
        format!("--gpus-per-task={kind}1 -n {some}"),
        format!("--gpus={kind}{few} --ntasks-per-gpu=2 -N1"),
        format!("-n {}", random.pick(&[1, 4, 30])),
        format!("-N 1-2 --ntasks-per-node={some}"),
    ];
    let way = ways[random.below(ways.len() as u64) as usize].clone();
    let has_gpus = way.contains("gpu") || way.contains("-G");
    let mut words = vec![way];
    let choices: [(u64, &[&str]); 5] = [
        (
            60,
            &["-c 2", "--cpus-per-task=8", "-c1", "--cpus-per-gpu=3"],
        ),
        (
            80,
            &[
                "--mem=1G",
                "--mem=100G",
                "--mem-per-cpu=500",
                "--mem-per-gpu=16G",
                "--mem=4000M",
            ],
        ),
        (
            75,
            &["-t 1", "--time=20", "-t 1:00:00", "--time=0-5", "-t 2-0"],
        ),
        (8, &["--exclusive"]),
        (20, &["--array=1-2", "-a 0-9:2%1"]),
    ];
    for (percent, all) in choices {
        let word = random.pick(all);
        if random.chance(percent) && (has_gpus || !word.contains("gpu")) {
            words.push(word.to_owned());
        }
    }
    words.join(" ")
}

impl Trial<'_> {
    fn submissions(&mut self, random: &mut Random) {
        let (site, cluster) = (self.site, self.cluster);
        if random.chance(40) {
            let records = [
                format!("account {}", site.account),
                format!("qos {}", site.qos),
            ];
            let limit = random.pick(&["MaxSubmitJobs=1", "MaxSubmitJobs=3", "GrpSubmitJobs=2"]);
            cluster.set(&format!(
                "modify {} set {limit}",
                records[random.below(2) as usize]
            ));
        }
        let kind = self.gpus().0["tres"]
            .as_str()
            .unwrap()
            .strip_prefix("gres/gpu:")
            .map(|it| format!("{it}:"))
            .unwrap_or_default();
        let mut first = None;
        for nth in 0..JOBS_ON_A_SITE {
            if nth == JOBS_ON_A_SITE / 2 {
                first = Some(self.try_job("--gpus=1 -c 2 --mem=1G -t 20", "sleep 600"));
            }
            let is_idle = first.is_none();
            let options = options(random, &kind);
            let answer = self.submit_and_compare(&options, is_idle);
            if let (Some(other), true) = (answer["starts_in"].get(0), random.chance(30)) {
                let options = format!("{options} -A {} -q {}", other["account"], other["qos"]);
                assert_eq!(
                    self.submit_and_compare(&options, is_idle)["verdict"],
                    "starts"
                );
            }
        }
        self.submit_and_compare("--array=1-4 -t 1 --mem=1G", false);
        cluster.clear();
    }

    fn submit_and_compare(&mut self, options: &str, is_idle: bool) -> Value {
        let site = self.site;
        let line = format!(
            "limits user={} --output json -- -A {} -p {} {options}",
            self.cluster.me, site.account, site.partition
        );
        let answer = self.cluster.ours(&line).exits(0).json()["submission"].take();
        let (job, fate) = self.try_job(options, "true");
        let holds = answer["partitions"][0]["holds"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let is_held = |reason: &str| {
            !reasons::is_of_a_limit(reason) || holds.iter().any(|it| reasons::names(reason, it))
        };
        let verdict = answer["verdict"].as_str().unwrap();
        let agrees = match (verdict, &fate) {
            ("rejected", Fate::Rejected(_)) | ("starts", Fate::Runs) => true,
            ("starts", Fate::Waits(reason)) => is_of_nodes(reason) && !is_idle,
            ("cannot-run", Fate::Rejected(_) | Fate::Waits(_)) | ("unknown", _) => true,
            ("cannot-run", Fate::Runs) => self.got_fewer_gpus(&job),
            ("depends-on-nodes", Fate::Runs) => !is_idle,
            ("waits" | "never-starts" | "depends-on-nodes", Fate::Waits(reason)) => is_held(reason),
            (_, Fate::Dies) => !["rejected", "cannot-run"].contains(&verdict),
            _ => false,
        };
        match agrees {
            true => self.count(verdict),
            false => self.mismatches.push(format!(
                "{options}: {fate:?}, and we say {verdict}: {} {} {}",
                answer["cause"],
                answer["partitions"][0]["tres"],
                self.cluster
                    .shell(&format!("scontrol show job '{job}' | grep -m2 'TRES='"))
                    .stdout
            )),
        }
        if !job.is_empty() {
            self.cancel(&job);
        }
        answer
    }
}
