//! What becomes of the values and records that a dump omits.

use std::collections::BTreeSet;

use crate::model::Kind;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strictness {
    /// Listed records of these kinds lose the values that the file omits.
    pub exact: BTreeSet<Kind>,
    /// Whether the root association keeps the values that the Cluster line omits.
    pub spares_root: bool,
    pub pruning: Option<Pruning>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pruning {
    /// `--prune` deletes the omitted associations in the file's scope, and what only they needed.
    InScope,
    /// `load clean` deletes all omitted records of these kinds.
    Clean(BTreeSet<Kind>),
}

impl Strictness {
    pub fn of_flags(exact: bool, prune: bool) -> Self {
        let kinds = [Kind::Qos, Kind::Account, Kind::User, Kind::Association];
        Self {
            exact: if exact { kinds.into() } else { BTreeSet::new() },
            spares_root: false,
            pruning: prune.then_some(Pruning::InScope),
        }
    }

    pub fn clean(kinds: BTreeSet<Kind>) -> Self {
        Self {
            exact: kinds.clone(),
            spares_root: false,
            pruning: Some(Pruning::Clean(kinds)),
        }
    }

    /// The meaning of `declarative` is the one that Slurm 26.11 defines.
    pub fn declarative() -> Self {
        Self {
            exact: [Kind::Qos, Kind::Association].into(),
            spares_root: true,
            pruning: None,
        }
    }

    pub fn cleans(&self) -> bool {
        matches!(self.pruning, Some(Pruning::Clean(_)))
    }

    /// Whether all that the file omits stays.
    pub fn merges(&self) -> bool {
        *self == Self::default()
    }
}
