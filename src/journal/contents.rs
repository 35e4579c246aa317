//! The journal as it was when it was opened. Only what is asked for is read.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::iter;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::entry::Entry;
use super::files::{JournalFile, is_trusted};
use super::index::{FileIndex, Index};
use super::lines::{self, JournalLine};
use super::links::{Open, Spot};
use crate::finding::{Code, Finding};
use crate::logins::{Login, me};
use crate::model::Owner;
use crate::outcome::Outcome;
use crate::plan::Reversal;
use crate::text::counted;

/// A stretch as short as this is read through, and is not halved any further.
const NEAR: u64 = 1 << 12;
/// Each write reads the open temporary entries, so no more than these count of each other user.
const MAX_OPEN: usize = 10_000;

#[derive(Default)]
pub struct Contents {
    path: PathBuf,
    pub(super) is_private: bool,
    pub(super) files: Vec<JournalFile>,
    pub(super) index: Index,
    /// What was left out, and why.
    pub(super) faults: Vec<String>,
    logins: OnceCell<Vec<Login>>,
}

/// A temporary entry that has not ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct OpenEntry {
    pub id: u64,
    pub owner: Owner,
    pub until: Timestamp,
}

impl Contents {
    pub(super) fn empty(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    fn indexed(&self) -> impl Iterator<Item = (&JournalFile, &FileIndex)> {
        (self.files.iter()).filter_map(|file| Some((file, self.index.files.get(&file.folder)?)))
    }

    pub fn count(&self) -> usize {
        self.indexed().map(|(_, index)| index.entries).sum()
    }

    pub(super) fn highest_id(&self) -> u64 {
        self.indexed()
            .map(|(_, index)| index.highest_id)
            .max()
            .unwrap_or(0)
    }

    /// The ids that a later release wrote in a format that this release does not know, each with its owner.
    pub fn newer(&self) -> impl Iterator<Item = (u64, Owner)> {
        self.indexed()
            .flat_map(|(file, index)| index.newer.iter().map(|id| (*id, file.owner)))
    }

    /// Each open entry, with its number among those of its owner.
    fn numbered_open(&self) -> impl Iterator<Item = (usize, &Open)> {
        let mut counts = BTreeMap::new();
        self.index.links.open().map(move |open| {
            let (owner, count) = (open.spot.owner, counts.entry(open.spot.owner).or_insert(0));
            *count += usize::from(!is_trusted(owner));
            (*count, open)
        })
    }

    pub(super) fn open_links(&self) -> impl Iterator<Item = &Open> {
        self.numbered_open()
            .filter(|(nth, _)| *nth <= MAX_OPEN)
            .map(|(_, open)| open)
    }

    pub fn open(&self) -> impl Iterator<Item = OpenEntry> {
        self.open_links().map(|it| OpenEntry {
            id: it.spot.id,
            owner: it.spot.owner,
            until: it.until,
        })
    }

    /// Names each file and each kind of line that is left out.
    pub fn gaps(&self) -> Vec<Finding> {
        let mut gaps = self.faults.clone();
        for (_, Open { spot, .. }) in self.numbered_open().filter(|(nth, _)| *nth == MAX_OPEN + 1) {
            gaps.push(format!("the author of entry {} has {MAX_OPEN} open temporary changes, and their later ones wait until those have ended", spot.id));
        }
        for (file, index) in self.indexed() {
            let unreadable = [
                (index.damaged, "cut off or damaged"),
                (index.newer.len(), "written by a later release"),
            ];
            for (count, why) in unreadable.into_iter().filter(|(count, _)| *count > 0) {
                gaps.push(format!(
                    "{} has {} that cannot be read: {why}",
                    file.name(),
                    counted(count, "line")
                ));
            }
            if index.forged > 0 {
                gaps.push(format!(
                    "{} has {} far above all others, which may be forged",
                    file.name(),
                    counted(index.forged, "id")
                ));
            }
        }
        let finding = |gap| {
            Finding::new(
                Code::SKIPPED,
                format!("in the journal {}, {gap}", self.path.display()),
            )
        };
        gaps.into_iter().map(finding).collect()
    }

    pub fn newest_first(&self) -> impl Iterator<Item = Result<Entry>> {
        self.newest_first_of(|_| true)
    }

    /// Merges the files of the wanted owners by id.
    pub fn newest_first_of(
        &self,
        is_wanted: impl Fn(Owner) -> bool,
    ) -> impl Iterator<Item = Result<Entry>> {
        let files = self.indexed().filter(|(file, _)| is_wanted(file.owner));
        let mut files = Vec::from_iter(files.map(|(file, index)| {
            let entries = lines::newest_first(file, 0..index.length);
            entries
                .filter(|it| it.is_ok() || file.is_trusted())
                .peekable()
        }));
        iter::from_fn(move || {
            let ids = files.iter_mut().enumerate().filter_map(|(at, entries)| {
                Some((entries.peek()?.as_ref().map_or(u64::MAX, |it| it.id), at))
            });
            let (_, at) = ids.max()?;
            Some(self.told(files[at].next()?).map(|entry| self.signed(entry)))
        })
    }

    /// Finds the entries with this id, the caller's and root's first. Only a forged id has more than one.
    pub fn find(&self, id: u64) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (file, index) in self
            .indexed()
            .filter(|(_, it)| id <= it.highest_id || it.forged > 0)
        {
            entries.extend(
                self.if_trusted(file, search(file, index, id))?
                    .map(|it| self.signed(it)),
            );
        }
        Ok(entries)
    }

