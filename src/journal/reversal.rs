//! What of an entry can be undone.

use std::collections::{BTreeMap, HashSet};

use super::entry::{Entry, Trace};
use super::format::{LIMITS_ONLY, RecordName, Renamed};
use crate::finding::{Code, Finding};
use crate::model::{Key, Name, Record, RecordId, Shape, Value};
use crate::outcome::Outcome;
use crate::plan::{Change, FormerUsage, Reversal, Role, Update};
use crate::text::{counted, some_of};

type Traces = BTreeMap<(RecordId, Key), Trace>;

impl Entry {
    pub fn reversal(&self) -> Reversal {
        let traces = self.traces();

        let mut left: Vec<Finding> = (self.not_reverted(&traces).into_iter())
            .map(|why| Finding::new(Code::NotReverted, why))
            .collect();
        left.extend(self.lost_for_good(&traces));
        Reversal {
            id: self.id,
            role: Role::Undo,
            is_resumed: false,
            site: self.intent.site.clone(),
            changes: self.changes(traces),
            usage: self.former_usage(),
            left,
        }
    }

    /// The usage that went, as far as the entry knows it.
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

    /// What was sent, as it was stored.
    fn changes(&self, traces: Traces) -> Vec<Change> {
        let mut updates: BTreeMap<RecordId, Vec<Update>> = BTreeMap::new();
        for (
            (id, key),
            Trace {
                before,
                planned,
                mut stored,
                rounded,
                was_sent,
            },
        ) in traces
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
        // Format 1 has only the limits of such records.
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

    /// The defaults that it may have cleared and not put back.
    pub(super) fn lifts(&self) -> impl Iterator<Item = Change> {
        let lifted = self.intent.lifted.iter();
        let open = lifted.filter(|_| self.outcome() != Outcome::Stored.name());
        open.filter_map(|it| {
            let key = it.key()?;
            let update = Update {
                before: it.before.as_ref()?.value(&key),
                after: None,
                rounded: false,
                key,
            };
            Some(Change::Update(it.record.id(), vec![update]))
        })
    }

    /// Those of the records that were created or deleted as planned.
    fn done(&self, records: &[RecordName]) -> Vec<RecordId> {
        let not_done: HashSet<RecordId> = self
            .deviations()
            .filter(|it| it.field.is_none())
            .map(|it| it.record.id())
            .collect();
        records
            .iter()
            .map(|name| self.id_of(name))
            .filter(|id| !not_done.contains(id))
            .collect()
    }

    fn not_reverted(&self, traces: &Traces) -> Vec<String> {
        let mut left = Vec::new();
        if self.format_version == LIMITS_ONLY {
            if let Some((count, listed)) = listed(&self.done(&self.intent.created)) {
                left.push(format!("undo does not delete the {count} that the change created, nor clear limits there: {listed}"));
            }
            if let Some((count, listed)) = listed(&self.done(&self.intent.deleted)) {
                left.push(format!(
                    "undo does not bring back the {count} that the change deleted: {listed}"
                ));
            }
        }
        let unsent = self
            .ending
            .as_ref()
            .map_or(&[][..], |ending| &ending.unsent);
        let sent = some_of(
            self.intent
                .unchecked
                .iter()
                .filter(|what| !unsent.contains(what)),
            5,
        );
        if !sent.is_empty() {
            left.push(format!(
                "undo cannot revert what was sent unchecked: {sent}"
            ));
        }
        let strays = traces.iter().filter(|(_, trace)| !trace.was_sent);
        let strays = some_of(strays.map(|((id, key), _)| format!("[{key} of {id}]")), 5);
        if !strays.is_empty() {
            left.push(format!("undo leaves what changed meanwhile and was not sent; history {} has the old values: {strays}", self.id));
        }
        let unknown = self
            .intent
            .changes
            .iter()
            .filter(|change| change.key().is_none())
            .count();
        if unknown > 0 {
            left.push(format!(
                "undo skips {} of a kind that this release does not know",
                counted(unknown, "value")
            ));
        }
        // Where the amount is known, the undo itself says what it can do about it.
        let unmeasured = if self.intent.usage_before.is_empty() {
            &self.intent.usage_reset[..]
        } else {
            &[]
        };
        if let Some((_, listed)) = listed(&Vec::from_iter(unmeasured.iter().map(RecordName::id))) {
            left.push(format!(
                "undo cannot bring back the usage that was reset: {listed}"
            ));
        }
        left
    }

    /// What no command of sacctmgr brings back.
    fn lost_for_good(&self, traces: &Traces) -> Vec<Finding> {
        let mut findings = Vec::new();
        let had_usage = self
            .remarks()
            .any(|remark| remark.code == Code::NotReversible.name());
        let deleted = self
            .intent
            .deleted
            .iter()
            .filter(|name| name.id().kind().holds_limits());
        if self.format_version > LIMITS_ONLY
            && deleted.count() > 0
            && self.intent.usage_before.is_empty()
        {
            let finding = Finding::new(
                Code::NotReverted,
                "undo cannot bring back usage: what was deleted starts again at 0",
            );
            findings.push(if had_usage {
                finding
            } else {
                finding.into_note()
            });
        }
        let with_capitals = traces.iter().find(|(_, trace)| {
            matches!(&trace.before, Some(Value::Text(text)) if text.bytes().any(|byte| byte.is_ascii_uppercase()))
        });
        if let Some(((id, key), _)) = with_capitals {
            let why =
                format!("the {key} of {id} comes back in lower case, as sacctmgr writes all text");
            findings.push(Finding::new(Code::NotReverted, why).into_note());
        }
        findings
    }
}

/// A stored set, with only those of its changes that were planned. The others are not the entry's work.
fn as_far_as_sent(sets: [&Option<Value>; 3]) -> Option<Value> {
    let [before, planned, stored] = sets.map(|it| Value::members(it.as_ref()));
    let sent = before ^ planned;
    Value::set(&(before - &sent) | &(stored & &sent))
}

/// With one side of each update.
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

/// How many they are, and which.
fn listed(ids: &[RecordId]) -> Option<(String, String)> {
    let listed = some_of(ids.iter().map(|id| format!("[{id}]")), 5);
    (!ids.is_empty()).then(|| (counted(ids.len(), "record"), listed))
}
