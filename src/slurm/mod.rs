//! The only code that starts Slurm's programs: argument lists, no shell, no stdin, a deadline on each.

mod assoc_mgr;
mod controller;
mod exact;
#[cfg(test)]
mod fuzz;
mod locate;
mod process;
mod read;
mod rows;

use std::ffi::OsString;
use std::io::Write as _;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use subprocess::{Exec, ExecExt};

pub use controller::LoadQuery;
pub use locate::is_relayed;
pub use read::NameList;

use crate::plan::Write;
use crate::text::shell_line;
use process::Ended;

#[derive(Clone)]
pub struct Slurm {
    sacctmgr: PathBuf,
    /// For each call of sacctmgr.
    pub timeout: Duration,
    /// For each call that asks slurmctld.
    pub controller_timeout: Duration,
    /// Keep children out of our process group, so that Ctrl-C cannot cut a write or its read-back.
    shielded: bool,
}

/// How a write went, as far as sacctmgr tells. Only reading back shows what was stored.
pub struct Sent {
    pub ok: bool,
    /// It was killed, so it may have done its work.
    pub cut_off: bool,
    /// Its complaints, in one line.
    pub said: String,
}

impl Slurm {
    pub fn find(
        configured: Option<&PathBuf>,
        timeout: Duration,
        controller_timeout: Duration,
    ) -> Result<Self> {
        Ok(Self {
            sacctmgr: locate::sacctmgr(configured)?,
            timeout,
            controller_timeout,
            shielded: false,
        })
    }

    pub fn program(&self) -> &Path {
        &self.sacctmgr
    }

    /// For reports, where no change waits for slurmctld's answer.
    pub fn patient(self) -> Self {
        Self {
            controller_timeout: self.controller_timeout * 3,
            ..self
        }
    }

    pub fn shielded(&self) -> Self {
        Self {
            shielded: true,
            ..self.clone()
        }
    }

    /// Becomes sacctmgr. Returns only if that fails.
    pub fn hand_over(&self, arguments: &[OsString]) -> anyhow::Error {
        let error = self.as_typed(arguments).exec();
        anyhow!(error).context(format!("cannot run {}", self.sacctmgr.display()))
    }

    /// Runs sacctmgr on commands that only read, and gives its exit status.
    pub fn hand_over_input(&self, arguments: &[OsString], input: &[u8]) -> Result<u8> {
        let mut child = self
            .as_typed(arguments)
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot run sacctmgr")?;
        if let Some(mut stdin) = child.stdin.take() {
            // sacctmgr may stop reading early; its status says why.
            let _ = stdin.write_all(input);
        }
        let status = child.wait()?;
        Ok(status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8)
    }

    pub fn write(&self, write: &Write) -> Sent {
        let run = || -> Result<process::Output> {
            let mut words = [vec!["-i".to_owned(), "--".to_owned()], write.words.clone()].concat();
            let mut file = None;
            let mut timeout = self.timeout;
            if let Some(text) = &write.file {
                let file = file.insert(
                    tempfile::NamedTempFile::new().context("cannot create a temporary file")?,
                );
                file.write_all(text.as_bytes())
                    .context("cannot write a temporary file")?;
                words.push(format!("file={}", file.path().display()));
                // One load may hold a whole site.
                timeout += Duration::from_millis(250)
                    * u32::try_from(text.lines().count()).unwrap_or(u32::MAX);
            }
            self.run_sacctmgr(&words, timeout)
        };
        match run() {
            Err(error) => Sent {
                ok: false,
                cut_off: false,
                said: format!("{error:#}"),
            },
            Ok(output) => {
                let ok = output.ended == Ended::Status(0);
                let said = if ok {
                    one_line(&output.stderr)
                } else {
                    complaint(&output)
                };
                // load narrates on stderr.
                Sent {
                    ok,
                    cut_off: !matches!(output.ended, Ended::Status(_)),
                    said: if ok && write.file.is_some() {
                        String::new()
                    } else {
                        said
                    },
                }
            }
        }
    }

