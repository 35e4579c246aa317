//! Shows root the temporary changes whose authors are not verified, and takes them on if root agrees.

use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::journal::{Contents, Journal, View};
use crate::logins::{self, ROOT};
use crate::model::Owner;
use crate::outcome::Stop;
use crate::pipeline;
use crate::render::{self, Appearance};
use crate::text::{PROGRAM, counted, some_of};

/// Gives a danger if there are such changes. It is a warning as long as none of them is due.
pub fn waiting(invocation: &Invocation, contents: &Contents) -> Option<Finding> {
    let open = Vec::from_iter(contents.open().filter(|it| it.owner == Owner::Unverified));
    open.first()?;
    let why = format!(
        "{} will not end until root confirms: entry {}. Several users can write that journal file, so its authors are not verified",
        counted(open.len(), "temporary change"),
        some_of(open.iter().map(|it| it.id.to_string()), 10)
    );
    let help = format!(
        "as root, run {PROGRAM} expire on a terminal, without --yes, and read the list that it shows"
    );
    let finding = Finding::new(Code::UNVERIFIED_ENTRY, why).help(help);
    let is_due = open.iter().any(|it| it.until <= invocation.now);
    Some(if is_due {
        finding
    } else {
        finding.into_warning(Code::UNVERIFIED_ENTRY)
    })
}

/// Returns whether root has confirmed. Neither `--yes` nor the site config can do that, since the timer has both.
pub fn offer(
    invocation: &Invocation,
    journal: &Journal,
    contents: &Contents,
) -> Result<bool, Stop> {
    let (flags, console) = (&invocation.flags, invocation.console);
    let is_allowed = flags.allow.contains(&Code::UNVERIFIED_ENTRY);
    let can_ask = !invocation.yes() && pipeline::can_ask(false);
    if logins::me() != ROOT || !(is_allowed || can_ask || flags.dry_run) {
        return Ok(false);
    }
    let drafts = journal.drafts_to_confirm(contents)?;
    for draft in &drafts {
        console.say("These entries decide what expire will put back, with the rights of root. Anybody in the journal's group may have written them.\n\n");
        let view = View {
            contents: &draft.contents()?,
            owner: Owner::User(ROOT),
            proof: None,
        };
        for mut entry in view.deciding_entries()? {
            entry.owner = Owner::Unverified;
            console.say(
                &(render::entry(
                    &entry,
                    Appearance {
                        complete: true,
                        ..console.err
                    },
                ) + "\n"),
            );
        }
    }
    if drafts.is_empty()
        || flags.dry_run
        || !is_allowed && !pipeline::ask(&[Code::UNVERIFIED_ENTRY])
    {
        return Ok(false);
    }
    drafts.into_iter().try_for_each(|it| it.finish())?;
    console.say("Confirmed. These changes now end on time.\n");
    Ok(true)
}
