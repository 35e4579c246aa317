//! One child process, with a deadline. It never gets our stdin.

use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read, Write};
use std::mem;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::ioctl_fionread;
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use subprocess::{Exec, Job, JobExt, Redirection};

/// This is about fifty times the output for a site of 50,000 associations.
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
    pub fn new(ended: Ended, stdout: &[u8], stderr: &[u8]) -> Self {
        Self {
            ended,
            stdout: String::from_utf8_lossy(stdout).into_owned(),
            stderr: String::from_utf8_lossy(stderr).into_owned(),
        }
    }

    /// Why the program failed, in one line.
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

/// Joins the first three lines and the last two, since the cause comes first or last.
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
    /// The child's stdout so far.
    heard: Vec<u8>,
    /// The child's stderr so far.
    complaints: Vec<u8>,
}

impl Child {
    pub fn start(program: &str, command: Exec) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut child = Self::reading(program, command, OwnedFd::from(reader).into())?;
        child.stdin = Some(writer);
        Ok(child)
    }

    /// Starts a child whose stdin never ends, even if we are killed: it holds the writing end too.
    pub fn with_endless_stdin(program: &str, command: Exec) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
        let both_ends = File::options()
            .read(true)
            .write(true)
            .open(&path)
            .with_context(|| format!("cannot open {path}"))?;
        let mut child = Self::reading(program, command, both_ends)?;
        child.stdin = Some(writer);
        Ok(child)
    }

    fn reading(program: &str, command: Exec, stdin: File) -> Result<Self> {
        let job = command
            .stdin(stdin)
            .stdout(Redirection::Pipe)
            .stderr(Redirection::Pipe)
            .start()
            .with_context(|| format!("cannot run {program}"))?;
        Ok(Self::of(program, job))
    }

    fn of(program: &str, job: Job) -> Self {
        Self {
            program: program.to_owned(),
            job,
            stdin: None,
            heard: Vec::new(),
            complaints: Vec::new(),
        }
    }

    /// `input` must fit into a pipe.
    pub fn tell(&mut self, input: &str) {
        // The child may have ended without reading, and then its status says why.
        drop((self.stdin.as_mut()).map(|it| it.write_all(input.as_bytes())));
    }

    /// Reads on until the child has printed `prompt` once more and waits. Gives `false` if it ends
    /// first, or if the deadline passes.
    pub fn await_prompt(&mut self, prompt: &str, deadline: Instant) -> bool {
        let (Some(stdout), Some(stderr)) = (&self.job.stdout, &self.job.stderr) else {
            return false;
        };
        let mut pipes = [stdout, stderr];
        let (start, mut chunk) = (self.heard.len(), [0; 1 << 16]);
        loop {
            // What the child wrote to stderr before the prompt may not have been read yet.
            let has_prompt = self.heard[start..].ends_with(prompt.as_bytes());
            let left = deadline.saturating_duration_since(Instant::now());
            let wait = if has_prompt {
                Duration::ZERO
            } else {
                left.min(POLL_INTERVAL)
            };
            let mut polled = pipes.map(|it| PollFd::from_borrowed_fd(it.as_fd(), PollFlags::IN));
            // A signal ends the wait early, and must not cut a write short.
            let is_silent = poll(&mut polled, wait.try_into().ok().as_ref()).unwrap_or(0) == 0;
            if is_silent && (has_prompt || left.is_zero() || self.job.poll().is_some()) {
                return has_prompt;
            }
            let ready = polled.map(|it| !it.revents().is_empty());
            let buffers = [&mut self.heard, &mut self.complaints];
            for ((pipe, bytes), _) in pipes.iter_mut().zip(buffers).zip(ready).filter(|it| it.1) {
                match pipe.read(&mut chunk) {
                    Ok(length @ 1..) if bytes.len() < MAX_OUTPUT_BYTES => {
                        bytes.extend(&chunk[..length])
                    }
                    _ => return false,
                }
            }
        }
    }

    pub fn has_unread_input(&self) -> bool {
        (self.stdin.iter()).any(|pipe| ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.heard).into_owned()
    }

    /// Takes what the child has printed so far. The child runs on.
    pub fn take_output(&mut self) -> Output {
        Output::new(
            Ended::Status(0),
            &mem::take(&mut self.heard),
            &mem::take(&mut self.complaints),
        )
    }

    pub fn kill(&mut self) {
        if self.job.poll().is_none() {
            // A wrapper script's own children go too, where it leads a process group.
            let _ = self.job.send_signal_group(Signal::KILL.as_raw());
            let _ = self.job.kill();
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn finish(mut self, input: &str, timeout: Duration) -> Result<Output> {
        self.tell(input);
        self.close_stdin();
        let (heard, complaints) = (mem::take(&mut self.heard), mem::take(&mut self.complaints));
        collect(&mut self.job, heard, complaints, timeout).with_context(|| self.program.clone())
    }
    /// Gives each line of stdout to `take` as it comes, so that a long answer is never in memory at once. The time
    /// counts anew whenever the child prints something.
    pub fn each_line(
        mut self,
        timeout: Duration,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<Output> {
        self.close_stdin();
        let mut pipes = self
            .job
            .communicate()?
            .limit_time(timeout)
            .limit_size(1 << 16);
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        loop {
            let before = stdout.len() + stderr.len();
            match pipes.read_to(&mut stdout, &mut stderr) {
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    return Ok(Output::new(Ended::TimedOut(timeout), &[], &stderr));
                }
                read => read?,
            }
            let length = stdout.len() + stderr.len();
            if length == before {
                return Ok(Output::new(
                    ended(&self.job, timeout, timeout)?,
                    &stdout,
                    &stderr,
                ));
            }
            ensure!(
                length < MAX_OUTPUT_BYTES,
                "it printed a line without an end"
            );
            let whole = stdout
                .iter()
                .rposition(|it| *it == b'\n')
                .map_or(0, |at| at + 1);
            String::from_utf8_lossy(&stdout[..whole])
                .lines()
                .try_for_each(&mut take)?;
            stdout.drain(..whole);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Returns the first paragraph that a program prints, or `None` if it fails or prints no whole paragraph. On a terminal
/// it prints each line at once, so we need not wait for what it does afterwards.
pub fn first_paragraph(command: Exec, timeout: Duration) -> Result<Option<String>> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let Ok(mut screen) = openpt(flags).map(File::from) else {
        return Ok(None);
    };
    let Ok(terminal) = unlockpt(&screen).and_then(|()| ioctl_tiocgptpeer(&screen, flags)) else {
        return Ok(None);
    };
    let job = command
        .stdin(Redirection::Null)
        .stdout(File::from(terminal))
        .stderr(Redirection::Null)
        .start()?;
    let _killed_on_return = Child::of("", job);
    let (started, mut heard, mut chunk) = (Instant::now(), Vec::new(), [0; 1 << 14]);
    loop {
        let left = timeout.saturating_sub(started.elapsed());
        let is_ready = poll(
            &mut [PollFd::new(&screen, PollFlags::IN)],
            Some(&left.try_into()?),
        )? > 0;
        ensure!(
            is_ready && !left.is_zero(),
            "no answer within {} s",
            timeout.as_secs_f32()
        );
        let Ok(length @ 1..) = screen.read(&mut chunk) else {
            return Ok(None);
        };
        heard.extend(chunk[..length].iter().filter(|byte| **byte != b'\r'));
        if let Some((paragraph, _)) = String::from_utf8_lossy(&heard).split_once("\n\n") {
            return Ok(Some(paragraph.to_owned()));
        }
    }
}

fn collect(
    job: &mut Job,
    mut stdout: Vec<u8>,
    mut stderr: Vec<u8>,
    timeout: Duration,
) -> Result<Output> {
    let started = Instant::now();
    let mut pipes = job
        .communicate()?
        .limit_time(POLL_INTERVAL.min(timeout))
        .limit_size(MAX_OUTPUT_BYTES);

    loop {
        // This is asked first, so that what the child wrote just before its end is still read.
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
    let ended = ended(job, timeout.saturating_sub(started.elapsed()), timeout)?;
    Ok(Output::new(ended, &stdout, &stderr))
}

/// Waits for the time that is `left` of `timeout`.
fn ended(job: &Job, left: Duration, timeout: Duration) -> Result<Ended> {
    Ok(match job.wait_timeout(left)? {
        None => Ended::TimedOut(timeout),
        Some(status) => match status.code() {
            Some(code) => Ended::Status(code),
            None => Ended::Signal(status.signal().unwrap_or(0)),
        },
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
