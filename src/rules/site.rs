//! What a rule looks at.

use std::collections::HashMap;

use crate::model::{
    AssocId, Controller, Field, Job, Limit, Load, Name, Partition, Record, RecordId, Snapshot,
};
use crate::plan::{Plan, Values, modify_command};

pub struct Site<'a> {
    /// After the plan, if there is one.
    pub state: &'a Snapshot,
    pub controller: Option<&'a Controller>,
    pub load: &'a Load,
    /// `None` in an audit.
    pub plan: Option<&'a Plan>,
    /// Under each record, the jobs that it binds, with the nearest association of each.
    jobs: HashMap<&'a RecordId, Vec<(&'a Job, Option<&'a RecordId>)>>,
}

/// One own value.
pub struct Subject<'a> {
    pub id: &'a RecordId,
    /// The record itself, then its ancestors.
    pub lineage: &'a [(&'a RecordId, &'a Record)],
    pub limit: &'a Limit,
    pub value: u64,
    /// What was in force before, own or inherited.
    pub before: Option<u64>,
}

/// A value that binds the subject's jobs too.
pub struct Cap<'a> {
    pub holder: &'a RecordId,
    pub limit: &'a Limit,
    pub value: u64,
}

impl<'a> Site<'a> {
    pub fn new(
        state: &'a Snapshot,
        controller: Option<&'a Controller>,
        load: &'a Load,
        plan: Option<&'a Plan>,
    ) -> Self {
        let mut jobs: HashMap<_, Vec<_>> = HashMap::new();
        for (controller, job) in controller
            .iter()
            .flat_map(|controller| load.jobs.iter().map(move |job| (controller, job)))
        {
            let records = job_records(state, controller, job);
            let nearest = records.first().copied().filter(|id| !id.is_qos());
            records
                .into_iter()
                .for_each(|id| jobs.entry(id).or_default().push((job, nearest)));
        }
        Self {
            state,
            controller,
            load,
            plan,
            jobs,
        }
    }

    /// The controller, if the record's limits apply on its cluster.
    pub fn local(&self, id: &RecordId) -> Option<&'a Controller> {
        self.controller.filter(|controller| {
            id.assoc()
                .is_none_or(|assoc| assoc.cluster == controller.cluster)
        })
    }

    /// The jobs that this value binds: a Max value not those whose association has its own.
    pub fn jobs(&self, subject: &Subject) -> Vec<&'a Job> {
        let binds = |nearest: &Option<&RecordId>| {
            subject.id.is_qos()
                || subject.limit.field.is_group()
                || nearest
                    .and_then(|id| self.state.effective(id, subject.limit))
                    .is_some_and(|it| it.source == subject.id)
        };
        self.jobs
            .get(subject.id)
            .into_iter()
            .flatten()
            .filter(|(_, nearest)| binds(nearest))
            .map(|(job, _)| *job)
            .collect()
    }
}

/// A job's association and its ancestors, then its QOS and its partitions' QOS.
pub fn job_records<'a>(
    state: &'a Snapshot,
    controller: &Controller,
    job: &Job,
) -> Vec<&'a RecordId> {
    let account = AssocId::of_account(&controller.cluster, &job.account);
    let plain = AssocId {
        user: job.user.clone(),
        ..account.clone()
    };
    let of_partitions = job.partitions.iter().map(|partition| AssocId {
        partition: partition.clone(),
        ..plain.clone()
    });
    let nearest = of_partitions
        .chain([plain.clone(), account])
        .map(RecordId::from)
        .find(|id| state.contains(id));
    let partitions = controller
        .partitions
        .iter()
        .filter(|partition| job.partitions.contains(&Name::new(&partition.name)));
    let mut qos = Vec::from_iter(
        [&job.qos]
            .into_iter()
            .chain(partitions.filter_map(|partition| partition.qos.as_ref())),
    );
    qos.sort();
    qos.dedup();
    let assocs = nearest.iter().flat_map(|id| state.lineage(id));
    assocs
        .chain(qos.into_iter().filter_map(|name| state.qos(name)))
        .map(|(id, _)| id)
        .collect()
}

/// The partitions in which jobs can run under this record.
pub fn reachable<'a>(
    state: &Snapshot,
    controller: &'a Controller,
    id: &RecordId,
) -> Vec<&'a Partition> {
    let admits = |partition: &&Partition| {
        let Some(assoc) = id.assoc() else {
            return partition.admits_qos(id.name()) || partition.qos.as_ref() == Some(id.name());
        };
        let listed = |names: &[Name]| {
            state
                .lineage(id)
                .filter_map(|(id, _)| id.assoc())
                .any(|above| names.contains(&above.account))
        };
        let restricts_qos = !partition.allow_qos.is_empty() || !partition.deny_qos.is_empty();
        let has_own_association = || {
            assoc.is_user()
                && state.of_user(&assoc.user).any(|other| {
                    (&other.cluster, &other.account) == (&assoc.cluster, &assoc.account)
                        && partition.name.eq_ignore_ascii_case(&other.partition)
                })
        };
        (if assoc.partition.is_empty() {
            !has_own_association()
        } else {
            partition.name.eq_ignore_ascii_case(&assoc.partition)
        }) && (partition.allow_accounts.is_empty() || listed(&partition.allow_accounts))
            && (partition.deny_accounts.is_empty() || !listed(&partition.deny_accounts))
            && (!restricts_qos
                || state
                    .allowed_qos(id)
                    .into_iter()
                    .any(|qos| partition.admits_qos(qos)))
    };
    controller.partitions.iter().filter(admits).collect()
}

impl<'a> Subject<'a> {
    /// `MaxTRES=cpu=4 on user ada`.
    pub fn described(&self) -> String {
        format!("{} on {}", self.limit.with(self.value), self.id.brief())
    }

    /// MinTRES is a floor, and most advice is about ceilings.
    pub fn is_ceiling(&self) -> bool {
        self.limit.field != Field::MinTRES
    }

    pub fn is_lowered(&self) -> bool {
        self.is_ceiling() && self.before.is_none_or(|before| self.value < before)
    }

    /// The values in force for a key in one field: every ancestor's for Grp, else the nearest.
    pub fn caps_in(&self, field: Field, key: &str) -> impl Iterator<Item = Cap<'a>> {
        let caps = self.lineage.iter().filter_map(move |(holder, record)| {
            record
                .own
                .iter()
                .find(|(limit, _)| limit.field == field && limit.key() == key)
                .map(|(limit, &value)| Cap {
                    holder,
                    limit,
                    value,
                })
        });
        caps.take(if field.is_group() { usize::MAX } else { 1 })
    }

    /// The lowest value for a key, in the subject's field or in one that bounds it.
    pub fn lowest_cap(&self, key: &str) -> Option<Cap<'a>> {
        let field = self.limit.field;
        [field]
            .iter()
            .chain(field.bounded_by())
            .flat_map(|field| self.caps_in(*field, key))
            .min_by_key(|cap| cap.value)
    }
}

impl Cap<'_> {
    pub fn described(&self) -> String {
        format!("{} on {}", self.limit.with(self.value), self.holder.brief())
    }
}

/// The command that gives one limit of one record this value.
pub fn setting(id: &RecordId, limit: &Limit, value: Option<u64>) -> String {
    modify_command(id, &Values::from([(limit.clone(), value)]))
}
