//! What only slurmctld knows. It describes one cluster.

use std::collections::{BTreeMap, HashMap};

use super::id::RecordId;
use super::key::{Key, Limits};
use super::name::Name;
use super::release::Release;
use super::tres::Tres;

/// All that slurmctld told. Advice needs none of it, and says what it lacked.
#[derive(Debug, Default)]
pub struct Live {
    pub controller: Option<Controller>,
    pub load: Load,
    /// Why there is no controller, or else why there is no load.
    pub failure: Option<String>,
}

impl Live {
    pub fn new(controller: anyhow::Result<Controller>) -> Self {
        let failure = controller.as_ref().err().map(|error| format!("{error:#}"));
        Self {
            controller: controller.ok(),
            load: Load::default(),
            failure,
        }
    }

    pub fn add_load(&mut self, load: anyhow::Result<Load>) {
        match load {
            Ok(load) => self.load = load,
            Err(error) => self.failure = self.failure.take().or(Some(format!("{error:#}"))),
        }
    }

    /// The controller, if the record's limits apply on its cluster.
    pub fn controller_for(&self, id: &RecordId) -> Option<&Controller> {
        let controller = self.controller.as_ref()?;
        let is_local = id
            .assoc()
            .is_none_or(|assoc| assoc.cluster == controller.cluster);
        is_local.then_some(controller)
    }
}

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
            .any(|set| [word, "all"].contains(&set.as_str()))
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
    pub fn admits_qos(&self, qos: &Name) -> bool {
        (self.allow_qos.is_empty() || self.allow_qos.contains(qos)) && !self.deny_qos.contains(qos)
    }

    pub fn is_named(&self, name: &Name) -> bool {
        self.name.eq_ignore_ascii_case(name)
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

impl UsageKey {
    /// The user or account inside a QOS.
    pub fn member(&self) -> Option<&Name> {
        match self {
            Self::Record(_) => None,
            Self::QosUser(_, member) | Self::QosAccount(_, member) => Some(member),
        }
    }

    /// Whether it is of a user or an account inside this QOS.
    pub fn is_member_of(&self, id: &RecordId) -> bool {
        matches!(self, Self::QosUser(qos, _) | Self::QosAccount(qos, _) if id.is_qos() && qos == id.name())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub used: Limits,
    /// RawUsage, which fair share goes by.
    pub raw: u64,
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
    pub fn used(&self, owner: &UsageKey, key: &Key) -> Option<u64> {
        self.usage.get(owner)?.used.get(key).copied()
    }

    pub fn raw_usage(&self, id: &RecordId) -> u64 {
        let usage = self.usage.get(&UsageKey::Record(id.clone()));
        usage.map_or(0, |usage| usage.raw)
    }

    /// Slurm 22.05 gives the users of a QOS by uid alone. Their jobs have the names.
    pub fn new(usage: HashMap<UsageKey, Usage>, jobs: Vec<Job>) -> Self {
        let names: HashMap<&Name, &Name> = jobs.iter().map(|job| (&job.uid, &job.user)).collect();
        let mut named = HashMap::new();
        for (mut key, usage) in usage {
            if let UsageKey::QosUser(_, user) = &mut key
                && let Some(name) = names.get(user)
            {
                *user = (*name).clone();
            }
            named.insert(key, usage);
        }
        Self { usage: named, jobs }
    }
}
