//! Makes a report agree with slurmctld, where that does not hold what is stored.

use std::collections::BTreeSet;

use crate::finding::Finding;
use crate::model::{
    Comparison, Key, Live, Mismatch, Quirk, RecordId, Scope, Selector, Snapshot, Stale,
};
use crate::rules::list::controller_differs;
use crate::slurm::Slurm;

/// Compares the records that a report shows, and notes the differences in `live`. `is_shown` picks the limits.
/// `accounts` are shown for their users, so a limit of theirs holds only if slurmctld has it for all who inherit it.
pub fn compare(
    slurm: &Slurm,
    state: &Snapshot,
    live: &mut Live,
    records: &BTreeSet<&RecordId>,
    accounts: &BTreeSet<RecordId>,
    is_shown: impl Fn(&Key) -> bool,
) -> Vec<Finding> {
    if live.controller.is_none() {
        return Vec::new();
    }
    let with_users = with_users(slurm, state, accounts);
    let state = with_users.as_ref().unwrap_or(state);
    let below = state.at_or_below(accounts);
    let mut comparison =
        slurm.compare_for_report(state, &records.iter().copied().chain(below).collect());
    comparison.stale.retain(|it| it.key().is_none_or(&is_shown));
    let mut findings = controller_differs::findings(state, &comparison, true);
    findings.extend(controller_differs::unanswered(&comparison));
    let of_accounts = not_handed_down(state, &comparison, accounts);
    comparison.stale.retain(|it| records.contains(&it.id));
    comparison.stale.extend(of_accounts);
    live.comparison = comparison;
    findings
}

/// Reads the users under the accounts too, if they may differ. That takes long on a large site, and where
/// slurmdbd passes a value on to all below, users differ only together with the copy of their account.
fn with_users(slurm: &Slurm, state: &Snapshot, accounts: &BTreeSet<RecordId>) -> Option<Snapshot> {
    let below = BTreeSet::from_iter(state.at_or_below(accounts));
    let has_sub_accounts = below.iter().any(|id| {
        id.is_account_assoc()
            && state
                .lineage(id)
                .skip(1)
                .any(|(it, _)| accounts.contains(it))
    });
    let may_differ = has_sub_accounts && state.has(Quirk::ReachesOnlyChildren)
        || !slurm.compare(state, &below).stale.is_empty();
    let mut scope: Scope = state.scope.clone();
    accounts
        .iter()
        .for_each(|id| scope.add_selector(&Selector::of(id)));
    let mut wider = may_differ.then(|| slurm.snapshot(&scope))?.ok()?;
    wider.local_cluster.clone_from(&state.local_cluster);
    Some(wider)
}

/// The limits of these accounts that slurmctld lacks for somebody who inherits them.
fn not_handed_down(
    state: &Snapshot,
    comparison: &Comparison,
    accounts: &BTreeSet<RecordId>,
) -> Vec<Stale> {
    let mut found = BTreeSet::new();
    for Stale { cluster, id, what } in &comparison.stale {
        let Mismatch::Value {
            key,
            stored: Some((source, _)),
            ..
        } = what
        else {
            continue;
        };
        let above = state
            .lineage(id)
            .skip(1)
            .map(|(id, _)| id)
            .filter(|it| accounts.contains(it));
        let heirs = above.filter(|it| {
            state
                .in_force(it, key)
                .is_some_and(|it| it.source == source)
        });
        found.extend(heirs.map(|account| (cluster, account, key)));
    }
    let stale = found.into_iter().map(|(cluster, id, key)| Stale {
        cluster: cluster.clone(),
        id: id.clone(),
        what: Mismatch::Value {
            key: key.clone(),
            stored: None,
            held: None,
        },
    });
    stale.collect()
}
