//! The only code that starts Slurm's programs: argument lists, no shell, a deadline on each.

mod arguments;
mod assoc_mgr;
pub mod bulk;

mod client;
mod conditions;
mod controller;
mod coordinators;
mod detours;
mod dialogue;
mod exact;
#[cfg(test)]
mod fuzz;
mod job;
mod join;
mod lineages;
mod load;
mod locate;
mod process;
mod queries;
mod query;

mod question;
mod rows;
mod send;
mod session;
mod show;
mod show_config;
mod transactions;
mod usage;
mod wckeys;

#[cfg(test)]
pub use arguments::arguments;
pub use client::Slurm;
pub use job::JobId;
pub use join::join;
pub use load::LoadQuery;
pub use locate::relayed_arguments;
pub use send::{Sent, Style};
pub use show::NameList;
