//! What a change does to jobs: to those in the queue, and to those of the past. The simulator judges each of them.

mod ledger;
mod new_limits;
mod past;
mod queued;

pub use new_limits::{BeforeAndAfter, Cause, Fate};
pub use past::{PastImpact, Replay, UserImpact};
pub use queued::{HurtJob, hurt_jobs, needs_requests};
