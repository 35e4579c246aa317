//! A plan, and the view of it that screens, JSON and the journal give.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::calls::call::{Call, Expected, UsageReset};
use super::change::{Change, Update};
use super::simulate::draft::LineFacts;
use crate::finding::Place;
use crate::input::Spellings;
use crate::model::{Attribute, Name, RecordId, Settings, Snapshot};

#[derive(Default)]
pub struct Plan {
    /// The state before the plan. Users have their new names in it, so that the diff follows them.
    pub before: Snapshot,
    pub after: Snapshot,
    pub renames: Vec<Change>,
    /// Every record that a request changed, or gave a limit.
    pub targets: BTreeMap<RecordId, Target>,
    pub resets: BTreeSet<RecordId>,
    /// The associations that `move user` deletes, each with the one that takes its place.
    pub moved: Vec<(RecordId, RecordId)>,
    /// The associations whose DefaultQOS is cleared first, and set last.
    pub cleared_defaults: BTreeSet<RecordId>,
    pub calls: Vec<Call>,
    /// One call that does all that `calls` do, and is sent in their place.
    pub single_call: Option<Call>,
    /// The facts about the last request, which mean something only if there is no other request.
    pub line: LineFacts,
    pub spellings: Spellings,
}

#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The net change, which is nothing, one change, or a delete and then a create.
    pub changes: Vec<Change>,
    /// The limits that the requests gave, whether that changes them or not.
    pub named: Settings,
    /// The last line that gave the record a limit, or else the first line that changed it.
    pub place: Option<Place>,
    /// The numbers of the stages that last created and deleted the record. Within a stage, the adds are sent first.
    pub created_in: Option<u32>,
    pub deleted_in: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Existence {
    Kept,
    Created,
    Deleted,
}

pub struct RecordDiff<'a> {
    pub id: &'a RecordId,
    pub existence: Existence,
    pub updates: Vec<Update>,
    pub settings: Vec<Update>,
    pub named: &'a Settings,
    pub place: Option<&'a Place>,
}

impl RecordDiff<'_> {
    pub fn is_change(&self) -> bool {
        self.existence != Existence::Kept || !self.updates.is_empty() || !self.settings.is_empty()
    }

    pub fn sets(&self, attribute: Attribute) -> bool {
        self.settings
            .iter()
            .any(|update| update.key.attribute == attribute)
    }

    pub fn is_move(&self) -> bool {
        self.existence == Existence::Kept && self.sets(Attribute::Parent)
    }
}

impl Target {
    /// The own values that differ in the end.
    pub fn updates(&self) -> Vec<Update> {
        match &self.changes[..] {
            [Change::Delete(_, old), Change::Create(_, new)] => Update::between(old, new),
            changes => changes.iter().flat_map(Change::updates).collect(),
        }
    }

    pub fn existence(&self) -> Existence {
        match self.changes[..] {
            [Change::Create(..)] => Existence::Created,
            [Change::Delete(..)] => Existence::Deleted,
            _ => Existence::Kept,
        }
    }
}

