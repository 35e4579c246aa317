//! Changes that end by themselves: what each holds, and what it goes back to. No I/O.
//!
//! Temporary changes of one value lie on each other in layers. The top one is in force, and one that
//! ends under it hands its old value up.

mod bearing;
mod ends;
mod entry;
mod ledger;
mod step;

pub use bearing::{Bearing, Repeats, Term};
pub use ends::Ends;
pub use entry::Temporary;
pub use ledger::Ledger;
pub use step::{Part, Slot, State, Step, steps_of};
