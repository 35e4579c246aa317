//! The in-memory site with a slurmctld beside it, for the tests of the rules.

use super::site::{TestSite, id, key};
use crate::finding::{Code, Finding};
use crate::model::{Controller, Job, Live, Name, Node, Partition, Snapshot, Tres, UsageKey, shown};
use crate::render::fix;
use crate::rules::{self};

/// A site in which one rule is tried.
pub struct Advised {
    pub site: TestSite,
    pub live: Live,
    pub is_undo: bool,
    code: Code,
}

impl Advised {
    /// The controller is alpha's, and enforces limits. Its partitions have no defaults.
    pub fn by(code: Code) -> Self {
        let node = Node {
            name: "a1".to_owned(),
            cpus: 64,
            mem: 512_000,
            gpus: [(Tres::new("gres/gpu:a100"), 4)].into(),
            ..Node::default()
        };
        let partitions = ["gpu", "short"].map(|name| Partition {
            name: name.to_owned(),
            nodes: vec![node.clone()],
            ..Partition::default()
        });
        let controller = Controller {
            cluster: Name::new("alpha"),
            enforce: Name::list("associations,limits,qos"),
            partitions: partitions.into(),
            ..Controller::default()
        };
        Self {
            site: TestSite::seeded(),
            live: Live::new(Ok(controller)),
            is_undo: false,
            code,
        }
    }

    pub fn with(mut self, path: &str, values: &str) -> Self {
        self.site = self.site.with(path, values);
        self
    }

    pub fn after(mut self, lines: &str) -> Self {
        self.site = self.site.after(lines);
        self
    }

    pub fn on_release(mut self, year: u8, month: u8) -> Self {
        self.site = self.site.on_release(year, month);
        self
    }

    pub fn with_silent_cluster(mut self, cluster: &str) -> Self {
        let silent = Live::new(Err(anyhow::anyhow!("down")));
        self.live.others.insert(Name::new(cluster), silent);
        self
    }

    pub fn with_controller(mut self, edit: impl FnOnce(&mut Controller)) -> Self {
        edit(self.live.controller.as_mut().unwrap());
        self
    }

    pub fn with_job(mut self, job: Job) -> Self {
        self.live.activity.jobs.push(job);
        self
    }

    pub fn with_usage(self, path: &str, limit: &str, used: u64) -> Self {
        self.with_usage_of(UsageKey::Record(id(path)), limit, used)
    }

    pub fn with_raw_usage(mut self, path: &str, raw: u64) -> Self {
        self.live
            .activity
            .usage
            .entry(UsageKey::Record(id(path)))
            .or_default()
            .raw = raw;
        self
    }

    pub fn with_usage_of(mut self, owner: UsageKey, limit: &str, used: u64) -> Self {
        self.live
            .activity
            .usage
            .entry(owner)
            .or_default()
            .used
            .insert(key(limit), used);
        self
    }

    /// Prints each finding on this change as `severity: message`, followed by ` -> FIX` if it has a fix.
    #[track_caller]
    pub fn on(&self, text: &str) -> Vec<String> {
        let plan = self.site.plan(text);
        self.told(
            &plan.after,
            rules::about_plan(
                &plan,
                &self.live,
                rules::RunFacts {
                    is_undo: self.is_undo,
                    ..Default::default()
                },
            ),
        )
    }

    pub fn in_audit(&self) -> Vec<String> {
        self.told(
            &self.site.0,
            rules::about_site(&self.site.0, &self.live, Default::default()),
        )
    }

    /// Asserts that the rule has one finding on this change, with each of these parts in it.
    #[track_caller]
    pub fn says(&self, text: &str, parts: &[&str]) {
        let told = self.on(text);
        assert!(
            told.len() == 1 && parts.iter().all(|part| told[0].contains(part)),
            "{told:#?}"
        );
    }

    #[track_caller]
    pub fn is_silent(&self, text: &str) {
        assert_eq!(self.on(text), [""; 0]);
    }

    fn told(&self, state: &Snapshot, mut findings: Vec<Finding>) -> Vec<String> {
        findings.retain(|finding| finding.code == self.code);
        rules::try_fixes(state, &self.live, &[], &mut findings);
        let told = findings.iter().map(|finding| {
            let fix = finding
                .fix
                .as_deref()
                .map(|it| format!(" -> {}", fix::command(it)));
            format!(
                "{}: {}{}",
                finding.severity.name(),
                finding.message,
                fix.unwrap_or_default()
            )
        });
        told.collect()
    }
}

/// Makes a running job in partition gpu and QOS normal, with an hour's time limit.
pub fn job(id: u32, user: &str, account: &str, tres: &str) -> Job {
    Job {
        id: id.to_string(),
        tasks: 1,
        running: true,
        user: Name::new(user),
        account: Name::new(account),
        partitions: Name::list("gpu"),
        qos: Name::new("normal"),
        time_limit: Some(60),
        tres: shown::read_amounts(tres),
        ..Job::default()
    }
}
