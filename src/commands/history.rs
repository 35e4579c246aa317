//! `history` and `undo`.

use super::{Ended, Stop, change, known_flags, usage};
use crate::batch::Batch;
use crate::finding::{Code, Finding};
use crate::invocation::Invocation;
use crate::journal::{Contents, Entry, Reversal};
use crate::outcome::Outcome;
use crate::render;
use crate::text::{PROGRAM, counted};

pub fn list(invocation: &Invocation, arguments: &[String]) -> Ended {
    known_flags(invocation, false)?;
    let id = id("history", arguments)?;
    let contents = invocation.journal()?.read()?;
    let (console, gaps) = (invocation.console, gaps(&contents));
    let entries = match id {
        Some(id) => std::slice::from_ref(find(invocation, &contents, id)?),
        None => &contents.entries,
    };
    console.print(&if id.is_some() {
        render::entry(&entries[0], console.out)
    } else {
        render::history(entries, console.out)
    });
    console.report(&gaps);
    console.print_json(|| render::json::history(entries, &gaps));
    Ok(0)
}

pub fn undo(invocation: &Invocation, arguments: &[String]) -> Ended {
    known_flags(invocation, true)?;
    let id = id("undo", arguments)?;
    let contents = invocation.journal()?.read()?;
    let changed_something = contents
        .entries
        .iter()
        .filter(|entry| entry.outcome() != Outcome::Failed.name())
        .map(|entry| entry.id);
    let Some(id) = id.or(changed_something
        .chain(contents.newer.iter().copied())
        .max())
    else {
        let why = format!(
            "the journal {} has no change to undo",
            invocation.journal()?.path().display()
        );
        return Err(Finding::new(Code::NoMatch, why)
            .help("a change that was made under sudo is in root's journal")
            .into());
    };
    let entry = find(invocation, &contents, id)?;
    if !invocation.is_quiet() {
        invocation.console.print(&format!(
            "Undo of entry {}",
            render::history(std::slice::from_ref(entry), invocation.console.out)
        ));
    }
    let reversal = Reversal::of(entry);
    drop(contents);
    Ok(change::run(invocation, &Batch::Undo(reversal)))
}

fn id(verb: &str, arguments: &[String]) -> Result<Option<u64>, Stop> {
    let wrong = || {
        usage(
            format!("{verb} takes the number of one entry"),
            &format!("{verb} [ID]"),
        )
    };
    match arguments {
        [] => Ok(None),
        [id] => id.parse().map(Some).map_err(|_| wrong()),
        _ => Err(wrong()),
    }
}

fn find<'a>(invocation: &Invocation, contents: &'a Contents, id: u64) -> Result<&'a Entry, Stop> {
    if contents.newer.contains(&id) {
        return Err(Finding::new(
            Code::BadInput,
            format!("a later release of {PROGRAM} wrote entry {id}"),
        )
        .help("use that release")
        .into());
    }
    let missing = format!(
        "the journal {} has no entry {id}",
        invocation.journal()?.path().display()
    );
    contents
        .entries
        .iter()
        .find(|entry| entry.id == id)
        .ok_or_else(|| {
            Finding::new(Code::NoMatch, missing)
                .help("history lists them")
                .into()
        })
}

fn gaps(contents: &Contents) -> Vec<Finding> {
    let kinds = [
        (contents.damaged, "cut off or damaged"),
        (contents.newer.len(), "written by a later release"),
    ];
    let gap = |(count, why): (usize, &str)| {
        Finding::new(
            Code::Skipped,
            format!(
                "the journal has {} that cannot be read: {why}",
                counted(count, "line")
            ),
        )
    };
    kinds
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(gap)
        .collect()
}
