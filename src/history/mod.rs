//! Who changed what, from the journal and Slurm's transaction log together. This folder does no I/O.

mod columns;
mod filter;
mod logged;
mod merge;
mod ours;
mod overtaken;
mod repairs;
mod replay;
mod rows;
mod sql;

pub use columns::Ids;
pub use filter::Filter;
pub use logged::{Logged, LoggedChange, LoggedValue, PlainWrite, Transaction};
pub use merge::{Event, Merger};
pub use overtaken::other_write;
pub use repairs::hide_repairs;
pub use replay::{renames, replay};
