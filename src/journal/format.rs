//! The lines of the journal. What a release has written must stay readable.
//!
//! Format 1 holds the limits of QOS and associations. Format 2 has the same fields and more, and
//! holds every value of every kind of record. Only format 2 is written. The fields of temporary
//! changes may stand in either.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::model::{AssocId, Attribute, Key, Name, RecordId, Shape, Tres, Value};
use crate::temporary::{Part, Slot};

pub const LIMITS_ONLY: u32 = 1;
pub const NEWEST_FORMAT: u32 = 2;

/// The start of every line, in every version.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format_version: u32,
    #[serde(rename = "type")]
    pub kind: String,
    pub id: u64,
}

impl Head {
    pub fn new(kind: &str, id: u64) -> Self {
        Self {
            format_version: NEWEST_FORMAT,
            kind: kind.to_owned(),
            id,
        }
    }
}

pub const INTENT: &str = "intent";
pub const OUTCOME: &str = "outcome";

/// The intent is written, and on disk, before the first write to Slurm.
#[derive(Clone, Debug, Serialize, Deserialize, Default)]
pub struct Intent {
    pub time: String,
    pub user: Option<String>,
    pub uid: u32,
    pub sudo_user: Option<String>,
    pub site: String,
    pub command: Vec<String>,
    pub reason: Option<String>,
    pub undoes: Option<u64>,
    /// The changed values, with the values of the records that are created and deleted.
    pub changes: Vec<OwnChange>,
    pub created: Vec<RecordName>,
    pub deleted: Vec<RecordName>,
    pub unchecked: Vec<String>,
    /// The renames, in order. All other fields have the new names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renamed: Vec<Renamed>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage_reset: Vec<RecordName>,
    /// The RawUsage of what the entry resets or deletes, where that was above 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage_before: Vec<Usage>,
    /// The names that Slurm held with capitals. Only older entries have this, and their other fields are in lower case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capitals: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<StoredFinding>,
    /// The defaults that are cleared on the way and put back. A run that stops between the two leaves them cleared.
    #[serde(rename = "lifted", default, skip_serializing_if = "Vec::is_empty")]
    pub cleared_defaults: Vec<OwnChange>,
    /// When `expire` is to revert the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// The temporary values that the entry does not change, and to which it gives its own end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<SlotName>,
    /// The temporary entries whose values this entry changes or repeats, for a time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<u64>,
    /// The temporary entries whose values this entry replaces for good.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<u64>,
    /// The temporary entry that this entry ends, on time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
    /// The Unix user whose entry this one undoes or ends, if that is another than its own author.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts_uid: Option<u32>,
    /// The temporary entry whose end this one takes on, since the next entry brings its values back. It sends nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revives: Option<u64>,
    /// Whether `members` made the entry, so that a later `members` may lift the blocks that it set.
    #[serde(rename = "roster", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_roster: bool,
    /// The id that the entry had in the private journal from which it was moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_id: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotName {
    pub record: RecordName,
    field: Option<String>,
    tres: Option<String>,
    cluster: Option<String>,
    member: Option<String>,
}

/// The ending is written after reading back. An intent without one was cut off, or is still running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub time: String,
    pub outcome: String,
    pub differences: Vec<StoredDifference>,
    /// The parts of the intent's `unchecked` that failed or were not sent.
    pub unsent: Vec<String>,
    /// The records that a delete took although the intent keeps them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<RecordName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_values: Vec<OwnChange>,
    /// The clusters on which the usage was not reset.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage_kept: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<StoredFinding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub record: RecordName,
    pub cluster: String,
    pub raw_usage: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Renamed {
    pub from: String,
    pub to: String,
}

/// A finding, which a caller in a pipe may not have been shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFinding {
    pub code: String,
    pub severity: String,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnChange {
    pub record: RecordName,
    pub field: String,
    pub tres: Option<String>,
    /// The cluster of a default account or of wckeys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub before: Option<Stored>,
    pub after: Option<Stored>,
    /// Whether `before` is known only as Slurm rounds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rounded: bool,
}

/// What was not stored as planned. Without a field, it is a record that was not created or deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredDifference {
    pub record: RecordName,
    pub field: Option<String>,
    pub tres: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub before: Option<Stored>,
    pub planned: Option<Stored>,
    pub stored: Option<Stored>,
}

/// An own value. Format 1 has only numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Stored {
    /// A number in megabytes, minutes, seconds or millionths, as the field has it.
    Number(u64),
    Text(String),
    List(Vec<String>),
}

/// An association has a cluster and an account. Each other kind has only its own name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordName {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    partition: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    qos: Option<String>,
}

