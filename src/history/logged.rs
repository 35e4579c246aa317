//! A row of Slurm's transaction log, as it is printed and as we tell it.

use jiff::Timestamp;

use crate::model::{Key, Name, RecordId, Value};

/// slurmdbd cuts a column at this length, and says nothing.
const MAX_BYTES: usize = 65_535;

#[derive(Clone, Debug)]
pub struct Transaction {
    pub number: u64,
    pub time: Timestamp,
    pub action: String,
    /// The Unix user who made the write.
    pub actor: String,
    pub cluster: Name,
    /// Which records were hit, in SQL.
    pub condition: String,
    /// The values that were set, in SQL.
    pub info: String,
}

impl Transaction {
    pub fn lacks_records(&self) -> bool {
        self.condition.len() >= MAX_BYTES
    }

    pub fn lacks_values(&self) -> bool {
        self.info.len() >= MAX_BYTES
    }
}

pub struct PlainWrite {
    pub number: u64,
    pub time: Timestamp,
    pub actor: String,
    pub changes: Vec<Logged>,
}

pub struct Logged {
    pub id: RecordId,
    pub what: LoggedChange,
}

pub enum LoggedChange {
    Created,
    Deleted,
    Renamed(Name),
    Value {
        key: Key,
        before: LoggedValue,
        after: LoggedValue,
    },
    /// The row is cut, or in a form that we do not know.
    Unreadable,
}

/// An own value, as far as the log tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoggedValue {
    Unknown,
    Own(Option<Value>),
}

impl LoggedValue {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Own(value) => value.as_ref(),
            Self::Unknown => None,
        }
    }

    pub fn is_known(&self) -> bool {
        *self != Self::Unknown
    }

    pub fn may_be(&self, key: &Key, value: Option<&Value>) -> bool {
        !self.is_known() || key.is_same(self.value(), value)
    }
}
