//! A table of records: an edited `show assoc -p` or `show qos -p`, or a spreadsheet's CSV or TSV.

use std::collections::HashMap;
use std::sync::Arc;

use super::limits::LimitReader;
use super::table_header::{Column, Header};
use super::{KnownTres, bad_input, cells, place, rows};
use crate::finding::{Code, Finding, Place};
use crate::model::{Limit, Limits, Name, RecordId, Scope, Snapshot, shown};
use crate::plan::select;
use crate::request::{Action, Entity, Request, Selector};
use crate::text::{our_command, quoted};

pub struct Table {
    header: Header,
    rows: Vec<Row>,
    faults: Vec<Finding>,
}

struct Row {
    place: Place,
    selector: Selector,
    cells: Vec<String>,
}

impl Table {
    pub fn read(file: &Arc<str>, text: &str, header: Header) -> Self {
        let header_place = place(file, header.skip + 1);
        let mut table = Self {
            faults: header_faults(&header, &header_place),
            header,
            rows: Vec::new(),
        };
        let body: usize = text
            .split_inclusive('\n')
            .take(table.header.skip + 1)
            .map(str::len)
            .sum();
        for rows::Row { line, cells } in rows::read(&text[body..], table.header.delimiter) {
            let place = place(file, header_place.line + line);
            let repeats_header = cells
                .iter()
                .zip(&table.header.titles)
                .all(|(cell, title)| cell.eq_ignore_ascii_case(title));
            if repeats_header
                || cells
                    .iter()
                    .all(|cell| cell.bytes().all(|byte| byte == b'-'))
                || cells.concat().starts_with('#')
            {
                continue;
            }
            match table.selector(&cells) {
                Ok(selector) => table.rows.push(Row {
                    place,
                    selector,
                    cells,
                }),
                Err(finding) => table.faults.push(finding.at(Some(&place))),
            }
        }
        if table.rows.is_empty() && table.faults.is_empty() {
            table.faults.push(Finding::new(
                Code::Skipped,
                format!("{file} has a header and no rows"),
            ));
        }
        table.report_unknown_columns(&header_place);
        table
    }

