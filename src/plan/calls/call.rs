//! What is sent to sacctmgr, as data. `slurm::arguments` makes the words.

use std::sync::Arc;

use crate::finding::Place;
use crate::model::{Attribute, Key, Name, Names, Record, RecordId, Selector, Settings, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Add {
        selector: Selector,
        settings: Settings,
    },
    Modify {
        selector: Selector,
        settings: Settings,
    },
    /// Slurm rewrites a QOS whole, and some releases get that right only with its old values at hand.
    ModifyQos {
        name: Name,
        was: Arc<Record>,
        settings: Settings,
    },
    Delete(Selector),
    /// Deletes users' associations, in the words that keep a user who has no other association.
    DeleteMembers(Selector),
    /// The selector has the users and the cluster.
    DeleteWcKeys(Selector, Names),
    /// Grants coordinator rights. The selector has the users and the accounts.
    Grant(Selector),
    Revoke(Selector),
    Rename {
        from: Name,
        to: Name,
    },
    /// The admin's own line, which has these conditions. Its words are in `Call::passed_on`.
    AsTyped(Selector),
    /// The admin's own line, where that is a delete of records.
    DeleteAsTyped(Selector),
    /// A write that we do not model. All of its words are in `Call::passed_on`.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub operation: Operation,
    /// Words that we don't model, to go after the rest as they were typed.
    pub passed_on: Vec<String>,
    /// Whether only sacctmgr can tell that the call was done, because no read-back shows all of it.
    pub is_unverifiable: bool,
    /// Whether the call sets limits of users that no call around it touches, so that it may run beside those.
    pub is_independent: bool,
    /// The words with which the diff describes what the call does and the diff cannot show.
    pub unchecked: Option<String>,
    pub reset: Option<Box<UsageReset>>,
    pub place: Option<Place>,
    pub parking: Option<Box<Parking>>,
    /// The call is committed only if these values are still as the plan found them.
    pub expects: Vec<Expected>,
}

/// All own values of one attribute of a record.
pub type Expected = (RecordId, Attribute);

/// An own value that is set otherwise for a moment, and then put back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Detour {
    pub id: RecordId,
    pub key: Key,
    pub own: Option<Value>,
    pub meanwhile: Option<Value>,
}

/// The calls around a move that take its sub-accounts out of the way, and bring them back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parking {
    pub before: Vec<Call>,
    pub after: Vec<Call>,
    /// The parents that are changed for a moment, in the order in which they come back.
    pub detours: Vec<Detour>,
}

/// What a call does to the usage that one cluster's slurmctld keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsageReset {
    pub cluster: Name,
    pub ids: Vec<RecordId>,
    pub to: u64,
}

/// The RawUsage that a record had on one cluster, before a plan reset or deleted it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormerUsage {
    pub id: RecordId,
    pub cluster: Name,
    pub raw: u64,
}

impl Call {
    pub fn new(operation: Operation) -> Self {
        Self {
            operation,
            passed_on: Vec::new(),
            is_unverifiable: false,
            is_independent: false,
            unchecked: None,
            reset: None,
            place: None,
            parking: None,
            expects: Vec::new(),
        }
    }

    pub fn passing_on(self, words: &[String]) -> Self {
        Self {
            passed_on: words.to_vec(),
            is_unverifiable: true,
            ..self
        }
    }

    pub fn told_as(self, text: String) -> Self {
        Self {
            unchecked: Some(text),
            ..self
        }
    }

    pub fn sets_only_limits(&self) -> bool {
        match &self.operation {
            Operation::Modify { settings, .. } | Operation::ModifyQos { settings, .. } => {
                self.passed_on.is_empty() && settings.keys().all(|key| key.is_limit())
            }
            _ => false,
        }
    }
}
