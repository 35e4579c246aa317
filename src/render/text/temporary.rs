//! When temporary values end, and what they go back to.

use anstyle::Style;

use super::appearance::Appearance;
use super::diff::diff;
use super::grid::Grid;
use super::{impact, records};
use crate::outcome::Proposal;
use crate::plan::UndoKind;
use crate::temporary::{Ends, Expiry, Part, Revival, Slot, State};
use crate::text::moment;

const MAX_ROWS: usize = 40;

/// Prints the diff, with the end dates that the change brings or meets.
pub fn proposal(proposal: &Proposal, look: Appearance) -> String {
    let (plan, temporary) = (&proposal.plan, &proposal.temporary);
    let mut text = match temporary.ends {
        Some((id, UndoKind::Expiry, until)) => {
            look.heading(&format!("Entry {id} was due at {}.", moment(until)))
        }
        _ => String::new(),
    };
    text += &diff(plan, look);
    if let Some((id, UndoKind::Cancel, until)) = temporary.ends {
        text += &look.line(
            "",
            &format!("This cancels the end of entry {id}, at {}.", moment(until)),
        );
    }
    if let Some(expiry) = &temporary.expiry {
        let verb = if expiry.repeats.is_empty() {
            "ends"
        } else {
            "now ends"
        };
        let renames = plan
            .renamed()
            .map(|(from, to)| format!("user {to} is {from} again"));
        text += &steps(&format!("It {verb}"), expiry, look);
        text += &look.lines("  ", &Vec::from_iter(renames), MAX_ROWS);
    }
    for Revival { entry, expiry } in &temporary.revivals {
        text += &steps(
            &format!("This brings back what entry {entry} had set, which ends"),
            expiry,
            look,
        );
    }
    text += &impact::hurt(&proposal.hurt, look);
    if let Some((since, clusters)) = &proposal.past {
        text += &impact::past(*since, clusters, look);
    }
    if text.is_empty() && proposal.is_unexpected() {
        text += "The diff is empty.\n";
    }
    text.extend(proposal.digest.iter().map(|it| look.line("Digest: ", it)));
    text
}

fn steps(what_ends: &str, expiry: &Expiry, look: Appearance) -> String {
    let mut text = look.heading(&format!("{what_ends} at {}:", moment(expiry.until)));
    let mut grid = Grid::new(&["Record", "Key", "Until then", "Goes back to"]).with_whole(&[0, 1]);
    for (slot, step) in expiry.steps.iter().take(look.at_most(MAX_ROWS)) {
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
    text += &grid.draw(look);
    text + &look.left_out(expiry.steps.len(), MAX_ROWS)
}

/// Prints the section of `limits` and `gpus` that lists temporary values.
pub fn ends(ends: &Ends, look: Appearance) -> String {
    let mut grid = Grid::new(&["Record", "Key", "Now", "Until", "Then"]).with_whole(&[0, 1]);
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
