//! A table of records: an edited `show assoc -p` or `show qos -p`, or a spreadsheet's CSV or TSV.

use std::sync::Arc;

use super::cells::{Cell, Setting};
use super::rows;
use super::size::{self, MAX_CELLS, MAX_RECORDS, too_many};
use super::table_header::{Column, Header};
use crate::finding::{Code, Finding, Place};
use crate::model::{Attribute, Entity, Key, Kind, Name, RecordId, Selector, Shape, Value};
use crate::text::quoted;

pub struct Table {
    header: Header,
    pub rows: Vec<TableRow>,
    pub faults: Vec<Finding>,
    /// Own values that accounts once had. The table may have been printed while they did.
    pub former: Vec<(RecordId, Key, Option<Value>)>,
}

pub struct TableRow {
    pub place: Place,
    pub selector: Selector,
    cells: Vec<String>,
    /// The text columns as one text, if that text has a `|` of its own. sacctmgr does not mark such a `|`.
    pub joined_texts: Option<String>,
    /// A row with one `|` too many may end in a separator, or have it in a text. Only the site can tell, so this is the
    /// second reading.
    pub as_joined: Option<Box<TableRow>>,
    /// Whether the row had the zeros that `show` prints for no association.
    pub had_zeros: bool,
}

impl TableRow {
    /// Spreadsheets drop empty cells at the end of a row.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

impl Table {
    pub(super) fn read(file: &Arc<str>, text: &str, header: Header) -> Self {
        let header_place = Place::new(file, header.line);
        let mut table = Self {
            faults: header.faults(&header_place),
            header,
            rows: Vec::new(),
            former: Vec::new(),
        };
        let body_start: usize = text
            .split_inclusive('\n')
            .take(table.header.line)
            .map(str::len)
            .sum();
        let (body, delimiter) = (&text[body_start..], table.header.delimiter);
        if body.bytes().filter(|it| *it == delimiter).count() > MAX_CELLS {
            table.faults = vec![too_many("has", MAX_CELLS, "cells")];
            return table;
        }
        let records =
            || rows::read(body, delimiter).filter(|row| !table.holds_no_record(&row.cells));
        if let Some(row) = size::past(MAX_RECORDS, body, records) {
            let place = Place::new(file, table.header.line + row.line);
            table.faults = vec![too_many("names", MAX_RECORDS, "records").at(Some(&place))];
            return table;
        }
        for rows::CsvRow {
            line,
            cells,
            has_open_quote,
        } in rows::read(body, delimiter)
        {
            let place = Place::new(file, table.header.line + line);
            if has_open_quote {
                let why = "a quote is not closed in this row, and would take in the rows below";
                let help = "close it; inside a quoted cell, a quote is written twice";
                table.faults.push(
                    Finding::new(Code::BAD_INPUT, why)
                        .help(help)
                        .at(Some(&place)),
                );
                continue;
            }
            if table.holds_no_record(&cells) {
                continue;
            }
            let joined = (table.join_texts(&cells))
                .map(|(cells, texts)| table.row(&place, cells, Some(texts)));
            let row = match (table.row(&place, cells, None), joined) {
                (Ok(row), joined) => Ok(TableRow {
                    as_joined: joined.and_then(Result::ok).map(Box::new),
                    ..row
                }),
                (fault, joined) => joined.unwrap_or(fault),
            };
            match row {
                Ok(row) => table.rows.push(row),
                Err(finding) => table.faults.push(finding.at(Some(&place))),
            }
        }
        if table.rows.is_empty() && table.faults.is_empty() {
            table.faults.push(Finding::new(
                Code::SKIPPED,
                format!("{file} has a header and no rows"),
            ));
        }
        table.report_unknown_columns(&header_place);
        table
    }

    pub fn kind(&self) -> Kind {
        self.header.kind
    }

    pub fn columns(&self) -> &[Column] {
        &self.header.columns
    }

    /// Whether the table may come from `show`, which prints an account's values in the rows below it too.
    pub fn may_repeat_inherited(&self) -> bool {
        let has_accounts = self.rows.len() > 1
            && self
                .rows
                .iter()
                .any(|row| row.selector.entity == Entity::Account);
        let inherits = |column: &Column| match *column {
            Column::Limit(keyword) => keyword.attribute.row().is_inherited,
            other => other.attribute().is_some_and(|it| it.row().is_inherited),
        };
        self.kind() == Kind::Association
            && (self.header.delimiter == b'|' || has_accounts)
            && self.columns().iter().any(inherits)
    }

