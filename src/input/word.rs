use std::ops::Range;

use crate::finding::{Edit, Finding};

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub index: usize,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Assign,
    Add,
    Remove,
}

/// The parts of `key=value`, `key+=value` or `key-=value`.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub key: &'a str,
    pub operator: Operator,
    pub start: usize,
    pub value: &'a str,
}

impl<'a> Word<'a> {
    /// Makes a word that stands in a file, and in no command.
    pub fn alone(text: &'a str) -> Self {
        Self { index: 0, text }
    }

    pub fn all(self) -> Range<usize> {
        0..self.text.len()
    }

    pub fn end(self) -> Range<usize> {
        self.text.len()..self.text.len()
    }

    pub fn pair(self) -> Option<Pair<'a>> {
        let (left, value) = self.text.split_once('=')?;
        let (key, operator) = split_operator(left);
        Some(Pair {
            key,
            operator,
            start: left.len() + 1,
            value,
        })
    }

    pub fn marked(self, finding: Finding) -> Finding {
        finding.mark(self.text, self.all(), "")
    }

    pub fn removed(self, finding: Finding) -> Finding {
        finding.edit(self.index, self.all(), "")
    }
}

pub fn split_operator(left: &str) -> (&str, Operator) {
    match (left.strip_suffix('+'), left.strip_suffix('-')) {
        (Some(key), _) => (key, Operator::Add),
        (_, Some(key)) => (key, Operator::Remove),
        _ => (left, Operator::Assign),
    }
}

/// The range without one enclosing pair of quotes.
pub fn unquote(text: &str, range: Range<usize>) -> Range<usize> {
    match text.as_bytes()[range.clone()] {
        [first @ (b'"' | b'\''), .., last] if first == last => range.start + 1..range.end - 1,
        _ => range,
    }
}

pub fn unquoted(text: &str) -> &str {
    &text[unquote(text, 0..text.len())]
}

/// Returns the words after the edits, or `None` if two edits overlap.
pub fn edited(words: &[String], mut edits: Vec<&Edit>) -> Option<Vec<String>> {
    edits.sort_by_key(|edit| (edit.word, edit.range.start, edit.range.end));
    let mut edits = edits.into_iter().peekable();
    let mut result = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let mut parts = Vec::new();
        let mut part = String::new();
        let mut at = 0;
        while let Some(edit) = edits.next_if(|edit| edit.word == index) {
            part += word.get(at..edit.range.start)?;
            for (nth, text) in edit.parts.iter().enumerate() {
                if nth > 0 {
                    parts.push(std::mem::take(&mut part));
                }
                part += text;
            }
            at = edit.range.end;
        }
        parts.push(part + word.get(at..)?);
        result.extend(
            parts
                .into_iter()
                .filter(|part| !part.is_empty() || word.is_empty()),
        );
    }
    Some(result)
}
