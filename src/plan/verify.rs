//! Compares what Slurm holds after the writes with the plan.

use std::collections::BTreeSet;

use super::{Fate, Plan};
use crate::model::{Limit, Record, RecordId, Scope, Snapshot};

/// Something that is not as the diff showed it.
#[derive(Clone, Debug)]
pub struct Difference {
    pub id: RecordId,
    /// `None`: the record was not created, or not deleted, or is gone.
    pub limit: Option<Limit>,
    pub before: Option<u64>,
    pub planned: Option<u64>,
    pub stored: Option<u64>,
    /// It is as it was before.
    pub untouched: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Readback {
    pub differences: Vec<Difference>,
    /// Changed limits, and created or deleted records, that are as planned.
    pub applied: usize,
}

impl Readback {
    pub fn nothing_changed(&self) -> bool {
        self.applied == 0
            && self
                .differences
                .iter()
                .all(|difference| difference.untouched)
    }
}

impl Plan {
    pub fn readback_scope(&self) -> Scope {
        let mut scope = Scope::default();
        for diff in self.changed() {
            scope.add_record(&diff.id);
            scope
                .exact
                .extend(diff.changes.iter().map(|change| change.limit.clone()));
        }
        scope
    }

    /// Every own value of each changed record counts, so that a stray key is seen too.
    pub fn compare(&self, stored: &Snapshot) -> Readback {
        let mut readback = Readback::default();
        let none = Record::default();
        for diff in self.changed() {
            let (old, planned, found) = (
                self.before.get(&diff.id),
                self.after.get(&diff.id),
                stored.get(&diff.id),
            );
            if planned.is_some() != found.is_some() {
                let untouched = diff.fate != Fate::Kept;
                readback.differences.push(Difference {
                    id: diff.id.clone(),
                    limit: None,
                    before: None,
                    planned: None,
                    stored: None,
                    untouched,
                });
                continue;
            }
            readback.applied += usize::from(diff.fate != Fate::Kept);
            let Some((planned, found)) = planned.zip(found) else {
                continue;
            };
            let old = old.unwrap_or(&none);
            for limit in old
                .own
                .keys()
                .chain(planned.own.keys())
                .chain(found.own.keys())
                .collect::<BTreeSet<_>>()
            {
                let value = |record: &Record| record.own.get(limit).copied();
                let agrees = |record: &Record| {
                    found.holds(limit, value(record)) || record.holds(limit, value(found))
                };
                if agrees(planned) {
                    readback.applied +=
                        usize::from(diff.changes.iter().any(|change| change.limit == *limit));
                } else {
                    let (before, stored) = (value(old), value(found));
                    readback.differences.push(Difference {
                        id: diff.id.clone(),
                        limit: Some(limit.clone()),
                        before,
                        planned: value(planned),
                        stored,
                        untouched: agrees(old),
                    });
                }
            }
        }
        readback
    }
}
