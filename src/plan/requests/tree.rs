//! The tree of associations as a dump leaves it, with the file's parents where it gives them, and else the site's.

use std::collections::HashMap;

use crate::input::dump::Dump;
use crate::model::{Name, RecordId, Snapshot, Subtree};

pub struct Tree<'a> {
    pub state: &'a Snapshot,
    subtree: &'a Subtree,
    parents: HashMap<RecordId, RecordId>,
}

impl<'a> Tree<'a> {
    pub fn new(dump: &'a Dump, state: &'a Snapshot) -> Self {
        let subtree = &dump.subtree;
        let parents = (dump.entries.iter())
            .filter_map(|entry| Some((entry.id.clone(), subtree.account(entry.parent()?))));
        Self {
            state,
            subtree,
            parents: parents.collect(),
        }
    }

    pub fn depth(&self, id: &RecordId) -> usize {
        self.state.lineage_with(id, &self.parents).count()
    }

    /// Whether the association is in the file's scope.
    pub fn has(&self, id: &RecordId) -> bool {
        let top = self.subtree.top_id();
        self.state
            .lineage_with(id, &self.parents)
            .any(|above| above == top)
    }

    pub fn has_account(&self, account: &Name) -> bool {
        self.has(&self.subtree.account(account))
    }
}
