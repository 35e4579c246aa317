//! When temporary values end, and what they go back to.

use anstyle::Style;

use super::diff::diff;
use super::grid::Grid;
use super::look::Look;
use super::records;
use crate::outcome::Proposal;
use crate::plan::{Plan, Role};
use crate::temporary::{Ends, Part, Slot, State, Term};
use crate::text::moment;

const MAX_ROWS: usize = 40;

/// The diff, with the ends that it brings or meets.
pub fn proposal(Proposal { plan, bearing, .. }: &Proposal, look: Look) -> String {
    let mut text = match bearing.ends {
        Some((id, Role::Expiry, until)) => {
            look.heading(&format!("Entry {id} was due at {}.", moment(until)))
        }
        _ => String::new(),
    };
    text += &diff(plan, look);
    if let Some((id, Role::Cancel, until)) = bearing.ends {
        text += &look.line(
            "",
            &format!("This cancels the end of entry {id}, at {}.", moment(until)),
        );
    }
    text.extend(bearing.term.as_ref().map(|it| term(it, plan, look)));
    text
}

fn term(term: &Term, plan: &Plan, look: Look) -> String {
    let verb = if term.repeats.is_empty() {
        "ends"
    } else {
        "now ends"
    };
    let mut text = look.heading(&format!("It {verb} at {}:", moment(term.until)));
    let mut grid = Grid::new(&["Record", "Key", "Until then", "Goes back to"]);
    for (slot, step) in term.steps.iter().take(look.at_most(MAX_ROWS)) {
        let [after, before] = [&step.after, &step.before].map(|it| state(slot, it));
        grid.add(
            &[
                records::path(&slot.id),
                slot.part.to_string(),
                after,
                before,
            ],
            Style::new(),
        );
    }
    text += &(grid.draw(look) + &look.left_out(term.steps.len(), MAX_ROWS));
    let renames = plan
        .renamed()
        .map(|(from, to)| format!("user {to} is {from} again"));
    text + &look.lines("  ", &Vec::from_iter(renames), MAX_ROWS)
}

/// A section of `limits` and `gpus`.
pub fn ends(ends: &Ends, look: Look) -> String {
    let mut grid = Grid::new(&["Record", "Key", "Now", "Until", "Then"]);
    for (slot, end) in ends.iter().take(look.at_most(MAX_ROWS)) {
        let [now, then] = [&end.step.after, &end.step.before].map(|it| state(slot, it));
        let cells = [
            records::path(&slot.id),
            slot.part.to_string(),
            now,
            moment(end.until),
            then,
        ];
        grid.add(&cells, Style::new());
    }
    match ends.iter().len() {
        0 => String::new(),
        count => look.heading("Temporary") + &grid.draw(look) + &look.left_out(count, MAX_ROWS),
    }
}

fn state(slot: &Slot, state: &State) -> String {
    match (&slot.part, state.is_present()) {
        (Part::Value(key), _) => key.display_own(state.value()),
        (Part::Member(..), true) => "listed".to_owned(),
        (Part::Member(..), false) => "not listed".to_owned(),
        (Part::Whole, true) => "exists".to_owned(),
        (Part::Whole, false) => "deleted".to_owned(),
    }
}
