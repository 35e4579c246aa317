//! Appends entries to the caller's own file, and opens the journal for reading.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::contents::Contents;
use super::entry::Entry;
use super::files::{self, MAX_LINE_BYTES};
use super::folder::{FILE, Folder};
use super::format::{Ending, Head, INTENT, Intent, OUTCOME};
use super::index::Index;
use super::lines;
use crate::finding::WithHelp;
use crate::logins::{ROOT, me};

const INDEX: &str = "index.json";
const LAST_EXPIRE: &str = "last-expire.json";
const STILL_DUE: &str = "still-due.json";

/// Why `expire` could not end each entry, by its id.
pub type StillDue = BTreeMap<u64, String>;

pub struct Journal {
    pub(super) path: PathBuf,
    /// How long to wait for another run of the same user.
    pub(super) patience: Duration,
}

impl Journal {
    pub fn new(path: PathBuf, patience: Duration) -> Self {
        Self { path, patience }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Records the intent durably, and gives its id.
    pub fn begin(&self, intent: &Intent) -> Result<u64> {
        let begin = || -> Result<u64> {
            let _lock = self.lock_ids()?;
            let id = self
                .read()?
                .highest_id()
                .checked_add(1)
                .context("its ids are used up")?;
            let own = self.own()?;
            let file = own.append_to(FILE, 0o644)?;
            let is_first = file.metadata()?.len() == 0;
            let line = line(Head::new(INTENT, id), intent)?;
            ensure!(
                intent.until.is_none() || me() == ROOT || (line.len() as u64) < MAX_LINE_BYTES,
                "root's timer reads no entry of over {} MiB, so split the batch",
                MAX_LINE_BYTES >> 20
            );
            append(&file, &line)?;
            file.sync_data()?;
            if is_first {
                own.sync()?;
                Folder::open(&self.path)?.sync()?;
            }
            Ok(id)
        };
        begin().with_context(|| self.with_help())
    }

    /// The outcome is not synced. If a power cut loses it, the entry reads as unknown, which undo can handle.
    pub fn end(&self, id: u64, ending: &Ending) -> Result<()> {
        let end = || -> Result<()> {
            let _lock = self.lock_ids()?;
            append(
                &self.own()?.append_to(FILE, 0o644)?,
                &line(Head::new(OUTCOME, id), ending)?,
            )
        };
        end().with_context(|| self.with_help())
    }

    pub fn read(&self) -> Result<Contents> {
        let mut contents = Contents::empty(&self.path);
        let read = match Folder::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            top => top.and_then(|top| self.fill(&top, &mut contents)),
        };
        contents.told(read)?;
        Ok(contents)
    }

    /// Each user keeps an index of their own, since another's could hide an entry. Root's is good for a start.
    fn fill(&self, top: &Folder, contents: &mut Contents) -> io::Result<()> {
        contents.is_private = top.is_only_of(me());
        contents.files = files::open_all(top, &mut contents.faults)?;
        let kept = [me(), ROOT]
            .into_iter()
            .filter_map(|uid| top.of_author(uid)?.kept::<Index>(INDEX));
        contents.index = kept
            .into_iter()
            .find(|it| it.fits(&contents.files))
            .unwrap_or_default();
        // A file that has changed while the others were opened may hold an entry that a line of those refers to.
        let is_whole = || {
            let again = files::open_all(top, &mut Vec::new()).unwrap_or_default();
            let [one, other] =
                [&again, &contents.files].map(|all| all.iter().map(|it| it.found.len()));
            one.eq(other)
        };
        let save = |index: &Index| {
            if is_whole() {
                drop(top.own().and_then(|own| own.keep(INDEX, index)));
            }
        };
        contents
            .index
            .catch_up(&contents.files, &mut contents.faults, save)
    }

    /// The entries of the last few kilobytes of each file, newest first, for completion.
    pub fn recent(&self) -> Vec<Entry> {
        let files = Folder::open(&self.path).and_then(|top| files::open_all(&top, &mut Vec::new()));
        let mut entries = Vec::new();
        for file in files.iter().flatten() {
            let length = file.found.len();
            entries.extend(
                lines::newest_first(file, length.saturating_sub(1 << 16)..length)
                    .map_while(Result::ok),
            );
        }
        entries.sort_by_key(|it| std::cmp::Reverse(it.id));
        entries
    }

    /// When an `expire` that ends the caller's entries last ran. Only root's and the caller's own do that.
    pub fn last_expire(&self) -> Option<Timestamp> {
        self.kept_by_timers(LAST_EXPIRE).max()
    }

    pub fn still_due(&self) -> StillDue {
        self.kept_by_timers::<StillDue>(STILL_DUE)
            .flatten()
            .collect()
    }

    pub fn note_expire(&self, now: Timestamp) -> Result<()> {
        let kept = self.own().and_then(|own| own.keep(LAST_EXPIRE, &now));
        kept.map(drop).with_context(|| self.with_help())
    }

    /// A failure is ignored, since `audit` then only lacks the cause.
    pub fn note_still_due(&self, causes: &StillDue) {
        drop(self.own().and_then(|own| own.keep(STILL_DUE, causes)));
    }

    fn kept_by_timers<T: DeserializeOwned>(&self, name: &'static str) -> impl Iterator<Item = T> {
        let top = Folder::open(&self.path).ok();
        [me(), ROOT]
            .into_iter()
            .filter_map(move |uid| top.as_ref()?.of_author(uid)?.kept(name))
    }

    pub(super) fn own(&self) -> Result<Folder> {
        Folder::create(&self.path)?.own()
    }

    pub(super) fn with_help(&self) -> WithHelp {
        WithHelp {
            what: format!("cannot write the journal in {}", self.path.display()),
            help: "no change is made without a record of it: fix that folder, or choose another \
                   with XDG_STATE_HOME or with journal in the site config",
        }
    }
}

fn line(head: Head, body: &impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct JournalLine<'a, T> {
        #[serde(flatten)]
        head: Head,
        #[serde(flatten)]
        body: &'a T,
    }
    let mut bytes = serde_json::to_vec(&JournalLine { head, body })?;
    bytes.push(b'\n');
    Ok(bytes)
}

fn append(mut file: &File, line: &[u8]) -> Result<()> {
    let length = file.metadata()?.len();
    let mut last = [b'\n'];
    if length > 0 {
        file.read_exact_at(&mut last, length - 1)?;
    }
    // After a torn line, the new line must start on its own.
    let start: &[u8] = if last == [b'\n'] { b"" } else { b"\n" };
    let written = file.write_all(start).and_then(|()| file.write_all(line));
    Ok(written.inspect_err(|_| drop(file.set_len(length)))?)
}
