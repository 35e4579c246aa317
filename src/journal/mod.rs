//! The journal: one append-only file of JSON lines, and the locks that order its users' writes.

mod contents;
mod entry;
mod file;
mod format;
#[cfg(test)]
mod fuzz;
mod index;
mod lines;
mod reversal;

pub use contents::Contents;
pub use entry::{Author, Entry, Trace};
pub use file::{Journal, WriteLock};
pub use format::{Ending, Intent, Remark};
