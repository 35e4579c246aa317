//! A user's wckeys. They belong to a cluster, whether the user has an association there or not.

use super::absent;
use super::draft::Draft;
use super::select::{unknown, whole_records};
use crate::finding::{Code, Finding};
use crate::input::{Command, Op};
use crate::model::collation::{KEY_LENGTH, are_twins};
use crate::model::{
    Attribute, Entity, Key, Name, Names, Quirk, Record, RecordId, Selector, Snapshot, Value,
};
use crate::text::{our_command, quoted};

/// Gives the user these wckeys on the cluster. The first new one becomes the default unless there is a default, and a
/// default goes with its wckey.
pub fn set(user: &mut Record, cluster: &Name, wckeys: Names) {
    let (list, default) = keys(cluster);
    let first_new = wckeys.difference(user.members_at(&list)).next();
    let kept = default_of(user, cluster).filter(|it| wckeys.contains(*it));
    user.set(&default, kept.or(first_new).cloned().map(Value::Name));
    user.set(&list, Value::set(wckeys));
}

/// Makes this wckey the default, and adds it if the user lacks it.
pub fn set_default(user: &mut Record, cluster: &Name, wckey: &Name) {
    let (list, default) = keys(cluster);
    user.set(
        &list,
        Value::set(user.members_at(&list) | &[wckey.clone()].into()),
    );
    user.set(&default, Some(Value::Name(wckey.clone())));
}

/// slurmdbd lets nobody change wckeys who may not see them.
pub fn hidden(state: &Snapshot, command: &Command) -> Option<Finding> {
    (state.hides_wckeys && command.attributes().any(Attribute::is_of_wckeys)).then(|| {
        Finding::new(
            Code::SYSTEM_FAILURE,
            "only an operator or an administrator may see or change wckeys",
        )
        .help("leave the wckeys out, or ask one of them")
    })
}

/// Finds a new wckey that would overwrite another of the user's.
pub fn twin(old: &Names, new: &Names) -> Option<Finding> {
    let (wckey, other) = new.difference(old).find_map(|wckey| {
        Some((
            wckey,
            new.iter()
                .find(|other| are_twins(wckey, other, KEY_LENGTH))?,
        ))
    })?;
    Some(super::twins::would_overwrite("wckey", wckey, other))
}

fn keys(cluster: &Name) -> (Key, Key) {
    [Attribute::WCKeys, Attribute::DefaultWCKey]
        .map(|it| Key::on_cluster(it, cluster))
        .into()
}

fn default_of<'a>(user: &'a Record, cluster: &Name) -> Option<&'a Name> {
    user.own.get(&keys(cluster).1)?.name()
}

/// Plays the wckeys of an `add user`. `adds_assocs` tells whether the line also creates an association.
pub fn add(draft: &mut Draft, command: &Command, users: &[RecordId], adds_assocs: bool) {
    let typed: Names = command
        .op_for(Attribute::WCKeys)
        .into_iter()
        .flat_map(Op::given)
        .cloned()
        .collect();
    let typed_default = command.name_for(Attribute::DefaultWCKey);
    let Some(first) = typed_default
        .cloned()
        .or(command.spellings.first_of(&typed))
    else {
        return;
    };
    for cluster in draft
        .state
        .named_or_all_clusters(&command.selector.clusters)
    {
        for id in users {
            let Some(user) = draft.get_mut(id) else {
                continue;
            };
            let was = user.clone();
            let (list, _) = keys(&cluster);
            let had = was.members_at(&list);
            set(user, &cluster, had | &typed);
            if typed_default.is_some()
                || default_of(&was, &cluster).is_none() && !had.contains(&first)
            {
                set_default(user, &cluster, &first);
            }
            // Some releases take the default from a user who has one, or stop at an association that exists.
            let is_misread = !had.is_empty() && (typed_default.is_none() || had.contains(&first))
                || !adds_assocs && (typed.is_empty() || !command.selector.accounts.is_empty());
            let (is_changed, fault) = (*user != was, twin(had, user.members_at(&list)));
            draft.result.line.needs_repair |= is_changed && is_misread;
            draft.result.findings.extend(fault);
        }
    }
}

pub fn choose_default(draft: &mut Draft, command: &Command, hits: &[RecordId]) {
    let Some(wckey) = command.name_for(Attribute::DefaultWCKey) else {
        return;
    };
    let users: Names = hits.iter().map(|hit| hit.name().clone()).collect();
    for user in users {
        let id = RecordId::User(user.clone());
        let has_it = |cluster: &Name| {
            draft
                .get(&id)
                .is_some_and(|it| it.members_at(&keys(cluster).0).contains(wckey))
        };
        let (with, without): (Vec<Name>, Vec<Name>) = draft
            .state
            .named_or_all_clusters(&command.selector.clusters)
            .into_iter()
            .partition(has_it);
        let is_meant = |cluster: &&Name| {
            with.is_empty()
                || !command.selector.clusters.is_empty()
                || draft.state.of_user(&user).any(|it| it.cluster == **cluster)
        };
        if let Some(cluster) = without.iter().find(is_meant) {
            let add = our_command([
                "add",
                "user",
                &user,
                &format!("cluster={cluster}"),
                &format!("WCKeys={wckey}"),
            ]);
            let why = format!(
                "user {user} has no wckey {} on cluster {cluster}",
                quoted(wckey)
            );
            return draft
                .report(Finding::new(Code::NO_MATCH, why).help(format!("add it first: {add}")));
        }
        draft.result.line.needs_repair |= !without.is_empty();
        for cluster in &with {
            if let Some(record) = draft.get_mut(&id) {
                set_default(record, cluster, wckey);
            }
        }
    }
}

pub fn delete(draft: &mut Draft, command: &Command) {
    let (state, selector) = (draft.state, &command.selector);
    let Some(Op::Edit(edit)) = command.op_for(Attribute::WCKeys) else {
        return;
    };
    let mut has_hits = false;
    for id in whole_records(
        state,
        &Selector::named(Entity::User, selector.names.clone()),
    ) {
        for cluster in state.named_or_all_clusters(&selector.clusters) {
            let had = state.get(&id).map(|it| it.members_at(&keys(&cluster).0));
            if let Some(had) = had.filter(|had| !had.is_disjoint(&edit.removed))
                && let Some(user) = draft.get_mut(&id)
            {
                set(user, &cluster, had - &edit.removed);
                has_hits = true;
            }
        }
    }
    draft.result.line.needs_repair |=
        selector.clusters.is_empty() && state.has(Quirk::NeedsClusterToDeleteWcKeys);
    let mut faults = Vec::from_iter(unknown(state, Entity::User, &selector.names));
    faults.extend(unknown(state, Entity::Cluster, &selector.clusters));
    if !has_hits {
        let why = format!("no such user has the wckey {}", Name::join(&edit.removed));
        faults = vec![Finding::new(Code::NO_MATCH, why).help("sacctmgr show wckey lists them")];
    }
    absent::report(draft, command, faults, has_hits);
}

/// The wckeys on a deleted cluster go with it.
pub fn leave_cluster(draft: &mut Draft, cluster: &Name) {
    let (list, _) = keys(cluster);
    for (id, _) in draft
        .state
        .records()
        .filter(|(_, it)| it.own.contains_key(&list))
    {
        if let Some(user) = draft.get_mut(id) {
            set(user, cluster, Names::new());
        }
    }
}
