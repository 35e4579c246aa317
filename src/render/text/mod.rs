//! Screens. All text from users and from Slurm passes through `plain` here.

mod deletions;
mod diff;
mod findings;
mod gpus;
mod grid;
mod history;
mod job;
mod limits;
mod look;
mod outcome;
mod picture;
mod records;
mod settings;
mod temporary;
mod usage_bar;

#[cfg(test)]
pub use diff::diff;
pub use findings::{audit, findings};
pub use gpus::gpus;
pub use history::{MAX_ENTRIES, entry, events, history};
pub use job::job;
pub use limits::limits;
pub use look::Look;
pub use outcome::outcome;
pub use temporary::proposal;
