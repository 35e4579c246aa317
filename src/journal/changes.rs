use std::collections::{BTreeMap, HashSet};

use super::entry::{Entry, ValueHistory};
use super::format::{LIMITS_ONLY, OwnChange, RecordName, Renamed};
use crate::model::{Key, Name, Record, RecordId, Shape, Value};
use crate::outcome::Outcome;
use crate::plan::{Change, FormerUsage, Irreversible, Reversal, UndoKind, Update};
use crate::rules::list::not_reversible;

type Histories = BTreeMap<(RecordId, Key), ValueHistory>;

impl Entry {
    pub fn reversal(&self) -> Reversal {
        let histories = self.histories();

        let left = self.irreversible(&histories).findings(self.id);
        Reversal {
            id: self.id,
            owner: self.owner,
            overrides: self.intent.overrides.clone(),
            role: UndoKind::Undo,
            is_resumed: false,
            site: self.intent.site.clone(),
            changes: self.changes(histories),
            usage: self.former_usage(),
            left,
        }
    }

    /// An entry that only moves an end has no values and often no reason, so a listing takes them from the entry under it.
    pub fn take_repeated_from(&mut self, lower: &Entry) {
        let intent = &mut self.intent;
        let slots = intent.repeats.iter().filter_map(|it| it.slot());
        let mut wanted: HashSet<_> = slots.map(|it| (it.id.clone(), it.key().cloned())).collect();
        for (own, earlier) in [
            (&mut intent.created, &lower.intent.created),
            (&mut intent.deleted, &lower.intent.deleted),
        ] {
            own.extend(
                earlier
                    .iter()
                    .filter(|it| wanted.contains(&(it.id(), None)))
                    .cloned(),
            );
        }
        let listed =
            HashSet::<_>::from_iter(intent.changes.iter().map(|it| (it.record.id(), it.key())));
        wanted.retain(|it| !listed.contains(it));
        let is_wanted = |it: &&OwnChange| {
            [it.key(), None]
                .into_iter()
                .any(|key| wanted.contains(&(it.record.id(), key)))
        };
        intent
            .changes
            .extend(lower.intent.changes.iter().filter(is_wanted).cloned());
        if intent.reason.is_none() {
            intent.reason.clone_from(&lower.intent.reason);
        }
    }

    /// The usage that was reset or deleted, as far as the entry knows it.
    fn former_usage(&self) -> Vec<FormerUsage> {
        let kept = self
            .ending
            .as_ref()
            .map_or(&[][..], |ending| &ending.usage_kept);
        let deleted: HashSet<RecordId> = self.done(&self.intent.deleted).into_iter().collect();
        let reset: HashSet<RecordId> = self.intent.usage_reset.iter().map(RecordName::id).collect();
        let gone = self.intent.usage_before.iter().filter(|it| {
            let id = it.record.id();
            deleted.contains(&id) || reset.contains(&id) && !kept.contains(&it.cluster)
        });
        gone.map(|it| FormerUsage {
            id: it.record.id(),
            cluster: Name::new(&it.cluster),
            raw: it.raw_usage,
        })
        .collect()
    }

    /// The changes that were sent, as they were stored.
    fn changes(&self, histories: Histories) -> Vec<Change> {
        let mut updates: BTreeMap<RecordId, Vec<Update>> = BTreeMap::new();
        for (
            (id, key),
            ValueHistory {
                before,
                planned,
                mut stored,
                rounded,
                was_sent,
            },
        ) in histories
        {
            if key.shape().is_set() && key.shape() != Shape::QosList {
                stored = as_far_as_sent([&before, &planned, &stored]);
            }
            if was_sent && (stored != before || rounded) {
                updates.entry(id).or_default().push(Update {
                    key,
                    before,
                    after: stored,
                    rounded,
                });
            }
        }
        let renames = self
            .intent
            .renamed
            .iter()
            .map(|Renamed { from, to }| Change::Rename {
                from: self.spell(from),
                to: Name::as_stored(to),
            });
        let mut changes: Vec<Change> = renames.collect();
        // Format 1 has only the limits of created and deleted records.
        if self.format_version > LIMITS_ONLY {
            for id in self.done(&self.intent.created) {
                let record = record_of(updates.get(&id), |update| &update.after);
                changes.push(Change::Create(id, record.into()));
            }
            for id in self
                .done(&self.intent.deleted)
                .into_iter()
                .chain(self.lost())
            {
                let record = record_of(updates.get(&id), |update| &update.before);
                changes.push(Change::Delete(id, record.into()));
            }
        }
        for name in self.intent.created.iter().chain(&self.intent.deleted) {
            updates.remove(&name.id());
        }
        self.lost().for_each(|id| drop(updates.remove(&id)));
        changes.extend(
            updates
                .into_iter()
                .map(|(id, updates)| Change::Update(id, updates)),
        );
        changes
    }

