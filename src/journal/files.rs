//! Finds the files of a journal, and who owns each. Another user's file is input from outside.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use super::folder::{FILE, Folder};
use crate::logins::{ROOT, me};
use crate::model::Owner;

/// The name of a folder that holds a file which root has confirmed starts with this.
pub const CONFIRMED: &str = "confirmed-";
/// An author has one file, and one more for each journal that was moved in.
const MAX_FILES_OF_A_USER: usize = 32;
/// No more of a line of another user's file is held in memory. An entry of 100,000 new associations fits.
pub const MAX_LINE_BYTES: u64 = 1 << 26;

pub struct JournalFile {
    /// The name of the file's folder inside the journal, which is empty for the journal's folder itself.
    pub folder: String,
    pub file: File,
    pub found: Metadata,
    pub owner: Owner,
}

impl JournalFile {
    fn open(top: &Folder, name: &str) -> io::Result<Self> {
        let folder = top.inner(name)?;
        let file = folder.read(FILE)?;
        let found = file.metadata()?;
        let owner = match found.uid() {
            _ if !folder.vouches_for(&found) => Owner::Unverified,
            uid if !name.is_empty() && !folder.is_only_of(uid) => Owner::Unverified,
            ROOT if name.starts_with(CONFIRMED) => Owner::Confirmed,
            uid => Owner::User(uid),
        };
        Ok(Self {
            folder: name.to_owned(),
            file,
            found,
            owner,
        })
    }

    pub fn name(&self) -> String {
        name_in(&self.folder)
    }

    pub fn is_trusted(&self) -> bool {
        is_trusted(self.owner)
    }

    pub fn longest_line(&self) -> u64 {
        if self.is_trusted() {
            u64::MAX
        } else {
            MAX_LINE_BYTES
        }
    }
}

/// Whether a fault in this owner's file is the caller's own trouble. Any other file is read within limits.
pub fn is_trusted(owner: Owner) -> bool {
    owner.speaks_for(Owner::User(me())) || owner == Owner::Confirmed
}

fn name_in(folder: &str) -> String {
    format!("{folder}/{FILE}")
        .trim_start_matches('/')
        .to_owned()
}

/// Opens the files, the trusted ones first. `faults` gets a sentence for each thing that is left out.
pub fn open_all(top: &Folder, faults: &mut Vec<String>) -> io::Result<Vec<JournalFile>> {
    let mut folders = vec![String::new()];
    for (name, kind) in top.list()? {
        if kind.is_dir() {
            folders.push(name);
        } else if name != FILE && (!kind.is_file() || name.parse::<u32>().is_ok()) {
            faults.push(format!("{name} does not belong there, and is not read"));
        }
    }
    let (mut files, mut counts) = (Vec::new(), HashMap::new());
    for name in folders {
        match JournalFile::open(top, &name) {
            Ok(file) => {
                let count: &mut usize = counts.entry(file.found.uid()).or_default();
                *count += 1;
                if *count <= MAX_FILES_OF_A_USER || file.is_trusted() {
                    files.push(file);
                } else if *count == MAX_FILES_OF_A_USER + 1 {
                    faults.push(format!("uid {} has more than {MAX_FILES_OF_A_USER} files, and the rest are not read", file.found.uid()));
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) if name.is_empty() && top.is_only_of(me()) => return Err(error),
            Err(error) => faults.push(format!("{} cannot be read: {error}", name_in(&name))),
        }
    }
    files.sort_by_key(|it| !it.is_trusted());
    Ok(files)
}
