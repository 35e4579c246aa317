//! Makes the writes of a repair, and sees to it that each own value is back afterwards, even after a kill.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::finding::{Code, Finding, Fix};
use crate::in_force::can_kill;
use crate::journal::{Journal, OpenRepair, RepairPeriod};
use crate::model::{Attribute, Comparison, Mismatch, RecordId, Snapshot, Stale, UsageKey, Value};
use crate::plan::repair::{self, Reach, Repair};
use crate::plan::{Call, Detour, Plan, expect, is_same_site};
use crate::slurm::Slurm;

/// A repair that the journal's folder knows of. Its caller holds the lock for writes.
pub struct Repairer<'a> {
    slurm: Slurm,
    journal: &'a Journal,
    open: OpenRepair,
}

pub struct Repaired {
    /// How slurmctld compares with the database afterwards.
    pub comparison: Comparison,
    pub has_written: bool,
    /// Why a write of the repair failed.
    pub failure: Option<String>,
    /// Whether that failure may have left slurmctld with an old QOS list or default.
    pub lacks_lists: bool,
    /// One error for each own value that could not be put back.
    pub lost: Vec<Finding>,
}

impl<'a> Repairer<'a> {
    pub fn new(slurm: &Slurm, journal: &'a Journal, open: OpenRepair) -> Self {
        Self {
            slurm: slurm.outside_session().in_own_process_group(),
            journal,
            open,
        }
    }

    /// Tells the next run what to do if this one is killed before `close`.
    pub fn announce(&mut self, reach: &Reach, detours: &[Detour]) -> Result<()> {
        self.open.expect(reach, detours);
        self.journal.open_repair(&self.open)
    }

    pub fn close(self) {
        self.journal.close_repair(&self.open);
    }

    /// Brings slurmctld up to date on all of the reach. The database is read again first, so that what somebody
    /// else has written meanwhile is neither taken for a difference, nor overwritten.
    pub fn repair(&mut self, mut reach: Reach, earlier: &Snapshot) -> Result<Repaired> {
        let mut state = self.read(&reach, earlier)?;
        while repair::widen(&state, &mut reach) {
            state = self.read(&reach, earlier)?;
        }
        let ids = reach.ids(&state);
        let mut comparison = self.slurm.compare(&state, &ids);
        let held_back = match reach.may_end_jobs {
            true => BTreeSet::new(),
            false => self.limits_that_could_end_jobs(&state, &comparison),
        };
        let is_repairable = |it: &Stale| {
            it.key()
                .is_some_and(|key| !held_back.contains(&key.attribute))
        };
        let stale = comparison.stale.iter().filter(|it| is_repairable(it));
        let of_values = repair::of_values(&state, &ids, stale);
        // A slurmctld that is down reads the database when it starts, and a write waits for one that hangs.
        let mut of_answering = reach.clone();
        let answers = |id: &RecordId| comparison.answered.keys().any(|it| id.is_held_on(it));
        of_answering.lists.retain(|id, _| answers(id));
        of_answering.defaults.retain(answers);
        let of_lists = repair::of_qos_lists(&state, &of_answering);

        let mut repaired = Repaired {
            comparison: Comparison::default(),
            has_written: !of_values.calls.is_empty() || !of_lists.calls.is_empty(),
            failure: None,
            lacks_lists: false,
            lost: Vec::new(),
        };
        if repaired.has_written {
            let Repair { mut calls, detours } = of_lists;
            let lists = ids.iter().map(|id| ((*id).clone(), Attribute::QOS));
            expect(&mut calls, &state, lists.collect());
            self.announce(&reach, &[detours, of_values.detours].concat())?;
            let of_lists = self.send(&calls, &state);
            repaired.lacks_lists = of_lists.is_some();
            let failure = self.send(&of_values.calls, &state);
            let is_on_its_way = |it: &Stale| failure.is_none() && is_repairable(it);
            comparison = self
                .slurm
                .compare_until(&state, &ids, |it| !it.stale.iter().any(is_on_its_way));
            repaired.failure = failure.or(of_lists);
            repaired.lost = self.put_back()?;
        }
        Ok(Repaired {
            comparison,
            ..repaired
        })
    }

