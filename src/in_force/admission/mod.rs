//! A simulator of how slurmctld admits a job. It tells which limits bind the job, and what they let it have.

pub mod billing;
pub mod bounds;
pub mod capacity;
pub mod caps;
pub mod jobs;
pub mod kills;
pub mod placement;
pub mod policy;
pub mod precedence;
pub mod queue;
pub mod relative;
