//! One child process, with a deadline. It never gets our stdin.
//!
//! The standard library starts it without a fork, which would copy our page tables each time.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, ensure};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, read, retry_on_intr};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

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
    process: process::Child,
    stdin: Option<PipeWriter>,
    stdout: Stream,
    stderr: Stream,
}

/// What the child has printed so far on one pipe, which is gone after its end.
struct Stream {
    pipe: Option<OwnedFd>,
    bytes: Vec<u8>,
}

impl Stream {
    fn of(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self {
            pipe: pipe.map(Into::into),
            bytes: Vec::new(),
        }
    }

    fn read_some(&mut self) -> Result<()> {
        let Some(pipe) = &self.pipe else {
            return Ok(());
        };
        self.bytes.reserve(1 << 16);
        if retry_on_intr(|| read(pipe, spare_capacity(&mut self.bytes)))? == 0 {
            self.pipe = None;
        }
        ensure!(
            self.bytes.len() < MAX_OUTPUT_BYTES,
            "it printed more than {} MiB",
            MAX_OUTPUT_BYTES >> 20
        );
        Ok(())
    }
}

impl Child {
    pub fn start(program: &str, command: Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        Self::reading(program, command, reader.into(), writer)
    }

    /// Starts a child whose stdin never ends, even if we are killed: it holds the writing end too.
    pub fn with_endless_stdin(program: &str, command: Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let path = format!("/proc/self/fd/{}", reader.as_raw_fd());
        let both_ends = File::options()
            .read(true)
            .write(true)
            .open(&path)
            .with_context(|| format!("cannot open {path}"))?;
        Self::reading(program, command, both_ends.into(), writer)
    }

    fn reading(
        program: &str,
        mut command: Command,
        stdin: Stdio,
        writer: PipeWriter,
    ) -> Result<Self> {
        command
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = Self::spawn(program, command)?;
        child.stdin = Some(writer);
        Ok(child)
    }

    /// The command is used up, since it holds the child's ends of the pipes.
    fn spawn(program: &str, mut command: Command) -> Result<Self> {
        let mut process = (command.spawn()).with_context(|| format!("cannot run {program}"))?;
        Ok(Self {
            program: program.to_owned(),
            stdin: None,
            stdout: Stream::of(process.stdout.take()),
            stderr: Stream::of(process.stderr.take()),
            process,
        })
    }

    /// `input` must fit into a pipe.
    pub fn tell(&mut self, input: &str) {
        // The child may have ended without reading, and then its status says why.
        drop((self.stdin.as_mut()).map(|it| it.write_all(input.as_bytes())));
    }

    /// Reads what the child prints next. Gives `false` if it has printed nothing by then, and closed no pipe.
    fn listen(&mut self, until: Instant) -> Result<bool> {
        let mut open = Vec::from_iter([&mut self.stdout, &mut self.stderr]);
        open.retain(|it| it.pipe.is_some());
        let pipes = open.iter().flat_map(|it| &it.pipe);
        let mut polled = Vec::from_iter(pipes.map(|it| PollFd::new(it, PollFlags::IN)));
        // A signal ends the wait early, and must not cut a write short.
        retry_on_intr(|| {
            let left = until.saturating_duration_since(Instant::now());
            poll(&mut polled, left.try_into().ok().as_ref())
        })?;
        let ready = Vec::from_iter(polled.iter().map(|it| !it.revents().is_empty()));
        for (stream, _) in open.into_iter().zip(&ready).filter(|it| *it.1) {
            stream.read_some().with_context(|| self.program.clone())?;
        }
        Ok(ready.contains(&true))
    }

