//! `add`.

use super::absent;
use super::assign::{assign, holder, missing_account};
use super::defaults::new_record;
use super::draft::{Draft, Unset};
use crate::finding::{Code, Finding, Fix};
use crate::input::{Assignment, Command, MAX_RECORDS, Op};
use crate::model::{
    AssocId, Attribute, Entity, Key, Name, RecordId, Release, Selector, Settings, Snapshot, Value,
};
use crate::plan::call::{Call, Operation};
use crate::plan::manner::Manner;
use crate::plan::select::unknown_names;
use crate::text::{quoted, shell_line};

pub fn add(draft: &mut Draft, command: &Command) {
    draft.is_adding = true;
    let entity = command.selector.entity;
    let root = Name::root();
    let parent =
        (entity == Entity::Account).then(|| command.name_for(Attribute::Parent).unwrap_or(&root));
    let ids = named_records(draft, command, parent);
    let (existing, new): (Vec<RecordId>, Vec<RecordId>) =
        ids.into_iter().partition(|id| draft.contains(id));
    judge_existing(draft, command, &existing, &new);
    for id in &new {
        draft.step.findings.extend(signed_qos(id));
        create(draft, id, parent);
    }
    for assignment in &command.assignments {
        let hits = takers(draft, &new, assignment);
        assign(draft, &hits, assignment);
    }
    if entity == Entity::Cluster && !draft.state.is_before(Release(23, 11)) {
        new.iter()
            .for_each(|root| list_the_default_qos(draft, root));
    }
    draft.step.add_words.clone_from(&command.passed_on);
    // A user who exists can still get a wckey.
    if !existing.is_empty() && entity == Entity::User && !command.passed_on.is_empty() {
        let operation = Operation::Add {
            selector: command.selector.clone(),
            settings: Settings::new(),
        };
        let told = format!(
            "{} on user {}",
            shell_line(&command.passed_on),
            command.selector.brief()
        );
        draft.step.call_after = Some(
            Call::new(operation)
                .passing_on(&command.passed_on)
                .told_as(told),
        );
    }
}

/// sacctmgr drops a leading sign wherever it looks a QOS up.
fn signed_qos(id: &RecordId) -> Option<Finding> {
    (id.is_qos() && id.name().starts_with(['+', '-'])).then(|| {
        let name = quoted(id.name());
        let why = format!("a QOS named {name} could be neither granted nor deleted by its name");
        Finding::new(Code::BadName, why).help("leave the sign out; to grant a QOS, set QOS+=NAME")
    })
}

/// As slurmdbd does for a new cluster.
fn list_the_default_qos(draft: &mut Draft, root: &RecordId) {
    if let Some(record) = draft.get_mut(root)
        && let Some(default) = record.name(Attribute::DefaultQOS)
    {
        let mut list = record.members(Attribute::QOS).clone();
        list.insert(default.clone());
        record.set(&Attribute::QOS.into(), Value::set(list));
    }
}

/// A QOS or an association, and all that comes with it. `parent` is that of an account.
pub fn create(draft: &mut Draft, id: &RecordId, parent: Option<&Name>) {
    let mut ids = vec![id.clone()];
    match id.assoc() {
        None => {}
        Some(assoc) if assoc.is_root() => {
            let of_root_user = assoc.with_user(&Name::root());
            make_default_if_first(draft, &of_root_user);
            ids.extend([
                RecordId::Cluster(assoc.cluster.clone()),
                of_root_user.into(),
            ]);
        }
        Some(assoc) => ids.push(assoc.owner()),
    }
    for id in ids {
        if !draft.contains(&id) {
            let mut record = new_record(&id, parent, draft.state);
            record.lacks_default_mark = id
                .assoc()
                .is_some_and(|assoc| draft.state.is_default(assoc));
            draft.insert(id, record);
        }
    }
    if let Some(assoc) = id.assoc().filter(|assoc| assoc.is_user()) {
        make_default_if_first(draft, assoc);
    }
}

/// A user's first account on a cluster becomes the default there.
fn make_default_if_first(draft: &mut Draft, assoc: &AssocId) {
    let is_first = draft
        .state
        .of_user(&assoc.user)
        .all(|other| other.cluster != assoc.cluster);
    if is_first && let Some(user) = draft.get_mut(&assoc.owner()) {
        let key = Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster);
        user.own
            .entry(key)
            .or_insert_with(|| Value::Name(assoc.account.clone()));
    }
}

/// The new records through which sacctmgr stores the assignment. Of a user or account that
/// exists, it changes only the default account, and only to a new association.
fn takers(draft: &mut Draft, new: &[RecordId], assignment: &Assignment) -> Vec<RecordId> {
    if let (Attribute::DefaultAccount, Op::Set(Value::Name(account))) =
        (assignment.key.attribute, &assignment.op)
    {
        return new
            .iter()
            .filter(|id| id.assoc().is_some_and(|assoc| assoc.account == *account))
            .cloned()
            .collect();
    }
    let mut takers = Vec::new();
    for id in new {
        match holder(id, &assignment.key) {
            Some((owner, key)) if draft.state.contains(&owner) => draft
                .step
                .findings
                .extend(left_as_it_is(draft.state, &owner, &key, &assignment.op)),
            _ => takers.push(id.clone()),
        }
    }
    takers
}

