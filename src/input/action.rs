use std::collections::BTreeMap;
use std::ops::Range;

use crate::finding::{Code, Finding};
use crate::model::{Attribute, Entity, Key, Name, Names, RecordId, Selector, Value};

#[derive(Clone, Debug)]
pub enum Action {
    Add(Command),
    Modify(Command),
    Delete(Command),
    /// `delete user ... wckey=` has one assignment, which removes the wckeys.
    DeleteWcKeys(Command),
    /// `add coordinator`, whose selector has the users and the accounts.
    Grant(Command),
    /// `delete coordinator`, whose selector has the users and the accounts.
    Revoke(Command),
    /// Sets values of one record, and creates it if need be. A table row, a dump line and an undo ask for this.
    Set(RecordId, Command),
    /// Sets values of one record, but only if an earlier request has found or created it.
    Amend(RecordId, Command),
    /// Deletes just these records, each unless another record needs it. An undo and a dump's pruning ask for this.
    Remove(Vec<RecordId>),
    /// A write whose effect we do not model, in the words that were typed.
    PassOn(Vec<String>),
}

impl Action {
    pub fn command(&self) -> Option<&Command> {
        match self {
            Self::Add(command)
            | Self::Modify(command)
            | Self::Delete(command)
            | Self::DeleteWcKeys(command)
            | Self::Grant(command)
            | Self::Revoke(command)
            | Self::Set(_, command)
            | Self::Amend(_, command) => Some(command),
            Self::Remove(_) | Self::PassOn(_) => None,
        }
    }
}

/// The letter case of typed names and the order of typed lists. They make no difference to us, but Slurm may keep them.
#[derive(Clone, Debug, Default)]
pub struct Spellings {
    pub names: BTreeMap<Name, String>,
    pub lists: BTreeMap<Names, String>,
}

impl Spellings {
    pub fn note_name(&mut self, typed: &str) {
        if typed.bytes().any(|byte| byte.is_ascii_uppercase()) {
            self.names
                .entry(Name::new(typed))
                .or_insert_with(|| typed.to_owned());
        }
    }

    pub fn note_list(&mut self, typed: &str) {
        let list = Name::list(typed);
        let members: Names = list.iter().cloned().collect();
        if !list.is_sorted() && members.len() == list.len() {
            self.lists.insert(members, Name::join(&list));
        }
    }

    pub fn as_typed(&self, name: &Name) -> Name {
        self.names
            .get(name)
            .map_or_else(|| name.clone(), |typed| Name::as_stored(typed))
    }

    pub fn first_of(&self, members: &Names) -> Option<Name> {
        match self.lists.get(members) {
            Some(typed) => Name::list(typed).into_iter().next(),
            None => members.first().cloned(),
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.names.extend(other.names.clone());
        self.lists.extend(other.lists.clone());
    }
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub selector: Selector,
    pub assignments: Vec<Assignment>,
    pub new_name: Option<Name>,
    /// The new RawUsage, in millionths.
    pub raw_usage: Option<u64>,
    /// Words with a key or a value that we don't model.
    pub passed_on: Vec<String>,
    /// Why a word in `passed_on` is a slip, unless the site's Slurm is newer than we are.
    pub doubt: Option<Box<Finding>>,
    /// Whether the users stay even with no association left, as they do after `delete account A user=U`.
    pub keeps_users: bool,
    /// Whether some release would not read the words as we do.
    pub needs_repair: bool,
    /// Whether a keyword is spelled in a way that releases before 24.05 do not know.
    pub has_newer_spelling: bool,
    pub repeats: Vec<Repeat>,
    /// The bare names that follow the first one, each with its place in the line.
    pub later_names: Vec<(Name, usize)>,
    pub spellings: Spellings,
}

/// A second value for a limit, and where it stands in its word.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub key: Key,
    pub word: String,
    pub range: Range<usize>,
}

impl Repeat {
    pub fn conflict(&self) -> Finding {
        let finding = Finding::new(
            Code::CONFLICTING_VALUES,
            format!("{} is given twice", self.key),
        );
        finding
            .help("keep one of the two")
            .mark(&self.word, self.range.clone(), "")
    }
}

impl Command {
    pub fn selecting(selector: Selector) -> Self {
        Self {
            selector,
            ..Self::default()
        }
    }

