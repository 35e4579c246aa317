use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::dialogue::Session;
use super::locate;
use crate::finding::WithHelp;
use crate::logins::Login;
use crate::model::{Name, Release, Snapshot};
use crate::process::{Child, Ended, Output};
use crate::text::shell_line;

/// The start of each command whose rows we parse.
pub(super) const SHOW: [&str; 2] = ["-nP", "show"];
/// On 22.05, a delete of a few thousand associations takes minutes.
const RECORDS_PER_TIMEOUT: usize = 500;

pub(super) fn is_denial(complaint: &str) -> bool {
    complaint.contains("Access/permission denied")
}

#[derive(Clone)]
pub struct Slurm {
    sacctmgr: PathBuf,
    /// The name that sacctmgr's messages are to give it, in place of its path.
    name: Option<OsString>,
    /// The time for each call of sacctmgr.
    pub timeout: Duration,
    /// The time for each call that asks slurmctld.
    pub(super) controller_timeout: Duration,
    in_own_process_group: bool,
    pub(super) session: Option<Arc<Session>>,
    /// The cluster whose slurmctld is asked, if that is not the local one.
    cluster: Option<Name>,
    /// Whether sacctmgr has been seen to take long to connect in this run.
    pub(super) is_slow: Arc<AtomicBool>,
    /// The release of sacctmgr, once it has been asked for in this run.
    pub(super) client_release: Arc<OnceLock<Option<Release>>>,
    /// The Unix user as whom Slurm's programs run, if that is not the caller.
    pub(super) user: Option<Login>,
}

impl Slurm {
    pub fn find(
        configured: Option<&PathBuf>,
        timeout: Duration,
        controller_timeout: Duration,
    ) -> Result<Self> {
        Ok(Self {
            sacctmgr: locate::sacctmgr(configured)?,
            name: None,
            timeout,
            controller_timeout,
            in_own_process_group: false,
            session: None,
            cluster: None,
            is_slow: Arc::default(),
            client_release: Arc::default(),
            user: None,
        })
    }

    pub fn named(self, name: Option<OsString>) -> Self {
        Self { name, ..self }
    }

    /// Only root can do this. Slurm then grants what it would grant to that user.
    pub fn as_user(&self, user: Login) -> Self {
        Self {
            user: Some(user),
            ..self.outside_session()
        }
    }

    pub fn is_another_user(&self) -> bool {
        self.user.is_some()
    }

    pub fn program(&self) -> &Path {
        &self.sacctmgr
    }

    /// Gives a `Slurm` that asks this cluster's slurmctld.
    pub fn on_cluster(&self, cluster: &Name, site: &Snapshot) -> Self {
        if site.local_cluster.as_ref() == Some(cluster) {
            return self.clone();
        }
        Self {
            cluster: Some(cluster.clone()),
            ..self.outside_session()
        }
    }

    /// Gives slurmctld more time for a report, where no change waits for its answer.
    pub fn with_report_timeout(mut self) -> Self {
        self.controller_timeout *= 3;
        self
    }

    /// Gives slurmctld time for a check that guards against a danger. It outlasts Slurm's own 9 s for a dead
    /// controller.
    pub fn with_safety_timeout(&self) -> Self {
        Self {
            controller_timeout: self.controller_timeout * 10,
            ..self.clone()
        }
    }

    /// Gives sacctmgr time for writes that may hit this many records.
    pub fn with_time_for(mut self, records: usize) -> Self {
        let times = u32::try_from(1 + records / RECORDS_PER_TIMEOUT).unwrap_or(u32::MAX);
        self.timeout = self.timeout.saturating_mul(times);
        self
    }

    /// In a process group of its own, Ctrl-C cannot cut a write or its read-back.
    pub fn in_own_process_group(&self) -> Self {
        Self {
            in_own_process_group: true,
            ..self.clone()
        }
    }

