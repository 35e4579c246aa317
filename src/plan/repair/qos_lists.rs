//! Repairs QOS lists and default QOS. slurmctld does not show them, so what it has missed is worked out from
//! what was sent, and from the release.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::reach::{ListWrite, Reach, opposing};
use crate::model::Attribute::{self, DefaultQOS, QOS};
use crate::model::{Names, Quirk, RecordId, RecordRef, Snapshot, qos_list};
use crate::plan::calls::call::{Call, Detour};
use crate::plan::calls::detour::Repair;
use crate::plan::calls::detour::Round;
use crate::plan::verify::default_qos::outside;

/// Adds the lists that only a fresh read of the site shows to need a repair. A sign that is sent again may miss an
/// opposite one that slurmctld has from an account further up, so the repair has to start at that account.
/// Returns whether more must be read for that.
pub fn widen(state: &Snapshot, reach: &mut Reach) -> bool {
    if reach.has_empty_lists {
        let is_emptied = |(id, record): &RecordRef| {
            !record.members(QOS).is_empty() && state.allowed_qos(id).is_empty()
        };
        let emptied = state.records().filter(is_emptied);
        (reach.lists).extend(emptied.map(|(id, _)| (id.clone(), ListWrite::Missed)));
    }
    let work = Work::of(state, reach);
    let signed = work.signed.iter().filter_map(|id| state.entry(id));
    let above = signed.flat_map(|(id, record)| opposing(state, id, record.members(QOS)));
    let above = Vec::from_iter(above.filter(|id| !work.signed.contains(id)).cloned());
    let mut has_grown = false;
    for id in above {
        has_grown |= reach.lists.insert(id, ListWrite::Missed) != Some(ListWrite::Missed);
    }
    has_grown
}

pub fn of_qos_lists(state: &Snapshot, reach: &Reach) -> Repair {
    let work = Work::of(state, reach);
    let with_signs = &work.emptied & &work.signed;
    let cleared_defaults = defaults_in_the_way(state, &with_signs);
    // A caller who may empty a list may still lack the rights to give its signs back, so those are tried first.
    let mut calls = resend(state, &with_signs, QOS);
    let mut detours = Vec::new();
    for level in levels(state, &cleared_defaults) {
        calls.extend(clear(&level, DefaultQOS));
    }
    // An emptied list takes that of its parent in slurmctld, so the parents go first.
    for level in levels(state, &(&work.emptied | &work.signed)) {
        calls.extend(clear(&(&level & &work.emptied), QOS));
        calls.extend(resend(state, &(&level & &work.signed), QOS));
        let emptied = level.intersection(&with_signs);
        detours.extend(emptied.map(|id| Detour::new(state, id, QOS.into(), None)));
    }
    for level in levels(state, &cleared_defaults).iter().rev() {
        calls.extend(resend(state, level, DefaultQOS));
        detours.extend((level.iter()).map(|id| Detour::new(state, id, DefaultQOS.into(), None)));
    }
    calls.extend(resend(state, &work.defaults, DefaultQOS));
    Repair { calls, detours }
}

type Ids<'a> = BTreeSet<&'a RecordId>;

/// The associations that need a write.
struct Work<'a> {
    state: &'a Snapshot,
    children: HashMap<RecordId, Vec<&'a RecordId>>,
    /// These are sent an empty list, which makes slurmctld copy the parent's.
    emptied: Ids<'a>,
    /// These are sent their own signs again.
    signed: Ids<'a>,
    /// These are sent their DefaultQOS again.
    defaults: Ids<'a>,
}

impl<'a> Work<'a> {
    fn of(state: &'a Snapshot, reach: &Reach) -> Self {
        let mut work = Self {
            state,
            children: state.children(),
            emptied: Ids::new(),
            signed: Ids::new(),
            defaults: Ids::new(),
        };
        for (id, write) in &reach.lists {
            let Some((id, record)) = state.entry(id) else {
                continue;
            };
            if *write == ListWrite::Missed && !record.own.contains_key(&DefaultQOS.into()) {
                work.defaults.insert(id);
                work.follow_default(id);
            }
            // An own list that is whole was sent as it is, wherever the association stands.
            let is_whole = qos_list::replaces_parents(record.members(QOS));
            work.take_list(
                id,
                if is_whole {
                    ListWrite::Whole.min(*write)
                } else {
                    *write
                },
            );
        }
        reach.defaults.iter().for_each(|id| work.follow_default(id));
        work.keep_defaults();
        work
    }

