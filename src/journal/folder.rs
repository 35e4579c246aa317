//! The folders of a journal. A private journal is one folder. A shared one has a folder for each author inside it, so
//! that nobody can replace, lock or extend another's files.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::OFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::logins::me;

pub const FILE: &str = "journal.jsonl";
/// A file that one of our other users keeps beside the journal is not read if it is larger than this.
pub const MAX_SIDE_BYTES: u64 = 1 << 26;

/// An open folder. Its files are reached through the handle, so it makes no difference if its name is given to another.
pub struct Folder {
    handle: File,
    pub found: Metadata,
}

pub fn others_can_write(found: &Metadata) -> bool {
    found.mode() & 0o022 != 0
}

fn options(flags: OFlags) -> OpenOptions {
    let mut options = OpenOptions::new();
    // A FIFO must not make us wait.
    options
        .read(true)
        .custom_flags((flags | OFlags::NONBLOCK).bits().cast_signed());
    options
}

fn plain_file(opened: io::Result<File>) -> io::Result<File> {
    let is_link =
        |error: &io::Error| error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error());
    match opened {
        Ok(file) if file.metadata()?.is_file() => Ok(file),
        Err(error) if !is_link(&error) => Err(error),
        _ => Err(io::Error::other("it is not a plain file")),
    }
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of(options(OFlags::DIRECTORY).open(path)?)
    }

    pub fn create(path: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Self::open(path)
    }

    fn of(handle: File) -> io::Result<Self> {
        Ok(Self {
            found: handle.metadata()?,
            handle,
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.handle.as_raw_fd()).into()
    }

    /// The empty name is the folder itself.
    pub fn inner(&self, name: &str) -> io::Result<Self> {
        Self::of(options(OFlags::DIRECTORY | OFlags::NOFOLLOW).open(self.path(name))?)
    }

    /// The names in the folder, in order, without those of work in progress.
    pub fn list(&self) -> io::Result<Vec<(String, fs::FileType)>> {
        let named = fs::read_dir(self.path(""))?.filter_map(|entry| {
            let entry = entry.ok()?;
            Some((
                entry.file_name().into_string().ok()?,
                entry.file_type().ok()?,
            ))
        });
        let mut all = Vec::from_iter(named.filter(|(name, _)| !name.starts_with('.')));
        all.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(all)
    }

    pub fn is_only_of(&self, uid: u32) -> bool {
        self.found.uid() == uid && !others_can_write(&self.found)
    }

    /// Whether only the file's owner can have written it. Where others could put it, it may be a link that they have
    /// made to any file.
    pub fn vouches_for(&self, file: &Metadata) -> bool {
        !others_can_write(file) && (file.nlink() == 1 || self.is_only_of(file.uid()))
    }

    /// The folder in which this user writes, if there is one yet.
    pub fn of_author(&self, uid: u32) -> Option<Self> {
        let if_fit = |name: &str| {
            let folder = self.inner(name).ok().filter(|it| it.is_only_of(uid))?;
            let file = fs::symlink_metadata(folder.path(FILE));
            let is_fit = |it: Metadata| it.is_file() && it.uid() == uid && !others_can_write(&it);
            file.map_or(true, is_fit).then_some(folder)
        };
        let other_name = || {
            let all = self.list().ok()?.into_iter();
            all.filter(|(name, _)| name.starts_with(&format!("{uid}-")))
                .find_map(|(name, _)| if_fit(&name))
        };
        if_fit("")
            .or_else(|| if_fit(&uid.to_string()))
            .or_else(other_name)
    }

    /// The folder in which the caller writes. If somebody has taken its name, it gets one that nobody can guess.
    pub fn own(&self) -> Result<Self> {
        if let Some(folder) = self.of_author(me()) {
            return Ok(folder);
        }
        let draft = self.draft()?;
        let random = draft
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace('.', "-");
        let mut names = [me().to_string(), format!("{}{random}", me())].into_iter();
        let found = names.find_map(|name| {
            // A rename would replace an empty folder that another run has just made.
            if fs::symlink_metadata(self.path(&name)).is_err() {
                drop(fs::rename(draft.path(), self.path(&name)));
            }
            self.of_author(me())
        });
        found.context("its file system does not keep the owner and the rights of a folder")
    }

    /// Makes an author's folder under a name that readers skip. Whoever may read this folder may read that one.
    pub fn draft(&self) -> io::Result<tempfile::TempDir> {
        let private = Permissions::from_mode(0o700);
        let draft = tempfile::Builder::new()
            .prefix(".")
            .permissions(private)
            .tempdir_in(self.path(""))?;
        let folder = Self::of(options(OFlags::DIRECTORY | OFlags::NOFOLLOW).open(draft.path())?)?;
        // A caller who is not in the folder's group keeps their own, which then must not read.
        let has_group = fchown(&folder.handle, None, Some(self.found.gid())).is_ok();
        let readers = self.found.mode() & if has_group { 0o055 } else { 0o005 };
        folder
            .handle
            .set_permissions(Permissions::from_mode(0o2700 | readers))?;
        Ok(draft)
    }

    pub fn read(&self, name: &str) -> io::Result<File> {
        plain_file(options(OFlags::NOFOLLOW).open(self.path(name)))
    }

    /// A new file gets these rights of the folder, whatever the umask.
    pub fn append_to(&self, name: &str, rights: u32) -> io::Result<File> {
        let mut options = options(OFlags::NOFOLLOW);
        options.append(true).mode(0o600);
        match options.clone().create_new(true).open(self.path(name)) {
            Ok(file) => file.set_permissions(self.rights(rights)).map(|()| file),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                plain_file(options.open(self.path(name)))
            }
            Err(error) => Err(error),
        }
    }

    fn rights(&self, most: u32) -> Permissions {
        Permissions::from_mode(self.found.mode() & most)
    }

    pub fn kept<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let file = self.read(name).ok()?.take(MAX_SIDE_BYTES);
        serde_json::from_str(&io::read_to_string(file).ok()?).ok()
    }

    /// Replaces a file at once, so that its readers need no lock.
    pub fn keep(&self, name: &str, value: &impl Serialize) -> Result<File> {
        let mut file = NamedTempFile::new_in(self.path(""))?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.as_file().set_permissions(self.rights(0o644))?;
        Ok(file.persist(self.path(name))?)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}
