//! What one request does to a given state, with the side effects that Slurm adds.

pub mod absent;
pub mod action;
pub mod add;
pub mod assign;
pub mod coordinator;
pub mod defaults;
pub mod draft;
pub mod existing;
pub mod modify;
pub mod offline;
pub mod references;
pub mod releases;
pub mod select;
pub mod twins;
pub mod unset;
pub mod usage;
pub mod wckeys;
