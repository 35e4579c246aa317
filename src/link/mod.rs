//! sacctmgr's voice, for a caller who runs this program under the name `sacctmgr`.

mod question;
mod refusal;
mod text;
mod typed_line;
mod voice;

pub use voice::Link;

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::cli::{CommandLine, Invocation, Route};
use crate::outcome::Outcome;

pub fn is_named(program: &OsStr) -> bool {
    Path::new(program).file_name() == Some("sacctmgr".as_ref())
}

/// Sets the run up for a caller who has used this name, and gives the route that its line then takes.
pub fn adapt<'a>(
    name: OsString,
    invocation: &mut Invocation,
    line: &CommandLine,
    route: Route<'a>,
) -> Route<'a> {
    invocation.sacctmgr_name = Some(name);
    // Clients read sacctmgr's status 1 as "nothing to do".
    invocation.outcome_without_journal = Outcome::Refused;
    let is_for_sacctmgr = match route {
        // sacctmgr complains of an unknown flag before it reads a line.
        Route::Stdin => line.options.unknown.is_some(),
        // With --readonly, sacctmgr itself refuses a write.
        Route::Change(words) => {
            line.options.has('r')
                && !invocation.flags.dry_run
                && Link::speaks_for(invocation, words)
        }
        _ => false,
    };
    if is_for_sacctmgr {
        Route::HandOver(line.rest.clone())
    } else {
        route
    }
}
