//! The five kinds of record, and what names one of each.

use std::fmt;

use super::name::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Cluster,
    Qos,
    Account,
    User,
    Association,
}

impl Kind {
    /// A user, an account and a cluster keep their limits in associations.
    pub fn holds_limits(self) -> bool {
        matches!(self, Self::Qos | Self::Association)
    }
}

/// `user` is empty for an account's own association, and `partition` is empty for an association without one.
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

    /// The root association, which holds a cluster's limits.
    pub fn root(cluster: &Name) -> Self {
        Self::of_account(cluster, &Name::root())
    }

    pub fn with_user(&self, user: &Name) -> Self {
        Self {
            user: user.clone(),
            ..self.clone()
        }
    }

    pub fn with_partition(&self, partition: &Name) -> Self {
        Self {
            partition: partition.clone(),
            ..self.clone()
        }
    }

    pub fn is_user(&self) -> bool {
        !self.user.is_empty()
    }

    pub fn is_root(&self) -> bool {
        !self.is_user() && self.account.as_str() == "root"
    }

    /// Whether the two associations differ at most in their partition.
    pub fn is_sibling_of(&self, other: &AssocId) -> bool {
        self.cluster == other.cluster && self.account == other.account && self.user == other.user
    }

    pub fn owner(&self) -> RecordId {
        if self.is_user() {
            RecordId::User(self.user.clone())
        } else {
            RecordId::Account(self.account.clone())
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordId {
    Cluster(Name),
    Qos(Name),
    Account(Name),
    User(Name),
    Assoc(AssocId),
}

impl RecordId {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Cluster(_) => Kind::Cluster,
            Self::Qos(_) => Kind::Qos,
            Self::Account(_) => Kind::Account,
            Self::User(_) => Kind::User,
            Self::Assoc(_) => Kind::Association,
        }
    }

    pub fn assoc(&self) -> Option<&AssocId> {
        match self {
            Self::Assoc(assoc) => Some(assoc),
            _ => None,
        }
    }

    pub fn is_qos(&self) -> bool {
        self.kind() == Kind::Qos
    }

    /// Whether this cluster's slurmctld has a copy of the record's limits. Each has every QOS.
    pub fn is_held_on(&self, cluster: &Name) -> bool {
        self.is_qos() || self.assoc().is_some_and(|it| it.cluster == *cluster)
    }

    pub fn is_user_assoc(&self) -> bool {
        self.assoc().is_some_and(AssocId::is_user)
    }

    pub fn is_account_assoc(&self) -> bool {
        self.assoc().is_some_and(|assoc| !assoc.is_user())
    }

    /// The record of that kind and name. An association has no name of its own, so its account stands in.
    pub fn named(kind: Kind, name: Name) -> Self {
        match kind {
            Kind::Cluster => Self::Cluster(name),
            Kind::Qos => Self::Qos(name),
            Kind::User => Self::User(name),
            Kind::Account | Kind::Association => Self::Account(name),
        }
    }

    /// The record's cluster, account, user, partition and QOS, as far as it has them.
    pub fn names(&self) -> [Option<&str>; 5] {
        let names = match self {
            Self::Cluster(name) => [name, "", "", "", ""],
            Self::Account(name) => ["", name, "", "", ""],
            Self::User(name) => ["", "", name, "", ""],
            Self::Qos(name) => ["", "", "", "", name],
            Self::Assoc(it) => [&it.cluster, &it.account, &it.user, &it.partition, ""],
        };
        names.map(|name: &str| (!name.is_empty()).then_some(name))
    }

    /// Returns the record itself or, for an association, its user or account.
    pub fn owner(&self) -> Self {
        self.assoc().map_or_else(|| self.clone(), AssocId::owner)
    }

    /// The name by which `modify` finds the record.
    pub fn name(&self) -> &Name {
        match self {
            Self::Cluster(name) | Self::Qos(name) | Self::Account(name) | Self::User(name) => name,
            Self::Assoc(assoc) if assoc.is_user() => &assoc.user,
            Self::Assoc(assoc) => &assoc.account,
        }
    }

    /// Names the record without its account and cluster, as in `user ada`.
    pub fn brief(&self) -> String {
        match self {
            Self::Cluster(name) => format!("cluster {name}"),
            Self::Qos(name) => format!("QOS {name}"),
            Self::Account(name) => format!("account {name}"),
            Self::User(name) => format!("user {name}"),
            Self::Assoc(assoc) => assoc.owner().brief(),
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
