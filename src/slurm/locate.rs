//! Finds the real sacctmgr, even when we are installed under its name.

use std::env;
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// This variable is set on each call of sacctmgr. It holds the number and a hash of the arguments, and then the paths
/// called so far. If a copy of this program, or a script around it, is found in place of sacctmgr, it passes the call
/// on.
const RELAY: &str = "SAFE_SACCTMGR_RELAY";

/// The call of sacctmgr by another instance of us that has led to this process, if there is one.
#[derive(Default)]
struct Relay {
    /// The arguments as they were sent, or `None` if a script has changed them. It may add flags of
    /// its own, as the script for one client in `docs/automation.md` does.
    arguments: Option<Vec<OsString>>,
    called: Vec<PathBuf>,
}

impl Relay {
    fn received() -> Option<Self> {
        let variable = env::var_os(RELAY)?;
        let mut parts = env::split_paths(&variable);
        let count: usize = parts.next()?.to_str()?.parse().ok()?;
        let hash = parts.next()?;
        let ours: Vec<OsString> = env::args_os().skip(1).collect();
        let mut runs = (0..).map_while(|start| ours.get(start..start + count));
        Some(Self {
            arguments: runs.find(|run| fingerprint(run) == hash).map(Vec::from),
            called: parts.collect(),
        })
    }

    fn leads_to_us(&self, path: &PathBuf) -> bool {
        is_this_program(path) || self.arguments.is_some() && self.called.contains(path)
    }
}

pub fn is_this_program(path: &Path) -> bool {
    let ourselves = file_identity(Path::new("/proc/self/exe"))
        .or_else(|| file_identity(&env::current_exe().ok()?));
    file_identity(path) == ourselves
}

fn fingerprint<S: AsRef<OsStr>>(arguments: &[S]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    arguments
        .iter()
        .for_each(|argument| argument.as_ref().hash(&mut hasher));
    hasher.finish().to_string().into()
}

/// The arguments to pass on, if another instance of us has checked them and called us as sacctmgr.
pub fn relayed_arguments() -> Option<Vec<OsString>> {
    Relay::received()?.arguments
}

/// The variable to set on a call of `sacctmgr` with these arguments.
pub fn relay<S: AsRef<OsStr>>(sacctmgr: &Path, arguments: &[S]) -> (&'static str, OsString) {
    let mut trail = vec![arguments.len().to_string().into(), fingerprint(arguments)];
    trail.extend(Relay::received().unwrap_or_default().called);
    trail.push(sacctmgr.to_owned());
    (RELAY, env::join_paths(trail).unwrap_or_default())
}

pub fn sacctmgr(configured: Option<&PathBuf>) -> Result<PathBuf> {
    let relay = Relay::received().unwrap_or_default();
    let path = candidate(configured, &relay)?;
    // One earlier call may come from a script that calls us for something else.
    ensure!(
        relay
            .called
            .iter()
            .filter(|called| **called == path)
            .count()
            < 2,
        "{} leads back to this program, with other arguments. Name the real one with \
         sacctmgr = \"/path/to/sacctmgr\" in /etc/safe-sacctmgr.toml",
        path.display()
    );
    Ok(path)
}

fn candidate(configured: Option<&PathBuf>, relay: &Relay) -> Result<PathBuf> {
    let Some(path) = configured else {
        let mut on_path = which::which_all("sacctmgr").into_iter().flatten();
        return on_path.find(|path| !relay.leads_to_us(path)).context(
            "the real sacctmgr is not on PATH. Add Slurm's bin folder to PATH, or set \
             sacctmgr = \"/path/to/sacctmgr\" in /etc/safe-sacctmgr.toml",
        );
    };
    let named = format!("the site config names {} as sacctmgr", path.display());
    ensure!(path.exists(), "{named}, and there is no such file");
    ensure!(
        !relay.leads_to_us(path),
        "{named}, and that is this program"
    );
    Ok(path.clone())
}

fn file_identity(path: &Path) -> Option<(u64, u64)> {
    let file = path.metadata().ok()?;
    Some((file.dev(), file.ino()))
}

/// Finds scontrol, sinfo or squeue on PATH, or else beside sacctmgr.
pub fn companion(program: &str, sacctmgr: &Path) -> Result<PathBuf> {
    which::which(program)
        .or_else(|_| which::which(sacctmgr.with_file_name(program)))
        .with_context(|| format!("{program} is not on PATH"))
}
