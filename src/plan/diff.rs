//! The net effect of a plan on each record.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Values;
use crate::finding::Place;
use crate::model::{Limit, Record, RecordId, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    Kept,
    Created,
    Deleted,
}

/// Who an account's limit reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descendants {
    pub follow: usize,
    /// They, or an account between, have a value of their own.
    pub keep: usize,
}

/// A change of one own value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub limit: Limit,
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// `before` is known only as Slurm rounds it.
    pub rounded: bool,
    /// Only for an account.
    pub descendants: Option<Descendants>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordDiff {
    pub id: RecordId,
    pub fate: Fate,
    pub changes: Vec<Change>,
    /// What the requests gave, whether it changes anything or not.
    pub named: Values,
    pub place: Option<Place>,
}

impl RecordDiff {
    pub fn is_change(&self) -> bool {
        self.fate != Fate::Kept || !self.changes.is_empty()
    }
}

pub fn between(
    before: &Snapshot,
    after: &Snapshot,
    touched: BTreeMap<RecordId, (Values, Option<Place>)>,
) -> Vec<RecordDiff> {
    let none = Record::default();
    let diff = |(id, (named, place)): (RecordId, (Values, Option<Place>))| {
        let (fate, old, new) = match (before.get(&id), after.get(&id)) {
            (Some(old), Some(new)) => (Fate::Kept, old, new),
            (None, Some(new)) => (Fate::Created, &none, new),
            (Some(old), None) => (Fate::Deleted, old, &none),
            (None, None) => return None,
        };
        let change = |limit: &Limit| {
            let (before, after) = (old.own.get(limit).copied(), new.own.get(limit).copied());
            let rounded = old.rounded.contains(limit);
            let descendants =
                (fate == Fate::Kept && !id.is_qos() && !id.is_user()).then(Descendants::default);
            (before != after || rounded && !new.rounded.contains(limit)).then(|| Change {
                limit: limit.clone(),
                before,
                after,
                rounded,
                descendants,
            })
        };
        let changes = old
            .own
            .keys()
            .chain(new.own.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(change)
            .collect();
        Some(RecordDiff {
            id,
            fate,
            changes,
            named,
            place,
        })
    };
    let mut diffs: Vec<RecordDiff> = touched.into_iter().filter_map(diff).collect();
    count_descendants(&mut diffs, after);
    diffs
}

fn count_descendants(diffs: &mut [RecordDiff], after: &Snapshot) {
    let is_account = |diff: &&mut RecordDiff| {
        diff.changes
            .iter()
            .any(|change| change.descendants.is_some())
    };
    let mut accounts: HashMap<&RecordId, &mut Vec<Change>> = diffs
        .iter_mut()
        .filter(is_account)
        .map(|diff| (&diff.id, &mut diff.changes))
        .collect();
    if accounts.is_empty() {
        return;
    }
    for (id, _) in after.records() {
        let mut below: Vec<&Record> = Vec::new();
        for (above, record) in after.lineage(id) {
            for change in accounts
                .get_mut(above)
                .filter(|_| above != id)
                .into_iter()
                .flat_map(|changes| changes.iter_mut())
            {
                let shielded = !change.limit.field.is_group()
                    && below
                        .iter()
                        .any(|record| record.own.contains_key(&change.limit));
                let counts = change.descendants.get_or_insert_default();
                *(if shielded {
                    &mut counts.keep
                } else {
                    &mut counts.follow
                }) += 1;
            }
            below.push(record);
        }
    }
}
