//! The calls of sacctmgr that a plan makes, rebuilt from what was parsed.

use std::collections::BTreeMap;

use super::Values;
use crate::finding::Place;
use crate::model::{Field, Limit, Name, RecordId};
use crate::request::{Entity, Selector};
use crate::text::our_command;

/// Bytes of names in one argument. Linux allows 128 KiB; slurmdbd slows down well before that.
const MAX_LIST_BYTES: usize = 16_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Write {
    pub words: Vec<String>,
    /// For `load`: the text of the file whose path goes after the words.
    pub file: Option<String>,
    /// It sets limits of users that no call around it touches, so it may run beside those.
    pub independent: bool,
    /// The part that reading the limits back cannot confirm.
    pub unchecked: Option<String>,
    pub place: Option<Place>,
}

impl Write {
    pub(super) fn new(words: Vec<String>, place: Option<&Place>) -> Self {
        Self {
            words,
            place: place.cloned(),
            ..Self::default()
        }
    }

    pub(super) fn unchecked(self, what: String) -> Self {
        Self {
            unchecked: Some(what),
            ..self
        }
    }

    /// Two `add`s in a row that differ only in their names become one.
    pub(super) fn append_to(self, writes: &mut Vec<Write>) {
        if let Some(last) = writes.last_mut()
            && let (
                [verb, entity, names, rest @ ..],
                [last_verb, last_entity, last_names, last_rest @ ..],
            ) = (&self.words[..], &mut last.words[..])
            && verb == "add"
            && (verb, entity, rest) == (last_verb, last_entity, last_rest)
            && ["user", "account"].contains(&entity.as_str())
            && last_names.starts_with("name=")
            && last_names.len() + names.len() < MAX_LIST_BYTES
            && let Some(names) = names.strip_prefix("name=")
        {
            last_names.push(',');
            return last_names.push_str(names);
        }
        writes.push(self);
    }
}

fn words(values: &Values, print: impl Fn(&Limit, u64) -> String) -> Vec<String> {
    let mut fields: BTreeMap<Field, Vec<String>> = BTreeMap::new();
    for (limit, value) in values {
        let value = value.map_or("-1".to_owned(), |value| print(limit, value));
        fields.entry(limit.field).or_default().push(
            limit
                .tres
                .as_ref()
                .map_or(value.clone(), |tres| format!("{tres}={value}")),
        );
    }
    fields
        .into_iter()
        .map(|(field, items)| format!("{}={}", field.name(), items.join(",")))
        .collect()
}

/// Whole megabytes and whole minutes: the forms that every release reads alike.
pub fn limit_words(values: &Values) -> Vec<String> {
    words(values, |limit, value| {
        if limit.key() == "mem" {
            format!("{value}M")
        } else {
            value.to_string()
        }
    })
}

/// The command for a person that gives one record these values.
pub fn modify_command(id: &RecordId, values: &Values) -> String {
    let selector = Selector::of(id);
    let start = ["modify".to_owned(), selector.entity.word().to_owned()];
    our_command(
        start
            .into_iter()
            .chain(selector.words())
            .chain(["set".to_owned()])
            .chain(words(values, Limit::display)),
    )
}

fn chunks<T: std::ops::Deref<Target = str>>(names: &[T]) -> Vec<&[T]> {
    let longest = names.iter().map(|name| name.len() + 1).max().unwrap_or(1);
    if names.is_empty() {
        vec![names]
    } else {
        names.chunks((MAX_LIST_BYTES / longest).max(1)).collect()
    }
}

pub(super) fn modify(
    selector: &Selector,
    settings: &[String],
    place: Option<&Place>,
) -> Vec<Write> {
    let rest = Selector {
        names: Vec::new(),
        accounts: Vec::new(),
        ..selector.clone()
    };
    let mut writes = Vec::new();
    for names in chunks(&selector.names) {
        for accounts in chunks(&selector.accounts) {
            let conditions = Selector {
                names: names.to_vec(),
                accounts: accounts.to_vec(),
                ..rest.clone()
            }
            .words();
            let start = ["modify", selector.entity.word(), "where"].map(String::from);
            writes.push(Write::new(
                [&start[..], &conditions, &["set".to_owned()], settings].concat(),
                place,
            ));
        }
    }
    writes
}

pub(super) fn add(
    selector: &Selector,
    names: &[String],
    partitions: &[String],
    settings: &[String],
    place: Option<&Place>,
) -> Vec<Write> {
    let mut conditions = Selector {
        names: Vec::new(),
        partitions: Vec::new(),
        ..selector.clone()
    }
    .words();
    if !partitions.is_empty() {
        conditions.push(format!("partition={}", partitions.join(",")));
    }
    let write = |names: &[String]| {
        let start = [
            "add".to_owned(),
            selector.entity.word().to_owned(),
            format!("name={}", names.join(",")),
        ];
        Write::new([&start[..], &conditions, settings].concat(), place)
    };
    let mut seen = std::collections::HashSet::new();
    let names: Vec<String> = names
        .iter()
        .filter(|name| seen.insert(Name::new(name)))
        .cloned()
        .collect();
    if selector.entity == Entity::Cluster {
        names.chunks(1).map(write).collect()
    } else {
        chunks(&names).into_iter().map(write).collect()
    }
}
