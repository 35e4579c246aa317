//! The lines of the journal, format version 1. What a release has written must stay readable.

use serde::{Deserialize, Serialize};

use crate::model::{AssocId, Attribute, Key, Name, RecordId, Tres};

pub const FORMAT_VERSION: u32 = 1;

/// The start of every line, in every version.
#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format_version: u32,
    #[serde(rename = "type")]
    pub kind: String,
    pub id: u64,
}

pub const INTENT: &str = "intent";
pub const OUTCOME: &str = "outcome";

/// Written, and on disk, before the first write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub time: String,
    pub user: Option<String>,
    pub uid: u32,
    pub sudo_user: Option<String>,
    pub site: String,
    pub command: Vec<String>,
    pub reason: Option<String>,
    pub undoes: Option<u64>,
    pub changes: Vec<OwnChange>,
    pub created: Vec<RecordName>,
    pub deleted: Vec<RecordName>,
    pub unchecked: Vec<String>,
}

/// Written after reading back. An intent without one was cut off, or is still running.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub time: String,
    pub outcome: String,
    pub differences: Vec<Deviation>,
    /// Those of the intent's `unchecked` that failed or were not sent.
    pub unsent: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnChange {
    pub record: RecordName,
    pub field: String,
    pub tres: Option<String>,
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// `before` is known only as Slurm rounds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rounded: bool,
}

/// What was not stored as planned. Without a field, it is the record that was not created or deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deviation {
    pub record: RecordName,
    pub field: Option<String>,
    pub tres: Option<String>,
    pub before: Option<u64>,
    pub planned: Option<u64>,
    pub stored: Option<u64>,
}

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

/// The format has names for QOS and associations only.
impl From<&RecordId> for RecordName {
    fn from(id: &RecordId) -> Self {
        let Some(assoc) = id.assoc() else {
            return Self {
                qos: id.name().unless_empty(),
                ..Self::default()
            };
        };
        Self {
            cluster: assoc.cluster.unless_empty(),
            account: assoc.account.unless_empty(),
            user: assoc.user.unless_empty(),
            partition: assoc.partition.unless_empty(),
            qos: None,
        }
    }
}

impl RecordName {
    pub fn id(&self) -> RecordId {
        if let Some(qos) = &self.qos {
            return RecordId::Qos(Name::new(qos));
        }
        let [cluster, account, user, partition] =
            [&self.cluster, &self.account, &self.user, &self.partition]
                .map(|name| Name::new(name.as_deref().unwrap_or_default()));
        AssocId {
            cluster,
            account,
            user,
            partition,
        }
        .into()
    }
}

fn limit(field: &str, tres: Option<&str>) -> Option<Key> {
    let attribute = Attribute::limit_named(field)?;
    (attribute.shape().has_tres() == tres.is_some())
        .then(|| Key::new(attribute, tres.map(Tres::new)))
}

impl OwnChange {
    /// `None` for a field that this release does not know.
    pub fn key(&self) -> Option<Key> {
        limit(&self.field, self.tres.as_deref())
    }
}

impl Deviation {
    pub fn key(&self) -> Option<Key> {
        limit(self.field.as_deref()?, self.tres.as_deref())
    }
}
