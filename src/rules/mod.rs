//! The rules judge whether a well-formed change will do its job, and do no harm. This folder does no I/O.

pub mod accepted;
mod fixes;
mod judge;
pub mod list;
mod needs;
mod rule;

pub use judge::{about_plan, about_site, codes, rank};
pub use needs::{clusters_in_danger, guards_against_danger, live_needs, summed_over_jobs};
pub use rule::RunFacts;
