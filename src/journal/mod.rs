//! The journal: one append-only file of JSON lines, and the locks that order its users' writes.

mod changes;
mod contents;
mod entry;
mod file;
mod format;
#[cfg(test)]
mod fuzz;
mod index;
mod lines;
mod repairs;

pub use contents::Contents;
pub use entry::{Author, Entry, ValueHistory};
pub use file::{Journal, WriteLock};
pub use format::{Ending, Intent, StoredFinding};
pub use repairs::{OpenRepair, RepairPeriod};