    fn has_open_pipe(&self) -> bool {
        self.stdout.pipe.is_some() || self.stderr.pipe.is_some()
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    /// Reads on until the child has printed `prompt` once more and waits. Gives `false` if it ends
    /// first, or if the deadline passes.
    pub fn await_prompt(&mut self, prompt: &str, deadline: Instant) -> bool {
        let start = self.stdout.bytes.len();
        while self.stdout.pipe.is_some() && self.stderr.pipe.is_some() {
            // What the child wrote to stderr before the prompt may not have been read yet.
            let has_prompt = self.stdout.bytes[start..].ends_with(prompt.as_bytes());
            let now = Instant::now();
            let until = if has_prompt {
                now
            } else {
                deadline.min(now + POLL_INTERVAL)
            };
            match self.listen(until) {
                Ok(false) if has_prompt || now >= deadline || self.has_ended() => {
                    return has_prompt;
                }
                Ok(_) => {}
                Err(_) => break,
            }
        }
        false
    }

    pub fn has_unread_input(&self) -> bool {
        (self.stdin.iter()).any(|pipe| ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.stdout.bytes).into_owned()
    }

    /// Takes what the child has printed so far. The child runs on.
    pub fn take_output(&mut self) -> Output {
        let [stdout, stderr] =
            [&mut self.stdout, &mut self.stderr].map(|it| mem::take(&mut it.bytes));
        Output::new(Ended::Status(0), &stdout, &stderr)
    }

    pub fn kill(&mut self) {
        if !self.has_ended() {
            // A wrapper script's own children go too, where it leads a process group.
            let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
            let _ = self.process.kill();
        }
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn finish(mut self, input: &str, timeout: Duration) -> Result<Output> {
        self.tell(input);
        self.close_stdin();
        let deadline = Instant::now() + timeout;
        while self.has_open_pipe() {
            // This is asked first, so that what the child wrote just before its end is still read.
            let (had_ended, now) = (self.has_ended(), Instant::now());
            let has_printed = self.listen(deadline.min(now + POLL_INTERVAL))?;
            if had_ended && !has_printed {
                break;
            }
            if !had_ended && now >= deadline {
                return Ok(self.output(Ended::TimedOut(timeout)));
            }
        }
        self.wait(deadline, timeout)
    }

    /// Gives each line of stdout to `take` as it comes, so that a long answer is never in memory at once. The time
    /// counts anew whenever the child prints something.
    pub fn each_line(
        mut self,
        timeout: Duration,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<Output> {
        self.close_stdin();
        while self.has_open_pipe() {
            let start = self.stdout.bytes.len();
            if !self.listen(Instant::now() + timeout)? {
                return Ok(self.output(Ended::TimedOut(timeout)));
            }
            let bytes = &mut self.stdout.bytes;
            let last_end = bytes[start..].iter().rposition(|it| *it == b'\n');
            let whole = last_end.map_or(0, |at| start + at + 1);
            String::from_utf8_lossy(&bytes[..whole])
                .lines()
                .try_for_each(&mut take)?;
            bytes.drain(..whole);
        }
        self.wait(Instant::now() + timeout, timeout)
    }

    /// A child that has closed its pipes is about to end, so the first pauses are short.
    fn wait(&mut self, deadline: Instant, timeout: Duration) -> Result<Output> {
        let mut pause = Duration::from_micros(20);
        while !self.has_ended() && Instant::now() < deadline {
            thread::sleep(pause);
            pause = POLL_INTERVAL.min(pause * 2);
        }
        let status = self
            .process
            .try_wait()
            .with_context(|| self.program.clone())?;
        Ok(self.output(match status {
            None => Ended::TimedOut(timeout),
            Some(status) => match status.code() {
                Some(code) => Ended::Status(code.unsigned_abs()),
                None => Ended::Signal(status.signal().unwrap_or(0)),
            },
        }))
    }

    fn output(&self, ended: Ended) -> Output {
        Output::new(ended, &self.stdout.bytes, &self.stderr.bytes)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        drop(self.process.wait());
    }
}

/// Returns the first paragraph that a program prints, or `None` if it fails or prints no whole paragraph. On a terminal
/// it prints each line at once, so we need not wait for what it does afterwards.
pub fn first_paragraph(
    program: &str,
    mut command: Command,
    timeout: Duration,
) -> Result<Option<String>> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let Ok(screen) = openpt(flags) else {
        return Ok(None);
    };
    let Ok(terminal) = unlockpt(&screen).and_then(|()| ioctl_tiocgptpeer(&screen, flags)) else {
        return Ok(None);
    };
    command
        .stdin(Stdio::null())
        .stdout(terminal)
        .stderr(Stdio::null());
    let mut child = Child::spawn(program, command)?;
    child.stdout = Stream::of(Some(screen));
    let deadline = Instant::now() + timeout;
    // A terminal gives an error when the child has closed it.
    while child.has_open_pipe()
        && let Ok(has_printed) = child.listen(deadline)
    {
        ensure!(
            has_printed && Instant::now() < deadline,
            "no answer within {} s",
            timeout.as_secs_f32()
        );
        if let Some((paragraph, _)) = child.printed().replace('\r', "").split_once("\n\n") {
            return Ok(Some(paragraph.to_owned()));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, seconds: f32) -> Result<Output> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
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
    fn lines_come_whole_however_they_are_written() {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            "printf 'a\\nb'; sleep 0.05; seq 50000; printf rest; exit 3",
        ]);
        let mut lines = Vec::new();
        let child = Child::start("sh", command).unwrap();
        let take = |line: &str| {
            lines.push(line.to_owned());
            Ok(())
        };
        let output = child.each_line(Duration::from_secs(60), take).unwrap();
        assert_eq!((output.ended, &*output.stdout), (Ended::Status(3), "rest"));
        assert_eq!(lines[..2], ["a", "b1"]);
        assert_eq!(
            lines[2..],
            Vec::from_iter((2..=50000).map(|it| it.to_string()))
        );
    }

    #[test]
    fn the_first_paragraph_does_not_wait_for_the_rest() {
        let first = |script: &str, seconds: f32| {
            let mut command = Command::new("sh");
            command.args(["-c", script]);
            first_paragraph("sh", command, Duration::from_secs_f32(seconds))
        };
        let whole = first("echo a; echo b; echo; exec sleep 600", 60.0);
        assert_eq!(whole.unwrap().as_deref(), Some("a\nb"));
        assert_eq!(first("echo a; exit 1", 60.0).unwrap(), None);
        let late = first("echo a; exec sleep 600", 0.25).unwrap_err();
        assert_eq!(late.to_string(), "no answer within 0.25 s");
    }

    #[test]
    fn endless_output_is_cut_off() {
        let error = shell("exec cat /dev/zero", 60.0).err().unwrap();
        assert_eq!(format!("{error:#}"), "sh: it printed more than 256 MiB");
    }
}
