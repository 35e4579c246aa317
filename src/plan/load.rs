//! The part of a dump that goes through sacctmgr's own `load`, rewritten so that it reads it right.

use std::collections::HashSet;

use super::Values;
use super::step::{Step, missing_account};
use super::write::{self, Write};
use crate::finding::{Code, Finding};
use crate::model::{AssocId, Name, RecordId, Snapshot};
use crate::request::{LoadLine, Op};
use crate::text::{counted, some_of};

pub fn plan(
    step: &mut Step,
    cluster: &Name,
    clean: Option<&str>,
    lines: &[LoadLine],
    state: &Snapshot,
) {
    let cleans_qos = clean.is_some_and(|clean| clean.to_lowercase().contains("qos"));
    let goes = |id: &RecordId| {
        id.assoc().map_or(cleans_qos, |assoc| {
            clean.is_some() && assoc.cluster == *cluster
        })
    };
    step.deleted = state
        .records()
        .map(|(id, _)| id)
        .filter(|id| goes(id))
        .cloned()
        .collect();
    step.sends_values = true;

    let mut present: HashSet<&RecordId> = state
        .records()
        .map(|(id, _)| id)
        .filter(|id| !goes(id))
        .collect();
    let mut texts: Vec<(u8, String)> = Vec::new();
    for line in lines {
        let mut values = Values::new();
        for set in &line.assignments {
            match set.op {
                Op::Set(value) => drop(values.insert(set.limit.clone(), Some(value))),
                _ => step.findings.push(
                    Finding::new(
                        Code::NoOwnValue,
                        format!("a new record has no {} to count from", set.limit),
                    )
                    .at(Some(&line.place)),
                ),
            }
        }
        let assoc = line.id.assoc();
        let home = assoc.and_then(|assoc| {
            if assoc.is_user() {
                Some(&assoc.account)
            } else {
                line.parent.as_ref()
            }
        });
        if let Some(home) = home
            .filter(|home| !present.contains(&RecordId::from(AssocId::of_account(cluster, home))))
        {
            step.findings.push(
                missing_account(home, cluster)
                    .help("check the Parent line above")
                    .at(Some(&line.place)),
            );
        }
        if !present.insert(&line.id) {
            step.moved
                .extend(line.parent.clone().map(|parent| (line.id.clone(), parent)));
        } else if clean.is_none()
            && assoc.is_some_and(|new| {
                new.partition.is_empty()
                    && state
                        .of_user(&new.user)
                        .any(|old| (&old.cluster, &old.account) == (cluster, &new.account))
            })
        {
            let why = format!(
                "load cannot create {}: it would change that user's partition associations instead",
                line.id
            );
            step.findings.push(
                Finding::new(Code::AlreadyExists, why)
                    .help("create it with add user first")
                    .at(Some(&line.place)),
            );
        } else {
            step.create(line.id.clone(), line.parent.clone());
        }
        texts.push(text(line, cluster, home, &values));
        step.values.push((line.id.clone(), values));
    }
    if !texts.iter().any(|(rank, _)| *rank == 1) {
        texts.push((1, format!("Cluster - '{cluster}'\n")));
    }
    texts.sort_by_key(|(rank, _)| *rank);

    let words = ["load"]
        .into_iter()
        .chain(clean)
        .map(String::from)
        .collect();
    let with_options: Vec<&LoadLine> = lines
        .iter()
        .filter(|line| !line.options.is_empty() || line.parent.is_some())
        .collect();
    let examples = with_options.iter().map(|line| {
        format!(
            "{} ({})",
            line.id.brief(),
            line.options
                .iter()
                .cloned()
                .chain(line.parent.iter().map(|parent| format!("Parent={parent}")))
                .collect::<Vec<_>>()
                .join(" ")
        )
    });
    let unchecked = (!with_options.is_empty()).then(|| {
        format!(
            "other keys of {}: {}",
            counted(with_options.len(), "record"),
            some_of(examples, 10)
        )
    });
    step.writes.push(Write {
        words,
        file: Some(texts.into_iter().map(|(_, text)| text).collect()),
        unchecked,
        ..Write::default()
    });
}

/// The line and its rank. A user's plain association goes first, or load takes a partition's for it.
fn text(line: &LoadLine, cluster: &Name, home: Option<&Name>, values: &Values) -> (u8, String) {
    let (rank, kind, name) = match line.id.assoc() {
        None => (0, "QOS", line.name.as_str()),
        Some(assoc) if assoc.is_root() => (1, "Cluster", &**cluster),
        Some(assoc) if !assoc.is_user() => (2, "Account", line.name.as_str()),
        Some(assoc) => (
            if assoc.partition.is_empty() { 2 } else { 3 },
            "User",
            line.name.as_str(),
        ),
    };
    // Unquoted, the colon of a typed GPU ends the field.
    let limits = write::limit_words(values)
        .into_iter()
        .map(|word| format!("{}'", word.replacen('=', "='", 1)));
    let options: String = line
        .options
        .iter()
        .cloned()
        .chain(limits)
        .flat_map(|option| [":".to_owned(), option])
        .collect();
    let parent = home
        .map(|home| format!("Parent - '{home}'\n"))
        .unwrap_or_default();
    (rank, format!("{parent}{kind} - '{name}'{options}\n"))
}
