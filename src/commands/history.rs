//! `history` and `undo`.

use std::slice;

use super::change;
use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding};
use crate::journal::{Contents, Entry, Journal};
use crate::outcome::{Outcome, Stop};
use crate::plan::Source;
use crate::render;
use crate::text::{PROGRAM, counted};

pub fn list(invocation: &Invocation, arguments: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let id = id("history", arguments)?;
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    let console = invocation.console;
    let entries = match id {
        Some(id) => {
            let entry = find(&journal, &contents, id)?;
            console.print(&render::entry(entry, console.out));
            slice::from_ref(entry)
        }
        None => {
            console.print(&render::history(&contents.entries, console.out));
            &contents.entries
        }
    };
    let gaps = gaps(&contents);
    console.report(&gaps);
    console.print_json(|| render::json::history(entries, &gaps));
    Ok(0)
}

pub fn undo(invocation: &Invocation, arguments: &[String]) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let id = id("undo", arguments)?;
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    let Some(id) = id.or_else(|| latest_change(&contents)) else {
        let why = format!(
            "the journal {} has no change to undo",
            journal.path().display()
        );
        let help = "a change that was made under sudo is in root's journal";
        return Err(Finding::new(Code::NoMatch, why).help(help).into());
    };
    let entry = find(&journal, &contents, id)?;
    let console = invocation.console;
    if !invocation.is_quiet() {
        console.print(&format!(
            "Undo of entry {}",
            render::history(slice::from_ref(entry), console.out)
        ));
    }
    let source = Source::Undo(entry.reversal());
    drop(contents);
    Ok(change::run(invocation, &source))
}

fn latest_change(contents: &Contents) -> Option<u64> {
    let entries = contents
        .entries
        .iter()
        .filter(|entry| entry.outcome() != Outcome::Failed.name());
    entries
        .map(|entry| entry.id)
        .chain(contents.newer.iter().copied())
        .max()
}

fn id(verb: &str, arguments: &[String]) -> Result<Option<u64>, Box<Finding>> {
    match arguments.first().map(|id| id.parse()).transpose() {
        Ok(id) if arguments.len() <= 1 => Ok(id),
        _ => Err(usage(
            format!("{verb} takes the number of one entry"),
            &format!("{verb} [ID]"),
        )),
    }
}

fn find<'a>(journal: &Journal, contents: &'a Contents, id: u64) -> Result<&'a Entry, Box<Finding>> {
    if contents.newer.contains(&id) {
        let why = format!("a later release of {PROGRAM} wrote entry {id}");
        return Err(Finding::new(Code::BadInput, why)
            .help("use that release")
            .into());
    }
    contents
        .entries
        .iter()
        .find(|entry| entry.id == id)
        .ok_or_else(|| {
            let why = format!("the journal {} has no entry {id}", journal.path().display());
            Finding::new(Code::NoMatch, why)
                .help("history lists them")
                .into()
        })
}

fn gaps(contents: &Contents) -> Vec<Finding> {
    [
        (contents.damaged, "cut off or damaged"),
        (contents.newer.len(), "written by a later release"),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(count, why)| {
        format!(
            "the journal has {} that cannot be read: {why}",
            counted(count, "line")
        )
    })
    .map(|note| Finding::new(Code::Skipped, note))
    .collect()
}
