//! The locks that order writes. An author's own runs wait for each other as long as it takes. They wait for a colleague
//! only for a moment, since nobody may block another's writes.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::io::{FdFlags, fcntl_setfd};

use super::folder::Folder;
use super::store::Journal;
use crate::logins::me;
use crate::model::Kind;

const OF_QOS: &str = "qos.lock";
const OF_ASSOCIATIONS: &str = "associations.lock";
const FOR_A_COLLEAGUES_WRITE: Duration = Duration::from_secs(5);
const FOR_A_COLLEAGUES_ID: Duration = Duration::from_secs(1);
const BEFORE_REMARK: Duration = Duration::from_secs(2);

/// The right to write to Slurm. It ends when it is dropped or, if we are killed, with our last child.
#[derive(Default)]
pub struct WriteLock {
    files: Vec<File>,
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
    /// Runs that wait for each other need not plan again, and see no value that a repair has changed for a moment.
    pub fn lock(&self, tables: &BTreeSet<Kind>, remark: impl Fn(&str)) -> Result<WriteLock> {
        let names = tables.iter().map(|table| match table {
            Kind::Qos => OF_QOS,
            _ => OF_ASSOCIATIONS,
        });
        let lock = self.take(&Vec::from_iter(names), FOR_A_COLLEAGUES_WRITE, &remark);
        let lock = lock.with_context(|| self.with_help())?;
        // Children inherit the files, since a write that outlives us must land before the next run reads.
        for file in &lock.files {
            fcntl_setfd(file, FdFlags::empty())?;
        }
        Ok(lock)
    }

    /// Keeps another author's runs from writing. It fails at once if one of them is writing now.
    pub fn lock_out(&self, author: u32) -> Result<WriteLock> {
        let folder = self.folder_of(author).context("its folder is gone")?;
        let mut lock = WriteLock::default();
        for file in [OF_QOS, OF_ASSOCIATIONS]
            .into_iter()
            .filter_map(|name| folder.read(name).ok())
        {
            file.try_lock()?;
            lock.files.push(file);
        }
        Ok(lock)
    }

    /// This lock is held while an id is chosen, and while a line is appended.
    pub(super) fn lock_ids(&self) -> Result<WriteLock> {
        self.take(&["ids.lock"], FOR_A_COLLEAGUES_ID, &|_| {})
    }

    fn take(
        &self,
        names: &[&str],
        for_colleagues: Duration,
        remark: &dyn Fn(&str),
    ) -> Result<WriteLock> {
        let top = Folder::create(&self.path)?;
        let (own, mut lock) = (top.own()?, WriteLock::default());
        for name in names {
            // Whoever can read a file can lock it.
            let file = own.append_to(name, 0o600)?;
            let locked = wait_for(file, Instant::now() + self.patience, remark)?;
            lock.files.push(locked.with_context(|| {
                format!(
                    "another run has held {name} for {} s",
                    self.patience.as_secs()
                )
            })?);
        }
        let deadline = Instant::now() + for_colleagues;
        for name in names.iter().take_while(|_| !top.is_only_of(me())) {
            let file = top.append_to(name, 0o660).ok();
            match file.and_then(|file| wait_for(file, deadline, remark).ok()?) {
                Some(file) => lock.files.push(file),
                None => remark(&format!(
                    "Going on without {name} in {}, which another user holds or has spoiled.\n",
                    self.path.display()
                )),
            }
        }
        Ok(lock)
    }
}

/// Gives `None` if the deadline passes first.
fn wait_for(file: File, deadline: Instant, remark: &dyn Fn(&str)) -> Result<Option<File>> {
    let mut remark_at = Some(Instant::now() + BEFORE_REMARK);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) => {
                return Err(error).context("its file system cannot lock files");
            }
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return Ok(None),
            Err(TryLockError::WouldBlock) => {
                if remark_at.take_if(|at| Instant::now() > *at).is_some() {
                    remark("Waiting for another run to finish its writes...\n");
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        }
    }
}
