//! One child process with a deadline.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, getpgid, kill_process_group};

/// About fifty times a site of 50,000 associations.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// How often to look whether a child has ended and left its pipes to a daemon.
const GLANCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    Status(i32),
    Signal(i32),
    TimedOut(Duration),
}

pub struct Output {
    pub ended: Ended,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(mut command: Command, timeout: Duration) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let mut buffers = [Vec::new(), Vec::new()];
    let ended = collect(&mut child, &mut buffers, timeout);
    if !matches!(ended, Ok(Ended::Status(_) | Ended::Signal(_))) {
        stop(&mut child);
    }
    let [stdout, stderr] = buffers.map(|bytes| {
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    });
    Ok(Output {
        ended: ended.with_context(|| program)?,
        stdout,
        stderr,
    })
}

fn collect(child: &mut Child, buffers: &mut [Vec<u8>; 2], timeout: Duration) -> Result<Ended> {
    let started = Instant::now();
    let mut pipes = [
        child.stdout.take().map(OwnedFd::from),
        child.stderr.take().map(OwnedFd::from),
    ]
    .map(|pipe| pipe.map(File::from));
    let mut chunk = vec![0; 1 << 16];
    let mut pause = Duration::from_micros(50);
    loop {
        let Some(left) = timeout.checked_sub(started.elapsed()) else {
            return Ok(Ended::TimedOut(timeout));
        };
        let open: Vec<usize> = (0..2).filter(|at| pipes[*at].is_some()).collect();
        let mut fds: Vec<PollFd> = pipes
            .iter()
            .flatten()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        if open.is_empty() {
            pause = GLANCE.min(pause * 2);
        }
        let wait = Timespec::try_from(left.min(if open.is_empty() { pause } else { GLANCE }))?;
        match poll(&mut fds, Some(&wait)) {
            Err(rustix::io::Errno::INTR) => continue,
            result => result?,
        };
        let ready: Vec<usize> = open
            .into_iter()
            .zip(&fds)
            .filter(|(_, fd)| !fd.revents().is_empty())
            .map(|(at, _)| at)
            .collect();
        if ready.is_empty()
            && let Some(status) = child.try_wait()?
            // It may have written between the poll and its end.
            && poll(&mut fds, Some(&Timespec::default())) == Ok(0)
        {
            return Ok(status.code().map_or_else(
                || Ended::Signal(status.signal().unwrap_or(0)),
                Ended::Status,
            ));
        }
        for at in ready {
            match pipes[at]
                .as_mut()
                .map_or(Ok(0), |pipe| pipe.read(&mut chunk))
            {
                Ok(0) => pipes[at] = None,
                Ok(count) => buffers[at].extend_from_slice(&chunk[..count]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
            if buffers[at].len() > MAX_OUTPUT_BYTES {
                bail!("it printed more than {} MiB", MAX_OUTPUT_BYTES >> 20);
            }
        }
    }
}

/// A wrapper script's own children go too, where it leads a process group.
fn stop(child: &mut Child) {
    let pid = Pid::from_child(child);
    if getpgid(Some(pid)) == Ok(pid) {
        let _ = kill_process_group(pid, Signal::KILL);
    }
    let _ = child.kill();
    let _ = child.wait();
}
