//! Screens. All text from users and from Slurm passes through `plain` here.

mod deletions;
mod diff;
mod findings;
mod grid;
mod history;
mod limits;
mod look;
mod outcome;
mod picture;
mod records;
mod settings;

pub use diff::diff;
pub use findings::{audit, findings};
pub use history::{entry, history};
pub use limits::limits;
pub use look::Look;
pub use outcome::outcome;
