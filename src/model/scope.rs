use std::collections::BTreeSet;

use super::{Limit, Name, RecordId};

/// Which part of the site a piece of work needs, so that no more is read.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Every association.
    pub all: bool,
    /// The associations of accounts, which carry the inheritance.
    pub account_rows: bool,
    /// These users, in `user_accounts` or, with `users_anywhere`, in any account.
    pub users: BTreeSet<Name>,
    pub user_accounts: BTreeSet<Name>,
    pub users_anywhere: bool,
    /// These accounts with their users.
    pub members_of: BTreeSet<Name>,
    /// These accounts with all that is under them.
    pub subtrees: BTreeSet<Name>,
    pub qos: bool,
    /// Limits that must be known to the megabyte.
    pub exact: BTreeSet<Limit>,
    /// More columns to read as `show` prints them: of the QOS table if the flag is set.
    pub columns: (bool, Vec<&'static str>),
    /// A cluster whose `dump` is wanted.
    pub dump: Option<Name>,
    /// The whole TRES list: to read keys that `exact` lacks, or to suggest one.
    pub all_tres: bool,
    /// Also which TRES each cluster tracks.
    pub tracked: bool,
}

impl Scope {
    pub fn add_users<'a>(&mut self, users: impl IntoIterator<Item = &'a Name>, accounts: &[Name]) {
        self.users.extend(users.into_iter().cloned());
        self.user_accounts.extend(accounts.iter().cloned());
        self.users_anywhere |= accounts.is_empty();
    }

    /// Just enough to see this record again.
    pub fn add_record(&mut self, id: &RecordId) {
        match id {
            RecordId::Qos(_) => self.qos = true,
            RecordId::Assoc(assoc) if assoc.is_user() => {
                self.add_users([&assoc.user], std::slice::from_ref(&assoc.account));
            }
            RecordId::Assoc(_) => self.account_rows = true,
        }
    }

    pub fn add_limit(&mut self, limit: &Limit) {
        self.tracked |= limit.tres.as_ref().is_some_and(|tres| !tres.is_built_in());
        if !self.exact.contains(limit) {
            self.exact.insert(limit.clone());
        }
    }

    /// Whether every association of these users in these accounts has been read.
    pub fn covers(&self, users: &BTreeSet<Name>, accounts: &BTreeSet<Name>) -> bool {
        self.all
            || accounts.is_subset(&self.members_of)
            || users.is_subset(&self.users)
                && (self.users_anywhere || accounts.is_subset(&self.user_accounts))
    }
}
