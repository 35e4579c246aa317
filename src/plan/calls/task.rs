use std::cmp::Reverse;

use super::stage::Origin;
use crate::model::{Key, Name, Names, RecordId, Settings};

/// The phases in the order in which they run. A record that others refer to is added first, and deleted last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    AddQos,
    AddClusters,
    /// Defaults are cleared from the top down, so that clearing one does not uncover another.
    ClearDefaults(usize),
    /// Accounts are added and moved by their final depth, so that no move can make a loop.
    Tree(usize, TreeStep),
    /// A user's first association on a cluster becomes the default there.
    AddDefaults,
    AddUsers,
    /// A wckey must be there before it can become the default.
    AddWcKeys,
    /// A new default account marks all of the user's associations in it, and those may then not go.
    DeleteBeforeDefaults,
    /// Preempt lists are set by how many QOS each can preempt in the end, so that no list can make a loop.
    Preempt(usize),
    Modify,
    DeleteWcKeys,
    /// Slurm lets a default association go only as the user's last.
    DeleteUsers,
    DeleteDefaults,
    DeleteAccounts,
    DeleteClusters,
    DeleteQos,
    RestoreDefaults(Reverse<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TreeStep {
    AddOrMove,
    /// This step sets the account's QOS list and default, which the accounts below rely on.
    List,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Add(Settings),
    /// Each of the settings is sent in a call of its own, in this order.
    Modify(Vec<Settings>),
    /// Makes the user a coordinator of these accounts.
    Grant(Names),
    Revoke(Names),
    /// Deletes these wckeys on this cluster.
    DeleteWcKeys(Name, Names),
    Delete(Extent),
    /// Deletes an association whose user stays, even with no other association.
    DeleteMember(Extent),
}

/// What a call that deletes an association may take with it, because the plan deletes that too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Record,
    AllPartitions,
    WholeUser,
}

pub struct Task<'a> {
    pub id: &'a RecordId,
    pub phase: Phase,
    pub work: Work,
    pub origin: &'a Origin,
}

impl Task<'_> {
    pub fn sets_limits(&self) -> bool {
        matches!(&self.work, Work::Modify(calls) if calls.iter().flat_map(Settings::keys).any(Key::is_limit))
    }
}
