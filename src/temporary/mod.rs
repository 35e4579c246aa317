//! Changes that end by themselves: what each holds, and what it goes back to. This folder does no I/O. Temporary
//! changes of one value lie on each other in layers. The top one is in force, and one that ends under it hands its old
//! value up.

mod effect;
mod ends;
mod entry;
mod layers;
mod step;

pub use effect::{Expiry, Repeats, Revival, TemporaryEffect};
pub use ends::{End, Ends};
pub use entry::Temporary;
pub use layers::TemporaryChanges;
pub use step::{Part, Slot, State, Step, changes_of, steps_of};
