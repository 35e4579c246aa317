//! The edits of one request, laid over a state that stays as it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::finding::Finding;
use crate::model::{Key, Record, RecordId, Settings, Snapshot};
use crate::plan::call::Call;
use crate::plan::change::Change;
use crate::plan::manner::Manner;

/// What one request comes to.
#[derive(Debug, Default)]
pub struct Step {
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// The limits that it gives, whether that changes them or not.
    pub named: BTreeMap<RecordId, Settings>,
    /// The values that it gives and that are not limits, whether that changes them or not.
    pub given: Vec<(RecordId, Key)>,
    /// Values that an `add` leaves as they are on records that exist. A later line may set them.
    pub unset: Option<Unset>,
    /// The records whose usage it resets.
    pub resets: Vec<RecordId>,
    pub miss: Option<Miss>,
    /// How many records it gives values, whether that changes them or not.
    pub hits: usize,
    /// It also names what is not there.
    pub skips_names: bool,
    /// Some release would do otherwise with its words.
    pub needs_repair: bool,
    /// Words that we don't model go into calls before the changes, or into the calls that create its records.
    pub calls_before: Vec<Call>,
    pub add_words: Vec<String>,
}

/// How a line stands that names only what is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// A delete, whose records are gone as wanted.
    AlreadyGone,
    NoMatch,
}

#[derive(Debug)]
pub struct Unset {
    pub values: Vec<(RecordId, Key)>,
    pub fault: Finding,
}

pub struct Draft<'a> {
    pub state: &'a Snapshot,
    pub manner: Manner,
    pub is_adding: bool,
    /// `None`: deleted.
    edited: BTreeMap<RecordId, Option<Arc<Record>>>,
    pub step: Step,
}

impl<'a> Draft<'a> {
    pub fn on(state: &'a Snapshot, manner: Manner) -> Self {
        Self {
            state,
            manner,
            is_adding: false,
            edited: BTreeMap::new(),
            step: Step::default(),
        }
    }

    pub fn get(&self, id: &RecordId) -> Option<&Record> {
        self.shared(id).map(Arc::as_ref)
    }

    pub fn shared(&self, id: &RecordId) -> Option<&Arc<Record>> {
        match self.edited.get(id) {
            Some(record) => record.as_ref(),
            None => self.state.shared(id),
        }
    }

    pub fn contains(&self, id: &RecordId) -> bool {
        self.get(id).is_some()
    }

    pub fn get_mut(&mut self, id: &RecordId) -> Option<&mut Record> {
        let record = self
            .edited
            .entry(id.clone())
            .or_insert_with(|| self.state.shared(id).cloned());
        record.as_mut().map(Arc::make_mut)
    }

    pub fn insert(&mut self, id: RecordId, record: Record) {
        self.edited.insert(id, Some(record.into()));
    }

    pub fn remove(&mut self, id: RecordId) {
        self.edited.insert(id, None);
    }

    pub fn report(&mut self, finding: Finding) {
        self.step.findings.push(finding);
    }

    /// The edits come before any change that was noted directly.
    pub fn finish(mut self) -> Step {
        let edits = (self.edited.iter())
            .filter_map(|(id, record)| Change::between(id, self.state.shared(id), record.as_ref()));
        self.step.changes.splice(0..0, edits);
        self.step
    }
}
