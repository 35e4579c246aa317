//! `RawUsage`. Each cluster's slurmctld keeps its own, so each cluster gets a call of its own.

use super::draft::Draft;
use crate::finding::{Code, Finding};
use crate::model::{Name, RecordId, Selector, Settings, Shape, shown};
use crate::plan::calls::call::{Call, Operation, UsageReset};

pub fn reset(draft: &mut Draft, selector: &Selector, hits: &[RecordId], millionths: u64) {
    let state = draft.state;
    // Without `cluster=`, sacctmgr resets only the local cluster, whose name only its slurmctld tells us.
    let clusters: Vec<Option<&Name>> = match selector.clusters.is_empty() {
        true => vec![state.local_cluster.as_ref()],
        false => selector.clusters.iter().map(Some).collect(),
    };
    draft.result.line.needs_repair |= clusters.len() > 1;
    for cluster in clusters {
        let is_there = |id: &&RecordId| {
            id.assoc()
                .zip(cluster)
                .is_none_or(|(assoc, it)| assoc.cluster == *it)
        };
        let ids: Vec<RecordId> = hits.iter().filter(is_there).cloned().collect();
        if ids.is_empty() && !selector.clusters.is_empty() {
            continue;
        }
        if let Some(cluster) = cluster.filter(|it| {
            state.clusters().contains(it)
                && !state.tracked.contains_key(*it)
                && state.local_cluster.as_ref() != Some(it)
        }) {
            let why = format!(
                "cluster {cluster} has no usage to reset, since its slurmctld has never registered"
            );
            draft.report(Finding::new(Code::NO_MATCH, why).help("leave that cluster out"));
        }
        let mut selector = selector.clone();
        selector.clusters.retain(|it| Some(it) == cluster);
        draft.result.resets.extend(ids.iter().cloned());
        let call = Call::new(Operation::Modify {
            selector,
            settings: Settings::new(),
        });
        draft.result.calls_before.push(Call {
            reset: cluster.map(|cluster| {
                UsageReset {
                    cluster: cluster.clone(),
                    ids,
                    to: millionths / Shape::ONE,
                }
                .into()
            }),
            ..call.passing_on(&[format!("RawUsage={}", shown::decimal(millionths))])
        });
    }
}
