use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::model::{
    AssocId, Attribute, Entity, Filter, Kind, Name, Record, RecordId, Selector, Shape, Snapshot,
};
use crate::text::{quoted, some_of};

/// Returns the QOS or associations that the selector hits, and an error for each kind of name that matches none.
pub fn select(snapshot: &Snapshot, selector: &Selector) -> (Vec<RecordId>, Vec<Finding>) {
    let ids = hits(snapshot, selector);
    let faults = absent_names(snapshot, selector, &ids);
    (ids, faults)
}

pub fn absent_names(snapshot: &Snapshot, selector: &Selector, ids: &[RecordId]) -> Vec<Finding> {
    let mut faults = unknown_names(snapshot, selector);
    if faults.is_empty() {
        faults.extend(unmatched(snapshot, selector, ids));
    }
    faults
}

/// The users, accounts, clusters or QOS themselves, if no condition is about associations.
pub fn whole_records(snapshot: &Snapshot, selector: &Selector) -> Vec<RecordId> {
    if !selector.picks_whole_records() {
        return Vec::new();
    }
    let entity = selector.entity;
    let mut ids: Vec<RecordId> = selector
        .names
        .iter()
        .map(|name| entity.record(name))
        .collect();
    if ids.is_empty() {
        let all = snapshot.records().map(|(id, _)| id);
        ids.extend(all.filter(|id| id.kind() == entity.kind()).cloned());
    }
    let present = ids.iter().filter_map(|id| snapshot.entry(id));
    let picked = present.filter(|(id, record)| passes_filters(snapshot, selector, id, record));
    picked.map(|(id, _)| id.clone()).collect()
}

pub fn hits(snapshot: &Snapshot, selector: &Selector) -> Vec<RecordId> {
    let mut ids: Vec<RecordId> = match selector.entity {
        Entity::Qos if selector.names.is_empty() => {
            snapshot.all_qos().map(|(id, _)| id.clone()).collect()
        }
        Entity::Qos => selector.names.iter().cloned().map(RecordId::Qos).collect(),
        _ => associations(snapshot, selector)
            .into_iter()
            .map(RecordId::from)
            .collect(),
    };
    ids.retain(|id| {
        snapshot
            .get(id)
            .is_some_and(|record| !record.hidden && passes_filters(snapshot, selector, id, record))
    });
    ids.sort();
    ids
}

/// Some of the returned associations may not exist.
fn associations(snapshot: &Snapshot, selector: &Selector) -> Vec<AssocId> {
    let Selector {
        entity,
        names,
        accounts,
        partitions,
        ..
    } = selector;
    let clusters = snapshot.named_or_all_clusters(&selector.clusters);
    let mut assocs: Vec<AssocId> = match entity {
        Entity::Cluster if names.is_empty() => clusters.iter().map(AssocId::root).collect(),
        Entity::Cluster => names.iter().map(AssocId::root).collect(),
        Entity::Account if !names.is_empty() => on_each(&clusters, names),
        Entity::User if !names.is_empty() => {
            let accounts: HashSet<&Name> = accounts.iter().collect();
            let of_users = names.iter().flat_map(|name| snapshot.of_user(name));
            of_users
                .filter(|assoc| accounts.is_empty() || accounts.contains(&assoc.account))
                .cloned()
                .collect()
        }
        Entity::User if !accounts.is_empty() => on_each(&clusters, accounts)
            .iter()
            .flat_map(|account| snapshot.in_account(&account.cluster, &account.account))
            .cloned()
            .collect(),
        _ => snapshot.assocs().cloned().collect(),
    };
    assocs.retain(|assoc| {
        assoc.is_user() == (*entity == Entity::User)
            && clusters.contains(&assoc.cluster)
            && (partitions.is_empty() || partitions.contains(&assoc.partition))
    });
    assocs
}

fn on_each(clusters: &[Name], accounts: &[Name]) -> Vec<AssocId> {
    clusters
        .iter()
        .flat_map(|cluster| {
            accounts
                .iter()
                .map(|account| AssocId::of_account(cluster, account))
        })
        .collect()
}

