//! The document of a change, a batch, an undo or a check, and of any failure.

use std::collections::HashSet;

use serde::Serialize;

use super::{Address, Document, Record};
use crate::model::{Effective, Limit, RecordId};
use crate::outcome::{Outcome, Report};
use crate::plan::{self, Fate, Plan};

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
}

pub fn change(report: &Report) -> Document<'_, Body<'_>> {
    let differences = || {
        report
            .readback
            .iter()
            .flat_map(|readback| &readback.differences)
    };
    let off: HashSet<(&RecordId, Option<&Limit>)> = differences()
        .map(|it| (&it.id, it.limit.as_ref()))
        .collect();
    let applied = |id: &RecordId, limit: &Limit| match &report.readback {
        Some(_) => Some(!off.contains(&(id, Some(limit))) && !off.contains(&(id, None))),
        None => (report.outcome != Outcome::Unknown).then_some(false),
    };
    let diffs = || {
        report
            .plan
            .iter()
            .flat_map(|plan| plan.changed().map(move |diff| (plan, diff)))
    };
    let records = |fate: Fate| {
        diffs()
            .filter(|(_, diff)| diff.fate == fate)
            .map(|(_, diff)| Record::from(&diff.id))
            .collect()
    };
    let changes = diffs().flat_map(|(plan, diff)| {
        diff.changes
            .iter()
            .map(move |change| (plan, &diff.id, change))
    });
    let body = Body {
        id: report.id,
        changes: changes
            .map(|(plan, id, change)| Change::new(plan, id, change, applied(id, &change.limit)))
            .collect(),
        created: records(Fate::Created),
        deleted: records(Fate::Deleted),
        unchecked: report.plan.iter().flat_map(Plan::unchecked).collect(),
        differences: differences()
            .map(|it| Difference {
                address: Address::new(&it.id, it.limit.as_ref()),
                planned: it.planned,
                stored: it.stored,
            })
            .collect(),
        unsent: &report.unsent,
    };
    Document::new(
        report.outcome.name(),
        body,
        report.findings.iter().chain(&report.late),
    )
}

impl<'a> Change<'a> {
    fn new(plan: &'a Plan, id: &RecordId, change: &plan::Change, applied: Option<bool>) -> Self {
        let (before, after) = (
            plan.before.effective(id, &change.limit),
            plan.after.effective(id, &change.limit),
        );
        let source = |value: Option<Effective<'a>>| {
            value
                .filter(|it| it.source != id)
                .map(|it| &**it.source.name())
        };
        Self {
            address: Address::new(id, Some(&change.limit)),
            before: before.map(|it| it.value),
            after: after.map(|it| it.value),
            before_inherited_from: source(before),
            after_inherited_from: source(after),
            descendants: change.descendants.map(|it| Descendants {
                follow: it.follow,
                keep: it.keep,
            }),
            applied,
        }
    }
}
