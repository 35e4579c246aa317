//! Finds the real sacctmgr, even when we are installed under its name.

use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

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
    let Some(path) = configured else {
        let mut on_path = which::which_all("sacctmgr").into_iter().flatten();
        return on_path.find(|path| !leads_to_us(path)).context(
            "the real sacctmgr is not on PATH. Add Slurm's bin folder to PATH, or set \
             sacctmgr = \"/path/to/sacctmgr\" in /etc/safe-sacctmgr.toml",
        );
    };
    let named = format!("the site config names {} as sacctmgr", path.display());
    ensure!(path.exists(), "{named}, and there is no such file");
    ensure!(!leads_to_us(path), "{named}, and that is this program");
    Ok(path.clone())
}

fn leads_to_us(path: &PathBuf) -> bool {
    let ourselves = file_identity(Path::new("/proc/self/exe"))
        .or_else(|| file_identity(&env::current_exe().ok()?));
    file_identity(path) == ourselves || already_called().contains(path)
}

fn file_identity(path: &Path) -> Option<(u64, u64)> {
    let file = path.metadata().ok()?;
    Some((file.dev(), file.ino()))
}

/// scontrol, sinfo or squeue: from PATH, or else from beside sacctmgr.
pub fn companion(program: &str, sacctmgr: &Path) -> Result<PathBuf> {
    which::which(program)
        .or_else(|_| which::which(sacctmgr.with_file_name(program)))
        .with_context(|| format!("{program} is not on PATH"))
}
