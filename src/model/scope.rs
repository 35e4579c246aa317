//! Which part of the site a piece of work needs, so that no more is read.

use std::collections::BTreeSet;

use super::attribute::Attribute;
use super::id::{Kind, RecordId};
use super::key::Key;
use super::name::Name;
use super::selector::{Entity, Selector};
use super::value::Names;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub all_assocs: bool,
    /// Whether to read the accounts' own associations, which carry the inheritance.
    pub account_assocs: bool,
    /// The users whose associations are read: in `user_accounts` or, with `users_anywhere`, in any account.
    pub users: Names,
    pub user_accounts: Names,
    pub users_anywhere: bool,
    /// The accounts whose associations are read.
    pub members_of: Names,
    /// The accounts whose associations are read together with all those below them.
    pub subtrees: Names,
    /// The other kinds of record to read. Only the users in `users` are read, unless `all_users` is set.
    pub kinds: BTreeSet<Kind>,
    pub all_users: bool,
    /// What to read of each record, beside its limits.
    pub attributes: BTreeSet<Attribute>,
    /// The limits that must be known to the megabyte.
    pub exact: BTreeSet<Key>,
    pub all_exact: bool,
    /// Whether to read the lineages of the associations, as slurmdbd holds them.
    pub lineages: bool,
    /// The users that are to be deleted. Users with a name like theirs are read too.
    pub deleted_users: Names,
    pub dump: Option<Name>,
    /// Whether to read the whole TRES list, which we need for keys that `exact` lacks, and to suggest a name.
    pub all_tres: bool,
}

impl Scope {
    /// Adds what the rules and `limits` look at: every QOS, and the ancestors of each association.
    pub fn add_context(&mut self, with_assocs: bool) {
        use Attribute::{DefaultQOS, LimitFactor, Parent, QOS, QosFlags, UsageFactor};
        // A cluster's record tells whether it has a slurmctld, which TRES it tracks, and how much it has.
        self.kinds.extend([Kind::Qos, Kind::Cluster]);
        let settings = Attribute::ALL.iter().filter(|it| !it.is_limit());
        self.attributes
            .extend(settings.filter(|it| it.is_shown_by_controller()));
        self.account_assocs |= with_assocs;
        self.attributes
            .extend([Parent, QOS, DefaultQOS, QosFlags, UsageFactor, LimitFactor]);
    }

    /// The scope of all that decides on a job, except the associations of users.
    pub fn of_limits() -> Self {
        let mut scope = Self::default();
        scope.add_context(true);
        for attribute in [Attribute::GrpTRES, Attribute::MaxTRES] {
            scope.add_key(&Key::of_tres(attribute, "mem"));
        }
        scope
    }

    /// Adds every record of the site, with all its values.
    pub fn add_site(&mut self) {
        self.all_assocs = true;
        self.all_users = true;
        self.kinds
            .extend([Kind::Cluster, Kind::Qos, Kind::Account, Kind::User]);
        self.add_all_values();
    }

    /// Adds all values that the records hold, unrounded.
    pub fn add_all_values(&mut self) {
        self.attributes
            .extend(Attribute::ALL.iter().filter(|it| !it.is_limit()));
        self.all_exact = true;
    }

    /// Adds the associations of these users in these accounts or, if `accounts` is empty, anywhere.
    pub fn add_users<'a>(&mut self, users: impl IntoIterator<Item = &'a Name>, accounts: &[Name]) {
        self.users.extend(users.into_iter().cloned());
        self.user_accounts.extend(accounts.iter().cloned());
        self.users_anywhere |= accounts.is_empty();
    }

    /// Adds the records that the selector may hit, and the records that inherit from them.
    pub fn add_selector(&mut self, selector: &Selector) {
        let Selector {
            entity,
            names,
            accounts,
            filters,
            ..
        } = selector;
        match entity {
            Entity::Qos => {
                self.kinds.insert(Kind::Qos);
            }
            Entity::User if !names.is_empty() => self.add_users(names, accounts),
            Entity::User if !accounts.is_empty() => {
                self.members_of.extend(accounts.iter().cloned())
            }
            Entity::Account if !names.is_empty() => self.subtrees.extend(names.iter().cloned()),
            _ => self.all_assocs = true,
        }
        self.attributes
            .extend(filters.keys().filter_map(|filter| filter.attribute()));
    }

    /// Adds the selected users themselves, with every association that they have.
    pub fn add_whole_users(&mut self, selector: &Selector) {
        self.kinds.insert(Kind::User);
        if selector.names.is_empty() {
            self.all_assocs = true;
            self.all_users = true;
        } else {
            self.add_users(&selector.names, &[]);
        }
    }

    /// Adds just enough to see this record again.
    pub fn add_record(&mut self, id: &RecordId) {
        match id {
            RecordId::Assoc(assoc) if assoc.is_user() => {
                self.add_users([&assoc.user], std::slice::from_ref(&assoc.account));
            }
            RecordId::Assoc(_) => self.account_assocs = true,
            RecordId::User(user) => {
                self.kinds.insert(Kind::User);
                self.add_users([user], &[]);
            }
            other => {
                self.kinds.insert(other.kind());
            }
        }
    }

    pub fn add_key(&mut self, key: &Key) {
        if key.attribute.is_of_wckeys() {
            self.attributes
                .extend([Attribute::WCKeys, Attribute::DefaultWCKey]);
        } else if !key.is_limit() {
            self.attributes.insert(key.attribute);
        } else if !self.exact.contains(key) {
            self.exact.insert(key.clone());
        }
    }

    /// Takes in every record that the other scope has.
    pub fn add_records_of(&mut self, other: &Self) {
        self.all_assocs |= other.all_assocs;
        self.account_assocs |= other.account_assocs;
        self.users_anywhere |= other.users_anywhere;
        self.all_users |= other.all_users;
        self.kinds.extend(&other.kinds);
        self.users.extend(other.users.iter().cloned());
        self.user_accounts
            .extend(other.user_accounts.iter().cloned());
        self.members_of.extend(other.members_of.iter().cloned());
        self.subtrees.extend(other.subtrees.iter().cloned());
    }

    pub fn has_user(&self, user: &Name) -> bool {
        self.kinds.contains(&Kind::User) && (self.all_users || self.users.contains(user))
    }

    pub fn is_exact(&self, key: &Key) -> bool {
        self.all_exact || self.exact.contains(key)
    }

    /// Whether the attribute was read, for the records that were read.
    pub fn has(&self, attribute: Attribute) -> bool {
        attribute.is_limit() || self.attributes.contains(&attribute)
    }

    /// Whether every association of these users in these accounts has been read.
    pub fn covers(&self, users: &Names, accounts: &Names) -> bool {
        let in_these_accounts = self.users_anywhere || accounts.is_subset(&self.user_accounts);
        self.all_assocs
            || accounts.is_subset(&self.members_of)
            || in_these_accounts && users.is_subset(&self.users)
    }
}
