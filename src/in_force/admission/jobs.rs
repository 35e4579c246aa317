//! Which records a job runs under, and where a record's jobs can run.

use crate::model::{AssocId, Controller, Job, Name, Names, Partition, Quirk, RecordId, Snapshot};

/// The association of the job's first partition, or else the one without a partition. If neither was read, the
/// account's association stands in.
pub fn job_assoc<'a>(
    state: &'a Snapshot,
    controller: &Controller,
    job: &Job,
) -> Option<&'a RecordId> {
    let account = AssocId::of_account(&controller.cluster, &job.account);
    let plain = account.with_user(&job.user);
    (job.partitions.first().into_iter())
        .map(|partition| plain.with_partition(partition))
        .chain([plain.clone(), account])
        .find_map(|assoc| Some(state.entry(&assoc.into())?.0))
}

/// The QOS that a record's jobs may name. Without `qos` in AccountingStorageEnforce, they may name any.
pub fn usable_qos(state: &Snapshot, controller: Option<&Controller>, id: &RecordId) -> Names {
    match controller {
        Some(controller) if !id.is_qos() && !controller.enforces("qos") => {
            state.all_qos().map(|(id, _)| id.name().clone()).collect()
        }
        _ => state.allowed_qos(id),
    }
}

/// A job's association and its ancestors, then its QOS and its partitions' QOS.
pub fn job_records<'a>(
    state: &'a Snapshot,
    controller: &Controller,
    job: &Job,
) -> Vec<&'a RecordId> {
    let nearest = job_assoc(state, controller, job);
    let partitions = controller
        .partitions
        .iter()
        .filter(|partition| job.partitions.iter().any(|name| partition.is_named(name)));
    let qos: Names = partitions
        .filter_map(|partition| partition.qos.clone())
        .chain(Name::list(&job.qos))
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
    let Some(assoc) = id.assoc() else {
        let partitions = controller.partitions.iter();
        return Vec::from_iter(
            partitions.filter(|it| it.admits_qos(id.name()) || it.qos.as_ref() == Some(id.name())),
        );
    };
    // A job uses the association of its partition, or else the one without a partition.
    let siblings = Vec::from_iter(state.partition_siblings(assoc));
    let serves = |partition: &Partition| match assoc.partition.is_empty() {
        true => !siblings.iter().any(|it| partition.is_named(&it.partition)),
        false => partition.is_named(&assoc.partition),
    };
    let partitions = controller.partitions.iter();
    Vec::from_iter(partitions.filter(|it| serves(it) && admits(state, controller, it, id)))
}

fn admits(state: &Snapshot, controller: &Controller, partition: &Partition, id: &RecordId) -> bool {
    let restricts_qos = !partition.allow_qos.is_empty() || !partition.deny_qos.is_empty();
    admits_account(state, controller, partition, id)
        && (!restricts_qos
            || (usable_qos(state, Some(controller), id).iter())
                .any(|qos| partition.admits_qos(qos)))
}

pub fn admits_account(
    state: &Snapshot,
    controller: &Controller,
    partition: &Partition,
    id: &RecordId,
) -> bool {
    let is_listed = |accounts: &[Name]| match id.assoc() {
        Some(own) if controller.has(Quirk::AdmitsOnlyListedAccounts) => {
            accounts.contains(&own.account)
        }
        _ => (state.lineage(id).filter_map(|(id, _)| id.assoc()))
            .any(|above| accounts.contains(&above.account)),
    };
    // Slurm does not look at DenyAccounts beside AllowAccounts.
    match (&partition.allow_accounts[..], &partition.deny_accounts[..]) {
        ([], []) => true,
        ([], denied) => !is_listed(denied),
        (allowed, _) => is_listed(allowed),
    }
}
