//! The journal as it was when it was opened. Only what is asked for is read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::entry::Entry;
use super::index::Index;
use super::lines::{self, JournalLine};
use crate::outcome::Outcome;
use crate::plan::Reversal;
use crate::temporary::{Temporary, TemporaryChanges, steps_of};

/// A stretch as short as this is read through, and is not halved any further.
const NEAR: u64 = 1 << 12;

pub struct Contents {
    pub(super) path: PathBuf,
    /// The file, or `None` if there is no journal yet.
    pub(super) file: Option<File>,
    pub(super) index: Index,
}

impl Contents {
    pub fn count(&self) -> usize {
        self.index.entries
    }

    pub fn damaged(&self) -> usize {
        self.index.damaged
    }

    /// The ids that a later release wrote in a format that this release does not know.
    pub fn newer(&self) -> &[u64] {
        &self.index.newer
    }

    pub fn has_due(&self, now: Timestamp) -> bool {
        self.index.open.values().any(|open| open.until <= now)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Result<Entry>> {
        (self.file.iter())
            .flat_map(|file| lines::newest_first(file, 0..self.index.length))
            .map(|entry| self.told(entry))
    }

    pub fn find(&self, id: u64) -> Result<Option<Entry>> {
        let (Some(file), false) = (&self.file, self.index.is_unordered) else {
            let mut all = self.newest_first();
            return all
                .find(|it| it.as_ref().map_or(true, |it| it.id == id))
                .transpose();
        };
        self.told(self.search(file, id))
    }

    /// Searches by halves, since ids rise through the file.
    fn search(&self, file: &File, id: u64) -> io::Result<Option<Entry>> {
        let (mut low, mut high) = (0, self.index.length);
        while high.saturating_sub(low) > NEAR {
            let middle = low + (high - low) / 2;
            match first_intent(file, middle..self.index.length)? {
                Some((at, found)) if found <= id && at < high => low = at,
                _ => high = middle,
            }
        }
        self.entry_from(low, id)
    }

    /// Finds the first entry with that id, at or after `at`, which is the start of a line.
    fn entry_from(&self, at: u64, id: u64) -> io::Result<Option<Entry>> {
        let Some(file) = &self.file else {
            return Ok(None);
        };
        let mut found: Option<Entry> = None;
        for line in lines::forwards(file, at..self.index.length)? {
            match (JournalLine::of(&line?.1), &mut found) {
                (JournalLine::Intent(entry), None) if entry.id > id => break,
                (JournalLine::Intent(entry), None) if entry.id == id => {
                    found = Some(*entry);
                    if self.index.unfinished.contains_key(&id) {
                        break;
                    }
                }
                (JournalLine::Outcome(of, ending), Some(entry)) if of == id => {
                    entry.ending = Some(ending);
                    break;
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// Includes what is left to do if the entry, or an earlier try to revert it, stopped halfway.
    pub fn reversal(&self, entry: &Entry) -> Result<Reversal> {
        let mut reversal = entry.reversal();
        reversal.is_resumed = !Outcome::means_stored(entry.outcome());
        reversal.changes.extend(entry.cleared_defaults());
        for id in self.index.stopped_reverts(entry.id) {
            reversal.is_resumed = true;
            reversal
                .changes
                .extend(self.find(id)?.iter().flat_map(Entry::cleared_defaults));
        }
        Ok(reversal)
    }

    pub fn temporaries(&self) -> Result<TemporaryChanges> {
        let mut entries = BTreeMap::new();
        for (id, open) in &self.index.open {
            entries.extend(
                self.told(self.entry_from(open.at, *id))?
                    .map(|it| (*id, it)),
            );
        }
        let lower = |entry: &Entry| entry.intent.builds_on.clone();
        let mut wanted = Vec::from_iter(entries.values().flat_map(lower));
        while let Some(id) = wanted.pop() {
            if !entries.contains_key(&id)
                && let Some(entry) = self.find(id)?
            {
                wanted.extend(lower(&entry));
                entries.insert(id, entry);
            }
        }
        let mut temporaries = TemporaryChanges::default();
        for (id, entry) in entries {
            let Some(until) = entry.intent.until else {
                continue;
            };
            let open = self.index.open.get(&id);
            let mut temporary = Temporary::new(self.reversal(&entry)?, until);
            temporary.is_open = open.is_some();
            for (later, at) in open.iter().flat_map(|it| &it.overriders) {
                let entry = self.told(self.entry_from(*at, *later))?;
                let steps = entry.map(|it| (*later, steps_of(&it.reversal().changes)));
                temporary.overrides.extend(steps);
            }
            temporary.builds_on = entry.intent.builds_on;
            let repeats = entry.intent.repeats.iter().filter_map(|it| it.slot());
            temporaries.add(temporary, &Vec::from_iter(repeats));
        }
        Ok(temporaries)
    }

    fn told<T>(&self, result: io::Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot read the journal {}", self.path.display()))
    }
}

/// Finds where the first intent starts, and its id. The first line may be a part of a line, which reads as damaged.
fn first_intent(file: &File, range: std::ops::Range<u64>) -> io::Result<Option<(u64, u64)>> {
    for line in lines::forwards(file, range)? {
        let (at, bytes) = line?;
        if let JournalLine::Intent(entry) = JournalLine::of(&bytes) {
            return Ok(Some((at, entry.id)));
        }
    }
    Ok(None)
}
