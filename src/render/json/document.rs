//! What the documents share.

use serde::Serialize;

use crate::finding;
use crate::model::{Key, RecordId};
use crate::render::fix;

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
    pub(super) fn new(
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
pub struct Record {
    cluster: Option<String>,
    account: Option<String>,
    user: Option<String>,
    partition: Option<String>,
    qos: Option<String>,
}

impl From<&RecordId> for Record {
    fn from(id: &RecordId) -> Self {
        let name = id.name().unless_empty();
        match id {
            RecordId::Cluster(_) => Self {
                cluster: name,
                ..Self::default()
            },
            RecordId::Qos(_) => Self {
                qos: name,
                ..Self::default()
            },
            RecordId::Account(_) => Self {
                account: name,
                ..Self::default()
            },
            RecordId::User(_) => Self {
                user: name,
                ..Self::default()
            },
            RecordId::Assoc(assoc) => Self {
                cluster: assoc.cluster.unless_empty(),
                account: assoc.account.unless_empty(),
                user: assoc.user.unless_empty(),
                partition: assoc.partition.unless_empty(),
                qos: None,
            },
        }
    }
}

/// One limit of one record.
#[derive(Serialize)]
pub struct Address {
    record: Record,
    field: Option<&'static str>,
    tres: Option<String>,
}

impl Address {
    pub fn new(id: &RecordId, key: Option<&Key>) -> Self {
        Self {
            record: id.into(),
            field: key.map(|key| key.attribute.name()),
            tres: key.and_then(Key::tres).map(ToString::to_string),
        }
    }
}

#[derive(Serialize)]
struct Finding<'a> {
    code: &'static str,
    severity: &'static str,
    message: String,
    help: Option<&'a str>,
    fix: Option<String>,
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
            fix: it.fix.as_deref().map(fix::command),
            file: it.place.as_ref().map(|place| &*place.file),
            line: it.place.as_ref().map(|place| place.line),
            record: it.record.as_ref().map(Record::from),
            count: it.count,
        }
    }
}
