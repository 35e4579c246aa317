//! The limits that hold for a job, each with the limits that it overrides.

use super::jobs::job_assoc;
use super::precedence::{outranks_partition, replaced_in_qos_by};
use super::relative::{self, is_relative, percent_of};
use crate::model::Attribute::{self, *};
use crate::model::{
    Controller, Job, Key, Live, Name, Partition, RecordId, RecordRef, Snapshot, UsageKey,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Own,
    Ancestor,
    JobQos,
    PartitionQos(String),
    /// slurmctld enforces the value, although the database has another or none.
    Controller,
}

/// How a stored value becomes the one that counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    LimitFactor(f64),
    PercentOf(u64),
}

impl Scale {
    pub fn apply(self, stored: u64) -> u64 {
        match self {
            Self::LimitFactor(factor) => (stored as f64 * factor) as u64,
            Self::PercentOf(whole) => percent_of(stored, whole),
        }
    }
}

/// What a value does to jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Force {
    Holds,
    /// An ancestor's MaxTRESMins is lower than a nearer one, so the job starts, and is ended at this value.
    OnlyKills,
    /// AccountingStorageEnforce lacks `limits`.
    SwitchedOff,
    Untracked,
    NotInRelease,
    /// The value is a percentage, and slurmctld did not say of what.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Bound<'a> {
    pub holder: &'a RecordId,
    pub key: &'a Key,
    /// The amount that counts, after `scale` is applied.
    pub amount: u64,
    pub stored: u64,
    pub scale: Option<Scale>,
    pub origin: Origin,
    pub force: Force,
    /// What is in use, where Slurm keeps a sum and shows it.
    pub used: Option<u64>,
    /// Whether PrivateData hides the sum.
    pub is_usage_hidden: bool,
    /// Whether slurmctld keeps no such sum, because it does not enforce limits.
    pub is_usage_uncounted: bool,
    /// For GrpTRESMins, the minutes that the running jobs may still use.
    pub reserved: u64,
    pub overrides: Vec<Bound<'a>>,
}

impl Bound<'_> {
    pub fn described(&self) -> String {
        let (word, holder) = (self.key.word_for(self.amount), self.holder.brief());
        format!("{word} on {holder}")
    }

    fn replaces(&self, later: &Bound) -> bool {
        if self.holder.is_qos() {
            replaced_in_qos_by(later.holder, later.key).contains(self.key)
        } else {
            self.key == later.key && self.key.attribute.row().is_inherited
        }
    }
}

pub struct JobSetting<'a> {
    pub state: &'a Snapshot,
    pub live: &'a Live,
    pub id: &'a RecordId,
    pub qos: Name,
}

impl<'a> JobSetting<'a> {
    /// Uses the nearest of the job's associations that was read, or else its QOS alone.
    pub fn of_job(state: &'a Snapshot, live: &'a Live, job: &Job, qos: &Name) -> Option<Self> {
        let assoc = job_assoc(state, live.controller.as_ref()?, job);
        Some(Self {
            state,
            live,
            id: assoc.or_else(|| Some(state.qos(qos)?.0))?,
            qos: qos.clone(),
        })
    }