    /// The defaults that the entry may have cleared and not put back.
    pub fn cleared_defaults(&self) -> impl Iterator<Item = Change> {
        let is_stored = Outcome::means_stored(self.outcome());
        let open = if is_stored {
            &[][..]
        } else {
            &self.intent.cleared_defaults
        };
        open.iter().filter_map(|it| {
            let key = it.key()?;
            let update = Update::new(key.clone(), it.before.as_ref()?.value(&key), None);
            Some(Change::Update(it.record.id(), vec![update]))
        })
    }

    /// The records among these that were created or deleted as planned.
    fn done(&self, records: &[RecordName]) -> Vec<RecordId> {
        let not_done: HashSet<RecordId> = self
            .differences()
            .filter(|it| it.field.is_none())
            .map(|it| it.record.id())
            .collect();
        records
            .iter()
            .map(|name| self.id_of(name))
            .filter(|id| !not_done.contains(id))
            .collect()
    }

    fn irreversible(&self, histories: &Histories) -> Irreversible {
        let intent = &self.intent;
        let unsent = self.ending.as_ref().map_or(&[][..], |it| &it.unsent);
        let unplanned = histories.iter().filter(|(_, history)| !history.was_sent);
        let has_capitals = |history: &ValueHistory| matches!(&history.before, Some(Value::Text(text)) if text.contains(|c: char| c.is_ascii_uppercase()));
        let capitals = histories.iter().find(|(_, history)| has_capitals(history));
        let mut lost = Irreversible {
            sent_unchecked: Vec::from_iter(
                intent
                    .unchecked
                    .iter()
                    .filter(|it| !unsent.contains(it))
                    .cloned(),
            ),
            unplanned: unplanned.map(|(place, _)| place.clone()).collect(),
            unknown_values: intent
                .changes
                .iter()
                .filter(|it| it.key().is_none())
                .count(),
            capitals: capitals.map(|(place, _)| place.clone()),
            ..Irreversible::default()
        };
        // Where the amount is known, the undo itself says what it can do about it.
        if intent.usage_before.is_empty() {
            lost.usage_reset = intent.usage_reset.iter().map(RecordName::id).collect();
        }
        let deletes_usage = intent
            .deleted
            .iter()
            .any(|it| it.id().kind().holds_limits());
        if self.format_version == LIMITS_ONLY {
            lost.created_in_format_1 = self.done(&intent.created);
            lost.deleted_in_format_1 = self.done(&intent.deleted);
        } else if deletes_usage && intent.usage_before.is_empty() {
            lost.usage_deleted = Some(
                self.findings()
                    .any(|it| it.code == not_reversible::CODE.name),
            );
        }
        lost
    }
}

/// Returns a stored set with only those of its changes that were planned. The others are not the entry's work.
fn as_far_as_sent(sets: [&Option<Value>; 3]) -> Option<Value> {
    let [before, planned, stored] = sets.map(|it| Value::members(it.as_ref()));
    let sent = before ^ planned;
    Value::set(&(before - &sent) | &(stored & &sent))
}

/// Builds a record from one side of each update.
fn record_of(updates: Option<&Vec<Update>>, side: fn(&Update) -> &Option<Value>) -> Record {
    let mut record = Record::default();
    for update in updates.into_iter().flatten() {
        record.set(&update.key, side(update).clone());
        record
            .rounded
            .extend(update.rounded.then(|| update.key.clone()));
    }
    record
}
