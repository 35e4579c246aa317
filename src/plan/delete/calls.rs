//! The fewest deletes that take away just what a stage deletes.

use std::collections::HashMap;

use crate::model::{
    AssocId, Attribute, Key, Name, Quirk, Record, RecordId, Settings, Snapshot, Value,
};
use crate::plan::calls::stage::{Origin, Stage};
use crate::plan::calls::task::{Extent, Phase, Task, Work};

pub struct Deletions<'a> {
    stage: &'a Stage,
    state: &'a Snapshot,
    /// The associations that the stage deletes, by user.
    by_user: HashMap<&'a Name, Vec<&'a AssocId>>,
    /// Whether associations without the default mark have to be deleted first, in calls of their own.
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
            deletions.parts_defaults |=
                state.has(Quirk::RefusesMixedDefaults) && deletions.had_mark(assoc);
        }
        deletions
    }

    pub fn of(&self, id: &RecordId, record: &Record) -> Option<(Phase, Work)> {
        let phase = match id {
            RecordId::Qos(_) => Phase::DeleteQos,
            RecordId::Cluster(_) => Phase::DeleteClusters,
            RecordId::Account(_) => Phase::DeleteAccounts,
            RecordId::User(user) if self.goes_by_account(user) || self.was_renamed(user) => {
                return None;
            }
            RecordId::User(_) => Phase::DeleteUsers,
            RecordId::Assoc(assoc) if assoc.is_user() => return self.of_member(assoc),
            RecordId::Assoc(assoc) => {
                let above = record
                    .parent_of(id)
                    .unwrap_or_else(|| RecordId::Cluster(assoc.cluster.clone()));
                if self.is_deleted(&assoc.owner())
                    || self.is_deleted(&above) && !self.must_be_named(id)
                {
                    return None;
                }
                Phase::DeleteAccounts
            }
        };
        Some((phase, Work::Delete(Extent::Record)))
    }

    /// Whether a delete must name this sub-account, although it goes with an account above it.
    fn must_be_named(&self, id: &RecordId) -> bool {
        // sacctmgr refuses to delete root by name, and it refuses a whole list that has root in it.
        let takes_root = id
            .assoc()
            .is_some_and(|assoc| self.is_deleted(&AssocId::root(&assoc.cluster).into()));
        !takes_root
            && (self.is_misplaced(id)
                || self.state.has(Quirk::ForgetsSubAccounts) && !self.goes_with_whole_record(id))
    }

    /// Whether an account's association goes because the cluster, or an account at or above it, is deleted by name.
    /// Slurm uses other code for those deletes.
    fn goes_with_whole_record(&self, id: &RecordId) -> bool {
        let lineage = self.stage.lineage_at_start(id, self.state);
        let mut going = lineage.take_while(|id| self.is_deleted(id));
        going.any(|id| {
            id.assoc().is_some_and(|it| {
                self.is_deleted(&it.owner())
                    || self.is_deleted(&RecordId::Cluster(it.cluster.clone()))
            })
        })
    }

    /// If the association with the default mark goes and a later one in its account stays, the later one has to get the
    /// mark. Setting the same default again gives it the mark.
    pub fn mark_first(&self, id: &RecordId, origin: &'a Origin) -> Option<Task<'a>> {
        let assoc = id
            .assoc()
            .filter(|assoc| self.had_mark(assoc) && self.state.is_default(assoc))?;
        let mut siblings = self
            .state
            .of_user(&assoc.user)
            .filter(|other| other.is_sibling_of(assoc));
        if siblings.any(|sibling| self.state.has_default_mark(sibling)) {
            return None;
        }
        let default = (
            Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster),
            Some(Value::Name(assoc.account.clone())),
        );
        Some(Task {
            id: self.state.entry(&assoc.owner())?.0,
            phase: Phase::Modify,
            work: Work::Modify(vec![Settings::from_iter([default])]),
            origin,
        })
    }

    fn of_member(&self, assoc: &AssocId) -> Option<(Phase, Work)> {
        let is_whole = self.is_deleted(&assoc.owner());
        if is_whole && !self.was_renamed(&assoc.user) {
            return self
                .goes_by_account(&assoc.user)
                .then_some((Phase::DeleteUsers, Work::Delete(Extent::WholeUser)));
        }
        let had_mark = self.had_mark(assoc);
        let account = AssocId::of_account(&assoc.cluster, &assoc.account);
        // When an account is deleted by name, Slurm looks only at its direct members.
        let is_checked = self.parts_defaults
            && (self.is_deleted(&account.owner())
                || !self.goes_with_whole_record(&account.clone().into()));
        // A default goes only as the user's last association, so one that is misplaced takes the rest along.
        let mut of_user = self.by_user.get(&assoc.user).into_iter().flatten();
        let is_found = self.state.stale_lineages.is_empty()
            || !of_user.any(|it| self.is_misplaced(&(*it).clone().into()));
        let goes_with_account = self.is_deleted(&account.into())
            && is_found
            && (had_mark || !is_checked)
            && !(self.state.has(Quirk::KeepsDefaultAccounts) && self.is_direct_default(assoc));
        if goes_with_account || self.is_deleted(&RecordId::Cluster(assoc.cluster.clone())) {
            return None;
        }
        let phase = if had_mark {
            Phase::DeleteDefaults
        } else if self.state.is_default(assoc) && !self.was_default(assoc) {
            Phase::DeleteBeforeDefaults
        } else {
            Phase::DeleteUsers
        };
        let mut left = self.state.of_user(&assoc.user).peekable();
        let stays_bare =
            !is_whole && left.peek().is_none() && !self.state.is_hidden(&assoc.owner());
        // With the words of `delete account`, sacctmgr deletes no user afterwards. It refuses root in those words.
        let may_take_another = assoc.user.is_cut_after_delete() && assoc.account != Name::root();
        let work = if stays_bare || may_take_another {
            Work::DeleteMember
        } else {
            Work::Delete
        };
        let keeps_sibling =
            left.any(|other| other.is_sibling_of(assoc)) || self.was_default(assoc) && !had_mark;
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

    /// Whether the association's lineage is stale, so that Slurm would not find it under the account that it goes with.
    fn is_misplaced(&self, id: &RecordId) -> bool {
        self.state.stale_lineages.contains_key(id)
    }

    /// Whether Slurm would miss the associations under the user's name. The user then goes with the last of them.
    fn was_renamed(&self, user: &Name) -> bool {
        let mut assocs = self.by_user.get(user).into_iter().flatten();
        !self.state.stale_lineages.is_empty()
            && assocs.any(|it| self.state.has_former_name(&(*it).clone().into()))
    }

    fn was_default(&self, assoc: &AssocId) -> bool {
        let user = self.stage.at_start(&assoc.owner(), self.state);
        user.and_then(|user| user.default_account(&assoc.cluster)) == Some(&assoc.account)
    }

    /// Whether the association is a default whose account is named in the call that deletes it.
    fn is_direct_default(&self, assoc: &AssocId) -> bool {
        let account: RecordId = AssocId::of_account(&assoc.cluster, &assoc.account).into();
        let above = self
            .stage
            .at_start(&account, self.state)
            .and_then(|it| it.parent_of(&account));
        self.was_default(assoc) && above.is_some_and(|above| !self.is_deleted(&above))
    }

    fn had_mark(&self, assoc: &AssocId) -> bool {
        let record = self.stage.at_start(&assoc.clone().into(), self.state);
        self.was_default(assoc) && record.is_some_and(|record| !record.lacks_default_mark)
    }

    /// A coordinator may delete a user from an account, and not by name alone.
    fn goes_by_account(&self, user: &Name) -> bool {
        !user.is_cut_after_delete()
            && self.by_user.get(user).is_some_and(|assocs| {
                assocs.iter().all(|assoc| {
                    assoc.account == assocs[0].account
                        && (!self.parts_defaults || self.had_mark(assoc))
                })
            })
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn on_22_05_what_has_no_default_mark_goes_first() {
        let site = TestSite::seeded().on_release(22, 5);
        assert_eq!(
            site.calls("delete account science cluster=alpha"),
            [
                "delete account name=chem cluster=alpha user=cy",
                "delete user name=bo account=physics cluster=alpha partition=short",
                "delete account name=science cluster=alpha"
            ]
        );
        assert_eq!(
            site.calls("delete account science"),
            ["delete account name=science"]
        );
    }

    #[test]
    fn on_24_11_sub_accounts_are_named_too() {
        let site = TestSite::seeded().on_release(24, 11);
        assert_eq!(
            site.calls("delete account science cluster=beta"),
            ["delete account name=physics,science cluster=beta"]
        );
        assert_eq!(
            site.calls("delete account science"),
            ["delete account name=science"]
        );
    }

    #[test]
    fn the_default_mark_passes_to_the_association_that_stays() {
        const LINE: &str = "delete user bo cluster=alpha partition=";
        assert_eq!(
            TestSite::seeded().calls(LINE),
            [
                "modify user where name=bo cluster=alpha set DefaultAccount=physics",
                "delete user name=bo account=physics cluster=alpha partition="
            ]
        );
        assert!(TestSite::seeded().on_release(24, 11).findings(LINE)[0].starts_with("in-use"));
    }

    #[test]
    fn an_association_goes_before_its_account_becomes_the_default() {
        let site = TestSite::seeded().after("add user cy account=chem partition=gpu");
        assert_eq!(site.calls("delete user cy partition=gpu\nmodify user cy cluster=alpha set DefaultAccount=chem\n"),
["delete user name=cy account=chem cluster=alpha partition=gpu", "modify user where name=cy cluster=alpha set DefaultAccount=chem"]);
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