impl Plan {
    /// Lists the changes in an order in which they can be applied.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.renames
            .iter()
            .chain(self.targets.values().flat_map(|target| &target.changes))
    }

    pub fn diffs(&self) -> impl Iterator<Item = RecordDiff<'_>> {
        self.targets.iter().map(|(id, target)| {
            let (updates, settings) = target
                .updates()
                .into_iter()
                .partition(|update| update.key.is_limit());
            RecordDiff {
                id,
                existence: target.existence(),
                updates,
                settings,
                named: &target.named,
                place: target.place.as_ref(),
            }
        })
    }

    /// The records that are deleted, even if they are then added again.
    pub fn deleted(&self) -> impl Iterator<Item = &RecordId> {
        self.changes()
            .filter(|change| matches!(change, Change::Delete(..)))
            .filter_map(Change::id)
    }

    /// Whether the record is an account that gets another parent.
    pub fn is_moved(&self, id: &RecordId) -> bool {
        let [before, after] = [&self.before, &self.after].map(|it| it.get(id)?.parent_of(id));
        before.is_some() && after.is_some() && before != after
    }

    pub fn renamed(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.renames.iter().filter_map(|change| match change {
            Change::Rename { from, to } => Some((from, to)),
            _ => None,
        })
    }

    /// The clearing of each default that is only put back afterwards, and so is in no diff.
    pub fn cleared_defaults(&self) -> impl Iterator<Item = (&RecordId, Update)> {
        self.cleared_defaults.iter().filter_map(|id| {
            let [before, after] =
                [&self.before, &self.after].map(|it| it.get(id)?.get(Attribute::DefaultQOS));
            let update = Update::new(Attribute::DefaultQOS.into(), before.cloned(), None);
            (before.is_some() && before == after).then_some((id, update))
        })
    }

    pub fn expected(&self) -> impl Iterator<Item = &Expected> {
        self.calls.iter().flat_map(|call| &call.expects)
    }

    pub fn usage_resets(&self) -> impl Iterator<Item = &UsageReset> {
        self.calls.iter().filter_map(|call| call.reset.as_deref())
    }

    pub fn calls_to_send(&self) -> &[Call] {
        self.single_call
            .as_ref()
            .map_or(&self.calls, std::slice::from_ref)
    }

    pub fn changed(&self) -> impl Iterator<Item = RecordDiff<'_>> {
        self.diffs().filter(RecordDiff::is_change)
    }

    /// What the calls do that the diffs do not show.
    pub fn unchecked(&self) -> Vec<&str> {
        unchecked_in(&self.calls)
    }

    /// Whether `fresh`, made from a later snapshot, shows and sends the same.
    pub fn is_same_as(&self, fresh: &Plan) -> bool {
        self.changes()
            .all(|change| change.status(&self.before) == change.status(&fresh.before))
            && self.calls == fresh.calls
            && self.single_call == fresh.single_call
            && self.targets.keys().eq(fresh.targets.keys())
            && self.diffs().all(|diff| self.shows_same(fresh, &diff))
    }

    /// Beside what changes, a diff shows the other values of each limit that it names.
    fn shows_same(&self, fresh: &Plan, diff: &RecordDiff) -> bool {
        diff.named.keys().all(|named| {
            let keys = self.before.keys_in_force(diff.id, named.attribute);
            keys == fresh.before.keys_in_force(diff.id, named.attribute)
                && keys.into_iter().chain([named]).all(|key| {
                    self.before.in_force(diff.id, key) == fresh.before.in_force(diff.id, key)
                        && self.after.in_force(diff.id, key) == fresh.after.in_force(diff.id, key)
                })
        })
    }
}

pub fn unchecked_in<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    let texts = calls.into_iter().flat_map(|call| &call.unchecked);
    texts
        .map(String::as_str)
        .filter(|text| seen.insert(*text))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_plan_is_stale_if_what_it_shows_has_moved() {
        for (line, meanwhile) in [
            (
                "modify user ada set MaxJobs=3",
                "modify user ada set MaxJobs=9",
            ),
            (
                "modify user account=chem set MaxJobs=3",
                "add user late account=chem",
            ),
            (
                "modify user cy account=physics set MaxTRES=cpu=100",
                "modify account physics set MaxTRES=cpu=50",
            ),
            (
                "modify user ada set MaxTRES=gres/gpu:a100=1",
                "modify user ada set MaxTRES=gres/gpu=2",
            ),
            (
                "modify user ada set Fairshare=3",
                "modify user ada set Fairshare=9",
            ),
            ("delete user ada", "modify user ada set MaxJobs=9"),
        ] {
            assert!(
                !TestSite::seeded()
                    .plan(line)
                    .is_same_as(&TestSite::seeded().after(meanwhile).plan(line)),
                "{line}"
            );
        }
    }

    #[test]
    fn it_is_not_stale_for_other_work() {
        const LINE: &str = "modify user ada set MaxJobs=3";
        assert!(
            TestSite::seeded().plan(LINE).is_same_as(
                &TestSite::seeded()
                    .after("modify user cy set MaxJobs=9")
                    .plan(LINE)
            )
        );
    }

    #[test]
    fn only_what_cannot_be_read_back_is_listed_as_unchecked() {
        let plan = TestSite::seeded().plan("modify cluster beta set MaxJobs=1 FedState=drain");
        assert_eq!(plan.unchecked(), ["FedState=drain on cluster name=beta"]);
    }
}
