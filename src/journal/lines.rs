//! Reads the journal from any place, forwards or backwards, a line at a time.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::iter;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::entry::Entry;
use super::format::{Ending, Head, INTENT, NEWEST_FORMAT, OUTCOME};

const BLOCK: usize = 1 << 15;

pub enum Line {
    /// Still without its ending.
    Intent(Box<Entry>),
    Outcome(u64, Ending),
    /// A later release wrote it, in a format that this one does not know.
    Newer(u64),
    /// Cut off, or not ours.
    Damaged,
    Blank,
}

impl Line {
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.trim_ascii().is_empty() {
            return Self::Blank;
        }
        Self::parse(bytes).unwrap_or(Self::Damaged)
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let Head {
            format_version,
            kind,
            id,
        } = serde_json::from_slice(bytes).ok()?;
        Some(match kind.as_str() {
            _ if format_version > NEWEST_FORMAT => Self::Newer(id),
            INTENT => Self::Intent(Box::new(Entry {
                id,
                format_version,
                intent: serde_json::from_slice(bytes).ok()?,
                ending: None,
            })),
            OUTCOME => Self::Outcome(id, serde_json::from_slice(bytes).ok()?),
            _ => return None,
        })
    }
}

/// Each line with where it starts, and with its line end if it has one. One at a time on a file.
pub fn forwards(
    mut file: &File,
    range: Range<u64>,
) -> io::Result<impl Iterator<Item = io::Result<(u64, Vec<u8>)>>> {
    let mut at = file.seek(SeekFrom::Start(range.start))?;
    let mut reader = BufReader::new(file.take(range.end.saturating_sub(at)));
    Ok(iter::from_fn(move || {
        let mut bytes = Vec::new();
        let start = at;
        match reader.read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            read => Some(read.map(|length| {
                at += length as u64;
                (start, bytes)
            })),
        }
    }))
}

pub fn backwards(file: &File, range: Range<u64>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    // The bytes from `at` on that have not been given yet.
    let (mut at, mut rest) = (range.end, Vec::new());
    iter::from_fn(move || {
        loop {
            if let Some(end) = rest.iter().rposition(|byte| *byte == b'\n') {
                return Some(Ok(rest.split_off(end)));
            }
            if at <= range.start {
                return (!rest.is_empty()).then(|| Ok(std::mem::take(&mut rest)));
            }
            // It doubles, or a long line would be copied again for each block.
            let length = (BLOCK.max(rest.len()) as u64).min(at - range.start);
            let mut block = vec![0; length as usize];
            at -= length;
            if let Err(error) = file.read_exact_at(&mut block, at) {
                (at, rest) = (range.start, Vec::new());
                return Some(Err(error));
            }
            block.append(&mut rest);
            rest = block;
        }
    })
}

pub fn newest_first(file: &File, range: Range<u64>) -> impl Iterator<Item = io::Result<Entry>> {
    let mut endings = HashMap::new();
    backwards(file, range).filter_map(move |bytes| match bytes.map(|bytes| Line::of(&bytes)) {
        Err(error) => Some(Err(error)),
        Ok(Line::Intent(mut entry)) => {
            entry.ending = endings.remove(&entry.id);
            Some(Ok(*entry))
        }
        Ok(Line::Outcome(id, ending)) => {
            endings.entry(id).or_insert(ending);
            None
        }
        Ok(_) => None,
    })
}
