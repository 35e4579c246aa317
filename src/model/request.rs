//! What a job asks for, before a partition fills in the rest.

use super::tres::{Amounts, Tres};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// By type or, without one, as `gres/gpu`.
    pub gpus: Option<(Tres, u64)>,
    /// The least. Slurm takes more where the job does not fit.
    pub nodes: u64,
    /// The least, in all.
    pub cpus: u64,
    pub cpus_per_node: u64,
    pub cpus_per_gpu: Option<u64>,
    /// It names no CPUs, so DefCpuPerGPU applies.
    pub takes_default_cpus: bool,
    pub memory: Option<Memory>,
    pub is_exclusive: bool,
    /// `None` for no time limit.
    pub minutes: Option<u64>,
    /// Licences, other GRES and the like.
    pub others: Amounts,
}

/// In megabytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "Slurm's words")]
pub enum Memory {
    /// 0 is all that the node has.
    PerNode(u64),
    PerCpu(u64),
    PerGpu(u64),
}
