//! Commands that are sacctmgr's to run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use crate::cli::Invocation;
use crate::finding::{Code, Finding, condense};
use crate::input::command::{self, CommandKind};
use crate::input::keywords::Verb;
use crate::outcome::Stop;

pub fn unguarded(
    invocation: &Invocation,
    words: &[String],
    arguments: Vec<OsString>,
) -> Result<u8, Stop> {
    if command::kind(words) == CommandKind::Write {
        invocation.require_known_flags()?;
    }
    let edits_database = matches!(
        command::verb(words),
        Some(Verb::Add | Verb::Modify | Verb::Delete | Verb::Archive)
    );
    if edits_database && !invocation.options.has('r') && io::stderr().is_terminal() {
        let note = Finding::new(
            Code::NotChecked,
            "this write is not guarded: it goes to sacctmgr as typed",
        );
        invocation
            .console
            .report(&condense([note], &invocation.allowed()));
    }
    as_it_is(invocation, arguments)
}

/// Returns only if sacctmgr cannot be run.
pub fn as_it_is(invocation: &Invocation, mut arguments: Vec<OsString>) -> Result<u8, Stop> {
    if invocation.flags.yes {
        arguments.insert(0, "-i".into());
    }
    Err(invocation.slurm()?.hand_over(&arguments).into())
}
