//! The screens. All text from users and from Slurm passes through `plain` here.

mod appearance;
mod deletions;
mod diff;
mod doctor;
mod findings;
mod gpus;
mod grid;
mod history;
mod impact;
mod job;
mod like_errors;
mod limit_table;
mod limits;
mod outcome;
mod records;
mod settings;
mod temporary;
mod tree;
mod usage_bar;

pub use appearance::Appearance;
#[cfg(test)]
pub use diff::diff;
pub use doctor::doctor;
pub use findings::{audit, findings};
pub use gpus::gpus;
pub use history::{MAX_ENTRIES, entry, events, history};
pub use job::job;
pub use limits::limits;
pub use outcome::outcome;
pub use temporary::proposal;
