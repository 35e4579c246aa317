//! Commands that are sacctmgr's to run.

use std::ffi::OsString;

use super::{Ended, Stop, known_flags};
use crate::input::command::{self, Kind};
use crate::input::keywords::Verb;
use crate::invocation::Invocation;

/// Whether the command goes through our pipeline. Only that can show a dry run, or answer in JSON.
pub fn is_ours(invocation: &Invocation, words: &[String]) -> bool {
    match command::kind(words) {
        Kind::SetsLimit | Kind::Load => true,
        Kind::Read => false,
        Kind::Write | Kind::Unknown => {
            invocation.flags.dry_run
                || invocation.console.json
                    && matches!(
                        command::verb(words),
                        Some(Verb::Add | Verb::Modify | Verb::Delete)
                    )
        }
    }
}

pub fn guarded(invocation: &Invocation, words: &[String], arguments: Vec<OsString>) -> Ended {
    if command::kind(words) == Kind::Write {
        known_flags(invocation, false)?;
    }
    match command::guard(words) {
        faults if faults.is_empty() => as_it_is(invocation, arguments),
        faults => Err(Stop::Refused(faults)),
    }
}

pub fn as_it_is(invocation: &Invocation, mut arguments: Vec<OsString>) -> Ended {
    if invocation.flags.yes {
        arguments.insert(0, "-i".into());
    }
    Err(invocation.slurm()?.hand_over(&arguments).into())
}
