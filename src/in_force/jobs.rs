//! Which records a job runs under, and where a record's jobs can run.

use crate::model::{AssocId, Controller, Job, Name, Names, Partition, RecordId, Snapshot};

/// A job's association and its ancestors, then its QOS and its partitions' QOS.
pub fn job_records<'a>(
    state: &'a Snapshot,
    controller: &Controller,
    job: &Job,
) -> Vec<&'a RecordId> {
    let account = AssocId::of_account(&controller.cluster, &job.account);
    let plain = account.with_user(&job.user);
    let nearest = (job.partitions.iter())
        .map(|partition| plain.with_partition(partition))
        .chain([plain.clone(), account])
        .map(RecordId::from)
        .find(|id| state.contains(id));
    let partitions = controller
        .partitions
        .iter()
        .filter(|partition| job.partitions.iter().any(|name| partition.is_named(name)));
    let qos: Names = partitions
        .filter_map(|partition| partition.qos.clone())
        .chain([job.qos.clone()])
        .collect();
    let assocs = nearest.iter().flat_map(|id| state.lineage(id));
    assocs
        .chain(qos.iter().filter_map(|name| state.qos(name)))
        .map(|(id, _)| id)
        .collect()
}

pub fn reachable_partitions<'a>(
    state: &Snapshot,
    controller: &'a Controller,
    id: &RecordId,
) -> Vec<&'a Partition> {
    let partitions = controller
        .partitions
        .iter()
        .filter(|partition| match id.assoc() {
            Some(assoc) => serves(state, assoc, partition) && admits(partition, state, id),
            None => partition.admits_qos(id.name()) || partition.qos.as_ref() == Some(id.name()),
        });
    partitions.collect()
}

/// A job uses the association of its partition, or else the plain one.
fn serves(state: &Snapshot, assoc: &AssocId, partition: &Partition) -> bool {
    if !assoc.partition.is_empty() {
        return partition.is_named(&assoc.partition);
    }
    !state
        .of_user(&assoc.user)
        .any(|other| other.is_sibling_of(assoc) && partition.is_named(&other.partition))
}

fn admits(partition: &Partition, state: &Snapshot, id: &RecordId) -> bool {
    let restricts_qos = !partition.allow_qos.is_empty() || !partition.deny_qos.is_empty();
    (partition.allow_accounts.is_empty() || is_under(state, id, &partition.allow_accounts))
        && (partition.deny_accounts.is_empty() || !is_under(state, id, &partition.deny_accounts))
        && (!restricts_qos
            || state
                .allowed_qos(id)
                .iter()
                .any(|qos| partition.admits_qos(qos)))
}

fn is_under(state: &Snapshot, id: &RecordId, accounts: &[Name]) -> bool {
    state
        .lineage(id)
        .filter_map(|(id, _)| id.assoc())
        .any(|above| accounts.contains(&above.account))
}
