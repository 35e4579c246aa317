//! A file's bytes as text, within the stated limits.

use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

use crate::finding::{Code, Finding, Place};

pub const MAX_INPUT_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_LINES: usize = 1_000_000;

/// chardetng takes its hint as a country. A Western country favours Windows-1252.
const WESTERN: &[u8] = b"uk";

/// Returns the text, with `\n` for each line end.
pub fn text(file: &Arc<str>, bytes: &[u8]) -> Result<String, Box<Finding>> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(too_large(file, format!("{} MiB", MAX_INPUT_BYTES >> 20)));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let encoding = detector.guess(Some(WESTERN), Utf8Detection::Allow);
    // A byte order mark wins over `encoding`.
    let (text, _, malformed) = encoding.decode(bytes);
    if malformed || text.contains('\0') {
        let finding = Finding::new(Code::BAD_INPUT, format!("{file} is not a text file"))
            .help("save a spreadsheet as CSV, and other text as UTF-8");
        return Err(finding.into());
    }
    let text: String = normalize_line_endings::normalized(text.chars()).collect();
    for (index, line) in text.lines().enumerate() {
        if index == MAX_LINES {
            return Err(too_large(file, format!("{MAX_LINES} lines")));
        }
        if line.len() > MAX_LINE_BYTES {
            let finding = Finding::new(Code::BAD_INPUT, "the line is longer than 1 MiB");
            let place = Place::new(file, index + 1);
            return Err(finding.help("split it").at(Some(&place)).into());
        }
    }
    Ok(text)
}

fn too_large(file: &str, limit: String) -> Box<Finding> {
    let why = format!("{file} is longer than {limit}");
    Finding::new(Code::BAD_INPUT, why).help("split it").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "René Muñoz – Søren\nMüller\n";

    fn decoded(bytes: &[u8]) -> Result<String, String> {
        text(&"file".into(), bytes).map_err(|finding| finding.message)
    }

    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes).collect()
    }

    #[test]
    fn each_encoding_and_line_end_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        for bytes in [
            TEXT.into(),
            marked.clone().into(),
            TEXT.replace('\n', "\r\n").into(),
            TEXT.replace('\n', "\r").into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            b"Ren\xe9 Mu\xf1oz \x96 S\xf8ren\nM\xfcller\n".to_vec(),
        ] {
            assert_eq!(decoded(&bytes).as_deref(), Ok(TEXT), "{bytes:?}");
        }
    }

    #[test]
    fn utf16_without_a_mark_is_refused() {
        let refusal = decoded(&utf16(TEXT, u16::to_le_bytes)).unwrap_err();
        assert_eq!(refusal, "file is not a text file");
    }
}
