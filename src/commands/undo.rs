use std::slice;

use super::{change, history};
use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding};
use crate::journal::{Contents, Entry, Journal};
use crate::outcome::{Outcome, Stop};
use crate::plan::{Source, UndoKind};
use crate::render;

pub fn run(invocation: &Invocation, arguments: &[String]) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let id = match arguments.first().map(|id| id.parse()).transpose() {
        Ok(id) if arguments.len() <= 1 => id,
        _ => return Err(usage("undo takes the number of one entry", "undo [ID]").into()),
    };
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    let id = id.map_or_else(|| latest_change(&journal, &contents), Ok)?;
    let entry = history::find(&journal, &contents, id)?;
    let console = invocation.console;
    if !invocation.is_quiet() {
        let listed = render::history(slice::from_ref(&entry), 0, console.out);
        console.print(&format!("Undo of entry {listed}"));
    }
    // A change that comes back must not lose its end.
    if let (None, Some(undone)) = (invocation.until.get(), entry.intent.undoes) {
        let until = contents.find(undone)?.and_then(|it| it.intent.until);
        invocation.until.set(until);
    }
    let reversal = (contents
        .temporaries()?
        .reversal(id, UndoKind::Cancel, invocation.now))
    .map_or_else(|| contents.reversal(&entry), Ok)?;
    drop(entry);
    Ok(change::run(invocation, &Source::Undo(reversal)))
}

fn latest_change(journal: &Journal, contents: &Contents) -> Result<u64, Stop> {
    let counts = |entry: &Entry| {
        let only_closes = entry.intent.expires.is_some() && entry.reversal().changes.is_empty();
        entry.outcome() != Outcome::Failed.name() && !only_closes
    };
    let mut entries = contents.newest_first();
    let latest = entries
        .find(|it| it.as_ref().map_or(true, counts))
        .transpose()?;
    let newer = contents.newer().iter().copied();
    latest
        .map(|it| it.id)
        .into_iter()
        .chain(newer)
        .max()
        .ok_or_else(|| {
            let why = format!(
                "the journal {} has no change to undo",
                journal.path().display()
            );
            let help = "a change that was made under sudo is in root's journal";
            Finding::new(Code::NO_MATCH, why).help(help).into()
        })
}
