//! From requests and a snapshot to a diff and the calls that make it. No I/O.

mod cover;
mod diff;
mod extras;
mod load;
mod select;
mod step;
mod verify;
mod write;

use std::collections::BTreeMap;

pub use diff::{Change, Descendants, Fate, RecordDiff};
pub use select::select;
pub use step::{Step, unconditional};
pub use verify::{Difference, Readback};
pub use write::{Write, modify_command};

use crate::finding::{Finding, Place};
use crate::model::{Limit, Record, RecordId, Scope, Snapshot};
use crate::request::Request;
use crate::text::shell_line;
use cover::Pending;

/// New own values. `None` clears.
pub type Values = BTreeMap<Limit, Option<u64>>;

pub struct Plan {
    pub before: Snapshot,
    pub after: Snapshot,
    /// Every record that a request hit, changed or not.
    pub diffs: Vec<RecordDiff>,
    pub writes: Vec<Write>,
    pub findings: Vec<Finding>,
}

impl Plan {
    pub fn changed(&self) -> impl Iterator<Item = &RecordDiff> {
        self.diffs.iter().filter(|diff| diff.is_change())
    }

    /// What is sent as typed, and cannot be read back.
    pub fn unchecked(&self) -> impl Iterator<Item = &str> {
        self.writes
            .iter()
            .filter_map(|write| write.unchecked.as_deref())
    }

    /// Whether `fresh`, made from a later snapshot, shows and sends the same.
    pub fn is_same_as(&self, fresh: &Plan) -> bool {
        let same_values = |diff: &RecordDiff| {
            let own = |plan: &Plan| plan.before.get(&diff.id).map(|record| record.own.clone());
            let inherits_alike = |limit: &Limit| {
                self.before.effective(&diff.id, limit) == fresh.before.effective(&diff.id, limit)
                    && self.after.effective(&diff.id, limit)
                        == fresh.after.effective(&diff.id, limit)
            };
            own(self) == own(fresh) && diff.named.keys().all(inherits_alike)
        };
        self.diffs == fresh.diffs
            && self.writes == fresh.writes
            && self.diffs.iter().all(same_values)
    }
}

/// Plans each request on the state that the earlier ones leave.
pub struct Planner<'a> {
    scope: &'a Scope,
    before: Snapshot,
    state: Snapshot,
    touched: BTreeMap<RecordId, (Values, Option<Place>)>,
    /// Limit changes since the last write that has to keep its place. They are merged when it comes.
    pending: BTreeMap<RecordId, Pending>,
    writes: Vec<Write>,
    /// Each call that deletes, by its place in `writes`, with the records that go.
    deletions: Vec<(usize, Vec<RecordId>)>,
    steps: usize,
    pub findings: Vec<Finding>,
}

impl<'a> Planner<'a> {
    pub fn new(snapshot: Snapshot, scope: &'a Scope) -> Self {
        let (touched, pending) = Default::default();
        Self {
            scope,
            state: snapshot.clone(),
            before: snapshot,
            touched,
            pending,
            writes: Vec::new(),
            deletions: Vec::new(),
            steps: 0,
            findings: Vec::new(),
        }
    }

    /// What the request would do now. Changes nothing.
    pub fn consider(&self, request: &Request) -> Step {
        Step::of(request, &self.state)
    }

    pub fn take(&mut self, mut step: Step, place: Option<&Place>) {
        self.steps += 1;
        self.findings.extend(step.findings.drain(..).map(|finding| {
            if finding.place.is_none() {
                finding.at(place)
            } else {
                finding
            }
        }));
        if !step.writes.is_empty() {
            self.flush();
            step.writes
                .into_iter()
                .for_each(|write| write.append_to(&mut self.writes));
        }
        if !step.deleted.is_empty() && !step.sends_values {
            self.deletions
                .push((self.writes.len().saturating_sub(1), step.deleted.clone()));
        }
        for id in step.deleted {
            self.state.remove(&id);
            self.touched.entry(id).or_default();
        }
        for (id, parent) in step.created {
            self.state.insert(
                id.clone(),
                Record {
                    parent,
                    ..Record::default()
                },
            );
            self.touched.entry(id).or_default();
        }
        for (id, parent) in step.moved {
            self.state
                .get_mut(&id)
                .into_iter()
                .for_each(|record| record.parent = Some(parent.clone()));
        }
        for (id, values) in step.values {
            let Some(record) = self.state.get_mut(&id) else {
                continue;
            };
            if !step.sends_values && !values.is_empty() {
                let pending = self
                    .pending
                    .entry(id.clone())
                    .or_insert_with(|| Pending::new(self.steps, place, record));
                pending.values.extend(values.clone());
            }
            values
                .iter()
                .for_each(|(limit, value)| record.set(limit, *value));
            extras::apply(record, &step.extras);
            if !values.is_empty() {
                let touched = self.touched.entry(id).or_default();
                touched.0.extend(values);
                touched.1 = place.cloned();
            }
        }
        for (old, new) in step.renamed {
            self.rename(&old, new);
        }
    }

    /// On both sides, so that the diff and the journal follow the user and don't see one go and another come.
    fn rename(&mut self, old: &RecordId, new: RecordId) {
        for snapshot in [&mut self.before, &mut self.state] {
            if let Some(record) = snapshot.remove(old) {
                snapshot.insert(new.clone(), record);
            }
        }
        if let Some(touched) = self.touched.remove(old) {
            self.touched.insert(new, touched);
        }
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.writes
            .extend(cover::writes(&pending, &self.state, self.scope));
    }

    pub fn finish(mut self) -> Plan {
        self.flush();
        // The diff shows no deletion of a record that comes back, or that the batch itself made.
        for (at, ids) in &self.deletions {
            let is_unseen = ids
                .iter()
                .any(|id| self.state.contains(id) || !self.before.contains(id));
            if let Some(write) = self.writes.get_mut(*at).filter(|_| is_unseen) {
                write.unchecked = Some(shell_line(&write.words));
            }
        }
        let diffs = diff::between(&self.before, &self.state, self.touched);
        Plan {
            before: self.before,
            after: self.state,
            diffs,
            writes: self.writes,
            findings: self.findings,
        }
    }
}