    /// How many QOS or associations an `add` names, on a site with so many clusters.
    pub fn records_named(&self, clusters_of_site: usize) -> usize {
        let Selector {
            entity,
            names,
            accounts,
            clusters,
            partitions,
            ..
        } = &self.selector;
        let clusters = match (entity, clusters.len()) {
            (Entity::Qos | Entity::Cluster, _) => 1,
            (_, 0) => clusters_of_site,
            (_, named) => named,
        };
        [accounts.len(), clusters, partitions.len()]
            .into_iter()
            .fold(names.len(), |count, each| count.saturating_mul(each.max(1)))
    }

    /// Whether an `add user` names no account, so that it can add only wckeys.
    pub fn lacks_account(&self) -> bool {
        self.selector.entity == Entity::User
            && self.selector.accounts.is_empty()
            && self.name_for(Attribute::DefaultAccount).is_none()
    }

    pub fn sets_limit(&self) -> bool {
        self.assignments.iter().any(|it| it.key.is_limit())
    }

    pub fn attributes(&self) -> impl Iterator<Item = Attribute> {
        self.assignments.iter().map(|it| it.key.attribute)
    }

    /// Whether the command sets something of a user, an account or a cluster itself.
    pub fn sets_owner(&self) -> bool {
        let holder = self.selector.entity.limit_holder();
        self.new_name.is_some() || self.attributes().any(|it| !it.is_on(holder))
    }

    /// Whether we model any of the values that the command sets.
    pub fn is_modelled(&self) -> bool {
        !self.assignments.is_empty() || self.new_name.is_some() || self.raw_usage.is_some()
    }

    pub fn assigning(assignments: Vec<Assignment>) -> Self {
        Self {
            assignments,
            ..Self::default()
        }
    }

    pub fn op_for(&self, attribute: Attribute) -> Option<&Op> {
        let assignment = self
            .assignments
            .iter()
            .find(|it| it.key.attribute == attribute);
        assignment.map(|it| &it.op)
    }

    pub fn name_for(&self, attribute: Attribute) -> Option<&Name> {
        self.assignments.iter().find_map(|it| match &it.op {
            Op::Set(value) if it.key.attribute == attribute => value.name(),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub key: Key,
    pub op: Op,
    /// Memory with a fraction, as it was typed. It may be a rounded value that was pasted from `show`.
    pub pasted: Option<Box<str>>,
    /// Where `+=N` or `-=N` stands in the line, for a repair.
    pub span: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub word: usize,
    pub range: Range<usize>,
}

impl Assignment {
    pub fn new(key: Key, op: Op) -> Self {
        Self {
            key,
            op,
            pasted: None,
            span: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    Set(Value),
    Clear,
    Raise(u64),
    Lower(u64),
    Edit(Box<SetEdit>),
}

impl Op {
    pub fn removing(removed: Names) -> Self {
        Self::Edit(Box::new(SetEdit {
            removed,
            ..SetEdit::default()
        }))
    }

    /// The names that the operation puts into the value.
    pub fn given(&self) -> impl Iterator<Item = &Name> {
        let (value, edit) = match self {
            Self::Set(value) => (Some(value), None),
            Self::Edit(edit) => (None, Some(edit)),
            Self::Clear | Self::Raise(_) | Self::Lower(_) => (None, None),
        };
        let of_edit = edit
            .into_iter()
            .flat_map(|edit| edit.start.iter().flatten().chain(&edit.added));
        value.and_then(Value::name).into_iter().chain(of_edit)
    }
}

impl From<Option<Value>> for Op {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Clear, Self::Set)
    }
}

/// All that one line does to a set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetEdit {
    /// The members that were given with `=`. Without them, the edit starts from the record's own set.
    pub start: Option<Names>,
    pub added: Names,
    pub removed: Names,
}

impl SetEdit {
    /// Takes in a later word of the same line. Repeats of `=` add up, as they do in sacctmgr.
    pub fn then(&mut self, later: SetEdit) {
        if let Some(start) = later.start {
            self.start.get_or_insert_default().extend(start);
        }
        self.added = &(&self.added - &later.removed) | &later.added;
        self.removed = &(&self.removed - &later.added) | &later.removed;
    }
}
