//! The requests that put back what a journal entry replaced.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter;

use super::reversal::{Reversal, UndoKind, is_same_site};
use crate::finding::{Code, Finding, Fix};
use crate::input::{Action, Assignment, Command, Op};
use crate::model::{
    AssocId, Attribute, Entity, Key, Name, Quirk, Record, RecordId, Selector, Shape, Snapshot,
    Value,
};
use crate::plan::calls::call::FormerUsage;
use crate::plan::change::{Change, Status, Update, disagreements};
use crate::plan::requests::request::Request;
use crate::plan::simulate::defaults::FILLED_IN;
use crate::plan::tolerance::RequestKind;
use crate::text::some_of;

impl Reversal {
    pub fn requests<'a>(&self, snapshot: &Snapshot) -> Vec<Request<'a>> {
        if !is_same_site(&snapshot.site, &self.site) {
            let why = format!(
                "entry {} was made on the slurmdbd at {}, and this one is at {}",
                self.id, self.site, snapshot.site
            );
            let help = "run undo on that site, or pick another entry from history";
            return vec![Request::reporting(
                vec![Finding::new(Code::UNDO_CONFLICT, why).help(help)],
                None,
            )];
        }
        let mut undo = Undo::new(self, snapshot);
        self.changes.iter().for_each(|change| undo.take(change));
        self.usage
            .iter()
            .for_each(|usage| undo.restore_usage(usage));
        undo.requests()
    }
}

/// What is left to do of an entry, given what Slurm holds now.
struct Undo<'a> {
    entry: &'a Reversal,
    now: &'a Snapshot,
    deleted: HashSet<&'a RecordId>,
    /// The users and accounts that had an association among the deleted records.
    owners: HashSet<RecordId>,
    values: Vec<(RecordId, Vec<Assignment>)>,
    removals: Vec<RecordId>,
    /// The deletes that must come before all other work.
    clearings: Vec<Action>,
    renames: Vec<Action>,
    usage: Vec<Action>,
    gone: Vec<&'a RecordId>,
    findings: Vec<Finding>,
}

impl<'a> Undo<'a> {
    fn new(entry: &'a Reversal, now: &'a Snapshot) -> Self {
        let deletions = entry
            .changes
            .iter()
            .filter(|change| matches!(change, Change::Delete(..)));
        let deleted: HashSet<&RecordId> = deletions.filter_map(Change::id).collect();
        Self {
            entry,
            now,
            owners: deleted
                .iter()
                .filter_map(|id| Some(id.assoc()?.owner()))
                .collect(),
            deleted,
            values: Vec::new(),
            removals: Vec::new(),
            clearings: Vec::new(),
            renames: Vec::new(),
            usage: Vec::new(),
            gone: Vec::new(),
            findings: entry.left.clone(),
        }
    }

    fn take(&mut self, change: &'a Change) {
        match (change, change.status(self.now)) {
            (Change::Update(id, updates), _) => match self.now.get(id) {
                Some(record) => self.revert(id, updates, record),
                None => self.gone.push(id),
            },
            // The change was never applied, or has been put back already.
            (_, Status::Pending) => {}
            (Change::Create(id, _), Status::Done) => self.removals.push(id.clone()),
            (Change::Create(id, record), _)
                if self.is_halfway(id, record) || self.has_only_other_wckeys(id, record) =>
            {
                self.removals.push(id.clone())
            }
            (Change::Create(id, _), _) => {
                self.conflict(format!("{id} has changed since it was created"))
            }
            (Change::Delete(id, record), Status::Done) => self.restore(id, record),
            (Change::Delete(id, record), _) if self.is_halfway(id, record) => {
                self.restore(id, record)
            }
            (Change::Delete(id, _), _) => {
                self.conflict(format!("{id} was added again, with other values"))
            }
            (Change::Rename { from, to }, Status::Done) => {
                self.renames.push(Action::Modify(Command {
                    new_name: Some(from.clone()),
                    ..Command::selecting(Selector::named(Entity::User, vec![to.clone()]))
                }))
            }
            (Change::Rename { to, .. }, _) => self.conflict(format!("user {to} no longer exists")),
        }
    }

