//! All that is particular to reverting a journal entry.

pub mod conflicts;
pub mod irreversible;
pub mod requests;
pub mod reversal;
