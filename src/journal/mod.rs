//! The journal: one append-only file of JSON lines, and the locks that order its users' writes.

mod entry;
mod file;
mod format;
#[cfg(test)]
mod fuzz;
mod reversal;

pub use entry::{Author, Entry};
pub use file::{Contents, Journal, WriteLock};
pub use format::{Ending, Intent, Remark};
