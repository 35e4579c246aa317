//! What the site has beyond a dump: values of the records that it lists, and other records.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::tree::Tree;
use crate::finding::{Code, Finding, Place};
use crate::input::dump::{Dump, DumpRecord};
use crate::input::{Assignment, Op, Pruning};
use crate::model::{AssocId, Attribute, Key, Kind, Name, Names, Quirk, Record, RecordId, Snapshot};
use crate::plan::simulate::assign::holder;
use crate::plan::simulate::defaults::new_record;
use crate::plan::simulate::references::victims;
use crate::text::{counted, some_of};

pub struct Values<'a> {
    pub id: RecordId,
    pub place: &'a Place,
    /// The assignments that give the record what a new record has.
    pub resets: Vec<Assignment>,
}

/// Leaves out the lists that only name records which are `going`.
pub fn values<'a>(dump: &'a Dump, tree: &Tree, going: &BTreeSet<RecordId>) -> Vec<Values<'a>> {
    let mut listed: BTreeMap<RecordId, Vec<&DumpRecord>> = BTreeMap::new();
    for entry in dump.entries.iter().filter(|entry| dump.lists(entry)) {
        let owner = entry.id.assoc().map(AssocId::owner);
        for id in owner.into_iter().chain([entry.id.clone()]) {
            listed.entry(id).or_default().push(entry);
        }
    }
    let all = listed.into_iter().filter_map(|(id, entries)| {
        let record = tree.state.get(&id).filter(|record| !record.hidden)?;
        let mut resets = resets(&id, record, &entries, tree);
        resets.retain(|Assignment { key, op, .. }| {
            *op != Op::Clear
                || !key.shape().is_set()
                || key.without(record.own.get(key), going).is_some()
        });
        let place = &entries[0].place;
        (!resets.is_empty()).then_some(Values { id, place, resets })
    });
    all.collect()
}

fn resets(id: &RecordId, record: &Record, entries: &[&DumpRecord], tree: &Tree) -> Vec<Assignment> {
    let bare = match id {
        RecordId::Qos(_) => Record::default(),
        _ => new_record(id, entries[0].parent(), tree.state),
    };
    let keys: BTreeSet<&Key> = record.own.keys().chain(bare.own.keys()).collect();
    let keys = keys.into_iter().filter(|key| !key.attribute.is_of_wckeys());
    let resets = keys.filter_map(|key| {
        let op = if key.attribute == Attribute::Coordinator {
            other_rights(record, entries, tree)?
        } else {
            let is_omitted = key.attribute.row().cleared_by.is_some()
                && !record.holds(key, bare.own.get(key))
                && !entries.iter().any(|entry| gives(entry, id, key));
            is_omitted.then(|| bare.own.get(key).cloned().into())?
        };
        Some(Assignment::new(key.clone(), op))
    });
    resets.collect()
}

fn gives(entry: &DumpRecord, id: &RecordId, key: &Key) -> bool {
    holder(&entry.id, key).is_some_and(|(holder, _)| holder == *id) && entry.names(key)
}

/// A user's rights over accounts outside the file's scope are not the file's to take.
fn other_rights(user: &Record, entries: &[&DumpRecord], tree: &Tree) -> Option<Op> {
    let given: HashSet<RecordId> = entries
        .iter()
        .flat_map(|it| it.named(|it| it == Attribute::Coordinator))
        .collect();
    let others = (user.members(Attribute::Coordinator).iter()).filter(|account| {
        !given.contains(&RecordId::Account((*account).clone())) && tree.has_account(account)
    });
    let removed: Names = others.cloned().collect();
    (!removed.is_empty()).then(|| Op::removing(removed))
}

/// The wckeys on the file's cluster that the file omits. `load clean` also takes those of users who have no line.
pub fn wckeys<'a>(dump: &'a Dump, state: &Snapshot, going: &BTreeSet<RecordId>) -> Vec<Values<'a>> {
    let key = Key::on_cluster(Attribute::WCKeys, &dump.subtree.cluster);
    let mut listed: BTreeMap<RecordId, (&Place, Names)> = BTreeMap::new();
    for entry in dump.entries.iter().filter(|entry| entry.id.is_user_assoc()) {
        let (_, given) = listed
            .entry(entry.id.owner())
            .or_insert((&entry.place, Names::new()));
        let assignments = entry
            .others
            .assignments
            .iter()
            .filter(|it| it.key.attribute.is_of_wckeys());
        given.extend(assignments.flat_map(|it| it.op.given()).cloned());
    }
    let takes_unlisted = dump.strictness.cleans() && dump.subtree.is_whole_cluster();
    let unlisted = dump
        .entries
        .first()
        .map(|first| (&first.place, Names::new()));
    let users = state
        .records()
        .filter(|(id, _)| id.kind() == Kind::User && !going.contains(id));
    let all = users.filter_map(|(id, record)| {
        let (place, given) = match listed.get(id) {
            None if takes_unlisted => unlisted.as_ref(),
            found => found,
        }?;
        let removed = record.members_at(&key) - given;
        (!removed.is_empty()).then(|| Values {
            id: id.clone(),
            place,
            resets: vec![Assignment::new(key.clone(), Op::removing(removed))],
        })
    });
    all.collect()
}