    /// Whether the record lacks only what the calls of an earlier try had yet to set, or had cleared.
    fn is_halfway(&self, id: &RecordId, whole: &Record) -> bool {
        let (Some(found), true) = (self.now.get(id), self.entry.is_resumed) else {
            return false;
        };
        let differing = disagreements(whole, found, &self.now.scope);
        differing.into_iter().all(|key| {
            let is_filled_in =
                FILLED_IN.contains(&key.attribute) || key.attribute == Attribute::DefaultAccount;
            is_filled_in || key.shape().is_set() || !found.own.contains_key(key)
        })
    }

    /// slurmdbd adds a wckey by itself when a job names one, so that is no later change.
    fn has_only_other_wckeys(&self, id: &RecordId, created: &Record) -> bool {
        self.now.get(id).is_some_and(|found| {
            disagreements(created, found, &self.now.scope)
                .iter()
                .all(|key| key.attribute.is_of_wckeys())
        })
    }

    /// Slurm lets only the usage of a QOS be set.
    fn restore_usage(&mut self, FormerUsage { id, cluster, raw }: &FormerUsage) {
        let is_back_already = self.deleted.contains(id) && self.now.contains(id);
        if is_back_already {
            return;
        }
        if !id.is_qos() || self.now.has(Quirk::OnlyResetsQosUsage) {
            let place = if id.is_qos() {
                format!(" on cluster {cluster}")
            } else {
                String::new()
            };
            let why = format!(
                "undo cannot bring back the usage of {id}{place}, which was RawUsage={raw}"
            );
            return self.findings.push(Finding::new(Code::NOT_REVERTED, why));
        }
        let selector = Selector {
            clusters: vec![cluster.clone()],
            ..Selector::of(id)
        };
        self.usage.push(Action::Modify(Command {
            raw_usage: Some(raw.saturating_mul(Shape::ONE)),
            ..Command::selecting(selector)
        }));
    }

    fn conflict(&mut self, why: String) {
        let finding = Finding::new(Code::UNDO_CONFLICT, why).help(self.where_to_look());
        self.findings.push(finding);
    }

    fn where_to_look(&self) -> String {
        format!("history {} shows the old values", self.entry.id)
    }

    /// A record with a value that has changed since is left whole, unless its other values are due to end.
    fn revert(&mut self, id: &RecordId, updates: &[Update], record: &Record) {
        let must_end = self.entry.role != UndoKind::Undo;
        let is_resumed = self.entry.is_resumed;
        let updates = Vec::from_iter(updates.iter().map(|update| {
            let was_cleared = update.key.attribute == Attribute::DefaultQOS
                && !record.own.contains_key(&update.key);
            if is_resumed && was_cleared {
                Update {
                    after: None,
                    ..update.clone()
                }
            } else if is_resumed || must_end {
                update.as_far_as_in(record)
            } else {
                update.clone()
            }
        }));
        let conflicts = updates
            .iter()
            .filter(|update| update.status(record) == Status::Conflict);
        let conflicts: Vec<Finding> = conflicts
            .map(|update| self.changed_since(id, update, record))
            .collect();
        let is_left = !conflicts.is_empty() && !must_end;
        self.findings.extend(conflicts);
        if is_left {
            return;
        }
        let mut assignments = Vec::new();
        for update in updates
            .iter()
            .filter(|update| update.status(record) == Status::Done)
        {
            // A first default goes with its association or its wckey.
            let attribute = update.key.attribute;
            let can_clear = attribute.row().cleared_by.is_some()
                || attribute == Attribute::DefaultAccount && self.now.allows_no_default;
            let goes_along = attribute == Attribute::DefaultAccount
                || updates
                    .iter()
                    .any(|it| it.key == update.key.under(Attribute::WCKeys));
            if update.before.is_none() && !can_clear && !goes_along {
                let why = format!(
                    "{} of {id} stays, since sacctmgr cannot clear it",
                    update.key
                );
                self.findings.push(Finding::new(Code::NOT_REVERTED, why));
            } else if update.before.is_some() || can_clear {
                assignments.push(self.assignment(
                    id,
                    &update.key,
                    update.inverse().applied_to(record),
                ));
                self.findings.extend(rounded(id, update));
            }
        }
        self.values.push((id.clone(), assignments));
    }

    fn changed_since(&self, id: &RecordId, update: &Update, record: &Record) -> Finding {
        let key = &update.key;
        let why = format!(
            "{key} of {id} has changed since: entry {} left it {}, and it is now {}",
            self.entry.id,
            key.display_own(update.after.as_ref()),
            key.display_own(record.own.get(key))
        );
        Finding::new(Code::UNDO_CONFLICT, why)
            .help("undo the later change first, or set the old value yourself")
            .fix(Fix::set(id, key, update.before.clone()))
    }

