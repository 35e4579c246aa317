//! Finds a table's header, and says what each column is.

use std::sync::Arc;

use super::keywords::{self, Clause, Key, find, resembles_limit};
use super::{KnownTres, bad_input, command, place, rows, script};
use crate::finding::Finding;
use crate::model::Field;
use crate::request::Entity;
use crate::text::{is_blank, trimmed};

/// A title, a date and a few notes may stand above the header.
const MAX_LINES_ABOVE: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Cluster,
    Account,
    User,
    Partition,
    /// The name of a QOS.
    Name,
    Limit(Field, Option<&'static str>),
    /// One of Slurm's that we compare and don't apply, by its `format=` name.
    Compared(&'static str),
    /// Looks like a limit, and is none of this table.
    Misspelt,
    Unknown,
}

pub struct Header {
    /// How many lines stand above it.
    pub skip: usize,
    pub delimiter: u8,
    pub qos: bool,
    pub titles: Vec<String>,
    pub columns: Vec<Column>,
}

#[rustfmt::skip]
const ASSOC_COMPARED: &[(&str, &[&str])] = &[
    ("Fairshare", &["share", "shares", "fairshare"]), ("Priority", &["priority"]), ("QOS", &["qos", "qoslevel"]),
    ("DefaultQOS", &["defqos", "defaultqos"]), ("ParentName", &["parname", "parentname", "parent"]),
    ("ParentID", &["parid", "parentid"]), ("ID", &["id"]), ("MinPrioThresh", &["minpriothres", "minpriothresh"]),
];

#[rustfmt::skip]
const QOS_COMPARED: &[(&str, &[&str])] = &[
    ("Priority", &["priority"]), ("GraceTime", &["gracetime"]), ("Preempt", &["preempt"]), ("ID", &["id"]),
    ("PreemptExemptTime", &["preemptexempttime"]), ("PreemptMode", &["preemptmode"]), ("Flags", &["flags"]),
    ("UsageThreshold", &["usagethres", "usagethreshold"]), ("UsageFactor", &["usagefactor"]),
    ("Description", &["descr", "description"]), ("MinPrioThresh", &["minpriothres", "minpriothresh"]),
    ("LimitFactor", &["limitfactor"]),
];

fn column(title: &str, qos: bool) -> Column {
    let compared = if qos { QOS_COMPARED } else { ASSOC_COMPARED };
    if let Some((name, _)) = compared.iter().find(|(_, titles)| titles.contains(&title)) {
        return Column::Compared(name);
    }
    let key = match (title, qos) {
        ("name" | "qos" | "qosname", true) => return Column::Name,
        ("cluster", false) => return Column::Cluster,
        ("account" | "acct", false) => return Column::Account,
        ("user" | "username", false) => return Column::User,
        ("partition", false) => return Column::Partition,
        // `show` gives these titles, which `set` does not take.
        ("maxtresrunminspu", false) => "MaxTRESRunMins",
        ("maxsubmitpu", true) => "MaxSubmitJobsPU",
        ("maxsubmitpa", true) => "MaxSubmitJobsPA",
        _ => title,
    };
    match find(
        keywords::keys(if qos { Entity::Qos } else { Entity::User }, Clause::Set),
        key,
    )
    .map(|keyword| keyword.meaning)
    {
        Some(Key::Limit(field)) => Column::Limit(field, None),
        Some(Key::Alias(field, key)) => Column::Limit(field, Some(key)),
        _ if resembles_limit(title)
            || title.len() > 2 && KnownTres::OFFLINE.meant(title).is_some() =>
        {
            Column::Misspelt
        }
        _ => Column::Unknown,
    }
}

fn header(line: &str, skip: usize, delimiter: u8) -> Option<Header> {
    let row = rows::read(line, delimiter).pop()?;
    let titles: Vec<String> = row
        .cells
        .iter()
        .map(|title| trimmed(title.trim_start_matches('#')).to_owned())
        .collect();
    let keys: Vec<String> = titles
        .iter()
        .map(|title| {
            title
                .replace(|c| is_blank(c) || "_-".contains(c), "")
                .to_lowercase()
        })
        .collect();
    let has = |wanted: &[&str]| keys.iter().any(|key| wanted.contains(&key.as_str()));
    let qos = !has(&[
        "account",
        "acct",
        "user",
        "username",
        "cluster",
        "partition",
    ]);
    let columns: Vec<Column> = keys.iter().map(|key| column(key, qos)).collect();
    let names_records = columns.iter().any(|column| {
        matches!(
            column,
            Column::Account | Column::User | Column::Name | Column::Cluster
        )
    });
    let has_values = columns.iter().any(|column| {
        matches!(
            column,
            Column::Limit(..) | Column::Compared(_) | Column::Misspelt
        )
    });
    (names_records && has_values).then_some(Header {
        skip,
        delimiter,
        qos,
        titles,
        columns,
    })
}

/// `None`: the text is no table.
pub fn find_in(file: &Arc<str>, text: &str) -> Result<Option<Header>, Box<Finding>> {
    let lines = text
        .lines()
        .enumerate()
        .filter(|(_, line)| line.contains(char::is_alphanumeric) || line.contains("--"));
    for (index, line) in lines.take(MAX_LINES_ABOVE) {
        if let Some(header) = b"|\t;,"
            .iter()
            .find_map(|delimiter| header(line, index, *delimiter))
        {
            return Ok(Some(header));
        }
        let words: Vec<String> = line.split_whitespace().take(8).map(str::to_owned).collect();
        let changes_something = command::object(&words).is_some() && line.contains('=');
        if changes_something
            || line.starts_with("#!")
            || script::after_program(&words).is_some()
                && command::kind(&words[1..]) != command::Kind::Read
        {
            break;
        }
        if words.len() > 1
            && words
                .iter()
                .all(|word| word.len() > 3 && word.bytes().all(|byte| byte == b'-'))
        {
            let finding = bad_input(
                &place(file, index + 1),
                "this is sacctmgr's fixed-width output, which cuts long values short",
            );
            return Err(finding
                .help("export it again with sacctmgr -p show assoc")
                .into());
        }
    }
    Ok(None)
}