    pub fn controller(&self) -> Option<&'a Controller> {
        self.live.controller_for(self.id)
    }

    pub fn bounds(&self, partition: Option<&Partition>) -> Vec<Bound<'a>> {
        let holders = self.holders(partition);
        let factors = holders.iter().map(|((_, it), _)| it.factor(LimitFactor));
        let factor = factors.enumerate().find_map(|(nth, it)| Some((nth, it?)));
        // Where only the second QOS has a LimitFactor, Slurm also holds a job to the plain count of nodes.
        let limit_factor = |key: &Key| {
            let (nth, factor) = factor.filter(|(_, factor)| *factor > 0.0)?;
            (nth == 0 || factor < 1.0 || key.item() != "node").then_some(factor)
        };
        let mut bounds: Vec<Bound> = Vec::new();
        let mut below: Option<RecordRef> = None;
        for (held, origin) in holders {
            // Slurm stores MaxTRESRunMins on an association, and never enforces it.
            let limits = self.enforced(held, origin).into_iter();
            for (key, stored, origin) in limits.filter(|(key, ..)| key.attribute != MaxTRESRunMins)
            {
                let mut bound = self.bound(held, key, stored, &origin, limit_factor(key));
                match bounds.iter_mut().find(|earlier| earlier.replaces(&bound)) {
                    Some(winner) if self.still_kills(&bound, winner, below) => {
                        bound.force = Force::OnlyKills;
                        bounds.push(bound);
                    }
                    Some(winner) => winner.overrides.push(bound),
                    None => bounds.push(bound),
                }
            }
            below = Some(held);
        }
        bounds
    }

    /// The record's own limits or, where slurmctld is known to hold other values, those.
    fn enforced(
        &self,
        (holder, record): RecordRef<'a>,
        origin: Origin,
    ) -> Vec<(&'a Key, u64, Origin)> {
        let cluster = self.id.assoc().map(|it| &it.cluster);
        // For an inherited limit, slurmctld looks only at its copy of the job's own association.
        let judge = |key: &Key| {
            let is_inherited = key.attribute.row().is_inherited && !holder.is_qos();
            if is_inherited { self.id } else { holder }
        };
        let is_stale = |key: &Key| {
            self.live
                .stale_values(judge(key), cluster)
                .any(|(it, _)| it == key)
        };
        let stored = record.limits().filter(|(key, _)| !is_stale(key));
        let stale = self.live.stale_values(holder, cluster);
        let held = stale.filter(|(key, _)| key.is_limit() && judge(key) == holder);
        let held =
            held.filter_map(|(key, value)| Some((key, value?.number()?, Origin::Controller)));
        (stored.map(|(key, amount)| (key, amount, origin.clone())))
            .chain(held)
            .collect()
    }

    /// Lists each QOS in the order in which they win, and then the associations.
    pub fn holders(&self, partition: Option<&Partition>) -> Vec<(RecordRef<'a>, Origin)> {
        let mut holders = Vec::new();
        if let Some(partition) = partition
            && let Some(name) = partition.qos.as_ref().filter(|name| **name != self.qos)
            && let Some(qos) = self.state.qos(name)
        {
            holders.push((qos, Origin::PartitionQos(partition.name.clone())));
        }
        if let Some(qos) = self.state.qos(&self.qos) {
            let origin = if self.id.is_qos() {
                Origin::Own
            } else {
                Origin::JobQos
            };
            let place = if outranks_partition(qos.1) {
                0
            } else {
                holders.len()
            };
            holders.insert(place, (qos, origin));
        }
        for assoc in self.state.lineage(self.id).filter(|(id, _)| !id.is_qos()) {
            let origin = if assoc.0 == self.id {
                Origin::Own
            } else {
                Origin::Ancestor
            };
            holders.push((assoc, origin));
        }
        holders
    }

    fn bound(
        &self,
        held: RecordRef<'a>,
        key: &'a Key,
        stored: u64,
        origin: &Origin,
        limit_factor: Option<f64>,
    ) -> Bound<'a> {
        let holder = held.0;
        let mut force = self.force(key);
        let mut scale = None;
        if is_relative(held, key) {
            scale = (self.controller())
                .and_then(|controller| relative::whole(self.state, controller, held, key))
                .map(Scale::PercentOf);
            if scale.is_none() {
                force = Force::Unknown;
            }
        } else if !holder.is_qos() && matches!(key.attribute, GrpTRES | MaxTRES) {
            scale = limit_factor.map(Scale::LimitFactor);
        }
        let owner = UsageKey::of_limit(holder, key, self.id.assoc());
        let is_usage_hidden = owner.as_ref().is_some_and(|it| self.live.hides_usage(it));
        let is_counted = |key: &Key| {
            self.controller()
                .is_none_or(|it| it.counts_usage_of(key.attribute))
        };
        let used = |key: &Key| {
            let is_known =
                self.live.has_activity_for(self.id) && !is_usage_hidden && is_counted(key);
            is_known.then_some(self.live.activity.used(owner.as_ref()?, key).unwrap_or(0))
        };
        Bound {
            holder,
            key,
            amount: scale.map_or(stored, |scale| scale.apply(stored)),
            stored,
            scale,
            origin: origin.clone(),
            force,
            used: used(key),
            is_usage_hidden,
            is_usage_uncounted: owner.is_some() && !is_counted(key),
            reserved: match key.attribute {
                GrpTRESMins => used(&key.under(GrpTRESRunMins)).unwrap_or(0),
                _ => 0,
            },
            overrides: Vec::new(),
        }
    }

    fn force(&self, key: &Key) -> Force {
        let Some(controller) = self.controller() else {
            return Force::Holds;
        };
        let tracked = self.state.tracked.get(&controller.cluster);
        let is_untracked = (key.tres().zip(tracked))
            .is_some_and(|(tres, tracked)| !tres.is_built_in() && !tracked.contains_key(tres));
        match key.attribute {
            _ if !controller.enforces("limits") => Force::SwitchedOff,
            _ if is_untracked => Force::Untracked,
            limit if controller.ignores(limit) => Force::NotInRelease,
            _ => Force::Holds,
        }
    }

    /// A running job is checked against the MaxTRESMins in force on each association below root, except for nodes.
    /// `below` is the record under the one that holds the bound.
    fn still_kills(&self, bound: &Bound, winner: &Bound, below: Option<RecordRef>) -> bool {
        let reaches_below_root = !bound.holder.assoc().is_some_and(|it| it.is_root())
            || below.is_some_and(|(_, record)| !record.own.contains_key(bound.key));
        bound.key.attribute == Attribute::MaxTRESMins
            && bound.key.item() != "node"
            && bound.force == Force::Holds
            && bound.amount < winner.amount
            && !winner.holder.is_qos()
            && reaches_below_root
            && self.controller().is_some_and(Controller::kills_at_limits)
    }
}
