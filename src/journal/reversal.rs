//! An entry turned around: the requests that put back what it replaced.

use std::collections::{BTreeMap, HashSet};

use super::entry::{Entry, Trace};
use super::format::RecordName;
use crate::finding::{Code, Finding};
use crate::model::{Limit, RecordId, Scope, Snapshot};
use crate::plan::{Values, modify_command};
use crate::request::{Action, Assignment, Request, Selector};
use crate::text::{counted, some_of};

pub struct Reversal {
    pub id: u64,
    site: String,
    traces: BTreeMap<(RecordId, Limit), Trace>,
    /// What undo leaves as it is.
    left: Vec<Finding>,
}

impl Reversal {
    pub fn of(entry: &Entry) -> Self {
        let Entry { id, intent, ending } = entry;
        let not_done: HashSet<RecordId> = ending
            .iter()
            .flat_map(|ending| &ending.differences)
            .filter(|it| it.field.is_none())
            .map(|it| it.record.id())
            .collect();
        let done = |records: &[RecordName]| {
            Vec::from_iter(
                records
                    .iter()
                    .map(RecordName::id)
                    .filter(|id| !not_done.contains(id)),
            )
        };
        let listed = |ids: &[RecordId]| some_of(ids.iter().map(|id| format!("[{id}]")), 5);
        let (created, deleted) = (done(&intent.created), done(&intent.deleted));
        let sent = Vec::from_iter(intent.unchecked.iter().filter(|what| {
            ending
                .as_ref()
                .is_none_or(|ending| !ending.unsent.contains(what))
        }));
        let unknown = intent
            .changes
            .iter()
            .filter(|change| change.limit().is_none())
            .count();
        let left = [
            (!created.is_empty()).then(|| {
                format!(
                    "undo does not delete the {} that the change created, nor clear limits there: {}",
                    counted(created.len(), "record"),
                    listed(&created)
                )
            }),
            (!deleted.is_empty()).then(|| {
                format!(
                    "undo does not bring back the {} that the change deleted: {}",
                    counted(deleted.len(), "record"),
                    listed(&deleted)
                )
            }),
            (!sent.is_empty()).then(|| format!("undo reverts only limits, not: {}", some_of(sent, 5))),
            (unknown > 0)
                .then(|| format!("undo skips {} of a kind that this release does not know", counted(unknown, "limit"))),
        ];
        let whole: HashSet<RecordId> = intent
            .created
            .iter()
            .chain(&intent.deleted)
            .map(RecordName::id)
            .collect();
        let mut traces = entry.traces();
        traces.retain(|(id, _), trace| {
            !whole.contains(id) && (trace.stored != trace.before || trace.rounded)
        });
        Self {
            id: *id,
            site: intent.site.clone(),
            traces,
            left: left
                .into_iter()
                .flatten()
                .map(|why| Finding::new(Code::NotReverted, why))
                .collect(),
        }
    }

    pub fn touches_associations(&self) -> bool {
        self.traces.keys().any(|(id, _)| !id.is_qos())
    }

    pub fn widen(&self, scope: &mut Scope) {
        for (id, limit) in self.traces.keys() {
            Selector::of(id).widen(scope);
            scope.add_limit(limit);
        }
    }

    pub fn requests(&self, snapshot: &Snapshot) -> (Vec<Request>, Vec<Finding>) {
        if snapshot.site != self.site {
            let why = format!(
                "entry {} was made on the slurmdbd at {}, and this one is at {}",
                self.id, self.site, snapshot.site
            );
            return (
                Vec::new(),
                vec![
                    Finding::new(Code::UndoConflict, why)
                        .help("run undo on that site, or pick another entry from history"),
                ],
            );
        }
        let mut findings = self.left.clone();
        let mut records: BTreeMap<&RecordId, Vec<Assignment>> = BTreeMap::new();
        for ((id, limit), trace) in &self.traces {
            let text = |value: Option<u64>| {
                value.map_or("not set".to_owned(), |value| limit.display(value))
            };
            match snapshot.get(id) {
                None => findings.push(
                    Finding::new(Code::UndoConflict, format!("{id} no longer exists"))
                        .help(format!("history {} shows the old values", self.id)),
                ),
                Some(record) if record.holds(limit, trace.stored) => {
                    if trace.rounded {
                        findings.push(Finding::new(
                            Code::RoundedValue,
                            format!(
                                "the old {limit} of {id} is known only as Slurm rounded it, and becomes {}",
                                text(trace.before)
                            ),
                        ));
                    }
                    records
                        .entry(id)
                        .or_default()
                        .push(Assignment::new(limit.clone(), trace.before));
                }
                // Never applied, or put back already.
                Some(record) if record.holds(limit, trace.before) => {}
                Some(record) => {
                    let why = format!(
                        "{limit} of {id} has changed since: entry {} left it {}, and it is now {}",
                        self.id,
                        text(trace.stored),
                        text(record.own.get(limit).copied())
                    );
                    let fix = modify_command(id, &Values::from([(limit.clone(), trace.before)]));
                    findings.push(
                        Finding::new(Code::UndoConflict, why)
                            .help("undo the later change first, or set the old value yourself")
                            .fix(fix),
                    );
                }
            }
        }
        let requests = records.into_iter().map(|(id, assignments)| Request {
            action: Action::Set(id.clone(), assignments),
            place: None,
        });
        (requests.collect(), findings)
    }
}
