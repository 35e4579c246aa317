//! The question that asks a person to apply a change.

use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsRawFd, RawFd};

use dialoguer::Input;
use dialoguer::console::Term;
use dialoguer::theme::Theme;
use rustix::termios::{QueueSelector, tcflush};

use crate::finding::Code;

use crate::text::plain;

fn terminal() -> io::Result<File> {
    File::open("/dev/tty")
}

/// A batch on stdin leaves the terminal free to answer. A piped `y` is no answer.
pub fn is_possible(batch_is_on_stdin: bool) -> bool {
    io::stderr().is_terminal()
        && (io::stdin().is_terminal() || batch_is_on_stdin && terminal().is_ok())
}

/// To accept a danger, a person types its code in place of `y`.
pub fn ask(dangers: &[Code]) -> bool {
    if !io::stdin().is_terminal()
        && !terminal().is_ok_and(|terminal| rustix::stdio::dup2_stdin(terminal).is_ok())
    {
        return false;
    }
    if dangers.is_empty() {
        return matches!(answer("Apply? [y/N]").as_str(), "y" | "yes");
    }
    dangers.iter().all(|code| {
        answer(&format!(
            "To accept this danger and apply, type {}:",
            code.name
        )) == code.name
    })
}

/// Reads a whole line, since dialoguer's `Confirm` takes any `y` in pasted text for a yes.
fn answer(question: &str) -> String {
    // What was typed before the diff was there is no answer to it.
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    let term = Term::read_write_pair(io::stdin(), EndAtCtrlD(io::stderr()));
    let line = Input::<String>::with_theme(&Bare)
        .with_prompt(question)
        .allow_empty(true)
        .interact_on(&term);
    if line.is_err() {
        let _ = term.write_line("");
    }
    line.unwrap_or_default().trim().to_lowercase()
}

/// dialoguer takes Ctrl-D for a letter. Refusing to echo it ends the question.
#[derive(Debug)]
struct EndAtCtrlD(io::Stderr);

impl Write for EndAtCtrlD {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes == b"\x04" {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl AsRawFd for EndAtCtrlD {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Prints the question and a blank, without the colon that dialoguer adds.
struct Bare;

impl Theme for Bare {
    fn format_input_prompt(
        &self,
        f: &mut dyn fmt::Write,
        prompt: &str,
        _default: Option<&str>,
    ) -> fmt::Result {
        write!(f, "{prompt} ")
    }

    fn format_input_prompt_selection(
        &self,
        f: &mut dyn fmt::Write,
        prompt: &str,
        answer: &str,
    ) -> fmt::Result {
        write!(f, "{prompt} {}", plain(answer))
    }
}
