//! The document of a change, a batch, an undo or a check, and of any failure.

use std::collections::HashSet;

use serde::Serialize;

use super::document::{Address, Document, Record};
use crate::model::{InForce, Key, RecordId, Value};
use crate::outcome::{Conclusion, Outcome, Report};
use crate::plan::{self, Effect, Existence, Plan, Unplanned};

#[derive(Serialize)]
pub struct Body<'a> {
    id: Option<u64>,
    changes: Vec<Change<'a>>,
    created: Vec<Record>,
    deleted: Vec<Record>,
    unchecked: Vec<&'a str>,
    differences: Vec<Difference>,
    unsent: &'a [String],
}

#[derive(Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    address: Address,
    before: Option<u64>,
    after: Option<u64>,
    before_inherited_from: Option<&'a str>,
    after_inherited_from: Option<&'a str>,
    descendants: Option<Descendants>,
    applied: Option<bool>,
}

#[derive(Serialize)]
struct Descendants {
    follow: usize,
    keep: usize,
}

#[derive(Serialize)]
struct Difference {
    #[serde(flatten)]
    address: Address,
    planned: Option<u64>,
    stored: Option<u64>,
    /// In place of those two, for a value that is no limit.
    #[serde(flatten)]
    text: Option<TextValues>,
}

#[derive(Serialize)]
struct TextValues {
    planned_text: Option<String>,
    stored_text: Option<String>,
}

pub fn change(report: &Report) -> Document<'_, Body<'_>> {
    let conclusion = &report.conclusion;
    let mut body = Body {
        id: conclusion.id,
        changes: Vec::new(),
        created: Vec::new(),
        deleted: Vec::new(),
        unchecked: Vec::new(),
        differences: conclusion.differences().map(Difference::from).collect(),
        unsent: &conclusion.unsent,
    };
    if let Some(plan) = report.plan() {
        body.add_plan(plan, conclusion);
    }
    Document::new(conclusion.outcome.name(), body, report.findings())
}

impl<'a> Body<'a> {
    fn add_plan(&mut self, plan: &'a Plan, conclusion: &Conclusion) {
        self.unchecked = plan.unchecked();
        let descendants = plan.descendants();
        let differing: HashSet<(&RecordId, Option<&Key>)> = conclusion
            .differences()
            .map(|it| (&it.id, it.key()))
            .collect();
        for diff in plan.changed() {
            let id = diff.id;
            match diff.existence {
                Existence::Kept => {}
                Existence::Created => self.created.push(id.into()),
                Existence::Deleted => self.deleted.push(id.into()),
            }
            for key in diff.updates.iter().map(|update| &update.key) {
                let Effect { before, after, .. } = plan.effect(id, key);
                let reach = descendants.get(id).and_then(|all| all.get(key));
                let differs =
                    differing.contains(&(id, Some(key))) || differing.contains(&(id, None));
                self.changes.push(Change {
                    address: Address::new(id, Some(key)),
                    before: before.map(|it| it.amount()),
                    after: after.map(|it| it.amount()),
                    before_inherited_from: inherited_from(before, id),
                    after_inherited_from: inherited_from(after, id),
                    descendants: reach.map(|it| Descendants {
                        follow: it.follow,
                        keep: it.keep,
                    }),
                    applied: match conclusion.readback {
                        Some(_) => Some(!differs),
                        None if conclusion.outcome == Outcome::Unknown => None,
                        None => Some(false),
                    },
                });
            }
        }
    }
}

fn inherited_from<'a>(limit: Option<InForce<'a>>, id: &RecordId) -> Option<&'a str> {
    let source = limit?.source;
    (source != id).then(|| source.name().as_str())
}

impl From<&plan::Difference> for Difference {
    fn from(difference: &plan::Difference) -> Self {
        let mut json = Self {
            address: Address::new(&difference.id, difference.key()),
            planned: None,
            stored: None,
            text: None,
        };
        let Unplanned::Value {
            key,
            planned,
            stored,
            ..
        } = &difference.what
        else {
            return json;
        };
        if key.is_limit() {
            json.planned = Value::amount(planned.as_ref());
            json.stored = Value::amount(stored.as_ref());
        } else {
            json.text = Some(TextValues {
                planned_text: planned.as_ref().map(|value| key.display(value)),
                stored_text: stored.as_ref().map(|value| key.display(value)),
            });
        }
        json
    }
}