    fn restore(&mut self, id: &RecordId, record: &Record) {
        let mut assignments: Vec<Assignment> = (FILLED_IN.into_iter())
            .filter(|it| it.is_on(id.kind()) && record.get(*it).is_none())
            .map(|it| Assignment::new(it.into(), Op::Clear))
            .collect();
        for update in Update::between(record, &Record::default()) {
            self.findings.extend(rounded(id, &update));
            assignments.push(self.assignment(id, &update.key, update.before));
        }
        self.values.push((id.clone(), assignments));
        match id {
            RecordId::User(_) | RecordId::Account(_) if !self.owners.contains(id) => {
                self.lend_association(id)
            }
            // Only a new cluster gets a root.
            RecordId::Assoc(root)
                if root.is_root()
                    && self.now.contains(&RecordId::Cluster(root.cluster.clone())) =>
            {
                let cluster = Selector::named(Entity::Cluster, vec![root.cluster.clone()]);
                self.clearings
                    .push(Action::Delete(Command::selecting(cluster)));
            }
            _ => {}
        }
    }

    /// sacctmgr adds a user or an account only together with an association.
    fn lend_association(&mut self, owner: &RecordId) {
        let Some(cluster) = self.now.clusters().into_iter().next() else {
            return;
        };
        let mut assignments = Vec::new();
        let assoc = if let RecordId::User(user) = owner {
            AssocId::root(&cluster).with_user(user)
        } else {
            let root = Op::Set(Value::Name(Name::root()));
            assignments.push(Assignment::new(Attribute::Parent.into(), root));
            AssocId::of_account(&cluster, owner.name())
        };
        self.removals.push(assoc.clone().into());
        self.values.push((assoc.into(), assignments));
    }

    /// Gives back an old value, without the QOS and the coordinated accounts that have gone since.
    fn assignment(&mut self, id: &RecordId, key: &Key, old: Option<Value>) -> Assignment {
        let may_dangle = key.shape().is_set() || key.attribute == Attribute::DefaultQOS;
        let named = old.iter().flat_map(|value| key.named_in(value));
        let missing: BTreeSet<RecordId> = named
            .filter(|other| {
                may_dangle && !self.now.contains(other) && !self.deleted.contains(other)
            })
            .collect();
        if missing.is_empty() {
            return Assignment::new(key.clone(), old.into());
        }
        let listed = some_of(missing.iter().map(RecordId::brief), 5);
        let why = format!("{key} of {id} comes back without {listed}, which no longer exists");
        self.findings.push(Finding::new(Code::NOT_REVERTED, why));
        Assignment::new(key.clone(), key.without(old.as_ref(), &missing).into())
    }

    fn requests<'r>(mut self) -> Vec<Request<'r>> {
        self.findings.extend(self.told_gone());
        self.sort_values();
        let clearings = [vec![self.before_old_defaults()], self.clearings].concat();
        let first_value = clearings.len();
        let values = self
            .values
            .into_iter()
            .map(|(id, assignments)| Action::Set(id, Command::assigning(assignments)));
        let actions = (clearings.into_iter().chain(values))
            .chain([Action::Remove(self.removals)])
            .chain(self.usage)
            .chain(self.renames.into_iter().rev());
        let requests = actions.enumerate().map(|(at, action)| Request {
            kind: RequestKind::Undo,
            starts_stage: at == first_value,
            ..Request::new(action, None)
        });
        iter::once(Request::reporting(self.findings, None))
            .chain(requests)
            .collect()
    }

    /// What others refer to comes first: QOS, accounts from the top down, their users, and then the users and accounts
    /// themselves.
    fn sort_values(&mut self) {
        let parents: HashMap<RecordId, RecordId> = (self.values.iter())
            .filter_map(|(id, assignments)| Some((id.clone(), old_parent(id, assignments)?)))
            .collect();
        let now = self.now;
        self.values.sort_by_cached_key(|(id, _)| match id {
            RecordId::Qos(_) => (0, 0),
            _ if id.is_account_assoc() => (1, now.lineage_with(id, &parents).count()),
            RecordId::Assoc(_) => (2, 0),
            _ => (3, 0),
        });
    }