    fn selector(&self, cells: &[String]) -> Result<Selector, Box<Finding>> {
        let Header {
            columns,
            titles,
            delimiter,
            qos,
            ..
        } = &self.header;
        let width = titles
            .iter()
            .rposition(|title| !title.is_empty())
            .map_or(0, |last| last + 1);
        // Spreadsheets drop empty cells at the end. sacctmgr never does, so there a lost '|' has shifted the row.
        let shifted = *delimiter == b'|' && (cells.len() < width || cells.len() > titles.len() + 1);
        if shifted || cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let finding = Finding::new(
                Code::BadInput,
                format!(
                    "the row has {} cells, and the header {}",
                    cells.len(),
                    titles.len()
                ),
            );
            return Err(finding
                .help(format!(
                    "check its '{}' separators; a cell that holds one needs quotes",
                    char::from(*delimiter)
                ))
                .into());
        }
        let cell = |wanted: Column| {
            columns
                .iter()
                .position(|column| *column == wanted)
                .map(|at| Name::new(cells.get(at).map_or("", String::as_str)))
        };
        let required = |wanted: Column| match cell(wanted.clone()) {
            Some(name) if name.is_empty() => Err(Box::new(
                Finding::new(Code::EmptyName, format!("the {wanted:?} cell is empty"))
                    .help("fill it in on every row"),
            )),
            name => Ok(Vec::from_iter(name)),
        };
        if *qos {
            return Ok(Selector {
                entity: Entity::Qos,
                names: required(Column::Name)?,
                ..Selector::default()
            });
        }
        let (clusters, accounts) = (required(Column::Cluster)?, required(Column::Account)?);
        let partitions = Vec::from_iter(cell(Column::Partition));
        Ok(match cell(Column::User).filter(|user| !user.is_empty()) {
            Some(user) => Selector {
                entity: Entity::User,
                names: vec![user],
                accounts,
                clusters,
                partitions,
                filters: Vec::new(),
            },
            None if partitions.iter().any(|name| !name.is_empty()) => {
                return Err(
                    Finding::new(Code::EmptyName, "the row has a partition and no user")
                        .help("fill in the User cell")
                        .into(),
                );
            }
            None if !accounts.is_empty() => Selector {
                entity: Entity::Account,
                names: accounts,
                clusters,
                ..Selector::default()
            },
            None => Selector {
                entity: Entity::Cluster,
                accounts: required(Column::User)?,
                names: clusters,
                ..Selector::default()
            },
        })
    }

    fn report_unknown_columns(&mut self, header_place: &Place) {
        for (at, column) in self.header.columns.iter().enumerate() {
            let is_filled = || {
                self.rows
                    .iter()
                    .any(|row| row.cells.get(at).is_some_and(|cell| !cell.is_empty()))
            };
            if *column == Column::Unknown && is_filled() {
                let why = format!(
                    "column {} ({}) is no limit, and is not applied",
                    at + 1,
                    quoted(&self.header.titles[at])
                );
                self.faults
                    .push(Finding::new(Code::IgnoredColumn, why).at(Some(header_place)));
            }
        }
    }

    fn compared(&self) -> impl Iterator<Item = (usize, &'static str)> {
        self.header
            .columns
            .iter()
            .enumerate()
            .filter_map(|(at, column)| match column {
                Column::Compared(name) => Some((at, *name)),
                _ => None,
            })
    }

    pub fn is_of_qos(&self) -> bool {
        self.header.qos
    }

    pub fn widen(&self, scope: &mut Scope) {
        self.rows.iter().for_each(|row| row.selector.widen(scope));
        for column in &self.header.columns {
            if let Column::Limit(field, _) = column {
                scope.add_limit(&Limit::keyed(*field, "mem"));
            }
        }
        scope.tracked = true;
        scope.columns = (
            self.header.qos,
            self.compared().map(|(_, name)| name).collect(),
        );
    }

    /// Each row is compared with what `show` gives now, not with what earlier rows make of it:
    /// an edit to an account must not pin the old value on its users.
    pub fn requests(&self, snapshot: Option<&Snapshot>) -> (Vec<Request>, Vec<Finding>) {
        let (mut requests, mut findings) = (Vec::new(), self.faults.clone());
        let mut seen: HashMap<RecordId, &Row> = HashMap::new();
        for row in &self.rows {
            let first = findings.len();
            let (ids, faults) = snapshot
                .map(|snapshot| select(snapshot, &row.selector))
                .unwrap_or_default();
            findings.extend(faults);
            if ids.is_empty() {
                findings.append(&mut self.edits(row, snapshot, None).findings);
            }
            for id in ids {
                if let Some(earlier) = seen.insert(id.clone(), row) {
                    findings.extend(self.conflict(&id, earlier, row));
                    continue;
                }
                let mut reader = self.edits(row, snapshot, Some(&id));
                findings.append(&mut reader.findings);
                findings.extend(
                    snapshot
                        .into_iter()
                        .flat_map(|snapshot| self.unapplied(row, snapshot, &id)),
                );
                if !reader.assignments.is_empty() {
                    requests.push(Request {
                        action: Action::Set(id, reader.assignments),
                        place: Some(row.place.clone()),
                    });
                }
            }
            findings[first..]
                .iter_mut()
                .for_each(|finding| finding.place = Some(row.place.clone()));
        }
        (requests, findings)
    }

    fn edits<'a>(
        &self,
        row: &Row,
        snapshot: Option<&'a Snapshot>,
        id: Option<&RecordId>,
    ) -> LimitReader<'a> {
        let mut reader = LimitReader::new(KnownTres(snapshot.map(|snapshot| &snapshot.tres[..])));
        for ((column, title), cell) in self
            .header
            .columns
            .iter()
            .zip(&self.header.titles)
            .zip(&row.cells)
        {
            if let (Column::Limit(field, alias), false) = (column, cell.is_empty()) {
                let shown: Limits = snapshot
                    .zip(id)
                    .into_iter()
                    .flat_map(|(snapshot, id)| {
                        snapshot
                            .keys(id, *field)
                            .into_iter()
                            .filter_map(move |limit| {
                                Some((limit.clone(), snapshot.effective(id, limit)?.value))
                            })
                    })
                    .collect();
                cells::read_edits(&mut reader, title, *field, *alias, cell, &shown);
            }
        }
        reader
    }

    fn conflict(&self, id: &RecordId, earlier: &Row, row: &Row) -> Option<Finding> {
        let differs = |(at, column): (usize, &Column)| {
            matches!(column, Column::Limit(..) | Column::Compared(_))
                && earlier.cells.get(at).map_or("", String::as_str)
                    != row.cells.get(at).map_or("", String::as_str)
        };
        self.header.columns.iter().enumerate().any(differs).then(|| {
            Finding::new(
                Code::ConflictingValues,
                format!("line {} is also about {id}, with other values", earlier.place.line),
            )
            .help("keep one row for each record; Cluster, Account, User and Partition columns tell records apart")
        })
    }

    fn unapplied(&self, row: &Row, snapshot: &Snapshot, id: &RecordId) -> Vec<Finding> {
        let now = snapshot.columns.get(id).into_iter().flatten();
        let edits = self
            .compared()
            .zip(now)
            .filter_map(|((at, name), now)| Some((name, row.cells.get(at)?, now)));
        edits
            .filter(|(_, cell, now)| !cell.is_empty() && !same_cell(cell, now))
            .map(|(name, cell, now)| {
                let why = format!(
                    "{name} of {id} is {} here and {} in Slurm, and a table applies only limits",
                    quoted(cell),
                    quoted(now)
                );
                let finding = Finding::new(Code::UnappliedEdit, why)
                    .help("set it with a command of its own, or empty the cell");
                let selector = Selector::of(id);
                let words = ["modify".to_owned(), selector.entity.word().to_owned()]
                    .into_iter()
                    .chain(selector.words());
                match name.replace("ParentName", "Parent") {
                    key if key.ends_with("ID") => finding,
                    key => finding.fix(our_command(
                        words.chain(["set".to_owned(), format!("{key}={cell}")]),
                    )),
                }
            })
            .collect()
    }
}