    pub(super) fn at(&self, spot: &Spot) -> Result<Option<Entry>> {
        let Some((file, index)) = self.indexed().find(|(file, _)| file.folder == spot.folder)
        else {
            return Ok(None);
        };
        self.if_trusted(file, entry_from(file, index, spot.at, spot.id))
    }

    /// Gives an entry of a shared journal the name of its file's owner, whatever the entry says.
    fn signed(&self, mut entry: Entry) -> Entry {
        let Some(uid) = entry
            .owner
            .uid()
            .filter(|uid| !self.is_private || *uid != me())
        else {
            return entry;
        };
        let owners = self.files.iter().filter_map(|it| it.owner.uid());
        let logins = self.logins.get_or_init(|| Login::of_all(owners.collect()));
        let intent = &mut entry.intent;
        intent.user = logins
            .iter()
            .find(|it| it.uid == uid)
            .map(|it| it.name.clone());
        intent.uid = uid;
        // Any user can set SUDO_USER.
        if !entry.owner.speaks_for(Owner::User(me())) {
            intent.sudo_user = None;
        }
        entry
    }

    /// Includes what is left to do if the entry, or an earlier try to revert it, stopped halfway.
    pub fn reversal(&self, entry: &Entry) -> Result<Reversal> {
        let mut reversal = entry.reversal();
        reversal.is_resumed = !Outcome::means_stored(entry.outcome());
        reversal.changes.extend(entry.cleared_defaults());
        let stopped = self.index.links.stopped_reverts(entry.id).iter();
        for spot in
            stopped.filter(|it| it.owner.speaks_for(entry.owner) || it.owner == Owner::User(me()))
        {
            reversal.is_resumed = true;
            reversal
                .changes
                .extend(self.at(spot)?.iter().flat_map(Entry::cleared_defaults));
        }
        Ok(reversal)
    }

    /// Another user may cut their file short while we read it, and that must stop nobody else.
    fn if_trusted(
        &self,
        file: &JournalFile,
        found: io::Result<Option<Entry>>,
    ) -> Result<Option<Entry>> {
        self.told(found).or_else(|error| {
            if file.is_trusted() {
                Err(error)
            } else {
                Ok(None)
            }
        })
    }

    pub(super) fn told<T>(&self, result: io::Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot read the journal {}", self.path.display()))
    }
}

/// Searches by halves where the ids rise through the file.
fn search(file: &JournalFile, index: &FileIndex, id: u64) -> io::Result<Option<Entry>> {
    if index.is_unordered || index.damaged > 0 && !file.is_trusted() {
        let mut all = lines::newest_first(file, 0..index.length);
        return all
            .find(|it| it.as_ref().map_or(true, |it| it.id == id))
            .transpose();
    }
    let (mut low, mut high) = (0, index.length);
    while high.saturating_sub(low) > NEAR {
        let middle = low + (high - low) / 2;
        match first_intent(file, middle..index.length)? {
            Some((at, found)) if found <= id && at < high => low = at,
            _ => high = middle,
        }
    }
    entry_from(file, index, low, id)
}

/// Finds the first entry with that id, at or after `at`, which is the start of a line.
fn entry_from(
    file: &JournalFile,
    index: &FileIndex,
    at: u64,
    id: u64,
) -> io::Result<Option<Entry>> {
    let mut found: Option<Entry> = None;
    for line in lines::forwards(file, at..index.length)? {
        match (JournalLine::of(&line?.1, file.owner), &mut found) {
            (JournalLine::Intent(entry), None) if entry.id > id => break,
            (JournalLine::Intent(entry), None) if entry.id == id => {
                found = Some(*entry);
                if index.unfinished.contains_key(&id) {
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

/// Finds where the first intent starts, and its id. The first line may be a part of a line, which reads as damaged.
fn first_intent(file: &JournalFile, range: Range<u64>) -> io::Result<Option<(u64, u64)>> {
    for line in lines::forwards(file, range)? {
        let (at, bytes) = line?;
        if let JournalLine::Intent(entry) = JournalLine::of(&bytes, file.owner) {
            return Ok(Some((at, entry.id)));
        }
    }
    Ok(None)
}
