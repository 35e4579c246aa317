//! What a rule looks at.

use std::collections::HashMap;

use crate::in_force::{job_records, precedence};
use crate::model::{
    Attribute, Controller, Held, InForce, Job, Key, Live, Record, RecordId, Release, Snapshot,
    binding,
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
    /// Under each record, the jobs that run under it.
    jobs: HashMap<&'a RecordId, Vec<PlacedJob<'a>>>,
}

#[derive(Clone, Copy)]
struct PlacedJob<'a> {
    job: &'a Job,
    /// The nearest one that was read.
    assoc: Option<&'a RecordId>,
}

/// One limit in force on one record.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a RecordId,
    pub record: &'a Record,
    /// The record itself, then its ancestors.
    pub lineage: &'a [Held<'a>],
    pub key: &'a Key,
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
        let mut jobs: HashMap<_, Vec<_>> = HashMap::new();
        if let Some(controller) = &live.controller {
            for job in &live.load.jobs {
                let records = job_records(state, controller, job);
                let assoc = records.first().copied().filter(|id| !id.is_qos());
                for id in records {
                    jobs.entry(id).or_default().push(PlacedJob { job, assoc });
                }
            }
        }
        Self {
            state,
            live,
            plan,
            occasion,
            jobs,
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

    /// The jobs that the limit binds: a Max value not those that have a nearer one.
    pub fn jobs(&self, subject: &Subject) -> Vec<&'a Job> {
        let binds_all = subject.id.is_qos() || subject.key.attribute.is_group();
        let jobs = self
            .jobs
            .get(subject.id)
            .into_iter()
            .flatten()
            .filter(|placed| {
                binds_all
                    || placed
                        .assoc
                        .and_then(|id| self.state.in_force(id, subject.key))
                        == Some(subject.limit)
            });
        jobs.map(|placed| placed.job).collect()
    }
}

impl<'a> Subject<'a> {
    /// `lineage` is not empty.
    pub fn new(lineage: &'a [Held<'a>], limit: InForce<'a>, before: Option<InForce>) -> Self {
        let (id, record) = lineage[0];
        Self {
            id,
            record,
            lineage,
            key: limit.key,
            amount: limit.amount(),
            limit,
            before: before.map(|before| before.amount()),
        }
    }

    /// `MaxTRES=cpu=4 on user ada`.
    pub fn described(&self) -> String {
        self.limit.described()
    }

    /// MinTRES is a floor, and most advice is about ceilings.
    pub fn is_ceiling(&self) -> bool {
        self.key.attribute != Attribute::MinTRES
    }

    pub fn is_lowered(&self) -> bool {
        self.is_ceiling() && self.before.is_none_or(|before| self.amount < before)
    }

    /// The record's own values of the subject's attribute.
    pub fn own_of_attribute(&self) -> impl Iterator<Item = (&'a Key, u64)> {
        self.record
            .limits()
            .filter(|(key, _)| key.attribute == self.key.attribute)
    }

    /// The lowest value for a TRES on this lineage, in the subject's attribute or one that bounds it.
    pub fn lowest_cap(&self, lineage: &[Held<'a>], tres: &str) -> Option<InForce<'a>> {
        let attribute = self.key.attribute;
        ([attribute].iter().chain(precedence::bounded_by(attribute)))
            .flat_map(|attribute| binding(lineage.iter().copied(), *attribute, tres))
            .min_by_key(InForce::amount)
    }
}
