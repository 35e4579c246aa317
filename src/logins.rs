//! Unix users: who runs this program, and what the host knows of others.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{bail, ensure};
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

use crate::process::{Child, Ended, Output};

pub const ROOT: u32 = 0;
/// A directory service that hangs must not hold up a change.
const LOOKUP_TIME: Duration = Duration::from_secs(10);

const TIME_FOR_EACH_NAME: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Login {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

impl Login {
    pub fn of(uid: u32) -> Option<Self> {
        Self::of_all([uid].into()).pop()
    }

    /// A static binary cannot use NSS, so getent is asked for the users that `/etc/passwd` lacks.
    pub fn of_all(mut uids: BTreeSet<u32>) -> Vec<Self> {
        let local = fs::read_to_string("/etc/passwd").unwrap_or_default();
        let mut logins = Vec::from_iter(local.lines().filter_map(Self::parse));
        logins.retain(|it| uids.remove(&it.uid));
        if !uids.is_empty() {
            let text = output_of("getent", "passwd", uids);
            logins.extend(text.lines().filter_map(Self::parse));
        }
        logins
    }

    fn parse(line: &str) -> Option<Self> {
        let [name, _, uid, gid, _, home, _] = Vec::from_iter(line.split(':'))[..] else {
            return None;
        };
        Some(Self {
            name: name.to_owned(),
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            home: home.into(),
        })
    }
}

/// Gives those of the names that are no login on this host. The error says why that is not known.
pub fn unknown<'a>(names: &[&'a str]) -> anyhow::Result<Vec<&'a str>> {
    // getent would take such a name for an option.
    let asked = Vec::from_iter(names.iter().filter(|it| !it.starts_with('-')));
    let mut text = String::new();
    if !asked.is_empty() {
        let time = LOOKUP_TIME + TIME_FOR_EACH_NAME * u32::try_from(asked.len())?;
        let output = run("getent", "passwd", &asked, time)?;
        // The status 2 says that some names were not found.
        let has_answered = matches!(output.ended, Ended::Status(0 | 2));
        ensure!(has_answered, "getent: {}", output.complaint());
        text = output.stdout;
    }
    let logins = Vec::from_iter(text.lines().filter_map(Login::parse));
    // A directory may answer for an alias with the full name, as in `ada@example.org` or `LAB\ada`.
    let spellings = logins.iter().flat_map(|Login { name, uid, .. }| {
        let short = name.rsplit('\\').next().and_then(|it| it.split('@').next());
        [
            name.to_lowercase(),
            short.unwrap_or(name).to_lowercase(),
            uid.to_string(),
        ]
    });
    let known = BTreeSet::from_iter(spellings);
    let unknown = Vec::from_iter(
        names
            .iter()
            .copied()
            .filter(|it| !known.contains(&it.to_lowercase())),
    );
    match names.len().saturating_sub(logins.len()) {
        0 => Ok(Vec::new()),
        absent if absent >= unknown.len() => Ok(unknown),
        _ => bail!("getent answers with other names than it was asked for"),
    }
}

pub fn me() -> u32 {
    geteuid().as_raw()
}

pub fn name_of(uid: u32) -> String {
    Login::of(uid).map_or_else(|| format!("uid {uid}"), |it| it.name)
}

pub fn group_name(gid: u32) -> String {
    let text = output_of("getent", "group", [gid]);
    text.split_once(':')
        .map_or(gid.to_string(), |(name, _)| name.to_owned())
}

pub fn is_under_sudo() -> bool {
    env::var_os("SUDO_UID").is_some()
}

pub fn sudo_user() -> Option<String> {
    env::var("SUDO_USER").ok().filter(|name| !name.is_empty())
}

/// Opens a file with the rights of the person who typed the command, which under sudo are not ours.
pub fn open_as_caller(path: &Path) -> Option<File> {
    let number = |variable| {
        env::var(variable)
            .ok()?
            .parse()
            .ok()
            .filter(|it| *it != u32::MAX)
    };
    if !is_under_sudo() || [Some(me()), Some(ROOT)].contains(&number("SUDO_UID")) {
        return File::open(path).ok();
    }
    let uid = number("SUDO_UID")?;
    let gid = number("SUDO_GID").or_else(|| Some(Login::of(uid)?.gid))?;
    let groups = output_of("id", "-G", [uid]);
    let groups = groups.split_whitespace().filter_map(|it| it.parse().ok());
    let groups = Vec::from_iter(groups.map(Gid::from_raw));
    // Linux keeps an identity for each thread, so only this thread gives up root.
    let open = || {
        set_thread_groups(&groups).ok()?;
        set_thread_gid(Gid::from_raw(gid)).ok()?;
        set_thread_uid(Uid::from_raw(uid)).ok()?;
        File::open(path).ok()
    };
    thread::scope(|scope| {
        thread::Builder::new()
            .spawn_scoped(scope, open)
            .ok()?
            .join()
            .ok()?
    })
}

/// Keeps root's further groups from the programs that this thread starts for another user.
pub fn leave_groups() -> std::io::Result<()> {
    if !rustix::process::getgroups()?.is_empty() {
        set_thread_groups(&[])?;
    }
    Ok(())
}

fn output_of(program: &str, first: &str, others: impl IntoIterator<Item = u32>) -> String {
    let others = others.into_iter().map(|it| it.to_string());
    run(program, first, others, LOOKUP_TIME).map_or(String::new(), |it| it.stdout)
}

fn run(
    program: &str,
    first: &str,
    others: impl IntoIterator<Item = impl AsRef<OsStr>>,
    time: Duration,
) -> anyhow::Result<Output> {
    let mut command = Command::new(program);
    command.arg(first).args(others);
    Child::start(program, command)?.finish("", time)
}
