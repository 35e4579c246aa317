//! Finds the real sacctmgr, even when we are installed under its name.

use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Set on each call of sacctmgr: a hash of its arguments, then the paths called so far. If a copy of
/// this program, or a script around it, is found in place of sacctmgr, it passes the call further on.
const RELAY: &str = "SAFE_SACCTMGR_RELAY";

fn fingerprint<S: AsRef<OsStr>>(arguments: &[S]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    arguments
        .iter()
        .for_each(|argument| argument.as_ref().hash(&mut hasher));
    hasher.finish().to_string().into()
}

/// The paths that led to this process, if another instance of us called it as sacctmgr.
fn already_called() -> Vec<PathBuf> {
    let relay = env::var_os(RELAY).unwrap_or_default();
    let mut parts = env::split_paths(&relay);
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if parts.next() == Some(fingerprint(&arguments)) {
        parts.collect()
    } else {
        Vec::new()
    }
}

pub fn is_relayed() -> bool {
    !already_called().is_empty()
}

/// The variable to set on a call of `sacctmgr` with these arguments.
pub fn relay<S: AsRef<OsStr>>(sacctmgr: &Path, arguments: &[S]) -> (&'static str, OsString) {
    let mut trail = vec![fingerprint(arguments)];
    trail.extend(already_called());
    trail.push(sacctmgr.to_owned());
    (RELAY, env::join_paths(trail).unwrap_or_default())
}

pub fn sacctmgr(configured: Option<&PathBuf>) -> Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let ourselves =
        identity(Path::new("/proc/self/exe")).or_else(|| identity(&env::current_exe().ok()?));
    let called = already_called();
    let is_real = |path: &PathBuf| identity(path) != ourselves && !called.contains(path);
    match configured {
        Some(path) if identity(path).is_none() => bail!("the site config names {} as sacctmgr, and there is no such file", path.display()),
        Some(path) if !is_real(path) => bail!("the site config names {} as sacctmgr, and that is this program", path.display()),
        Some(path) => Ok(path.clone()),
        None => which::which_all("sacctmgr").into_iter().flatten().find(is_real).context(
            "the real sacctmgr is not on PATH. Add Slurm's bin folder to PATH, or set sacctmgr = \"/path/to/sacctmgr\" in /etc/safe-sacctmgr.toml",
        ),
    }
}

/// scontrol, sinfo or squeue: from PATH, or else from beside sacctmgr.
pub fn companion(program: &str, sacctmgr: &Path) -> Result<PathBuf> {
    which::which(program)
        .or_else(|_| which::which(sacctmgr.with_file_name(program)))
        .with_context(|| format!("{program} is not on PATH"))
}
