//! The columns that we ask `sacctmgr -nP show` for, and how they are read.
//!
//! sacctmgr escapes nothing, and names may hold `|` and newlines. So the record's anchor, which is
//! its id or else its name, is asked for again after each column of free text, and `|ANCHOR|` is
//! the separator. A description may hold that too, so such a column is asked for twice.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};

use super::client::SHOW;
use crate::model::{
    AssocId, Attribute, Key, Kind, Name, Record, RecordId, Shape, Tres, Value, shown,
};
use crate::text::quoted;

/// The room for two copies of the longest text that the database keeps, where each byte may be printed as three.
const MAX_DOUBLED_BYTES: usize = 6 << 16;

/// The columns of one `show`. Free text comes first, and then limits, which hold neither `|` nor a newline.
pub struct Layout {
    kind: Kind,
    /// The columns of free text. Those that tell one record from another come first.
    text: Vec<&'static str>,
    /// Whether each column of free text stands twice.
    is_doubled: Vec<bool>,
    /// The attributes of the last text columns.
    others: Vec<Attribute>,
    limits: Vec<Attribute>,
}

struct ShownRow<'a> {
    id: RecordId,
    number: Option<u32>,
    /// The text columns that follow those of the id.
    cells: Vec<&'a str>,
    /// The limits, each with a `|` after it.
    limits: &'a str,
}

