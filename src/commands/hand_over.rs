//! Commands that are sacctmgr's to run.

use std::ffi::OsString;

use crate::cli::Invocation;
use crate::input::command::{self, CommandKind};
use crate::outcome::Stop;

pub fn guarded(
    invocation: &Invocation,
    words: &[String],
    arguments: Vec<OsString>,
) -> Result<u8, Stop> {
    if command::kind(words) == CommandKind::Write {
        invocation.require_known_flags()?;
    }
    let faults = command::guard(words);
    if !faults.is_empty() {
        return Err(Stop::refused(faults));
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
