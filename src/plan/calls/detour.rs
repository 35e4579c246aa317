//! Calls that leave each own value as it is, or change one only for a moment.

use std::collections::BTreeMap;

use super::call::{Call, Detour, Operation, Parking};
use super::merge::{Merged, exact_products};
use crate::model::{AssocId, Attribute, Key, RecordId, Selector, Settings, Snapshot, Value};

/// Calls that are made in order, until one fails.
#[derive(Default)]
pub struct Repair {
    pub calls: Vec<Call>,
    /// The own values that the calls change for a moment, in an order in which they can be put back.
    pub detours: Vec<Detour>,
}

/// Values for some records, which may be sent in any order.
#[derive(Default)]
pub struct Round(BTreeMap<RecordId, Settings>);

impl Round {
    pub fn set(&mut self, id: &RecordId, key: Key, value: Option<Value>) {
        self.0.entry(id.clone()).or_default().insert(key, value);
    }

    /// Sends the record's own value again or, if it has none, clears it again.
    pub fn resend(&mut self, state: &Snapshot, id: &RecordId, key: Key) {
        let own = state.get(id).and_then(|it| it.own.get(&key)).cloned();
        self.set(id, key, own);
    }

    /// Within one call, slurmdbd fills in what an account inherits from the old values of its parent. So where
    /// values change, each depth of the tree gets calls of its own.
    pub fn calls_from_the_top(self, state: &Snapshot) -> Vec<Call> {
        let mut levels: BTreeMap<usize, Round> = BTreeMap::new();
        for (id, settings) in self.0 {
            let depth = if id.is_account_assoc() {
                state.lineage(&id).count()
            } else {
                usize::MAX
            };
            levels.entry(depth).or_default().0.insert(id, settings);
        }
        levels.into_values().flat_map(Round::calls).collect()
    }

    /// Makes few calls, by joining the associations that get the same values.
    pub fn calls(self) -> Vec<Call> {
        let mut alike: BTreeMap<(Settings, bool), Vec<AssocId>> = BTreeMap::new();
        let mut calls = Vec::new();
        for (id, settings) in self.0 {
            match id {
                RecordId::Assoc(assoc) => alike
                    .entry((settings, assoc.is_user()))
                    .or_default()
                    .push(assoc),
                _ => calls.push(modify(Selector::of(&id), settings)),
            }
        }
        for ((settings, _), assocs) in alike {
            let selectors = exact_products(assocs.into_iter()).into_iter();
            calls.extend(selectors.map(|selector| modify(selector, settings.clone())));
        }
        calls
    }
}

/// No read-back shows such a call, and sacctmgr's "Nothing modified" is no failure of it.
fn modify(selector: Selector, settings: Settings) -> Call {
    Call {
        is_unverifiable: true,
        ..Call::new(Operation::Modify { selector, settings })
    }
}

impl Detour {
    pub fn new(state: &Snapshot, id: &RecordId, key: Key, meanwhile: Option<Value>) -> Self {
        Self {
            id: id.clone(),
            own: state.get(id).and_then(|it| it.own.get(&key)).cloned(),
            key,
            meanwhile,
        }
    }

    pub fn way_out(&self) -> Call {
        self.call(self.meanwhile.clone())
    }

    pub fn way_back(&self) -> Call {
        self.call(self.own.clone())
    }

    fn call(&self, value: Option<Value>) -> Call {
        let settings = Settings::from_iter([(self.key.clone(), value)]);
        modify(Selector::of(&self.id), settings)
    }

    /// Whether the record still has the value that was meant for a moment.
    pub fn is_open(&self, state: &Snapshot) -> bool {
        (state.get(&self.id)).is_some_and(|it| it.holds(&self.key, self.meanwhile.as_ref()))
    }
}

/// Some releases renew the lineage only of a moved account and its direct children. So each sub-account that has
/// children waits beside the account while that moves. `now` is the state before the calls, and `end` that after them.
pub fn park_sub_accounts(all: &mut [Merged], mut now: Snapshot, end: &Snapshot) {
    for Merged { calls, ids } in all {
        let Some(call) = calls.first_mut() else {
            continue;
        };
        let accounts = ids.iter().copied().filter(|id| id.is_account_assoc());
        match &call.operation {
            Operation::Add { .. } => {}
            Operation::Modify { settings, .. }
                if settings.contains_key(&Attribute::Parent.into()) =>
            {
                call.parking = parking(&Vec::from_iter(accounts.clone()), &now).map(Box::new);
            }
            _ => continue,
        }
        for id in accounts {
            let mut record = now.get(id).cloned().unwrap_or_default();
            let parent = end.get(id).and_then(|it| it.get(Attribute::Parent));
            record.set(&Attribute::Parent.into(), parent.cloned());
            now.insert(id.clone(), record);
        }
    }
}

fn parking(moved: &[&RecordId], now: &Snapshot) -> Option<Parking> {
    let children = now.children();
    let mut detours: Vec<Detour> = Vec::new();
    // A caller who may not move the account could not bring its sub-accounts back either, so a write that
    // changes nothing tries the caller's rights first.
    let mut test_of_rights = Round::default();
    for &id in moved {
        test_of_rights.resend(now, id, Attribute::Fairshare.into());
        let beside = now.get(id)?.get(Attribute::Parent);
        let mut level = vec![id];
        while !level.is_empty() {
            let below = level.iter().filter_map(|it| children.get(it)).flatten();
            level = below
                .copied()
                .filter(|it| children.contains_key(it))
                .collect();
            let parked =
                |it: &&RecordId| Detour::new(now, it, Attribute::Parent.into(), beside.cloned());
            detours.extend(level.iter().map(parked));
        }
    }
    let ways_out = detours.iter().rev().map(Detour::way_out);
    let before = test_of_rights.calls().into_iter().chain(ways_out).collect();
    (!detours.is_empty()).then(|| Parking {
        before,
        after: detours.iter().map(Detour::way_back).collect(),
        detours,
    })
}
