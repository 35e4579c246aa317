//! The edits in a table.
//!
//! Each row is compared with what `show` gives now, not with what earlier rows make of it: an
//! edit to an account must not pin the old value on its users.

use std::collections::HashMap;

use super::request::Request;
use crate::finding::{Code, Finding, Fix};
use crate::input::table::{Row, Table};
use crate::input::{Action, Column, Command, KnownTres, LimitReader};
use crate::model::{
    Attribute, Key, Kind, Limits, RecordId, Scope, ShownColumns, Snapshot, Value, shown,
};
use crate::plan::select::select;
use crate::text::quoted;

pub fn scope(table: &Table) -> Scope {
    let mut scope = Scope {
        all_tres: true,
        kinds: [Kind::Cluster].into(),
        ..Scope::default()
    };
    for row in &table.rows {
        scope.add_selector(&row.selector);
    }
    for column in table.columns() {
        if let Column::Limit(keyword) = column {
            scope.add_key(&Key::of_tres(keyword.attribute, "mem"));
        }
    }
    let columns: Vec<&str> = table
        .columns()
        .iter()
        .filter_map(|column| column.compared())
        .collect();
    if !columns.is_empty() {
        scope.shown = Some(ShownColumns {
            kind: table.kind(),
            columns,
        });
    }
    scope
}

pub fn requests<'a>(table: &Table, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut requests = vec![Request::reporting(table.faults.clone(), None)];
    let mut seen: HashMap<RecordId, &Row> = HashMap::new();
    for row in &table.rows {
        let (ids, mut findings) = snapshot
            .map(|snapshot| select(snapshot, &row.selector))
            .unwrap_or_default();
        let (Some(snapshot), false) = (snapshot, ids.is_empty()) else {
            findings.extend(syntax_faults(table, row, KnownTres::of(snapshot)));
            requests.push(Request::reporting(findings, Some(&row.place)));
            continue;
        };
        for id in ids {
            if let Some(earlier) = seen.insert(id.clone(), row) {
                findings.extend(conflict(table, &id, earlier, row));
                continue;
            }
            let mut reader = LimitReader::new(KnownTres::of(Some(snapshot)));
            for cell in table.cells(row) {
                cell.read_edits(
                    &mut reader,
                    &in_force(snapshot, &id, cell.keyword.attribute),
                );
            }
            findings.extend(reader.findings);
            findings.extend(unapplied_edits(table, row, snapshot, &id));
            if !reader.assignments.is_empty() {
                let action = Action::Set(id, Command::assigning(reader.assignments));
                requests.push(Request::new(action, Some(&row.place)));
            }
        }
        if !findings.is_empty() {
            requests.push(Request::reporting(findings, Some(&row.place)));
        }
    }
    requests
}

fn syntax_faults(table: &Table, row: &Row, known: KnownTres) -> Vec<Finding> {
    let mut reader = LimitReader::new(known);
    for cell in table.cells(row) {
        cell.read_edits(&mut reader, &Limits::new());
    }
    reader.findings
}

fn in_force(snapshot: &Snapshot, id: &RecordId, attribute: Attribute) -> Limits {
    let keys = snapshot.keys_in_force(id, attribute).into_iter();
    keys.filter_map(|key| Some((key.clone(), snapshot.in_force(id, key)?.amount())))
        .collect()
}

fn conflict(table: &Table, id: &RecordId, earlier: &Row, row: &Row) -> Option<Finding> {
    let mut columns = table.columns().iter().enumerate();
    if !columns.any(|(at, column)| column.has_values() && earlier.cell(at) != row.cell(at)) {
        return None;
    }
    let why = format!(
        "line {} is also about {id}, with other values",
        earlier.place.line
    );
    let help = "keep one row for each record; Cluster, Account, User and Partition columns tell records apart";
    Some(Finding::new(Code::ConflictingValues, why).help(help))
}

fn unapplied_edits(table: &Table, row: &Row, snapshot: &Snapshot, id: &RecordId) -> Vec<Finding> {
    let compared = table
        .columns()
        .iter()
        .enumerate()
        .filter_map(|(at, column)| Some((*column, column.compared()?, row.cell(at))));
    let mut findings = Vec::new();
    for ((column, name, cell), now) in compared.zip(snapshot.shown.get(id).into_iter().flatten()) {
        if cell.is_empty() || is_same_cell(cell, now) {
            continue;
        }
        let why = format!(
            "{name} of {id} is {} here and {} in Slurm, and a table applies only limits",
            quoted(cell),
            quoted(now)
        );
        let fix = match column {
            Column::Other(attribute) => Some(Fix::set(
                id,
                &attribute.into(),
                Some(Value::Text(cell.into())),
            )),
            _ => None,
        };
        findings.push(
            Finding::new(Code::UnappliedEdit, why)
                .help("set it with a command of its own, or empty the cell")
                .fix(fix),
        );
    }
    findings
}

/// A spreadsheet rewrites 1.000000 as 1 or 1,0, and 00:00:00 as 0:00:00.
fn is_same_cell(cell: &str, now: &str) -> bool {
    sorted_words(cell) == sorted_words(now)
        || number(cell).is_some_and(|cell| Some(cell) == number(now))
        || shown::read_seconds(cell).is_some_and(|cell| Some(cell) == shown::read_seconds(now))
}

fn number(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok()
}

fn sorted_words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = text
        .split(',')
        .map(|word| word.trim().to_lowercase())
        .collect();
    words.sort();
    words
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn only_what_differs_from_an_export_is_an_edit() {
        assert_eq!(TestSite::seeded().calls("Cluster,Account,User,MaxTRES\nalpha,physics,,cpu=96\nalpha,physics,cy,cpu=128\nalpha,chem,ada,\n"), ["modify account where name=physics cluster=alpha set MaxTRES=cpu=96"]);
    }

    #[test]
    fn a_key_that_is_left_out_stays() {
        assert_eq!(
            TestSite::seeded().findings("User,MaxTRES\nada,cpu=40\n"),
            ["key-stays: MaxTRES keeps gres/gpu, mem, which the file leaves out"]
        );
    }

    #[test]
    fn two_rows_for_one_record_must_agree() {
        assert!(
            TestSite::seeded()
                .findings("User,MaxJobs\nada,1\nada,1\n")
                .is_empty()
        );
        assert!(
            TestSite::seeded().findings("User,MaxJobs\nada,1\nada,2\n")[0]
                .starts_with("conflicting-values")
        );
    }

    #[test]
    fn an_edit_of_another_column_is_a_danger() {
        let mut site = TestSite::seeded();
        site.0.shown.insert(
            crate::testing::id("qos/normal"),
            vec!["1.000000".to_owned()],
        );
        assert!(site.findings("Name;UsageFactor\nnormal;1,0\n").is_empty());
        assert!(site.findings("Name;UsageFactor\nnormal;2\n")[0].starts_with("unapplied-edit"));
    }
}
