//! The temporary changes that have not ended, and the layers under them.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::Arc;

use jiff::Timestamp;

use super::entry::Temporary;
use super::step::{Part, Slot, State, Step, Steps, changes_of};
use crate::finding::{Code, Finding, Severity};
use crate::model::{Name, Record, RecordId, Snapshot};
use crate::plan::{Change, Reversal, UndoKind};

#[derive(Default)]
pub struct TemporaryChanges {
    entries: BTreeMap<u64, Temporary>,
    /// The open entries that hold each slot, in order.
    holders: BTreeMap<Slot, Vec<u64>>,
}

impl TemporaryChanges {
    /// Entries must be added oldest first. `repeats` are the slots that the entry left as it found them.
    pub fn add(&mut self, mut temporary: Temporary, repeats: &[Slot]) {
        self.add_repeats(&mut temporary, repeats);
        if temporary.is_open {
            for slot in temporary.steps.keys() {
                self.holders
                    .entry(slot.clone())
                    .or_default()
                    .push(temporary.id());
            }
        }
        self.entries.insert(temporary.id(), temporary);
    }

    pub(super) fn add_repeats(&self, temporary: &mut Temporary, repeats: &[Slot]) {
        for slot in repeats {
            if let Some((_, Step { after, .. })) = self.built_on(temporary, slot) {
                let step = Step::new(after.clone(), after.clone());
                temporary.steps.insert(slot.clone(), step);
            }
        }
    }

    /// Follows a rename that is not in the journal yet.
    pub fn follow_rename(&mut self, from: &Name, to: &Name) {
        for mut temporary in std::mem::take(self).entries.into_values() {
            temporary.follow_rename(u64::MAX, from, to);
            self.add(temporary, &[]);
        }
    }

    pub(super) fn open_or_ended(&self, id: u64) -> Option<&Temporary> {
        self.entries.get(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, id: u64) -> Option<&Temporary> {
        self.entries.get(&id).filter(|it| it.is_open)
    }

    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Temporary> {
        self.entries.values().filter(|it| it.is_open)
    }

    /// Whether the entry's end would still change something, or has something to report.
    pub fn has_effect(&self, temporary: &Temporary, now: Timestamp) -> bool {
        let mut slots = temporary.steps.iter();
        temporary.renames().next().is_some()
            || slots.any(|(slot, step)| {
                let mut above = self.above(temporary, slot);
                let takes_over = |upper: &Temporary| {
                    let repeats = (upper.steps.get(slot))
                        .is_some_and(|it| slot.is_same(&it.after, &step.after));
                    repeats || temporary.until <= now.max(upper.until)
                };
                temporary.overridden(slot).is_none() && !above.any(takes_over)
            })
    }

    /// The open entries of one site that have the slot, in order.
    fn holders_of(&self, slot: &Slot, site: &str) -> impl DoubleEndedIterator<Item = &Temporary> {
        let ids = self.holders.get(slot).into_iter().flatten();
        ids.filter_map(|id| self.entries.get(id))
            .filter(move |it| it.is_on(site))
    }

    fn above(&self, temporary: &Temporary, slot: &Slot) -> impl Iterator<Item = &Temporary> {
        self.holders_of(slot, &temporary.entry.site)
            .filter(|it| it.id() > temporary.id())
    }

    /// The entry whose value the slot has, as far as the journal knows, if the entry `gone` were not there.
    pub fn top(&self, slot: &Slot, site: &str, gone: Option<u64>) -> Option<(&Temporary, &Step)> {
        let top = self
            .holders_of(slot, site)
            .rfind(|it| Some(it.id()) != gone);
        let top = top.filter(|it| it.overridden(slot).is_none())?;
        Some((top, top.steps.get(slot)?))
    }

    /// The slots that hold a temporary value in this snapshot.
    pub(super) fn in_effect(&self, snapshot: &Snapshot) -> Vec<(&Slot, &Temporary)> {
        let held = self.holders.keys().filter_map(|slot| {
            let (top, step) = self.top(slot, &snapshot.site, None)?;
            slot.holds(&step.after, snapshot).then_some((slot, top))
        });
        held.collect()
    }

    pub(super) fn slots_of(&self, id: &RecordId) -> impl Iterator<Item = &Slot> {
        let slots = self.holders.range(Slot::whole(id)..).map(|(slot, _)| slot);
        slots.take_while(move |slot| slot.id == *id)
    }

    fn built_on(&self, upper: &Temporary, slot: &Slot) -> Option<(&Temporary, &Step)> {
        let earlier = upper.builds_on.iter().rev().filter(|id| **id < upper.id());
        let mut lower = earlier.filter_map(|id| self.entries.get(id));
        lower.find_map(|it| Some((it, it.steps.get(slot)?)))
    }

    /// Lists the layers from `top` down, as long as each found the value that the next had left.
    fn layers<'a>(
        &'a self,
        top: &'a Temporary,
        slot: &'a Slot,
    ) -> impl Iterator<Item = (&'a Temporary, &'a Step)> {
        let first = top.steps.get(slot).map(|step| (top, step));
        iter::successors(first, move |(upper, step)| {
            self.built_on(upper, slot)
                .filter(|(_, lower)| slot.follows(lower, step))
        })
    }

