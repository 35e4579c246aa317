//! Reads the journal from any place, forwards or backwards, a line at a time.

use std::collections::HashMap;

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::iter;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::entry::Entry;
use super::files::JournalFile;
use super::format::{Ending, Head, INTENT, NEWEST_FORMAT, OUTCOME};
use crate::model::Owner;

const BLOCK: usize = 1 << 13;

pub enum JournalLine {
    /// An entry that is still without its ending.
    Intent(Box<Entry>),
    Outcome(u64, Ending),
    /// A later release wrote the line, in a format that this release does not know.
    Newer(u64),
    /// The line was cut off, or is not ours.
    Damaged,
    Blank,
}

impl JournalLine {
    pub fn of(bytes: &[u8], owner: Owner) -> Self {
        if bytes.trim_ascii().is_empty() {
            return Self::Blank;
        }
        Self::parse(bytes, owner).unwrap_or(Self::Damaged)
    }

    fn parse(bytes: &[u8], owner: Owner) -> Option<Self> {
        let Head {
            format_version,
            kind,
            id,
        } = serde_json::from_slice(bytes).ok()?;
        Some(match kind.as_str() {
            _ if format_version > NEWEST_FORMAT => Self::Newer(id),
            INTENT => Self::Intent(Box::new(Entry {
                id,
                owner,
                format_version,
                intent: serde_json::from_slice(bytes).ok()?,
                ending: None,
            })),
            OUTCOME => Self::Outcome(id, serde_json::from_slice(bytes).ok()?),
            _ => return None,
        })
    }
}

/// Yields each line with where it starts, and with its line end if it has one. A line that is too long comes in parts.
/// A file can have one such reader at a time.
pub fn forwards(
    file: &JournalFile,
    range: Range<u64>,
) -> io::Result<impl Iterator<Item = io::Result<(u64, Vec<u8>)>>> {
    let (longest, mut file) = (file.longest_line(), &file.file);
    let mut at = file.seek(SeekFrom::Start(range.start))?;
    let mut reader = BufReader::new(file.take(range.end.saturating_sub(at)));
    Ok(iter::from_fn(move || {
        let mut bytes = Vec::new();
        let start = at;
        match reader.by_ref().take(longest).read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            read => Some(read.map(|length| {
                at += length as u64;
                (start, bytes)
            })),
        }
    }))
}

fn backwards(file: &JournalFile, range: Range<u64>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    // `rest` holds the bytes from `at` on that have not been yielded yet.
    let (mut at, mut rest) = (range.end, Vec::new());
    iter::from_fn(move || {
        loop {
            if let Some(end) = rest.iter().rposition(|byte| *byte == b'\n') {
                return Some(Ok(rest.split_off(end)));
            }
            if at <= range.start || rest.len() as u64 >= file.longest_line() {
                return (!rest.is_empty()).then(|| Ok(std::mem::take(&mut rest)));
            }
            // The block doubles, or a long line would be copied again for each block.
            let length = (BLOCK.max(rest.len()) as u64).min(at - range.start);
            let mut block = vec![0; length as usize];
            at -= length;
            if let Err(error) = file.file.read_exact_at(&mut block, at) {
                (at, rest) = (range.start, Vec::new());
                return Some(Err(error));
            }
            block.append(&mut rest);
            rest = block;
        }
    })
}

pub fn newest_first(
    file: &JournalFile,
    range: Range<u64>,
) -> impl Iterator<Item = io::Result<Entry>> {
    let mut endings = HashMap::new();
    backwards(file, range).filter_map(move |bytes| {
        match bytes.map(|bytes| JournalLine::of(&bytes, file.owner)) {
            Err(error) => Some(Err(error)),
            Ok(JournalLine::Intent(mut entry)) => {
                entry.ending = endings.remove(&entry.id);
                Some(Ok(*entry))
            }
            Ok(JournalLine::Outcome(id, ending)) => {
                endings.entry(id).or_insert(ending);
                None
            }
            Ok(_) => None,
        }
    })
}