    pub fn settings<'a>(
        &'a self,
        row: &'a TableRow,
    ) -> impl Iterator<Item = (Column, Setting<'a>)> {
        let cells = self
            .header
            .columns
            .iter()
            .zip(&row.cells)
            .filter(|(_, text)| !text.is_empty());
        cells.filter_map(|(column, text)| {
            Some((
                *column,
                Setting {
                    attribute: column.attribute()?,
                    text,
                },
            ))
        })
    }

    pub fn cells<'a>(&'a self, row: &'a TableRow) -> impl Iterator<Item = Cell<'a>> {
        let titled = self.header.columns.iter().zip(&self.header.titles);
        titled
            .zip(&row.cells)
            .filter_map(|((column, title), text)| match *column {
                Column::Limit(keyword) if !text.is_empty() => Some(Cell {
                    title,
                    keyword,
                    text,
                }),
                _ => None,
            })
    }

    /// Whether the row is the header again, a ruled line, an empty row or a comment.
    fn holds_no_record(&self, cells: &[String]) -> bool {
        let mut with_titles = cells.iter().zip(&self.header.titles);
        with_titles.all(|(cell, title)| cell.eq_ignore_ascii_case(title))
            || cells
                .iter()
                .all(|cell| cell.bytes().all(|byte| byte == b'-'))
            || cells
                .iter()
                .find(|cell| !cell.is_empty())
                .is_some_and(|cell| cell.starts_with('#'))
    }

    fn row(
        &self,
        place: &Place,
        mut cells: Vec<String>,
        joined_texts: Option<String>,
    ) -> Result<TableRow, Box<Finding>> {
        self.check_width(&cells)?;
        let (selector, had_zeros) = match self.selector(&cells) {
            Ok(selector) => (selector, false),
            Err(fault) => self.owner_alone(&mut cells).ok_or(fault)?,
        };
        Ok(TableRow {
            place: place.clone(),
            selector,
            cells,
            joined_texts,
            as_joined: None,
            had_zeros,
        })
    }

    /// `show ... withassoc` also prints a row for a user or an account that has no association to show. Such a row has
    /// no value of an association, so it is about the user or the account itself. Also tells whether zeros were
    /// taken out of it.
    fn owner_alone(&self, cells: &mut [String]) -> Option<(Selector, bool)> {
        let (entity, name) = self.only_name(cells)?;
        let is_of_association = |column: &Column| match column.attribute() {
            Some(it) => it == Attribute::DefaultAccount || !it.is_on(entity.kind()),
            None => column.has_values(),
        };
        let mut values = Vec::from_iter(self.columns().iter().zip(cells));
        values.retain(|(column, cell)| !cell.is_empty() && is_of_association(column));
        // Older releases fill that row with zeros. A share and a time of 0 together tell it from a typed limit of 0
        // whose cluster or account was forgotten.
        let has_zeros_of_show = (values.iter()).all(|it| is_zero(it.1))
            && (values.iter()).any(|it| it.0.attribute() == Some(Attribute::Fairshare))
            && (values.iter()).any(|it| it.1.contains(':'));
        if !values.is_empty() && !has_zeros_of_show {
            return None;
        }
        values.into_iter().for_each(|(_, cell)| cell.clear());
        Some((Selector::named(entity, vec![name]), has_zeros_of_show))
    }

    /// The user or the account, if the row names nothing else.
    fn only_name(&self, cells: &[String]) -> Option<(Entity, Name)> {
        let filled = |column| self.name(cells, column).filter(|it| !it.is_empty());
        let names = [
            Column::User,
            Column::Account,
            Column::Cluster,
            Column::Partition,
        ];
        match names.map(filled) {
            [Some(user), None, None, None] => Some((Entity::User, user)),
            [None, Some(account), None, None] => Some((Entity::Account, account)),
            _ => None,
        }
    }

    /// Whether the row has a 0 for this attribute that `show` may have printed in the place of an association.
    pub fn has_doubtful_zero(&self, row: &TableRow, attribute: Attribute) -> bool {
        let is_about_it = |column: &Column| match column {
            Column::Limit(keyword) => keyword.attribute == attribute,
            other => other.attribute() == Some(attribute),
        };
        self.only_name(&row.cells).is_some()
            && (self.columns().iter().zip(&row.cells))
                .any(|(column, cell)| is_about_it(column) && is_zero(cell))
    }

    /// The attributes of the columns of free text, and where those stand.
    pub fn text_columns(&self) -> impl Iterator<Item = (usize, Attribute)> {
        let columns = self.columns().iter().enumerate();
        columns.filter_map(|(at, column)| {
            Some((
                at,
                column.attribute().filter(|it| it.shape() == Shape::Text)?,
            ))
        })
    }

