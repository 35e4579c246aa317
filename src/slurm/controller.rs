//! Reads what slurmctld knows: configuration, partitions, nodes, usage and jobs.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::read::settings;
use super::{Slurm, assoc_mgr, at_once};
use crate::model::{Controller, Job, Load, Name, Node, Partition, RecordId, Release, Tres, shown};

/// With more names than this, asking for everything is as fast.
const MAX_NAMES: usize = 500;

/// Whose usage and jobs to ask for.
#[derive(Default)]
pub struct LoadQuery {
    accounts: BTreeSet<Name>,
    users: BTreeSet<Name>,
    qos: bool,
    job_accounts: BTreeSet<Name>,
    all_jobs: bool,
}

impl LoadQuery {
    pub fn of_all_jobs() -> Self {
        Self {
            all_jobs: true,
            ..Self::default()
        }
    }

    pub fn add_usage(&mut self, id: &RecordId) {
        match id.assoc() {
            None => self.qos = true,
            Some(assoc) => {
                self.accounts.insert(assoc.account.clone());
                self.users
                    .extend(assoc.is_user().then(|| assoc.user.clone()));
            }
        }
    }

    pub fn add_jobs(&mut self, id: &RecordId) {
        match id.assoc().filter(|assoc| assoc.is_user()) {
            Some(assoc) => drop(self.job_accounts.insert(assoc.account.clone())),
            None => self.all_jobs = true,
        }
    }
}

type Ask<'a> = Box<dyn FnOnce() -> Result<String> + Send + 'a>;

impl Slurm {
    fn asker<'a>(&'a self, program: &'a str, words: Vec<&'a str>) -> Ask<'a> {
        Box::new(move || self.ask_controller(program, &words))
    }

    pub fn controller(&self, with_nodes: bool) -> Result<Controller> {
        let mut asks = vec![
            self.asker("scontrol", vec!["show", "config"]),
            self.asker("scontrol", vec!["-a", "-o", "show", "partition"]),
        ];
        asks.extend(
            with_nodes.then(|| self.asker("sinfo", vec!["-a", "-h", "-N", "-o", "%R|%c|%m|%G|%N"])),
        );
        let answers = at_once(asks)?;
        let answer = |at: usize| answers.get(at).map_or("", String::as_str);
        read_controller(answer(0), answer(1), answer(2))
            .context("scontrol show config names no cluster")
    }

    pub fn load(&self, query: &LoadQuery) -> Result<Load> {
        let list = |key: &str, names: &BTreeSet<Name>| {
            (1..=MAX_NAMES)
                .contains(&names.len())
                .then(|| format!("{key}={}", Name::join(names)))
        };
        let (accounts, users) = (
            list("accounts", &query.accounts),
            list("users", &query.users),
        );
        let job_accounts = list("--account", &query.job_accounts).filter(|_| !query.all_jobs);
        let wants_jobs = query.all_jobs || !query.job_accounts.is_empty();
        let mut asks = Vec::new();
        if wants_jobs {
            let columns = "JobID:0|,State:0|,UserName:0|,UserID:0|,Account:0|,Partition:0|,QOS:0|,TimeUsed:0|,TimeLimit:0|,tres-alloc:0|,Reason:0";
            asks.push(
                self.asker(
                    "squeue",
                    ["-a", "-h", "-t", "PD,R", "-O", columns]
                        .into_iter()
                        .chain(job_accounts.as_deref())
                        .collect(),
                ),
            );
        }
        if !query.accounts.is_empty() {
            asks.push(
                self.asker(
                    "scontrol",
                    ["-o", "show", "assoc_mgr", "flags=assoc"]
                        .into_iter()
                        .chain(accounts.as_deref())
                        .chain(users.as_deref())
                        .collect(),
                ),
            );
        }
        if query.qos {
            asks.push(self.asker("scontrol", vec!["-o", "show", "assoc_mgr", "flags=qos"]));
        }
        let mut answers = at_once(asks)?.into_iter();
        let jobs = if wants_jobs {
            answers
                .next()
                .unwrap_or_default()
                .lines()
                .filter_map(read_job)
                .collect()
        } else {
            Vec::new()
        };
        Ok(Load::new(
            assoc_mgr::read(&answers.collect::<String>()),
            jobs,
        ))
    }
}

/// The value of `key` among `Key=value` items.
fn item<'a>(text: &'a str, separator: char, key: &str) -> Option<&'a str> {
    text.split(separator)
        .find_map(|item| item.strip_prefix(key)?.strip_prefix('='))
}

