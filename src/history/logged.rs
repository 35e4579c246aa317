//! A row of Slurm's transaction log, as it is printed and as we tell it.

use jiff::Timestamp;

use crate::model::{Key, Name, RecordId, Value};

/// slurmdbd cuts a column there, and says nothing.
const MAX_BYTES: usize = 65_535;

#[derive(Clone, Debug)]
pub struct Transaction {
    pub number: u64,
    pub time: Timestamp,
    pub action: String,
    /// A Unix user.
    pub actor: String,
    pub cluster: Name,
    /// Which records, in SQL.
    pub condition: String,
    /// What was set, in SQL.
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

/// A write that the journal does not have.
pub struct Outside {
    pub number: u64,
    pub time: Timestamp,
    pub actor: String,
    pub changes: Vec<Logged>,
}

pub struct Logged {
    pub id: RecordId,
    pub what: What,
}

pub enum What {
    Created,
    Deleted,
    Renamed(Name),
    Value {
        key: Key,
        before: Reading,
        after: Reading,
    },
    /// The row is cut, or in a form that we do not know.
    Unreadable,
}

/// An own value, as far as the log tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    Unknown,
    Own(Option<Value>),
}

impl Reading {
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
