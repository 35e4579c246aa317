//! `--output json`, format version 1. Scripts rely on these types: fields may be added, never changed.

mod change;
mod history;
mod limits;

use serde::Serialize;

pub use change::change;
pub use history::history;
pub use limits::limits;

use crate::finding;
use crate::model::{Limit, Name, RecordId};

const FORMAT_VERSION: u32 = 1;

/// What every document has.
#[derive(Serialize)]
pub struct Document<'a, T> {
    format_version: u32,
    outcome: &'static str,
    #[serde(flatten)]
    body: T,
    findings: Vec<Finding<'a>>,
}

impl<'a, T> Document<'a, T> {
    fn new(
        outcome: &'static str,
        body: T,
        findings: impl IntoIterator<Item = &'a finding::Finding>,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            outcome,
            body,
            findings: findings.into_iter().map(Finding::from).collect(),
        }
    }
}

#[derive(Serialize)]
pub struct Audit {
    records: usize,
}

pub fn audit(
    findings: &[finding::Finding],
    records: usize,
    needs_attention: bool,
) -> Document<'_, Audit> {
    Document::new(
        if needs_attention {
            "attention"
        } else {
            "clean"
        },
        Audit { records },
        findings,
    )
}

#[derive(Default, Serialize)]
struct Record {
    cluster: Option<String>,
    account: Option<String>,
    user: Option<String>,
    partition: Option<String>,
    qos: Option<String>,
}

impl From<&RecordId> for Record {
    fn from(id: &RecordId) -> Self {
        let text = |name: &Name| (!name.is_empty()).then(|| name.to_string());
        let Some(at) = id.assoc() else {
            return Self {
                qos: text(id.name()),
                ..Self::default()
            };
        };
        Self {
            cluster: text(&at.cluster),
            account: text(&at.account),
            user: text(&at.user),
            partition: text(&at.partition),
            qos: None,
        }
    }
}

/// One limit of one record.
#[derive(Serialize)]
struct Address {
    record: Record,
    field: Option<&'static str>,
    tres: Option<String>,
}

impl Address {
    fn new(id: &RecordId, limit: Option<&Limit>) -> Self {
        Self {
            record: id.into(),
            field: limit.map(|limit| limit.field.name()),
            tres: limit
                .and_then(|limit| limit.tres.as_ref())
                .map(ToString::to_string),
        }
    }
}

#[derive(Serialize)]
struct Finding<'a> {
    code: &'static str,
    severity: &'static str,
    message: String,
    help: Option<&'a str>,
    fix: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<usize>,
    record: Option<Record>,
    count: usize,
}

impl<'a> From<&'a finding::Finding> for Finding<'a> {
    fn from(it: &'a finding::Finding) -> Self {
        let label = it
            .mark
            .as_ref()
            .filter(|mark| !mark.label.is_empty())
            .map(|mark| format!(" ({})", mark.label));
        Self {
            code: it.code.name(),
            severity: it.severity.name(),
            message: it.message.clone() + &label.unwrap_or_default(),
            help: it.help.as_deref(),
            fix: it.fix.as_deref(),
            file: it.place.as_ref().map(|place| &*place.file),
            line: it.place.as_ref().map(|place| place.line),
            record: it.record.as_ref().map(Record::from),
            count: it.count,
        }
    }
}
