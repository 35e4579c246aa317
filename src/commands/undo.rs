use std::slice;

use super::{change, history};
use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding};
use crate::journal::{Contents, Entry, Journal};
use crate::logins::{self, ROOT};
use crate::model::Owner;
use crate::outcome::{Outcome, Stop};
use crate::plan::{Source, UndoKind};
use crate::render;
use crate::text::{PROGRAM, some_of};

pub fn run(invocation: &Invocation, arguments: &[String]) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let actor = arguments
        .get(1)
        .and_then(|word| word.strip_prefix("actor="));
    let id = match arguments.first().map(|id| id.parse()).transpose() {
        Ok(id) if arguments.len() <= 1 + usize::from(actor.is_some()) => id,
        _ => return Err(usage("undo takes the number of one entry", "undo [ID]").into()),
    };
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    let entry = match id {
        Some(id) => chosen(history::find(&journal, &contents, id)?, id, actor)?,
        None => own_latest(invocation, &journal, &contents)?,
    };
    let console = invocation.console;
    if !invocation.is_quiet() {
        let listed = render::history(slice::from_ref(&entry), 0, console.out);
        console.print(&format!("Undo of entry {listed}"));
    }
    // A change that comes back must not lose its end.
    if let (None, Some(ended)) = (
        invocation.until.get(),
        entry.intent.undoes.or(entry.intent.expires),
    ) {
        let uid = entry.intent.reverts_uid.or(entry.owner.uid());
        let all = contents
            .find(ended)?
            .into_iter()
            .filter(|it| it.owner.uid().is_none_or(|own| Some(own) == uid));
        invocation
            .until
            .set(all.filter_map(|it| it.intent.until).min());
    }
    let is_open = contents
        .open()
        .any(|it| (it.id, it.owner) == (entry.id, entry.owner));
    let temporaries = is_open
        .then(|| invocation.proven_temporaries(&contents, entry.owner))
        .transpose()?;
    let cancel = temporaries.and_then(|it| it.reversal(entry.id, UndoKind::Cancel, invocation.now));
    let reversal = cancel.map_or_else(|| contents.reversal(&entry), Ok)?;
    drop(entry);
    Ok(change::run(invocation, &Source::Undo(reversal)))
}

/// Among entries with one id, the caller's own is meant unless they name an author.
fn chosen(mut entries: Vec<Entry>, id: u64, actor: Option<&str>) -> Result<Entry, Stop> {
    let name = |entry: &Entry| match entry.owner {
        Owner::User(uid) => entry.intent.user.clone().unwrap_or(uid.to_string()),
        Owner::Confirmed | Owner::Unverified => "unverified".to_owned(),
    };
    let authors = some_of(entries.iter().map(name), 5);
    let is_single = entries.len() == 1;
    entries.retain(|it| match actor {
        Some(actor) => name(it) == actor,
        None => is_single || it.owner == Owner::User(logins::me()),
    });
    entries.into_iter().next().ok_or_else(|| {
        let why = format!("these authors have an entry {id}: {authors}");
        usage(why, &format!("undo {id} actor=NAME")).into()
    })
}

/// Under sudo, the caller is the person who ran sudo.
fn own_latest(
    invocation: &Invocation,
    journal: &Journal,
    contents: &Contents,
) -> Result<Entry, Stop> {
    let (me, sudo_user) = (logins::me(), logins::sudo_user());
    let person = sudo_user.clone().unwrap_or_else(|| logins::name_of(me));
    let is_own = |entry: &Entry| match (&entry.intent.sudo_user, entry.owner) {
        (Some(name), _) => *name == person,
        (None, Owner::User(uid)) if uid != me => {
            uid != ROOT && entry.intent.user.as_ref() == Some(&person)
        }
        (None, Owner::User(_)) => sudo_user.is_none(),
        (None, _) => sudo_user.is_none() && entry.intent.uid == me,
    };
    let is_change = |entry: &Entry| {
        let intent = &entry.intent;
        let is_chore = intent.expires.is_some()
            && (intent.reverts_uid.is_some() || entry.reversal().changes.is_empty());
        entry.outcome() != Outcome::Failed.name() && !is_chore && intent.revives.is_none()
    };
    let latest_of = |is_wanted: &dyn Fn(Owner) -> bool| {
        let mut entries = contents.newest_first_of(is_wanted);
        entries
            .find(|it| it.as_ref().map_or(true, |it| is_own(it) && is_change(it)))
            .transpose()
    };
    let verified = latest_of(&|owner| {
        owner
            .uid()
            .is_some_and(|uid| uid == me || uid == ROOT || sudo_user.is_some())
    })?;
    let newer = contents
        .newer()
        .filter(|(_, owner)| *owner == Owner::User(me))
        .map(|(id, _)| id)
        .max();
    if let Some(id) = newer.filter(|id| verified.as_ref().is_none_or(|it| it.id < *id)) {
        history::find(journal, contents, id)?;
    }
    if let Some(entry) = verified {
        return Ok(entry);
    }
    let (why, help) = match latest_of(&|owner| owner.uid().is_none())? {
        Some(entry) if !invocation.yes() => return Ok(entry),
        // Anybody may have written it in the caller's name, and nobody would see the diff in time.
        Some(Entry { id, .. }) => (
            format!("your latest entry is {id}, and its author is not verified"),
            format!("look at it with history {id}, and then run {PROGRAM} undo {id}"),
        ),
        None => (
            format!(
                "the journal {} has no change to undo that {person} has made",
                journal.path().display()
            ),
            "history lists all entries, and undo ID takes anybody's".to_owned(),
        ),
    };
    Err(Finding::new(Code::NO_MATCH, why).help(help).into())
}
