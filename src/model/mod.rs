//! What Slurm holds, as plain values.

mod controller;
mod field;
mod record;
mod scope;
pub mod shown;
mod snapshot;
mod tres;

pub use controller::{Controller, Job, Load, Node, Partition, Usage, UsageKey};
pub use field::{Field, Limit, Limits, Measure};
pub use record::{AssocId, Name, Record, RecordId};
pub use scope::Scope;
pub use snapshot::{Effective, Release, Snapshot};
pub use tres::{MAX_TRES, Tres, Unit};
