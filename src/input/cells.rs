//! A value from an edited export, against the one that was exported.

use super::limits::LimitReader;
use super::word::{Word, unquoted};
use crate::finding::{Code, Finding};
use crate::model::{Field, Limit, Limits};
use crate::request::Op;
use crate::text::some_of;

/// Reads what `cell` changes. `shown` is the field as an export would give it now.
pub fn read_edits(
    reader: &mut LimitReader,
    title: &str,
    field: Field,
    alias: Option<&str>,
    cell: &str,
    shown: &Limits,
) {
    let is_list = field.has_tres() && alias.is_none();
    let cell = unquoted(cell.trim());
    let mut edits = cell.to_owned();
    if is_list {
        // Compared as text first: Slurm shows values, such as 1.00T and 16?, that cannot be typed.
        let is_shown = |item: &&str| {
            let (key, value) = item.split_once('=').unwrap_or_default();
            let limit = Limit::keyed(field, key.trim());
            shown
                .get(&limit)
                .is_some_and(|now| limit.as_shown(*now).eq_ignore_ascii_case(value.trim()))
        };
        edits = cell
            .split(',')
            .filter(|item| !is_shown(item))
            .collect::<Vec<_>>()
            .join(",");
    }
    let first = reader.assignments.len();
    if !edits.is_empty() {
        reader.read(
            field,
            alias,
            Word {
                index: 0,
                text: &format!("{title}={edits}"),
            },
            title.len() + 1,
        );
    }
    let is_named = |limit: &&Limit| {
        reader.assignments[first..]
            .iter()
            .any(|set| set.limit == **limit)
            || cell.split(',').any(|item| {
                item.split('=')
                    .next()
                    .is_some_and(|key| key.trim().eq_ignore_ascii_case(limit.key()))
            })
    };
    let left_out = some_of(
        shown
            .keys()
            .filter(|limit| is_list && !is_named(limit))
            .map(Limit::key),
        5,
    );
    if !left_out.is_empty() {
        let finding = Finding::new(
            Code::KeyStays,
            format!(
                "{} keeps {left_out}, which the file leaves out",
                field.name()
            ),
        );
        reader
            .findings
            .push(finding.help("to clear a key, write it with the value -1"));
    }
    let mut index = 0;
    reader.assignments.retain(|set| {
        index += 1;
        index <= first
            || shown
                .get(&set.limit)
                .is_none_or(|now| set.op != Op::Set(*now))
    });
}
