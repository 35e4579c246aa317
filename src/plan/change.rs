//! One change to the database. Planning, the stale check, the read-back and undo all speak of these.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{
    AssocId, Key, Name, Quirk, Record, RecordId, Scope, Shape, Snapshot, Value, qos_list,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Create(RecordId, Arc<Record>),
    Update(RecordId, Vec<Update>),
    /// A delete holds the whole record, so that the record can come back.
    Delete(RecordId, Arc<Record>),
    /// Renames a user, in all of the user's associations.
    Rename {
        from: Name,
        to: Name,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub key: Key,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Whether `before` is known only as Slurm rounds it.
    pub rounded: bool,
}

/// Whether a snapshot shows a change as done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// The record is as the change leaves it.
    Done,
    /// The record is as the change finds it, at least in part.
    Pending,
    /// The record is neither as the change finds it nor as the change leaves it.
    Conflict,
}

impl Change {
    pub fn between(
        id: &RecordId,
        before: Option<&Arc<Record>>,
        after: Option<&Arc<Record>>,
    ) -> Option<Self> {
        match (before, after) {
            (None, None) => None,
            (None, Some(record)) => Some(Self::Create(id.clone(), record.clone())),
            (Some(record), None) => Some(Self::Delete(id.clone(), record.clone())),
            (Some(before), Some(after)) => {
                let updates = Update::between(before, after);
                (!updates.is_empty()).then(|| Self::Update(id.clone(), updates))
            }
        }
    }

    /// Returns `None` for a rename, which changes many records.
    pub fn id(&self) -> Option<&RecordId> {
        match self {
            Self::Create(id, _) | Self::Update(id, _) | Self::Delete(id, _) => Some(id),
            Self::Rename { .. } => None,
        }
    }

    pub fn is_of_whole_record(&self) -> bool {
        matches!(self, Self::Create(..) | Self::Delete(..))
    }

    pub fn updates(&self) -> Vec<Update> {
        match self {
            Self::Create(_, record) => Update::between(&Record::default(), record),
            Self::Update(_, updates) => updates.clone(),
            Self::Delete(_, record) => Update::between(record, &Record::default()),
            Self::Rename { .. } => Vec::new(),
        }
    }

    pub fn inverse(&self) -> Self {
        match self.clone() {
            Self::Create(id, record) => Self::Delete(id, record),
            Self::Update(id, updates) => {
                Self::Update(id, updates.iter().map(Update::inverse).collect())
            }
            Self::Delete(id, record) => Self::Create(id, record),
            Self::Rename { from, to } => Self::Rename { from: to, to: from },
        }
    }

    pub fn status(&self, snapshot: &Snapshot) -> Status {
        match self {
            Self::Create(id, record) => match snapshot.get(id) {
                None => Status::Pending,
                Some(found) if disagreements(record, found, &snapshot.scope).is_empty() => {
                    Status::Done
                }
                Some(_) => Status::Conflict,
            },
            Self::Update(id, updates) => match snapshot.get(id) {
                None => Status::Conflict,
                Some(found) => updates
                    .iter()
                    .map(|update| update.status(found))
                    .max()
                    .unwrap_or(Status::Done),
            },
            Self::Delete(..) => match self.inverse().status(snapshot) {
                Status::Done => Status::Pending,
                Status::Pending => Status::Done,
                Status::Conflict => Status::Conflict,
            },
            Self::Rename { from, to } if from == to => match snapshot.stored_user(to) {
                Some(stored) if stored.as_str() == to.as_str() => Status::Done,
                Some(_) => Status::Pending,
                None => Status::Conflict,
            },
            Self::Rename { from, to } => {
                match [from, to].map(|name| snapshot.contains(&RecordId::User(name.clone()))) {
                    [_, true] => Status::Done,
                    [true, false] => Status::Pending,
                    [false, false] => Status::Conflict,
                }
            }
        }
    }