    /// The step from the value that the slot goes back to at that time, to the temporary value. What an entry repeats
    /// ends with that entry, and outlives its undo.
    pub(super) fn net_step(
        &self,
        top: &Temporary,
        slot: &Slot,
        role: UndoKind,
        at: Timestamp,
    ) -> Option<Step> {
        let own = top.steps.get(slot)?;
        let ended = self.layers(top, slot).skip(1).take_while(|(lower, step)| {
            !lower.is_open
                || lower.until <= at
                || role == UndoKind::Expiry && slot.is_same(&step.after, &own.after)
        });
        let lowest = ended.last().map_or(own, |(_, step)| step);
        Some(Step {
            after: own.after.clone(),
            ..lowest.clone()
        })
    }

    /// The reversal that ends an open entry now.
    pub fn reversal(&self, id: u64, role: UndoKind, now: Timestamp) -> Option<Reversal> {
        let temporary = self.get(id)?;
        let mut left = temporary.entry.left.clone();
        let mut steps = Steps::new();
        for slot in temporary.steps.keys() {
            let mut step = self.net_step(temporary, slot, role, now)?;
            if slot.is_same(&step.before, &step.after) && !step.rounded {
                continue;
            }
            if role == UndoKind::Expiry && self.is_taken(temporary, slot, &step, &mut left) {
                continue;
            }
            if let State::Record(record) = &mut step.after {
                *record = self.with_later_layers(temporary, &slot.id, record);
            }
            steps.insert(slot.clone(), step);
        }
        // The notes are about what comes back.
        left.retain(|it| it.severity > Severity::Note || !steps.is_empty());
        let renames = temporary.renames().cloned();
        // A record comes back as the lowest delete found it, with the temporary values that this delete took along.
        let layers = steps.keys().flat_map(|slot| self.layers(temporary, slot));
        let overrides = BTreeSet::from_iter(layers.flat_map(|(it, _)| &it.entry.overrides));
        Some(Reversal {
            id,
            owner: temporary.owner(),
            overrides: overrides.into_iter().copied().collect(),
            role,
            is_resumed: temporary.entry.is_resumed,
            site: temporary.entry.site.clone(),
            changes: renames.chain(changes_of(&steps)).collect(),
            usage: temporary.entry.usage.clone(),
            left,
        })
    }

    /// Whether a later entry decides on the slot. If the old value is lost by that, the slot is named in `left`.
    fn is_taken(
        &self,
        temporary: &Temporary,
        slot: &Slot,
        step: &Step,
        left: &mut Vec<Finding>,
    ) -> bool {
        let upper = self.above(temporary, slot).last();
        let (later, is_harmless) = match (temporary.overridden(slot), upper) {
            (Some((later, state)), _) => (
                later,
                slot.is_same(state, &step.before) || temporary.was_deleted(&slot.id),
            ),
            (None, Some(upper)) => (
                upper.id(),
                (self.layers(upper, slot)).any(|(it, _)| it.id() == temporary.id()),
            ),
            (None, None) => return false,
        };
        if !is_harmless {
            let why = format!("{slot} has changed since, and stays as entry {later} has it");
            let help = format!("history {} shows the old value", temporary.id());
            left.push(
                Finding::new(Code::NOT_REVERTED, why)
                    .help(help)
                    .about(&slot.id),
            );
        }
        true
    }

    /// Puts later temporary values into a temporary record, since a temporary raise must not keep that record alive.
    fn with_later_layers(
        &self,
        temporary: &Temporary,
        id: &RecordId,
        record: &Arc<Record>,
    ) -> Arc<Record> {
        let site = &temporary.entry.site;
        let slots = self.slots_of(id).filter(|slot| slot.part != Part::Whole);
        let later =
            slots.filter_map(|slot| Some((slot.clone(), self.top(slot, site, None)?.1.clone())));
        let mut record = record.as_ref().clone();
        for update in changes_of(&later.collect())
            .iter()
            .flat_map(Change::updates)
        {
            record.set(&update.key, update.applied_to(&record));
        }
        record.into()
    }

    /// The open entries whose values these steps replace for good.
    pub(super) fn overridden_by(
        &self,
        steps: &Steps,
        site: &str,
        gone: Option<u64>,
    ) -> Vec<(Slot, u64)> {
        let mut found = BTreeSet::new();
        for (slot, step) in steps {
            let is_deletion = slot.part == Part::Whole && !step.after.is_present();
            for held in self
                .slots_of(&slot.id)
                .filter(|it| is_deletion || *it == slot)
            {
                let top = self.top(held, site, gone);
                let top =
                    top.filter(|(_, own)| held != slot || !slot.is_same(&own.after, &step.after));
                found.extend(top.map(|(top, _)| (held.clone(), top.id())));
            }
        }
        found.into_iter().collect()
    }
}
