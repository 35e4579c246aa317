//! What a job asks for, before a partition fills in the rest.

use super::tres::{Amounts, Tres};

#[derive(Clone, Debug, Default)]
pub struct JobRequest {
    /// The GPUs that the job asks for, by type or as plain `gres/gpu`.
    pub gpus: Option<(Tres, u64)>,
    /// The least number of nodes. Slurm takes more where the job does not fit.
    pub nodes: u64,
    /// The least number of CPUs, on all nodes together.
    pub cpus: u64,
    pub cpus_per_node: u64,
    pub cpus_per_gpu: Option<u64>,
    /// Whether the job names no CPUs, so that DefCpuPerGPU applies.
    pub takes_default_cpus: bool,
    pub memory: Option<Memory>,
    pub is_exclusive: bool,
    /// The time limit, or `None` if the job has none.
    pub minutes: Option<u64>,
    pub others: Amounts,
}

/// A request for memory, in megabytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "Slurm's words")]
pub enum Memory {
    /// The amount 0 asks for all that the node has.
    PerNode(u64),
    PerCpu(u64),
    PerGpu(u64),
}