impl Layout {
    pub fn of_columns(kind: Kind, columns: &[&'static str]) -> Self {
        let identity: &[&str] = match kind {
            Kind::Association => &["Cluster", "Account", "User", "Partition"],
            Kind::Qos => &["Name"],
            Kind::Cluster => &["Cluster"],
            Kind::Account => &["Account"],
            Kind::User => &["User"],
        };
        Self {
            kind,
            text: [identity, columns].concat(),
            is_doubled: vec![false; identity.len() + columns.len()],
            others: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Has all limits, and those of `wanted` that have a column in this kind of record.
    pub fn of_records(kind: Kind, wanted: &[Attribute]) -> Self {
        let (limits, mut others): (Vec<_>, Vec<_>) =
            Attribute::of(kind).partition(|it| it.is_limit());
        others.retain(|it| wanted.contains(it) && !it.row().is_by_cluster);
        let columns: Vec<&str> = others.iter().map(|it| it.row().column).collect();
        let mut layout = Self::of_columns(kind, &columns);
        layout.is_doubled.truncate(layout.text.len() - others.len());
        layout
            .is_doubled
            .extend(others.iter().map(|it| it.shape() == Shape::Text));
        Self {
            others,
            limits,
            ..layout
        }
    }

    pub fn entity(&self) -> &'static str {
        match self.kind {
            Kind::Association => "assoc",
            Kind::Qos => "qos",
            Kind::Cluster => "cluster",
            Kind::Account => "account",
            Kind::User => "user",
        }
    }

    pub fn name_column(&self) -> &'static str {
        self.text[0]
    }

    fn has_ids(&self) -> bool {
        self.kind.holds_limits()
    }

    /// sacctmgr drops a repeated column, unless its width differs. `-P` ignores widths.
    pub fn format(&self) -> String {
        let anchor = if self.has_ids() {
            "ID"
        } else {
            self.name_column()
        };
        let mut columns = vec![format!("{anchor}%98")];
        for ((column, is_doubled), width) in self.text.iter().zip(&self.is_doubled).zip(1..) {
            columns.extend(is_doubled.then(|| format!("{column}%97")));
            columns.extend([(*column).to_owned(), format!("{anchor}%{width}")]);
        }
        columns.extend(
            self.limits
                .iter()
                .map(|limit| limit.row().column.to_owned()),
        );
        // The last column is there so that a separator follows each anchor.
        format!("format={},{anchor}%99", columns.join(","))
    }

    pub fn words(&self, conditions: &[String]) -> Vec<String> {
        show_words(self.entity(), conditions, &self.format())
    }

    pub fn cells(&self, output: &str) -> Result<Vec<(RecordId, Vec<String>)>> {
        self.read_rows(output, &mut Interned::default(), |row, _| {
            Ok((row.id, row.cells.into_iter().map(str::to_owned).collect()))
        })
    }

    pub fn records(
        &self,
        output: &str,
        interned: &mut Interned,
    ) -> Result<Vec<(RecordId, Record)>> {
        self.read_rows(output, interned, |row, interned| {
            let record = self.record(&row, interned)?;
            Ok((row.id, record))
        })
    }

    fn read_rows<T>(
        &self,
        mut output: &str,
        interned: &mut Interned,
        read: impl Fn(ShownRow, &mut Interned) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        while !output.is_empty() {
            let start = output;
            let row = self
                .next_row(&mut output, interned)
                .ok_or_else(|| anyhow!(unexpected(start)))?;
            results.push(read(row, interned).with_context(|| unexpected(start))?);
        }
        Ok(results)
    }

    fn next_row<'a>(&self, output: &mut &'a str, interned: &mut Interned) -> Option<ShownRow<'a>> {
        let anchor = self.anchor(output)?;
        let mut cells = Vec::with_capacity(self.text.len());
        let (limits, rest) = self.split_columns(&output[anchor.len() + 1..], anchor, &mut cells)?;
        *output = rest;
        let number = if self.has_ids() {
            Some(anchor.parse().ok()?)
        } else {
            None
        };
        Some(ShownRow {
            id: self.take_id(&mut cells, interned),
            number,
            cells,
            limits,
        })
    }

    /// Adds the text columns that `cells` still lacks, and gives the limits and the later rows. Where a
    /// text looks like its own end, the first reading with which the whole row fits is the right one.
    fn split_columns<'a>(
        &self,
        rest: &'a str,
        anchor: &str,
        cells: &mut Vec<&'a str>,
    ) -> Option<(&'a str, &'a str)> {
        let Some(&is_doubled) = self.is_doubled.get(cells.len()) else {
            let limits_end = match self.limits.len() {
                0 => 0,
                count => rest.match_indices('|').nth(count - 1)?.0 + 1,
            };
            let (limits, last) = rest.split_at(limits_end);
            return match last.strip_prefix(anchor)? {
                "" => Some((limits, "")),
                next => Some((limits, next.strip_prefix('\n')?)),
            };
        };
        let mut from = if cells.is_empty() && !self.has_ids() {
            anchor.len()
        } else {
            0
        };
        loop {
            let end = separator_in(rest, anchor, from)?;
            let cell = if is_doubled {
                half_of(&rest[..end])
            } else {
                Some(&rest[..end])
            };
            if let Some(cell) = cell {
                cells.push(cell);
                if let Some(found) =
                    self.split_columns(&rest[end + anchor.len() + 2..], anchor, cells)
                {
                    return Some(found);
                }
                cells.pop();
            }
            if !is_doubled || end > MAX_DOUBLED_BYTES {
                return None;
            }
            from = end + 1;
        }
    }

    /// A name that serves as the anchor stands twice at the start of its row.
    fn anchor<'a>(&self, row: &'a str) -> Option<&'a str> {
        let mut candidates = row.match_indices('|').map(|(at, _)| row.split_at(at + 1));
        let (first, _) =
            candidates.find(|(first, rest)| self.has_ids() || rest.starts_with(first))?;
        first.strip_suffix('|')
    }

    fn take_id(&self, cells: &mut Vec<&str>, interned: &mut Interned) -> RecordId {
        let name = interned.name(cells.remove(0));
        if self.kind != Kind::Association {
            return RecordId::named(self.kind, name);
        }
        let [account, user, partition] = [(); 3].map(|()| interned.name(cells.remove(0)));
        RecordId::Assoc(AssocId {
            cluster: name,
            account,
            user,
            partition,
        })
    }

    fn record(&self, row: &ShownRow, interned: &mut Interned) -> Result<Record> {
        let mut record = Record {
            number: row.number,
            ..Record::default()
        };
        let others = self.others.iter().zip(row.cells.iter().copied());
        for (&attribute, cell) in others.chain(self.limits.iter().zip(row.limits.split('|'))) {
            // Some releases give a user's association a parent too.
            let is_users_parent = attribute == Attribute::Parent && row.id.is_user_assoc();
            if !cell.is_empty() && cell != attribute.row().unset && !is_users_parent {
                read_cell(&mut record, attribute, cell, interned)
                    .with_context(|| format!("its {} cannot be read", attribute.name()))?;
            }
        }
        Ok(record)
    }
}

