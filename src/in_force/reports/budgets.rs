//! The answer of `budgets`: each GrpTRESMins and GrpWall, with what is used of it.

use std::collections::BTreeSet;

use crate::in_force::admission::jobs::reachable_partitions;
use crate::in_force::admission::queue::Queue;
use crate::model::Attribute::{GrpTRESMins, GrpTRESRunMins, GrpWall, QOS, UsageFactor};
use crate::model::{
    Controller, Job, Key, Live, MAX_TRES, Name, Names, Record, RecordId, Snapshot, UsageKey,
};
use crate::text::some_of;

/// The budgets on one cluster. Each cluster counts the usage of a QOS by itself.
pub struct ClusterBudgets<'a> {
    pub cluster: &'a Name,
    pub controller: Option<&'a Controller>,
    pub budgets: Vec<Budget<'a>>,
}

/// The amounts are minutes, and `None` where slurmctld does not tell them.
pub struct Budget<'a> {
    pub holder: &'a RecordId,
    pub key: &'a Key,
    pub given: u64,
    pub used: Option<u64>,
    /// What the running jobs may still use, if each runs to its time limit.
    pub committed: Option<u64>,
    /// Whether a running job has no time limit, so that it may use all that is left.
    pub is_open_ended: bool,
    /// Whether the QOS has NoDecay, so that its usage neither decays nor is reset.
    pub keeps_usage: bool,
    /// Why the budget holds back no job, or not all jobs.
    pub gaps: Vec<String>,
}

impl Budget<'_> {
    pub fn left(&self) -> Option<u64> {
        Some(
            self.given
                .saturating_sub(self.used?)
                .saturating_sub(self.committed?),
        )
    }
}

pub fn budgets_of(record: &Record) -> impl Iterator<Item = (&Key, u64)> {
    record
        .limits()
        .filter(|(key, given)| matches!(key.attribute, GrpTRESMins | GrpWall) && *given <= MAX_TRES)
}

impl<'a> ClusterBudgets<'a> {
    /// `live` is what this cluster's slurmctld has told.
    pub fn of(
        state: &'a Snapshot,
        cluster: &'a Name,
        live: &'a Live,
        holders: &BTreeSet<&'a RecordId>,
    ) -> Self {
        let queue = Queue::new(state, live);
        let records = holders
            .iter()
            .filter(|id| id.is_held_on(cluster))
            .filter_map(|id| state.entry(id));
        let budgets = records
            .flat_map(|(holder, record)| budgets_of(record).map(move |it| (holder, record, it)));
        let budgets = budgets.map(|(holder, record, (key, given))| {
            let owner = UsageKey::Record(holder.clone());
            let is_told = live.has_activity_for(holder) && live.activity.has_usage(holder);
            let told = |key: &Key| is_told.then(|| live.activity.used(&owner, key).unwrap_or(0));
            let each_minute = |job: &Job| key.tres().map_or(1, |tres| job.amount(tres.as_str()));
            let running = Vec::from_iter(
                queue
                    .under(holder)
                    .iter()
                    .filter(|job| job.running && each_minute(job) > 0),
            );
            let is_open_ended = running.iter().any(|job| job.time_limit.is_none());
            let used = told(key);
            let is_counted = key.attribute == GrpTRESMins
                && live
                    .controller
                    .as_ref()
                    .is_some_and(|it| it.counts_usage_of(GrpTRESRunMins));
            let to_come = running
                .iter()
                .map(|job| each_minute(job).saturating_mul(job.minutes_left().unwrap_or(0)));
            let committed = match (is_open_ended, is_counted) {
                (true, _) => used.map(|used| given.saturating_sub(used)),
                (false, true) => told(&key.under(GrpTRESRunMins)),
                (false, false) => queue
                    .is_whole(holder)
                    .then(|| to_come.fold(0, u64::saturating_add)),
            };
            Budget {
                holder,
                key,
                given,
                used,
                committed,
                is_open_ended,
                keeps_usage: record.has_qos_flag("NoDecay"),
                gaps: gaps(state, cluster, live.controller.as_ref(), holder, key),
            }
        });
        Self {
            cluster,
            controller: live.controller.as_ref(),
            budgets: budgets.collect(),
        }
    }
}

/// The QOS in which jobs at or under this association can run, with those of their partitions.
pub fn qos_under(state: &Snapshot, controller: Option<&Controller>, id: &RecordId) -> Names {
    let mut names = state.allowed_qos(id);
    if id.is_account_assoc() {
        let with_list = state
            .limit_holders()
            .filter(|(_, record)| record.get(QOS).is_some());
        let below = with_list.filter(|(it, _)| state.lineage(it).any(|(above, _)| above == id));
        names.extend(below.flat_map(|(it, _)| state.allowed_qos(it)));
    }
    let partitions = controller
        .into_iter()
        .flat_map(|it| reachable_partitions(state, it, id));
    names.extend(partitions.filter_map(|it| it.qos.clone()));
    names
}

/// What the whole cluster's settings mean for all budgets is said once, and is not among these.
fn gaps(
    state: &Snapshot,
    cluster: &Name,
    controller: Option<&Controller>,
    holder: &RecordId,
    key: &Key,
) -> Vec<String> {
    let mut gaps = Vec::new();
    if let (Some(tres), Some(tracked)) = (key.tres(), state.tracked.get(cluster))
        && !tres.is_built_in()
        && !tracked.contains_key(tres)
    {
        gaps.push(format!("the cluster does not track {tres}"));
    }
    let replaces = |qos: &Record| !holder.is_qos() && qos.own.contains_key(key);
    let is_free = |qos: &Record| qos.factor(UsageFactor) == Some(0.0);
    let special = Vec::from_iter(
        state
            .all_qos()
            .filter(|(_, qos)| replaces(qos) || is_free(qos)),
    );
    if special.is_empty() {
        return gaps;
    }
    let usable = if holder.is_qos() {
        Names::from([holder.name().clone()])
    } else {
        qos_under(state, controller, holder)
    };
    for (applies, why) in [
        (
            &replaces as &dyn Fn(&Record) -> bool,
            "its own budget counts instead",
        ),
        (&is_free, "UsageFactor=0 makes jobs free"),
    ] {
        let names = special
            .iter()
            .filter(|(id, qos)| applies(qos) && usable.contains(id.name()));
        let names = some_of(names.map(|(id, _)| id.name().as_str()), 5);
        gaps.extend((!names.is_empty()).then(|| format!("in QOS {names}, {why}")));
    }
    gaps
}
