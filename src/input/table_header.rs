use std::sync::Arc;

use super::command::{self, CommandKind};
use super::keywords::{self, Clause, LimitKeyword, OTHER_TITLES, resembles_limit};
use super::tres_key::KnownTres;
use super::{rows, script};
use crate::finding::{Code, Finding, Place};
use crate::model::{Attribute, Entity, Kind};
use crate::text::{PROGRAM, is_blank, quoted, shell_word, trimmed};

/// A title, a date and a few notes may stand above the header.
pub const MAX_LINES_ABOVE: usize = 30;
pub const DELIMITERS: [u8; 4] = *b"|\t;,";

/// `show` prints these titles too, but in a spreadsheet they are more likely its own.
const SHOWN_TITLES: &[(&str, &[&str])] = &[("adminlevel", &["admin"]), ("organization", &["org"])];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Cluster,
    Account,
    User,
    Partition,
    Name,
    Limit(LimitKeyword),
    Other(Attribute),
    /// `show user` prints the default account on the local cluster, whatever cluster the row is about.
    LocalDefaultAccount,
    /// Slurm's ids can be compared, and cannot be changed.
    Id,
    ParentId,

    /// The title looks like a limit, and is no limit of this table's records.
    Misspelt,
    Unknown,
}

impl Column {
    /// The column's key, if that is not a limit.
    pub fn attribute(self) -> Option<Attribute> {
        match self {
            Self::Other(attribute) => Some(attribute),
            Self::LocalDefaultAccount => Some(Attribute::DefaultAccount),
            _ => None,
        }
    }

    pub fn has_values(self) -> bool {
        matches!(self, Self::Limit(_) | Self::Id | Self::ParentId) || self.attribute().is_some()
    }

    fn titled(title: &str, kind: Kind) -> Self {
        let kinds: &[Kind] = match kind {
            Kind::Qos => &[Kind::Qos],
            _ => &[Kind::Association, Kind::User, Kind::Account, Kind::Cluster],
        };
        // `show` lists a coordinator's own rights together with those that follow from them.
        let mut others = (kinds.iter().flat_map(|kind| Attribute::of(*kind)))
            .filter(|it| !it.is_limit() && *it != Attribute::Coordinator);
        if let Some(attribute) = others.find(|it| it.name().eq_ignore_ascii_case(title)) {
            return Self::Other(attribute);
        }
        let (entity, key) = match (kind, title) {
            (_, "id") => return Self::Id,
            (Kind::Qos, "name" | "qos") => return Self::Name,
            (Kind::Qos, _) => (Entity::Qos, title),
            (_, "parentid") => return Self::ParentId,
            (_, "defacct") => return Self::LocalDefaultAccount,
            (_, "cluster") => return Self::Cluster,
            (_, "account") => return Self::Account,
            (_, "user") => return Self::User,
            (_, "partition") => return Self::Partition,
            (_, "maxtresrunminspu") => (Entity::User, "MaxTRESRunMins"),
            _ => (Entity::User, title),
        };
        match keywords::key(entity, Clause::Set, key).and_then(|keyword| keyword.meaning.limit()) {
            Some(keyword) => Self::Limit(keyword),
            None if resembles_limit(title) => Self::Misspelt,
            None if title.len() > 2 && KnownTres::OFFLINE.meant(title).is_some() => Self::Misspelt,
            None => Self::Unknown,
        }
    }
}

pub struct Header {
    pub line: usize,
    pub delimiter: u8,
    pub kind: Kind,
    pub titles: Vec<String>,
    pub columns: Vec<Column>,
}

impl Header {
    fn read(text: &str, line: usize, delimiter: u8) -> Option<Self> {
        let cells = rows::read(text, delimiter).last()?.cells;
        let titles: Vec<String> = cells
            .iter()
            .map(|title| trimmed(title.trim_matches(['#', '"'])).to_owned())
            .collect();
        let names: Vec<String> = titles
            .iter()
            .map(|title| usual_name(title, delimiter))
            .collect();
        let of_assocs = names
            .iter()
            .any(|name| ["account", "user", "cluster", "partition"].contains(&name.as_str()));
        let kind = if of_assocs {
            Kind::Association
        } else {
            Kind::Qos
        };
        // `show cluster withfed` prints the cluster's id in its federation.
        let is_federated = names.iter().any(|name| name == "fedstate");
        let columns: Vec<Column> = names
            .iter()
            .map(|name| match Column::titled(name, kind) {
                Column::Id if is_federated => Column::Unknown,
                column => column,
            })
            .collect();
        let names_records = [Column::Account, Column::User, Column::Name, Column::Cluster]
            .iter()
            .any(|column| columns.contains(column));
        names_records.then_some(Self {
            line,
            delimiter,
            kind,
            titles,
            columns,
        })
    }

