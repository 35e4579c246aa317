//! One change in the journal, and how a plan becomes one.

use std::collections::BTreeMap;

use super::format::{Deviation, Ending, Intent, OwnChange, RecordName};
use crate::model::{Limit, RecordId};
use crate::outcome::Outcome;
use crate::plan::{Difference, Fate, Plan};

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

    pub fn traces(&self) -> BTreeMap<(RecordId, Limit), Trace> {
        let planned = self.intent.changes.iter().filter_map(|change| {
            let trace = Trace {
                before: change.before,
                planned: change.after,
                stored: change.after,
                rounded: change.rounded,
            };
            Some(((change.record.id(), change.limit()?), trace))
        });
        let deviations = self
            .ending
            .iter()
            .flat_map(|ending| &ending.differences)
            .filter_map(|it| {
                Some((
                    (it.record.id(), it.limit()?),
                    Trace {
                        before: it.before,
                        planned: it.planned,
                        stored: it.stored,
                        rounded: false,
                    },
                ))
            });
        planned.chain(deviations).collect()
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

pub fn now() -> String {
    jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string()
}

fn names(limit: Option<&Limit>) -> (Option<String>, Option<String>) {
    (
        limit.map(|limit| limit.field.name().to_owned()),
        limit
            .and_then(|limit| limit.tres.as_ref())
            .map(ToString::to_string),
    )
}

impl Intent {
    pub fn of(plan: &Plan, author: Author, undoes: Option<u64>) -> Self {
        let changes = plan.changed().flat_map(|diff| {
            diff.changes.iter().map(|change| {
                let (field, tres) = names(Some(&change.limit));
                OwnChange {
                    record: (&diff.id).into(),
                    field: field.unwrap_or_default(),
                    tres,
                    before: change.before,
                    after: change.after,
                    rounded: change.rounded,
                }
            })
        });
        let records = |fate| {
            plan.diffs
                .iter()
                .filter(|diff| diff.fate == fate)
                .map(|diff| RecordName::from(&diff.id))
                .collect()
        };
        let Author {
            user,
            uid,
            sudo_user,
            command,
            reason,
        } = author;
        Self {
            time: now(),
            user,
            uid,
            sudo_user,
            site: plan.before.site.clone(),
            command,
            reason,
            undoes,
            changes: changes.collect(),
            created: records(Fate::Created),
            deleted: records(Fate::Deleted),
            unchecked: plan.unchecked().map(str::to_owned).collect(),
        }
    }
}

impl From<&Difference> for Deviation {
    fn from(it: &Difference) -> Self {
        let (field, tres) = names(it.limit.as_ref());
        Self {
            record: (&it.id).into(),
            field,
            tres,
            before: it.before,
            planned: it.planned,
            stored: it.stored,
        }
    }
}
