//! What only a reading of the whole journal can tell. The index is a cache, and the journal is the truth.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::files::JournalFile;
use super::format::NEWEST_FORMAT;
use super::lines::{JournalLine, forwards};
use super::links::{Links, Spot, Step};
use crate::model::Owner;

/// This number is raised when an index is to be made in another way.
const VERSION: u32 = 2;
/// So many bytes from each end of a file go into its fingerprint.
const SAMPLE: u64 = 1024;
/// Another user's file is left out if it has more than this to read. That is about a million entries.
const MAX_UNREAD_BYTES: u64 = 1 << 30;
/// No entry is shorter than this, so the size of the files bounds the ids that can be in use.
const MIN_ENTRY_BYTES: u64 = 150;
/// So many ids may belong to entries in files that the caller cannot read.
const UNSEEN_IDS: u64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    /// What is known of each file, by the name of its folder.
    pub files: BTreeMap<String, FileIndex>,
    pub links: Links,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FileIndex {
    owner: Owner,
    /// How many bytes of the file the index covers.
    pub length: u64,
    fingerprint: u64,
    /// When the file was last modified. It is compared only while the file has not grown.
    modified: (i64, i64),
    pub entries: usize,
    pub damaged: usize,
    /// How many ids are higher than any that can be in use. They do not count in `highest_id`.
    pub forged: usize,
    /// The ids of entries in a format that this release does not know.
    pub newer: Vec<u64>,
    last_id: u64,
    pub highest_id: u64,
    /// Whether two files were joined, so that an id cannot be searched for by halves.
    pub is_unordered: bool,
    /// The entries without an outcome, each with what it does to others if it does anything.
    pub unfinished: BTreeMap<u64, Option<Step>>,
}

impl Index {
    /// Whether the files are those that the index was made from, and have at most grown.
    pub fn fits(&self, files: &[JournalFile]) -> bool {
        self.files.iter().all(|(folder, known)| {
            files
                .iter()
                .any(|file| file.folder == *folder && known.fits(file))
        })
    }

    /// Reads on to the end. `save` gets the index after the last whole line of each file, since the rest may be half
    /// written.
    pub fn catch_up(
        &mut self,
        files: &[JournalFile],
        faults: &mut Vec<String>,
        save: impl FnOnce(&Self),
    ) -> io::Result<()> {
        let covered = self.covered();
        let size: u64 = files
            .iter()
            .map(|it| it.found.len().min(MAX_UNREAD_BYTES))
            .sum();
        let mut highest_trusted = 0;
        let (mut steps, mut torn) = (Vec::new(), Vec::new());
        for file in files {
            let most = match file.is_trusted() {
                true => u64::MAX,
                false => (size / MIN_ENTRY_BYTES + UNSEEN_IDS).saturating_add(highest_trusted),
            };
            let known = self.files.entry(file.folder.clone()).or_default();
            match known.read_on(file, most, &mut steps) {
                Ok(rest) => torn.extend(rest.map(|bytes| (file, most, bytes))),
                Err(error) if file.is_trusted() => return Err(error),
                Err(error) => faults.push(format!("{} cannot be read: {error}", file.name())),
            }
            if file.is_trusted() {
                highest_trusted = known.highest_id.max(highest_trusted);
            }
        }
        self.links.take(&mut steps);
        if self.covered() > covered {
            save(self);
        }
        for (file, most, bytes) in torn {
            let known = self.files.entry(file.folder.clone()).or_default();
            known.take(file, &bytes, most, &mut steps);
        }
        self.links.take(&mut steps);
        Ok(())
    }

    fn covered(&self) -> u64 {
        self.files.values().map(|it| it.length).sum()
    }
}

impl FileIndex {
    fn fits(&self, file: &JournalFile) -> bool {
        let found = &file.found;
        let is_as_left =
            found.len() == self.length && (found.mtime(), found.mtime_nsec()) == self.modified;
        self.length == 0
            || (is_as_left || found.len() > self.length)
                && self.owner == file.owner
                && fingerprint(file, self.length).is_ok_and(|it| it == self.fingerprint)
    }

    /// Returns the last line if it has no end yet.
    fn read_on(
        &mut self,
        file: &JournalFile,
        most: u64,
        steps: &mut Vec<Step>,
    ) -> io::Result<Option<Vec<u8>>> {
        let (found, mut torn) = (&file.found, None);
        let unread = found.len().saturating_sub(self.length);
        if unread == 0 {
            return Ok(None);
        }
        if unread > MAX_UNREAD_BYTES && !file.is_trusted() {
            return Err(io::Error::other(format!(
                "it is over {} GiB",
                MAX_UNREAD_BYTES >> 30
            )));
        }
        for line in forwards(file, self.length..found.len())? {
            let (_, bytes) = line?;
            if bytes.ends_with(b"\n") || bytes.len() as u64 == file.longest_line() {
                self.take(file, &bytes, most, steps);
            } else {
                torn = Some(bytes);
            }
        }
        self.owner = file.owner;
        self.fingerprint = fingerprint(file, self.length)?;
        self.modified = (found.mtime(), found.mtime_nsec());
        Ok(torn)
    }

    fn take(&mut self, file: &JournalFile, bytes: &[u8], most: u64, steps: &mut Vec<Step>) {
        match JournalLine::of(bytes, file.owner) {
            JournalLine::Intent(entry) => {
                self.count_id(entry.id, most);
                steps.extend(self.begin(file, *entry));
            }
            JournalLine::Outcome(id, ending) => match self.unfinished.remove(&id) {
                Some(step) => steps.extend(step.map(|it| it.ended(&ending))),
                None => self.damaged += 1,
            },
            JournalLine::Newer(id) if self.newer.last() != Some(&id) => {
                self.count_id(id, most);
                self.newer.push(id);
            }
            JournalLine::Damaged => self.damaged += 1,
            JournalLine::Newer(_) | JournalLine::Blank => {}
        }
        self.length += bytes.len() as u64;
    }

    fn count_id(&mut self, id: u64, most: u64) {
        if id > most {
            self.forged += 1;
        } else {
            self.highest_id = self.highest_id.max(id);
        }
    }

    fn begin(&mut self, file: &JournalFile, entry: Entry) -> Option<Step> {
        let id = entry.id;
        self.entries += 1;
        self.is_unordered |= id <= self.last_id;
        self.last_id = id;
        let spot = Spot {
            id,
            owner: file.owner,
            recorded_uid: entry.intent.uid,
            folder: file.folder.clone(),
            at: self.length,
        };
        let step = Step::of(spot, entry.intent);
        self.unfinished.insert(id, step.clone());
        step
    }
}

/// The fingerprint changes with another file, or with other bytes at either end of the first `length` bytes.
fn fingerprint(file: &JournalFile, length: u64) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    (VERSION, NEWEST_FORMAT, file.found.ino()).hash(&mut hasher);
    let mut sample = vec![0; length.min(SAMPLE) as usize];
    for at in [0, length.saturating_sub(SAMPLE)] {
        file.file.read_exact_at(&mut sample, at)?;
        sample.hash(&mut hasher);
    }
    Ok(hasher.finish())
}
