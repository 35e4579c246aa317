//! The net difference of a stage, as tasks in an order that Slurm accepts.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::cleared_defaults;
use super::stage::{Origin, RecordEdits, Stage};
use super::task::{Phase, Task, TreeStep, Work};
use super::wckeys;
use crate::model::{
    AssocId, Attribute, Key, Name, Quirk, Record, RecordId, Settings, Snapshot, Value, qos_list,
};
use crate::plan::change::{Change, Update};
use crate::plan::delete::calls::Deletions;
use crate::plan::simulate::defaults::new_record;
use crate::plan::simulate::references::victims;

pub fn tasks<'a>(stage: &'a Stage, state: &'a Snapshot) -> Vec<Task<'a>> {
    let mut cleared_defaults = BTreeSet::new();
    loop {
        let tasks = tasks_clearing(stage, state, &cleared_defaults);
        let count = cleared_defaults.len();
        // What hidden accounts allow is not known.
        if stage.is_unordered && !state.private {
            cleared_defaults.extend(cleared_defaults::in_the_way(&tasks, stage, state));
        }
        if cleared_defaults.len() == count {
            return tasks;
        }
    }
}

fn tasks_clearing<'a>(
    stage: &'a Stage,
    state: &'a Snapshot,
    cleared_defaults: &BTreeSet<RecordId>,
) -> Vec<Task<'a>> {
    let deleted = stage.touched.keys().filter(|id| !state.contains(id));
    let mut schedule = Schedule {
        stage,
        state,
        deleted: deleted.cloned().collect(),
        cleared_defaults: cleared_defaults.clone(),
        tasks: Vec::new(),
    };
    cleared_defaults
        .iter()
        .for_each(|id| schedule.clear_default_meanwhile(id));
    let deletions = Deletions::new(stage, state);
    for (id, edits) in &stage.touched {
        match Change::between(id, edits.start.as_ref(), state.shared(id)) {
            Some(Change::Create(_, record)) => schedule.create(id, edits, &record),
            Some(Change::Update(_, updates)) => schedule.update(id, edits, updates, Phase::Modify),
            Some(Change::Delete(_, record)) => {
                let task = deletions.of(id, &record).map(|(phase, work)| Task {
                    id,
                    phase,
                    work,
                    origin: &edits.first,
                });
                schedule.tasks.extend(
                    deletions
                        .mark_first(id, &edits.first)
                        .into_iter()
                        .chain(task),
                );
            }
            Some(Change::Rename { .. }) | None => {}
        }
    }
    // Within a line, the limits go last: a key that sacctmgr rejects then stops them.
    let mut tasks = schedule.tasks;
    tasks.sort_by_key(|task| {
        (
            task.phase,
            !matches!(task.work, Work::Add(_)),
            task.origin.index,
            task.sets_limits(),
        )
    });
    tasks
}

struct Schedule<'a> {
    stage: &'a Stage,
    state: &'a Snapshot,
    deleted: BTreeSet<RecordId>,
    /// The associations whose DefaultQOS is cleared first, and set last.
    cleared_defaults: BTreeSet<RecordId>,
    tasks: Vec<Task<'a>>,
}

impl<'a> Schedule<'a> {
    fn push(&mut self, id: &'a RecordId, phase: Phase, work: Work, origin: &'a Origin) {
        self.tasks.push(Task {
            id,
            phase,
            work,
            origin,
        });
    }

    fn is_created(&self, id: &RecordId) -> bool {
        self.stage
            .touched
            .get(id)
            .is_some_and(|edits| edits.start.is_none())
    }

