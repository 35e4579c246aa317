//! The document of `history`.

use serde::Serialize;

use super::document::{Address, Document, Records, SettingAddress};
use crate::finding::Finding;
use crate::journal::{self, Intent, Remark};
use crate::plan::Existence;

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
    settings: Vec<Setting>,
    #[serde(flatten)]
    records: Records,
    unchecked: &'a [String],
    findings: Vec<&'a Remark>,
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

#[derive(Serialize)]
struct Setting {
    #[serde(flatten)]
    address: SettingAddress,
    before: Option<String>,
    after: Option<String>,
    stored: Option<String>,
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
        let (mut changes, mut settings) = (Vec::new(), Vec::new());
        for ((id, key), trace) in entry.traces() {
            let values = [trace.before, trace.planned, trace.stored];
            if key.is_limit() {
                let [before, after, stored] = values.map(|value| value?.number());
                changes.push(Change {
                    address: Address::new(&id, Some(&key)),
                    before,
                    after,
                    stored,
                });
            } else {
                let [before, after, stored] = values.map(|value| Some(key.display(&value?)));
                settings.push(Setting {
                    address: SettingAddress::new(&id, &key),
                    before,
                    after,
                    stored,
                });
            }
        }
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
            changes,
            settings,
            records: records(intent),
            unchecked: &intent.unchecked,
            findings: entry.remarks().collect(),
        }
    }
}

fn records(intent: &Intent) -> Records {
    let mut records = Records::default();
    for (names, existence) in [
        (&intent.created, Existence::Created),
        (&intent.deleted, Existence::Deleted),
    ] {
        names
            .iter()
            .for_each(|name| records.note(&name.id(), existence));
    }
    intent
        .renamed
        .iter()
        .for_each(|it| records.note_rename(&it.from, &it.to));
    intent
        .usage_reset
        .iter()
        .for_each(|name| records.note_reset(&name.id()));
    records
}
