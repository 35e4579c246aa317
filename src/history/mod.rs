//! Who changed what: the journal and Slurm's transaction log as one list. No I/O.

mod columns;
mod filter;
mod logged;
mod merge;
mod ours;
mod replay;
mod rows;
mod sql;

pub use columns::{Ids, column_of};
pub use filter::Filter;
pub use logged::{Logged, Outside, Reading, Transaction, What};
pub use merge::{Event, Merger};
pub use replay::{renames, replay};