impl From<&RecordId> for RecordName {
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

impl RecordName {
    pub fn id(&self) -> RecordId {
        self.id_with(Name::as_stored)
    }

    /// Returns the record, with each of its names as `spell` gives it.
    pub(super) fn id_with(&self, spell: impl Fn(&str) -> Name) -> RecordId {
        let [cluster, account, user, partition] =
            [&self.cluster, &self.account, &self.user, &self.partition]
                .map(|name| spell(name.as_deref().unwrap_or_default()));
        match (&self.qos, &self.cluster, &self.account) {
            (Some(qos), ..) => RecordId::Qos(spell(qos)),
            (_, Some(_), Some(_)) => AssocId {
                cluster,
                account,
                user,
                partition,
            }
            .into(),
            (_, Some(_), None) => RecordId::Cluster(cluster),
            (_, None, Some(_)) => RecordId::Account(account),
            (_, None, None) => RecordId::User(user),
        }
    }

    /// Returns `None` for a field that this release does not know.
    fn key(&self, field: &str, tres: Option<&str>, cluster: Option<&str>) -> Option<Key> {
        let attribute = Attribute::of(self.id().kind()).find(|it| it.name() == field)?;
        match (attribute.shape(), tres, cluster) {
            (_, None, cluster) if attribute.row().is_by_cluster => {
                Some(Key::on_cluster(attribute, &Name::new(cluster?)))
            }
            (shape, tres, None) if shape.has_tres() == tres.is_some() => {
                Some(Key::new(attribute, tres.map(Tres::new)))
            }
            _ => None,
        }
    }
}

impl From<&Slot> for SlotName {
    fn from(slot: &Slot) -> Self {
        let key = slot.key();
        Self {
            record: (&slot.id).into(),
            field: key.map(|key| key.attribute.name().to_owned()),
            tres: key.and_then(Key::tres).map(ToString::to_string),
            cluster: key.and_then(Key::cluster).map(ToString::to_string),
            member: match &slot.part {
                Part::Member(_, name) => Some(name.to_string()),
                _ => None,
            },
        }
    }
}

impl SlotName {
    /// Returns `None` for a field that this release does not know.
    pub fn slot(&self) -> Option<Slot> {
        let key = |field| (self.record).key(field, self.tres.as_deref(), self.cluster.as_deref());
        let part = match (&self.field, &self.member) {
            (None, _) => Part::Whole,
            (Some(field), None) => Part::Value(key(field)?),
            (Some(field), Some(name)) => Part::Member(key(field)?, Name::new(name)),
        };
        let id = self.record.id();
        Some(Slot { id, part })
    }
}

impl OwnChange {
    /// Returns `None` for a field or a value that this release does not know.
    pub fn key(&self) -> Option<Key> {
        let key = self
            .record
            .key(&self.field, self.tres.as_deref(), self.cluster.as_deref())?;
        fit(&key, [&self.before, &self.after]).then_some(key)
    }
}

impl StoredDifference {
    pub fn key(&self) -> Option<Key> {
        let key = self.record.key(
            self.field.as_deref()?,
            self.tres.as_deref(),
            self.cluster.as_deref(),
        )?;
        fit(&key, [&self.before, &self.planned, &self.stored]).then_some(key)
    }
}

fn fit<const N: usize>(key: &Key, values: [&Option<Stored>; N]) -> bool {
    values
        .into_iter()
        .flatten()
        .all(|stored| stored.value(key).is_some())
}

impl From<&Value> for Stored {
    fn from(value: &Value) -> Self {
        match value {
            Value::Number(number) => Self::Number(*number),
            Value::Text(text) => Self::Text(text.to_string()),
            Value::Name(name) => Self::Text(name.to_string()),
            Value::Set(members) => Self::List(members.iter().map(Name::to_string).collect()),
        }
    }
}

impl Stored {
    /// Returns `None` if the key cannot hold the value.
    pub fn value(&self, key: &Key) -> Option<Value> {
        match (self, key.shape()) {
            (Self::Text(text), Shape::Text) => Some(Value::Text(text.as_str().into())),
            (Self::Text(text), Shape::OneOf(_) | Shape::NameOf(_) | Shape::Word) => {
                Some(Value::Name(Name::new(text)))
            }
            (Self::List(items), Shape::SetOf(_) | Shape::QosList) => {
                Value::set(items.iter().map(|item| Name::new(item)).collect())
            }
            (Self::Number(number), shape) if shape.is_number() => Some(Value::Number(*number)),
            _ => None,
        }
    }
}

impl From<&Finding> for StoredFinding {
    fn from(finding: &Finding) -> Self {
        Self {
            code: finding.code.name.to_owned(),
            severity: finding.severity.name().to_owned(),
            message: finding.with_count(),
        }
    }
}