pub fn records(dump: &Dump, tree: &Tree, pruning: &Pruning) -> BTreeSet<RecordId> {
    let state = tree.state;
    let root = AssocId::root(&dump.subtree.cluster);
    let mut kept: HashSet<RecordId> = dump.entries.iter().map(|it| it.id.clone()).collect();
    kept.extend([root.with_user(&Name::root()).into(), root.into()]);
    let assocs = state.assocs().map(|assoc| RecordId::from(assoc.clone()));
    let (mut going, staying): (BTreeSet<RecordId>, BTreeSet<RecordId>) =
        assocs.partition(|id| !kept.contains(id) && !state.is_hidden(id) && tree.has(id));
    let with_association = Vec::from_iter(
        kept.iter()
            .chain(&staying)
            .filter_map(|id| Some(id.assoc()?.owner())),
    );
    kept.extend(with_association);
    let owners_of_going: HashSet<RecordId> = going
        .iter()
        .filter_map(|id| Some(id.assoc()?.owner()))
        .collect();
    let takes_qos = match pruning {
        Pruning::Clean(kinds) => kinds.contains(&Kind::Qos),
        Pruning::InScope => dump.entries.iter().any(|entry| entry.id.is_qos()),
    };
    kept.extend(used_elsewhere(dump, state, &kept));
    let others = state.records().filter(|(id, record)| {
        let is_taken = match (id.kind(), pruning) {
            (Kind::Cluster | Kind::Association, _) => false,
            (Kind::Qos, _) => takes_qos && dump.subtree.is_whole_cluster(),
            (_, Pruning::InScope) => owners_of_going.contains(id),
            (kind, Pruning::Clean(kinds)) => {
                // These releases cannot leave a user without an association.
                let goes_anyway = kind == Kind::User && state.has(Quirk::KeepsDefaultAccounts);
                kinds.contains(&kind)
                    && (dump.subtree.is_whole_cluster() || owners_of_going.contains(id))
                    || goes_anyway && owners_of_going.contains(id)
            }
        };
        is_taken && !record.hidden && !kept.contains(id)
    });
    going.extend(others.map(|(id, _)| id.clone()));
    going
}

/// The QOS that other clusters name, and the QOS that those preempt where the file has no say.
fn used_elsewhere(dump: &Dump, state: &Snapshot, listed: &HashSet<RecordId>) -> BTreeSet<RecordId> {
    let elsewhere = (state.records()).filter(|(id, _)| {
        id.assoc()
            .is_some_and(|assoc| assoc.cluster != dump.subtree.cluster)
    });
    let mut used: BTreeSet<RecordId> = elsewhere
        .flat_map(|(_, record)| record.named_qos())
        .collect();
    let unlisted = |qos: &RecordId| {
        if listed.contains(qos) {
            None
        } else {
            state.get(qos)
        }
    };
    let preempted = Vec::from_iter(used.iter().flat_map(|qos| victims(qos.name(), unlisted)));
    used.extend(preempted.into_iter().map(RecordId::Qos));
    used
}

pub fn note(values: &[Values], records: &BTreeSet<RecordId>) -> Option<Finding> {
    let keys = Vec::from_iter(
        values
            .iter()
            .flat_map(|it| it.resets.iter().map(|reset| (&reset.key, &it.id))),
    );
    let told = [
        (
            keys.len(),
            "value",
            "--exact clears the values",
            some_of(
                keys.iter()
                    .map(|(key, id)| format!("{key} of {}", id.brief())),
                3,
            ),
        ),
        (
            records.len(),
            "record",
            "--prune deletes the records",
            some_of(
                records.iter().map(|id| {
                    id.assoc().map_or_else(
                        || id.brief(),
                        |_| format!("the association of {}", id.brief()),
                    )
                }),
                3,
            ),
        ),
    ];
    let (parts, ways): (Vec<String>, Vec<&str>) = (told.into_iter())
        .filter(|(count, ..)| *count > 0)
        .map(|(count, noun, way, examples)| (format!("{} ({examples})", counted(count, noun)), way))
        .unzip();
    (!parts.is_empty()).then(|| {
        let why = format!("beyond the file, the site has {}", parts.join(" and "));
        Finding::new(Code::BEYOND_FILE, why).help(format!("with apply, {}", ways.join(", and ")))
    })
}