    fn children_of(&self, id: &RecordId) -> Vec<&'a RecordId> {
        self.children.get(id).cloned().unwrap_or_default()
    }

    fn list_of(&self, id: &RecordId) -> Option<&'a Names> {
        Some(self.state.get(id)?.members(QOS))
    }

    /// Whether what is sent for the parent fails to reach this association, or the users in it.
    fn is_cut_off(&self, id: &RecordId) -> bool {
        self.state.stale_lineages.contains_key(id)
            || self.state.has(Quirk::ReachesOnlyChildren) && self.children.contains_key(id)
    }

    fn take_list(&mut self, id: &'a RecordId, mut write: ListWrite) {
        if write == ListWrite::Missed {
            self.emptied.insert(id);
            self.send_signs(id);
            write = ListWrite::Whole;
        }
        for child in self.children_of(id) {
            if self.list_of(child).is_some_and(qos_list::replaces_parents) {
                continue;
            }
            let is_skipped = child.is_account_assoc() && self.state.has(Quirk::SkipsSubAccounts);
            if write == ListWrite::Whole {
                self.send_signs(child);
            }
            let is_missed = is_skipped || self.is_cut_off(child);
            self.take_list(child, if is_missed { ListWrite::Missed } else { write });
        }
    }

    fn send_signs(&mut self, id: &'a RecordId) {
        if self.list_of(id).is_some_and(|list| !list.is_empty()) {
            self.signed.insert(id);
        }
    }

    /// Takes an account's default to the associations that inherit it.
    fn follow_default(&mut self, id: &RecordId) {
        for child in self.children_of(id) {
            if (self.state.get(child)).is_some_and(|it| it.get(DefaultQOS).is_none()) {
                self.defaults
                    .extend(self.is_cut_off(child).then_some(child));
                self.follow_default(child);
            }
        }
    }

    /// slurmctld drops a user's default if it stands outside the list even for a moment.
    fn keep_defaults(&mut self) {
        let written = BTreeSet::from_iter(self.emptied.union(&self.signed).copied().cloned());
        let state = self.state;
        for id in state.at_or_below(&written).filter(|id| id.is_user_assoc()) {
            let Some(default) = state.in_force(id, &DefaultQOS.into()) else {
                continue;
            };
            let follows = default.source != id && !written.contains(id) && !self.is_cut_off(id);
            let sender = state.lineage(id).nth(follows.into());
            self.defaults.extend(sender.map(|(id, _)| id));
        }
    }
}

/// Slurm refuses to empty a list if a default then stands outside it. Such defaults are cleared meanwhile.
fn defaults_in_the_way<'a>(state: &'a Snapshot, emptied: &Ids) -> Ids<'a> {
    let without = |mut state: Snapshot, ids: &Ids, attribute: Attribute| {
        for id in ids {
            (state.get_mut(id).into_iter()).for_each(|it| it.set(&attribute.into(), None));
        }
        state
    };
    let mut moments = levels(state, emptied);
    // Clearing one default may uncover another, which has to fit the whole lists too.
    moments.extend((!moments.is_empty()).then(Ids::new));
    let mut holders = Ids::new();
    loop {
        let count = holders.len();
        for level in &moments {
            let now = without(without(state.clone(), &holders, DefaultQOS), level, QOS);
            let ids = now.records().map(|(id, _)| id);
            let refused =
                ids.filter(|id| outside(&now, id).is_some() && outside(state, id).is_none());
            let defaults = refused.filter_map(|id| now.in_force(id, &DefaultQOS.into()));
            holders.extend(defaults.filter_map(|it| Some(state.entry(it.source)?.0)));
        }
        if holders.len() == count {
            return holders;
        }
    }
}

/// Groups the associations by their depth, from the top down.
fn levels<'a>(state: &Snapshot, ids: &Ids<'a>) -> Vec<Ids<'a>> {
    let mut levels: BTreeMap<usize, Ids> = BTreeMap::new();
    for id in ids {
        levels
            .entry(state.lineage(id).count())
            .or_default()
            .insert(id);
    }
    levels.into_values().collect()
}

fn resend(state: &Snapshot, ids: &Ids, attribute: Attribute) -> Vec<Call> {
    let mut round = Round::default();
    ids.iter()
        .for_each(|id| round.resend(state, id, attribute.into()));
    round.calls()
}

fn clear(ids: &Ids, attribute: Attribute) -> Vec<Call> {
    let mut round = Round::default();
    ids.iter()
        .for_each(|id| round.set(id, attribute.into(), None));
    round.calls()
}