    fn at_start(&self, id: &RecordId) -> Option<&'a Record> {
        self.stage.at_start(id, self.state)
    }

    fn tree_phase(&self, id: &RecordId) -> Phase {
        Phase::Tree(self.state.lineage(id).count(), TreeStep::AddOrMove)
    }

    fn own_phase(&self, id: &RecordId, updates: &[Update]) -> Option<Phase> {
        updates
            .iter()
            .find_map(|update| match update.key.attribute {
                Attribute::Parent => Some(self.tree_phase(id)),
                Attribute::Preempt => Some(Phase::Preempt(
                    victims(id.name(), |qos| self.state.get(qos)).len(),
                )),
                Attribute::QOS | Attribute::DefaultQOS
                    if self.stage.is_unordered && id.is_account_assoc() =>
                {
                    Some(Phase::Tree(self.state.lineage(id).count(), TreeStep::List))
                }
                _ => None,
            })
    }

    fn clear_default_meanwhile(&mut self, id: &RecordId) {
        let (stage, state) = (self.stage, self.state);
        let touched = stage.touched.get_key_value(id).map(|(id, _)| id);
        let (Some(id), Some(edits)) = (
            touched.or(state.entry(id).map(|(id, _)| id)),
            stage.touched.get(id).or(stage.touched.values().next()),
        ) else {
            return;
        };
        let mut set = |phase: Phase, default: Option<&Value>| {
            let settings = Settings::from_iter([(Attribute::DefaultQOS.into(), default.cloned())]);
            self.push(id, phase, Work::Modify(vec![settings]), &edits.first);
        };
        if stage
            .at_start(id, state)
            .is_some_and(|it| it.get(Attribute::DefaultQOS).is_some())
        {
            set(
                Phase::ClearDefaults(stage.lineage_at_start(id, state).count()),
                None,
            );
        }
        if let Some(default) = state.get(id).and_then(|it| it.get(Attribute::DefaultQOS)) {
            set(
                Phase::RestoreDefaults(Reverse(state.lineage(id).count())),
                Some(default),
            );
        }
    }

    fn is_cleared(&self, id: &RecordId, update: &Update) -> bool {
        update.key.attribute == Attribute::DefaultQOS && self.cleared_defaults.contains(id)
    }

    fn create(&mut self, id: &'a RecordId, edits: &'a RecordEdits, record: &Record) {
        let parent = record.name(Attribute::Parent);
        let (mut settings, mut later) = self.beyond_defaults(id, parent, record);

        let phase = match id {
            RecordId::Qos(_) => Some(Phase::AddQos),
            RecordId::Cluster(cluster) => {
                settings.extend(self.default_qos_of_root(cluster));
                Some(Phase::AddClusters)
            }
            RecordId::User(_) => {
                if self.state.assocs_of(id).is_empty() {
                    later.append(&mut settings);
                }
                later.extend(self.unwanted_defaults(id.name()));
                None
            }
            // An account comes with its first association. So does a user, or else with the first wckey.
            RecordId::Account(_) => None,
            RecordId::Assoc(assoc) if self.comes_with_cluster(assoc) => {
                let sent = self.default_qos_of_root(&assoc.cluster);
                settings.retain(|it| assoc.is_user() || Some(it) != sent.as_ref());
                later.splice(0..0, std::mem::take(&mut settings));
                None
            }
            RecordId::Assoc(assoc) if !assoc.is_user() => Some(self.tree_phase(id)),
            RecordId::Assoc(assoc) if self.becomes_default(assoc) => Some(Phase::AddDefaults),
            RecordId::Assoc(_) => Some(Phase::AddUsers),
        };
        if let Some(phase) = phase {
            let mut settings = settings_of(settings);
            if let Some(parent) = parent {
                settings.insert(Attribute::Parent.into(), Some(Value::Name(parent.clone())));
            }
            let owner = id
                .assoc()
                .map(AssocId::owner)
                .filter(|owner| self.is_created(owner));
            if let Some((owner, record)) = owner.and_then(|owner| self.state.entry(&owner)) {
                settings.extend(settings_of(self.beyond_defaults(owner, parent, record).0));
            }
            self.push(id, phase, Work::Add(settings), &edits.first);
        }
        // What is added under an account may rely on its values.
        let phase = if id.is_account_assoc() {
            self.tree_phase(id)
        } else {
            Phase::Modify
        };
        self.update(id, edits, later, phase);
    }

    /// With AllowNoDefAcct, Slurm may give a new user a default that the plan does not have.
    fn unwanted_defaults(&self, user: &Name) -> Vec<Update> {
        if !self.state.allows_no_default {
            return Vec::new();
        }
        let clusters: BTreeSet<&Name> = self.state.of_user(user).map(|it| &it.cluster).collect();
        let keys = clusters
            .into_iter()
            .map(|it| Key::on_cluster(Attribute::DefaultAccount, it));
        let record = self.state.get(&RecordId::User(user.clone()));
        let unset = keys.filter(|key| record.is_some_and(|it| !it.own.contains_key(key)));
        unset.map(|key| Update::new(key, None, None)).collect()
    }

    /// How a new record differs from a bare one: first in what `add` can set, and then in the rest.
    fn beyond_defaults(
        &self,
        id: &RecordId,
        parent: Option<&Name>,
        record: &Record,
    ) -> (Vec<Update>, Vec<Update>) {
        Update::between(&new_record(id, parent, self.state), record)
            .into_iter()
            .filter(|update| !self.is_cleared(id, update))
            .partition(|update| {
                let row = update.key.attribute.row();
                update.after.is_some()
                    && !row.needs_own_call
                    && !self.state.add_drops(update.key.attribute)
            })
    }

    /// The root's DefaultQOS, if it is not in the root's list. `add cluster` may accept that, and `modify` does not.
    fn default_qos_of_root(&self, cluster: &Name) -> Option<Update> {
        let root = AssocId::root(cluster).into();
        let record = self.state.get(&root)?;
        let default = record.name(Attribute::DefaultQOS)?;
        if record.members(Attribute::QOS).contains(default) {
            return None;
        }
        let (settings, _) = self.beyond_defaults(&root, None, record);
        (settings.into_iter()).find(|it| it.key.attribute == Attribute::DefaultQOS)
    }

    fn comes_with_cluster(&self, assoc: &AssocId) -> bool {
        let root = AssocId::root(&assoc.cluster);
        (*assoc == root || *assoc == root.with_user(&Name::root())) && self.is_created(&root.into())
    }

    fn becomes_default(&self, assoc: &AssocId) -> bool {
        let had = self
            .at_start(&assoc.owner())
            .and_then(|user| user.default_account(&assoc.cluster));
        had.is_none() && self.state.is_default(assoc)
    }

    fn update(
        &mut self,
        id: &'a RecordId,
        edits: &'a RecordEdits,
        mut updates: Vec<Update>,
        phase: Phase,
    ) {
        updates.retain(|update| !self.is_side_effect(id, update) && !self.is_cleared(id, update));
        for rights in
            updates.extract_if(.., |update| update.key.attribute == Attribute::Coordinator)
        {
            self.change_rights(id, edits, &rights);
        }
        let of_wckeys =
            Vec::from_iter(updates.extract_if(.., |update| update.key.attribute.is_of_wckeys()));
        for (phase, work) in wckeys::works(&of_wckeys, self.state.get(id)) {
            self.push(id, phase, work, &edits.first);
        }
        let (limits, others): (Vec<_>, Vec<_>) = updates
            .into_iter()
            .partition(|update| update.key.is_limit());
        let (alone, together): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|update| update.key.attribute.row().needs_own_call);
        for updates in alone
            .into_iter()
            .map(|update| vec![update])
            .chain([together])
            .filter(|it| !it.is_empty())
        {
            let phase = self.own_phase(id, &updates).unwrap_or(phase);
            let origin = edits.first_other.as_ref().unwrap_or(&edits.first);
            self.push(id, phase, Work::Modify(self.calls_for(id, updates)), origin);
        }
        if !limits.is_empty() {
            let origin = edits.first_limit.as_ref().unwrap_or(&edits.first);
            self.push(id, phase, Work::Modify(vec![settings_of(limits)]), origin);
        }
    }

    fn change_rights(&mut self, id: &'a RecordId, edits: &'a RecordEdits, update: &Update) {
        // The rights over a deleted account go with the account.
        let before = update.key.without(update.before.as_ref(), &self.deleted);
        let [before, after] =
            [&before, &update.after].map(|rights| Value::members(rights.as_ref()));
        let (granted, revoked) = (after - before, before - after);
        let works = [
            (!granted.is_empty()).then_some(Work::Grant(granted)),
            (!revoked.is_empty()).then_some(Work::Revoke(revoked)),
        ];
        for work in works.into_iter().flatten() {
            self.push(id, Phase::Modify, work, &edits.first);
        }
    }

    /// Whether Slurm makes this update by itself, as it adds or deletes another record.
    fn is_side_effect(&self, id: &RecordId, update: &Update) -> bool {
        if let Some(cluster) = update.key.cluster() {
            return match update.key.attribute {
                Attribute::DefaultAccount => self.default_follows(id.name(), cluster, update),
                _ => self.deleted.contains(&RecordId::Cluster(cluster.clone())),
            };
        }
        let faulty = match update.key.attribute {
            Attribute::QOS => Quirk::CorruptsQosLists,
            Attribute::Preempt => Quirk::KeepsPreemptIds,
            _ => return false,
        };
        !self.state.has(faulty)
            && update.key.without(update.before.as_ref(), &self.deleted) == update.after
    }

    /// Whether the user's default account comes or goes by itself, with an association.
    fn default_follows(&self, user: &Name, cluster: &Name, update: &Update) -> bool {
        let state = self.state;
        let mut assocs = state.of_user(user).filter(|it| it.cluster == *cluster);
        match (&update.before, &update.after) {
            (_, Some(_)) if state.allows_no_default => false,
            (None, Some(Value::Name(account))) => {
                assocs.any(|it| it.account == *account && self.is_created(&it.clone().into()))
            }
            (_, Some(_)) => false,
            (Some(Value::Name(account)), None)
                if state.allows_no_default && !state.has(Quirk::KeepsDefaultDespiteSetting) =>
            {
                assocs.all(|it| it.account != *account)
            }
            (_, None) => !state.allows_no_default || assocs.next().is_none(),
        }
    }

    /// Makes one call, or two where a QOS list has to be cleared before it can take `+a` and `-b`.
    fn calls_for(&self, id: &RecordId, updates: Vec<Update>) -> Vec<Settings> {
        let list = updates
            .iter()
            .find(|update| update.key.attribute == Attribute::QOS)
            .cloned();
        let mut settings = settings_of(updates);
        let Some(Update {
            key, before, after, ..
        }) = list
        else {
            return vec![settings];
        };
        let (before, after) = (
            Value::members(before.as_ref()),
            Value::members(after.as_ref()),
        );
        if after.is_empty() || qos_list::replaces_parents(after) {
            return vec![settings];
        }
        if qos_list::only_adds_signs(before, after) {
            settings.insert(key, Value::set(after - before));
            return vec![settings];
        }
        // The default must not stand outside the list, even for a moment.
        let mut clear = Settings::from_iter([(key, None)]);
        if !self.cleared_defaults.contains(id)
            && self
                .at_start(id)
                .is_some_and(|record| record.get(Attribute::DefaultQOS).is_some())
        {
            let default = self
                .state
                .get(id)
                .and_then(|record| record.get(Attribute::DefaultQOS));
            clear.insert(Attribute::DefaultQOS.into(), None);
            settings.insert(Attribute::DefaultQOS.into(), default.cloned());
        }
        vec![clear, settings]
    }
}

