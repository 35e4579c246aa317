use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use jiff::Timestamp;

use crate::finding::{Code, Finding};
use crate::in_force::admission::caps::{Cap, Caps};
use crate::in_force::{Force, JobSetting, Policy, Queue};
use crate::model::{
    Attribute, Controller, InForce, Job, Key, Live, Name, Quirk, Record, RecordId, RecordRef,
    Release, Snapshot,
};
use crate::plan::{Plan, RecordDiff};
use crate::temporary::{TemporaryChanges, TemporaryEffect};

pub struct Rule {
    pub code: Code,
    pub checks: &'static [Check],
}

impl Rule {
    pub const fn new(code: Code, checks: &'static [Check]) -> Self {
        Self { code, checks }
    }
}

/// A function of a rule, with the time at which it runs.
pub enum Check {
    /// Runs on each limit that a plan brings into force, however it does, and on each own limit in an audit.
    Limit(for<'a> fn(&Site<'a>, &Subject<'a>) -> Option<Finding>),
    /// Runs on each limit of a QOS that a plan gives to an association.
    Grant(for<'a> fn(&Site<'a>, &Subject<'a>) -> Option<Finding>),
    Record(fn(&Site, &RecordDiff) -> Vec<Finding>),
    Plan(fn(&Site, &Plan) -> Option<Finding>),
    Audit(fn(&Site) -> Vec<Finding>),
    Whole(fn(&Site) -> Vec<Finding>),
}

#[derive(Clone, Copy, Default)]
pub struct RunFacts<'a> {
    pub is_undo: bool,
    pub is_dry_run: bool,
    pub is_roster: bool,
    pub max_records: Option<NonZeroUsize>,
    pub has_until: bool,
    /// Whether the end comes from `--until`, and not from an entry that comes back.
    pub is_until_typed: bool,
    /// Why `expire` could not end each entry, by its id.
    pub still_due: Option<&'a BTreeMap<u64, String>>,
    pub temporaries: Option<&'a TemporaryChanges>,
    pub temporary: Option<&'a TemporaryEffect>,
    pub last_expire: Option<Timestamp>,
    pub now: Timestamp,
}

pub struct Site<'a> {
    /// The state of the site, after the plan if there is one.
    pub state: &'a Snapshot,
    pub live: &'a Live,
    pub plan: Option<&'a Plan>,
    pub run: RunFacts<'a>,
    pub queue: Queue<'a>,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a RecordId,
    pub record: &'a Record,
    /// The record itself, then its ancestors.
    pub lineage: &'a [RecordRef<'a>],
    pub key: &'a Key,
    /// The limit's amount, with a percentage worked out.
    pub amount: u64,
    /// The limit with the record that holds it, which is this record or an ancestor.
    pub limit: InForce<'a>,
    /// The amount that was in force before the plan.
    before: Option<u64>,
}

impl<'a> Site<'a> {
    pub fn new(
        state: &'a Snapshot,
        live: &'a Live,
        plan: Option<&'a Plan>,
        run: RunFacts<'a>,
    ) -> Self {
        Self {
            state,
            live,
            plan,
            run,
            queue: Queue::new(state, live),
        }
    }

    /// The site as each slurmctld that was asked sees it, with the name of its cluster.
    pub fn on_each_cluster(&self) -> Vec<(&'a Name, Site<'a>)> {
        let local = self
            .live
            .controller
            .iter()
            .map(|it| (&it.cluster, self.live));
        let all = local.chain(&self.live.others);
        Vec::from_iter(
            all.map(|(cluster, live)| (cluster, Site::new(self.state, live, self.plan, self.run))),
        )
    }

    pub fn is_audit(&self) -> bool {
        self.plan.is_none()
    }

    pub fn controller_for(&self, id: &RecordId) -> Option<&'a Controller> {
        self.live.controller_for(id)
    }

    /// The release of the record's slurmctld or else of slurmdbd, which is never older.
    pub fn release_for(&self, id: &RecordId) -> Option<Release> {
        self.controller_for(id)
            .and_then(|controller| controller.release)
            .or(self.state.release)
    }

    pub fn has(&self, quirk: Quirk, id: &RecordId) -> bool {
        quirk.is_in(self.release_for(id))
    }

    pub fn caps(&self) -> Caps<'a> {
        Caps {
            state: self.state,
            live: self.live,
        }
    }

    /// The lowest value for a TRES on the subject's lineage, in the subject's attribute or in one that bounds it.
    pub fn lowest_cap(&self, subject: &Subject<'a>, tres: &str) -> Option<Cap<'a>> {
        (self.caps()).lowest(subject.lineage, subject.key.attribute, tres)
    }

    /// One policy for each partition and QOS in which the job may start.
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

    /// The jobs that the limit binds. Jobs that have a nearer limit, or a limit of a QOS, are left out.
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
    /// `lineage` must not be empty.
    pub fn new(lineage: &'a [RecordRef<'a>], cap: Cap<'a>, before: Option<u64>) -> Self {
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

    /// Whether the limit is new, or higher than it was.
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
