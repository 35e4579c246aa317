//! The columns that we ask `sacctmgr -nP show` for, and how they are read.
//!
//! sacctmgr escapes nothing, and names may hold `|` and newlines. So the record's id is asked for
//! again after each column of free text, and `|ID|` is the separator.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use crate::model::{AssocId, Field, Limit, Measure, Name, Record, RecordId, Tres, shown};
use crate::text::quoted;

/// Columns of free text, then columns that hold neither `|` nor a newline.
pub struct Layout {
    qos: bool,
    text: Vec<&'static str>,
    fields: Vec<Field>,
}

impl Layout {
    /// What tells one record from another, and then `more`.
    pub fn of_columns(qos: bool, more: &[&'static str]) -> Self {
        let identity: &[&str] = if qos {
            &["Name"]
        } else {
            &["Cluster", "Account", "User", "Partition"]
        };
        Self {
            qos,
            text: [identity, more].concat(),
            fields: Vec::new(),
        }
    }

    /// Records with all their limits.
    pub fn of_records(qos: bool, more: &[&'static str]) -> Self {
        Self {
            fields: Field::of(qos).collect(),
            ..Self::of_columns(qos, more)
        }
    }

    /// sacctmgr drops a repeated column, unless its width differs. `-P` ignores widths.
    pub fn format(&self) -> String {
        let text = self
            .text
            .iter()
            .zip(1..)
            .map(|(column, width)| format!(",{column},ID%{width}"));
        let fields = self.fields.iter().map(|field| format!(",{}", field.name()));
        // A last column, so that a separator follows each ID.
        format!("format=ID{},ID%99", text.chain(fields).collect::<String>())
    }

    /// Calls `each` with every row's id, Slurm's number for it, the other text columns and the limit cells.
    pub fn rows(
        &self,
        mut output: &str,
        mut each: impl FnMut(RecordId, u32, &[&str], &str) -> Result<()>,
    ) -> Result<()> {
        let mut names = Interned::default();
        let mut cells = Vec::new();
        while !output.is_empty() {
            let row = output;
            let unexpected = || {
                format!(
                    "sacctmgr printed an unexpected row: {}",
                    quoted(row.lines().next().unwrap_or_default())
                )
            };
            let (digits, mut rest) = output.split_once('|').with_context(unexpected)?;
            let number = digits.parse().ok().with_context(unexpected)?;
            cells.clear();
            for _ in &self.text {
                let is_separator = |at: &usize| {
                    rest[at + 1..]
                        .strip_prefix(digits)
                        .is_some_and(|after| after.starts_with('|'))
                };
                let end = rest
                    .bytes()
                    .enumerate()
                    .filter(|(_, byte)| *byte == b'|')
                    .map(|(at, _)| at)
                    .find(is_separator)
                    .with_context(unexpected)?;
                cells.push(&rest[..end]);
                rest = &rest[end + digits.len() + 2..];
            }
            let (limits, next) = rest.split_once('\n').unwrap_or((rest, ""));
            let limits = limits.strip_suffix(digits).with_context(unexpected)?;
            let (id, others) = match (self.qos, &cells[..]) {
                (false, [cluster, account, user, partition, others @ ..]) => {
                    let [cluster, account, user, partition] =
                        [cluster, account, user, partition].map(|name| names.name(name));
                    (
                        AssocId {
                            cluster,
                            account,
                            user,
                            partition,
                        }
                        .into(),
                        others,
                    )
                }
                (_, cells) => (
                    RecordId::Qos(names.name(cells.first().with_context(unexpected)?)),
                    &cells[1..],
                ),
            };
            each(id, number, others, limits).with_context(unexpected)?;
            output = next;
        }
        Ok(())
    }

    pub fn records(&self, output: &str) -> Result<Vec<(RecordId, Record)>> {
        let mut records = Vec::new();
        let mut names = Interned::default();
        let mut keys: HashMap<String, Tres> = HashMap::new();
        let columns = &self.text[if self.qos { 1 } else { 4 }..];
        self.rows(output, |id, number, others, limits| {
            let mut record = Record {
                number,
                ..Record::default()
            };
            for (column, cell) in columns
                .iter()
                .zip(others)
                .filter(|(_, cell)| !cell.is_empty())
            {
                match *column {
                    "ParentName" => {
                        record.parent = Some(names.name(cell)).filter(|_| !id.is_user())
                    }
                    column => record.others.push((column, names.name(cell))),
                }
            }
            ensure!(
                limits.bytes().filter(|byte| *byte == b'|').count() == self.fields.len(),
                "it has the wrong number of columns"
            );
            for (&field, cell) in self
                .fields
                .iter()
                .zip(limits.split('|'))
                .filter(|(_, cell)| !cell.is_empty())
            {
                read_cell(&mut record, field, cell, &mut keys)
                    .with_context(|| format!("its {} cannot be read", field.name()))?;
            }
            records.push((id, record));
            Ok(())
        })?;
        Ok(records)
    }
}

fn read_cell(
    record: &mut Record,
    field: Field,
    cell: &str,
    keys: &mut HashMap<String, Tres>,
) -> Option<()> {
    match field.measure() {
        Measure::Jobs => drop(record.own.insert(Limit::plain(field), cell.parse().ok()?)),
        Measure::Wall => drop(
            record
                .own
                .insert(Limit::plain(field), shown::read_wall(cell)?),
        ),
        Measure::Tres | Measure::TresMinutes => {
            for item in cell.split(',') {
                let (key, value) = item.rsplit_once('=')?;
                if !keys.contains_key(key) {
                    keys.insert(key.to_owned(), Tres::new(key));
                }
                let (limit, reading) = (
                    Limit {
                        field,
                        tres: keys.get(key).cloned(),
                    },
                    shown::read_number(value)?,
                );
                if reading.rounded {
                    record.rounded.push(limit.clone());
                }
                record.own.insert(limit, reading.value);
            }
        }
    }
    Some(())
}

/// One copy of each name, for sites with many associations.
#[derive(Default)]
struct Interned(HashMap<Box<str>, Name>);

impl Interned {
    fn name(&mut self, text: &str) -> Name {
        match self.0.get(text) {
            Some(name) => name.clone(),
            None => self
                .0
                .entry(text.into())
                .or_insert_with(|| Name::new(text))
                .clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_the_separator_and_newlines() {
        let layout = Layout {
            fields: vec![Field::MaxTRES],
            ..Layout::of_columns(false, &[])
        };
        let records = layout.records("7|c|7|a|b\n|7|7|7||7|cpu=4|7\n").unwrap();
        let assoc = records[0].0.assoc().unwrap();
        assert_eq!(
            [&*assoc.account, &*assoc.user, &*assoc.partition],
            ["a|b\n", "7", ""]
        );
        assert_eq!(records[0].1.own[&Limit::keyed(Field::MaxTRES, "cpu")], 4);
    }

    #[test]
    fn a_cut_row_is_an_error() {
        let layout = Layout {
            fields: vec![Field::MaxTRES],
            ..Layout::of_columns(true, &[])
        };
        assert!(layout.records("1|normal|1|cpu=41").is_err());
    }
}