/// The QOS or associations that the command names, whether they exist or not.
fn named_records(draft: &mut Draft, command: &Command, parent: Option<&Name>) -> Vec<RecordId> {
    let Selector { entity, names, .. } = &command.selector;
    let above = match entity {
        Entity::Qos => return names.iter().cloned().map(RecordId::Qos).collect(),
        Entity::Cluster => {
            return names
                .iter()
                .map(|name| AssocId::root(name).into())
                .collect();
        }
        Entity::Account => accounts_above(draft, command, parent),
        Entity::User => accounts_above(draft, command, command.name_for(Attribute::DefaultAccount)),
    };
    let mut partitions = command.selector.partitions.clone();
    if partitions.is_empty() {
        partitions.push(Name::default());
    }
    if above
        .len()
        .saturating_mul(names.len())
        .saturating_mul(partitions.len())
        > MAX_RECORDS
    {
        let why = format!("one add creates at most {MAX_RECORDS} associations");
        draft.report(Finding::new(Code::BadName, why).help("split it"));
        return Vec::new();
    }
    let mut ids = Vec::new();
    for account in &above {
        for name in names {
            if *entity == Entity::Account {
                ids.push(AssocId::of_account(&account.cluster, name).into());
            } else {
                let plain = account.with_user(name);
                ids.extend(
                    partitions
                        .iter()
                        .map(|partition| RecordId::from(plain.with_partition(partition))),
                );
            }
        }
    }
    ids
}

/// The associations of the accounts to add to, on each named cluster or, with none, wherever they
/// are. `also` is a parent or a default account.
fn accounts_above(draft: &mut Draft, command: &Command, also: Option<&Name>) -> Vec<AssocId> {
    let (state, selector) = (draft.state, &command.selector);
    let mut accounts = selector.accounts.clone();
    accounts.extend(also.filter(|also| !accounts.contains(also)).cloned());
    let conditions = Selector {
        accounts,
        clusters: selector.clusters.clone(),
        ..Selector::default()
    };
    let mut faults = unknown_names(state, &conditions);
    let are_known = faults.is_empty();
    let clusters = if conditions.clusters.is_empty() {
        state.clusters()
    } else {
        conditions.clusters
    };
    let mut found = Vec::new();
    for cluster in &clusters {
        for account in &conditions.accounts {
            let assoc = AssocId::of_account(cluster, account);
            if state.contains(&assoc.clone().into()) {
                found.push(assoc);
            } else if are_known && !selector.clusters.is_empty() {
                faults.push(missing_account(account, cluster));
            }
        }
    }
    // 26.05 adds no account at all if its parent is missing on one cluster.
    draft.step.needs_repair |= selector.entity == Entity::Account && found.len() < clusters.len();
    let lacks_default =
        also.filter(|also| !found.is_empty() && found.iter().all(|it| it.account != **also));
    if let Some(account) = lacks_default {
        faults.extend(
            faults
                .is_empty()
                .then(|| missing_account(account, &found[0].cluster)),
        );
        draft.step.findings.extend(faults);
    } else {
        faults.extend((faults.is_empty() && found.is_empty()).then(|| {
            let why = format!(
                "no cluster has the account {}",
                Name::join(&conditions.accounts)
            );
            Finding::new(Code::NoMatch, why).help("add it first")
        }));
        absent::report(draft, command, faults, !found.is_empty());
    }
    found
}

/// sacctmgr leaves a record that exists as it is, and may still exit 0.
fn judge_existing(draft: &mut Draft, command: &Command, existing: &[RecordId], new: &[RecordId]) {
    let Some(first) = existing.first() else {
        return;
    };
    let state = draft.state;
    let (limits, others): (Vec<&Assignment>, Vec<&Assignment>) =
        command.assignments.iter().partition(|it| it.key.is_limit());
    // A batch must run twice, and so must a portal's call. There a record that is just as the line
    // wants it is no fault.
    let may_repeat = draft.manner != Manner::Alone;
    let unset: Vec<(RecordId, Key)> = (existing.iter())
        .flat_map(|id| limits.iter().map(move |limit| (id, limit)))
        .filter(|(id, limit)| !may_repeat || differs(state, id, &limit.key, &limit.op))
        .map(|(id, limit)| (id.clone(), limit.key.clone()))
        .collect();
    if let Some((id, _)) = unset.first() {
        let fault = Finding::new(
            Code::AlreadyExists,
            format!("{id} exists, and add would leave its limits as they are"),
        );
        let fault = match existing.len() == 1 && new.is_empty() && others.is_empty() {
            true => fault.fix(Fix::Set(
                id.clone(),
                limits
                    .iter()
                    .map(|it| (it.key.clone(), value_of(&it.op)))
                    .collect(),
            )),
            false => fault.help("use modify for the records that exist"),
        };
        draft.step.unset = Some(Unset {
            limits: unset,
            fault,
        });
        return;
    }
    let left = existing.iter().find_map(|id| {
        others
            .iter()
            .find_map(|it| left_as_it_is(state, id, &it.key, &it.op))
    });
    let note = new
        .is_empty()
        .then(|| Finding::new(Code::Skipped, format!("{first} exists already")));
    draft.step.findings.extend(left.or(note));
}

