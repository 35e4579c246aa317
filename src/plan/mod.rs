//! From an input and a snapshot to the changes, and the calls that make them. This folder does no I/O.
//!
//! `requests` looks the input up, `simulate` plays each request on a copy of the snapshot, `calls`
//! turns the net difference into calls, and `verify` checks the result. `planner` drives them.
//! `repair` plans the writes that bring slurmctld up to date afterwards.

mod calls;
mod change;
mod delete;
mod effects;
mod moved_users;
mod planned;
mod planner;
pub mod repair;
mod requests;
mod simulate;
mod suggest;
mod tolerance;
mod undo;
mod verify;

pub use calls::call::{Call, Detour, Expected, FormerUsage, Operation, UsageReset};
pub use calls::expect::expect;
#[cfg(test)]
pub use change::Status;
pub use change::{Change, Update};
pub use effects::{Descendants, Effect, MemberChange};
pub use moved_users::MovedUser;
pub use planned::{Existence, Plan, RecordDiff, unchecked_in};
pub use planner::{Planned, check, plan};
pub use requests::source::Source;
pub use requests::user_move::UserMove;
pub use simulate::defaults::new_record;
pub use simulate::references::victims;
pub use simulate::select::{hits, select};
pub use tolerance::Tolerance;
pub use undo::irreversible::Irreversible;
pub use undo::reversal::{Reversal, UndoKind, is_same_site};
pub use verify::default_qos::{is_misjudged, outside as default_outside_list};
pub use verify::races::{first_moved, leave_out};
pub use verify::readback::{Difference, Readback, Unplanned};
