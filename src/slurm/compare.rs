//! Reads slurmctld's copy of some records on each cluster, and compares it with a snapshot.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::assoc_mgr;
use super::client::Slurm;
use super::conditions;
use super::join::{Read, join_all};
use crate::model::{Comparison, ControllerCopy, Name, Names, RecordId, Snapshot, Stale};

/// slurmctld hears of a write a moment after it is stored, so each look at it waits a little longer.
pub const PAUSES: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_millis(10),
    Duration::from_millis(40),
    Duration::from_millis(150),
    Duration::from_millis(500),
    Duration::from_millis(1500),
];
/// One question is for about so many associations at most, so that slurmctld is not held up for long by its answer.
const MAX_ASSOCS: usize = 5000;
/// slurmctld compares each of its associations with each name in a question.
const MAX_ACCOUNTS: usize = 100;
/// With more users than this, asking for all users of the accounts is as fast.
const MAX_USERS: usize = 100;

impl Slurm {
    /// Compares the records with each slurmctld that has them. A cluster that never registered has none.
    pub fn compare(&self, state: &Snapshot, ids: &BTreeSet<&RecordId>) -> Comparison {
        // scontrol cannot be asked for a name that holds its own syntax, and it prints a line end in a name as it is.
        let can_ask = |id: &RecordId| {
            id.assoc().is_none_or(|it| it.account.is_addressable())
                && id.names().iter().flatten().all(|name| !name.contains('\n'))
        };
        let by_cluster = state.controlled_clusters().into_iter().map(|cluster| {
            let held = ids
                .iter()
                .filter(|id| id.is_held_on(cluster) && can_ask(id));
            (cluster, Vec::from_iter(held.copied()))
        });
        let by_cluster = Vec::from_iter(by_cluster.filter(|(_, ids)| !ids.is_empty()));
        let reads = by_cluster.iter().map(|(cluster, ids)| -> Read<_> {
            Box::new(|| Ok(self.on_cluster(cluster, state).copy_of(ids)))
        });
        let mut copies = join_all(reads.collect()).unwrap_or_default().into_iter();
        let mut comparison = Comparison {
            is_partial: !ids.iter().all(|id| can_ask(id)),
            ..Comparison::default()
        };
        for (cluster, ids) in &by_cluster {
            let read_now = || self.on_cluster(cluster, state).copy_of(ids);
            match copies.next().unwrap_or_else(read_now) {
                Ok(copy) => comparison.add(cluster, state, ids, copy),
                Err(error) => {
                    drop((comparison.failures).insert((*cluster).clone(), format!("{error:#}")))
                }
            }
        }
        comparison
    }

    /// Compares again and again, since slurmctld may not have heard of a write yet.
    pub fn compare_until(
        &self,
        state: &Snapshot,
        ids: &BTreeSet<&RecordId>,
        is_settled: impl Fn(&Comparison) -> bool,
    ) -> Comparison {
        let mut comparison = Comparison::default();
        for pause in PAUSES {
            thread::sleep(pause);
            comparison = self.compare(state, ids);
            if is_settled(&comparison) {
                break;
            }
        }
        comparison
    }

    /// Compares for a report, which gives only the differences that decide on jobs. Somebody's write may be on its
    /// way, so a difference counts only if a second look finds it too.
    pub fn compare_for_report(&self, state: &Snapshot, ids: &BTreeSet<&RecordId>) -> Comparison {
        let mut comparison = self.compare(state, ids);
        comparison.stale.retain(Stale::affects_jobs);
        if !comparison.stale.is_empty() {
            thread::sleep(PAUSES[3]);
            let mut again =
                self.compare(state, &comparison.stale.iter().map(|it| &it.id).collect());
            again.stale.retain(Stale::affects_jobs);
            comparison.stale = again.stale;
            comparison.failures.extend(again.failures);
        }
        comparison
    }

    fn copy_of(&self, ids: &[&RecordId]) -> Result<ControllerCopy> {
        let mut copy = ControllerCopy::default();
        let mut ask = |conditions: &[&str]| -> Result<()> {
            let text = self.ask_scontrol(&[&["show", "assoc_mgr"], conditions].concat())?;
            assoc_mgr::add_to_copy(&text, &mut copy);
            Ok(())
        };
        if ids.iter().any(|id| id.is_qos()) {
            ask(&["flags=qos"])?;
        }
        let assocs = Vec::from_iter(ids.iter().filter_map(|id| id.assoc()));
        let by_account = Vec::from_iter(assocs.chunk_by(|one, next| one.account == next.account));
        let accounts_at_once = MAX_ASSOCS * by_account.len() / assocs.len().max(1);
        for part in by_account.chunks(accounts_at_once.clamp(1, MAX_ACCOUNTS)) {
            let assocs = part.iter().copied().flatten();
            let mut accounts = Names::from_iter(assocs.clone().map(|it| it.account.clone()));
            let mut users =
                Names::from_iter(assocs.filter(|it| it.is_user()).map(|it| it.user.clone()));
            // The row of the account root shows that nothing is hidden. Any user's name keeps the rows of
            // accounts, and leaves out those of their other users.
            accounts.insert(Name::root());
            users.extend(users.is_empty().then(Name::root));
            if users.len() > MAX_USERS || !users.iter().all(Name::is_addressable) {
                users.clear();
            }
            let lists = [
                conditions::list("accounts", &accounts),
                conditions::list("users", &users),
            ];
            let lists = lists.iter().flatten().map(String::as_str);
            ask(&Vec::from_iter(["flags=assoc"].into_iter().chain(lists)))?;
        }
        Ok(copy)
    }
}
