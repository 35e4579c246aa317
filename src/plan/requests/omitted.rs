//! What a file leaves out, where it is meant to be complete: values to clear and records to delete.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::request::Request;
use crate::input::dump::Dump;
use crate::input::{Action, Assignment, Command, Op};
use crate::model::{AssocId, Attribute, Key, Kind, Name, Record, RecordId, Snapshot, Value};
use crate::plan::delete_faults::KEEP_DEFAULT_ACCOUNTS;
use crate::plan::simulate::{holder, new_record};

/// For each listed record, a request that gives the omitted keys what a new record has.
pub fn values<'a>(dump: &Dump, state: &Snapshot) -> Vec<Request<'a>> {
    let mut named: HashSet<(RecordId, Key)> = HashSet::new();
    let mut listed = BTreeMap::new();
    for entry in &dump.entries {
        let keys = entry.others.assignments.iter().map(|it| &it.key);
        named.extend(keys.filter_map(|key| holder(&entry.id, key)));
        let owner = entry.id.assoc().map(AssocId::owner);
        for id in owner.into_iter().chain([entry.id.clone()]) {
            listed.entry(id).or_insert(entry);
        }
    }
    let mut requests = Vec::new();
    for (id, entry) in listed {
        let Some(record) = state.get(&id).filter(|_| dump.is_exact(&id)) else {
            continue;
        };
        let bare = match id {
            RecordId::Qos(_) => Record::default(),
            _ => new_record(&id, entry.others.name_for(Attribute::Parent), state),
        };
        let keys: BTreeSet<&Key> = record.own.keys().chain(bare.own.keys()).collect();
        let omitted = keys.into_iter().filter(|key| {
            key.attribute.row().cleared_by.is_some()
                && !named.contains(&(id.clone(), (*key).clone()))
                && !entry.cells().any(|cell| cell.names(key))
        });
        let resets =
            omitted.map(|key| Assignment::new(key.clone(), bare.own.get(key).cloned().into()));
        let command = Command::assigning(resets.collect());
        requests.push(Request::new(Action::Set(id, command), Some(&entry.place)));
    }
    requests
}

/// The records that go.
pub fn records(dump: &Dump, state: &Snapshot) -> Vec<RecordId> {
    let root = AssocId::root(&dump.cluster);
    let mut kept: HashSet<RecordId> = dump.entries.iter().map(|it| it.id.clone()).collect();
    kept.extend([root.with_user(&Name::root()).into(), root.into()]);
    let elsewhere = state.assocs().filter(|assoc| assoc.cluster != dump.cluster);
    kept.extend(elsewhere.map(|assoc| assoc.clone().into()));
    let owners = Vec::from_iter(kept.iter().filter_map(|id| Some(id.assoc()?.owner())));
    kept.extend(owners);
    let going = state.records().map(|(id, _)| id).filter(|id| {
        // These releases cannot leave a user without an association.
        let goes_anyway = id.kind() == Kind::User
            && state.is_among(KEEP_DEFAULT_ACCOUNTS)
            && !state.assocs_of(id).is_empty();
        !kept.contains(id) && (dump.pruned.contains(&id.kind()) || goes_anyway)
    });
    going.cloned().collect()
}

/// A user whose default account is not in the file gets the first that is, as a new user would.
pub fn defaults<'a>(dump: &Dump, state: &Snapshot) -> Vec<Request<'a>> {
    let members = (dump.entries.iter())
        .filter_map(|entry| Some((entry.id.assoc().filter(|it| it.is_user())?, entry)));
    let mut settled: HashSet<&Name> = (members.clone())
        .filter(|(assoc, entry)| {
            state.is_default(assoc) || entry.others.name_for(Attribute::DefaultAccount).is_some()
        })
        .map(|(assoc, _)| &assoc.user)
        .collect();
    let firsts = members.filter(|(assoc, _)| settled.insert(&assoc.user));
    let requests = firsts.map(|(assoc, entry)| {
        let first = Op::Set(Value::Name(assoc.account.clone()));
        let command = Command::assigning(vec![Assignment::new(
            Attribute::DefaultAccount.into(),
            first,
        )]);
        Request::new(Action::Set(entry.id.clone(), command), Some(&entry.place))
    });
    requests.collect()
}
