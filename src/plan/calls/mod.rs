//! Turns the net difference of a run of requests into few calls, in an order that Slurm accepts.

pub mod bulk;
pub mod call;
pub mod cleared_defaults;
pub mod detour;
pub mod expect;
pub mod merge;
pub mod schedule;
pub mod stage;
pub mod task;
pub mod wckeys;
