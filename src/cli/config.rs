//! The site config, and what the environment says about folders and the caller.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use rustix::fs::{Access, access};
use serde::Deserialize;

use super::flags;
use crate::finding::Code;
use crate::logins::{self, Login};
use crate::rules::accepted::Acceptance;
use crate::text::PROGRAM;

const SITE_CONFIG: &str = "/etc/safe-sacctmgr.toml";
/// The packages make this folder for the journal of a team.
pub const TEAM_JOURNAL: &str = "/var/lib/safe-sacctmgr";
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    sacctmgr: Option<PathBuf>,
    journal: Option<PathBuf>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    accept: Vec<Acceptance>,
    timeout: Option<f64>,
    controller_timeout: Option<f64>,
    max_records: Option<NonZeroUsize>,
}

pub struct Config {
    pub sacctmgr: Option<PathBuf>,
    journal: Option<PathBuf>,
    pub allow: Vec<Code>,
    pub accept: Vec<Acceptance>,
    pub timeout: Duration,
    pub controller_timeout: Duration,
    pub max_records: Option<NonZeroUsize>,
}

impl Config {
    pub fn load() -> Result<Self> {
        let chosen = unless_under_sudo("SAFE_SACCTMGR_CONFIG");
        let path = chosen.clone().map_or(SITE_CONFIG.into(), PathBuf::from);
        let text = match fs::File::open(&path)
            .and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)))
        {
            Err(error) if error.kind() == ErrorKind::NotFound && chosen.is_none() => {
                Ok(String::new())
            }
            result => result,
        };
        text.map_err(Into::into)
            .and_then(|text| Self::parse(&text))
            .with_context(|| format!("cannot use the site config {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() as u64 <= MAX_BYTES, "it is over 1 MiB");
        // toml's message has several lines. The first has the place, and the last has the cause.
        let file: File = toml::from_str(text).map_err(|error| {
            let table = error.to_string();
            let place = table.lines().next().unwrap_or_default();
            anyhow!("{place}: {}", error.message())
        })?;
        for path in file.sacctmgr.iter().chain(&file.journal) {
            ensure!(
                path.is_absolute(),
                "{} is not an absolute path",
                path.display()
            );
        }
        for (nth, entry) in (1..).zip(&file.accept) {
            check_acceptance(entry).with_context(|| format!("accept entry {nth}"))?;
        }
        Ok(Self {
            accept: file.accept,
            max_records: file.max_records,
            sacctmgr: file.sacctmgr,
            journal: file.journal,
            allow: file
                .allow
                .iter()
                .map(|name| flags::allowable(name).map_err(anyhow::Error::msg))
                .collect::<Result<_>>()?,
            timeout: seconds(file.timeout.unwrap_or(60.0))?,
            controller_timeout: seconds(file.controller_timeout.unwrap_or(1.0))?,
        })
    }

    pub fn journal_folder(&self) -> Result<PathBuf> {
        (self.journal.clone())
            .or_else(|| chosen_folder("XDG_STATE_HOME"))
            .or_else(|| can_write(TEAM_JOURNAL.as_ref()).then(|| TEAM_JOURNAL.into()))
            .or_else(private_journal)
            .context("the journal has no folder: set HOME or XDG_STATE_HOME")
    }
}

/// Under sudo, the caller may not choose the config, which names a program to run, nor what is due, nor where we write.
fn unless_under_sudo(variable: &str) -> Option<OsString> {
    env::var_os(variable).filter(|value| !value.is_empty() && !logins::is_under_sudo())
}

/// The time by which temporary changes begin and end.
pub fn now() -> Result<Timestamp> {
    let Some(set) = unless_under_sudo("SAFE_SACCTMGR_NOW") else {
        return Ok(Timestamp::now());
    };
    (set.to_string_lossy().parse())
        .context("SAFE_SACCTMGR_NOW is not a time such as 2027-01-15T17:00:00Z")
}

fn check_acceptance(entry: &Acceptance) -> Result<()> {
    flags::allowable(&entry.code).map_err(anyhow::Error::msg)?;
    ensure!(!entry.reason.trim().is_empty(), "its reason is empty");
    ensure!(
        entry.names_a_record(),
        "it needs a user, account, qos or cluster"
    );
    Ok(())
}

/// Gives `None` if the folder cannot be made. Only its owner can read it.
pub fn make_cache_folder() -> Option<PathBuf> {
    let folder = chosen_folder("XDG_CACHE_HOME").or_else(|| in_home(".cache"))?;
    let made = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.is_ok().then_some(folder)
}

pub fn can_write(folder: &Path) -> bool {
    access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

pub fn private_journal() -> Option<PathBuf> {
    in_home(".local/state")
}

fn chosen_folder(variable: &str) -> Option<PathBuf> {
    let base = PathBuf::from(unless_under_sudo(variable)?);
    base.is_absolute().then(|| base.join(PROGRAM))
}

/// sudo may have kept the caller's HOME.
fn in_home(folder: &str) -> Option<PathBuf> {
    let home = match logins::is_under_sudo() {
        true => Login::of(logins::me())?.home,
        false => env::var_os("HOME")?.into(),
    };
    home.is_absolute().then(|| home.join(folder).join(PROGRAM))
}

fn seconds(seconds: f64) -> Result<Duration> {
    flags::seconds(&seconds.to_string()).map_err(anyhow::Error::msg)
}

pub fn user_name() -> Option<String> {
    ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|variable| env::var(variable).ok().filter(|name| !name.is_empty()))
        .or_else(|| Some(Login::of(logins::me())?.name))
}

#[cfg(any(test, fuzzing))]
impl Config {
    pub fn without_slurm() -> Self {
        Self::parse("sacctmgr = '/nonexistent'\njournal = '/nonexistent'").unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_the_config_is_named() {
        for (text, cause) in [
            (
                "timeout = 5\njornal = '/x'",
                "line 2, column 1: unknown field `jornal`",
            ),
            ("allow = ['no-match']", "is an error"),
            ("sacctmgr = 'bin/sacctmgr'", "absolute"),
            ("timeout = 0", "seconds"),
            ("max_records = 0", "nonzero"),
            (
                "[[accept]]\ncode = 'zero-limit'\nuser = 'a'",
                "missing field `reason`",
            ),
            (
                "[[accept]]\ncode = 'zero-limt'\nreason = 'x'",
                "entry 1: there is no code",
            ),
            (
                "[[accept]]\ncode = 'zero-limit'\nreason = 'x'",
                "needs a user",
            ),
        ] {
            let error = format!("{:#}", Config::parse(text).err().unwrap());
            assert!(error.contains(cause), "{error}");
        }
    }
}
