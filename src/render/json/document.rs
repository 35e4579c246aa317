use serde::Serialize;

use crate::finding;
use crate::model::{Key, RecordId, Subtree};
use crate::plan::Existence;
use crate::render::check::Check;
use crate::render::fix;

const FORMAT_VERSION: u32 = 1;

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
pub struct Audit<'a> {
    records: usize,
    accepted: Vec<Accepted<'a>>,
}

#[derive(Serialize)]
struct Accepted<'a> {
    #[serde(flatten)]
    finding: Finding<'a>,
    reason: &'a str,
}

pub fn audit<'a>(
    findings: &'a [finding::Finding],
    accepted: &'a [(finding::Finding, &'a str)],
    records: usize,
    needs_attention: bool,
) -> Document<'a, Audit<'a>> {
    let accepted = accepted.iter().map(|(finding, reason)| Accepted {
        finding: finding.into(),
        reason,
    });
    let accepted = accepted.collect();
    Document::new(
        if needs_attention {
            "attention"
        } else {
            "clean"
        },
        Audit { records, accepted },
        findings,
    )
}

#[derive(Serialize)]
pub struct Doctor<'a> {
    checks: &'a [Check],
}

#[derive(Serialize)]
pub struct Explained {
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    code: &'static str,
    severity: &'static str,
    summary: &'static str,
    text: String,
}

pub fn explained(entries: Vec<(finding::Code, String)>) -> Document<'static, Explained> {
    let entries = entries.into_iter().map(|(code, text)| Entry {
        code: code.name,
        severity: code.severity.name(),
        summary: code.about,
        text,
    });
    let entries = entries.collect();
    Document::new("listed", Explained { entries }, [])
}

pub fn doctor(checks: &[Check]) -> Document<'_, Doctor<'_>> {
    let outcome = if checks.iter().all(|it| it.ok) {
        "clean"
    } else {
        "attention"
    };
    Document::new(outcome, Doctor { checks }, [])
}

#[derive(Serialize)]
pub struct Export<'a> {
    cluster: &'a str,
    account: &'a str,
    text: &'a str,
}

pub fn export<'a>(
    subtree: &'a Subtree,
    text: &'a str,
    findings: &'a [finding::Finding],
) -> Document<'a, Export<'a>> {
    let body = Export {
        cluster: &subtree.cluster,
        account: &subtree.top,
        text,
    };
    Document::new("listed", body, findings)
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
        let [cluster, account, user, partition, qos] = id.names().map(|it| it.map(str::to_owned));
        Self {
            cluster,
            account,
            user,
            partition,
            qos,
        }
    }
}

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
pub struct SettingAddress {
    record: Record,
    field: &'static str,
    /// The cluster of a default account or of wckeys.
    cluster: Option<String>,
}

impl SettingAddress {
    pub fn new(id: &RecordId, key: &Key) -> Self {
        Self {
            record: id.into(),
            field: key.attribute.name(),
            cluster: key.cluster().map(ToString::to_string),
        }
    }
}

/// The records that come, go or get another name, and those whose usage is reset.
#[derive(Default, Serialize)]
pub struct Records {
    /// The new QOS and associations.
    created: Vec<Record>,
    deleted: Vec<Record>,
    /// The new users, accounts and clusters.
    created_entities: Vec<Record>,
    deleted_entities: Vec<Record>,
    renamed: Vec<Renamed>,
    usage_reset: Vec<Record>,
}

#[derive(Serialize)]
struct Renamed {
    from: String,
    to: String,
}

impl Records {
    pub fn note(&mut self, id: &RecordId, existence: Existence) {
        let list = match (existence, id.kind().holds_limits()) {
            (Existence::Kept, _) => return,
            (Existence::Created, true) => &mut self.created,
            (Existence::Deleted, true) => &mut self.deleted,
            (Existence::Created, false) => &mut self.created_entities,
            (Existence::Deleted, false) => &mut self.deleted_entities,
        };
        list.push(id.into());
    }

    pub fn note_rename(&mut self, from: &str, to: &str) {
        self.renamed.push(Renamed {
            from: from.to_owned(),
            to: to.to_owned(),
        });
    }

    pub fn note_reset(&mut self, id: &RecordId) {
        self.usage_reset.push(id.into());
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
    lines: Vec<usize>,
    record: Option<Record>,
    limit: Option<&'a str>,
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
            code: it.code.name,
            severity: it.severity.name(),
            message: it.message.clone() + &label.unwrap_or_default(),
            help: it.help.as_deref(),
            fix: it.fix.as_deref().map(fix::command),
            file: it.place.as_ref().map(|place| &*place.file),
            line: it.place.as_ref().map(|place| place.line),
            lines: it.lines().collect(),
            record: it.record.as_ref().map(Record::from),
            limit: it.topic.as_deref(),
            count: it.count,
        }
    }
}
