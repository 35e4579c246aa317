//! Who answers for a journal entry.

use serde::{Deserialize, Serialize};

use crate::logins::ROOT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Owner {
    /// Only this Unix user can write the entry's file.
    User(u32),
    /// The entry was in a file that several users could write, and root has since confirmed its temporary changes.
    Confirmed,
    /// Several users can write the entry's file, so anybody among them may have written the entry.
    #[default]
    Unverified,
}

impl Owner {
    pub fn uid(self) -> Option<u32> {
        match self {
            Self::User(uid) => Some(uid),
            Self::Confirmed | Self::Unverified => None,
        }
    }

    /// Whether what this owner's entries say about the other's needs no proof.
    pub fn speaks_for(self, other: Self) -> bool {
        self == other || self == Self::User(ROOT)
    }
}
