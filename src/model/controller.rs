//! What only slurmctld knows. It describes one cluster.

use std::collections::{BTreeMap, HashMap};

use super::{Limits, Name, RecordId, Release, Tres};

#[derive(Clone, Debug, Default)]
pub struct Controller {
    pub cluster: Name,
    pub release: Option<Release>,
    /// AccountingStorageEnforce.
    pub enforce: Vec<Name>,
    pub has_submit_plugin: bool,
    pub partitions: Vec<Partition>,
}

impl Controller {
    pub fn enforces(&self, word: &str) -> bool {
        self.enforce
            .iter()
            .any(|set| &**set == word || &**set == "all")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// In its own letter case, which `scontrol` and `sbatch` need.
    pub name: String,
    pub qos: Option<Name>,
    /// Empty: all.
    pub allow_accounts: Vec<Name>,
    pub deny_accounts: Vec<Name>,
    /// Empty: all.
    pub allow_qos: Vec<Name>,
    pub deny_qos: Vec<Name>,
    pub cpus_per_gpu: Option<u64>,
    pub mem_per_gpu: Option<u64>,
    pub def_mem_per_cpu: Option<u64>,
    pub def_mem_per_node: Option<u64>,
    pub max_mem_per_cpu: Option<u64>,
    pub max_nodes: Option<u64>,
    /// Filled only for `limits` and `audit`.
    pub nodes: Vec<Node>,
}

impl Partition {
    pub fn admits_qos(&self, qos: &str) -> bool {
        let listed = |names: &[Name]| names.iter().any(|name| &**name == qos);
        (self.allow_qos.is_empty() || listed(&self.allow_qos)) && !listed(&self.deny_qos)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub cpus: u64,
    pub mem: u64,
    /// Under `gres/gpu:TYPE`, or `gres/gpu` for GPUs without a type.
    pub gpus: BTreeMap<Tres, u64>,
}

/// Whose usage: a record's, or that of one user or account inside a QOS.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UsageKey {
    Record(RecordId),
    QosUser(Name, Name),
    QosAccount(Name, Name),
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub used: Limits,
    /// The controller's copy of the limits, which is exact to the megabyte.
    pub limits: Limits,
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub id: String,
    pub running: bool,
    pub user: Name,
    pub uid: Name,
    pub account: Name,
    pub partitions: Vec<Name>,
    pub qos: Name,
    pub elapsed: u64,
    /// In minutes, like `elapsed`.
    pub time_limit: Option<u64>,
    /// Allocated or, while pending, requested.
    pub tres: BTreeMap<Tres, u64>,
    pub reason: String,
}

/// What is running and queued now.
#[derive(Clone, Debug, Default)]
pub struct Load {
    pub usage: HashMap<UsageKey, Usage>,
    pub jobs: Vec<Job>,
}

impl Load {
    /// Slurm 22.05 gives the users of a QOS by uid alone. Their jobs have the names.
    pub fn new(usage: HashMap<UsageKey, Usage>, jobs: Vec<Job>) -> Self {
        let names: HashMap<&Name, &Name> = jobs.iter().map(|job| (&job.uid, &job.user)).collect();
        let named = |key: UsageKey| match key {
            UsageKey::QosUser(qos, user) => {
                UsageKey::QosUser(qos, names.get(&user).map_or(user, |name| (*name).clone()))
            }
            key => key,
        };
        Self {
            usage: usage
                .into_iter()
                .map(|(key, usage)| (named(key), usage))
                .collect(),
            jobs,
        }
    }
}
