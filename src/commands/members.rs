//! `members ACCOUNT FILE` reads the roster, and finds out what only the queue and the history know of its users.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;

use anyhow::Result;

use super::subtree::{Bare, conditions};
use super::{change, history};
use crate::cli::Invocation;
use crate::history::{Event, Filter, LoggedChange};
use crate::input::Roster;
use crate::journal::Entry;
use crate::model::{AssocId, Key, Kind, RecordId, Scope, Value};
use crate::outcome::{Outcome, Stop};
use crate::plan::Source;
use crate::slurm::ActivityQuery;

/// `words` are the account and the conditions.
pub fn run(invocation: &Invocation, words: &[String], file: &OsStr) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let (cluster, account) = conditions("members", Bare::Account, words)?;
    let (name, bytes) = (change::name_of(file), change::read(invocation, file)?);
    let mut roster = change::parsed(
        invocation,
        Roster::read(&name, &bytes, account, invocation.flags.column.as_deref()),
    )?;
    (roster.clusters, roster.prunes) = (Vec::from_iter(cluster), invocation.flags.prune);
    if roster.prunes {
        roster.busy = busy_users(invocation, &roster)?;
    }
    // Without the history no block is known to be ours, and so each one stays.
    roster.blocks = blocks(invocation, &roster).unwrap_or_default();
    Ok(change::run(invocation, &Source::Roster(roster)))
}

/// A cluster whose slurmctld does not answer adds nobody. Slurm itself then refuses to delete a user who has jobs.
fn busy_users(invocation: &Invocation, roster: &Roster) -> Result<BTreeSet<AssocId>> {
    let slurm = invocation.slurm()?.with_safety_timeout();
    let mut scope = Scope::default();
    scope.kinds.insert(Kind::Cluster);
    let site = slurm
        .snapshot(&scope)?
        .with_local(slurm.controller(false).as_ref().ok());
    let mut busy = BTreeSet::new();
    for cluster in site
        .controlled_clusters()
        .into_iter()
        .filter(|it| roster.clusters.is_empty() || roster.clusters.contains(it))
    {
        let account = AssocId::of_account(cluster, &roster.account);
        let queue = slurm
            .on_cluster(cluster, &site)
            .activity(&ActivityQuery::of_jobs_in(&roster.account));
        busy.extend(
            queue
                .unwrap_or_default()
                .jobs
                .iter()
                .map(|job| account.with_user(&job.user)),
        );
    }
    Ok(busy)
}

/// Finds the blocks on the roster's users that a roster has set, and that nobody has set again since.
fn blocks(invocation: &Invocation, roster: &Roster) -> Result<Vec<(RecordId, Key, Option<Value>)>> {
    let contents = invocation.journal()?.read()?;
    let mut filter = Filter::default();
    for entry in contents.newest_first() {
        let entry = entry?;
        let blocked = entry
            .intent
            .is_roster
            .then(|| blocks_of(&entry))
            .into_iter()
            .flatten();
        let assocs = blocked.filter_map(|(id, ..)| {
            id.assoc()
                .filter(|it| it.account == roster.account)
                .map(|it| it.user.clone())
        });
        filter
            .users
            .extend(assocs.filter(|user| roster.logins.contains(user)));
    }
    if filter.users.is_empty() {
        return Ok(Vec::new());
    }
    filter.accounts.insert(roster.account.clone());
    let (mut latest, mut undone) = (HashMap::new(), HashSet::new());
    for event in history::events(invocation, &contents, filter, &mut Vec::new())?
        .iter()
        .rev()
    {
        match event {
            Event::Entry(entry)
                if undone.contains(&entry.id) || entry.outcome() == Outcome::Failed.name() => {}
            Event::Entry(entry) => match entry.intent.undoes.or(entry.intent.expires) {
                // What an undo brings back is still the work of the entry that first set it.
                Some(id) => drop(undone.insert(id)),
                None => {
                    let is_ours = entry.intent.is_roster && entry.owner.uid().is_some();
                    for (id, key, former) in blocks_of(entry) {
                        latest.entry((id, key)).or_insert(is_ours.then_some(former));
                    }
                }
            },
            Event::Plain(write) => {
                for change in &write.changes {
                    if let LoggedChange::Value { key, .. } = &change.what {
                        latest
                            .entry((change.id.clone(), key.clone()))
                            .or_insert(None);
                    }
                }
            }
        }
    }
    let mut blocks = Vec::from_iter(
        latest
            .into_iter()
            .filter_map(|((id, key), former)| Some((id, key, former?))),
    );
    blocks.sort();
    Ok(blocks)
}

/// The limits on submitted jobs that the entry has set to 0, each with the own value before it.
fn blocks_of(entry: &Entry) -> Vec<(RecordId, Key, Option<Value>)> {
    let histories = entry.histories().into_iter();
    let zeros = histories.filter(|((_, key), it)| {
        key.attribute.counts_submitted_jobs() && it.stored == Some(Value::Number(0))
    });
    Vec::from_iter(zeros.map(|((id, key), it)| (id, key, it.before)))
}
