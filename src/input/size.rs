//! How large one batch may be. Within these limits, a run takes under 1 GB of memory.

use super::action::{Action, Command};
use crate::finding::{Code, Finding};

pub const MAX_COMMANDS: usize = 150_000;
/// The most rows that a table may have, and the most lines that a dump may have.
pub const MAX_RECORDS: usize = 200_000;
pub const MAX_CELLS: usize = 8_000_000;
const MAX_NAMES: usize = 800_000;
const MAX_ADDED: usize = 60_000;
const MAX_VALUES: usize = 500_000;
pub const MAX_MODIFIED: usize = 1_000_000;
/// So many words of a command may be something other than values: its verb, entity, conditions, `where` and `set`.
const OTHER_WORDS: usize = 10;

#[derive(Default)]
pub struct Size {
    names: usize,
    pub added: usize,
    /// A value of an `add` counts once for each new record.
    pub values: usize,
    /// A record counts once for each line that modifies it.
    pub modified: usize,
}

impl Size {
    /// Counts an `add` on a site with so many clusters, and gives the number of its records.
    pub fn count_add(&mut self, command: &Command, clusters: usize) -> usize {
        let records = command.records_named(clusters);
        self.added = self.added.saturating_add(records);
        self.values =
            (self.values).saturating_add(records.saturating_mul(command.assignments.len()));
        records
    }

    /// Counts a line with so many words, before the site is known.
    pub fn count_line(&mut self, words: usize, action: Option<&Action>) {
        // A word that is repeated or unknown takes as much memory as a value.
        let least_values = self.values + words.saturating_sub(OTHER_WORDS);
        match action {
            Some(Action::Add(command)) => drop(self.count_add(command, 1)),
            Some(Action::Modify(command)) => self.values += command.assignments.len(),
            _ => {}
        }
        self.values = self.values.max(least_values);
        if let Some(Command { selector, .. }) = action.and_then(Action::command) {
            let lists = [
                &selector.names,
                &selector.accounts,
                &selector.clusters,
                &selector.partitions,
            ];
            self.names += lists
                .into_iter()
                .chain(selector.filters.values())
                .map(Vec::len)
                .sum::<usize>();
        }
    }

    pub fn excess(&self) -> Option<Finding> {
        [
            (self.added, "adds", MAX_ADDED, "associations"),
            (self.names, "has", MAX_NAMES, "names, with ranges expanded"),
            (self.values, "sets", MAX_VALUES, "values"),
            (
                self.modified,
                "modifies",
                MAX_MODIFIED,
                "records, counting each line's anew",
            ),
        ]
        .into_iter()
        .find(|(count, _, most, _)| count > most)
        .map(|(_, verb, most, noun)| too_many(verb, most, noun))
    }
}

pub fn too_many(verb: &str, most: usize, noun: &str) -> Finding {
    Finding::new(
        Code::BAD_INPUT,
        format!("one batch {verb} at most {most} {noun}"),
    )
    .help("split it")
}

/// Returns the first item that is past the limit. A text with few lines is not read twice.
pub fn past<I: Iterator>(most: usize, text: &str, items: impl FnOnce() -> I) -> Option<I::Item> {
    text.lines().nth(most)?;
    items().nth(most)
}
