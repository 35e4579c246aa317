//! With the flag `Relative`, a QOS's TRES values are percentages.

use crate::model::{Amounts, Controller, Key, RecordRef, Snapshot};

pub fn is_relative((id, record): RecordRef, key: &Key) -> bool {
    id.is_qos() && key.tres().is_some() && record.has_qos_flag("Relative")
}

/// What a percentage is taken of: the partition that has the QOS, or else the cluster.
pub fn whole(state: &Snapshot, controller: &Controller, qos: RecordRef, key: &Key) -> Option<u64> {
    let mut partitions = controller.partitions.iter();
    let has: &Amounts = match partitions.find(|it| it.qos.as_ref() == Some(qos.0.name())) {
        Some(partition) => &partition.tres,
        None => state.tracked.get(&controller.cluster)?,
    };
    Some(has.get(key.item()).copied().unwrap_or(0))
}

pub fn percent_of(percent: u64, whole: u64) -> u64 {
    percent.min(100).saturating_mul(whole) / 100
}