pub fn show_words(entity: &str, conditions: &[String], format: &str) -> Vec<String> {
    let start = SHOW.into_iter().chain([entity]).map(str::to_owned);
    start
        .chain(conditions.iter().cloned())
        .chain([format.to_owned()])
        .collect()
}

fn unexpected(output: &str) -> String {
    format!(
        "sacctmgr printed an unexpected row: {}",
        quoted(output.lines().next().unwrap_or_default())
    )
}

/// Returns `TEXT` if the argument is `TEXT|TEXT`.
fn half_of(doubled: &str) -> Option<&str> {
    let (first, rest) = doubled.split_at_checked(doubled.len() / 2)?;
    (rest.strip_prefix('|') == Some(first)).then_some(first)
}

/// Where the first `|ANCHOR|` starts, at or after `from`.
fn separator_in(text: &str, anchor: &str, from: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    (from..bytes.len()).find(|&at| {
        bytes[at] == b'|'
            && bytes[at + 1..]
                .strip_prefix(anchor.as_bytes())
                .is_some_and(|after| after.starts_with(b"|"))
    })
}

fn read_cell(
    record: &mut Record,
    attribute: Attribute,
    cell: &str,
    interned: &mut Interned,
) -> Option<()> {
    if !attribute.shape().has_tres() {
        record.own.insert(
            attribute.into(),
            shown::read_value(attribute.shape(), cell)?,
        );
        return Some(());
    }
    for item in cell.split(',') {
        let (tres, amount) = item.rsplit_once('=')?;
        let key = Key::new(
            attribute,
            Some(Tres::from(interned.name(&tres.to_ascii_lowercase()))),
        );
        let reading = shown::read_number(amount)?;
        if reading.rounded {
            record.rounded.push(key.clone());
        }
        record.own.insert(key, Value::Number(reading.value));
    }
    Some(())
}

/// One copy of each name, for sites with many associations.
#[derive(Default)]
pub struct Interned(HashMap<Box<str>, Name>);

impl Interned {
    fn name(&mut self, text: &str) -> Name {
        match self.0.get(text) {
            Some(name) => name.clone(),
            None => self
                .0
                .entry(text.into())
                .or_insert_with(|| Name::as_stored(text))
                .clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_max_tres(kind: Kind) -> Layout {
        Layout {
            limits: vec![Attribute::MaxTRES],
            ..Layout::of_columns(kind, &[])
        }
    }

    #[test]
    fn names_may_hold_the_separator_and_newlines() {
        let records = with_max_tres(Kind::Association)
            .records("7|c|7|a|b\n|7|7|7||7|cpu=4|7\n", &mut Interned::default())
            .unwrap();
        let assoc = records[0].0.assoc().unwrap();
        assert_eq!(
            [&*assoc.account, &*assoc.user, &*assoc.partition],
            ["a|b\n", "7", ""]
        );
        assert_eq!(
            records[0]
                .1
                .amount(&Key::of_tres(Attribute::MaxTRES, "cpu")),
            Some(4)
        );
    }

    #[test]
    fn a_record_without_an_id_is_anchored_by_its_name() {
        let layout = Layout::of_records(Kind::Account, &[Attribute::Description]);
        let rows =
            ["a|b\nc", "d"].map(|name| format!("{name}|{name}|{name}|x|y\n|x|y\n|{name}|{name}\n"));
        let records = layout
            .records(&rows.concat(), &mut Interned::default())
            .unwrap();
        assert_eq!(records[0].0, RecordId::Account(Name::new("a|b\nc")));
        assert_eq!(
            records[1].1.get(Attribute::Description),
            Some(&Value::Text("x|y\n".into()))
        );
    }

    #[test]
    fn a_cut_row_is_an_error() {
        assert!(
            with_max_tres(Kind::Qos)
                .records("1|normal|1|cpu=41", &mut Interned::default())
                .is_err()
        );
    }
}
