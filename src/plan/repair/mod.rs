//! The writes that bring slurmctld's copy up to date, and that leave every own value as it was.
//!
//! slurmdbd sends slurmctld the values that a write names, with what the record inherits filled in. So a repair
//! sends own values again, or clears values that are not set.

mod qos_lists;
mod reach;
mod values;

pub use qos_lists::{of_qos_lists, widen};
pub use reach::{ListWrite, Reach};
pub use values::of_values;

pub use super::calls::detour::Repair;