fn passes_filters(
    snapshot: &Snapshot,
    selector: &Selector,
    id: &RecordId,
    record: &Record,
) -> bool {
    selector.filters.iter().all(|(filter, wanted)| {
        wanted.iter().any(|wanted| match *filter {
            Filter::Id => record
                .number
                .is_some_and(|number| wanted.parse() == Ok(number)),
            Filter::Value(attribute) if attribute.shape() == Shape::QosList => {
                snapshot.allowed_qos(id).contains(wanted)
            }
            Filter::Value(attribute) => match id.assoc() {
                Some(assoc) if attribute.is_on(Kind::Cluster) => snapshot
                    .get(&RecordId::Cluster(assoc.cluster.clone()))
                    .is_some_and(|cluster| has_text(cluster, attribute, wanted)),
                Some(assoc) if filter.is_of_owner(selector.entity) => snapshot
                    .get(&assoc.owner())
                    .is_some_and(|owner| has_text(owner, attribute, wanted)),
                _ => has_text(record, attribute, wanted),
            },
        })
    })
}

/// Where a key has a value for each cluster, any one of them counts.
fn has_text(record: &Record, attribute: Attribute, wanted: &str) -> bool {
    let mut own = (record.own.iter())
        .filter(|(key, _)| key.attribute == attribute)
        .peekable();
    match own.peek() {
        None => attribute.row().unset.eq_ignore_ascii_case(wanted),
        Some(_) => own.any(|(key, value)| key.display(value).eq_ignore_ascii_case(wanted)),
    }
}

/// Clusters, accounts and QOS in the conditions that the site does not have at all.
pub fn unknown_names(snapshot: &Snapshot, selector: &Selector) -> Vec<Finding> {
    let mut lists = vec![
        (Entity::Cluster, &selector.clusters),
        (Entity::Account, &selector.accounts),
    ];
    for (filter, names) in &selector.filters {
        match filter
            .attribute()
            .and_then(|attribute| attribute.shape().refers_to())
        {
            Some(Kind::Account) => lists.push((Entity::Account, names)),
            Some(Kind::Qos) => lists.push((Entity::Qos, names)),
            _ => {}
        }
    }
    lists
        .into_iter()
        .filter_map(|(entity, names)| unknown(snapshot, entity, names))
        .collect()
}

pub fn unknown<'a>(
    snapshot: &Snapshot,
    entity: Entity,
    names: impl IntoIterator<Item = &'a Name>,
) -> Option<Finding> {
    let unknown = Vec::from_iter(
        names
            .into_iter()
            .filter(|name| !snapshot.knows(&entity.record(name))),
    );
    let (first, help) = (
        entity.record(unknown.first()?),
        spelling_help(snapshot, entity),
    );
    let why = format!("there is no {} {}", entity.noun(), listed(unknown));
    Some(Finding::new(Code::NO_MATCH, why).help(help).lacking(first))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    some_of(names.into_iter().map(|name| quoted(name)), 8)
}

fn spelling_help(snapshot: &Snapshot, entity: Entity) -> String {
    let listing = if entity == Entity::User {
        "assoc"
    } else {
        entity.word()
    };
    let hidden = if snapshot.private {
        "; PrivateData may also hide it from you"
    } else {
        ""
    };
    format!("check the spelling with sacctmgr show {listing}{hidden}")
}

/// sacctmgr would skip a name or a partition that matches nothing.
fn unmatched(snapshot: &Snapshot, selector: &Selector, ids: &[RecordId]) -> Option<Finding> {
    let assocs = ids.iter().filter_map(RecordId::assoc);
    let names = match selector.entity {
        Entity::Cluster => missing(
            &selector.names,
            assocs.clone().map(|assoc| &assoc.cluster).chain(
                ids.iter()
                    .filter(|id| id.assoc().is_none())
                    .map(RecordId::name),
            ),
        ),
        _ => missing(&selector.names, ids.iter().map(RecordId::name)),
    };
    if !names.is_empty() || ids.is_empty() {
        return Some(no_match(snapshot, selector, &names));
    }
    let partitions = missing(&selector.partitions, assocs.map(|assoc| &assoc.partition));
    if partitions.is_empty() {
        return None;
    }
    Some(no_match(
        snapshot,
        &Selector {
            partitions,
            ..selector.clone()
        },
        &selector.names,
    ))
}

