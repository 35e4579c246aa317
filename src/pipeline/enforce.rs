//! The last step of a write: compares slurmctld with what is stored, has it repaired, and says what is enforced.

use anyhow::Result;

use super::repair::{Repaired, Repairer};
use crate::finding::{Code, Finding};
use crate::journal::{Journal, OpenRepair};
use crate::model::{Attribute, Comparison, Controller, Name, RecordId, Snapshot, Stale};
use crate::outcome::{Conclusion, Enforcement, Outcome, Proposal};
use crate::plan::repair::Reach;
use crate::plan::{Change, Detour, Plan, Update};
use crate::rules::list::{controller_differs, kills_running_jobs};
use crate::slurm::Slurm;
use crate::text::some_of;

pub struct Enforcer<'a> {
    slurm: Slurm,
    proposal: &'a Proposal,
    reach: Reach,
    /// There is none if the caller has not agreed to a write.
    repairer: Option<Repairer<'a>>,
}

impl<'a> Enforcer<'a> {
    /// This comes before the write, so that the next run can finish what a kill leaves undone.
    /// With a `journal`, the caller must hold its lock.
    pub fn prepare(
        slurm: &Slurm,
        proposal: &'a Proposal,
        journal: Option<&'a Journal>,
    ) -> Result<Self> {
        let plan = &proposal.plan;
        let reach = Reach::of(plan, kills_running_jobs::causes(plan).next().is_some());
        // A slurmctld that has just answered is worth waiting for.
        let slurm = match proposal.controller {
            Some(_) => slurm.with_safety_timeout(),
            None => slurm.clone(),
        };
        let open = || OpenRepair::new(&plan.before.site, &reach);
        let mut repairer = journal.map(|journal| Repairer::new(&slurm, journal, open()));
        if let Some(repairer) = &mut repairer
            && reach.goes_below()
        {
            let parkings = plan.calls.iter().filter_map(|call| call.parking.as_ref());
            let parked: Vec<Detour> = parkings.flat_map(|it| it.detours.clone()).collect();
            repairer.announce(&reach, &to_come_back(plan, parked))?;
        }
        Ok(Self {
            slurm,
            proposal,
            reach,
            repairer,
        })
    }

    pub fn finish(mut self, conclusion: &mut Conclusion) {
        let put_back = self.repairer.as_ref().map(Repairer::put_back);
        let mut result = put_back
            .unwrap_or(Ok(Vec::new()))
            .map(|lost| report_lost(lost, conclusion));
        if result.is_ok() && matches!(conclusion.outcome, Outcome::Stored | Outcome::Unchanged) {
            result = self.compare_and_repair(conclusion);
        }
        if let Err(error) = &result {
            let help = "when slurmdbd answers, run the command again with --yes";
            let why = format!("slurmctld could not be brought up to date: {error:#}");
            conclusion
                .findings
                .push(Finding::new(controller_differs::CODE, why).help(help));
            if conclusion.outcome.is_success() {
                conclusion.outcome = Outcome::NotEnforced;
            }
        }
        let (Some(mut repairer), Ok(())) = (self.repairer, result) else {
            return;
        };
        // After a write that stopped halfway, the next run repairs what was stored of it.
        match conclusion.outcome {
            Outcome::Unknown | Outcome::Differs => {}
            // Each parked account is back, and the next run must not undo a move that somebody makes meanwhile.
            Outcome::Partial if self.reach.goes_below() => {
                drop(repairer.announce(&self.reach, &[]))
            }
            _ => repairer.close(),
        }
    }

    fn compare_and_repair(&mut self, conclusion: &mut Conclusion) -> Result<()> {
        let plan = &self.proposal.plan;
        let (state, ids) = (&plan.after, self.reach.ids(&plan.after));
        if ids.is_empty() && !self.reach.has_qos_writes() {
            return Ok(());
        }
        let (slurm, expected) = (self.slurm.clone(), Vec::from_iter(plan.expected().cloned()));
        // slurmctld cannot be judged by a value that somebody has replaced since, and a repair would undo their work.
        let is_overtaken =
            || !expected.is_empty() && slurm.moved(&expected, state).is_ok_and(|it| it.is_some());
        let mut comparison = slurm.compare_until(state, &ids, |comparison| {
            !comparison.stale.iter().any(|it| was_written(plan, it)) || is_overtaken()
        });
        let needs_repair = !comparison.stale.is_empty()
            || self.reach.has_qos_writes() && !comparison.answered.is_empty();
        let leave_to_next_writer = |conclusion: &mut Conclusion| {
            conclusion.enforcement =
                Enforcement::StoredOnly("somebody has changed it again".to_owned());
            Ok(())
        };
        if needs_repair && is_overtaken() {
            return leave_to_next_writer(conclusion);
        }
        let findings = match &mut self.repairer {
            Some(repairer) if needs_repair => {
                let mut repaired = repairer.repair(self.reach.clone(), state)?;
                report_lost(std::mem::take(&mut repaired.lost), conclusion);
                let findings = of_repair(&repaired, state);
                comparison = repaired.comparison;
                findings
            }
            _ => controller_differs::findings(state, &comparison, true),
        };
        let differs = findings
            .iter()
            .any(|it| it.code == controller_differs::CODE);
        if differs && is_overtaken() {
            return leave_to_next_writer(conclusion);
        }
        if differs && conclusion.outcome.is_success() {
            conclusion.outcome = Outcome::NotEnforced;
        }
        conclusion.findings.extend(findings);
        let was_told = self.proposal.controller.is_none()
            && (self.proposal.findings.iter()).any(|it| it.code == Code::NOT_CHECKED);
        if !was_told {
            conclusion
                .findings
                .extend(controller_differs::unanswered(&comparison));
        }
        conclusion.enforcement = self.enforcement(&comparison);
        Ok(())
    }