    /// If a row of `show` has too many cells and its texts stand side by side, gives the cells without them, and
    /// the texts as one.
    fn join_texts(&self, cells: &[String]) -> Option<(Vec<String>, String)> {
        let surplus = cells
            .len()
            .checked_sub(self.columns().len())
            .filter(|it| *it > 0)?;
        let (first, last) = (self.text_columns().next()?.0, self.text_columns().last()?.0);
        let count = self.text_columns().count();
        if self.header.delimiter != b'|' || last - first + 1 != count {
            return None;
        }
        let mut cells = cells.to_vec();
        let texts = cells.splice(first..=last + surplus, vec![String::new(); count]);
        let joined = Vec::from_iter(texts).join("|");
        Some((cells, joined))
    }

    fn check_width(&self, cells: &[String]) -> Result<(), Box<Finding>> {
        let Header {
            titles, delimiter, ..
        } = &self.header;
        let width = titles
            .iter()
            .rposition(|title| !title.is_empty())
            .map_or(0, |last| last + 1);
        // sacctmgr drops no empty cell, so in its tables a lost '|' has shifted the row.
        let shifted = *delimiter == b'|' && (cells.len() < width || cells.len() > titles.len() + 1);
        if !shifted && cells.iter().skip(width).all(String::is_empty) {
            return Ok(());
        }
        let why = format!(
            "the row has {} cells, and the header {}",
            cells.len(),
            titles.len()
        );
        let help = format!(
            "check its '{}' separators; a cell that holds one needs quotes",
            char::from(*delimiter)
        );
        Err(Finding::new(Code::BAD_INPUT, why).help(help).into())
    }

    /// Returns `None` if the table has no such column.
    fn name(&self, cells: &[String], wanted: Column) -> Option<Name> {
        let at = self
            .header
            .columns
            .iter()
            .position(|column| *column == wanted)?;
        Some(Name::new(cells.get(at).map_or("", String::as_str)))
    }

    /// Reads a condition from a column that must be filled, if the table has it.
    fn condition(&self, cells: &[String], column: Column) -> Result<Vec<Name>, Box<Finding>> {
        match self.name(cells, column) {
            Some(name) if name.is_empty() => {
                let finding =
                    Finding::new(Code::EMPTY_NAME, format!("the {column:?} cell is empty"));
                Err(finding.help("fill it in, or take the row out").into())
            }
            name => Ok(name.into_iter().collect()),
        }
    }

    fn selector(&self, cells: &[String]) -> Result<Selector, Box<Finding>> {
        if self.kind() == Kind::Qos {
            return Ok(Selector::named(
                Entity::Qos,
                self.condition(cells, Column::Name)?,
            ));
        }
        let clusters = self.condition(cells, Column::Cluster)?;
        let accounts = self.condition(cells, Column::Account)?;
        let partitions: Vec<Name> = self.name(cells, Column::Partition).into_iter().collect();
        if let Some(user) = self
            .name(cells, Column::User)
            .filter(|user| !user.is_empty())
        {
            return Ok(Selector {
                accounts,
                clusters,
                partitions,
                ..Selector::named(Entity::User, vec![user])
            });
        }
        if partitions.iter().any(|name| !name.is_empty()) {
            let finding = Finding::new(Code::EMPTY_NAME, "the row has a partition and no user");
            return Err(finding.help("fill in the User cell").into());
        }
        if !accounts.is_empty() {
            return Ok(Selector {
                clusters,
                ..Selector::named(Entity::Account, accounts)
            });
        }
        self.condition(cells, Column::User)?;
        Ok(Selector::named(Entity::Cluster, clusters))
    }

    fn report_unknown_columns(&mut self, header_place: &Place) {
        for (at, column) in self.header.columns.iter().enumerate() {
            if *column == Column::Unknown && self.rows.iter().any(|row| !row.cell(at).is_empty()) {
                let title = quoted(&self.header.titles[at]);
                let why = format!(
                    "column {} ({title}) names no key, and is not applied",
                    at + 1
                );
                self.faults
                    .push(Finding::new(Code::IGNORED_COLUMN, why).at(Some(header_place)));
            }
        }
    }
}

/// A count or a time of 0, also as a spreadsheet rewrites it.
fn is_zero(cell: &str) -> bool {
    cell.starts_with('0') && cell.chars().all(|it| "0:.,".contains(it))
}
