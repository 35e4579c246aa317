//! Moves a file of an earlier release into a folder of its own. The copy is whole before it gets its name, and the old
//! file is set aside only then, so a run that is killed loses nothing.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::contents::Contents;
use super::files::CONFIRMED;
use super::folder::{FILE, Folder, others_can_write};
use super::format::Head;
use super::store::Journal;
use crate::finding::WithHelp;
use crate::logins::me;
use crate::model::Owner;

/// The fields of a line that hold the id of an entry, or a list of such ids.
const IDS: [&str; 6] = [
    "id",
    "undoes",
    "expires",
    "revives",
    "builds_on",
    "overrides",
];

/// A copy that has no name yet, and that only the caller can change.
pub struct Draft {
    /// The path of `copy` leads through the handle of `top`, so `copy` must be dropped first.
    copy: TempDir,
    top: Folder,
    from: Folder,
    name: String,
}

impl Journal {
    /// Takes in the caller's private journal. If its ids are in use here, all its entries get new ones.
    pub fn adopt(&self, private: &Path) -> Result<()> {
        let opened = Folder::open(private).and_then(|from| Ok((from.read(FILE)?, from)));
        let Ok((file, from)) = opened else {
            return Ok(());
        };
        let adopt = || -> Result<()> {
            let (found, top) = (file.metadata()?, Folder::open(&self.path)?);
            if found.uid() != me()
                || others_can_write(&found)
                || top.found.ino() == from.found.ino() && top.found.dev() == from.found.dev()
            {
                return Ok(());
            }
            let _lock = self.lock_ids()?;
            let highest = self.read()?.highest_id();
            let lowest = heads(&file)?.min().unwrap_or(u64::MAX);
            let offset = if lowest <= highest { highest } else { 0 };
            Draft::new(top, from, &file, &format!("home-{}-", me()), offset)?.finish()
        };
        adopt().with_context(|| WithHelp {
            what: format!(
                "cannot move the journal in {} to {}",
                private.display(),
                self.path.display()
            ),
            help: "make both folders writable, or keep a private journal by setting XDG_STATE_HOME",
        })
    }

    /// Copies each file that has an open temporary change and that several users can write. What root is shown of a
    /// copy cannot change before it is confirmed.
    pub fn drafts_to_confirm(&self, contents: &Contents) -> Result<Vec<Draft>> {
        let mut drafts = Vec::new();
        for file in contents
            .files
            .iter()
            .filter(|it| it.owner == Owner::Unverified)
        {
            if contents
                .index
                .links
                .open()
                .any(|it| it.spot.folder == file.folder)
            {
                let top = Folder::open(&self.path)?;
                let from = top.inner(&file.folder)?;
                drafts.push(Draft::new(top, from, &file.file, CONFIRMED, 0)?);
            }
        }
        Ok(drafts)
    }
}

impl Draft {
    fn new(top: Folder, from: Folder, file: &File, prefix: &str, offset: u64) -> Result<Self> {
        let copy = top.draft()?;
        let target = Folder::open(copy.path())?.append_to(FILE, 0o644)?;
        let (mut writer, mut hasher) = (BufWriter::new(&target), DefaultHasher::new());
        for line in lines(file)? {
            let line = line?;
            hasher.write(&line);
            writer.write_all(&renumbered(&line, offset).unwrap_or(line))?;
            writer.write_all(b"\n")?;
        }
        writer.flush()?;
        target.sync_all()?;
        let name = format!("{prefix}{:016x}", hasher.finish());
        Ok(Self {
            copy,
            top,
            from,
            name,
        })
    }

    pub fn contents(&self) -> Result<Contents> {
        Journal::new(self.copy.path().to_owned(), Default::default()).read()
    }

    /// A name comes from the content, so a run that was killed here is not copied a second time.
    pub fn finish(self) -> Result<()> {
        let is_own = |name: &str| self.top.inner(name).is_ok_and(|it| it.is_only_of(me()));
        let mut names = self.top.list()?.into_iter().map(|(name, _)| name);
        if !names.any(|name| name.starts_with(&self.name) && is_own(&name)) {
            // The random end keeps anybody from taking the name first.
            let random = self
                .copy
                .path()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            Folder::open(self.copy.path())?.sync()?;
            fs::rename(
                self.copy.path(),
                self.top.path(&format!("{}{random}", self.name)),
            )?;
            self.top.sync()?;
        }
        match fs::rename(
            self.from.path(FILE),
            self.from.path(&format!("{FILE}.{}", self.name)),
        ) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            renamed => Ok(renamed?),
        }
    }
}

fn lines(mut file: &File) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    file.rewind()?;
    Ok(BufReader::new(file.take(file.metadata()?.len())).split(b'\n'))
}

fn heads(file: &File) -> io::Result<impl Iterator<Item = u64>> {
    Ok(lines(file)?
        .map_while(Result::ok)
        .filter_map(|line| Some(serde_json::from_slice::<Head>(&line).ok()?.id)))
}

/// Gives `None` for a line that stays as it is.
fn renumbered(line: &[u8], offset: u64) -> Option<Vec<u8>> {
    if offset == 0 {
        return None;
    }
    let mut fields: serde_json::Map<String, Value> = serde_json::from_slice(line).ok()?;
    fields.insert("old_id".to_owned(), fields.get("id")?.clone());
    for (_, value) in fields
        .iter_mut()
        .filter(|(name, _)| IDS.contains(&name.as_str()))
    {
        let ids = match value {
            Value::Array(all) => &mut all[..],
            one => std::slice::from_mut(one),
        };
        for id in ids.iter_mut().filter(|it| it.is_u64()) {
            *id = id.as_u64()?.checked_add(offset)?.into();
        }
    }
    serde_json::to_vec(&fields).ok()
}