/// As a new record would get it.
fn value_of(op: &Op) -> Option<Value> {
    match op {
        Op::Set(value) => Some(value.clone()),
        Op::Edit(edit) => Value::set(edit.start.clone()?),
        Op::Clear | Op::Raise(_) | Op::Lower(_) => None,
    }
}

fn differs(state: &Snapshot, id: &RecordId, key: &Key, op: &Op) -> bool {
    let is_relative = matches!(op, Op::Edit(edit) if edit.start.is_none());
    key.attribute.is_on(id.kind())
        && !is_relative
        && state
            .get(id)
            .is_some_and(|record| !record.holds(key, value_of(op).as_ref()))
}

fn left_as_it_is(state: &Snapshot, id: &RecordId, key: &Key, op: &Op) -> Option<Finding> {
    differs(state, id, key, op).then(|| {
        let why = format!("{id} exists, so add leaves its {key} as it is");
        Finding::new(Code::Skipped, why)
            .help("use modify to change it")
            .into_warning(Code::Skipped)
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_user_comes_with_a_record_and_a_default_on_each_cluster() {
        let site = TestSite::seeded()
            .after("add user dee account=physics,chem MaxJobs=2 AdminLevel=Operator");
        assert_eq!(
            site.own("user/dee"),
            "AdminLevel=Operator DefaultAccount=alpha=physics,beta=physics"
        );
        assert_eq!(
            [site.own("alpha/chem/dee"), site.own("beta/physics/dee")],
            ["MaxJobs=2"; 2]
        );
        assert!(!site.has("beta/chem/dee"));
    }

    #[test]
    fn the_default_account_is_added_too() {
        let site = TestSite::seeded()
            .after("add user dee account=chem DefaultAccount=physics cluster=alpha");
        assert!(site.has("alpha/chem/dee") && site.has("alpha/physics/dee"));
        assert_eq!(site.own("user/dee"), "DefaultAccount=alpha=physics");
    }

    #[test]
    fn a_user_who_exists_keeps_the_own_values() {
        const LINE: &str = "add user ada account=physics cluster=alpha AdminLevel=Operator";
        assert_eq!(
            TestSite::seeded().after(LINE).own("user/ada"),
            "DefaultAccount=alpha=chem"
        );
        assert_eq!(
            TestSite::seeded().findings(LINE),
            ["skipped: user ada exists, so add leaves its AdminLevel as it is"]
        );
    }

    #[test]
    fn slurm_fills_in_an_account_and_a_cluster() {
        let site = TestSite::seeded()
            .after("add account lab parent=chem\nadd account top\nadd cluster gamma MaxJobs=3\n");
        assert_eq!(
            [site.own("account/lab"), site.own("account/top")],
            [
                "Description=lab Organization=chem",
                "Description=top Organization=top"
            ]
        );
        assert_eq!(site.own("gamma/root"), "MaxJobs=3 QOS=normal");
        assert!(site.has("gamma/root/root") && site.own("user/root").contains("gamma=root"));
    }

    #[test]
    fn limits_on_a_record_that_exists_are_refused_unless_a_batch_finds_them_there() {
        const LINE: &str = "add qos gpu_normal MaxTRESPU=gres/gpu=4";
        assert!(TestSite::seeded().findings(LINE)[0].starts_with("already-exists"));
        assert!(TestSite::seeded().findings(&format!("{LINE}\n"))[0].starts_with("skipped"));
        assert!(
            TestSite::seeded().findings(&format!("{LINE}0\n"))[0].starts_with("already-exists")
        );
    }

    #[test]
    fn a_batch_that_changes_what_it_adds_can_run_twice() {
        const ADD: &str = "add user nn account=chem MaxJobs=1 MaxTRES=cpu=4\n";
        let batch = format!("{ADD}modify user nn set MaxJobs=2\n");
        assert!(TestSite::seeded().after(&batch).calls(&batch).is_empty());
        // The second run would count from another value.
        let batch = format!("{ADD}modify user nn set MaxTRES=cpu+=2\n");
        assert!(
            TestSite::seeded()
                .after(&batch)
                .findings(&batch)
                .concat()
                .contains("already-exists")
        );
    }

    #[test]
    fn a_named_cluster_must_have_the_account() {
        assert_eq!(
            TestSite::seeded().findings("add user dee account=chem cluster=beta"),
            ["no-match: cluster beta has no account 'chem'"]
        );
    }

    #[test]
    fn too_many_associations_are_refused() {
        assert!(
            TestSite::seeded().findings("add user u[1-199999] account=physics,chem")[0]
                .contains("at most 500000")
        );
    }
}
