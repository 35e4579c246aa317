//! Compares what Slurm holds after the calls with the plan.

use std::collections::BTreeSet;

use crate::model::{
    Attribute, Entity, Key, Kind, Record, RecordId, Scope, Selector, Snapshot, Value,
};
use crate::plan::calls::call::{Call, Operation};
use crate::plan::change::{Change, Status, Update, disagreements};
use crate::plan::planned::Plan;
use crate::plan::simulate::select::hits;

#[derive(Clone, Debug, Default)]
pub struct Readback {
    pub differences: Vec<Difference>,
    /// How many changed values, and created, deleted or renamed records, are as planned.
    pub applied: usize,
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub id: RecordId,
    pub what: Unplanned,
    /// Whether the record or the value is still as it was before the write.
    pub untouched: bool,
}

#[derive(Clone, Debug)]
pub enum Unplanned {
    Absent,
    Present,
    Value {
        key: Key,
        before: Option<Value>,
        planned: Option<Value>,
        stored: Option<Value>,
    },
}

impl Difference {
    pub fn key(&self) -> Option<&Key> {
        match &self.what {
            Unplanned::Value { key, .. } => Some(key),
            Unplanned::Absent | Unplanned::Present => None,
        }
    }
}

impl Plan {
    pub fn readback_scope(&self) -> Scope {
        let mut scope = Scope::default();
        for change in self.changes() {
            match change {
                Change::Rename { from, to } => [from, to]
                    .into_iter()
                    .for_each(|user| scope.add_record(&RecordId::User(user.clone()))),
                Change::Create(id, _) | Change::Update(id, _) | Change::Delete(id, _) => {
                    scope.add_record(id)
                }
            }
            scope.exact.extend(
                change
                    .updates()
                    .into_iter()
                    .map(|update| update.key)
                    .filter(Key::is_limit),
            );
        }
        for selector in self.reach() {
            match selector.entity {
                Entity::User if !selector.names.is_empty() => {
                    scope.add_users(&selector.names, &selector.accounts)
                }
                Entity::Account | Entity::Cluster => scope.account_assocs = true,
                Entity::User | Entity::Qos => scope.add_selector(&selector),
            }
        }
        // A delete may take more than it should, so all that was read is looked for again.
        if self.deletes_records() {
            scope.add_records_of(&self.before.scope);
        }
        // Each further column can cost a round trip.
        if !self.calls_to_send().iter().all(Call::sets_only_limits) {
            scope.attributes.clone_from(&self.before.scope.attributes);
        }
        // Nothing else names the users and accounts of a line that has nothing to do.
        if let Some(Operation::AsTyped(selector) | Operation::DeleteAsTyped(selector)) =
            self.single_call.as_ref().map(|call| &call.operation)
            && self.before.scope.kinds.contains(&selector.entity.kind())
        {
            selector
                .names
                .iter()
                .for_each(|name| scope.add_record(&selector.entity.record(name)));
        }
        scope.account_assocs |=
            scope.has(Attribute::Coordinator) && scope.kinds.contains(&Kind::User);
        scope
    }

    fn deletes_records(&self) -> bool {
        self.targets
            .values()
            .any(|target| target.deleted_in.is_some())
    }

