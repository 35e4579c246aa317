//! slurmdbd does not pass every change on to slurmctld, which then enforces something other than what is stored.

use std::collections::BTreeMap;

use crate::finding::{Code, Finding, Fix};
use crate::model::{Comparison, Key, Mismatch, Name, Quirk, RecordId, Selector, Snapshot, Value};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::some_of;

pub const CODE: Code = Code::warning(
    "controller-differs",
    "slurmctld enforces something other than what is stored",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Audit(check)]);

/// More records than this would bury the message.
const MAX_LISTED: usize = 10;

fn check(site: &Site) -> Vec<Finding> {
    let comparison = &site.live.comparison;
    [
        findings(site.state, comparison, true),
        unanswered(comparison),
    ]
    .concat()
}

/// Gives a note for each slurmctld that could not be compared.
pub fn unanswered(comparison: &Comparison) -> Vec<Finding> {
    let notes = comparison.failures.iter().map(|(cluster, failure)| {
        let why = format!("not checked: whether slurmctld of cluster {cluster} enforces what is stored ({failure})");
        let help = "a slurmctld that is down reads the database when it starts; if it is running, run audit later";
        Finding::new(Code::NOT_CHECKED, why).help(help)
    });
    notes.collect()
}

/// Gives one finding for all the records of a cluster that differ in the same way.
pub fn findings(state: &Snapshot, comparison: &Comparison, offers_repair: bool) -> Vec<Finding> {
    let mut alike: BTreeMap<(&Name, &Mismatch), Vec<&RecordId>> = BTreeMap::new();
    for stale in comparison.stale.iter().filter(|it| it.affects_jobs()) {
        alike
            .entry((&stale.cluster, &stale.what))
            .or_default()
            .push(&stale.id);
    }
    let findings = alike.into_iter().map(|((cluster, what), ids)| {
        let listed = some_of(ids.iter().map(|id| format!("[{id}]")), MAX_LISTED);
        let told =
            |what: String| Finding::new(CODE, format!("slurmctld of cluster {cluster} {what}"));
        let finding = match what {
            Mismatch::Missing => told(format!("lacks {listed}")),
            Mismatch::Kept => told(format!("still has the deleted {listed}")),
            Mismatch::Value { key, stored, held } => {
                let held = held
                    .as_ref()
                    .map_or(format!("no {key}"), |it| key.word(&key.display(it)));
                let instead = match stored {
                    Some((source, value)) => {
                        format!("{} has {}", source.brief(), key.display(value))
                    }
                    None => "none is stored".to_owned(),
                };
                let fix = offers_repair.then(|| repair(state, key, stored.as_ref(), &ids));
                told(format!("enforces {held}, where {instead}, for {listed}"))
                    .on(key)
                    .fix(fix.flatten())
            }
        };
        finding.help(cure(state, Some(cluster))).about(ids[0])
    });
    findings.collect()
}

/// How an admin makes slurmctld read all of the database again.
pub fn cure(state: &Snapshot, cluster: Option<&Name>) -> String {
    let other = cluster.filter(|it| state.local_cluster.as_ref() != Some(it));
    let option = other.map(|it| format!(" -M {it}")).unwrap_or_default();
    let restart = "restart slurmctld, as with systemctl restart slurmctld";
    if state.has(Quirk::KeepsCopyOnReconfigure) {
        format!("to make it read the database again, {restart}")
    } else {
        format!(
            "to make it read the database again, run scontrol{option} reconfigure, or restart slurmctld"
        )
    }
}

/// Setting a limit to the value that it has compares all below the record, and repairs it.
fn repair(
    state: &Snapshot,
    key: &Key,
    stored: Option<&(RecordId, Value)>,
    ids: &[&RecordId],
) -> Option<Fix> {
    let (holder, value) = match stored {
        Some((source, value)) => (source, key.display(value)),
        None => (common_ancestor(state, key, ids)?, "-1".to_owned()),
    };
    // A rounded value cannot be sent back.
    let is_safe = key.is_limit() && !state.get(holder)?.is_rounded(key);
    let words = Selector::of(holder).modify_words(vec![key.word(&value)]);
    is_safe.then(|| Fix::command([vec!["--yes".to_owned()], words].concat()))
}

/// The lowest record at or above all of these. A value that is not inherited is repaired on the first of them.
fn common_ancestor<'a>(state: &'a Snapshot, key: &Key, ids: &[&RecordId]) -> Option<&'a RecordId> {
    let is_above_all = |above: &&RecordId| {
        !key.attribute.row().is_inherited
            || ids
                .iter()
                .all(|id| state.lineage(id).any(|(it, _)| it == *above))
    };
    state
        .lineage(ids.first()?)
        .map(|(id, _)| id)
        .find(is_above_all)
}