    pub fn apply(&self, snapshot: &mut Snapshot) {
        match self {
            Self::Create(id, record) => snapshot.insert(id.clone(), record.clone()),
            Self::Update(id, updates) => {
                let Some(record) = snapshot.get_mut(id) else {
                    return;
                };
                for update in updates {
                    record.set(&update.key, update.applied_to(record));
                }
            }
            Self::Delete(id, _) => {
                snapshot.remove(id);
            }
            Self::Rename { from, to } => {
                for (old, new) in renamed_ids(snapshot, from, to) {
                    let lineage = snapshot.stored_lineage(&old);
                    snapshot.stale_lineages.remove(&old);
                    if let Some(record) = snapshot.remove(&old) {
                        snapshot.insert(new.clone(), record);
                    }
                    if snapshot.has(Quirk::RenameLeavesOldLineage)
                        && lineage != snapshot.true_lineage(&new)
                    {
                        snapshot.stale_lineages.insert(new, lineage);
                    }
                }
            }
        }
    }
}

/// The old id and the new id of each record of a renamed user.
pub fn renamed_ids(snapshot: &Snapshot, from: &Name, to: &Name) -> Vec<(RecordId, RecordId)> {
    let assocs = snapshot
        .of_user(from)
        .map(|assoc: &AssocId| (assoc.clone().into(), assoc.with_user(to).into()));
    assocs
        .chain([(RecordId::User(from.clone()), RecordId::User(to.clone()))])
        .collect()
}

/// The keys in which two readings of a record differ, as far as both can tell.
pub fn disagreements<'a>(one: &'a Record, other: &'a Record, scope: &Scope) -> Vec<&'a Key> {
    keys_of(one, other)
        .filter(|key| scope.has(key.attribute))
        .filter(|key| !one.holds(key, other.own.get(key)) && !other.holds(key, one.own.get(key)))
        .collect()
}

fn keys_of<'a>(one: &'a Record, other: &'a Record) -> impl Iterator<Item = &'a Key> {
    let keys: BTreeSet<&Key> = one.own.keys().chain(other.own.keys()).collect();
    keys.into_iter()
}

impl Update {
    pub fn new(key: Key, before: Option<Value>, after: Option<Value>) -> Self {
        Self {
            key,
            before,
            after,
            rounded: false,
        }
    }

    pub fn between(before: &Record, after: &Record) -> Vec<Self> {
        let mut updates = Vec::new();
        for key in keys_of(before, after) {
            let (old, new) = (before.own.get(key), after.own.get(key));
            let rounded = before.is_rounded(key);
            // A rounded value may have been anything near it, so setting it exactly is a change.
            if !key.is_same(old, new) || rounded && !after.is_rounded(key) {
                updates.push(Self {
                    key: key.clone(),
                    before: old.cloned(),
                    after: new.cloned(),
                    rounded,
                });
            }
        }
        updates.shrink_to_fit();
        updates
    }

    pub fn inverse(&self) -> Self {
        Self::new(self.key.clone(), self.after.clone(), self.before.clone())
    }

    /// In a set, only the members that come or go are compared.
    pub fn status(&self, record: &Record) -> Status {
        let before = self.inverse().applied_to(record);
        let after = self.applied_to(record);
        let has_other_form = self.key.shape() == Shape::QosList
            && [&before, &after]
                .into_iter()
                .any(|list| qos_list::mixes_forms(Value::members(list.as_ref())));
        if has_other_form {
            return Status::Conflict;
        }
        if record.holds(&self.key, after.as_ref()) {
            return Status::Done;
        }
        let looks_as_before = self.rounded
            && self
                .key
                .looks_same(record.own.get(&self.key), before.as_ref());
        if looks_as_before || record.holds(&self.key, before.as_ref()) {
            Status::Pending
        } else {
            Status::Conflict
        }
    }

    /// Returns the update without the members of a set that are back as they were.
    pub fn as_far_as_in(&self, record: &Record) -> Self {
        let mut update = self.clone();
        if self.key.shape().is_set() {
            let now = record.members_at(&self.key);
            update.before = Value::set(Value::members(self.before.as_ref()) - now);
            update.after = Value::set(Value::members(self.after.as_ref()) & now);
        }
        update
    }

