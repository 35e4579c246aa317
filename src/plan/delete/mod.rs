//! All that is particular to deleting: what goes with a record, what must stay, and the calls for it.

pub mod calls;
pub mod command;
pub mod latecomers;
pub mod pruning;
pub mod unneeded;
