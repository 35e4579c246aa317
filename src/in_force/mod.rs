//! Which limits bind a user, account, QOS or job, and what they let it have. No I/O.

mod billing;
mod bounds;
mod capacity;
pub mod caps;
mod gpus;
mod jobs;
mod kills;
mod placement;
mod policy;
pub mod precedence;
mod question;
mod queue;
mod reason;
pub mod relative;
mod remedy;
mod waiting;

pub use bounds::{Bound, Force, JobSetting, Origin, Scale};
pub use capacity::{Ceiling, JobCapacity};
pub use gpus::{GpuCap, GpuRecord, GpuSite, GpuUse};
pub use jobs::{job_records, reachable_partitions, usable_qos};
pub use kills::{Kill, can_kill, kills};
pub use placement::Demand;
pub use policy::Policy;
pub use question::{Question, View};
pub use queue::Queue;
pub use remedy::Ask;
pub use waiting::{Chance, Holding, JobAnswer, Outlook, Waiting};
