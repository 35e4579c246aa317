//! `--output json`, format version 1. Scripts rely on these types: fields may be added, never changed.

mod change;
mod document;
mod history;
mod limits;

pub use change::change;
pub use document::{audit, export};
pub use history::history;
pub use limits::limits;
