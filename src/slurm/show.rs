use anyhow::{Context, Result};

use super::client::Slurm;
use super::rows::{Interned, Layout, show_words};
use crate::model::{Attribute, Kind, Name, Record, RecordId, SiteTres, Tres};

/// The numbers of MariaDB's and MySQL's errors for a text that a column's character set cannot hold.
const COLLATION_ERRORS: [&str; 2] = ["1267", "3988"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameList {
    Of(Kind),
    Tres,
    Partitions,
    PendingJobs,
}

pub const TRES_FORMAT: &str = "format=ID,Type,Name";

pub type Cells = Vec<(RecordId, Vec<String>)>;

impl Slurm {
    pub(super) fn show(&self, entity: &str, conditions: &[String], format: &str) -> Result<String> {
        self.ask(&show_words(entity, conditions, format))
    }

    /// Reads records with all their limits, and with those of `wanted` that they can hold.
    pub(super) fn records(
        &self,
        kind: Kind,
        conditions: &[String],
        wanted: &[Attribute],
    ) -> Result<Vec<(RecordId, Record)>> {
        let layout = Layout::of_records(kind, wanted);
        layout.records(
            &self.ask(&layout.words(conditions))?,
            &mut Interned::default(),
        )
    }

    /// Reads columns as plain `show` prints them, inherited values included.
    pub(super) fn cells(
        &self,
        kind: Kind,
        conditions: &[String],
        columns: &[&'static str],
    ) -> Result<Cells> {
        let layout = Layout::of_columns(kind, columns);
        layout.cells(&self.ask(&layout.words(conditions))?)
    }

    pub(super) fn tres(&self) -> Result<Vec<SiteTres>> {
        read_tres(&self.show("tres", &[], TRES_FORMAT)?)
    }

    /// Finds the first of these characters that the database cannot store. The database fails a query that has one.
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

/// Reads rows such as `1001|gres|gpu`.
pub fn read_tres(text: &str) -> Result<Vec<SiteTres>> {
    let read = |line: &str| {
        let (id, name) = line.split_once('|')?;
        let tres = Tres::new(&name.trim_end_matches('|').replacen('|', "/", 1));
        Some(SiteTres {
            id: Some(id.parse().ok()?),
            tres,
        })
    };
    let list: Option<Vec<SiteTres>> = text.lines().map(read).collect();
    list.filter(|list| !list.is_empty())
        .context("sacctmgr show tres printed no list of TRES")
}
