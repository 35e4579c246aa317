//! The values that an `add` leaves as they are on a record that exists. That is no fault where a later
//! line sets them or deletes the record, as when a batch runs a second time.

use std::collections::{BTreeSet, HashMap};

use super::draft::{Simulated, Unset};
use crate::finding::Finding;
use crate::input::Op;
use crate::model::{Key, RecordId};
use crate::plan::change::Change;
use crate::plan::requests::request::Request;

#[derive(Default)]
pub struct LeftUnset {
    /// The keys that are still unset, each with the place of its fault in `faults`.
    open: HashMap<RecordId, Vec<(Key, usize)>>,
    faults: Vec<Finding>,
}

impl LeftUnset {
    pub fn take(&mut self, request: &Request, result: &mut Simulated) {
        if !self.open.is_empty() {
            self.settle(request, result);
        }
        let Some(Unset { values, fault }) = result.unset.take() else {
            return;
        };
        for (id, key) in values {
            self.open
                .entry(id)
                .or_default()
                .push((key, self.faults.len()));
        }
        self.faults.push(fault.at(request.place.as_ref()));
    }

    fn settle(&mut self, request: &Request, result: &Simulated) {
        let assignments = request
            .command()
            .into_iter()
            .flat_map(|command| &command.assignments);
        let absolute: Vec<&Key> = assignments
            .filter(|it| matches!(it.op, Op::Set(_) | Op::Clear))
            .map(|it| &it.key)
            .collect();
        for id in result.named.keys() {
            if let Some(open) = self.open.get_mut(id) {
                open.retain(|(key, _)| !absolute.contains(&key));
            }
        }
        for (id, given) in &result.given {
            if let Some(open) = self.open.get_mut(id) {
                open.retain(|(key, _)| key != given);
            }
        }
        for change in &result.changes {
            if let Change::Delete(id, _) = change {
                self.open.remove(id);
            }
        }
    }

    pub fn faults(self) -> impl Iterator<Item = Finding> {
        let open: BTreeSet<usize> = self
            .open
            .into_values()
            .flatten()
            .map(|(_, at)| at)
            .collect();
        (self.faults.into_iter().enumerate())
            .filter(move |(at, _)| open.contains(at))
            .map(|(_, fault)| fault)
    }
}
