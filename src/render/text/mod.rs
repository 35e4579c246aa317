//! The screens. All text from users and from Slurm passes through `plain` here.

mod appearance;
mod budgets;
mod deletions;
mod diff;
mod doctor;
mod explain;
mod findings;
mod gpus;
mod grid;
mod history;
mod impact;
mod job;
mod like_errors;
mod limit_table;
mod limits;
mod moved_users;
mod outcome;
mod records;
mod settings;
mod submission;
mod temporary;
mod tree;
mod usage_bar;

pub use appearance::Appearance;
pub use budgets::budgets;
#[cfg(any(test, fuzzing))]
pub use diff::diff;
pub use doctor::doctor;
pub use explain::{codes, explained, pointer};
pub use findings::{audit, findings};
pub use gpus::gpus;
pub use history::{MAX_ENTRIES, entry, events, history};
pub use job::job;
pub use limits::limits;
pub use outcome::outcome;
pub use submission::submission;
pub use temporary::proposal;
