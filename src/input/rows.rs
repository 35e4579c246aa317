use std::borrow::Cow;
use std::io::Cursor;
use std::rc::Rc;

use crate::text::{is_blank, trimmed};

pub struct CsvRow {
    pub line: usize,
    /// The cells, without quotes and padding.
    pub cells: Vec<String>,
    /// Whether a quote that is not closed has taken in the rest of the line, or later rows.
    pub has_open_quote: bool,
}

pub fn read(text: &str, delimiter: u8) -> impl Iterator<Item = CsvRow> + use<> {
    // With a last line end, a quote that is open at the very end shows as other open quotes do.
    let text: Rc<str> = (without_padding_at_quotes(text, delimiter) + "\n").into();
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(Cursor::new(Rc::<[u8]>::from(text.clone())));
    reader.into_records().flatten().filter_map(move |record| {
        let position = record.position()?;
        // The position is before the empty lines that the reader skipped.
        let rest = text.get(position.byte() as usize..).unwrap_or_default();
        let skipped = rest.len() - rest.trim_start_matches('\n').len();
        Some(CsvRow {
            line: position.line() as usize + skipped,
            has_open_quote: record
                .iter()
                .any(|cell| is_runaway(cell, &record, rest, delimiter)),
            cells: record.iter().map(|cell| trimmed(cell).to_owned()).collect(),
        })
    })
}

/// A cell may hold line breaks if it is closed, and no line of it looks like a row. `text` starts at its record.
fn is_runaway(cell: &str, record: &csv::StringRecord, text: &str, delimiter: u8) -> bool {
    if !cell.contains('\n') {
        return false;
    }
    let most = 2 * record.as_slice().len() + 3 * record.len();
    let text = text.trim_start_matches('\n');
    let is_closed = text[..text.floor_char_boundary(most)]
        .contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    let is_row = |line: &str| {
        line.split(char::from(delimiter)).count() >= record.len().max(3) && !line.contains(", ")
    };
    !is_closed || cell.lines().skip(1).any(is_row)
}

/// A blank before a quoted cell would hide the quote from the reader.
fn without_padding_at_quotes(text: &str, delimiter: u8) -> Cow<'_, str> {
    if !text.contains('"') {
        return text.into();
    }
    let mut parts: Vec<&str> = text.split('"').collect();
    for outside in parts.iter_mut().step_by(2) {
        *outside = outside.trim_matches(|c| is_blank(c) && c != '\n' && c != char::from(delimiter));
    }
    parts.join("\"").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, delimiter: u8) -> Vec<CsvRow> {
        super::read(text, delimiter).collect()
    }

    #[test]
    fn a_quote_that_swallows_rows_is_told_from_a_note_of_several_lines() {
        for (text, is_open) in [
            ("a,1,\"x\nb,2,y\n", true),
            ("a,1,\"x", true),
            ("a,1,\"x\nb,2,\"y\"\n", true),
            ("a,1,\"x\nb,2,y\"\n", true),
            ("a,1,\"x\nsaid \"\"y\"\", and z\"\nb,2,\n", false),
            ("a,1,5\" disk\nb,2,\n", false),
        ] {
            assert_eq!(read(text, b',')[0].has_open_quote, is_open, "{text}");
        }
    }

    #[test]
    fn quotes_and_padding_are_no_part_of_a_cell() {
        let rows = read("a , \"b, c\" ,\u{a0}d\n\n\ne\n", b',');
        assert_eq!(rows[0].cells, ["a", "b, c", "d"]);
        assert_eq!([rows[0].line, rows[1].line], [1, 4]);
    }
}
