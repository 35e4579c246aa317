//! Commands that are sacctmgr's to run.

use std::ffi::OsString;

use super::{Ended, Stop, known_flags};
use crate::input::command::{self, Kind};
use crate::input::keywords::Verb;
use crate::session::Session;

/// Whether the command goes through our pipeline. Only that can show a dry run, or answer in JSON.
pub fn is_ours(session: &Session, words: &[String]) -> bool {
    match command::kind(words) {
        Kind::SetsLimit | Kind::Load => true,
        Kind::Read => false,
        Kind::Write | Kind::Unknown => {
            session.flags.dry_run
                || session.console.json && matches!(command::verb(words), Some(Verb::Add | Verb::Modify | Verb::Delete))
        }
    }
}

pub fn guarded(session: &Session, words: &[String], arguments: Vec<OsString>) -> Ended {
    if command::kind(words) == Kind::Write {
        known_flags(session, false)?;
    }
    match command::guard(words) {
        faults if faults.is_empty() => as_it_is(session, arguments),
        faults => Err(Stop::Refused(faults)),
    }
}

pub fn as_it_is(session: &Session, mut arguments: Vec<OsString>) -> Ended {
    if session.flags.yes {
        arguments.insert(0, "-i".into());
    }
    Err(session.slurm()?.hand_over(&arguments).into())
}
