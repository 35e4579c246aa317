//! What a plan means for the temporary changes. It may be one, end one, or replace their values.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::entry::Temporary;
use super::layers::TemporaryChanges;
use super::step::{Part, Slot, Steps, changes_of, steps_of};
use crate::finding::Finding;
use crate::plan::{self, Plan, Reversal, Source, UndoKind};

#[derive(Default)]
pub struct TemporaryEffect {
    pub expiry: Option<Expiry>,
    /// The open entry that the plan ends, how it does so, and when that was due.
    pub ends: Option<(u64, UndoKind, Timestamp)>,
    /// The temporary values that the plan replaces for good or deletes, each with its entry.
    pub overridden: Vec<(Slot, u64)>,
    pub revivals: Vec<Revival>,
}

/// The values that the plan brings back, of a temporary entry that would no longer end them. They get that end again.
#[derive(PartialEq, Eq)]
pub struct Revival {
    pub entry: u64,
    pub expiry: Expiry,
}

#[derive(PartialEq, Eq)]
pub struct Expiry {
    pub until: Timestamp,
    /// For each slot, the step from the value that it goes back to.
    pub steps: Steps,
    pub repeats: Vec<Slot>,
    pub builds_on: Vec<u64>,
}

#[derive(Default)]
pub struct Repeats {
    slots: Vec<Slot>,
    /// Whether the input fails only because it has been done already, as a second delete does.
    pub explain_errors: bool,
}

impl Repeats {
    /// The repeats are what the input would change if the temporary values were not there.
    pub fn of(temporaries: &TemporaryChanges, source: &Source, plan: &Plan) -> Self {
        let (now, real) = (&plan.before, steps_of(plan.changes()));
        let held = temporaries
            .in_effect(now)
            .into_iter()
            .filter_map(|(slot, top)| {
                let step = temporaries.net_step(top, slot, UndoKind::Expiry, Timestamp::MIN)?;
                (!real.contains_key(slot)).then(|| (slot.clone(), step))
            });
        // Records and values are tried apart, since a line about a temporary record fails without that record.
        let (records, values): (Steps, Steps) =
            held.partition(|(slot, _)| slot.part == Part::Whole);
        let mut repeats = Self::default();
        for held in [records, values].into_iter().filter(|it| !it.is_empty()) {
            let mut without = now.clone();
            (changes_of(&held).iter()).for_each(|change| change.inverse().apply(&mut without));
            let planned = plan::plan(source, without, plan::Tolerance::default());
            let asked = steps_of(planned.plan.changes());
            let again = asked.iter().filter(|(slot, step)| {
                (held.get(slot)).is_some_and(|it| slot.is_same(&it.after, &step.after))
            });
            let again = Vec::from_iter(again.map(|(slot, _)| slot.clone()));
            repeats.explain_errors |= plan.calls.is_empty()
                && !again.is_empty()
                && again.len() == asked.len()
                && !planned.findings.iter().any(Finding::is_error);
            repeats.slots.extend(again);
        }
        repeats
    }
}

impl TemporaryEffect {
    pub fn of(
        temporaries: &TemporaryChanges,
        source: &Source,
        plan: &Plan,
        until: Option<(Timestamp, Repeats)>,
    ) -> Self {
        let reversal = source.reversal().filter(|it| it.role != UndoKind::Undo);
        let ends = reversal.and_then(|it| Some((it.id, it.role, temporaries.get(it.id)?.until)));
        let gone = ends.map(|(id, ..)| id);
        let mut temporary = Self {
            ends,
            ..Self::default()
        };
        let has_end = until.is_some();
        if let Some((until, repeats)) = until {
            temporary.expiry = Expiry::of(temporaries, plan, until, repeats.slots, gone);
        }
        if !temporaries.is_empty() {
            let steps = steps_of(plan.changes());
            temporary.overridden = temporaries.overridden_by(&steps, &plan.before.site, gone);
            // A change with an end lies on top of the slots that it has itself.
            temporary
                .overridden
                .retain(|(slot, _)| !has_end || !steps.contains_key(slot));
        }
        temporary
    }

    /// `layers` has the entries with the ids `replaced`, and the layers under them.
    pub fn revivals(
        layers: &TemporaryChanges,
        replaced: &[u64],
        plan: &Plan,
        now: Timestamp,
    ) -> Vec<Revival> {
        let mut revivals = Vec::new();
        for temporary in replaced.iter().filter_map(|id| layers.open_or_ended(*id)) {
            let would_stay =
                |slot: &&Slot| !temporary.is_open || temporary.overridden(slot).is_some();
            let steps = temporary.slots().filter(would_stay).filter_map(|slot| {
                let step =
                    layers.net_step(temporary, slot, UndoKind::Expiry, now.max(temporary.until))?;
                let comes_back =
                    slot.holds(&step.after, &plan.after) && !slot.holds(&step.after, &plan.before);
                (comes_back && !slot.is_same(&step.before, &step.after))
                    .then(|| (slot.clone(), step))
            });
            let expiry = Expiry {
                until: temporary.until,
                steps: steps.collect(),
                repeats: Vec::new(),
                builds_on: temporary.builds_on.clone(),
            };
            if !expiry.steps.is_empty() {
                revivals.push(Revival {
                    entry: temporary.id(),
                    expiry,
                });
            }
        }
        revivals
    }

    /// Whether the journal needs an entry, even if nothing is sent to Slurm.
    pub fn needs_entry(&self) -> bool {
        self.expiry.is_some() || self.ends.is_some()
    }

    pub fn is_expiry(&self) -> bool {
        matches!(self.ends, Some((_, UndoKind::Expiry, _)))
    }

    pub fn overrides(&self) -> Vec<u64> {
        Vec::from_iter(BTreeSet::from_iter(
            self.overridden.iter().map(|(_, id)| *id),
        ))
    }
}

impl Expiry {
    /// Returns `None` if there is nothing that could end.
    fn of(
        temporaries: &TemporaryChanges,
        plan: &Plan,
        until: Timestamp,
        repeats: Vec<Slot>,
        gone: Option<u64>,
    ) -> Option<Self> {
        if plan.changes().next().is_none() && repeats.is_empty() {
            return None;
        }
        let entry = Reversal {
            id: u64::MAX,
            changes: plan.changes().cloned().collect(),
            ..Reversal::default()
        };
        let mut new = Temporary::new(entry, until);
        let top = |slot| temporaries.top(slot, &plan.before.site, gone);
        let changed = (new.steps.iter())
            .filter_map(|(slot, step)| top(slot).filter(|(_, lower)| slot.follows(lower, step)));
        let lower = changed.chain(repeats.iter().filter_map(top));
        let builds_on = Vec::from_iter(BTreeSet::from_iter(lower.map(|(it, _)| it.id())));
        new.builds_on = builds_on;
        temporaries.add_repeats(&mut new, &repeats);
        let steps = new.steps.keys().filter_map(|slot| {
            Some((
                slot.clone(),
                temporaries.net_step(&new, slot, UndoKind::Expiry, until)?,
            ))
        });
        Some(Self {
            until,
            steps: steps.collect(),
            repeats,
            builds_on: new.builds_on,
        })
    }
}
