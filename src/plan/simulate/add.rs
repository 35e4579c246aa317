//! `add`.

use super::assign::{assign, holder, missing_account};
use super::defaults::new_record;
use super::draft::Draft;
use crate::finding::{Code, Finding, Fix};
use crate::input::{Assignment, Command, Op};
use crate::model::{
    AssocId, Attribute, Entity, Key, Name, RecordId, Selector, Settings, Snapshot, Value,
};
use crate::plan::call::{Call, Operation};
use crate::plan::select::unknown_names;
use crate::text::shell_line;

/// Associations that one `add`, and a whole batch, may create.
pub const MAX_CREATED: usize = 500_000;

pub fn add(draft: &mut Draft, command: &Command, is_in_batch: bool) {
    let entity = command.selector.entity;
    let root = Name::root();
    let parent =
        (entity == Entity::Account).then(|| command.name_for(Attribute::Parent).unwrap_or(&root));
    let ids = match named_records(command, parent, draft.state) {
        Ok(ids) => ids,
        Err(faults) => return draft.step.findings.extend(faults),
    };
    let (existing, new): (Vec<RecordId>, Vec<RecordId>) =
        ids.into_iter().partition(|id| draft.contains(id));
    if let Some(fault) = limits_left_unset(command, &existing, &new, draft.state, is_in_batch) {
        return draft.report(fault);
    }
    for id in &new {
        create(draft, id, parent);
    }
    for assignment in &command.assignments {
        let hits = takers(draft, &new, assignment);
        assign(draft, &hits, assignment);
    }
    if !command.other_words.is_empty() {
        draft.step.unchecked = Some(
            format!(
                "{} on the new {}",
                shell_line(&command.other_words),
                entity.noun()
            )
            .into(),
        );
    }
    draft.step.add_words.clone_from(&command.passed_on);
    match existing.first() {
        // A user who exists can still get a wckey.
        Some(_) if entity == Entity::User && !command.passed_on.is_empty() => {
            let operation = Operation::Add {
                selector: command.selector.clone(),
                settings: Settings::new(),
            };
            draft.step.call_after = Some(Call::new(operation).passing_on(&command.passed_on));
        }
        Some(first) if new.is_empty() => draft.report(Finding::new(
            Code::Skipped,
            format!("{first} exists already"),
        )),
        _ => {}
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
            let record = new_record(&id, parent, draft.state);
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
            Some((owner, key)) if draft.state.contains(&owner) => {
                draft.report(Finding::new(
                    Code::Skipped,
                    format!("{owner} exists, so add leaves its {key} as it is"),
                ));
            }
            _ => takers.push(id.clone()),
        }
    }
    takers
}

/// The QOS or associations that the command names, whether they exist or not.
fn named_records(
    command: &Command,
    parent: Option<&Name>,
    state: &Snapshot,
) -> Result<Vec<RecordId>, Vec<Finding>> {
    let Selector {
        entity,
        names,
        clusters,
        ..
    } = &command.selector;
    let mut accounts = command.selector.accounts.clone();
    match entity {
        Entity::Qos => return Ok(names.iter().cloned().map(RecordId::Qos).collect()),
        Entity::Cluster => {
            return Ok(names
                .iter()
                .map(|name| AssocId::root(name).into())
                .collect());
        }
        Entity::Account => accounts.extend(parent.cloned()),
        Entity::User => {
            let default = command.name_for(Attribute::DefaultAccount);
            accounts.extend(
                default
                    .filter(|default| !accounts.contains(default))
                    .cloned(),
            );
        }
    }
    let above = existing_accounts(&accounts, clusters, state)?;
    let mut partitions = command.selector.partitions.clone();
    if partitions.is_empty() {
        partitions.push(Name::default());
    }
    if above
        .len()
        .saturating_mul(names.len())
        .saturating_mul(partitions.len())
        > MAX_CREATED
    {
        let why = format!("one add creates at most {MAX_CREATED} associations");
        return Err(vec![Finding::new(Code::BadName, why).help("split it")]);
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
    Ok(ids)
}

/// The associations of these accounts: on each named cluster or, with none, wherever they are.
fn existing_accounts(
    accounts: &[Name],
    clusters: &[Name],
    state: &Snapshot,
) -> Result<Vec<AssocId>, Vec<Finding>> {
    let conditions = Selector {
        accounts: accounts.to_vec(),
        clusters: clusters.to_vec(),
        ..Selector::default()
    };
    let mut faults = unknown_names(state, &conditions);
    if !faults.is_empty() {
        return Err(faults);
    }
    let mut found = Vec::new();
    for cluster in if clusters.is_empty() {
        state.clusters()
    } else {
        conditions.clusters
    } {
        for account in accounts {
            let assoc = AssocId::of_account(&cluster, account);
            if state.contains(&assoc.clone().into()) {
                found.push(assoc);
            } else if !clusters.is_empty() {
                faults.push(missing_account(account, &cluster));
            }
        }
    }
    if faults.is_empty() {
        Ok(found)
    } else {
        Err(faults)
    }
}

/// sacctmgr leaves a record that exists as it is, and may still exit 0.
fn limits_left_unset(
    command: &Command,
    existing: &[RecordId],
    new: &[RecordId],
    state: &Snapshot,
    is_in_batch: bool,
) -> Option<Finding> {
    let limits: Settings = (command.assignments.iter())
        .filter(|assignment| assignment.key.is_limit())
        .map(|assignment| match &assignment.op {
            Op::Set(value) => (assignment.key.clone(), Some(value.clone())),
            _ => (assignment.key.clone(), None),
        })
        .collect();
    if limits.is_empty() {
        return None;
    }
    // A batch must run twice, so there a record that is just as the line wants it is no fault.
    let first = existing
        .iter()
        .find(|id| !(is_in_batch && has_all(state, id, &limits)))?;
    let finding = Finding::new(
        Code::AlreadyExists,
        format!("{first} exists, and add would leave its limits as they are"),
    );
    Some(
        if existing.len() == 1 && new.is_empty() && command.other_words.is_empty() {
            finding.fix(Fix::Set(first.clone(), limits))
        } else {
            finding.help("use modify for the records that exist")
        },
    )
}

fn has_all(state: &Snapshot, id: &RecordId, settings: &Settings) -> bool {
    state.get(id).is_some_and(|record| {
        settings
            .iter()
            .all(|(key, value)| record.holds(key, value.as_ref()))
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
