//! `--output json`, format version 1. Scripts rely on these types, so fields may be added, and never changed.

mod budgets;
mod change;
mod document;
mod gpus;
mod history;
mod impact;
mod job;
mod limits;
mod temporary;

pub use budgets::budgets;
pub use change::change;
pub use document::{audit, doctor, explained, export};
pub use gpus::gpus;
pub use history::{events, history};
pub use job::{job, submission};
pub use limits::limits;
pub use temporary::Expiries;
