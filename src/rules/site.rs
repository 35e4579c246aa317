//! What a rule looks at.

use crate::in_force::caps::{Cap, Caps};
use crate::in_force::{Force, JobSetting, Policy, Queue};
use crate::model::{
    Attribute, Controller, Held, InForce, Job, Key, Live, Name, Quirk, Record, RecordId, Release,
    Snapshot,
};
use crate::plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Change,
    Undo,
    Audit,
}

pub struct Site<'a> {
    /// After the plan, if there is one.
    pub state: &'a Snapshot,
    pub live: &'a Live,
    pub plan: Option<&'a Plan>,
    pub occasion: Occasion,
    pub queue: Queue<'a>,
}

/// One limit in force on one record.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a RecordId,
    pub record: &'a Record,
    /// The record itself, then its ancestors.
    pub lineage: &'a [Held<'a>],
    pub key: &'a Key,
    /// A percentage is worked out.
    pub amount: u64,
    /// With the record that holds it: this one, or an ancestor.
    pub limit: InForce<'a>,
    /// What was in force before.
    before: Option<u64>,
}

impl<'a> Site<'a> {
    pub fn new(
        state: &'a Snapshot,
        live: &'a Live,
        plan: Option<&'a Plan>,
        occasion: Occasion,
    ) -> Self {
        Self {
            state,
            live,
            plan,
            occasion,
            queue: Queue::new(state, live),
        }
    }

    pub fn is_audit(&self) -> bool {
        self.occasion == Occasion::Audit
    }

    pub fn controller_for(&self, id: &RecordId) -> Option<&'a Controller> {
        self.live.controller_for(id)
    }

    /// That of the record's slurmctld or else of slurmdbd, which is never older.
    pub fn release_for(&self, id: &RecordId) -> Option<Release> {
        self.controller_for(id)
            .and_then(|controller| controller.release)
            .or(self.state.release)
    }

    /// Whether the slurmctld of the record's cluster has the quirk.
    pub fn has(&self, quirk: Quirk, id: &RecordId) -> bool {
        quirk.is_in(self.release_for(id))
    }

    pub fn caps(&self) -> Caps<'a> {
        Caps {
            state: self.state,
            live: self.live,
        }
    }

    /// The lowest value for a TRES on the subject's lineage, in its attribute or one that bounds it.
    pub fn lowest_cap(&self, subject: &Subject<'a>, tres: &str) -> Option<Cap<'a>> {
        (self.caps()).lowest(subject.lineage, subject.key.attribute, tres)
    }

    /// One for each partition and QOS in which the job may start.
    pub fn policies(&self, job: &Job) -> Vec<Policy<'a>> {
        let controllers = self.live.controller.iter();
        let partitions =
            controllers.flat_map(|it| job.partitions.iter().filter_map(|name| it.partition(name)));
        let mut policies = Vec::new();
        for partition in partitions {
            for qos in Name::list(&job.qos) {
                let setting = JobSetting::of_job(self.state, self.live, job, &qos);
                policies.extend(setting.and_then(|it| Policy::new(&it, partition)));
            }
        }
        policies
    }

    /// The jobs that the limit binds: not those that have a nearer one, or one of a QOS.
    pub fn jobs(&self, subject: &Subject) -> Vec<&'a Job> {
        let mut jobs = self.queue.under(subject.id).to_vec();
        jobs.retain(|job| {
            let policies = self.policies(job);
            policies.iter().flat_map(|it| &it.bounds).any(|bound| {
                bound.force == Force::Holds
                    && (bound.holder, bound.key) == (subject.limit.source, subject.key)
            })
        });
        jobs
    }
}

impl<'a> Subject<'a> {
    /// `lineage` is not empty.
    pub fn new(lineage: &'a [Held<'a>], cap: Cap<'a>, before: Option<u64>) -> Self {
        let (id, record) = lineage[0];
        Self {
            id,
            record,
            lineage,
            key: cap.limit.key,
            amount: cap.amount,
            limit: cap.limit,
            before,
        }
    }

    /// `MaxTRES=cpu=4 on user ada`.
    pub fn described(&self) -> String {
        let Self { limit, amount, .. } = *self;
        Cap { limit, amount }.described()
    }

    /// MinTRES is a floor, and most advice is about ceilings.
    pub fn is_ceiling(&self) -> bool {
        self.key.attribute != Attribute::MinTRES
    }

    pub fn is_lowered(&self) -> bool {
        self.is_ceiling() && self.before.is_none_or(|before| self.amount < before)
    }

    /// It is new, or higher than it was.
    pub fn is_raised(&self) -> bool {
        self.before.is_none_or(|before| self.amount > before)
    }

    /// The record's own values of the subject's attribute.
    pub fn own_of_attribute(&self) -> impl Iterator<Item = (&'a Key, u64)> {
        self.record
            .limits()
            .filter(|(key, _)| key.attribute == self.key.attribute)
    }
}
