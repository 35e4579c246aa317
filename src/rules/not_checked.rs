//! What could not be looked at, because slurmctld did not answer or is another cluster's.

use std::collections::BTreeSet;

use super::site::Site;
use crate::finding::{Code, Finding};
use crate::model::{Kind, Live, Name, RecordId};
use crate::plan::Plan;
use crate::text::some_of;

const ALL_CHECKS: &str = "enforcement, untyped GPU requests, partitions, usage and running jobs";

enum Gap<'a> {
    Controller(&'a str),
    Load(&'a str),
    OtherClusters { listed: String, local: &'a Name },
}

/// `judged` are the records on which the rules ran.
pub(super) fn of_advice<'a>(
    live: &Live,
    judged: impl IntoIterator<Item = &'a RecordId>,
) -> Option<Finding> {
    let why = match gaps(live, judged).first()? {
        Gap::Controller(why) => format!("not checked: {ALL_CHECKS} (slurmctld: {why})"),
        Gap::Load(why) => format!("not checked: usage and running jobs (slurmctld: {why})"),
        Gap::OtherClusters { listed, local } => {
            format!("not checked on cluster {listed}: {ALL_CHECKS} (this slurmctld is {local}'s)")
        }
    };
    Some(Finding::new(Code::NotChecked, why))
}

/// Wckeys are not in our model.
pub(super) fn of_wckeys(_: &Site, plan: &Plan) -> Option<Finding> {
    let takes_wckeys = plan.before.tracks_wckeys
        && plan
            .deleted()
            .any(|id| matches!(id.kind(), Kind::User | Kind::Cluster));
    let why = "not checked: wckeys, which go with a user or a cluster, and which undo does not bring back";
    takes_wckeys.then(|| Finding::new(Code::NotChecked, why))
}

/// For the answer of `limits` about these records.
pub fn of_limits(live: &Live, ids: &[&RecordId]) -> Vec<Finding> {
    let notes = gaps(live, ids.iter().copied()).into_iter().map(|gap| match gap {
        Gap::Controller(why) | Gap::Load(why) => format!("usage, jobs and partitions may be missing (slurmctld: {why})"),
        Gap::OtherClusters { listed, local } => {
            format!("usage, jobs and partitions of cluster {listed} are missing (this slurmctld is {local}'s)")
        }
    });
    notes
        .map(|note| Finding::new(Code::NotChecked, note))
        .collect()
}

/// The widest first.
fn gaps<'a, 'b>(live: &'a Live, ids: impl IntoIterator<Item = &'b RecordId>) -> Vec<Gap<'a>> {
    let mut ids = ids.into_iter().peekable();
    if ids.peek().is_none() {
        return Vec::new();
    }
    let failure = live.failure.as_deref();
    let Some(controller) = &live.controller else {
        return failure.map(Gap::Controller).into_iter().collect();
    };
    let mut gaps: Vec<Gap> = failure.map(Gap::Load).into_iter().collect();
    let mut others: BTreeSet<&str> = ids
        .filter_map(RecordId::assoc)
        .map(|assoc| assoc.cluster.as_str())
        .collect();
    others.remove(controller.cluster.as_str());
    if !others.is_empty() {
        gaps.push(Gap::OtherClusters {
            listed: some_of(others, 5),
            local: &controller.cluster,
        });
    }
    gaps
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::NotChecked)
    }

    #[test]
    fn another_clusters_records_are_named() {
        rule().says(
            "modify user bo set MaxJobs=1",
            &["on cluster beta", "is alpha's"],
        );
        rule().is_silent("modify user ada set MaxJobs=1");
    }

    #[test]
    fn the_cause_is_told_and_only_if_a_rule_would_have_run() {
        let mut rule = rule();
        rule.live.add_load(Err(anyhow::anyhow!("slow")));
        rule.says(
            "modify user ada set MaxJobs=1",
            &["not checked: usage and running jobs (slurmctld: slow)"],
        );
        rule.live = super::Live::new(Err(anyhow::anyhow!("down")));
        rule.says(
            "modify user ada set MaxJobs=1",
            &["not checked: enforcement", "(slurmctld: down)"],
        );
        rule.is_silent("modify user ada set MaxTRES=cpu=-1");
    }
}
