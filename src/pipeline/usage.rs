//! The usage that a plan takes away: what it was, and whether a reset has reached its slurmctld.

use std::collections::BTreeMap;
use std::thread;

use crate::model::{Live, Name, RecordId};
use crate::outcome::Answer;
use crate::plan::{FormerUsage, Plan, UsageReset};
use crate::rules::list::not_reversible::topmost_deleted;
use crate::slurm::{PAUSES, Sent, Slurm};

/// The usage of what the plan resets or deletes, on each cluster whose slurmctld tells it.
pub fn former(slurm: &Slurm, plan: &Plan, live: &Live) -> Vec<FormerUsage> {
    let mut wanted: BTreeMap<&Name, Vec<&RecordId>> = BTreeMap::new();
    for reset in plan.usage_resets() {
        wanted.entry(&reset.cluster).or_default().extend(&reset.ids);
    }
    let local = plan.before.local_cluster.as_ref();
    for id in topmost_deleted(plan) {
        let clusters = plan.before.controlled_clusters().into_iter();
        for cluster in clusters.filter(|it| id.assoc().is_none_or(|assoc| assoc.cluster == **it)) {
            wanted.entry(cluster).or_default().push(id);
        }
    }
    let mut former = Vec::new();
    for (cluster, ids) in wanted {
        let elsewhere = (Some(cluster) != local).then(|| {
            (slurm.on_cluster(cluster, &plan.before))
                .usage_with(Vec::new(), ids.iter().copied())
                .unwrap_or_default()
        });
        let activity = elsewhere.as_ref().unwrap_or(&live.activity);
        former.extend(
            ids.into_iter()
                .filter(|id| activity.has_usage(id))
                .map(|id| FormerUsage {
                    id: id.clone(),
                    cluster: cluster.clone(),
                    raw: activity.raw_usage(id),
                }),
        );
    }
    former
}

/// Whether the slurmctld holds the new usage, or `None` if it does not tell. Its answer overrules sacctmgr's.
pub fn read_back(
    slurm: &Slurm,
    plan: &Plan,
    reset: &UsageReset,
    former: &[FormerUsage],
    sent: &mut Sent,
) -> Option<bool> {
    let was = |id: &RecordId| {
        former
            .iter()
            .find(|it| it.id == *id && it.cluster == reset.cluster)
    };
    let look = || {
        let activity = slurm
            .outside_session()
            .on_cluster(&reset.cluster, &plan.before)
            .usage_with(Vec::new(), &reset.ids)
            .ok()?;
        let verdicts = reset.ids.iter().map(|id| {
            // Running jobs may have added a little since.
            let distance = activity
                .has_usage(id)
                .then(|| activity.raw_usage(id).abs_diff(reset.to))?;
            Some(distance == 0 || distance < was(id)?.raw.abs_diff(reset.to))
        });
        Some(
            verdicts
                .collect::<Option<Vec<bool>>>()?
                .into_iter()
                .all(|is_reset| is_reset),
        )
    };
    let mut is_reset = None;
    for pause in PAUSES {
        thread::sleep(pause);
        is_reset = look();
        if is_reset != Some(false) {
            break;
        }
    }
    let answered_before = former.iter().any(|it| it.cluster == reset.cluster);
    match (is_reset, sent.answer) {
        (Some(false), Answer::Success | Answer::NothingToDo) => {
            sent.answer = Answer::Failure;
            sent.said = format!(
                "slurmctld of cluster {} still has the old usage",
                reset.cluster
            );
        }
        // A slurmctld that has stopped answering may still act on what it was sent.
        (None, Answer::Failure) if answered_before => sent.answer = Answer::CutOff,
        _ => {}
    }
    is_reset
}
