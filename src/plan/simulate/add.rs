use super::assign::{assign, holder, missing_account};
use super::defaults::new_record;
use super::draft::Draft;
use super::select::unknown_names;
use super::{absent, existing, twins, wckeys};
use crate::finding::{Code, Finding};
use crate::input::Command;
use crate::model::{
    AssocId, Attribute, Entity, Key, Name, Quirk, Record, RecordId, Selector, Value,
};
use crate::plan::tolerance::RequestKind;
use crate::text::quoted;

pub fn add(draft: &mut Draft, command: &Command) {
    let entity = command.selector.entity;
    let root = Name::root();
    let parent =
        (entity == Entity::Account).then(|| command.name_for(Attribute::Parent).unwrap_or(&root));
    let names: Vec<Name> = match entity {
        Entity::User => (command.selector.names.iter())
            .map(|user| twins::user_as_stored(draft, command, user))
            .collect(),
        _ => command.selector.names.clone(),
    };
    let ids = named_records(draft, command, &names, parent);
    let (mut existing, mut new): (Vec<RecordId>, Vec<RecordId>) =
        ids.into_iter().partition(|id| draft.contains(id));
    for id in &new {
        draft.result.findings.extend(signed_qos(id));
        create(draft, id, parent);
    }
    let users = Vec::from_iter(names.into_iter().map(RecordId::User));
    let adds_assocs = !new.is_empty();
    if command.lacks_account() {
        (existing, new) = users.iter().cloned().partition(|id| draft.contains(id));
        new.iter()
            .for_each(|id| draft.insert(id.clone(), Record::default()));
    }
    for assignment in command
        .assignments
        .iter()
        .filter(|it| !it.key.attribute.is_of_wckeys())
    {
        let is_default = assignment.key.attribute == Attribute::DefaultAccount;
        let mut hits = new.clone();
        hits.retain(|id| {
            let is_new = holder(id, &assignment.key)
                .is_none_or(|(holder, _)| !draft.state.contains(&holder));
            existing::is_for(id, assignment) && (is_new || is_default)
        });
        assign(draft, &hits, assignment);
    }
    existing::complete(draft, command, &existing, &new);
    wckeys::add(draft, command, &users, adds_assocs);
    if entity == Entity::Cluster && !draft.state.has(Quirk::LeavesDefaultQosUnlisted) {
        new.iter()
            .for_each(|root| list_the_default_qos(draft, root));
    }
    draft.result.add_words.clone_from(&command.passed_on);
}

/// sacctmgr drops a leading sign wherever it looks a QOS up.
fn signed_qos(id: &RecordId) -> Option<Finding> {
    (id.is_qos() && id.name().starts_with(['+', '-'])).then(|| {
        let name = quoted(id.name());
        let why = format!("a QOS named {name} could be neither granted nor deleted by its name");
        Finding::new(Code::BAD_NAME, why).help("leave the sign out; to grant a QOS, set QOS+=NAME")
    })
}

/// slurmdbd puts the default QOS of a new cluster into its list.
fn list_the_default_qos(draft: &mut Draft, root: &RecordId) {
    if let Some(record) = draft.get_mut(root)
        && let Some(default) = record.name(Attribute::DefaultQOS)
    {
        let mut list = record.members(Attribute::QOS).clone();
        list.insert(default.clone());
        record.set(&Attribute::QOS.into(), Value::set(list));
    }
}

/// Creates a QOS or an association, and all that comes with it. `parent` is the parent of an account.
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
    if let Some(assoc) = id
        .assoc()
        .filter(|assoc| assoc.is_user() && gets_a_default(draft, assoc))
    {
        make_default_if_first(draft, assoc);
    }
}

/// With AllowNoDefAcct, only a new user may get a default unasked. An undo brings back the old default itself.
fn gets_a_default(draft: &Draft, assoc: &AssocId) -> bool {
    let state = draft.state;
    !state.allows_no_default
        || draft.kind != RequestKind::Undo
            && !state.contains(&assoc.owner())
            && !state.has(Quirk::GivesNewUsersNoDefault)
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

/// The QOS or associations that the command names, whether they exist or not.
fn named_records(
    draft: &mut Draft,
    command: &Command,
    names: &[Name],
    parent: Option<&Name>,
) -> Vec<RecordId> {
    let entity = &command.selector.entity;
    let above = match entity {
        Entity::Qos => return names.iter().cloned().map(RecordId::Qos).collect(),
        Entity::Cluster => {
            return names
                .iter()
                .map(|name| AssocId::root(name).into())
                .collect();
        }
        Entity::Account => accounts_above(draft, command, parent),
        Entity::User if command.lacks_account() => {
            let faults = unknown_names(draft.state, &command.selector);
            draft.result.findings.extend(faults);
            return Vec::new();
        }
        Entity::User => accounts_above(draft, command, command.name_for(Attribute::DefaultAccount)),
    };
    let mut partitions = command.selector.partitions.clone();
    if partitions.is_empty() {
        partitions.push(Name::default());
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

/// The associations of the accounts to add to, on each named cluster or, if none is named, wherever they are. `also` is
/// a parent or a default account.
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
    let clusters = state.named_or_all_clusters(&selector.clusters);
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
    draft.result.line.needs_repair |=
        selector.entity == Entity::Account && found.len() < clusters.len();
    let lacks_default =
        also.filter(|also| !found.is_empty() && found.iter().all(|it| it.account != **also));
    if let Some(account) = lacks_default {
        faults.extend(
            faults
                .is_empty()
                .then(|| missing_account(account, &found[0].cluster)),
        );
        draft.result.findings.extend(faults);
    } else {
        faults.extend((faults.is_empty() && found.is_empty()).then(|| {
            let why = format!(
                "no cluster has the account {}",
                Name::join(&conditions.accounts)
            );
            Finding::new(Code::NO_MATCH, why).help("add it first")
        }));
        absent::report(draft, command, faults, !found.is_empty());
    }
    found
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
    fn a_user_who_exists_gets_a_typed_value_or_it_is_refused() {
        const LINE: &str = "add user ada account=physics cluster=alpha AdminLevel=Operator";
        assert_eq!(
            TestSite::seeded().after(LINE).own("user/ada"),
            "AdminLevel=Operator DefaultAccount=alpha=chem"
        );
        assert_eq!(
            TestSite::seeded()
                .after("modify user ada set AdminLevel=Admin")
                .findings(LINE),
            ["already-exists: user ada exists, and add would leave its AdminLevel as it is"]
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
                .contains("at most 60000")
        );
    }
}
