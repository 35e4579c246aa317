//! On random sites, the largest job that `limits` names starts, one step more does not, and
//! `limits job=N` names the limit that Slurm does. `JOB_CASES` and `JOB_SEED` set the sites.

mod generate;
mod reasons;
mod submissions;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::generate::Generated;
use crate::support::{Cluster, Random, Site, eventually, number_in, run, words};

/// They share a sandbox, and so a configuration.
const SITES_AT_ONCE: u64 = 5;
/// Every partition of the sites has so many.
const NODES: u64 = 2;

#[derive(Debug, PartialEq)]
enum Fate {
    Runs,
    Waits(String),
    Rejected(String),
    /// Slurm takes it, and ends it at once or gives it no time.
    Dies,
}

struct Trial<'a> {
    cluster: &'a Cluster,
    site: &'a Generated,
    counts: &'a mut BTreeMap<String, u64>,
    mismatches: Vec<String>,
}

on_releases!(jobs_do_what_limits_says: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn jobs_do_what_limits_says(release: &str) {
    if !Site::can_get(release) {
        return;
    }
    let counts = on_sites(
        release,
        |_| String::new(),
        |trial, _| {
            trial.most();
            trial.by_default();
            trial.beside_a_running_job();
        },
    );
    assert!(counts.contains_key("ran") && counts.contains_key("waited for the limit named"));
}

/// Gives how often each kind of agreement was seen. `more` gives further edits of slurm.conf.
fn on_sites(
    release: &str,
    more: fn(&mut Random) -> String,
    test: fn(&mut Trial, &mut Random),
) -> BTreeMap<String, u64> {
    let first = number_in("JOB_SEED", 0);
    let seeds = Vec::from_iter(first..first + number_in("JOB_CASES", SITES_AT_ONCE));
    let (mut counts, mut mismatches) = (BTreeMap::new(), Vec::new());
    for seeds in seeds.chunk_by(|one, other| one / SITES_AT_ONCE == other / SITES_AT_ONCE) {
        let random = &mut Random::new(!(seeds[0] / SITES_AT_ONCE));
        let configuration = generate::configuration(random) + &more(random);
        let cluster = Cluster::configured(Site::private(release), &configuration);
        for &seed in seeds {
            let random = &mut Random::new(seed);
            let site = generate::site(random, seed, &cluster.me, release > "24");
            let mut trial = Trial::on(&cluster, &site, &mut counts);
            test(&mut trial, random);
            if !trial.mismatches.is_empty() {
                let (records, found) = (site.records.join("\n"), trial.mismatches.join("\n"));
                let told = format!(
                    "JOB_SEED={seed}: {configuration:?}\n{}\n{records}\n{found}\n",
                    site.settings
                );
                eprintln!("{told}");
                mismatches.push(told);
            }
        }
    }
    eprintln!("{release}: {} sites, {counts:?}", seeds.len());
    assert!(
        mismatches.is_empty(),
        "{} sites do not match",
        mismatches.len()
    );
    counts
}

impl<'a> Trial<'a> {
    fn on(
        cluster: &'a Cluster,
        site: &'a Generated,
        counts: &'a mut BTreeMap<String, u64>,
    ) -> Self {
        for line in &site.records {
            cluster.raw(line);
        }
        cluster.await_assoc(&site.account);
        run(
            cluster
                .program("scontrol")
                .arg("create")
                .args(words(&site.settings)),
            b"",
        )
        .exits(0);
        Self {
            cluster,
            site,
            counts,
            mismatches: Vec::new(),
        }
    }

    /// Asked anew after each job, which may have used up some minutes.
    fn gpus(&self) -> (Value, Value) {
        let Generated {
            account, partition, ..
        } = self.site;
        let line = format!(
            "limits {} account={account} partition={partition} --output json",
            self.cluster.me
        );
        let view = self.cluster.ours(&line).exits(0).json()["views"][0].take();
        (view["partitions"][0]["gpus"][0].clone(), view)
    }

    fn most(&mut self) {
        let (gpus, view) = self.gpus();
        let count = gpus["most"]["count"].as_u64().unwrap();
        let own = Vec::from_iter(
            gpus["options"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it.as_str().unwrap()),
        );
        let lean = match count {
            0 => "--cpus-per-task=1 --mem=1M --time=1".to_owned(),
            _ => own[2..].join(" "),
        };
        for nodes in 1..=NODES.min(count + 1) {
            let options = format!("{} --nodes={nodes} {lean}", asking(&gpus, count + 1));
            self.must_not_start(&options, &view);
        }
        if count == 0 {
            return;
        }
        let longest = gpus["longest"]["count"].as_u64();
        if let Some(minutes) = longest {
            self.must_not_start(&format!("{} --time={}", own.join(" "), minutes + 1), &view);
        }
        self.must_start(
            &format!("{} --time={}", own.join(" "), longest.unwrap_or(100_000)),
            &gpus,
        );
    }

    fn by_default(&mut self) {
        let (gpus, view) = self.gpus();
        let count = gpus["by_default"]["count"].as_u64().unwrap();
        self.must_not_start(&asking(&gpus, count + 1), &view);
        if count > 0 {
            self.must_start(&asking(&gpus, count), &gpus);
        }
    }

    /// A second job, with or without a type, meets what the first one uses.
    fn beside_a_running_job(&mut self) {
        let (gpus, _) = self.gpus();
        let count = gpus["most"]["count"].as_u64().unwrap();
        let small = "--cpus-per-task=2 --mem=1G --time=20";
        let first = self.try_job(
            &format!("{} {small}", asking(&gpus, count.div_ceil(2).max(1))),
            "sleep 600",
        );
        let options = match count % 2 {
            0 => format!("{} {small}", asking(&gpus, 2)),
            _ => format!("--gpus=2 {small}"),
        };
        if first.1 == Fate::Runs
            && let (job, Fate::Waits(reason)) = self.try_job(&options, "true")
            && !is_of_nodes(&reason)
            && let Some(answer) = self.explained(&job, &options, &reason)
        {
            self.follow_the_request(&options, &gpus, &answer);
            self.raise_the_limits(&job, &options, &answer);
        }
        self.cluster.clear();
    }

    fn follow_the_request(&mut self, options: &str, gpus: &Value, answer: &Value) {
        let mut changed = options.to_owned();
        for (what, amount) in answer["starts_with"].as_object().unwrap() {
            changed += &match what.as_str() {
                "minutes" => format!(" --time={amount}"),
                "cpu" => format!(" --cpus-per-task={amount}"),
                "mem" => format!(" --mem={amount}M"),
                "node" => format!(" --nodes={amount}"),
                "gres/gpu" => format!(" --gpus={amount}"),
                _ => format!(" {}", asking(gpus, amount.as_u64().unwrap())),
            };
        }
        if changed != options {
            let (job, fate) = self.try_job(&changed, "true");
            self.expect_free("started with the request named", &changed, &fate, answer);
            self.cancel(&job);
        }
    }

    fn raise_the_limits(&mut self, job: &str, options: &str, answer: &Value) {
        // The last job may have added to the usage.
        let answer = &self.answer(job).unwrap_or(answer.clone());
        let holds = answer["holds"].as_array().unwrap();
        if holds.is_empty() || holds.iter().any(|it| it["least_value"].is_null()) {
            return;
        }
        for hold in holds {
            let record = &hold["record"];
            let text = |key: &str| record[key].as_str().unwrap_or_default();
            let target = match (text("qos"), text("user")) {
                ("", "") => format!("account {}", text("account")),
                ("", user) => format!(
                    "user {user} account={} partition={}",
                    text("account"),
                    text("partition")
                ),
                (qos, _) => format!("qos {qos}"),
            };
            let tres = hold["tres"]
                .as_str()
                .map(|it| format!("{it}="))
                .unwrap_or_default();
            let field = hold["field"].as_str().unwrap();
            let line = match hold["fix"].as_str() {
                Some(fix) => fix.replacen("safe-sacctmgr ", "", 1),
                None => format!("modify {target} set {field}={tres}{}", hold["least_value"]),
            };
            self.cluster
                .set(&format!("{line} --allow kills-running-jobs"));
        }
        let started = Instant::now();
        let mut fate = self.fate(job);
        while matches!(&fate, Fate::Waits(it) if reasons::is_of_a_limit(it))
            && started.elapsed().as_secs() < 15
        {
            std::thread::sleep(Duration::from_millis(200));
            fate = self.fate(job);
        }
        self.expect_free("started with the limits named", options, &fate, answer);
    }

    fn expect_free(&mut self, what: &str, options: &str, fate: &Fate, answer: &Value) {
        match fate {
            Fate::Runs => self.count(what),
            Fate::Waits(reason) if is_of_nodes(reason) => {}
            _ => self
                .mismatches
                .push(format!("not {what}: {options}: {fate:?}; {answer}")),
        }
    }

    fn must_start(&mut self, options: &str, said: &Value) {
        match self.try_job(options, "true").1 {
            Fate::Runs => self.count("ran"),
            fate => self
                .mismatches
                .push(format!("{options} should run: {fate:?}; {said}")),
        }
        self.cluster.clear();
    }

    fn must_not_start(&mut self, options: &str, view: &Value) {
        match self.try_job(options, "true") {
            // 26.05 does so where the GPUs have no type, and the job may have only one node.
            (job, Fate::Runs) if self.got_fewer_gpus(&job) => {
                self.count("got fewer GPUs than it asked for")
            }
            (_, Fate::Runs) => {
                let said = &view["partitions"][0]["gpus"][0];
                self.mismatches
                    .push(format!("{options} should not run; {said}"));
            }
            (_, Fate::Dies) => self.count("was ended at once"),
            (job, Fate::Waits(reason)) => drop(self.explained(&job, options, &reason)),
            (_, Fate::Rejected(said)) => {
                let reason = said
                    .split_whitespace()
                    .find(|it| reasons::is_of_a_limit(it));
                let mut limits = view["limits"].as_array().unwrap().iter();
                match reason {
                    None => self.count("rejected by the partition or its nodes"),
                    Some(reason) if limits.any(|it| reasons::names(reason, it)) => {
                        self.count("rejected for a limit listed")
                    }
                    Some(_) => self.mismatches.push(format!("{options}: {said}; {view}")),
                }
            }
        }
        self.cluster.clear();
    }

    /// Our answer for the job's partition, if it has the limit that Slurm names.
    fn explained(&mut self, job: &str, options: &str, reason: &str) -> Option<Value> {
        let answer = self.answer(job)?;
        let holds = answer["holds"].as_array().unwrap();
        let is_spread = options.contains("--nodes=1") && answer["tres"]["node"] != 1;
        let (what, agrees) = match reason {
            // From the queue it looks like a job that names no nodes.
            _ if is_spread => {
                self.count("did not fit on the one node that it named");
                return None;
            }
            _ if reasons::is_of_a_limit(reason) => (
                "waited for the limit named",
                holds.first().is_some_and(|it| reasons::names(reason, it)),
            ),
            // On idle nodes, Slurm says Resources of a job that may not have as many as it needs.
            _ => (
                "waited for the partition or a limit on nodes",
                answer["outlook"] == "never",
            ),
        };
        if !agrees {
            self.mismatches
                .push(format!("{options} waits for {reason}; {answer}"));
            return None;
        }
        self.count(what);
        Some(answer)
    }

    fn answer(&self, job: &str) -> Option<Value> {
        let mut answer = self
            .cluster
            .ours(&format!("limits job={job} --output json"))
            .exits(0)
            .json();
        answer["job"]["partitions"].get_mut(0).map(Value::take)
    }

    fn try_job(&self, options: &str, script: &str) -> (String, Fate) {
        let Generated {
            account,
            partition,
            qos,
            ..
        } = self.site;
        let line = format!("-A {account} -p {partition} -q {qos} {options} --wrap '{script}'");
        let ran = self.cluster.try_submit(&line);
        let job = ran.stdout.trim().to_owned();
        match ran.status {
            0 => (job.clone(), self.fate(&job)),
            _ => (job, Fate::Rejected(ran.stderr)),
        }
    }

    /// A job waits for nodes for a moment even on an idle cluster.
    fn fate(&self, job: &str) -> Fate {
        let started = Instant::now();
        eventually(&format!("Slurm to look at job {job}"), 90, || {
            // Of an array, a task that has started counts.
            let line = self
                .cluster
                .shell(&format!("squeue -h -t all -j {job} -o '%T %l %r'"))
                .stdout;
            let line = line
                .lines()
                .min_by_key(|it| it.starts_with("PENDING"))
                .unwrap_or_default();
            match Vec::from_iter(line.trim().splitn(3, ' '))[..] {
                ["PENDING", _, "None"] => None,
                ["PENDING", _, reason]
                    if is_of_nodes(reason) && started.elapsed().as_secs() < 4 =>
                {
                    None
                }
                ["PENDING", _, reason] => Some(Fate::Waits(reason.to_owned())),
                [_, "0:00", _] => Some(Fate::Dies),
                ["RUNNING" | "COMPLETING" | "COMPLETED", ..] => Some(Fate::Runs),
                [state, ..] => panic!("job {job} is {state}: {line}"),
                [] => None,
            }
        })
    }

    fn got_fewer_gpus(&self, job: &str) -> bool {
        let shown = self
            .cluster
            .shell(&format!("scontrol show job {job}"))
            .stdout;
        let [asked, got] = ["ReqTRES=", "AllocTRES="].map(|key| {
            // The record of an array's pending tasks comes first, and has no allocation.
            let list = shown.rsplit_once(key)?.1.lines().next()?;
            list.split(',')
                .find_map(|it| it.strip_prefix("gres/gpu=")?.parse::<u64>().ok())
        });
        got.is_some() && got < asked
    }

    fn cancel(&self, job: &str) {
        self.cluster.shell(&format!("scancel {job}"));
        eventually("the job to go", 60, || {
            let left = self.cluster.shell(&format!("squeue -h -j '{job}'")).stdout;
            left.is_empty().then_some(())
        });
    }

    fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }
}

fn is_of_nodes(reason: &str) -> bool {
    matches!(reason, "Resources" | "Priority")
}

fn asking(gpus: &Value, count: u64) -> String {
    match gpus["tres"].as_str().unwrap().strip_prefix("gres/gpu:") {
        Some(kind) => format!("--gpus={kind}:{count}"),
        None => format!("--gpus={count}"),
    }
}