    /// Replaces this process with sacctmgr, and returns only if that fails.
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
            // sacctmgr may stop reading early, and then its status says why.
            let _ = stdin.write_all(input);
        }
        let status = child.wait()?;
        Ok(status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8)
    }

    fn as_typed(&self, arguments: &[OsString]) -> Command {
        let mut command = Command::new(&self.sacctmgr);
        command
            .arg0(self.name.as_deref().unwrap_or(self.sacctmgr.as_os_str()))
            .args(arguments)
            .envs([locate::relay(&self.sacctmgr, arguments)]);
        command
    }

    pub(super) fn run_alone(&self, words: &[&str]) -> Result<Output> {
        self.start(words)?.finish("", self.timeout)
    }

    pub(super) fn start(&self, words: &[&str]) -> Result<Child> {
        Child::start("sacctmgr", self.command(words))
    }

    pub(super) fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.sacctmgr);
        command
            .args(words)
            // The caller's own format could be `relative`, and the default has no time zone.
            .env("SLURM_TIME_FORMAT", "%s")
            .envs([locate::relay(&self.sacctmgr, words)]);
        self.prepare(command)
    }

    pub(super) fn ask(&self, words: &[impl AsRef<str>]) -> Result<String> {
        let read = [Vec::from_iter(
            words.iter().map(|word| word.as_ref().to_owned()),
        )];
        Ok(self
            .run_reads(&read, |_, output| text_of(&read[0], output))?
            .concat())
    }

    pub(super) fn ask_controller(&self, program: &str, words: &[&str]) -> Result<String> {
        let child = Child::start(program, self.companion(program, words)?)?;
        answer_of(program, child.finish("", self.controller_timeout)?)
    }

    pub(super) fn companion(&self, program: &str, words: &[&str]) -> Result<Command> {
        let cluster = match &self.cluster {
            Some(cluster) => format!("--clusters={cluster}"),
            // Without this, a federation's other clusters would be mixed in.
            None => "--local".to_owned(),
        };
        let mut command = Command::new(locate::companion(program, &self.sacctmgr)?);
        command
            .args(words)
            .arg(cluster)
            // Without this, the tasks of an array would be cut short.
            .env("SLURM_BITSTR_LEN", "0");
        Ok(self.prepare(command))
    }

    fn prepare(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(reshapes_output) {
                command.env_remove(name);
            }
        }
        if let Some(user) = &self.user {
            // The user can read the environment of their own processes, and a token in it would speak for root.
            let is_needed = |name: &str| {
                name == "PATH"
                    || name.starts_with("LD_")
                    || name.starts_with("SLURM_") && name != "SLURM_JWT"
            };
            for (name, _) in
                std::env::vars_os().filter(|(name, _)| !name.to_str().is_some_and(is_needed))
            {
                command.env_remove(name);
            }
            command.gid(user.gid).uid(user.uid);
        }
        if self.in_own_process_group {
            command.process_group(0);
        }
        command
    }
}

/// What a read of sacctmgr has printed, or an error that says what to check.
pub(super) fn text_of(words: &[String], output: Output) -> Result<String> {
    if output.ended == Ended::Status(0) {
        return Ok(output.stdout);
    }
    let verb = shell_line(words.iter().filter(|word| !word.starts_with('-')).take(2));
    let complaint = output.complaint();
    let help = if is_denial(&complaint) {
        "PrivateData shows this only to operators and coordinators; ask one of them"
    } else {
        "check that slurmdbd is up and that SLURM_CONF is right; --timeout sets how long to wait"
    };
    Err(anyhow!(complaint).context(WithHelp {
        what: format!("cannot read from slurmdbd (sacctmgr {verb})"),
        help,
    }))
}

pub(super) fn answer_of(program: &str, output: Output) -> Result<String> {
    if output.ended != Ended::Status(0) {
        bail!("{program}: {}", output.complaint());
    }
    Ok(output.stdout)
}

/// Whether this variable would filter or reshape the output that we parse.
fn reshapes_output(variable: &str) -> bool {
    ["SQUEUE_", "SINFO_", "SCONTROL_", "SACCT_"]
        .iter()
        .any(|prefix| variable.starts_with(prefix))
        || ["POSIXLY_CORRECT", "SLURM_CLUSTERS"].contains(&variable)
}
