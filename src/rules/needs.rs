//! What the rules need of slurmctld for a plan, so that no more is asked.

use std::collections::BTreeSet;

use super::list::kills_running_jobs;
use super::list::not_reversible;
use crate::in_force::job_records;
use crate::model::{
    Allocation, Attribute, Controller, Job, Live, Name, Names, RecordId, Scope, Snapshot, Tres,
};
use crate::plan::{Effect, Existence, Plan};

const FEW_ASSOCS: usize = 10;

/// What the rules need to know from the slurmctld of the local cluster.
#[derive(Default)]
pub struct LiveNeeds<'a> {
    pub jobs: Vec<&'a RecordId>,
    pub usage: Vec<&'a RecordId>,
    pub nodes: bool,
    /// Whether every job is needed, with every sum that the jobs add to. Any of those may bring a kill nearer.
    pub whole_queue: bool,
    /// Whether `jobs` are a few users' associations, whose jobs slurmctld counts. If it counts none, none need be
    /// listed.
    pub may_count_first: bool,
}

/// The clusters on which the plan could hurt jobs, or keep slurmctld from starting. One that has never registered has
/// neither jobs nor a slurmctld.
pub fn clusters_at_risk<'a>(plan: &'a Plan, local: Option<&Name>) -> BTreeSet<&'a Name> {
    let mut clusters = plan.before.controlled_clusters();
    clusters.retain(|it| Some(*it) != local);
    if !clusters.is_empty() {
        let causes =
            kills_running_jobs::causes(plan).chain(plan.deleted().filter(|id| id.is_qos()));
        let causes = Vec::from_iter(causes.chain(tightened(plan)).chain(losing_qos(plan)));
        clusters.retain(|cluster| causes.iter().any(|id| id.is_held_on(cluster)));
    }
    clusters
}

/// The records under which a job may meet a tighter limit than before.
pub fn tightened(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let kept = plan
        .diffs()
        .filter(|diff| diff.existence == Existence::Kept);
    kept.flat_map(|diff| {
        let effects = plan.judged_effects(&diff).into_iter();
        let tighter = effects
            .filter(|it| is_tighter(it, diff.id))
            .map(|it| it.judged_on(diff.id));
        let is_reweighed = diff.id.is_qos()
            && diff
                .settings
                .iter()
                .any(|it| it.key.attribute.decides_on_jobs());
        Vec::from_iter(tighter.chain(is_reweighed.then_some(diff.id)))
    })
}

fn is_tighter(effect: &Effect, id: &RecordId) -> bool {
    match (effect.before, effect.after) {
        (Some(before), Some(after)) if effect.key.attribute == Attribute::MinTRES => {
            after.amount() > before.amount()
        }
        (Some(before), Some(after)) => after.amount() < before.amount(),
        (None, after) => after.is_some(),
        // Without the QOS's value, that of an association counts.
        (Some(_), None) => id.is_qos(),
    }
}

/// Whether a rule that needs slurmctld could find a danger.
pub fn guards_against_danger(plan: &Plan) -> bool {
    kills_running_jobs::causes(plan).next().is_some() || plan.deleted().any(RecordId::is_qos)
}

pub fn live_needs<'a>(plan: &'a Plan, live: &Live) -> LiveNeeds<'a> {
    let mut needs = LiveNeeds::default();
    let Some(controller) = &live.controller else {
        return needs;
    };
    let gives_whole_nodes =
        (controller.partitions.iter()).any(|it| it.allocation == Allocation::Node);
    let shares_gpus = may_share_gpus(&plan.after, controller);
    for diff in plan.diffs() {
        for effect in plan.judged_effects(&diff) {
            let Some(after) = effect.after else { continue };
            let key = after.key;
            needs.nodes |= shares_gpus && key.is_gpu()
                || gives_whole_nodes && (key.is_gpu() || key.item() == "cpu");
            let may_be_lower = is_tighter(&effect, diff.id)
                || diff.id.is_qos() && plan.toggles_flag(diff.id, "Relative");
            if diff.existence == Existence::Kept
                && may_be_lower
                && key.attribute.row().sum.is_some()
            {
                needs.usage.push(effect.judged_on(diff.id));
            }
        }
    }
    needs.jobs.extend(tightened(plan));
    // A count can drift, so a finding that refuses a change never rests on one.
    needs.may_count_first = controller.enforces("limits")
        && losing_qos_or_deleted(plan).next().is_none()
        && needs.jobs.iter().all(|id| id.is_user_assoc())
        && (1..=FEW_ASSOCS).contains(&BTreeSet::from_iter(&needs.jobs).len());
    needs.jobs.extend(losing_qos_or_deleted(plan));
    needs.usage.extend(not_reversible::topmost_deleted(plan));
    needs.usage.extend(&plan.resets);
    if controller.kills_at_limits() {
        for id in kills_running_jobs::causes(plan).filter(|id| live.controller_for(id).is_some()) {
            needs.whole_queue = true;
            needs.usage.push(id);
        }
    }
    for ids in [&mut needs.jobs, &mut needs.usage] {
        ids.retain(|id| live.controller_for(id).is_some());
    }
    needs
}

/// Whether a plan from this scope is likely to have `may_count_first`: it sets limits of a few users in these accounts.
/// Without accounts, only the users are judged.
pub fn may_count_early(scope: &Scope, accounts: &Names) -> bool {
    let has_others = scope.all_assocs || !scope.subtrees.is_empty() || !scope.members_of.is_empty();
    let mut names = scope.users.iter().chain(accounts);
    !scope.exact.is_empty()
        && !has_others
        && (1..=FEW_ASSOCS).contains(&(scope.users.len() * accounts.len().max(1)))
        && names.all(Name::is_addressable)
}

/// Where shards and mps are tracked, the cluster's record tells whether it has any.
fn may_share_gpus(state: &Snapshot, controller: &Controller) -> bool {
    let tracked = state.tracked.get(&controller.cluster);
    Tres::SHARED_GPU.iter().any(|tres| {
        (controller.gres_types.iter()).any(|kind| tres.strip_prefix("gres/") == Some(kind))
            && tracked.and_then(|tracked| tracked.get(*tres)) != Some(&0)
    })
}

pub fn losing_qos_or_deleted(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    not_reversible::topmost_deleted(plan)
        .into_iter()
        .chain(losing_qos(plan))
}

fn losing_qos(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let kept = plan
        .changed()
        .filter(|diff| diff.existence == Existence::Kept);
    kept.filter(|diff| !plan.qos_change(diff).lost.is_empty())
        .map(|diff| diff.id)
}

/// The records above these jobs that have a limit on a sum. Only they are worth asking about, since the usage of a
/// whole large site takes slurmctld many seconds.
pub fn summed_over_jobs<'a>(
    state: &'a Snapshot,
    controller: &Controller,
    jobs: &[Job],
) -> BTreeSet<&'a RecordId> {
    let above = jobs
        .iter()
        .flat_map(|job| job_records(state, controller, job));
    let mut ids: BTreeSet<&RecordId> = above.collect();
    ids.retain(|id| {
        let mut limits = state.get(id).into_iter().flat_map(|record| record.limits());
        limits.any(|(key, _)| key.attribute.row().sum.is_some())
    });
    // The job counts of the QOS tell whether any job is hidden.
    if controller.keeps_private("jobs") {
        ids.extend(state.all_qos().map(|(id, _)| id));
    }
    ids
}
