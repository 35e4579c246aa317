//! The only code that starts Slurm's programs: argument lists, no shell, a deadline on each.

mod arguments;
mod assoc_mgr;
pub mod bulk;

mod activity;
mod client;
mod compare;
mod conditions;
mod controller;
mod coordinators;
mod detours;
mod dialogue;
mod exact;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod job;
mod join;
mod lineages;
mod locate;
mod near_names;
mod past_jobs;
mod query;
mod snapshot;

mod question;
mod rows;
mod send;
mod session;
mod show;
mod show_config;
mod swap;
mod transactions;
mod wckeys;
mod witness;

pub use activity::ActivityQuery;
#[cfg(any(test, fuzzing))]
pub use arguments::arguments;
pub use client::Slurm;
pub use compare::PAUSES;
pub use job::JobId;
pub use join::join;
pub use locate::{is_this_program, relayed_arguments};
pub use question::{CallStyle, QUESTION};
pub use send::Sent;
pub use show::NameList;
pub use witness::Witness;
