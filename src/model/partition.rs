//! A partition and its nodes, as slurmctld has them.

use super::name::Name;
use super::tres::{Amounts, Tres};

#[derive(Clone, Debug, Default)]
pub struct Partition {
    /// In its own letter case, which `scontrol` and `sbatch` need.
    pub name: String,
    pub is_default: bool,
    /// Its state, unless that is `UP`.
    pub closed_as: Option<String>,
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
    pub max_mem_per_node: Option<u64>,
    pub max_cpus_per_node: Option<u64>,
    pub min_nodes: u64,
    pub max_nodes: Option<u64>,
    /// In minutes, like `max_time`.
    pub default_time: Option<u64>,
    pub max_time: Option<u64>,
    pub allocation: Allocation,
    /// For each unit of a TRES. Without any, billing counts CPUs.
    pub billing_weights: Vec<(Tres, f64)>,
    /// What its nodes have together, of what is tracked. Empty on 20.11.
    pub tres: Amounts,
    /// Read only where they are needed.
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
    /// Under `gres/gpu:TYPE`, or `gres/gpu` for GPUs without a type.
    pub gpus: Amounts,
    /// Those of `Tres::SHARED_GPU` that it has.
    pub shared: Vec<Tres>,
}

impl Node {
    /// Of one type or, for `gres/gpu`, of all.
    pub fn gpus_of(&self, tres: &Tres) -> u64 {
        let counted = self.gpus.iter().filter(|(own, _)| tres.covers(own));
        counted.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }
}