    /// The value that the record has after the update. A set keeps the members that the update leaves alone.
    pub fn applied_to(&self, record: &Record) -> Option<Value> {
        if !self.key.shape().is_set() {
            return self.after.clone();
        }
        let before = Value::members(self.before.as_ref());
        let after = Value::members(self.after.as_ref());
        let kept = Value::members(record.own.get(&self.key)) - &(before - after);
        Value::set(&kept | &(after - before))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestSite;

    fn change(line: &str) -> Change {
        TestSite::seeded()
            .plan(line)
            .changes()
            .next()
            .unwrap()
            .clone()
    }

    #[test]
    fn a_value_is_pending_done_or_in_conflict() {
        let change = change("modify user ada set MaxTRES=cpu=8");
        for (now, status) in [
            ("cpu=40", Status::Pending),
            ("cpu=8", Status::Done),
            ("cpu=9", Status::Conflict),
        ] {
            let site =
                TestSite::seeded().with("alpha/chem/ada", &format!("MaxTRES={now} MaxJobs=1"));
            assert_eq!(change.status(&site.0), status, "{now}");
        }
        assert_eq!(
            change.status(&TestSite::seeded().after("delete user ada").0),
            Status::Conflict
        );
    }

    #[test]
    fn half_of_an_update_leaves_it_pending() {
        let change = change("modify user ada set MaxJobs=1 GrpJobs=2");
        assert_eq!(
            change.status(&TestSite::seeded().with("alpha/chem/ada", "MaxJobs=1").0),
            Status::Pending
        );
    }

    #[test]
    fn only_the_members_that_change_are_compared_or_undone() {
        let change = change("modify qos normal set Flags+=NoDecay");
        let mut site = TestSite::seeded().with("qos/normal", "Flags=NoDecay,DenyOnLimit");
        assert_eq!(change.status(&site.0), Status::Done);
        change.inverse().apply(&mut site.0);
        assert_eq!(
            site.own("qos/normal"),
            "Description=default Flags=DenyOnLimit"
        );
        assert_eq!(change.status(&site.0), Status::Pending);
    }

    #[test]
    fn a_delete_holds_the_whole_record() {
        let change = change("delete qos gpu_normal");
        let mut site = TestSite::seeded().after("delete qos gpu_normal");
        assert_eq!(change.status(&site.0), Status::Done);
        change.inverse().apply(&mut site.0);
        assert_eq!(site.own("qos/gpu_normal"), "MaxTRESPU=gres/gpu=4");
        assert_eq!(change.status(&site.0), Status::Pending);
        assert_eq!(
            change.status(&site.with("qos/gpu_normal", "GrpJobs=1").0),
            Status::Conflict
        );
    }

    #[test]
    fn a_rename_moves_every_record_of_the_user() {
        let change = change("modify user bo set NewName=bob");
        let mut site = TestSite::seeded();
        change.apply(&mut site.0);
        assert!(
            site.has("user/bob")
                && site.has("beta/physics/bob")
                && !site.has("alpha/physics/bo/short")
        );
        assert_eq!(
            (change.status(&site.0), change.inverse().status(&site.0)),
            (Status::Done, Status::Pending)
        );
    }

    #[test]
    fn defaults_and_letter_case_are_no_change() {
        for line in [
            "user ada set Fairshare=1",
            "qos normal set UsageFactor=1 Priority=0 Description=DEFAULT",
        ] {
            assert_eq!(
                TestSite::seeded()
                    .plan(&format!("modify {line}"))
                    .changes()
                    .count(),
                0,
                "{line}"
            );
        }
    }

    #[test]
    fn a_rounded_value_is_replaced_even_by_what_it_reads_as() {
        let site = TestSite::seeded().with("alpha/chem/ada", "GrpTRES=mem=1.50T");
        assert_eq!(site.calls("modify user ada set GrpTRES=mem=1536G").len(), 1);
        assert!(
            site.calls("modify user ada set GrpTRES=mem=1.50T")
                .is_empty()
        );
    }
}
