//! The edits of one request, laid over a state that stays as it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::finding::Finding;
use crate::model::{Key, Record, RecordId, Settings, Snapshot};
use crate::plan::calls::call::{Call, Expected};
use crate::plan::change::Change;
use crate::plan::tolerance::{RequestKind, Tolerance};

#[derive(Debug, Default)]
pub struct Simulated {
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// The limits that the request gives, whether that changes them or not.
    pub named: BTreeMap<RecordId, Settings>,
    /// The values other than limits that the request gives, whether that changes them or not.
    pub given: Vec<(RecordId, Key)>,
    /// Values that an `add` leaves as they are on records that exist. A later line may set them.
    pub unset: Option<Unset>,
    /// The values from which `+=` or `-=` counts.
    pub counted: Vec<Expected>,
    /// The records whose usage the request resets.
    pub resets: Vec<RecordId>,

    /// How many records the request gives values, whether that changes them or not.
    pub hits: usize,
    pub line: LineFacts,
    /// Words that we do not model go into calls before the changes, or into the calls that create the records.
    pub calls_before: Vec<Call>,
    pub add_words: Vec<String>,
}

/// What the simulation has found out about the words of a command line.
#[derive(Clone, Debug, Default)]
pub struct LineFacts {
    pub matches_nothing: bool,
    /// Whether the line names records that exist, and others that do not.
    pub skips_names: bool,
    /// Whether some release would do something other than the plan with these words.
    pub needs_repair: bool,
    /// The associations to which the line gives a QOS list, whether that changes them or not.
    pub given_qos_lists: Vec<RecordId>,
}

#[derive(Debug)]
pub struct Unset {
    pub values: Vec<(RecordId, Key)>,
    pub fault: Finding,
}

pub struct Draft<'a> {
    pub state: &'a Snapshot,
    pub kind: RequestKind,
    pub tolerance: Tolerance,
    pub is_adding: bool,
    pub is_deleting: bool,
    edited: BTreeMap<RecordId, Option<Arc<Record>>>,
    pub result: Simulated,
}

impl<'a> Draft<'a> {
    pub fn on(state: &'a Snapshot, kind: RequestKind, tolerance: Tolerance) -> Self {
        Self {
            state,
            kind,
            tolerance,
            is_adding: false,
            is_deleting: false,
            edited: BTreeMap::new(),
            result: Simulated::default(),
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
        self.result.findings.push(finding);
    }

    /// The edits come before any change that was noted directly.
    pub fn finish(mut self) -> Simulated {
        let edits = (self.edited.iter())
            .filter_map(|(id, record)| Change::between(id, self.state.shared(id), record.as_ref()));
        self.result.changes.splice(0..0, edits);
        self.result
    }
}