    /// The records that are there now, and get an old value of this attribute back.
    fn holders_of(&self, attribute: Attribute) -> impl Iterator<Item = &RecordId> {
        (self.values.iter())
            .filter(move |(_, all)| all.iter().any(|it| it.key.attribute == attribute))
            .map(|(id, _)| id)
            .filter(|id| self.now.contains(id))
    }

    /// Once the old default account is back, some releases delete no association in it.
    fn before_old_defaults(&self) -> Action {
        let users: HashSet<&RecordId> = self.holders_of(Attribute::DefaultAccount).collect();
        let early = self.removals.iter().filter(|id| {
            id.assoc()
                .is_some_and(|assoc| users.contains(&assoc.owner()) && !self.now.is_default(assoc))
        });
        Action::Remove(early.cloned().collect())
    }

    /// Records that are gone stop the undo only if it has no other records.
    fn told_gone(&self) -> Option<Finding> {
        let why = match &self.gone[..] {
            [] => return None,
            [id] => format!("{id} no longer exists"),
            gone => {
                let listed = some_of(gone.iter().map(|id| format!("[{id}]")), 5);
                format!("{} records no longer exist: {listed}", gone.len())
            }
        };
        let code = if self.gone.len() == self.entry.changes.len() {
            Code::UNDO_CONFLICT
        } else {
            Code::NOT_REVERTED
        };
        Some(Finding::new(code, why).help(self.where_to_look()))
    }
}

fn old_parent(id: &RecordId, assignments: &[Assignment]) -> Option<RecordId> {
    assignments.iter().find_map(|it| match &it.op {
        Op::Set(Value::Name(parent)) if it.key.attribute == Attribute::Parent => {
            Some(AssocId::of_account(&id.assoc()?.cluster, parent).into())
        }
        _ => None,
    })
}

fn rounded(id: &RecordId, update: &Update) -> Option<Finding> {
    let Update {
        key,
        before,
        rounded: true,
        ..
    } = update
    else {
        return None;
    };
    let why = format!(
        "the old {key} of {id} is known only as Slurm rounded it, and becomes {}",
        key.display_own(before.as_ref())
    );
    Some(Finding::new(Code::ROUNDED_VALUE, why))
}

#[cfg(test)]
mod tests {
    use super::Reversal;
    use crate::plan::{Planned, Source};
    use crate::testing::TestSite;

    const CHANGE: &str = "modify user ada set MaxJobs=1 MaxTRES=cpu=8";

    fn undo(now: &TestSite) -> Planned {
        let changes = TestSite::seeded().plan(CHANGE).changes().cloned().collect();
        now.plan_source(&Source::Undo(Reversal {
            id: 1,
            changes,
            ..Reversal::default()
        }))
    }

    #[test]
    fn own_values_come_back_and_what_was_inherited_is_again() {
        assert_eq!(
            TestSite::calls_of(&undo(&TestSite::seeded().after(CHANGE)).plan),
            [
                "modify user where name=ada account=chem cluster=alpha partition= set MaxTRES=cpu=40 MaxJobs=-1"
            ]
        );
    }

    #[test]
    fn what_was_never_applied_is_left() {
        let planned = undo(&TestSite::seeded());
        assert!(planned.findings.is_empty() && planned.plan.calls.is_empty());
    }

    #[test]
    fn later_work_on_the_same_value_is_a_conflict_and_on_others_is_spared() {
        let changed = TestSite::seeded().after(CHANGE);
        assert!(
            undo(&changed.after("modify user ada set MaxJobs=9")).findings[0]
                .message
                .contains("left it 1, and it is now 9")
        );
        let undone = TestSite(
            undo(&changed.after("modify user ada set GrpJobs=9"))
                .plan
                .after,
        );
        assert!(undone.own("alpha/chem/ada").ends_with("GrpJobs=9"));
    }

    #[test]
    fn a_record_that_is_gone_and_another_site_are_conflicts() {
        assert!(
            undo(&TestSite::seeded().after("delete user ada")).findings[0]
                .message
                .contains("no longer exists")
        );
        let mut other = TestSite::seeded().after(CHANGE);
        other.0.site = "other:6819".to_owned();
        assert!(
            undo(&other).findings[0]
                .message
                .contains("this one is at other:6819")
        );
    }
}
