use jiff::Timestamp;
use serde::Serialize;

use super::document::{Address, Document, Record, Records, SettingAddress};
use crate::finding::Finding;
use crate::history::{self, Event, LoggedChange, LoggedValue};
use crate::journal::{self, Intent, StoredFinding};
use crate::model::Value;
use crate::plan::Existence;

#[derive(Serialize)]
pub struct Body<'a> {
    entries: Vec<Entry<'a>>,
    /// The writes of plain sacctmgr, which are listed only with a filter.
    #[serde(skip_serializing_if = "Option::is_none")]
    outside: Option<Vec<PlainWrite<'a>>>,
}

/// A write from Slurm's transaction log.
#[derive(Serialize, Default)]
struct PlainWrite<'a> {
    transaction: u64,
    time: Timestamp,
    actor: &'a str,
    changes: Vec<Logged<Address, u64>>,
    settings: Vec<Logged<SettingAddress, String>>,
    #[serde(flatten)]
    records: Records,
    unreadable: Vec<Record>,
}

#[derive(Serialize)]
struct Logged<A, V> {
    #[serde(flatten)]
    address: A,
    before: Option<V>,
    after: Option<V>,
    before_known: bool,
    after_known: bool,
}

#[derive(Serialize)]
struct Entry<'a> {
    id: u64,
    time: &'a str,
    user: Option<&'a str>,
    uid: u32,
    sudo_user: Option<&'a str>,
    /// Whether only the named user can have written the entry.
    verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    old_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revives: Option<u64>,
    site: &'a str,
    command: &'a [String],
    reason: Option<&'a str>,
    undoes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<u64>,
    outcome: &'a str,
    changes: Vec<Change>,
    settings: Vec<Setting>,
    #[serde(flatten)]
    records: Records,
    unchecked: &'a [String],
    findings: Vec<&'a StoredFinding>,
}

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
            outside: None,
        },
        findings,
    )
}

pub fn events<'a>(events: &'a [Event], findings: &'a [Finding]) -> Document<'a, Body<'a>> {
    let (mut entries, mut outside) = (Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::Entry(entry) => entries.push(entry.as_ref().into()),
            Event::Plain(it) => outside.push(it.into()),
        }
    }
    let outside = Some(outside);
    Document::new("listed", Body { entries, outside }, findings)
}

impl<'a> From<&'a history::PlainWrite> for PlainWrite<'a> {
    fn from(row: &'a history::PlainWrite) -> Self {
        let mut json = Self {
            transaction: row.number,
            time: row.time,
            actor: &row.actor,
            ..Self::default()
        };
        for history::Logged { id, what } in &row.changes {
            match what {
                LoggedChange::Created => json.records.note(id, Existence::Created),
                LoggedChange::Deleted => json.records.note(id, Existence::Deleted),
                LoggedChange::Renamed(to) => json.records.note_rename(id.name(), to),
                LoggedChange::Unreadable => json.unreadable.push(id.into()),
                LoggedChange::Value { key, before, after } if key.is_limit() => {
                    let address = Address::new(id, Some(key));
                    json.changes
                        .push(Logged::new(address, before, after, Value::number));
                }
                LoggedChange::Value { key, before, after } => {
                    let address = SettingAddress::new(id, key);
                    json.settings
                        .push(Logged::new(address, before, after, |it| {
                            Some(key.display(it))
                        }));
                }
            }
        }
        json
    }
}

impl<A, V> Logged<A, V> {
    fn new(
        address: A,
        before: &LoggedValue,
        after: &LoggedValue,
        print: impl Fn(&Value) -> Option<V>,
    ) -> Self {
        Self {
            address,
            before: before.value().and_then(&print),
            after: after.value().and_then(&print),
            before_known: before.is_known(),
            after_known: after.is_known(),
        }
    }
}

impl<'a> From<&'a journal::Entry> for Entry<'a> {
    fn from(entry: &'a journal::Entry) -> Self {
        let intent = &entry.intent;
        let (mut changes, mut settings) = (Vec::new(), Vec::new());
        for ((id, key), history) in entry.histories() {
            let values = [history.before, history.planned, history.stored];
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
            verified: entry.owner.uid().is_some(),
            old_id: intent.old_id,
            revives: intent.revives,
            sudo_user: intent.sudo_user.as_deref(),
            site: &intent.site,
            command: &intent.command,
            reason: intent.reason.as_deref(),
            undoes: intent.undoes,
            until: intent.until,
            expires: intent.expires,
            outcome: entry.outcome(),
            changes,
            settings,
            records: records(intent),
            unchecked: &intent.unchecked,
            findings: entry.findings().collect(),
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