    fn enforcement(&self, comparison: &Comparison) -> Enforcement {
        let plan = &self.proposal.plan;
        if !comparison.failures.is_empty() {
            let clusters = some_of(comparison.failures.keys().map(Name::as_str), 3);
            return Enforcement::StoredOnly(format!("slurmctld of {clusters} did not answer"));
        }
        if comparison.answered.is_empty() {
            return Enforcement::StoredOnly("no slurmctld has registered for it".to_owned());
        }
        let mut is_all_shown = !comparison.is_partial;
        for cluster in comparison.answered.keys() {
            let changes = plan
                .changes()
                .filter(|it| !matches!(it, Change::Delete(..)));
            let held = changes.filter(|it| it.id().is_some_and(|id| id.is_held_on(cluster)));
            let updates = Vec::from_iter(held.flat_map(Change::updates));
            if let Some(why) = self.why_ignored(cluster, &updates, comparison) {
                return Enforcement::StoredOnly(why);
            }
            let is_text =
                |attribute| matches!(attribute, Attribute::Comment | Attribute::Description);
            is_all_shown &= (updates.iter().map(|it| it.key.attribute))
                .all(|it| it.is_shown_by_controller() || is_text(it));
        }
        if is_all_shown && !self.reach.has_qos_writes() {
            Enforcement::Enforced
        } else {
            Enforcement::AsFarAsShown
        }
    }

    /// Why a cluster's slurmctld does not act on one of the new limits, although it was told of it.
    fn why_ignored(
        &self,
        cluster: &Name,
        updates: &[Update],
        comparison: &Comparison,
    ) -> Option<String> {
        let set = updates
            .iter()
            .filter(|it| it.after.is_some() && it.key.is_limit());
        let mut keys = set.map(|it| &it.key).peekable();
        keys.peek()?;
        let local = self
            .proposal
            .controller
            .clone()
            .filter(|it| it.cluster == *cluster);
        let state = &self.proposal.plan.after;
        let controller: Controller =
            local.or_else(|| self.slurm.on_cluster(cluster, state).controller(false).ok())?;
        if !controller.enforces("limits") {
            return Some(format!(
                "AccountingStorageEnforce of {cluster} lacks 'limits'"
            ));
        }
        // A QOS spans clusters, and it is usual to limit a TRES that only some of them have.
        let is_tracked = |tres| {
            comparison
                .answered
                .values()
                .any(|known| known.contains(tres))
        };
        let ignored = keys.find(|key| {
            controller.ignores(key.attribute) || key.tres().is_some_and(|it| !is_tracked(it))
        })?;
        Some(format!("slurmctld ignores {ignored}"))
    }
}

/// Finishes the repair of a run that was killed. It stays open if Slurm cannot be read, or is another site's.
pub fn resume(slurm: &Slurm, journal: &Journal, open: OpenRepair) -> Result<Vec<Finding>> {
    let (reach, period) = (open.reach(), open.period());
    let mut repairer = Repairer::new(&slurm.with_safety_timeout(), journal, open);
    let mut lost = repairer.put_back()?;
    journal.note_repair(&period);
    let earlier = Snapshot::default().with_local(slurm.controller(false).ok().as_ref());
    let mut repaired = repairer.repair(reach, &earlier)?;
    repairer.close();
    lost.append(&mut repaired.lost);
    let mut findings = of_repair(&repaired, &earlier);
    findings.retain(|it| it.code != Code::REPAIRED);
    findings.extend(
        lost.into_iter()
            .map(|it| it.into_warning(Code::SYSTEM_FAILURE)),
    );
    let why = "an earlier run had stopped halfway, and slurmctld is now up to date with it";
    findings.extend(
        findings
            .is_empty()
            .then(|| Finding::new(Code::REPAIRED, why)),
    );
    Ok(findings)
}

/// Leaves out each sub-account that the plan itself moves to where it was parked, since it is to stay there.
fn to_come_back(plan: &Plan, mut parked: Vec<Detour>) -> Vec<Detour> {
    let parent = |id: &RecordId| plan.after.get(id)?.get(Attribute::Parent);
    parked.retain(|it| parent(&it.id) != it.meanwhile.as_ref());
    parked
}

/// Whether the plan's own calls named this value, so that slurmctld is about to hear of it.
fn was_written(plan: &Plan, stale: &Stale) -> bool {
    let Some(key) = stale.key() else {
        return !plan.calls.is_empty();
    };
    let target = plan.targets.get(&stale.id);
    target.is_some_and(|it| it.updates().iter().any(|update| update.key == *key))
}

fn report_lost(lost: Vec<Finding>, conclusion: &mut Conclusion) {
    if !lost.is_empty() {
        conclusion.outcome = Outcome::Differs;
        conclusion.findings.extend(lost);
    }
}

fn of_repair(repaired: &Repaired, state: &Snapshot) -> Vec<Finding> {
    let mut findings = controller_differs::findings(state, &repaired.comparison, false);
    let matters = repaired.lacks_lists || !findings.is_empty();
    match &repaired.failure {
        Some(failure) if matters => {
            let what = if repaired.lacks_lists {
                "an old QOS list or default QOS"
            } else {
                "old values"
            };
            let why = format!("slurmctld may keep {what}, since the repair failed: {failure}");
            let cure = controller_differs::cure(state, None);
            findings.push(Finding::new(controller_differs::CODE, why).help(cure));
        }
        None if repaired.has_written && !matters => {
            let why = "some values were sent again, so that slurmctld has them";
            findings.push(Finding::new(Code::REPAIRED, why));
        }
        _ => {}
    }
    findings
}
