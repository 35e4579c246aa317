//! The document of `history`.

use serde::Serialize;

use super::document::{Address, Document, Record};
use crate::finding::Finding;
use crate::journal::{self, RecordName};

#[derive(Serialize)]
pub struct Body<'a> {
    entries: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: u64,
    time: &'a str,
    user: Option<&'a str>,
    uid: u32,
    sudo_user: Option<&'a str>,
    site: &'a str,
    command: &'a [String],
    reason: Option<&'a str>,
    undoes: Option<u64>,
    outcome: &'a str,
    changes: Vec<Change>,
    created: Vec<Record>,
    deleted: Vec<Record>,
    unchecked: &'a [String],
}

/// Own values.
#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    address: Address,
    before: Option<u64>,
    after: Option<u64>,
    stored: Option<u64>,
}

pub fn history<'a>(
    entries: &'a [journal::Entry],
    findings: &'a [Finding],
) -> Document<'a, Body<'a>> {
    Document::new(
        "listed",
        Body {
            entries: entries.iter().map(Entry::from).collect(),
        },
        findings,
    )
}

impl<'a> From<&'a journal::Entry> for Entry<'a> {
    fn from(entry: &'a journal::Entry) -> Self {
        let intent = &entry.intent;
        let changes = entry.traces().into_iter().map(|((id, key), trace)| Change {
            address: Address::new(&id, Some(&key)),
            before: trace.before,
            after: trace.planned,
            stored: trace.stored,
        });
        Self {
            id: entry.id,
            time: &intent.time,
            user: intent.user.as_deref(),
            uid: intent.uid,
            sudo_user: intent.sudo_user.as_deref(),
            site: &intent.site,
            command: &intent.command,
            reason: intent.reason.as_deref(),
            undoes: intent.undoes,
            outcome: entry.outcome(),
            changes: changes.collect(),
            created: records(&intent.created),
            deleted: records(&intent.deleted),
            unchecked: &intent.unchecked,
        }
    }
}

fn records(names: &[RecordName]) -> Vec<Record> {
    names.iter().map(|name| Record::from(&name.id())).collect()
}
