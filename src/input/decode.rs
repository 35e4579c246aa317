//! Bytes as people save them, to clean text.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::{bad_input, place};
use crate::finding::{Code, Finding};

pub const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_LINES: usize = 1_000_000;

fn encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        // What a spreadsheet on Windows writes.
        _ => WINDOWS_1252,
    }
}

/// With `\n` line ends, and plain blanks for non-breaking ones.
pub fn text(file: &Arc<str>, bytes: &[u8]) -> Result<String, Box<Finding>> {
    let too_large = |what: String| {
        Finding::new(Code::BadInput, format!("{file} is longer than {what}")).help("split it")
    };
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(too_large(format!("{} MiB", MAX_INPUT_BYTES >> 20)).into());
    }
    // A byte order mark wins over the guess.
    let (text, _, malformed) = encoding(bytes).decode(bytes);
    if malformed || text.contains('\0') {
        let finding = Finding::new(Code::BadInput, format!("{file} is not a text file"));
        return Err(finding
            .help("save a spreadsheet as CSV, and other text as UTF-8")
            .into());
    }
    let mut text = text.into_owned();
    for (odd, clean) in [
        ("\r\r\n", "\n"),
        ("\r\n", "\n"),
        ("\r", "\n"),
        ("\u{a0}", " "),
        ("\u{feff}", ""),
        ("\u{200b}", ""),
    ] {
        if text.contains(odd) {
            text = text.replace(odd, clean);
        }
    }
    text.truncate(text.trim_end_matches('\u{1a}').len());
    for (index, line) in text.lines().enumerate() {
        if index == MAX_LINES {
            return Err(too_large(format!("{MAX_LINES} lines")).into());
        }
        if line.len() > MAX_LINE_BYTES {
            return Err(
                bad_input(&place(file, index + 1), "the line is longer than 1 MiB")
                    .help("split it")
                    .into(),
            );
        }
    }
    Ok(text)
}
