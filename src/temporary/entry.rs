use jiff::Timestamp;

use super::step::{Part, Slot, State, Steps, steps_of};
use crate::model::{Name, Owner, RecordId};
use crate::plan::{Change, Reversal, is_same_site};

pub struct Temporary {
    pub until: Timestamp,
    /// Whether the entry has yet to end. One that has ended only tells what lies under an open one.
    pub is_open: bool,
    /// The entries whose values this one changed or repeated, in order.
    pub builds_on: Vec<u64>,
    /// What later entries without an end did to this entry's values.
    pub overrides: Vec<(u64, Steps)>,
    /// The entry as an ordinary undo has it.
    pub entry: Reversal,
    pub(super) steps: Steps,
}

impl Temporary {
    pub fn new(entry: Reversal, until: Timestamp) -> Self {
        Self {
            until,
            is_open: true,
            builds_on: Vec::new(),
            overrides: Vec::new(),
            steps: steps_of(&entry.changes),
            entry,
        }
    }

    pub fn id(&self) -> u64 {
        self.entry.id
    }

    pub fn owner(&self) -> Owner {
        self.entry.owner
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.steps.keys()
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&Slot) -> bool) {
        self.steps.retain(|slot, _| is_kept(slot));
    }

    pub fn has_user(&self, user: &Name) -> bool {
        self.slots().any(|it| it.is_of_user(user))
            || self
                .renames()
                .any(|it| matches!(it, Change::Rename { to, .. } if to == user))
    }

    /// Gives the user the name that the entry `by` gave them, so that the end finds them, and not whoever gets the old name.
    pub fn follow_rename(&mut self, by: u64, from: &Name, to: &Name) {
        let earlier = self.overrides.iter_mut().filter(|(id, _)| *id < by);
        for steps in earlier.map(|(_, steps)| steps).chain([&mut self.steps]) {
            let renamed = std::mem::take(steps).into_iter();
            *steps = renamed
                .map(|(slot, step)| (slot.renamed(from, to), step))
                .collect();
        }
        self.entry.changes.retain_mut(|change| match change {
            Change::Rename {
                from: first,
                to: last,
            } if last == from => {
                *last = to.clone();
                first.as_str() != to.as_str()
            }
            _ => true,
        });
    }

    pub fn is_on(&self, site: &str) -> bool {
        is_same_site(&self.entry.site, site)
    }

    /// The entry that took the slot from this one, and what that entry left there.
    pub(super) fn overridden(&self, slot: &Slot) -> Option<(u64, &State)> {
        let own = &self.steps.get(slot)?.after;
        self.overrides.iter().find_map(|(id, steps)| {
            let deletion = steps.get(&Slot::whole(&slot.id));
            let deletion = deletion.filter(|it| slot.part != Part::Whole && !it.after.is_present());
            let other = steps.get(slot).filter(|it| !slot.is_same(&it.after, own));
            Some((*id, &other.or(deletion)?.after))
        })
    }

    pub(super) fn was_deleted(&self, id: &RecordId) -> bool {
        let whole = Slot::whole(id);
        (self
            .overrides
            .iter()
            .filter_map(|(_, steps)| steps.get(&whole)))
        .any(|step| !step.after.is_present())
    }

    pub(super) fn renames(&self) -> impl Iterator<Item = &Change> {
        self.entry.changes.iter().filter(|it| it.id().is_none())
    }
}
