//! The advice: will a well-formed limit do its job? One file for each code. No I/O.

mod below_usage;
mod inherited_limit;
mod judge;
mod kills_running_jobs;
pub mod limits_not_enforced;
pub mod not_checked;
mod partition_defaults;
mod partition_sibling;
mod qos_overrides;
mod rounded_value;
mod site;
mod tighter_limit_applies;
mod tiny_memory;
mod untracked_tres;
mod untyped_gpu_escape;
mod untyped_usage;
mod wrapped_negative;
mod zero_limit;

pub use judge::{about_plan, about_site, lowered};
pub use site::Occasion;
