//! The rows and cells of a CSV, TSV or `sacctmgr -p` text.

use std::borrow::Cow;

use crate::text::{is_blank, trimmed};

pub struct Row {
    /// Counted from 1.
    pub line: usize,
    /// Without quotes and padding.
    pub cells: Vec<String>,
}

pub fn read(text: &str, delimiter: u8) -> Vec<Row> {
    let text = without_padding_at_quotes(text, delimiter);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.records().flatten() {
        let Some(position) = record.position() else {
            continue;
        };
        // The position is before the empty lines that the reader skipped.
        let rest = text.get(position.byte() as usize..).unwrap_or_default();
        let skipped = rest.len() - rest.trim_start_matches('\n').len();
        rows.push(Row {
            line: position.line() as usize + skipped,
            cells: record.iter().map(|cell| trimmed(cell).to_owned()).collect(),
        });
    }
    rows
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

    #[test]
    fn quotes_and_padding_are_no_part_of_a_cell() {
        let rows = read("a , \"b, c\" ,\u{a0}d\n\n\ne\n", b',');
        assert_eq!(rows[0].cells, ["a", "b, c", "d"]);
        assert_eq!([rows[0].line, rows[1].line], [1, 4]);
    }
}
