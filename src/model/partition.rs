use super::name::Name;
use super::tres::{Amounts, Tres};

#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// The name in its own letter case, which `scontrol` and `sbatch` need.
    pub name: String,
    pub is_default: bool,
    /// The partition's state, unless that is `UP`.
    pub closed_as: Option<String>,
    pub qos: Option<Name>,
    /// An empty list allows all accounts.
    pub allow_accounts: Vec<Name>,
    pub deny_accounts: Vec<Name>,
    /// An empty list allows every QOS.
    pub allow_qos: Vec<Name>,
    pub deny_qos: Vec<Name>,
    pub cpus_per_gpu: Option<u64>,
    pub mem_per_gpu: Option<u64>,
    pub def_mem_per_cpu: Option<u64>,
    pub def_mem_per_node: Option<u64>,
    pub max_mem_per_cpu: Option<u64>,
    pub max_mem_per_node: Option<u64>,
    pub max_cpus_per_node: Option<u64>,
    pub min_nodes: u64,
    pub max_nodes: Option<u64>,
    /// The default time in minutes, which is also the unit of `max_time`.
    pub default_time: Option<u64>,
    pub max_time: Option<u64>,
    pub allocation: Allocation,
    /// The weight of one unit of each TRES. Without any weights, billing counts CPUs.
    pub billing_weights: Vec<(Tres, f64)>,
    /// The tracked TRES of all the nodes together. Slurm 20.11 does not give them.
    pub tres: Amounts,
    /// The nodes are read only where they are needed.
    pub nodes: Vec<Node>,
}

/// The least that a job gets of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Allocation {
    #[default]
    Cpu,
    Core,
    Socket,
    Node,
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
    pub name: String,
    pub cpus: u64,
    pub sockets: u64,
    pub threads_per_core: u64,
    pub mem: u64,
    /// The node's GPUs, under `gres/gpu:TYPE`, or under `gres/gpu` if they have no type.
    pub gpus: Amounts,
    /// The kinds of `Tres::SHARED_GPU` that the node has.
    pub shared: Vec<Tres>,
}

impl Node {
    /// Counts the node's GPUs of one type or, for `gres/gpu`, of all types.
    pub fn gpus_of(&self, tres: &Tres) -> u64 {
        let counted = self.gpus.iter().filter(|(own, _)| tres.covers(own));
        counted.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }
}
