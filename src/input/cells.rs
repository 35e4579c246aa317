//! A value from an edited export, against the one that was exported.

use super::action::Op;
use super::keywords::LimitKeyword;
use super::limits::LimitReader;
use super::tres_key::KnownTres;
use super::word::{Word, unquoted};
use crate::finding::{Code, Finding};
use crate::model::{Key, Limits, Value};
use crate::text::some_of;

/// The value of one limit keyword in a table or a dump.
pub struct Cell<'a> {
    /// The keyword as typed.
    pub title: &'a str,
    pub keyword: LimitKeyword,
    pub text: &'a str,
}

impl Cell<'_> {
    fn value(&self) -> &str {
        unquoted(self.text.trim())
    }

    /// Whether the cell gives this key a value.
    pub fn names(&self, key: &Key) -> bool {
        if key.attribute != self.keyword.attribute {
            return false;
        }
        if !self.keyword.takes_list() {
            return key.item() == self.keyword.tres.unwrap_or_default();
        }
        let mut typed = self
            .value()
            .split(',')
            .filter_map(|item| item.split('=').next());
        typed.any(|tres| {
            tres.trim().eq_ignore_ascii_case(key.item())
                || KnownTres::OFFLINE.find(tres).as_ref() == key.tres()
        })
    }

    /// Reads what the cell changes. `shown` is the attribute as an export would give it now.
    pub fn read_edits(&self, reader: &mut LimitReader, shown: &Limits) {
        let first = reader.assignments.len();
        let edits = self.without_shown_items(shown);
        if !edits.is_empty() {
            let word = format!("{}={edits}", self.title);
            reader.read(self.keyword, Word::alone(&word), self.title.len() + 1);
        }
        let mut read = reader.assignments.split_off(first);
        if self.keyword.takes_list() {
            let left_out = shown
                .keys()
                .filter(|key| !self.names(key) && read.iter().all(|it| it.key != **key));
            reader
                .findings
                .extend(self.keys_stay(&some_of(left_out.map(Key::item), 5)));
        }
        read.retain(|it| {
            shown
                .get(&it.key)
                .is_none_or(|now| it.op != Op::Set(Value::Number(*now)))
        });
        reader.assignments.append(&mut read);
    }

    /// Compared as text: Slurm shows values, such as 1.00T and 16?, that cannot be typed.
    fn without_shown_items(&self, shown: &Limits) -> String {
        if !self.keyword.takes_list() {
            return self.value().to_owned();
        }
        let edited: Vec<&str> = self
            .value()
            .split(',')
            .filter(|item| !self.is_shown(item, shown))
            .collect();
        edited.join(",")
    }

    fn is_shown(&self, item: &str, shown: &Limits) -> bool {
        let (tres, value) = item.split_once('=').unwrap_or_default();
        let key = Key::of_tres(self.keyword.attribute, tres.trim());
        shown
            .get(&key)
            .is_some_and(|now| key.as_shown(*now).eq_ignore_ascii_case(value.trim()))
    }

    fn keys_stay(&self, keys: &str) -> Option<Finding> {
        if keys.is_empty() {
            return None;
        }
        let note = format!(
            "{} keeps {keys}, which the file leaves out",
            self.keyword.attribute.name()
        );
        Some(Finding::new(Code::KeyStays, note).help("to clear a key, write it with the value -1"))
    }
}