pub(super) fn read_controller(config: &str, partitions: &str, nodes: &str) -> Option<Controller> {
    let setting = |key| {
        settings(config, key)
            .next()
            .filter(|value| !matches!(*value, "" | "(null)"))
    };
    let partition = |line: &str| {
        let value = |key| {
            item(line, ' ', key)
                .filter(|value| !matches!(*value, "ALL" | "N/A" | "(null)" | "UNLIMITED"))
        };
        let names = |key| value(key).map(Name::list).unwrap_or_default();
        let default = |key| {
            [value("JobDefaults"), setting("JobDefaults")]
                .into_iter()
                .find_map(|defaults| item(defaults?, ',', key)?.parse().ok())
        };
        // The cluster's value applies unless the partition has one, per CPU or per node.
        let memory = |key, rival| {
            value(key)
                .or(setting(key).filter(|_| value(rival).is_none()))?
                .parse()
                .ok()
                .filter(|mb| *mb > 0)
        };
        let name = value("PartitionName")?;
        Some(Partition {
            name: name.to_owned(),
            qos: value("QoS").map(Name::new),
            allow_accounts: names("AllowAccounts"),
            deny_accounts: names("DenyAccounts"),
            allow_qos: names("AllowQos"),
            deny_qos: names("DenyQos"),
            cpus_per_gpu: default("DefCpuPerGPU").filter(|cpus| *cpus > 0),
            mem_per_gpu: default("DefMemPerGPU").filter(|mb| *mb > 0),
            def_mem_per_cpu: memory("DefMemPerCPU", "DefMemPerNode"),
            def_mem_per_node: memory("DefMemPerNode", "DefMemPerCPU"),
            max_mem_per_cpu: memory("MaxMemPerCPU", "MaxMemPerNode"),
            max_nodes: value("MaxNodes").and_then(|nodes| nodes.parse().ok()),
            nodes: nodes
                .lines()
                .filter_map(|line| read_node(line.strip_prefix(name)?.strip_prefix('|')?))
                .collect(),
        })
    };
    Some(Controller {
        cluster: Name::new(setting("ClusterName")?),
        release: setting("SLURM_VERSION").and_then(Release::parse),
        enforce: setting("AccountingStorageEnforce")
            .map(Name::list)
            .unwrap_or_default(),
        has_submit_plugin: setting("JobSubmitPlugins").is_some(),
        partitions: partitions.lines().filter_map(partition).collect(),
    })
}

/// `64|512000|gpu:a100:4(S:0,1),mps:400|a1`
fn read_node(line: &str) -> Option<Node> {
    let mut cells = line.split('|');
    let mut node = Node {
        cpus: cells.next()?.parse().ok()?,
        mem: cells.next()?.parse().ok()?,
        ..Node::default()
    };
    for gres in cells
        .next()?
        .split(',')
        .filter_map(|gres| gres.split('(').next())
    {
        if let Some((name, count)) = gres
            .rsplit_once(':')
            .filter(|(name, _)| name.split(':').next() == Some("gpu"))
        {
            let total = node
                .gpus
                .entry(Tres::new(&format!("gres/{name}")))
                .or_default();
            *total = total.saturating_add(count.parse().unwrap_or(0));
        }
    }
    Some(node)
}

pub(super) fn read_job(line: &str) -> Option<Job> {
    let [
        id,
        state,
        user,
        uid,
        account,
        partitions,
        qos,
        elapsed,
        time_limit,
        tres,
        reason,
    ] = <[&str; 11]>::try_from(Vec::from_iter(line.splitn(11, '|'))).ok()?;
    let amount = |item: &str| {
        item.split_once('=')
            .and_then(|(key, value)| Some((Tres::new(key), shown::read_number(value)?.value)))
    };
    Some(Job {
        id: id.to_owned(),
        running: state == "RUNNING",
        user: Name::new(user),
        uid: Name::new(uid),
        account: Name::new(account),
        partitions: Name::list(partitions),
        qos: Name::new(qos),
        elapsed: shown::read_wall(elapsed).unwrap_or(0),
        // Slurm gives a year to a job that has no time limit.
        time_limit: shown::read_wall(time_limit).filter(|minutes| *minutes < 365 * 1440),
        tres: tres.split(',').filter_map(amount).collect(),
        reason: reason.trim().to_owned(),
    })
}
