//! One child process, with a deadline. It never gets our stdin.

use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use subprocess::{Exec, Job, JobExt, Redirection};

/// About fifty times a site of 50,000 associations.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// How often to look whether a child has ended and left its pipes to a daemon.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Status(u32),
    Signal(i32),
    TimedOut(Duration),
}

#[derive(Clone)]
pub struct Output {
    pub ended: Ended,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Why it failed, in one line.
    pub fn complaint(&self) -> String {
        // Some causes go to stdout, and "Nothing modified" comes last there.
        let causes = self.stdout.lines().filter(|line| {
            self.stderr.is_empty() && !line.starts_with(" Modified")
                || line.trim().starts_with("Nothing")
        });
        let said = one_line(self.stderr.lines().chain(causes));
        match self.ended {
            Ended::TimedOut(after) => format!("no answer within {} s", after.as_secs_f32()),
            Ended::Signal(signal) => format!("killed by signal {signal}"),
            Ended::Status(status) if said.is_empty() => format!("exit status {status}"),
            Ended::Status(_) => said,
        }
    }
}

/// The first three lines and the last two: the cause comes first or last.
pub fn one_line<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut lines: Vec<&str> = lines
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    lines.dedup();
    if lines.len() > 5 {
        lines.drain(3..lines.len() - 2);
    }
    let line = lines.join("; ");
    line[..line.floor_char_boundary(600)].to_owned()
}

/// A child that waits for its input. It is killed when dropped.
pub struct Child {
    program: String,
    job: Job,
    stdin: Option<PipeWriter>,
}

impl Child {
    pub fn start(program: &str, command: Exec) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut child = Self::reading(program, command, OwnedFd::from(reader).into())?;
        child.stdin = Some(writer);
        Ok(child)
    }

    pub fn reading(program: &str, command: Exec, stdin: File) -> Result<Self> {
        let job = command
            .stdin(stdin)
            .stdout(Redirection::Pipe)
            .stderr(Redirection::Pipe)
            .start()
            .with_context(|| format!("cannot run {program}"))?;
        Ok(Self {
            program: program.to_owned(),
            job,
            stdin: None,
        })
    }

    /// `input` must fit into a pipe.
    pub fn finish(mut self, input: &str, timeout: Duration) -> Result<Output> {
        // It may have ended without reading. Its status says why.
        drop(
            self.stdin
                .take()
                .map(|mut it| it.write_all(input.as_bytes())),
        );
        collect(&mut self.job, timeout).with_context(|| self.program.clone())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.job.poll().is_none() {
            // A wrapper script's own children go too, where it leads a process group.
            let _ = self.job.send_signal_group(Signal::KILL.as_raw());
            let _ = self.job.kill();
        }
    }
}

fn collect(job: &mut Job, timeout: Duration) -> Result<Output> {
    let started = Instant::now();
    let mut pipes = job
        .communicate()?
        .limit_time(POLL_INTERVAL.min(timeout))
        .limit_size(MAX_OUTPUT_BYTES);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        // Asked first, so that what it wrote just before its end is still read.
        let had_ended = job.poll().is_some();
        let read = pipes.read_to(&mut stdout, &mut stderr);
        ensure!(
            stdout.len() + stderr.len() < MAX_OUTPUT_BYTES,
            "it printed more than {} MiB",
            MAX_OUTPUT_BYTES >> 20
        );
        match read {
            Ok(()) => break,
            Err(error) if error.kind() != ErrorKind::TimedOut => return Err(error.into()),
            Err(_) if had_ended || started.elapsed() >= timeout => break,
            Err(_) => {}
        }
    }
    let ended = match job.wait_timeout(timeout.saturating_sub(started.elapsed()))? {
        None => Ended::TimedOut(timeout),
        Some(status) => match status.code() {
            Some(code) => Ended::Status(code),
            None => Ended::Signal(status.signal().unwrap_or(0)),
        },
    };
    Ok(Output {
        ended,
        stdout: String::from_utf8_lossy(&stdout).into_owned(),
        stderr: String::from_utf8_lossy(&stderr).into_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: f32) -> Result<Output> {
        let command = Exec::cmd("sh").args(["-c", script]);
        Child::start("sh", command)?.finish("", Duration::from_secs_f32(seconds))
    }

    #[test]
    fn it_tells_how_a_child_ended() {
        let output = shell("echo out; echo err >&2; cat; exit 3", 60.0).unwrap();
        assert_eq!(output.ended, Ended::Status(3));
        assert_eq!([output.stdout, output.stderr], ["out\n", "err\n"]);
        assert_eq!(shell("kill -9 $$", 60.0).unwrap().ended, Ended::Signal(9));
        for script in ["exec sleep 60", "exec sleep 60 >&- 2>&-"] {
            let ended = shell(script, 0.25).unwrap().ended;
            assert_eq!(ended, Ended::TimedOut(Duration::from_millis(250)));
        }
    }

    #[test]
    fn a_daemon_that_keeps_the_pipes_is_not_waited_for() {
        let output = shell("echo done; (sleep 5; echo late) &", 60.0).unwrap();
        assert_eq!(
            (output.ended, &*output.stdout),
            (Ended::Status(0), "done\n")
        );
    }

    #[test]
    fn endless_output_is_cut_off() {
        let error = shell("exec cat /dev/zero", 60.0).err().unwrap();
        assert_eq!(format!("{error:#}"), "sh: it printed more than 256 MiB");
    }
}
