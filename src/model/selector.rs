use std::collections::BTreeMap;

use super::attribute::Attribute;
use super::id::{Kind, RecordId};
use super::name::Name;
use crate::text::{shell_line, some_of};

/// The word after `add`, `modify` or `delete`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Entity {
    #[default]
    User,
    Account,
    Cluster,
    Qos,
}

impl Entity {
    pub const ALL: [Entity; 4] = [Self::User, Self::Account, Self::Cluster, Self::Qos];

    /// The entity whose commands reach this record.
    pub fn of(id: &RecordId) -> Self {
        match id {
            RecordId::Cluster(_) => Self::Cluster,
            RecordId::Qos(_) => Self::Qos,
            RecordId::Account(_) => Self::Account,
            RecordId::User(_) => Self::User,
            RecordId::Assoc(assoc) if assoc.is_user() => Self::User,
            RecordId::Assoc(_) => Self::Account,
        }
    }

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

    pub fn kind(self) -> Kind {
        match self {
            Self::User => Kind::User,
            Self::Account => Kind::Account,
            Self::Cluster => Kind::Cluster,
            Self::Qos => Kind::Qos,
        }
    }

    /// The entity's own record of that name.
    pub fn record(self, name: &Name) -> RecordId {
        RecordId::named(self.kind(), name.clone())
    }

    pub fn limit_holder(self) -> Kind {
        if self == Self::Qos {
            Kind::Qos
        } else {
            Kind::Association
        }
    }
}

/// A condition on something other than a record's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Filter {
    Id,
    /// This condition compares the value of an attribute.
    Value(Attribute),
}

impl Filter {
    pub fn attribute(self) -> Option<Attribute> {
        match self {
            Self::Id => None,
            Self::Value(attribute) => Some(attribute),
        }
    }

    /// Whether the condition looks at a user's or an account's own record.
    pub fn is_of_owner(self, entity: Entity) -> bool {
        self.attribute()
            .is_some_and(|attribute| !attribute.is_on(entity.limit_holder()))
    }

    fn keyword(self) -> String {
        self.attribute()
            .map_or("id", Attribute::name)
            .to_ascii_lowercase()
    }
}

/// The conditions of a command. Names in one list are alternatives, and an empty list is no condition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    pub entity: Entity,
    pub names: Vec<Name>,
    pub accounts: Vec<Name>,
    pub clusters: Vec<Name>,
    /// The empty name picks the association without a partition.
    pub partitions: Vec<Name>,
    pub filters: BTreeMap<Filter, Vec<Name>>,
}

impl Selector {
    pub fn named(entity: Entity, names: Vec<Name>) -> Self {
        Self {
            entity,
            names,
            ..Self::default()
        }
    }

    /// The narrowest selector that reaches this record.
    pub fn of(id: &RecordId) -> Self {
        let mut selector = Self::named(Entity::of(id), vec![id.name().clone()]);
        if let Some(assoc) = id.assoc() {
            selector.clusters.push(assoc.cluster.clone());
            if assoc.is_user() {
                selector.accounts.push(assoc.account.clone());
                selector.partitions.push(assoc.partition.clone());
            }
        }
        selector
    }

    pub fn is_unconditional(&self) -> bool {
        self.names.is_empty() && self.has_only_names()
    }

    /// Whether no condition is about associations. The selector then picks users and accounts themselves.
    pub fn picks_whole_records(&self) -> bool {
        self.accounts.is_empty()
            && self.clusters.is_empty()
            && self.partitions.is_empty()
            && self
                .filters
                .keys()
                .all(|filter| filter.is_of_owner(self.entity))
    }

    pub fn has_only_names(&self) -> bool {
        self.accounts.is_empty()
            && self.clusters.is_empty()
            && self.partitions.is_empty()
            && self.filters.is_empty()
    }

    /// Prints the conditions with full keywords, which every release reads alike.
    pub fn words(&self) -> Vec<String> {
        let lists = [
            ("name", &self.names),
            ("account", &self.accounts),
            ("cluster", &self.clusters),
            ("partition", &self.partitions),
        ];
        let filters = self
            .filters
            .iter()
            .map(|(filter, names)| (filter.keyword(), names));
        lists
            .into_iter()
            .map(|(keyword, names)| (keyword.to_owned(), names))
            .chain(filters)
            .filter(|(_, names)| !names.is_empty())
            .map(|(keyword, names)| format!("{keyword}={}", Name::join(names)))
            .collect()
    }

    /// The whole `modify` command that gives the selected records these settings.
    pub fn modify_words(&self, settings: Vec<String>) -> Vec<String> {
        let start = ["modify", self.entity.word()].map(str::to_owned).into();
        [start, self.words(), vec!["set".to_owned()], settings].concat()
    }

    /// Prints a command for a message, such as `delete qos name=a`.
    pub fn command(&self, verb: &str) -> String {
        format!("{verb} {} {}", self.entity.word(), shell_line(self.words()))
    }

    /// Prints the conditions for a message, and cuts long lists.
    pub fn brief(&self) -> String {
        let mut words = self.words();
        for word in &mut words {
            *word = some_of(word.split(','), 10).replace(", ", ",");
        }
        words.join(" ")
    }
}
