//! One `sacctmgr show` at a time.

use anyhow::{Context, Result};

use super::client::Slurm;
use super::rows::{Interned, Layout};
use crate::model::{Attribute, Kind, Name, Record, RecordId, SiteTres, Tres};

/// The numbers of MariaDB's and MySQL's errors for a text that a column's character set cannot hold.
const COLLATION_ERRORS: [&str; 2] = ["1267", "3988"];

/// The names that completion offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameList {
    Of(Kind),
    Tres,
    Partitions,
    PendingJobs,
}

pub struct Records {
    pub rows: Vec<(RecordId, Record)>,
    /// What was asked for, and this sacctmgr is too old to show.
    pub unknown: Vec<Attribute>,
}

pub type Cells = Vec<(RecordId, Vec<String>)>;

impl Slurm {
    pub(super) fn show(&self, entity: &str, conditions: &[String], format: &str) -> Result<String> {
        let mut words = vec!["-nP", "show", entity];
        words.extend(conditions.iter().map(String::as_str));
        words.push(format);
        self.ask(&words)
    }

    /// Records with all their limits, and with those of `wanted` that they can hold.
    pub(super) fn records(
        &self,
        kind: Kind,
        conditions: &[String],
        wanted: &[Attribute],
    ) -> Result<Records> {
        let mut attributes = wanted.to_vec();
        let mut unknown = Vec::new();
        loop {
            let layout = Layout::of_records(kind, &attributes);
            let error = match self.show(layout.entity(), conditions, &layout.format()) {
                Ok(output) => {
                    let rows = layout.records(&output, &mut Interned::default())?;
                    return Ok(Records { rows, unknown });
                }
                Err(error) => error,
            };
            // `show config` gives slurmdbd's release, and it is the client that must know a column.
            let cause = error.root_cause().to_string().to_ascii_lowercase();
            let Some(at) = attributes
                .iter()
                .position(|it| it.is_on(kind) && is_unknown_column(*it, &cause))
            else {
                return Err(error);
            };
            unknown.push(attributes.remove(at));
        }
    }

    /// Columns as plain `show` prints them, inherited values included.
    pub(super) fn cells(
        &self,
        kind: Kind,
        conditions: &[String],
        columns: &[&'static str],
    ) -> Result<Cells> {
        let layout = Layout::of_columns(kind, columns);
        layout.cells(&self.show(layout.entity(), conditions, &layout.format())?)
    }

    pub(super) fn tres(&self) -> Result<Vec<SiteTres>> {
        let list: Option<Vec<_>> = self
            .show("tres", &[], "format=ID,Type,Name")?
            .lines()
            .map(read_tres)
            .collect();
        list.filter(|list| !list.is_empty())
            .context("sacctmgr show tres printed no list of TRES")
    }

    /// The first of these characters that the database cannot store. It fails a query that has one.
    pub fn unstorable(&self, mut characters: &[char]) -> Option<char> {
        let is_refused = |characters: &[char]| {
            let condition = format!("description={}", String::from_iter(characters));
            let error = self.show("qos", &[condition], "format=Name").err();
            error.is_some_and(|it| {
                COLLATION_ERRORS
                    .iter()
                    .any(|number| it.root_cause().to_string().contains(number))
            })
        };
        if characters.is_empty() || !is_refused(characters) {
            return None;
        }
        while characters.len() > 1 {
            let (first, second) = characters.split_at(characters.len() / 2);
            characters = if is_refused(first) { first } else { second };
        }
        characters.first().copied()
    }

    pub fn names_of(&self, kind: Kind) -> Result<Vec<Name>> {
        Ok(self
            .cells(kind, &[], &[])?
            .into_iter()
            .map(|(id, _)| id.name().clone())
            .collect())
    }

    pub fn names(&self, list: NameList) -> Result<Vec<String>> {
        let text = match list {
            NameList::Tres => {
                return Ok(self
                    .tres()?
                    .iter()
                    .map(|known| known.tres.to_string())
                    .collect());
            }
            NameList::Of(kind) => {
                let layout = Layout::of_columns(kind, &[]);
                self.show(
                    layout.entity(),
                    &[],
                    &format!("format={}", layout.name_column()),
                )?
            }
            NameList::PendingJobs => {
                self.ask_controller("squeue", &["-a", "-h", "-t", "PD", "-o", "%F"])?
            }
            NameList::Partitions => self.ask_controller("sinfo", &["-a", "-h", "-o", "%R"])?,
        };
        Ok(text.lines().map(str::to_owned).collect())
    }
}

fn is_unknown_column(attribute: Attribute, complaint: &str) -> bool {
    let row = attribute.row();
    row.absent_with.is_some()
        && complaint.contains(&format!(
            "unknown field '{}",
            row.column.to_ascii_lowercase()
        ))
}

/// `1001|gres|gpu`
fn read_tres(line: &str) -> Option<SiteTres> {
    let (id, name) = line.split_once('|')?;
    let tres = Tres::new(&name.trim_end_matches('|').replacen('|', "/", 1));
    Some(SiteTres {
        id: Some(id.parse().ok()?),
        tres,
    })
}
