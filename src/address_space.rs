//! Under `ulimit -v`, glibc would reserve 64 MB for each of our threads, and leave little for the work.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Resource, getrlimit};

/// glibc reads this variable only when a program starts.
const ARENAS: &str = "MALLOC_ARENA_MAX";

/// Starts this program anew with one heap for all threads, if its address space is limited.
pub fn conserve(arguments: &[OsString]) {
    if getrlimit(Resource::As).current.is_some()
        && env::var_os(ARENAS).is_none()
        && let (Ok(program), [name, rest @ ..]) = (env::current_exe(), arguments)
    {
        // If that fails, the run goes on as it is.
        drop(
            Command::new(program)
                .arg0(name)
                .args(rest)
                .env(ARENAS, "1")
                .exec(),
        );
    }
}
