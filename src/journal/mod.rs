//! The journal: append-only files of JSON lines, one for each author, and the locks that order their writes.

mod changes;
mod contents;
mod entry;
mod files;
mod folder;
mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod index;
mod lines;
mod links;
mod locks;
mod moving;
mod repairs;
mod store;
mod temporaries;

pub use contents::{Contents, OpenEntry};
pub use entry::{Author, Entry, ValueHistory};
pub use folder::others_can_write;
pub use format::{Ending, Intent, StoredFinding};
pub use locks::WriteLock;
pub use repairs::{OpenRepair, RepairPeriod};
pub use store::{Journal, StillDue};
pub use temporaries::{CLOCK_SKEW, Claim, View};
