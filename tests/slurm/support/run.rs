//! One run of a program, and what to assert about it.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// A program that runs this long is killed, so that its test fails and the others go on.
const HANG: Duration = Duration::from_secs(900);

pub const OURS: &str = env!("CARGO_BIN_EXE_safe-sacctmgr");

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("bad quotes: {line}"))
}

pub fn run(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, pid) = (child.stdin.take().unwrap(), Pid::from_child(&child));
    let (running, end) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if end.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
                let _ = kill_process(pid, Signal::KILL);
            }
        });
        let _running = running;
        match input {
            [] => drop(stdin),
            _ => drop(scope.spawn(move || stdin.write_all(input))),
        }
        child.wait_with_output().unwrap().into()
    })
}

/// Our program where there is no Slurm.
pub fn offline(line: &str) -> Command {
    let mut command = Command::new(OURS);
    command
        .args(words(line))
        .env_clear()
        .env("PATH", "/nonexistent")
        .env("SAFE_SACCTMGR_CONFIG", "/dev/null");
    command
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Run {
    pub fn screen(&self) -> String {
        format!(
            "status {}\n--- stdout\n{}--- stderr\n{}",
            self.status, self.stdout, self.stderr
        )
    }

    /// A digest depends on the sandbox's port, so a page or a snapshot cannot hold it.
    pub fn without_digest(mut self) -> Self {
        if let Some((_, rest)) = self.stdout.split_once("Digest: ") {
            self.stdout = self.stdout.replace(rest.lines().next().unwrap(), "...");
        }
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(
            self.status == status,
            "wanted status {status}, got {}",
            self.screen()
        );
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.screen().contains(text),
            "no {text:?} in {}",
            self.screen()
        );
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(
            !self.screen().contains(text),
            "{text:?} in {}",
            self.screen()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.screen()))
    }

    /// The commands that it suggests, without the program.
    pub fn fixes(&self) -> Vec<String> {
        let lines = self.stderr.lines().chain(self.stdout.lines());
        lines
            .filter_map(|line| {
                line.strip_prefix("help: safe-sacctmgr ")
                    .or(line.strip_prefix("    fix: safe-sacctmgr "))
            })
            .map(String::from)
            .collect()
    }
}
