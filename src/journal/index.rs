//! What only a reading of the whole journal can tell. The index is a cache, and the journal is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::format::NEWEST_FORMAT;
use super::lines::{JournalLine, forwards};
use crate::outcome::Outcome;

/// This number is raised when an index is to be made in another way.
const VERSION: u32 = 1;
/// So many bytes from each end of the journal go into its fingerprint.
const SAMPLE: u64 = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    /// How many bytes of the journal the index covers.
    pub length: u64,
    fingerprint: u64,
    /// When the journal was last modified. It is compared only while the journal has not grown.
    modified: (i64, i64),
    pub entries: usize,
    pub damaged: usize,
    /// The ids of entries in a format that this release does not know.
    pub newer: Vec<u64>,
    last_id: u64,
    /// Whether two journals were joined, so that an id cannot be searched for by halves.
    pub is_unordered: bool,
    pub unfinished: BTreeMap<u64, Unfinished>,
    /// The reverts that have not got through, as pairs of the entry and its revert.
    stopped_reverts: BTreeSet<(u64, u64)>,
    /// The temporary entries that have not ended.
    pub open: BTreeMap<u64, Open>,
}

#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    at: u64,
    reverts: Option<u64>,
    overrides: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub at: u64,
    pub until: Timestamp,
    /// Where the entries start that replaced one of this entry's values, by id.
    pub overriders: BTreeMap<u64, u64>,
}

impl Index {
    /// Whether the journal is the one that the index was made from, and has at most grown.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        let found = file.metadata()?;
        let is_as_left =
            found.len() == self.length && (found.mtime(), found.mtime_nsec()) == self.modified;
        Ok((is_as_left || found.len() > self.length)
            && self.fingerprint == fingerprint(file, self.length)?)
    }

    /// Reads on to the end. `save` gets the index after the last whole line, since the rest may be half written.
    pub fn catch_up(&mut self, file: &File, save: impl FnOnce(&Self)) -> io::Result<()> {
        let (found, start) = (file.metadata()?, self.length);
        let mut torn = None;
        for line in forwards(file, start..found.len())? {
            let (_, bytes) = line?;
            if bytes.ends_with(b"\n") {
                self.take(&bytes);
            } else {
                torn = Some(bytes);
            }
        }
        if self.length > start {
            self.fingerprint = fingerprint(file, self.length)?;
            self.modified = (found.mtime(), found.mtime_nsec());
            save(self);
        }
        torn.inspect(|bytes| self.take(bytes));
        Ok(())
    }

    pub fn stopped_reverts(&self, of: u64) -> impl Iterator<Item = u64> {
        (self.stopped_reverts.range((of, 0)..=(of, u64::MAX))).map(|(_, revert)| *revert)
    }

    fn take(&mut self, bytes: &[u8]) {
        match JournalLine::of(bytes) {
            JournalLine::Intent(entry) => self.begin(*entry),
            JournalLine::Outcome(id, ending) => self.end(id, &ending.outcome),
            JournalLine::Newer(id) if self.newer.last() != Some(&id) => self.newer.push(id),
            JournalLine::Damaged => self.damaged += 1,
            JournalLine::Newer(_) | JournalLine::Blank => {}
        }
        self.length += bytes.len() as u64;
    }

    fn begin(&mut self, Entry { id, intent, .. }: Entry) {
        let at = self.length;
        self.entries += 1;
        self.is_unordered |= id <= self.last_id;
        self.last_id = id;
        if let Some(until) = intent.until {
            let overriders = BTreeMap::new();
            self.open.insert(
                id,
                Open {
                    at,
                    until,
                    overriders,
                },
            );
        }
        let unfinished = Unfinished {
            at,
            reverts: intent.undoes.or(intent.expires),
            overrides: intent.overrides,
        };
        self.stopped_reverts
            .extend(unfinished.reverts.map(|of| (of, id)));
        self.unfinished.insert(id, unfinished);
    }

    /// A revert that did not get through leaves its entry open, for the next run.
    fn end(&mut self, id: u64, outcome: &str) {
        let Some(entry) = self.unfinished.remove(&id) else {
            self.damaged += 1;
            return;
        };
        if outcome == Outcome::Failed.name() {
            self.open.remove(&id);
            entry
                .reverts
                .map(|of| self.stopped_reverts.remove(&(of, id)));
        }
        if !Outcome::means_stored(outcome) {
            return;
        }
        if let Some(reverted) = entry.reverts {
            self.open.remove(&reverted);
            self.stopped_reverts.retain(|(of, _)| *of != reverted);
            for open in self.open.values_mut() {
                open.overriders.remove(&reverted);
            }
        }
        for overridden in entry.overrides {
            if let Some(open) = self.open.get_mut(&overridden) {
                open.overriders.insert(id, entry.at);
            }
        }
    }
}

/// The fingerprint changes with another file, or with other bytes at either end of the first `length` bytes.
fn fingerprint(file: &File, length: u64) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    (VERSION, NEWEST_FORMAT, file.metadata()?.ino()).hash(&mut hasher);
    let mut sample = vec![0; length.min(SAMPLE) as usize];
    for at in [0, length.saturating_sub(SAMPLE)] {
        file.read_exact_at(&mut sample, at)?;
        sample.hash(&mut hasher);
    }
    Ok(hasher.finish())
}
