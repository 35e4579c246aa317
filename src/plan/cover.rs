//! Merges limit changes into few calls, each of which hits only records that should get its values.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Values;
use super::select::hits;
use super::write::{self, Write};
use crate::finding::Place;
use crate::model::{
    AssocId, Field, Limit, MAX_TRES, Name, Record, RecordId, Release, Scope, Snapshot,
};
use crate::request::{Entity, Selector};

/// The net change to one record.
pub struct Pending {
    step: usize,
    place: Option<Place>,
    start: Record,
    pub values: Values,
}

impl Pending {
    pub fn new(step: usize, place: Option<&Place>, start: &Record) -> Self {
        Self {
            step,
            place: place.cloned(),
            start: start.clone(),
            values: Values::new(),
        }
    }

    fn changes(&self) -> bool {
        self.values.iter().any(|(limit, value)| {
            self.start.own.get(limit) != value.as_ref() || self.start.rounded.contains(limit)
        })
    }
}

/// In the order of the lines that first asked for each.
pub fn writes(
    pending: &BTreeMap<RecordId, Pending>,
    state: &Snapshot,
    scope: &Scope,
) -> Vec<Write> {
    let mut changing: Vec<(&RecordId, &Pending)> = pending
        .iter()
        .filter(|(_, pending)| pending.changes())
        .collect();
    changing.sort_by_key(|(_, pending)| pending.step);
    let mut groups: Vec<(&Pending, Vec<&RecordId>)> = Vec::new();
    let mut known = HashMap::new();
    for (id, pending) in changing {
        // Each QOS has its own call: Slurm rewrites a QOS whole, and old releases need its own values in the call.
        let kind = (id.is_user(), id.is_qos().then_some(id));
        let at = *known.entry((kind, &pending.values)).or_insert(groups.len());
        if at == groups.len() {
            groups.push((pending, Vec::new()));
        }
        groups[at].1.push(id);
    }
    let mut writes = Vec::new();
    for (first, ids) in groups {
        let place = first.place.as_ref();
        if let [id @ RecordId::Qos(_)] = ids[..] {
            let calls = around_merge_bug(first, state.get(id).unwrap_or(&first.start), state);
            writes.extend(calls.iter().flat_map(|values| {
                write::modify(&Selector::of(id), &write::limit_words(values), place)
            }));
            continue;
        }
        let assocs: Vec<&AssocId> = ids.iter().filter_map(|id| id.assoc()).collect();
        let may_get_values = |id: &RecordId| {
            pending
                .get(id)
                .is_some_and(|other| other.values == first.values)
        };
        let selectors = match product(&assocs, scope) {
            Some(whole) if hits(state, &whole).iter().all(may_get_values) => vec![whole],
            _ => exact_products(&assocs),
        };
        let settings = write::limit_words(&first.values);
        let calls = selectors
            .iter()
            .flat_map(|selector| write::modify(selector, &settings, place));
        writes.extend(calls.map(|write| Write {
            independent: ids[0].is_user(),
            ..write
        }));
    }
    writes
}

type Names = BTreeSet<Name>;

fn selector(users: Names, accounts: Names, clusters: Names, partitions: Names) -> Selector {
    let [users, accounts, clusters, partitions] =
        [users, accounts, clusters, partitions].map(Vec::from_iter);
    if users.iter().any(|user| user.is_empty()) {
        Selector {
            entity: Entity::Account,
            names: accounts,
            clusters,
            ..Selector::default()
        }
    } else {
        Selector {
            entity: Entity::User,
            names: users,
            accounts,
            clusters,
            partitions,
            filters: Vec::new(),
        }
    }
}

/// One selector for all, if everything that it could hit has been read.
fn product(assocs: &[&AssocId], scope: &Scope) -> Option<Selector> {
    let all = |part: fn(&AssocId) -> &Name| -> Names {
        assocs.iter().map(|assoc| part(assoc).clone()).collect()
    };
    let (users, accounts, mut partitions) = (
        all(|at| &at.user),
        all(|at| &at.account),
        all(|at| &at.partition),
    );
    if partitions.len() > 1 && partitions.contains("") {
        partitions.clear();
    }
    let known = users.contains("") || scope.covers(&users, &accounts);
    (known && assocs.len() > 1)
        .then(|| selector(users, accounts, all(|at| &at.cluster), partitions))
}

/// Selectors whose every combination of names is one of these records.
fn exact_products(assocs: &[&AssocId]) -> Vec<Selector> {
    let mut users: BTreeMap<(&Name, &Name, &Name), Names> = BTreeMap::new();
    for at in assocs {
        users
            .entry((&at.partition, &at.cluster, &at.account))
            .or_default()
            .insert(at.user.clone());
    }
    let mut accounts: BTreeMap<(&Name, &Name, Names), Names> = BTreeMap::new();
    for ((partition, cluster, account), users) in users {
        accounts
            .entry((partition, cluster, users))
            .or_default()
            .insert(account.clone());
    }
    let mut clusters: BTreeMap<(&Name, Names, Names), Names> = BTreeMap::new();
    for ((partition, cluster, users), accounts) in accounts {
        clusters
            .entry((partition, users, accounts))
            .or_default()
            .insert(cluster.clone());
    }
    clusters
        .into_iter()
        .map(|((partition, users, accounts), clusters)| {
            selector(users, accounts, clusters, [partition.clone()].into())
        })
        .collect()
}

/// Before 24.05, slurmdbd merges a new MaxTRESRunMinsPA with the stored per-user list, not with its own.
fn hits_merge_bug(values: &Values, state: &Snapshot) -> bool {
    state.release.is_none_or(|release| release < Release(24, 5))
        && values
            .keys()
            .any(|limit| limit.field == Field::MaxTRESRunMinsPA)
}

fn around_merge_bug(pending: &Pending, end: &Record, state: &Snapshot) -> Vec<Values> {
    let mut values = pending.values.clone();
    if !hits_merge_bug(&values, state) {
        return vec![values];
    }
    let as_per_account = |record: &Record, field: Field| -> Values {
        let own = record.own.iter().filter(|(limit, _)| limit.field == field);
        own.map(|(limit, value)| (limit.in_field(Field::MaxTRESRunMinsPA), Some(*value)))
            .collect()
    };
    let (per_user, wanted) = (
        as_per_account(&pending.start, Field::MaxTRESRunMinsPU),
        as_per_account(end, Field::MaxTRESRunMinsPA),
    );
    values.extend(per_user.keys().map(|limit| (limit.clone(), None)));
    values.extend(wanted.clone());
    if per_user != wanted {
        return vec![values];
    }
    // It also skips a result that equals the per-user list, so that list differs for a moment, by a limit too large to bind.
    let spare = Limit::keyed(Field::MaxTRESRunMinsPU, "pages");
    let per_account = spare.in_field(Field::MaxTRESRunMinsPA);
    values.insert(per_account.clone(), end.own.get(&per_account).copied());
    values.insert(spare.clone(), end.own.get(&spare).copied());
    let unbinding = if pending.start.own.get(&spare) == Some(&MAX_TRES) {
        MAX_TRES - 1
    } else {
        MAX_TRES
    };
    vec![[(spare, Some(unbinding))].into(), values]
}
