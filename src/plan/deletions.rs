//! The fewest deletes that take away just what a stage deletes.

use std::collections::HashMap;

use super::stage::Stage;
use super::task::{Extent, Phase, Work};
use crate::model::{AssocId, Name, Record, RecordId, Release, Snapshot};

/// These may refuse a delete that takes default associations together with others.
const ERRATIC_ABOUT_DEFAULTS: std::ops::RangeInclusive<Release> = Release(22, 5)..=Release(24, 5);

pub struct Deletions<'a> {
    stage: &'a Stage,
    /// What the stage leaves.
    state: &'a Snapshot,
    /// The users' associations that go.
    by_user: HashMap<&'a Name, Vec<&'a AssocId>>,
    /// What is no default has to go first, by itself.
    parts_defaults: bool,
}

impl<'a> Deletions<'a> {
    pub fn new(stage: &'a Stage, state: &'a Snapshot) -> Self {
        let mut deletions = Self {
            stage,
            state,
            by_user: HashMap::new(),
            parts_defaults: false,
        };
        let deleted = stage.touched.keys().filter(|id| !state.contains(id));
        for assoc in deleted
            .filter_map(RecordId::assoc)
            .filter(|assoc| assoc.is_user())
        {
            deletions
                .by_user
                .entry(&assoc.user)
                .or_default()
                .push(assoc);
            deletions.parts_defaults |= is_erratic(state) && deletions.was_default(assoc);
        }
        deletions
    }

    /// `None` if the record goes with another.
    pub fn of(&self, id: &RecordId, record: &Record) -> Option<(Phase, Work)> {
        let phase = match id {
            RecordId::Qos(_) => Phase::DeleteQos,
            RecordId::Cluster(_) => Phase::DeleteClusters,
            RecordId::Account(_) => Phase::DeleteAccounts,
            RecordId::User(user) if self.goes_by_account(user) => return None,
            RecordId::User(_) => Phase::DeleteUsers,
            RecordId::Assoc(assoc) if assoc.is_user() => return self.of_member(assoc),
            RecordId::Assoc(assoc) => {
                let above = record
                    .parent_of(id)
                    .unwrap_or_else(|| RecordId::Cluster(assoc.cluster.clone()));
                if self.is_deleted(&assoc.owner()) || self.is_deleted(&above) {
                    return None;
                }
                Phase::DeleteAccounts
            }
        };
        Some((phase, Work::Delete(Extent::Record)))
    }

    fn of_member(&self, assoc: &AssocId) -> Option<(Phase, Work)> {
        if self.is_deleted(&assoc.owner()) {
            return self
                .goes_by_account(&assoc.user)
                .then_some((Phase::DeleteUsers, Work::Delete(Extent::WholeUser)));
        }
        let was_default = self.was_default(assoc);
        let goes_with_account =
            self.is_deleted(&AssocId::of_account(&assoc.cluster, &assoc.account).into());
        let goes_with_cluster = self.is_deleted(&RecordId::Cluster(assoc.cluster.clone()));
        if goes_with_cluster || goes_with_account && (was_default || !self.parts_defaults) {
            return None;
        }
        let phase = if was_default {
            Phase::DeleteDefaults
        } else {
            Phase::DeleteUsers
        };
        let mut left = self.state.of_user(&assoc.user).peekable();
        let work = if left.peek().is_none() {
            Work::DeleteMember
        } else {
            Work::Delete
        };
        let keeps_sibling = left.any(|other| other.is_sibling_of(assoc));
        Some((
            phase,
            work(if keeps_sibling {
                Extent::Record
            } else {
                Extent::AllPartitions
            }),
        ))
    }

    fn is_deleted(&self, id: &RecordId) -> bool {
        self.stage.touched.contains_key(id) && !self.state.contains(id)
    }

    fn was_default(&self, assoc: &AssocId) -> bool {
        let user = self.stage.at_start(&assoc.owner(), self.state);
        user.and_then(|user| user.default_account(&assoc.cluster)) == Some(&assoc.account)
    }

    /// A coordinator may delete a user from an account, and not by name alone.
    fn goes_by_account(&self, user: &Name) -> bool {
        self.by_user.get(user).is_some_and(|assocs| {
            assocs
                .iter()
                .all(|assoc| assoc.account == assocs[0].account)
        })
    }
}

pub fn is_erratic(state: &Snapshot) -> bool {
    state
        .release
        .is_some_and(|release| ERRATIC_ABOUT_DEFAULTS.contains(&release))
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn on_22_05_what_is_no_default_goes_first() {
        assert_eq!(
            TestSite::seeded()
                .on_release(22, 5)
                .calls("delete account science"),
            [
                "delete account name=chem user=cy cluster=alpha",
                "delete account name=science"
            ]
        );
    }

    #[test]
    fn a_subtree_goes_in_one_call() {
        assert_eq!(
            TestSite::seeded().calls("delete account science"),
            ["delete account name=science"]
        );
        assert_eq!(
            TestSite::seeded().calls("delete account science cluster=beta"),
            ["delete account name=science cluster=beta"]
        );
        assert_eq!(
            TestSite::seeded().calls("delete cluster beta"),
            ["delete cluster name=beta"]
        );
    }

    #[test]
    fn a_user_in_several_accounts_is_deleted_by_name() {
        assert_eq!(
            TestSite::seeded().calls("delete user ada,bo,cy"),
            [
                "delete user name=cy",
                "delete user name=ada,bo account=chem,physics"
            ]
        );
    }
}