    /// The stale limits whose repair could end a job that is running now. Nobody has agreed to that.
    fn limits_that_could_end_jobs(
        &self,
        state: &Snapshot,
        comparison: &Comparison,
    ) -> BTreeSet<Attribute> {
        let mut limits = BTreeSet::new();
        for cluster in comparison.answered.keys() {
            let stale = comparison.stale.iter().filter(|it| it.cluster == *cluster);
            let lowered = Vec::from_iter(stale.filter(|it| lowers_minutes(it)));
            let slurm = self.slurm.on_cluster(cluster, state);
            let activity = slurm
                .usage_with(Vec::new(), lowered.iter().map(|it| &it.id))
                .unwrap_or_default();
            let is_idle = |id: &RecordId| {
                let running =
                    activity.used(&UsageKey::Record(id.clone()), &Attribute::GrpJobs.into());
                activity.has_usage(id) && running.is_none()
            };
            let busy = lowered.into_iter().filter(|it| !is_idle(&it.id));
            limits.extend(busy.filter_map(|it| Some(it.key()?.attribute)));
        }
        limits
    }

    /// Puts back each own value that is still as a detour left it. Gives an error for each that stays so.
    pub fn put_back(&self) -> Result<Vec<Finding>> {
        let detours = self.open.detours();
        if detours.is_empty() {
            return Ok(Vec::new());
        }
        let reach = Reach {
            records: detours.iter().map(|it| it.id.clone()).collect(),
            ..Reach::default()
        };
        let state = self.read(&reach, &Snapshot::default())?;
        let open = Vec::from_iter(detours.iter().filter(|it| it.is_open(&state)));
        if open.is_empty() {
            return Ok(Vec::new());
        }
        for detour in &open {
            self.send(&[detour.way_back()], &state);
        }
        let state = self.read(&reach, &state)?;
        Ok(Vec::from_iter(
            open.into_iter().filter(|it| it.is_open(&state)).map(lost),
        ))
    }

    fn read(&self, reach: &Reach, earlier: &Snapshot) -> Result<Snapshot> {
        let mut state = self.slurm.snapshot(&reach.scope())?;
        if !is_same_site(&state.site, &self.open.site) {
            bail!("the repair is for the slurmdbd at {}", self.open.site);
        }
        state.local_cluster.clone_from(&earlier.local_cluster);
        Ok(state)
    }

    /// Returns what sacctmgr said, if a call failed.
    fn send(&self, calls: &[Call], state: &Snapshot) -> Option<String> {
        calls.first()?;
        let plan = Plan {
            before: state.clone(),
            ..Plan::default()
        };
        let from = Timestamp::now();
        let slurm = self.slurm.clone().with_time_for(state.records().count());
        let failure = slurm.first_failure(calls, &plan);
        let to = Timestamp::now();
        self.journal.note_repair(&RepairPeriod { from, to });
        failure.map(|sent| format!("sacctmgr {}: {}", sent.command, sent.said))
    }
}

/// Whether slurmctld would get a lower value of a limit at which it ends running jobs.
fn lowers_minutes(stale: &Stale) -> bool {
    let Mismatch::Value {
        key,
        stored: Some((source, stored)),
        held,
    } = &stale.what
    else {
        return false;
    };
    can_kill(source, key)
        && Value::amount(held.as_ref()).is_none_or(|it| stored.number() < Some(it))
}

fn lost(Detour { id, key, own, .. }: &Detour) -> Finding {
    let why = format!(
        "the {key} of {id} was changed for a moment, and could not be put back to {}",
        key.display_own(own.as_ref())
    );
    (Finding::new(Code::SYSTEM_FAILURE, why).about(id))
        .help("an operator must set it again")
        .fix(Fix::set(id, key, own.clone()))
}
