//! All that the diff shows of one record, so that records that look alike can share it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::{InForce, Key, RecordId, Tres};
use crate::plan::{Descendants, Effect, Existence, Plan, RecordDiff, Update};
use crate::text::counted;

pub const NO_LIMIT: &str = "no limit";

#[derive(PartialEq, Eq, Hash)]
pub struct Picture {
    pub existence: Existence,
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Row {
    pub key: Key,
    pub now: String,
    pub after: String,
    pub remark: Remark,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Remark {
    /// The limit stands there only for comparison.
    Same,
    New,
    Cleared,
    Lower,
    Higher,
    /// The inherited value becomes an own one.
    Pinned,
    /// And the other way round.
    Inherited,
    /// It was known only as Slurm rounds it.
    Exact,
    Deleted,
}

impl Remark {
    pub fn word(self) -> &'static str {
        match self {
            Self::Same => "",
            Self::New => "new",
            Self::Cleared => "cleared",
            Self::Lower => "lower",
            Self::Higher => "higher",
            Self::Pinned => "pinned",
            Self::Inherited => "inherited",
            Self::Exact => "exact",
            Self::Deleted => "deleted",
        }
    }

    fn of(effect: &Effect, update: Option<&Update>, existence: Existence) -> Self {
        if existence == Existence::Deleted {
            return Self::Deleted;
        }
        let (before, after) = match (effect.before, effect.after) {
            (None, None) => return Self::Same,
            (None, Some(_)) if existence == Existence::Created && update.is_none() => {
                return Self::Same;
            }
            (None, Some(_)) => return Self::New,
            (Some(_), None) => return Self::Cleared,
            (Some(before), Some(after)) => (before.amount(), after.amount()),
        };
        match (after.cmp(&before), update) {
            (Ordering::Less, _) => Self::Lower,
            (Ordering::Greater, _) => Self::Higher,
            (Ordering::Equal, None) => Self::Same,
            (Ordering::Equal, Some(Update { before: None, .. })) => Self::Pinned,
            (Ordering::Equal, Some(Update { after: None, .. })) => Self::Inherited,
            (Ordering::Equal, Some(_)) => Self::Exact,
        }
    }
}

impl Picture {
    pub fn of(
        plan: &Plan,
        diff: &RecordDiff,
        descendants: Option<&HashMap<Key, Descendants>>,
    ) -> Self {
        let mut rows = Vec::new();
        let mut notes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for key in keys_to_show(plan, diff) {
            let effect = plan.effect(diff.id, &key);
            let row = Row::of(plan, diff, &effect);
            let mut of_key = Vec::new();
            if let (Remark::Pinned, Some(now)) = (row.remark, effect.before) {
                of_key.push(format!(
                    "becomes an own value, and no longer follows {}",
                    now.source.name()
                ));
            }
            of_key.extend(descendants.and_then(|all| reach(&key, *all.get(&key)?)));
            for note in of_key {
                notes.entry(note).or_default().push(key.to_string());
            }
            rows.push(row);
        }
        let notes = notes
            .into_iter()
            .map(|(note, keys)| format!("{}: {note}.", keys.join(", ")));
        Self {
            existence: diff.existence,
            rows,
            notes: notes.collect(),
        }
    }
}

/// A GPU limit stands with the generic one and those of the other types.
fn keys_to_show(plan: &Plan, diff: &RecordDiff) -> BTreeSet<Key> {
    let updated = diff.updates.iter().map(|update| &update.key);
    let mut keys: BTreeSet<Key> = updated.clone().chain(diff.named.keys()).cloned().collect();
    if diff.existence == Existence::Deleted {
        return keys;
    }
    for attribute in updated.filter(|key| key.is_gpu()).map(|key| key.attribute) {
        keys.insert(Key::of_tres(attribute, Tres::GPU));
        for state in [&plan.before, &plan.after] {
            keys.extend(
                state
                    .keys_in_force(diff.id, attribute)
                    .into_iter()
                    .filter(|key| key.is_gpu())
                    .cloned(),
            );
        }
    }
    keys
}

fn reach(key: &Key, Descendants { follow, keep }: Descendants) -> Option<String> {
    if follow + keep == 0 {
        return None;
    }
    let descendants = counted(follow, "descendant");
    if key.attribute.is_group() {
        return Some(format!("shared by {descendants}"));
    }
    let follows = if follow == 1 { "follows" } else { "follow" };
    let keeps = if keep == 1 { "keeps its" } else { "keep their" };
    Some(format!("{descendants} {follows}, {keep} {keeps} own value"))
}

impl Row {
    fn of(plan: &Plan, diff: &RecordDiff, effect: &Effect) -> Self {
        let Effect { key, before, after } = effect;
        let update = diff.updates.iter().find(|update| update.key == *key);
        let remark = Remark::of(effect, update, diff.existence);
        let mut row = Self {
            key: key.clone(),
            now: cell(*before, diff.id),
            after: cell(*after, diff.id),
            remark,
        };
        // The source is given once.
        if let Some(same) = after.filter(|after| Some(after) == before.as_ref()) {
            row.after = key.display(same.value);
        }
        if before
            .and_then(|now| plan.before.get(now.source))
            .is_some_and(|record| record.is_rounded(key))
        {
            row.now.insert_str(0, "about ");
            if remark == Remark::Same {
                row.after.insert_str(0, "about ");
            }
        }
        match diff.existence {
            Existence::Kept => {}
            Existence::Created => row.now.clear(),
            Existence::Deleted => row.after.clear(),
        }
        row
    }
}

fn cell(limit: Option<InForce>, id: &RecordId) -> String {
    match limit {
        None => NO_LIMIT.to_owned(),
        Some(InForce { source, key, value }) if source == id => key.display(value),
        Some(InForce { source, key, value }) => {
            format!("{} (from {})", key.display(value), source.name())
        }
    }
}
