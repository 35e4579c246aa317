//! What one record needs done, and when.

use std::cmp::Reverse;

use super::stage::Origin;
use crate::model::{Key, Name, Names, RecordId, Settings};

/// In the order in which they run: what is referred to comes first, and goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    AddQos,
    AddClusters,
    /// From the top down, so that none uncovers another.
    LiftDefaults(usize),
    /// Accounts, by their final depth. Then no move can make a loop.
    Tree(usize, TreeStep),
    /// A user's first association on a cluster becomes the default there.
    AddDefaults,
    AddUsers,
    /// A wckey must be there before it can become the default.
    AddWcKeys,
    /// A new default account marks all of the user's associations in it, and those may then not go.
    DeleteBeforeDefaults,
    /// By how many QOS each can preempt in the end. Then no list can make a loop.
    Preempt(usize),
    Modify,
    DeleteWcKeys,
    /// Slurm lets a default association go only as the last.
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
    /// Its QOS list and default, which those below rely on.
    List,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Add(Settings),
    /// One call after another.
    Modify(Vec<Settings>),
    /// Of a coordinator, on these accounts.
    Grant(Names),
    Revoke(Names),
    /// The wckeys are those on this cluster.
    DeleteWcKeys(Name, Names),
    Delete(Extent),
    /// Of an association whose user stays, even with no other.
    DeleteMember(Extent),
}

/// What a call that deletes an association may take with it, since that goes too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Record,
    AllPartitions,
    WholeUser,
}

/// What one record needs done.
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
