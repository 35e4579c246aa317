//! The rules judge whether a well-formed change will do its job, and do no harm. This folder does no I/O.

pub mod accepted;
mod fixes;
mod judge;
pub mod list;
mod needs;
mod rule;
mod trial;

pub use judge::{about_plan, about_site, codes, rank};
pub use needs::{
    clusters_at_risk, guards_against_danger, live_needs, may_count_early, summed_over_jobs,
    tightened,
};
pub use rule::RunFacts;
pub use trial::try_fixes;
