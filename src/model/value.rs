use std::collections::BTreeSet;
use std::sync::Arc;

use super::name::Name;

pub type Names = BTreeSet<Name>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// A number in the unit of the shape: megabytes, minutes, seconds or millionths.
    Number(u64),
    Text(Arc<str>),
    /// A record's name, or one of an attribute's words.
    Name(Name),
    /// A set is never empty, since an empty set is no value.
    Set(Arc<Names>),
}

impl Value {
    pub fn set(members: Names) -> Option<Self> {
        (!members.is_empty()).then(|| Self::Set(members.into()))
    }

    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    pub fn amount(value: Option<&Value>) -> Option<u64> {
        value?.number()
    }

    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn members(value: Option<&Value>) -> &Names {
        static NONE: Names = Names::new();
        match value {
            Some(Self::Set(members)) => members,
            _ => &NONE,
        }
    }
}