fn settings_of(updates: Vec<Update>) -> Settings {
    updates
        .into_iter()
        .map(|update| (update.key, update.after))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn what_is_referred_to_is_added_first_and_deleted_last() {
        let calls = TestSite::seeded().calls("delete qos workgroup\ndelete user ada\nadd account lab cluster=alpha\nadd account sub parent=lab\nadd user dee account=sub\nadd qos fast\nmodify user dee set QOS=fast\n");
        assert_eq!(
            calls,
            [
                "add qos name=fast",
                "add account name=lab cluster=alpha Parent=root",
                "add account name=sub cluster=alpha Parent=lab",
                "add user name=dee account=sub cluster=alpha QOS=fast",
                "delete user name=ada account=chem",
                "delete qos name=workgroup"
            ]
        );
    }

    #[test]
    fn two_accounts_swap_places_without_a_loop() {
        let calls = TestSite::seeded().calls("modify account science cluster=alpha set GrpJobs=1\nmodify account chem set Parent=root\nmodify account science cluster=alpha set Parent=chem\n");
        assert_eq!(
            calls[..2],
            [
                "modify account where name=chem cluster=alpha set Parent=root",
                "modify account where name=science cluster=alpha set Parent=chem"
            ]
        );
    }

    #[test]
    fn a_new_user_gets_the_default_association_first() {
        let mut site = TestSite::seeded();
        site.0.preserves_user_case = Some(true);
        assert_eq!(
            site.calls("add user Dee account=chem DefaultAccount=physics cluster=alpha"),
            [
                "add user name=Dee account=physics cluster=alpha",
                "add user name=Dee account=chem cluster=alpha"
            ]
        );
    }

    #[test]
    fn a_default_moves_before_its_association_goes() {
        assert_eq!(TestSite::seeded().calls("modify user cy cluster=alpha set DefaultAccount=chem\ndelete user cy account=physics\n"), ["modify user where name=cy cluster=alpha set DefaultAccount=chem", "delete user name=cy account=physics cluster=alpha"]);
    }

    #[test]
    fn each_kind_of_value_has_its_own_call_and_the_limits_go_last() {
        assert_eq!(
            TestSite::seeded()
                .calls("modify account chem set GrpJobs=1 Fairshare=5 Description=Lab"),
            [
                "modify account where name=chem set Description=lab",
                "modify account where name=chem cluster=alpha set Fairshare=5",
                "modify account where name=chem cluster=alpha set GrpJobs=1"
            ]
        );
    }

    #[test]
    fn what_add_cannot_take_follows_it() {
        assert_eq!(
            TestSite::seeded().calls("add cluster gamma MaxJobs=3"),
            [
                "add cluster name=gamma",
                "modify account where name=root cluster=gamma set MaxJobs=3"
            ]
        );
        assert_eq!(
            TestSite::seeded().calls("add qos fast Preempt=normal"),
            [
                "add qos name=fast",
                "modify qos where name=fast set Preempt=normal"
            ]
        );
    }

    #[test]
    fn so_does_what_an_old_add_drops() {
        assert_eq!(
            TestSite::seeded()
                .on_release(20, 11)
                .calls("add qos fast GrpJobs=1 MaxJobsAccruePU=2"),
            [
                "add qos name=fast GrpJobs=1",
                "modify qos where name=fast set MaxJobsAccruePU=2"
            ]
        );
    }

    #[test]
    fn signs_are_sent_alone_and_a_list_is_cleared_before_it_takes_them() {
        const WHERE: &str = "modify user where name=ada account=chem cluster=alpha partition= set";
        let amended = TestSite::seeded().with("alpha/chem/ada", "QOS=+workgroup");
        assert_eq!(
            amended.calls("modify user ada set QOS-=normal"),
            [format!("{WHERE} QOS=-normal")]
        );
        let listed = TestSite::seeded().with("alpha/chem/ada", "QOS=normal DefaultQOS=normal");
        assert_eq!(
            listed.calls("modify user ada set QOS= QOS+=workgroup"),
            [
                format!("{WHERE} QOS= DefaultQOS=-1"),
                format!("{WHERE} QOS=+workgroup DefaultQOS=normal")
            ]
        );
    }

    #[test]
    fn old_releases_get_a_qos_out_of_its_lists_before_it_is_deleted() {
        let site = TestSite::seeded().with("alpha/chem", "QOS=normal,workgroup");
        assert_eq!(
            site.calls("delete qos workgroup"),
            ["delete qos name=workgroup"]
        );
        assert_eq!(
            site.on_release(22, 5).calls("delete qos workgroup"),
            [
                "modify account where name=chem cluster=alpha user= set QOS=normal",
                "delete qos name=workgroup"
            ]
        );
    }

    #[test]
    fn old_releases_get_a_qos_out_of_preempt_lists_too() {
        let site = TestSite::seeded().with("qos/normal", "Preempt=workgroup");
        assert_eq!(
            site.calls("delete qos workgroup"),
            ["delete qos name=workgroup"]
        );
        assert_eq!(
            site.on_release(24, 11).calls("delete qos workgroup"),
            [
                "modify qos where name=normal set Preempt=",
                "delete qos name=workgroup"
            ]
        );
    }
}