    fn as_typed(&self, arguments: &[OsString]) -> Command {
        let mut command = Command::new(&self.sacctmgr);
        command
            .args(arguments)
            .envs([locate::relay(&self.sacctmgr, arguments)]);
        command
    }

    fn run_sacctmgr(&self, words: &[String], timeout: Duration) -> Result<process::Output> {
        let command = Exec::cmd(&self.sacctmgr)
            .args(words)
            .env_extend([locate::relay(&self.sacctmgr, words)]);
        process::run("sacctmgr", self.prepare(command), timeout)
    }

    fn prepare(&self, mut command: Exec) -> Exec {
        // These would filter or reshape the output that we parse.
        let reshapes = |name: &str| {
            ["SQUEUE_", "SINFO_", "SCONTROL_"]
                .iter()
                .any(|prefix| name.starts_with(prefix))
                || ["POSIXLY_CORRECT", "SLURM_CLUSTERS"].contains(&name)
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(reshapes))
        {
            command = command.env_remove(name);
        }
        if self.shielded {
            command.setpgid()
        } else {
            command
        }
    }

    /// The output of a sacctmgr command that only reads.
    fn ask(&self, words: &[String]) -> Result<String> {
        let output = self.run_sacctmgr(words, self.timeout)?;
        if output.ended != Ended::Status(0) {
            let verb = shell_line(words.iter().filter(|word| !word.starts_with('-')).take(2));
            bail!(
                "cannot read from slurmdbd (sacctmgr {verb}): {}",
                complaint(&output)
            );
        }
        Ok(output.stdout)
    }

    /// The output of scontrol, sinfo or squeue.
    fn ask_controller(&self, program: &str, words: &[&str]) -> Result<String> {
        let command = Exec::cmd(locate::companion(program, &self.sacctmgr)?).args(words);
        let output = process::run(program, self.prepare(command), self.controller_timeout)?;
        if output.ended != Ended::Status(0) {
            bail!("{program}: {}", complaint(&output));
        }
        Ok(output.stdout)
    }
}

/// The cause comes first or last.
fn one_line(text: &str) -> String {
    let mut lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    lines.dedup();
    lines.drain(lines.len().min(3)..lines.len().saturating_sub(2).max(lines.len().min(3)));
    let line = lines.join("; ");
    line[..line.floor_char_boundary(600)].to_owned()
}

fn complaint(output: &process::Output) -> String {
    // Some causes go to stdout, and "Nothing modified" comes last there.
    let is_cause = |line: &&str| {
        output.stderr.is_empty() && !line.starts_with(" Modified")
            || line.trim().starts_with("Nothing")
    };
    let said = one_line(&format!(
        "{}
{}",
        output.stderr,
        output
            .stdout
            .lines()
            .filter(is_cause)
            .collect::<Vec<_>>()
            .join(
                "
"
            )
    ));
    match output.ended {
        Ended::TimedOut(after) => format!("no answer within {} s", after.as_secs_f32()),
        Ended::Signal(signal) => format!("killed by signal {signal}"),
        Ended::Status(status) if said.is_empty() => format!("exit status {status}"),
        Ended::Status(_) => said,
    }
}

/// Runs two reads at once or, without a thread to spare, one after the other.
pub fn beside<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &second);
        (
            first(),
            thread
                .ok()
                .and_then(|thread| thread.join().ok())
                .unwrap_or_else(&second),
        )
    })
}

/// Runs the jobs at once, and gives their results in order.
fn at_once<T: Send>(jobs: Vec<Box<dyn FnOnce() -> Result<T> + Send + '_>>) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = jobs
            .into_iter()
            .map(|job| std::thread::Builder::new().spawn_scoped(scope, job))
            .collect();
        threads
            .into_iter()
            .map(|thread| {
                thread
                    .context("cannot start a thread")?
                    .join()
                    .map_err(|_| anyhow!("a reader failed"))?
            })
            .collect()
    })
}
