//! The journal's folder: appends to the file, opens it, and takes the locks.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rustix::io::{FdFlags, fcntl_setfd};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::contents::Contents;
use super::entry::Entry;
use super::format::{Ending, Head, INTENT, Intent, OUTCOME};
use super::index::Index;
use super::lines;
use crate::finding::WithHelp;
use crate::model::Kind;

const FILE: &str = "journal.jsonl";
const INDEX: &str = "index.json";
const LAST_EXPIRE: &str = "last-expire.json";

pub struct Journal {
    pub(super) folder: PathBuf,
    /// How long to wait for another run.
    patience: Duration,
}

/// The right to write to Slurm. It ends when it is dropped or, if we are killed, with our last child.
#[derive(Default)]
pub struct WriteLock {
    files: Vec<File>,
}

impl WriteLock {
    /// Children inherit the file, since a write that outlives us must land before the next run reads.
    fn hold(&mut self, file: File) -> Result<()> {
        fcntl_setfd(&file, FdFlags::empty())?;
        self.files.push(file);
        Ok(())
    }
}

impl Drop for WriteLock {
    /// Closing is not enough, since a wrapper may have left a daemon that has the file too.
    fn drop(&mut self) {
        for file in &self.files {
            let _ = file.unlock();
        }
    }
}

impl Journal {
    pub fn new(folder: PathBuf, patience: Duration) -> Self {
        Self { folder, patience }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    /// Slurm loses one of two edits of a QOS made at once, and `+=` must not count from a stale value.
    pub fn lock(&self, tables: &BTreeSet<Kind>, waiting: impl Fn()) -> Result<WriteLock> {
        let mut lock = WriteLock::default();
        for table in tables {
            let name = if *table == Kind::Qos {
                "qos.lock"
            } else {
                "associations.lock"
            };
            self.locked(name, &waiting)
                .and_then(|file| lock.hold(file))
                .with_context(|| self.with_help())?;
        }
        Ok(lock)
    }

    /// Records the intent durably, and gives its id.
    pub fn begin(&self, intent: &Intent) -> Result<u64> {
        self.append_intent(intent).with_context(|| self.with_help())
    }

    fn append_intent(&self, intent: &Intent) -> Result<u64> {
        let file = self.locked(FILE, &|| {})?;
        let id = last_id(&file)?
            .checked_add(1)
            .context("its ids are used up")?;
        append(&file, Head::new(INTENT, id), intent)?;
        file.sync_data()?;
        if id == 1 {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(id)
    }

    /// The outcome is not synced. If a power cut loses it, the entry reads as unknown, which undo can handle.
    pub fn end(&self, id: u64, ending: &Ending) -> Result<()> {
        self.locked(FILE, &|| {})
            .and_then(|file| append(&file, Head::new(OUTCOME, id), ending))
            .with_context(|| self.with_help())
    }

    pub fn read(&self) -> Result<Contents> {
        let path = self.path();
        let opened = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok((Index::default(), None)),
            file => file.and_then(|file| Ok((self.index(&file)?, Some(file)))),
        };
        let (index, file) =
            opened.with_context(|| format!("cannot read the journal {}", path.display()))?;
        Ok(Contents { path, file, index })
    }

    /// A caller who may not store the index reads on from where it ends, each time.
    fn index(&self, file: &File) -> io::Result<Index> {
        let mut index: Index = self.kept(INDEX).unwrap_or_default();
        if !index.fits(file)? {
            index = Index::default();
        }
        index.catch_up(file, |index| drop(self.keep(INDEX, index)))?;
        Ok(index)
    }

    /// The entries of the last few kilobytes, newest first, for completion.
    pub fn recent(&self) -> Vec<Entry> {
        let Ok(file) = File::open(self.path()) else {
            return Vec::new();
        };
        let length = file.metadata().map_or(0, |it| it.len());
        let entries = lines::newest_first(&file, length.saturating_sub(1 << 16)..length);
        entries.map_while(Result::ok).collect()
    }

    pub fn last_expire(&self) -> Option<Timestamp> {
        self.kept(LAST_EXPIRE)
    }

    /// A failure is ignored, since `--until` then only warns too often.
    pub fn note_expire(&self, now: Timestamp) {
        drop(self.keep(LAST_EXPIRE, &now));
    }

    pub(super) fn kept<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    /// Replaces a file at once, so that its readers need no lock.
    pub(super) fn keep(&self, name: &str, value: &impl Serialize) -> Result<File> {
        let rights = self.rights()?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.as_file().set_permissions(rights)?;
        Ok(file.persist(self.folder.join(name))?)
    }

    /// Makes the folder, and returns its rights. A new file gets those whatever the umask, so that admins can share a
    /// journal.
    fn rights(&self) -> io::Result<Permissions> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let mode = fs::metadata(&self.folder)?.permissions().mode();
        Ok(Permissions::from_mode(mode & 0o666))
    }

    pub(super) fn with_help(&self) -> WithHelp {
        WithHelp {
            what: format!("cannot write the journal in {}", self.folder.display()),
            help: "no change is made without a record of it: fix that folder, or choose another \
                   with XDG_STATE_HOME or with journal in the site config",
        }
    }

    fn locked(&self, name: &str, waiting: &dyn Fn()) -> Result<File> {
        let file = self.open(name)?;
        let started = Instant::now();
        let mut told = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => {
                    return Err(error).context("its file system cannot lock files");
                }
                Err(TryLockError::WouldBlock) if started.elapsed() > self.patience => {
                    bail!(
                        "another run has held {name} for {} s",
                        self.patience.as_secs()
                    )
                }
                Err(TryLockError::WouldBlock) => {
                    if !told && started.elapsed() > Duration::from_secs(2) {
                        waiting();
                        told = true;
                    }
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
        }
    }

    pub(super) fn open(&self, name: &str) -> Result<File> {
        let rights = self.rights()?;
        let path = self.folder.join(name);
        let mut options = OpenOptions::new();
        // In a shared folder, a link must not turn a root's append against another file.
        options
            .read(true)
            .append(true)
            .custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed());
        match options.clone().create_new(true).open(&path) {
            Ok(file) => {
                file.set_permissions(rights)?;
                Ok(file)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(options.open(&path)?),
            Err(error) => Err(error.into()),
        }
    }
}

/// Intents are appended in the order of their ids, so the last intent is enough.
fn last_id(file: &File) -> Result<u64> {
    let mut highest = 0;
    for line in lines::backwards(file, 0..file.metadata()?.len()) {
        if let Ok(head) = serde_json::from_slice::<Head>(&line?) {
            highest = highest.max(head.id);
            if head.kind == INTENT {
                break;
            }
        }
    }
    Ok(highest)
}

fn append(mut file: &File, head: Head, body: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct JournalLine<'a, T> {
        #[serde(flatten)]
        head: Head,
        #[serde(flatten)]
        body: &'a T,
    }
    let length = file.metadata()?.len();
    let mut last = [b'\n'];
    if length > 0 {
        file.read_exact_at(&mut last, length - 1)?;
    }
    // After a torn line, the new line must start on its own.
    let mut bytes = Vec::from_iter((last != [b'\n']).then_some(b'\n'));
    serde_json::to_writer(&mut bytes, &JournalLine { head, body })?;
    bytes.push(b'\n');
    Ok(file
        .write_all(&bytes)
        .inspect_err(|_| drop(file.set_len(length)))?)
}
