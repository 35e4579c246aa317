//! What an input asks for, whatever its form. Nothing here has been looked up yet.

use std::ops::Range;

use crate::finding::Place;
use crate::model::{Limit, Name, RecordId, Scope};
use crate::text::some_of;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entity {
    #[default]
    User,
    Account,
    Cluster,
    Qos,
}

impl Entity {
    pub const ALL: [Entity; 4] = [Self::User, Self::Account, Self::Cluster, Self::Qos];

    pub fn word(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Account => "account",
            Self::Cluster => "cluster",
            Self::Qos => "qos",
        }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Qos {
            "QOS"
        } else {
            self.word()
        }
    }
}

/// The conditions of a command. Names in one list are alternatives; an empty list is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    pub entity: Entity,
    pub names: Vec<Name>,
    pub accounts: Vec<Name>,
    pub clusters: Vec<Name>,
    /// The empty name picks the association without a partition.
    pub partitions: Vec<Name>,
    pub filters: Vec<(Filter, Vec<Name>)>,
}

/// A condition on something other than a record's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Id,
    Parent,
    Qos,
    DefaultQos,
    Description,
    PreemptMode,
}

impl Filter {
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Id => "id",
            Self::Parent => "parent",
            Self::Qos => "qos",
            Self::DefaultQos => "defaultqos",
            Self::Description => "description",
            Self::PreemptMode => "preemptmode",
        }
    }
}

impl Selector {
    /// Picks this record and no other.
    pub fn of(id: &RecordId) -> Self {
        let mut selector = Self {
            entity: Entity::Qos,
            names: vec![id.name().clone()],
            ..Self::default()
        };
        if let Some(assoc) = id.assoc() {
            selector.entity = Entity::Account;
            selector.clusters.push(assoc.cluster.clone());
            if assoc.is_user() {
                selector.entity = Entity::User;
                selector.accounts.push(assoc.account.clone());
                selector.partitions.push(assoc.partition.clone());
            }
        }
        selector
    }

    pub fn is_unconditional(&self) -> bool {
        *self
            == Self {
                entity: self.entity,
                ..Self::default()
            }
    }

    /// With full keywords, which every release reads alike.
    pub fn words(&self) -> Vec<String> {
        let lists = [
            ("name", &self.names),
            ("account", &self.accounts),
            ("cluster", &self.clusters),
            ("partition", &self.partitions),
        ];
        lists
            .into_iter()
            .chain(
                self.filters
                    .iter()
                    .map(|(filter, names)| (filter.keyword(), names)),
            )
            .filter(|(_, names)| !names.is_empty())
            .map(|(keyword, names)| format!("{keyword}={}", Name::join(names)))
            .collect()
    }

    /// For a message, with long lists cut.
    pub fn brief(&self) -> String {
        let cut = |word: &String| some_of(word.split(','), 10).replace(", ", ",");
        self.words().iter().map(cut).collect::<Vec<_>>().join(" ")
    }

    pub fn widen(&self, scope: &mut Scope) {
        match self.entity {
            Entity::Qos => scope.qos = true,
            Entity::User if !self.names.is_empty() => scope.add_users(&self.names, &self.accounts),
            Entity::User if !self.accounts.is_empty() => {
                scope.members_of.extend(self.accounts.iter().cloned())
            }
            Entity::Account if !self.names.is_empty() => {
                scope.subtrees.extend(self.names.iter().cloned())
            }
            _ => scope.all = true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Set(u64),
    Clear,
    Raise(u64),
    Lower(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub limit: Limit,
    pub op: Op,
    /// Memory with a fraction, as typed: it may be a rounded value pasted from `show`.
    pub pasted: Option<Box<str>>,
    /// The word, and the part of it from the operator on.
    pub span: Option<(usize, Range<usize>)>,
}

impl Assignment {
    pub fn new(limit: Limit, value: Option<u64>) -> Self {
        Self {
            limit,
            op: value.map_or(Op::Clear, Op::Set),
            pasted: None,
            span: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Assign,
    Add,
    Remove,
}

/// A key that is no limit. It is sent as typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extra {
    /// Spelled in full; empty for a key that we don't know.
    pub keyword: &'static str,
    pub operator: Operator,
    pub value: String,
    pub word: String,
}

/// An `add`, `modify` or `delete` of users, accounts, clusters or QOS.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub selector: Selector,
    pub assignments: Vec<Assignment>,
    pub extras: Vec<Extra>,
}

impl Command {
    pub fn extra(&self, keyword: &str) -> Option<&str> {
        self.extras
            .iter()
            .rev()
            .find(|extra| extra.keyword == keyword)
            .map(|extra| extra.value.as_str())
    }
}

/// A line of a dump that `sacctmgr load` has to see.
#[derive(Clone, Debug)]
pub struct LoadLine {
    pub id: RecordId,
    /// The parent of an account.
    pub parent: Option<Name>,
    /// The name in its own letter case, which Slurm can be set to keep.
    pub name: String,
    /// Only on a record that the load creates.
    pub assignments: Vec<Assignment>,
    pub options: Vec<String>,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Action {
    Modify(Command),
    /// The strings are the names and partitions in their own letter case.
    Add(Command, Vec<String>, Vec<String>),
    Delete(Selector),
    /// Limits of one known record: a table row, a dump line, a journal entry.
    Set(RecordId, Vec<Assignment>),
    Load {
        cluster: Name,
        clean: Option<String>,
        lines: Vec<LoadLine>,
    },
    /// A write whose effect we don't model, as typed.
    Other(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Request {
    pub action: Action,
    pub place: Option<Place>,
}

impl Action {
    /// Adds what must be read to plan this.
    pub fn widen(&self, scope: &mut Scope) {
        let assignments = match self {
            Self::Modify(command) => {
                command.selector.widen(scope);
                &command.assignments
            }
            Self::Add(command, ..) => {
                if command.selector.entity == Entity::User {
                    scope.add_users(&command.selector.names, &[]);
                }
                &command.assignments
            }
            Self::Set(id, assignments) => {
                Selector::of(id).widen(scope);
                assignments
            }
            Self::Delete(selector) => return selector.widen(scope),
            Self::Load { .. } => return scope.all = true,
            Self::Other(_) => return,
        };
        assignments
            .iter()
            .for_each(|assignment| scope.add_limit(&assignment.limit));
    }

    /// Whether it can write a QOS, and whether an association.
    pub fn writes(&self) -> (bool, bool) {
        let qos = match self {
            Self::Modify(Command { selector, .. })
            | Self::Add(Command { selector, .. }, ..)
            | Self::Delete(selector) => selector.entity == Entity::Qos,
            Self::Set(id, _) => id.is_qos(),
            Self::Load { .. } | Self::Other(_) => return (true, true),
        };
        (qos, !qos)
    }
}
