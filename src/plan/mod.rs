//! From an input and a snapshot to the changes, and the calls that make them. No I/O.
//!
//! `requests` looks the input up, `simulate` plays each request on a copy of the snapshot, and
//! `schedule` and `merge` turn the net difference into calls. `planner` drives them.

mod as_typed;
mod bulk;
mod call;
mod change;
mod default_qos;

mod deletions;
mod effects;
mod latecomers;
mod lifting;
mod manner;
mod merge;
mod oversize;
mod planned;
mod planner;
mod readback;
mod requests;
mod schedule;
mod select;
mod simulate;
mod stage;
mod suggest;
mod task;
mod unset;
mod wckeys;

pub use call::{Call, FormerUsage, Operation, UsageReset};
#[cfg(test)]
pub use change::Status;
pub use change::{Change, Update};
pub use default_qos::outside as default_outside_list;
pub use effects::{Descendants, Effect, MemberChange};
pub use planned::{Existence, Plan, RecordDiff, unchecked_in};
pub use planner::{Planned, check, plan};
pub use readback::{Difference, Readback, Unplanned};
pub use requests::{Reversal, Role, Source, is_same_site};
pub use select::select;
pub use simulate::{Miss, new_record, victims};
