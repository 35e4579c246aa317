//! Which limits bind a user, account or QOS, and how much one job can get. No I/O.

mod bounds;
mod capacity;
mod jobs;
pub mod precedence;
mod question;

pub use bounds::{Bound, Origin};
pub use capacity::{Ceiling, JobCapacity};
pub use jobs::{job_records, reachable_partitions};
pub use question::{Question, View};
