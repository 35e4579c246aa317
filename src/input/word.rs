//! One word of a command, cut as sacctmgr cuts it.

use std::ops::Range;

use crate::finding::{Edit, Finding};
use crate::request::Operator;

#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub index: usize,
    pub text: &'a str,
}

/// The parts of `key=value`, `key+=value` or `key-=value`.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub key: &'a str,
    pub operator: Operator,
    /// Where the value starts in the word.
    pub start: usize,
    pub value: &'a str,
}

impl<'a> Word<'a> {
    pub fn all(self) -> Range<usize> {
        0..self.text.len()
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

    pub fn marked(
        self,
        finding: Finding,
        range: Range<usize>,
        label: impl Into<String>,
    ) -> Finding {
        finding.mark(self.text, range, label)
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

/// The words after the edits, unless two edits overlap.
pub fn edited(words: &[String], mut edits: Vec<&Edit>) -> Option<Vec<String>> {
    edits.sort_by_key(|edit| (edit.word, edit.range.start, edit.range.end));
    let mut edits = edits.into_iter().peekable();
    let mut result = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let (mut text, mut at) = (String::new(), 0);
        while let Some(edit) = edits.next_if(|edit| edit.word == index) {
            text += word.get(at..edit.range.start)?;
            text += &edit.text;
            at = edit.range.end;
        }
        text += word.get(at..)?;
        result.extend(
            text.split('\0')
                .filter(|part| !part.is_empty() || word.is_empty())
                .map(str::to_owned),
        );
    }
    Some(result)
}
