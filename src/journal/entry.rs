//! One change in the journal, and how a plan and its end become one.

use std::collections::BTreeMap;

use super::format::{Deviation, Ending, Intent, OwnChange, RecordName};
use crate::model::{Key, RecordId, Value};
use crate::outcome::{Conclusion, Outcome};
use crate::plan::{Difference, Existence, Plan, Unplanned, Update};

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: u64,
    pub intent: Intent,
    pub ending: Option<Ending>,
}

/// One own value across an entry.
pub struct Trace {
    pub before: Option<u64>,
    pub planned: Option<u64>,
    /// What the entry left, which is `planned` unless reading back said otherwise.
    pub stored: Option<u64>,
    pub rounded: bool,
}

impl Entry {
    pub fn outcome(&self) -> &str {
        self.ending
            .as_ref()
            .map_or(Outcome::Unknown.name(), |ending| &ending.outcome)
    }

    pub(super) fn deviations(&self) -> impl Iterator<Item = &Deviation> {
        self.ending.iter().flat_map(|ending| &ending.differences)
    }

    pub fn traces(&self) -> BTreeMap<(RecordId, Key), Trace> {
        let mut traces = BTreeMap::new();
        for change in &self.intent.changes {
            let OwnChange {
                before,
                after,
                rounded,
                ..
            } = *change;
            let Some(key) = change.key() else { continue };
            traces.insert(
                (change.record.id(), key),
                Trace {
                    before,
                    planned: after,
                    stored: after,
                    rounded,
                },
            );
        }
        for deviation in self.deviations() {
            let Deviation {
                before,
                planned,
                stored,
                ..
            } = *deviation;
            let Some(key) = deviation.key() else { continue };
            traces.insert(
                (deviation.record.id(), key),
                Trace {
                    before,
                    planned,
                    stored,
                    rounded: false,
                },
            );
        }
        traces
    }
}

/// Who runs a change, and why.
pub struct Author {
    pub user: Option<String>,
    pub uid: u32,
    pub sudo_user: Option<String>,
    pub command: Vec<String>,
    pub reason: Option<String>,
}

fn now() -> String {
    jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string()
}

impl Intent {
    pub fn of(plan: &Plan, author: Author, undoes: Option<u64>) -> Self {
        let Author {
            user,
            uid,
            sudo_user,
            command,
            reason,
        } = author;
        let mut intent = Self {
            time: now(),
            user,
            uid,
            sudo_user,
            site: plan.before.site.clone(),
            command,
            reason,
            undoes,
            changes: Vec::new(),
            created: Vec::new(),
            deleted: Vec::new(),
            unchecked: plan.unchecked().into_iter().map(str::to_owned).collect(),
        };
        for diff in plan.changed() {
            intent.changes.extend(
                diff.updates
                    .iter()
                    .map(|update| own_change(diff.id, update)),
            );
            match diff.existence {
                Existence::Kept => {}
                Existence::Created => intent.created.push(diff.id.into()),
                Existence::Deleted => intent.deleted.push(diff.id.into()),
            }
        }
        intent
    }
}

impl Ending {
    pub fn of(conclusion: &Conclusion) -> Self {
        Self {
            time: now(),
            outcome: conclusion.outcome.name().to_owned(),
            differences: conclusion
                .differences()
                .filter(|it| it.is_in_diff())
                .map(deviation)
                .collect(),
            unsent: conclusion.unsent.clone(),
        }
    }
}

fn own_change(id: &RecordId, update: &Update) -> OwnChange {
    OwnChange {
        record: id.into(),
        field: update.key.attribute.name().to_owned(),
        tres: update.key.tres().map(ToString::to_string),
        before: Value::amount(update.before.as_ref()),
        after: Value::amount(update.after.as_ref()),
        rounded: update.rounded,
    }
}

fn deviation(difference: &Difference) -> Deviation {
    let key = difference.key();
    let [before, planned, stored] = match &difference.what {
        Unplanned::Value {
            before,
            planned,
            stored,
            ..
        } => [before, planned, stored].map(|value| Value::amount(value.as_ref())),
        Unplanned::Absent | Unplanned::Present => [None; 3],
    };
    Deviation {
        record: RecordName::from(&difference.id),
        field: key.map(|key| key.attribute.name().to_owned()),
        tres: key.and_then(Key::tres).map(ToString::to_string),
        before,
        planned,
        stored,
    }
}