    /// The records that are gone after a delete although the plan keeps them, with the values that they had.
    pub fn lost<'a>(
        &'a self,
        readback: &'a Readback,
    ) -> impl Iterator<Item = (&'a RecordId, &'a Record)> {
        let differences: &[Difference] = if self.deletes_records() {
            &readback.differences
        } else {
            &[]
        };
        let gone = differences
            .iter()
            .filter(|it| matches!(it.what, Unplanned::Absent) && !it.untouched);
        gone.filter_map(|it| self.before.entry(&it.id))
    }

    fn reach(&self) -> impl Iterator<Item = Selector> {
        self.calls.iter().chain(&self.single_call).filter_map(reach)
    }

    /// Every value that was read counts, so that a stray key or record is seen too.
    pub fn compare(&self, mut stored: Snapshot) -> Readback {
        let mut readback = Readback::default();
        for rename in &self.renames {
            self.compare_rename(rename, &mut stored, &mut readback);
        }
        let mut ids: BTreeSet<RecordId> = self.changes().filter_map(Change::id).cloned().collect();
        for selector in self.reach() {
            ids.extend(hits(&self.after, &selector));
            ids.extend(hits(&stored, &selector));
            let owners = selector
                .names
                .iter()
                .map(|name| selector.entity.record(name));
            ids.extend(owners.filter(|id| was_read(&self.before, id) && was_read(&stored, id)));
        }
        if self.deletes_records() {
            let gone = self
                .after
                .records()
                .filter(|(id, record)| !record.hidden && !stored.contains(id));
            let gone = Vec::from_iter(gone.map(|(id, _)| id.clone()));
            // A default account may have gone with its association.
            let owners = gone.iter().map(RecordId::owner);
            ids.extend(owners.filter(|id| was_read(&self.before, id) && was_read(&stored, id)));
            ids.extend(gone);
        }
        for id in ids {
            self.compare_record(id, &stored, &mut readback);
        }
        readback
    }

    fn compare_rename(&self, rename: &Change, stored: &mut Snapshot, readback: &mut Readback) {
        let Change::Rename { from, to } = rename else {
            return;
        };
        let [from, to] = [from, to].map(|user| RecordId::User(user.clone()));
        // Later lines may have taken the new name away again, and given the old one to another user.
        let shows_in_the_end = self.after.contains(&to) || !self.after.contains(&from);
        match rename.status(stored) {
            Status::Done => readback.applied += 1,
            Status::Pending if shows_in_the_end => {
                readback.differences.push(Difference {
                    id: to,
                    what: Unplanned::Absent,
                    untouched: true,
                });
                // The rest of the plan knows the user by the new name.
                rename.apply(stored);
            }
            Status::Pending | Status::Conflict => {}
        }
    }

    fn compare_record(&self, id: RecordId, stored: &Snapshot, readback: &mut Readback) {
        // The calls that set a hidden user's values count as unverifiable.
        if id.kind() == Kind::User && (self.before.is_hidden(&id) || stored.is_hidden(&id)) {
            return;
        }
        let change = Change::between(&id, self.before.shared(&id), self.after.shared(&id));
        let what = match (self.after.get(&id), stored.get(&id)) {
            (Some(_), None) => Unplanned::Absent,
            (None, Some(_)) => Unplanned::Present,
            (None, None) => return readback.applied += usize::from(change.is_some()),
            (Some(planned), Some(found)) => {
                readback.applied += usize::from(matches!(change, Some(Change::Create(..))));
                let updates = change.as_ref().map(Change::updates).unwrap_or_default();
                return compare_values(&id, &updates, planned, found, &stored.scope, readback);
            }
        };
        let untouched = change.is_some_and(|change| change.status(stored) == Status::Pending);
        readback.differences.push(Difference {
            id,
            what,
            untouched,
        });
    }
}

fn was_read(snapshot: &Snapshot, id: &RecordId) -> bool {
    match id {
        RecordId::User(user) => snapshot.scope.has_user(user),
        _ => snapshot.scope.kinds.contains(&id.kind()),
    }
}

/// After a rename, slurmdbd may list a coordinator's right that its database lacks, until the next grant. A grant takes
/// no right away, so only the new rights are looked for.
fn is_granted(update: &Update, found: &Record) -> bool {
    let [before, after] = [&update.before, &update.after].map(|it| Value::members(it.as_ref()));
    let stored = found.members_at(&update.key);
    update.key.attribute == Attribute::Coordinator
        && before.is_subset(after)
        && stored.is_subset(after)
        && after.difference(before).all(|it| stored.contains(it))
}

fn compare_values(
    id: &RecordId,
    updates: &[Update],
    planned: &Record,
    found: &Record,
    scope: &Scope,
    readback: &mut Readback,
) {
    let mut wrong = disagreements(planned, found, scope);
    wrong.retain(|key| {
        !updates
            .iter()
            .any(|it| it.key == **key && is_granted(it, found))
    });
    readback.applied += updates
        .iter()
        .filter(|update| scope.has(update.key.attribute) && !wrong.contains(&&update.key))
        .count();
    for key in wrong {
        let update = updates.iter().find(|update| update.key == *key);
        let planned = planned.own.get(key).cloned();
        readback.differences.push(Difference {
            id: id.clone(),
            what: Unplanned::Value {
                key: key.clone(),
                before: update.map_or(planned.clone(), |update| update.before.clone()),
                planned,
                stored: found.own.get(key).cloned(),
            },
            untouched: update.is_some_and(|update| update.status(found) == Status::Pending),
        });
    }
}

