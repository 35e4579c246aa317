//! Appends to the journal, reads it, and takes its locks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::Serialize;

use super::entry::Entry;
use super::format::{Ending, Head, INTENT, Intent, NEWEST_FORMAT, OUTCOME};
use crate::finding::Trouble;
use crate::model::Kind;

const FILE: &str = "journal.jsonl";

pub struct Journal {
    folder: PathBuf,
    /// How long to wait for another run.
    patience: Duration,
}

/// The right to write to Slurm. It ends when dropped or, should we be killed, with our last child.
#[derive(Default)]
pub struct WriteLock {
    files: Vec<File>,
}

impl WriteLock {
    /// Children inherit the file: a write that outlives us must land before the next run reads.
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

#[derive(Default)]
pub struct Contents {
    pub entries: Vec<Entry>,
    /// Lines that were cut off or damaged.
    pub damaged: usize,
    /// Ids that a later release wrote in a format that this one does not know.
    pub newer: Vec<u64>,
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
                .with_context(|| self.trouble())?;
        }
        Ok(lock)
    }

    /// Records the intent durably, and gives its id.
    pub fn begin(&self, intent: &Intent) -> Result<u64> {
        self.append_intent(intent).with_context(|| self.trouble())
    }

    fn append_intent(&self, intent: &Intent) -> Result<u64> {
        let file = self.locked(FILE, &|| {})?;
        let id = last_id(&file)?
            .checked_add(1)
            .context("its ids are used up")?;
        append(
            &file,
            Head::new(intent.format_version(), INTENT, id),
            intent,
        )?;
        file.sync_data()?;
        if id == 1 {
            File::open(&self.folder)?.sync_all()?;
        }
        Ok(id)
    }

    /// Not synced: if a power cut loses it, the entry reads as unknown, which undo can handle.
    pub fn end(&self, id: u64, intent: &Intent, ending: &Ending) -> Result<()> {
        // A release that skips the intent would take its outcome for a damaged line.
        let format_version = intent.format_version().max(ending.format_version());
        self.locked(FILE, &|| {})
            .and_then(|file| append(&file, Head::new(format_version, OUTCOME, id), ending))
            .with_context(|| self.trouble())
    }

    pub fn read(&self) -> Result<Contents> {
        match File::open(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Contents::default()),
            file => file
                .and_then(|file| parse(BufReader::new(file)))
                .with_context(|| format!("cannot read the journal {}", self.path().display())),
        }
    }

    /// The entries of the last few kilobytes, for completion.
    pub fn recent(&self) -> Vec<Entry> {
        let bytes = File::open(self.path()).and_then(|file| tail(&file, 1 << 16));
        parse(&bytes.unwrap_or_default()[..])
            .unwrap_or_default()
            .entries
    }

    fn trouble(&self) -> Trouble {
        Trouble {
            what: format!("cannot write the journal in {}", self.folder.display()),
            help: "no change is made without a record of it: mend that folder, or choose another \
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

    /// A new file gets the rights of its folder, whatever the umask, so that admins can share one.
    fn open(&self, name: &str) -> Result<File> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)?;
        let path = self.folder.join(name);
        let mut options = OpenOptions::new();
        // In a shared folder, a link must not turn a root's append against another file.
        options
            .read(true)
            .append(true)
            .custom_flags(rustix::fs::OFlags::NOFOLLOW.bits().cast_signed());
        match options.clone().create_new(true).open(&path) {
            Ok(file) => {
                file.set_permissions(Permissions::from_mode(
                    fs::metadata(&self.folder)?.permissions().mode() & 0o666,
                ))?;
                Ok(file)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(options.open(&path)?),
            Err(error) => Err(error.into()),
        }
    }
}

fn tail(file: &File, most: u64) -> std::io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(most) as usize];
    file.read_exact_at(&mut bytes, length.saturating_sub(most))?;
    Ok(bytes)
}

/// Intents are appended in the order of their ids, so the last one is enough.
fn last_id(file: &File) -> Result<u64> {
    let mut window = 1 << 14;
    loop {
        let bytes = tail(file, window)?;
        let mut highest = 0;
        for head in bytes
            .rsplit(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Head>(line).ok())
        {
            highest = highest.max(head.id);
            if head.kind == INTENT {
                return Ok(highest);
            }
        }
        if (bytes.len() as u64) < window {
            return Ok(highest);
        }
        window *= 8;
    }
}

fn append(mut file: &File, head: Head, body: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Line<'a, T> {
        #[serde(flatten)]
        head: Head,
        #[serde(flatten)]
        body: &'a T,
    }
    let length = file.metadata()?.len();
    // After a torn line, start a fresh one.
    let mut bytes = if matches!(tail(file, 1)?[..], [] | [b'\n']) {
        Vec::new()
    } else {
        vec![b'\n']
    };
    serde_json::to_writer(&mut bytes, &Line { head, body })?;
    bytes.push(b'\n');
    Ok(file
        .write_all(&bytes)
        .inspect_err(|_| drop(file.set_len(length)))?)
}

pub(super) fn parse(reader: impl BufRead) -> std::io::Result<Contents> {
    let mut contents = Contents::default();
    let mut entries = BTreeMap::new();
    for line in reader.split(b'\n') {
        let line = line?;
        if !line.trim_ascii().is_empty()
            && read_line(&line, &mut entries, &mut contents.newer).is_none()
        {
            contents.damaged += 1;
        }
    }
    contents.newer.dedup();
    contents.entries = entries.into_values().collect();
    Ok(contents)
}

/// `None` if it is damaged.
fn read_line(line: &[u8], entries: &mut BTreeMap<u64, Entry>, newer: &mut Vec<u64>) -> Option<()> {
    let Head {
        format_version,
        kind,
        id,
    } = serde_json::from_slice(line).ok()?;
    match kind.as_str() {
        _ if format_version > NEWEST_FORMAT => newer.push(id),
        INTENT => {
            let intent = serde_json::from_slice(line).ok()?;
            entries.insert(
                id,
                Entry {
                    id,
                    format_version,
                    intent,
                    ending: None,
                },
            );
        }
        OUTCOME => entries.get_mut(&id)?.ending = Some(serde_json::from_slice(line).ok()?),
        _ => return None,
    }
    Some(())
}