fn missing<'a>(wanted: &[Name], found: impl Iterator<Item = &'a Name>) -> Vec<Name> {
    let found: HashSet<&Name> = found.collect();
    wanted
        .iter()
        .filter(|name| !found.contains(name))
        .cloned()
        .collect()
}

fn no_match(snapshot: &Snapshot, selector: &Selector, names: &[Name]) -> Finding {
    let noun = selector.entity.noun();
    let conditions = Selector {
        names: Vec::new(),
        ..selector.clone()
    }
    .words()
    .join(" ");
    let why = match (names.is_empty(), conditions.is_empty()) {
        (true, _) => format!("no {noun} matches {conditions}"),
        (false, true) => format!("there is no {noun} {}", listed(names)),
        (false, false) => format!("no {noun} {} matches {conditions}", listed(names)),
    };
    let help = names
        .first()
        .and_then(|name| likely_cause(snapshot, selector, name));
    let help = help.unwrap_or_else(|| spelling_help(snapshot, selector.entity));
    let absent = names.first().map(|name| selector.entity.record(name));
    Finding::new(Code::NO_MATCH, why).help(help).lacking(absent)
}

fn likely_cause(snapshot: &Snapshot, selector: &Selector, name: &Name) -> Option<String> {
    let names_partition = selector
        .partitions
        .iter()
        .any(|partition| !partition.is_empty());
    let has_plain = snapshot
        .of_user(name)
        .any(|assoc| assoc.partition.is_empty());
    let help = "a limit for one partition needs an association in it: add user NAME account=NAME partition=NAME";
    (names_partition && has_plain).then(|| help.to_owned())
}

#[cfg(test)]
mod tests {
    use crate::testing::{TestSite, id};

    #[track_caller]
    fn assert_hits(conditions: &str, paths: &[&str]) {
        let plan = TestSite::seeded().plan(&format!("modify {conditions} set GrpJobs=1"));
        let wanted: Vec<_> = paths.iter().map(|path| id(path)).collect();
        assert_eq!(plan.targets.into_keys().collect::<Vec<_>>(), wanted);
    }

    #[test]
    fn a_user_is_hit_in_every_cluster_account_and_partition() {
        assert_hits(
            "user bo",
            &[
                "alpha/physics/bo",
                "alpha/physics/bo/short",
                "beta/physics/bo",
            ],
        );
    }

    #[test]
    fn conditions_narrow_together() {
        assert_hits(
            "user bo,cy account=physics cluster=alpha partition=",
            &["alpha/physics/bo", "alpha/physics/cy"],
        );
        assert_hits("user partition=short", &["alpha/physics/bo/short"]);
    }

    #[test]
    fn an_account_is_hit_without_its_members_and_they_without_it() {
        assert_hits("account chem", &["alpha/chem"]);
        assert_hits("user account=chem", &["alpha/chem/ada", "alpha/chem/cy"]);
    }

    #[test]
    fn a_cluster_is_its_root_account() {
        assert_hits("cluster beta", &["beta/root"]);
    }

    #[test]
    fn filters_look_at_values() {
        assert_hits(
            "account parent=science cluster=alpha",
            &["alpha/chem", "alpha/physics"],
        );
        assert_hits(
            "user qos=normal account=chem",
            &["alpha/chem/ada", "alpha/chem/cy"],
        );
        assert_hits("qos description=Default", &["qos/normal"]);
        assert_hits("qos normal preemptmode=cluster", &["qos/normal"]);
    }

    #[test]
    fn a_name_that_matches_nothing_is_an_error_even_beside_others() {
        for (conditions, why) in [
            ("user ada,nobody", "there is no user 'nobody'"),
            (
                "user ada account=physics",
                "no user 'ada' matches account=physics",
            ),
            ("user ada cluster=gamma", "there is no cluster 'gamma'"),
            (
                "user bo partition=short,long",
                "no user 'bo' matches partition=long",
            ),
            ("account parent=nosuch", "there is no account 'nosuch'"),
            ("cluster alpha,gamma", "there is no cluster 'gamma'"),
        ] {
            assert_eq!(
                TestSite::seeded().findings(&format!("modify {conditions} set GrpJobs=1")),
                [format!("no-match: {why}")]
            );
        }
    }
}