/// The QOS or associations that a call could hit, should Slurm read it more widely than we do.
fn reach(call: &Call) -> Option<Selector> {
    match &call.operation {
        // What such words do is not in the plan.
        Operation::Modify { settings, .. } | Operation::Add { settings, .. }
            if settings.is_empty() && !call.passed_on.is_empty() =>
        {
            None
        }
        Operation::Other
        | Operation::DeleteWcKeys(..)
        | Operation::Grant(_)
        | Operation::Revoke(_) => None,
        Operation::ModifyQos { name, .. } => Some(Selector::named(Entity::Qos, vec![name.clone()])),
        Operation::Rename { to, .. } => Some(Selector::named(Entity::User, vec![to.clone()])),
        Operation::Modify { selector, .. }
        | Operation::AsTyped(selector)
        | Operation::DeleteAsTyped(selector) => Some(selector.clone()),
        // Others may be adding the same user to another account.
        Operation::Add { selector, .. } => Some(Selector {
            accounts: selector.accounts.clone(),
            ..Selector::named(selector.entity, selector.names.clone())
        }),
        Operation::Delete(selector) | Operation::DeleteMembers(selector) => {
            Some(Selector::named(selector.entity, selector.names.clone()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestSite;

    /// The differences that the read-back finds when Slurm does `done` in place of `planned`.
    fn differences(planned: &str, done: &str) -> Vec<String> {
        let site = TestSite::seeded();
        let readback = site.plan(planned).compare(site.after(done).0);
        let told = readback.differences.iter().map(|difference| {
            let what = match &difference.what {
                Unplanned::Absent => "absent".to_owned(),
                Unplanned::Present => "present".to_owned(),
                Unplanned::Value { key, .. } => key.to_string(),
            };
            format!(
                "{} {what}{}",
                difference.id.brief(),
                if difference.untouched {
                    " untouched"
                } else {
                    ""
                }
            )
        });
        told.collect()
    }

    #[test]
    fn what_is_as_planned_is_counted() {
        const LINE: &str = "modify user ada set MaxJobs=1 Fairshare=2";
        let readback = TestSite::seeded()
            .plan(LINE)
            .compare(TestSite::seeded().after(LINE).0);
        assert_eq!((readback.applied, readback.differences.len()), (2, 0));
    }

    #[test]
    fn a_value_is_as_before_or_stored_differently() {
        assert_eq!(
            differences(
                "modify user ada set MaxJobs=1",
                "modify user ada set MaxJobs=-1"
            ),
            ["user ada MaxJobs untouched"]
        );
        assert_eq!(
            differences(
                "modify user ada set MaxJobs=1",
                "modify user ada set MaxJobs=7"
            ),
            ["user ada MaxJobs"]
        );
    }

    #[test]
    fn a_stray_key_is_seen() {
        assert_eq!(
            differences(
                "modify user ada set MaxJobs=1",
                "modify user ada set MaxJobs=1 MaxTRES=gres/gpu=0"
            ),
            ["user ada MaxTRES gres/gpu"]
        );
    }

    #[test]
    fn a_value_that_is_no_limit_is_compared_too() {
        assert_eq!(
            differences(
                "modify account chem set QOS=workgroup MaxJobs=5",
                "modify account chem set MaxJobs=5"
            ),
            ["account chem QOS untouched"]
        );
    }

    #[test]
    fn a_call_on_a_user_could_hit_all_of_that_users_associations() {
        assert_eq!(
            differences(
                "modify user cy account=chem set AdminLevel=Operator Fairshare=4",
                "modify user cy set AdminLevel=Operator Fairshare=4"
            ),
            ["user cy Fairshare"]
        );
    }

    #[test]
    fn a_record_too_many_or_too_few_is_seen() {
        assert_eq!(
            differences(
                "add user ada account=physics cluster=alpha",
                "add user ada account=physics"
            ),
            ["user ada DefaultAccount beta", "user ada present"]
        );
        assert_eq!(
            differences(
                "delete user bo partition=short",
                "delete user bo cluster=alpha"
            ),
            ["user bo DefaultAccount alpha", "user bo absent"]
        );
        assert_eq!(
            differences("delete qos workgroup", "modify user ada set MaxWall=-1"),
            ["QOS workgroup present untouched"]
        );
    }

    #[test]
    fn what_no_call_could_hit_is_other_peoples_work() {
        assert!(
            differences(
                "modify qos normal set GrpJobs=1",
                "modify qos normal,workgroup set GrpJobs=1"
            )
            .is_empty()
        );
    }

    #[test]
    fn a_rename_that_failed_leaves_all_untouched() {
        assert_eq!(
            differences(
                "modify user ada set NewName=di\nmodify user di set MaxJobs=1\n",
                "modify user ada set MaxWall=-1"
            ),
            ["user di absent untouched", "user di MaxJobs untouched"]
        );
    }

    #[test]
    fn only_limits_are_read_back_where_only_limits_were_sent() {
        let scope = TestSite::seeded()
            .plan("modify user cy account=chem set MaxJobs=1")
            .readback_scope();
        assert!(scope.attributes.is_empty() && scope.kinds.is_empty() && !scope.users_anywhere);
        let scope = TestSite::seeded()
            .plan("modify user cy account=chem set AdminLevel=Operator")
            .readback_scope();
        assert!(scope.has(crate::model::Attribute::Fairshare) && scope.users_anywhere);
    }
}
