//! Checks a finished plan, and compares it with what Slurm holds afterwards.

pub mod default_qos;
pub mod races;
pub mod readback;
