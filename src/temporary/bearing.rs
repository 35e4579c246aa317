//! What a plan means for the temporary changes: it is one, ends one, or replaces their values.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::entry::Temporary;
use super::ledger::Ledger;
use super::step::{Part, Slot, Steps, changes_of, steps_of};
use crate::finding::{Code, Finding};
use crate::model::Value;
use crate::plan::{self, Plan, Reversal, Role, Source};
use crate::text::{PROGRAM, moment};

#[derive(Default)]
pub struct Bearing {
    pub term: Option<Term>,
    /// The open entry that it ends, how, and when that was due.
    pub ends: Option<(u64, Role, Timestamp)>,
    /// The temporary values that it replaces for good, each with its entry.
    overridden: Vec<(Slot, u64)>,
}

/// Of a plan with `--until`.
#[derive(PartialEq, Eq)]
pub struct Term {
    pub until: Timestamp,
    /// From what each goes back to.
    pub steps: Steps,
    pub repeats: Vec<Slot>,
    pub builds_on: Vec<u64>,
}

/// The temporary values that an input asks for again.
#[derive(Default)]
pub struct Repeats {
    slots: Vec<Slot>,
    /// It fails only because it has been done, as a second delete does.
    pub explain_errors: bool,
}

impl Repeats {
    /// They are what the input would change if the temporary values were not there.
    pub fn of(ledger: &Ledger, source: &Source, plan: &Plan) -> Self {
        let (now, real) = (&plan.before, steps_of(plan.changes()));
        let held = ledger.in_effect(now).into_iter().filter_map(|(slot, top)| {
            let step = ledger.net_step(top, slot, Role::Expiry, Timestamp::MIN)?;
            (!real.contains_key(slot)).then(|| (slot.clone(), step))
        });
        // Apart, since a line about a temporary record fails without that record.
        let (records, values): (Steps, Steps) =
            held.partition(|(slot, _)| slot.part == Part::Whole);
        let mut repeats = Self::default();
        for held in [records, values].into_iter().filter(|it| !it.is_empty()) {
            let mut without = now.clone();
            (changes_of(&held).iter()).for_each(|change| change.inverse().apply(&mut without));
            let planned = plan::plan(source, without);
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

impl Bearing {
    pub fn of(
        ledger: &Ledger,
        source: &Source,
        plan: &Plan,
        until: Option<(Timestamp, Repeats)>,
    ) -> Self {
        let reversal = source.reversal().filter(|it| it.role != Role::Undo);
        let ends = reversal.and_then(|it| Some((it.id, it.role, ledger.get(it.id)?.until)));
        let gone = ends.map(|(id, ..)| id);
        let mut bearing = Self {
            ends,
            ..Self::default()
        };
        if let Some((until, repeats)) = until {
            bearing.term = Term::of(ledger, plan, until, repeats.slots, gone);
        } else if !ledger.is_empty() {
            let steps = steps_of(plan.changes());
            bearing.overridden = ledger.overridden_by(&steps, &plan.before.site, gone);
        }
        bearing
    }

    /// Whether the journal must hear of it, even if Slurm need not.
    pub fn needs_entry(&self) -> bool {
        self.term.is_some() || self.ends.is_some()
    }

    pub fn is_expiry(&self) -> bool {
        matches!(self.ends, Some((_, Role::Expiry, _)))
    }

    pub fn overrides(&self) -> Vec<u64> {
        Vec::from_iter(BTreeSet::from_iter(
            self.overridden.iter().map(|(_, id)| *id),
        ))
    }

    /// For a plan without an end that meets temporary values.
    pub fn notes(&self, ledger: &Ledger, plan: &Plan) -> Vec<Finding> {
        if self.needs_entry() || ledger.is_empty() {
            return Vec::new();
        }
        let note =
            |slot: &Slot, why: String| Finding::new(Code::TemporaryValue, why).about(&slot.id);
        let kept = (self.overridden.iter()).filter(|(slot, _)| plan.after.contains(&slot.id));
        let mut notes = Vec::from_iter(kept.map(|(slot, entry)| {
            note(
                slot,
                format!("{slot} was temporary (entry {entry}), and this change has no end"),
            )
            .help("--until gives it one")
        }));
        for (id, target) in &plan.targets {
            for key in target.named.keys() {
                let slot = Slot::of_value(id, key);
                let value: Option<Value> =
                    plan.after.get(id).and_then(|it| it.own.get(key).cloned());
                let Some((top, step)) = ledger.top(&slot, &plan.before.site, None) else {
                    continue;
                };
                if slot.is_same(&step.after, &value.into()) {
                    let (entry, end) = (top.id(), moment(top.until));
                    let why = format!("{slot} has that value only until {end} (entry {entry})");
                    let help =
                        format!("to keep it, run {PROGRAM} undo {entry}, and then this again");
                    notes.push(note(&slot, why).help(help));
                }
            }
        }
        notes
    }
}

impl Term {
    /// `None` if there is nothing that could end.
    fn of(
        ledger: &Ledger,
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
        let top = |slot| ledger.top(slot, &plan.before.site, gone);
        let changed = (new.steps.iter())
            .filter_map(|(slot, step)| top(slot).filter(|(_, lower)| slot.follows(lower, step)));
        let lower = changed.chain(repeats.iter().filter_map(top));
        let builds_on = Vec::from_iter(BTreeSet::from_iter(lower.map(|(it, _)| it.id())));
        new.builds_on = builds_on;
        ledger.add_repeats(&mut new, &repeats);
        let steps = new.steps.keys().filter_map(|slot| {
            Some((
                slot.clone(),
                ledger.net_step(&new, slot, Role::Expiry, until)?,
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
