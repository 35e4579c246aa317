use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Limit, Limits};

/// A user, account, cluster, partition or QOS name. Lower case, since Slurm's database ignores case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(name: &str) -> Self {
        if name.is_empty() {
            Self::default()
        } else if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            Self(name.to_ascii_lowercase().into())
        } else {
            Self(name.into())
        }
    }

    pub fn join<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
        names
            .into_iter()
            .map(Deref::deref)
            .collect::<Vec<&str>>()
            .join(",")
    }

    /// Whether a condition can name it: sacctmgr takes these characters for syntax.
    pub fn is_addressable(&self) -> bool {
        !self.starts_with('=') && !self.contains([',', '[', ']', '"', '\''])
    }

    /// From a comma list that Slurm printed.
    pub fn list(text: &str) -> Vec<Name> {
        text.split(',')
            .filter(|name| !name.is_empty())
            .map(Name::new)
            .collect()
    }
}

impl Ord for Name {
    /// The names of one read are shared, and most that are compared are the same.
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            self.0.cmp(&other.0)
        }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An association. `user` is empty for an account's own; `partition` is empty for a plain one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AssocId {
    pub cluster: Name,
    pub account: Name,
    pub user: Name,
    pub partition: Name,
}

impl AssocId {
    pub fn of_account(cluster: &Name, account: &Name) -> Self {
        Self {
            cluster: cluster.clone(),
            account: account.clone(),
            ..Self::default()
        }
    }

    /// Where a cluster's limits are kept.
    pub fn root(cluster: &Name) -> Self {
        Self::of_account(cluster, &Name::new("root"))
    }

    pub fn is_user(&self) -> bool {
        !self.user.is_empty()
    }

    pub fn is_root(&self) -> bool {
        !self.is_user() && &*self.account == "root"
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordId {
    Qos(Name),
    Assoc(AssocId),
}

impl RecordId {
    pub fn assoc(&self) -> Option<&AssocId> {
        match self {
            Self::Assoc(assoc) => Some(assoc),
            Self::Qos(_) => None,
        }
    }

    pub fn is_qos(&self) -> bool {
        matches!(self, Self::Qos(_))
    }

    pub fn is_user(&self) -> bool {
        self.assoc().is_some_and(AssocId::is_user)
    }

    /// The name that `modify` takes for it.
    pub fn name(&self) -> &Name {
        match self {
            Self::Qos(name) => name,
            Self::Assoc(assoc) if assoc.is_user() => &assoc.user,
            Self::Assoc(assoc) => &assoc.account,
        }
    }

    /// `user ada`, without its account and cluster.
    pub fn brief(&self) -> String {
        match self {
            Self::Qos(name) => format!("QOS {name}"),
            Self::Assoc(assoc) if assoc.is_user() => format!("user {}", assoc.user),
            Self::Assoc(assoc) => format!("account {}", assoc.account),
        }
    }
}

impl From<AssocId> for RecordId {
    fn from(assoc: AssocId) -> Self {
        Self::Assoc(assoc)
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.brief())?;
        let Self::Assoc(assoc) = self else {
            return Ok(());
        };
        if assoc.is_user() {
            write!(f, ", account {}", assoc.account)?;
        }
        if !assoc.partition.is_empty() {
            write!(f, ", partition {}", assoc.partition)?;
        }
        write!(f, ", cluster {}", assoc.cluster)
    }
}

/// What one association or QOS holds itself. Nothing in here is inherited.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Slurm's id; 0 for a record that is only planned.
    pub number: u32,
    /// The parent of an account.
    pub parent: Option<Name>,
    pub own: Limits,
    /// Own values that `show` rounded, and that no other source gave exactly.
    pub rounded: Vec<Limit>,
    /// Columns that are no limits, by their `format=` name, in lower case. Empty ones are left out.
    pub others: Vec<(&'static str, Name)>,
    /// PrivateData hides this account. `own` is what its children were seen to inherit.
    pub hidden: bool,
}

impl Record {
    /// The account above this record, whose own id is `id`.
    pub fn parent_of(&self, id: &RecordId) -> Option<RecordId> {
        let assoc = id.assoc()?;
        let parent = if assoc.is_user() {
            &assoc.account
        } else {
            self.parent.as_ref()?
        };
        Some(AssocId::of_account(&assoc.cluster, parent).into())
    }

    pub fn other(&self, column: &str) -> &str {
        self.others
            .iter()
            .find(|(name, _)| *name == column)
            .map_or("", |(_, value)| value)
    }

    pub fn set_other(&mut self, column: &'static str, value: &str) {
        self.others.retain(|(name, _)| *name != column);
        if !value.is_empty() {
            self.others.push((column, Name::new(value)));
        }
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.other("Flags")
            .split(',')
            .any(|set| set.eq_ignore_ascii_case(flag))
    }

    /// Whether the own value is `value`, as far as it could be read.
    pub fn holds(&self, limit: &Limit, value: Option<u64>) -> bool {
        match (self.own.get(limit), value) {
            (Some(own), Some(value)) if self.rounded.contains(limit) => {
                limit.as_shown(*own) == limit.as_shown(value)
            }
            (own, value) => own.copied() == value,
        }
    }

    pub fn set(&mut self, limit: &Limit, value: Option<u64>) {
        self.rounded.retain(|rounded| rounded != limit);
        match value {
            Some(value) => self.own.insert(limit.clone(), value),
            None => self.own.remove(limit),
        };
    }
}
