//! What of an entry can be undone.

use std::collections::{BTreeMap, HashSet};

use super::entry::Entry;
use super::format::RecordName;
use crate::finding::{Code, Finding};
use crate::model::{Key, RecordId, Value};
use crate::plan::{Change, Reversal, Update};
use crate::text::{counted, some_of};

impl Entry {
    pub fn reversal(&self) -> Reversal {
        Reversal {
            id: self.id,
            site: self.intent.site.clone(),
            changes: self.stored_updates(),
            left: self
                .not_reverted()
                .into_iter()
                .map(|why| Finding::new(Code::NotReverted, why))
                .collect(),
        }
    }

    /// Of the records that were there before the entry, and after it.
    fn stored_updates(&self) -> Vec<Change> {
        let came_or_went: HashSet<RecordId> = self
            .intent
            .created
            .iter()
            .chain(&self.intent.deleted)
            .map(RecordName::id)
            .collect();
        let sent = self.sent();
        let mut records: BTreeMap<RecordId, Vec<Update>> = BTreeMap::new();
        for ((id, key), trace) in self
            .traces()
            .into_iter()
            .filter(|(limit, _)| sent.contains(limit))
        {
            if !came_or_went.contains(&id) && (trace.stored != trace.before || trace.rounded) {
                let (before, after) = (
                    trace.before.map(Value::Number),
                    trace.stored.map(Value::Number),
                );
                records.entry(id).or_default().push(Update {
                    key,
                    before,
                    after,
                    rounded: trace.rounded,
                });
            }
        }
        records
            .into_iter()
            .map(|(id, updates)| Change::Update(id, updates))
            .collect()
    }

    /// The limits that the entry set out to change.
    fn sent(&self) -> HashSet<(RecordId, Key)> {
        let changes = self.intent.changes.iter();
        changes
            .filter_map(|change| Some((change.record.id(), change.key()?)))
            .collect()
    }

    /// What else the read-back found changed. It may be somebody else's work.
    fn strays(&self) -> Vec<String> {
        let sent = self.sent();
        self.deviations()
            .filter_map(|it| Some((it.record.id(), it.key()?)))
            .filter(|limit| !sent.contains(limit))
            .map(|(id, key)| format!("[{key} of {id}]"))
            .collect()
    }

    fn not_reverted(&self) -> Vec<String> {
        let mut left = Vec::new();
        if let Some((count, listed)) = self.done(&self.intent.created) {
            left.push(format!("undo does not delete the {count} that the change created, nor clear limits there: {listed}"));
        }
        if let Some((count, listed)) = self.done(&self.intent.deleted) {
            left.push(format!(
                "undo does not bring back the {count} that the change deleted: {listed}"
            ));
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
            left.push(format!("undo reverts only limits, not: {sent}"));
        }
        let strays = self.strays();
        if !strays.is_empty() {
            left.push(format!(
                "undo leaves what changed meanwhile and was not sent; history {} has the old values: {}",
                self.id,
                some_of(&strays, 5)
            ));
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
                counted(unknown, "limit")
            ));
        }
        left
    }

    /// How many of these records were created or deleted as planned, and which.
    fn done(&self, records: &[RecordName]) -> Option<(String, String)> {
        let not_done: HashSet<RecordId> = self
            .deviations()
            .filter(|it| it.field.is_none())
            .map(|it| it.record.id())
            .collect();
        let done = records
            .iter()
            .map(RecordName::id)
            .filter(|id| !not_done.contains(id));
        let done: Vec<String> = done.map(|id| format!("[{id}]")).collect();
        (!done.is_empty()).then(|| (counted(done.len(), "record"), some_of(&done, 5)))
    }
}