    fn has_values(&self) -> bool {
        (self.columns.iter()).any(|column| column.has_values() || *column == Column::Misspelt)
    }

    pub fn faults(&self, place: &Place) -> Vec<Finding> {
        (0..self.columns.len())
            .filter_map(|at| Some(self.fault(at)?.at(Some(place))))
            .collect()
    }

    fn fault(&self, at: usize) -> Option<Finding> {
        let title = quoted(&self.titles[at]);
        match self.columns[at] {
            Column::Unknown => None,
            Column::Misspelt => {
                let (noun, example) = match self.kind {
                    Kind::Qos => ("a QOS", "MaxTRESPU"),
                    _ => ("an association", "MaxTRES"),
                };
                let help = format!(
                    "use Slurm's column names, such as {example} with cells like cpu=4,mem=8G"
                );
                Some(
                    Finding::new(
                        Code::UNKNOWN_KEY,
                        format!("column {title} is not a limit of {noun}"),
                    )
                    .help(help),
                )
            }
            column if self.columns[..at].contains(&column) => Some(
                Finding::new(Code::BAD_INPUT, format!("column {title} stands twice"))
                    .help("remove one"),
            ),
            _ => None,
        }
    }
}

fn usual_name(title: &str, delimiter: u8) -> String {
    let name = title
        .replace(|c| is_blank(c) || "_-".contains(c), "")
        .to_lowercase();
    let shown = if delimiter == b'|' { SHOWN_TITLES } else { &[] };
    let mut titles = OTHER_TITLES.iter().chain(shown);
    let usual = titles.find(|(_, others)| others.contains(&name.as_str()));
    usual.map_or(name, |(usual, _)| (*usual).to_owned())
}

/// Returns `None` if the text is not a table.
pub fn find_in(file: &Arc<str>, text: &str) -> Result<Option<Header>, Box<Finding>> {
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains(char::is_alphanumeric) || line.contains("--"));
    let mut titles = "";
    // `show` may print a table with names alone. A title above a real header can look the same.
    let mut of_names = None;
    let mut of_members = None;
    for (line, number) in lines.take(MAX_LINES_ABOVE) {
        for header in DELIMITERS
            .iter()
            .filter_map(|it| Header::read(line, number, *it))
        {
            if header.has_values() {
                return Ok(Some(header));
            }
            if header.delimiter == b'|' && header.columns.len() > 1 {
                of_names.get_or_insert(header);
            } else if header.columns.contains(&Column::User) {
                of_members.get_or_insert(number);
            }
        }
        let words: Vec<String> = line.split_whitespace().take(8).map(str::to_owned).collect();
        if starts_script(line, &words) {
            of_members = None;
            break;
        }
        if words.len() > 1
            && words
                .iter()
                .all(|word| word.len() > 3 && word.bytes().all(|byte| byte == b'-'))
        {
            let why = "this is sacctmgr's fixed-width output, which cuts long values short";
            let finding = Finding::new(Code::BAD_INPUT, why).help(format!(
                "export it again with sacctmgr -p show {}",
                shown_object(titles)
            ));
            return Err(finding.at(Some(&Place::new(file, number))).into());
        }
        titles = line;
    }
    if let (None, Some(line)) = (&of_names, of_members) {
        let finding = Finding::new(
            Code::BAD_INPUT,
            "this table has only names, and no value to set",
        );
        let help = format!(
            "to add these users to an account, run {PROGRAM} members ACCOUNT {}",
            shell_word(file)
        );
        return Err(finding.help(help).at(Some(&Place::new(file, line))).into());
    }
    Ok(of_names)
}

/// The word after the `show` that prints these fixed-width titles.
fn shown_object(titles: &str) -> &'static str {
    let has = |title: &str| titles.split_whitespace().any(|it| it == title);
    match (has("Account"), has("User"), has("Cluster")) {
        _ if has("Name") && !has("Par") => "qos",
        (true, false, false) => "account",
        (false, true, false) => "user",
        (false, false, true) => "cluster",
        _ => "assoc",
    }
}

/// An export may have the `show` that made it above its header.
fn starts_script(line: &str, words: &[String]) -> bool {
    line.starts_with("#!")
        || command::object(words).is_some() && line.contains('=')
        || script::after_program(words).is_some() && command::kind(&words[1..]) != CommandKind::Read
}
