//! Which records a selector hits.

use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::model::{AssocId, Name, RecordId, Snapshot};
use crate::request::{Entity, Filter, Selector};
use crate::text::{nearest, quoted, some_of};

/// The records, and an error for each kind of name that matches none.
pub fn select(snapshot: &Snapshot, selector: &Selector) -> (Vec<RecordId>, Vec<Finding>) {
    let ids = hits(snapshot, selector);
    let unmatched = |names: &[Name], name_of: fn(&RecordId) -> Option<&Name>| -> Vec<Name> {
        let matched: HashSet<&Name> = ids.iter().filter_map(name_of).collect();
        names
            .iter()
            .filter(|name| !matched.contains(name))
            .cloned()
            .collect()
    };
    let mut faults = unknown_places(snapshot, selector);
    if faults.is_empty() {
        let name_of: fn(&RecordId) -> Option<&Name> = match selector.entity {
            Entity::Cluster => |id| Some(&id.assoc()?.cluster),
            _ => |id| Some(id.name()),
        };
        let names = unmatched(&selector.names, name_of);
        let partitions = unmatched(&selector.partitions, |id| Some(&id.assoc()?.partition));
        if !names.is_empty() || ids.is_empty() {
            faults.push(no_match(snapshot, selector, &names));
        } else if !partitions.is_empty() {
            faults.push(no_match(
                snapshot,
                &Selector {
                    partitions,
                    ..selector.clone()
                },
                &selector.names,
            ));
        }
    }
    (ids, faults)
}

pub fn hits(snapshot: &Snapshot, selector: &Selector) -> Vec<RecordId> {
    let clusters = if selector.clusters.is_empty() {
        snapshot.clusters()
    } else {
        selector.clusters.clone()
    };
    let in_clusters = |names: &[Name]| -> Vec<AssocId> {
        clusters
            .iter()
            .flat_map(|cluster| names.iter().map(|name| AssocId::of_account(cluster, name)))
            .collect()
    };
    let everything = || snapshot.assocs_from(AssocId::default()).cloned();
    let (names, accounts) = (&selector.names, &selector.accounts);
    let candidates: Vec<AssocId> = match selector.entity {
        Entity::Qos => {
            let named = |id: &&RecordId| names.is_empty() || names.contains(id.name());
            return snapshot
                .all_qos()
                .map(|(id, _)| id)
                .filter(named)
                .filter(|id| passes_filters(snapshot, selector, id))
                .cloned()
                .collect();
        }
        Entity::Cluster => (if names.is_empty() { &clusters } else { names })
            .iter()
            .map(AssocId::root)
            .collect(),
        Entity::Account if names.is_empty() => {
            everything().filter(|assoc| !assoc.is_user()).collect()
        }
        Entity::Account => in_clusters(names),
        Entity::User if !names.is_empty() => {
            let accounts: HashSet<&Name> = accounts.iter().collect();
            let of_users = names.iter().flat_map(|name| snapshot.of_user(name));
            of_users
                .filter(|assoc| accounts.is_empty() || accounts.contains(&assoc.account))
                .cloned()
                .collect()
        }
        Entity::User if accounts.is_empty() => everything().filter(AssocId::is_user).collect(),
        Entity::User => {
            let accounts = in_clusters(accounts);
            accounts
                .iter()
                .flat_map(|at| snapshot.in_account(&at.cluster, &at.account))
                .filter(|assoc| assoc.is_user())
                .cloned()
                .collect()
        }
    };
    let mut ids: Vec<RecordId> = candidates
        .into_iter()
        .filter(|assoc| {
            clusters.contains(&assoc.cluster)
                && (selector.partitions.is_empty()
                    || selector.partitions.contains(&assoc.partition))
        })
        .map(RecordId::from)
        .filter(|id| passes_filters(snapshot, selector, id))
        .collect();
    ids.sort();
    ids
}

fn passes_filters(snapshot: &Snapshot, selector: &Selector, id: &RecordId) -> bool {
    let Some(record) = snapshot.get(id).filter(|record| !record.hidden) else {
        return false;
    };
    selector.filters.iter().all(|(filter, values)| {
        values.iter().any(|value| match filter {
            Filter::Id => value.parse() == Ok(record.number),
            Filter::Parent => record.parent.as_ref() == Some(value),
            Filter::Qos => snapshot.allowed_qos(id).contains(&**value),
            Filter::DefaultQos => record.other("DefaultQOS") == &**value,
            Filter::Description => record.other("Description") == &**value,
            Filter::PreemptMode => record.other("PreemptMode") == &**value,
        })
    })
}

/// Clusters, accounts and QOS in the conditions that the site does not have at all.
pub fn unknown_places(snapshot: &Snapshot, selector: &Selector) -> Vec<Finding> {
    let clusters = snapshot.clusters();
    let is_account = |name: &Name| {
        clusters
            .iter()
            .any(|cluster| snapshot.in_account(cluster, name).next().is_some())
    };
    let mut faults = Vec::new();
    let mut check = |noun: &str, names: &[Name], exists: &dyn Fn(&Name) -> bool| {
        let unknown: Vec<String> = names
            .iter()
            .filter(|name| !exists(name))
            .map(|name| quoted(name))
            .collect();
        if !unknown.is_empty() {
            let finding = Finding::new(
                Code::NoMatch,
                format!("there is no {noun} {}", some_of(unknown, 8)),
            );
            faults.push(finding.help(spelling_help(snapshot, noun)));
        }
    };
    check("cluster", &selector.clusters, &|name| {
        clusters.contains(name)
    });
    check("account", &selector.accounts, &is_account);
    for (filter, names) in &selector.filters {
        match filter {
            Filter::Parent => check("account", names, &is_account),
            Filter::Qos | Filter::DefaultQos => {
                check("QOS", names, &|name| snapshot.qos(name).is_some())
            }
            _ => {}
        }
    }
    faults
}

fn spelling_help(snapshot: &Snapshot, noun: &str) -> String {
    let hidden = if snapshot.private {
        "; PrivateData may also hide it from you"
    } else {
        ""
    };
    format!(
        "check the spelling with sacctmgr show {}{hidden}",
        noun.to_lowercase().replace("user", "assoc")
    )
}

fn no_match(snapshot: &Snapshot, selector: &Selector, names: &[Name]) -> Finding {
    let noun = selector.entity.noun();
    let conditions = Selector {
        names: Vec::new(),
        ..selector.clone()
    }
    .words()
    .join(" ");
    let listed = some_of(names.iter().map(|name| quoted(name)), 8);
    let message = match (names.is_empty(), conditions.is_empty()) {
        (true, _) => format!("no {noun} matches {conditions}"),
        (false, true) => format!("there is no {noun} {listed}"),
        (false, false) => format!("no {noun} {listed} matches {conditions}"),
    };
    let first = names.first().cloned().unwrap_or_default();
    let has_plain = |assoc: &AssocId| assoc.partition.is_empty();
    let help = if selector.partitions.iter().any(|name| !name.is_empty())
        && snapshot.of_user(&first).any(has_plain)
    {
        "a limit for one partition needs an association in it: add user NAME account=NAME partition=NAME".to_owned()
    } else if let Some(meant) = nearest(&first, snapshot.all_qos().map(|(id, _)| &**id.name()), 2)
        .filter(|_| selector.entity == Entity::Qos && conditions.is_empty())
    {
        format!("did you mean {}?", quoted(meant))
    } else {
        spelling_help(snapshot, noun)
    };
    Finding::new(Code::NoMatch, message).help(help)
}
