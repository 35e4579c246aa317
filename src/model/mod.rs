//! What Slurm holds, as plain values. No I/O.

mod attribute;
mod controller;
mod id;
mod inheritance;
mod key;
mod lineage;
mod name;
pub mod qos_list;
mod record;
mod release;
mod scope;
mod selector;
mod shape;
pub mod shown;
mod snapshot;
mod subtree;
mod tres;
mod value;

pub use attribute::{Attribute, Sum};
pub use controller::{Controller, Job, Live, Load, Node, Partition, Usage, UsageKey};
pub use id::{AssocId, Kind, RecordId};
pub use inheritance::{Held, InForce, MAX_DEPTH, binding};
pub use key::{Key, Limits, Settings, setting_words};
pub use lineage::{FIRST_WITH_LINEAGE, Likes};
pub use name::Name;
pub use record::Record;
pub use release::Release;
pub use scope::Scope;
pub use selector::{Entity, Filter, Selector};
pub use shape::{Members, Shape};
pub use snapshot::Snapshot;
pub use subtree::Subtree;
pub use tres::{MAX_TRES, SiteTres, Tres, Unit};
pub use value::{Names, Value};
