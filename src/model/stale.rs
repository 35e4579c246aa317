//! slurmctld enforces its own copy of the records. This file finds where that copy differs from the database.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::attribute::Attribute::{MaxTRESMins, Priority};
use super::id::{AssocId, RecordId};
use super::inheritance::{RecordRef, binding};
use super::key::Key;
use super::name::Name;
use super::record::Record;
use super::snapshot::Snapshot;
use super::tres::{MAX_TRES, Tres};
use super::value::Value;

/// What one slurmctld showed of its records. Each association there has its inherited values filled in.
#[derive(Debug, Default)]
pub struct ControllerCopy {
    pub records: HashMap<RecordId, Record>,
    /// The TRES that this slurmctld knows. It drops the limits on all others.
    pub tres: BTreeSet<Tres>,
}

/// A record or a value that one cluster's slurmctld does not hold as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stale {
    pub cluster: Name,
    pub id: RecordId,
    pub what: Mismatch,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mismatch {
    /// The record is stored, and slurmctld lacks it.
    Missing,
    /// The record is deleted, and slurmctld still has it.
    Kept,
    Value {
        key: Key,
        /// The value that the database implies, with the record that has it as its own.
        stored: Option<(RecordId, Value)>,
        held: Option<Value>,
    },
}

/// What came of comparing some records with each slurmctld that has them.
#[derive(Debug, Default)]
pub struct Comparison {
    pub stale: Vec<Stale>,
    /// The TRES that each slurmctld knows, for those that answered.
    pub answered: BTreeMap<Name, BTreeSet<Tres>>,
    /// Why each of the others did not answer.
    pub failures: BTreeMap<Name, String>,
    /// Whether a record could not be compared in full, mostly because PrivateData hides it or the accounts above it.
    pub is_partial: bool,
}

impl Stale {
    pub fn key(&self) -> Option<&Key> {
        match &self.what {
            Mismatch::Value { key, .. } => Some(key),
            Mismatch::Missing | Mismatch::Kept => None,
        }
    }

    /// Whether the difference can decide on a job. Of the inherited values, slurmctld looks only at those
    /// of users, but for MaxTRESMins, at which it also ends the jobs under an account.
    pub fn affects_jobs(&self) -> bool {
        let is_only_handed_down = self
            .key()
            .is_some_and(|key| key.attribute.row().is_inherited && key.attribute != MaxTRESMins);
        !(self.id.is_account_assoc() && is_only_handed_down)
    }
}

impl Comparison {
    /// Compares these records of `state` with the copy of one cluster's slurmctld.
    pub fn add(
        &mut self,
        cluster: &Name,
        state: &Snapshot,
        ids: &[&RecordId],
        copy: ControllerCopy,
    ) {
        // Only a caller from whom nothing is hidden is shown the account root.
        let sees_all = copy.records.contains_key(&AssocId::root(cluster).into());
        for &id in ids {
            let found = match (state.get(id), copy.records.get(id)) {
                (Some(record), _) if record.hidden => continue,
                (Some(_), Some(held)) => self.of_values(state, id, held, &copy.tres),
                (None, Some(_)) => vec![Mismatch::Kept],
                (_, None) if !sees_all && !id.is_qos() => {
                    self.is_partial = true;
                    continue;
                }
                (Some(_), None) => vec![Mismatch::Missing],
                (None, None) => continue,
            };
            self.stale.extend(found.into_iter().map(|what| Stale {
                cluster: cluster.clone(),
                id: id.clone(),
                what,
            }));
        }
        self.answered.insert(cluster.clone(), copy.tres);
    }

    fn of_values(
        &mut self,
        state: &Snapshot,
        id: &RecordId,
        held: &Record,
        known: &BTreeSet<Tres>,
    ) -> Vec<Mismatch> {
        let lineage: Vec<RecordRef> = state.lineage(id).filter(|(_, it)| !it.hidden).collect();
        let hides_ancestors = state.hides_ancestors(id);
        self.is_partial |= hides_ancestors;
        // slurmctld shows what the percentages of a Relative QOS come to.
        let is_relative = lineage[0].1.has_qos_flag("Relative");
        let is_comparable = |key: &&Key| {
            key.attribute.is_shown_by_controller()
                && state.scope.has(key.attribute)
                && (key.tres()).is_none_or(|tres| !is_relative && known.contains(tres))
        };
        let stored_keys = lineage.iter().flat_map(|(_, record)| record.own.keys());
        let keys: BTreeSet<&Key> = (stored_keys.chain(held.own.keys()))
            .filter(is_comparable)
            .collect();
        let differing = keys.into_iter().filter_map(|key| {
            let inherits = key.attribute.row().is_inherited;
            let holders = lineage.iter().take(if inherits { usize::MAX } else { 1 });
            let stored = binding(holders.copied(), key.attribute, key.item()).next();
            let is_rounded = stored.is_some_and(|it| {
                (state.get(it.source)).is_some_and(|source| source.is_rounded(key))
            });
            let is_unknown = inherits && hides_ancestors && stored.is_none();
            let held = held.own.get(key);
            let agrees = is_unknown || agree(key, stored.map(|it| it.value), held, is_rounded);
            (!agrees).then(|| Mismatch::Value {
                key: key.clone(),
                stored: stored.map(|it| (it.source.clone(), it.value.clone())),
                held: held.cloned(),
            })
        });
        differing.collect()
    }
}

fn agree(key: &Key, stored: Option<&Value>, held: Option<&Value>, is_rounded: bool) -> bool {
    match [stored, held].map(Value::amount) {
        // A negative number that wrapped around limits nothing, however it is shown.
        [Some(stored), held] if stored > MAX_TRES => held.is_none_or(|it| it > MAX_TRES),
        // `show` keeps two decimals of a number that is at least 1.
        [Some(stored), Some(held)] if is_rounded => stored.abs_diff(held) <= stored / 100,
        // slurmctld shows the priority 0 for an association that has none.
        [stored, held] if key.attribute == Priority => stored.unwrap_or(0) == held.unwrap_or(0),
        _ => key.is_same(stored, held),
    }
}
