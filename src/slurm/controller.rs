//! Reads what slurmctld knows: configuration, partitions, nodes, usage and jobs.

use anyhow::{Context, Result};

use super::assoc_mgr;
use super::client::Slurm;
use super::conditions;
use super::join::{Task, join_all};
use super::show_config::ShownConfig;
use crate::model::{
    Controller, Job, Load, Name, Names, Node, Partition, RecordId, Release, Tres, shown,
};

const JOB_COLUMNS: &str = "JobID:0|,State:0|,UserName:0|,UserID:0|,Account:0|,Partition:0|,QOS:0|,\
    TimeUsed:0|,TimeLimit:0|,tres-alloc:0|,Reason:0";
/// With more names than this, asking for everything is as fast.
const MAX_NAMES: usize = 500;

/// Whose usage and jobs to ask for.
#[derive(Default)]
pub struct LoadQuery {
    accounts: Names,
    users: Names,
    qos: bool,
    job_accounts: Names,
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
        match id.assoc() {
            Some(assoc) if assoc.is_user() => {
                self.job_accounts.insert(assoc.account.clone());
            }
            _ => self.all_jobs = true,
        }
    }
}

impl Slurm {
    fn question<'a>(&'a self, program: &'a str, words: Vec<&'a str>) -> Task<'a, String> {
        Box::new(move || self.ask_controller(program, &words))
    }

    pub fn controller(&self, with_nodes: bool) -> Result<Controller> {
        let mut questions = vec![
            self.question("scontrol", vec!["show", "config"]),
            self.question("scontrol", vec!["-a", "-o", "show", "partition"]),
        ];
        if with_nodes {
            questions.push(self.question("sinfo", vec!["-a", "-h", "-N", "-o", "%R|%c|%m|%G|%N"]));
        }
        let mut answers = join_all(questions)?.into_iter();
        let [config, partitions, nodes] = [(); 3].map(|()| answers.next().unwrap_or_default());
        read_controller(&config, &partitions, &nodes)
            .context("scontrol show config names no cluster")
    }

    pub fn load(&self, query: &LoadQuery) -> Result<Load> {
        let accounts = narrowing("accounts", &query.accounts);
        let users = narrowing("users", &query.users);
        let job_accounts = narrowing("--account", &query.job_accounts);
        let wants_jobs = query.all_jobs || !query.job_accounts.is_empty();
        let mut questions = Vec::new();
        if wants_jobs {
            let mut words = vec!["-a", "-h", "-t", "PD,R,S", "-O", JOB_COLUMNS];
            if !query.all_jobs {
                words.extend(job_accounts.as_deref());
            }
            questions.push(self.question("squeue", words));
        }
        if !query.accounts.is_empty() {
            let mut words = vec!["-o", "show", "assoc_mgr", "flags=assoc"];
            words.extend([&accounts, &users].into_iter().filter_map(Option::as_deref));
            questions.push(self.question("scontrol", words));
        }
        if query.qos {
            questions.push(self.question("scontrol", vec!["-o", "show", "assoc_mgr", "flags=qos"]));
        }
        let mut answers = join_all(questions)?;
        let queue = if wants_jobs {
            answers.remove(0)
        } else {
            String::new()
        };
        Ok(Load::new(
            assoc_mgr::read(&answers.concat()),
            queue.lines().filter_map(read_job).collect(),
        ))
    }
}

fn narrowing(key: &str, names: &Names) -> Option<String> {
    if names.len() > MAX_NAMES {
        None
    } else {
        conditions::list(key, names)
    }
}

/// The value of `key` among `Key=value` items.
fn item<'a>(text: &'a str, separator: char, key: &str) -> Option<&'a str> {
    text.split(separator)
        .find_map(|item| item.strip_prefix(key)?.strip_prefix('='))
}

pub(super) fn read_controller(config: &str, partitions: &str, nodes: &str) -> Option<Controller> {
    let config = ShownConfig(config);
    Some(Controller {
        cluster: Name::new(config.get("ClusterName")?),
        release: config.get("SLURM_VERSION").and_then(Release::parse),
        enforce: config.names("AccountingStorageEnforce"),
        has_submit_plugin: config.get("JobSubmitPlugins").is_some(),
        partitions: partitions
            .lines()
            .filter_map(|line| PartitionLine { line, config }.read(nodes))
            .collect(),
    })
}

/// One line of `scontrol -o show partition`, and the cluster's settings behind it.
struct PartitionLine<'a> {
    line: &'a str,
    config: ShownConfig<'a>,
}

impl PartitionLine<'_> {
    fn read(&self, nodes: &str) -> Option<Partition> {
        let name = self.get("PartitionName")?;
        Some(Partition {
            name: name.to_owned(),
            qos: self.get("QoS").map(Name::new),
            allow_accounts: self.names("AllowAccounts"),
            deny_accounts: self.names("DenyAccounts"),
            allow_qos: self.names("AllowQos"),
            deny_qos: self.names("DenyQos"),
            cpus_per_gpu: self.job_default("DefCpuPerGPU"),
            mem_per_gpu: self.job_default("DefMemPerGPU"),
            def_mem_per_cpu: self.memory("DefMemPerCPU", "DefMemPerNode"),
            def_mem_per_node: self.memory("DefMemPerNode", "DefMemPerCPU"),
            max_mem_per_cpu: self.memory("MaxMemPerCPU", "MaxMemPerNode"),
            max_nodes: self.get("MaxNodes").and_then(|nodes| nodes.parse().ok()),
            nodes: nodes
                .lines()
                .filter_map(|line| read_node(line.strip_prefix(name)?.strip_prefix('|')?))
                .collect(),
        })
    }

    fn get(&self, key: &str) -> Option<&str> {
        item(self.line, ' ', key)
            .filter(|value| !matches!(*value, "ALL" | "N/A" | "(null)" | "UNLIMITED"))
    }

    fn names(&self, key: &str) -> Vec<Name> {
        self.get(key).map(Name::list).unwrap_or_default()
    }

    fn job_default(&self, key: &str) -> Option<u64> {
        [self.get("JobDefaults"), self.config.get("JobDefaults")]
            .into_iter()
            .find_map(|defaults| item(defaults?, ',', key)?.parse().ok())
            .filter(|amount| *amount > 0)
    }

    /// The cluster's value applies unless the partition has one, per CPU or per node.
    fn memory(&self, key: &str, rival: &str) -> Option<u64> {
        let value = match (self.get(key), self.get(rival)) {
            (None, None) => self.config.get(key),
            (own, _) => own,
        };
        value?.parse().ok().filter(|megabytes| *megabytes > 0)
    }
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
    Some(Job {
        id: id.to_owned(),
        running: state != "PENDING",
        user: Name::new(user),
        uid: Name::new(uid),
        account: Name::new(account),
        partitions: Name::list(partitions),
        qos: Name::new(qos),
        elapsed: shown::read_minutes(elapsed).unwrap_or(0),
        // Slurm gives a year to a job that has no time limit.
        time_limit: shown::read_minutes(time_limit).filter(|minutes| *minutes < 365 * 1440),
        tres: tres.split(',').filter_map(read_amount).collect(),
        reason: reason.trim().to_owned(),
    })
}

fn read_amount(item: &str) -> Option<(Tres, u64)> {
    let (tres, amount) = item.split_once('=')?;
    Some((Tres::new(tres), shown::read_number(amount)?.value))
}