/// A spreadsheet rewrites 1.000000 as 1, and 00:00:00 as 0:00:00.
fn same_cell(cell: &str, now: &str) -> bool {
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok();
    let time = |text: &str| Some((shown::read_wall(text)?, text.rsplit(':').next()?.to_owned()));
    let words = |text: &str| {
        let mut words: Vec<String> = text
            .split(',')
            .map(|word| word.trim().to_lowercase())
            .collect();
        words.sort();
        words
    };
    cell == now
        || words(cell) == words(now)
        || number(cell).is_some() && number(cell) == number(now)
        || time(cell).is_some() && time(cell) == time(now)
}

fn header_faults(header: &Header, place: &Place) -> Vec<Finding> {
    let fault = |(at, (column, title)): (usize, (&Column, &String))| match column {
        Column::Unknown => None,
        Column::Misspelt => {
            let (kind, example) = if header.qos {
                ("a QOS", "MaxTRESPU")
            } else {
                ("an association", "MaxTRES")
            };
            let finding = Finding::new(
                Code::UnknownKey,
                format!("column {} is no limit of {kind}", quoted(title)),
            );
            Some(
                finding
                    .help(format!(
                        "use Slurm's column names, such as {example} with cells like cpu=4,mem=8G"
                    ))
                    .at(Some(place)),
            )
        }
        _ => header.columns[..at].contains(column).then(|| {
            bad_input(place, format!("column {} stands twice", quoted(title))).help("remove one")
        }),
    };
    header
        .columns
        .iter()
        .zip(&header.titles)
        .enumerate()
        .filter_map(fault)
        .collect()
}
