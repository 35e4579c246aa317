//! Which limits bind a user, account, QOS or job, and what they let it have. This folder does no I/O.

pub mod admission;
pub mod impact;
pub mod reports;

pub use admission::bounds::{Bound, Force, JobSetting, Origin, Scale};
pub use admission::capacity::{Ceiling, Gpus, JobCapacity};
pub use admission::jobs::{job_records, reachable_partitions, usable_qos};
pub use admission::kills::{Kill, can_kill, kills};
pub use admission::placement::Demand;
pub use admission::policy::Policy;
pub use admission::queue::Queue;
pub use reports::gpus::{GpuCap, GpuRecord, GpuSite, GpuUse};
pub use reports::question::{Question, View};
pub use reports::remedy::Ask;
pub use reports::waiting::{Chance, Holding, JobAnswer, Outlook, Waiting};
