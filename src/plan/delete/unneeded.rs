//! Takes away the records that an entry created or a file omits, except those that other records need.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::command::take_out;
use crate::finding::{Code, Finding};
use crate::model::{AssocId, Name, Quirk, RecordId, Snapshot};
use crate::plan::simulate::draft::Draft;
use crate::plan::simulate::modify::unaddressable;
use crate::plan::tolerance::RequestKind;

pub fn remove(draft: &mut Draft, ids: &[RecordId]) {
    let state = draft.state;
    let mut going: BTreeSet<RecordId> = ids
        .iter()
        .filter(|id| state.contains(id))
        .cloned()
        .collect();
    if going.is_empty() {
        return;
    }
    let dependents = dependents(state, &going, draft.kind == RequestKind::Undo);
    // Each record comes after all records that could need it.
    let mut order = Vec::from_iter(going.iter().cloned());
    order.sort_by_cached_key(|id| {
        let is_default = id.assoc().is_some_and(|assoc| state.is_default(assoc));
        (
            Reverse(id.kind()),
            !id.is_user_assoc(),
            is_default,
            Reverse(state.lineage(id).count()),
        )
    });
    for id in order {
        let of_record = dependents
            .get(&id)
            .into_iter()
            .flatten()
            .map(|other| (*other).clone());
        let mut all = of_record.chain(needing_default(state, &id, &going));
        let Some(dependent) = all.find(|other| !going.contains(other)) else {
            continue;
        };
        drop(all);
        going.remove(&id);
        // A cluster's first user stays with it.
        if let RecordId::Cluster(cluster) = &id {
            going.remove(&AssocId::root(cluster).with_user(&Name::root()).into());
        }
        draft.report(needed(draft.kind, &id, &dependent));
    }
    draft
        .result
        .findings
        .extend(going.iter().filter_map(unaddressable));
    take_out(draft, &going, false);
}

fn needed(kind: RequestKind, id: &RecordId, dependent: &RecordId) -> Finding {
    if kind == RequestKind::Undo {
        let why = format!("{id} stays, since {dependent} needs it");
        return Finding::new(Code::UNDO_CONFLICT, why).help("delete it yourself, if that is meant");
    }
    let why = format!("{id} is not in the file, and {dependent} needs it");
    let help = match id {
        RecordId::Qos(_) => {
            "give it a line in the file, or take away that DefaultQOS, as --exact does"
        }
        _ if id.is_user_assoc() => {
            "give it a line in the file, or first make another account the user's default"
        }
        _ => "give it a line in the file",
    };
    Finding::new(Code::IN_USE, why).help(help)
}

/// For each record that is `going`, finds the records that are under it, belong to it or name it. A place in a list
/// goes with the record, unless `lists_count` is set.
fn dependents<'a>(
    state: &'a Snapshot,
    going: &BTreeSet<RecordId>,
    lists_count: bool,
) -> HashMap<RecordId, Vec<&'a RecordId>> {
    let mut dependents: HashMap<RecordId, Vec<&RecordId>> = HashMap::new();
    for (id, record) in state.records() {
        let of_assoc = id
            .assoc()
            .into_iter()
            .flat_map(|assoc| [assoc.owner(), RecordId::Cluster(assoc.cluster.clone())]);
        let named = (record.own.iter()).flat_map(|(key, value)| {
            key.named_in(value).filter(move |other| {
                if key.shape().is_set() {
                    lists_count
                } else {
                    other.is_qos()
                }
            })
        });
        for needed in of_assoc.chain(record.parent_of(id)).chain(named) {
            if going.contains(&needed) {
                dependents.entry(needed).or_default().push(id);
            }
        }
    }
    dependents
}

/// The user's other associations on the cluster, if `id` is the last association in the default account.
fn needing_default(state: &Snapshot, id: &RecordId, going: &BTreeSet<RecordId>) -> Vec<RecordId> {
    let Some(assoc) = id.assoc().filter(|assoc| state.is_default(assoc)) else {
        return Vec::new();
    };
    let (siblings, others): (Vec<&AssocId>, Vec<&AssocId>) = (state.of_user(&assoc.user))
        .filter(|other| other.cluster == assoc.cluster && !going.contains(&(*other).clone().into()))
        .partition(|other| other.is_sibling_of(assoc));
    let dependents = match siblings[..] {
        [] if state.allows_no_default => Vec::new(),
        [] => others,
        _ if state.has(Quirk::KeepsMarkedSiblings) && state.has_default_mark(assoc) => siblings,
        _ => Vec::new(),
    };
    dependents
        .into_iter()
        .map(|other| other.clone().into())
        .collect()
}
