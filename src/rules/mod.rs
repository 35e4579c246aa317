//! The advice: will a well-formed change do its job, and no harm? One file for each code. No I/O.

mod above_capacity;
pub mod accepted;
mod below_usage;
mod breaks_controller;
mod collateral_delete;
pub mod controller_differs;
mod fixes;
mod in_use;
mod inherited_limit;
mod judge;
mod kills_running_jobs;
pub mod limits_not_enforced;
pub mod many_records;
mod needs;
pub mod not_checked;
mod not_reversible;
pub mod overdue_change;
mod partition_defaults;
mod partition_sibling;
mod qos_overrides;
mod rounded_value;
mod shared_gpu_escape;
mod site;
mod stale_lineage;
mod strands_jobs;
mod tighter_limit_applies;
pub mod tiny_memory;
mod unknown_partition;
mod unstorable_text;
mod untracked_tres;
mod untyped_gpu_escape;
mod untyped_usage;
mod wrapped_negative;
mod zero_limit;

pub use judge::{about_plan, about_site};
pub use needs::{guards_against_danger, live_needs, summed_over_jobs};
pub use not_reversible::{bar_to_an_end, lowered_for_good};
pub use site::Occasion;

pub use not_reversible::topmost_deleted;
pub use unstorable_text::rare_characters;
