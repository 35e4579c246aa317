//! Compares a value in an edited export with the value that was exported.

use super::action::Op;
use super::keywords::LimitKeyword;
use super::limits::LimitReader;
use super::tres_key::KnownTres;
use super::value;
use super::word::{Operator, Word, unquoted};
use crate::finding::{Code, Finding};
use crate::model::{Attribute, Key, Limits, Shape, Value, shown};
use crate::text::{some_of, trimmed};

pub struct Cell<'a> {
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
        reader
            .findings
            .extend(reader.repeats.drain(..).map(|it| it.conflict()));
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

    /// The items are compared as text, since Slurm shows values that cannot be typed, such as 1.00T and 16?.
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
        Some(Finding::new(Code::KEY_STAYS, note).help("to clear a key, write it with the value -1"))
    }
}

/// A table's cell with a key that is not a limit.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub attribute: Attribute,
    pub text: &'a str,
}

impl Setting<'_> {
    /// Returns `None` if the cell says what `show` gives now, in any spelling.
    pub fn read_edit(&self, shown: Option<&Value>) -> Result<Option<Op>, Box<Finding>> {
        let (key, shape) = (Key::from(self.attribute), self.attribute.shape());
        // A spreadsheet rewrites 1.500000 as 1,5.
        let as_shown = match shape {
            Shape::Decimal => shown::read_value(shape, &self.text.replace(',', ".")),
            _ => shown::read_value(shape, self.text),
        };
        if as_shown.is_some() && key.is_same(as_shown.as_ref(), shown) {
            return Ok(None);
        }
        let op = self.read()?;
        let new = match &op {
            Op::Set(value) => Some(value.clone()),
            Op::Edit(edit) => match &edit.start {
                Some(start) => Value::set(start.clone()),
                None => return Ok(Some(op)),
            },
            _ => None,
        };
        Ok((!key.is_same(new.as_ref(), shown)).then_some(op))
    }

    pub fn read(&self) -> Result<Op, Box<Finding>> {
        let attribute = self.attribute;
        // An empty cell changes nothing, so -1 must clear every key. `show` has a word for an empty list too.
        let is_empty_list =
            attribute.shape().is_set() && self.text.eq_ignore_ascii_case(attribute.row().unset);
        if (self.text == "-1" || is_empty_list) && attribute.row().cleared_by.is_some() {
            return Ok(Op::Clear);
        }
        let text = match attribute.shape().is_set() {
            true => Vec::from_iter(self.text.split(',').map(trimmed)).join(","),
            false => self.text.to_owned(),
        };
        let read = |text: &str| value::read(attribute, Operator::Assign, text);
        read(&text).or_else(|misread| {
            let repaired = misread.repair.as_deref().and_then(|text| read(text).ok());
            repaired.ok_or_else(|| misread.finding().into())
        })
    }
}
