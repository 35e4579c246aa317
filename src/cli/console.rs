use std::env;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

use std::time::Duration;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use indicatif::ProgressBar;
use serde::Serialize;

use super::flags::{Color, Flags, Format};
use super::watch::watched;
use crate::finding::{Code, Finding, Severity};
use crate::outcome::{ATTENTION, Outcome, Report};
use crate::render::{self, Appearance};

const BEFORE_SPINNER: Duration = Duration::from_secs(2);

pub struct Console {
    pub json: bool,
    pub out: Appearance,
    pub err: Appearance,
    /// The first error on stdout. It is kept for the end, since it must not stop a change halfway.
    lost: OnceLock<io::Error>,
}

impl Console {
    pub fn new(flags: &Flags, complete: bool) -> Self {
        Self {
            json: flags.output == Format::Json,
            out: look(&io::stdout(), flags.color, complete),
            err: look(&io::stderr(), flags.color, complete),
            lost: OnceLock::new(),
        }
    }

    pub fn print(&self, text: &str) {
        if !self.json {
            self.write_out(|stdout| stdout.write_all(text.as_bytes()));
        }
    }

    pub fn say(&self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Work on a whole site can take a while. On a terminal, a spinner then says so until it ends.
    pub fn during<T>(&self, what: impl Display + Sync, work: impl FnOnce() -> T) -> T {
        if !io::stderr().is_terminal() {
            return work();
        }
        watched(work, |work| {
            let spinner = ProgressBar::new_spinner();
            let mut pause = BEFORE_SPINNER;
            while work.outlasts(pause) {
                spinner.set_message(format!("{what}, {} s", spinner.elapsed().as_secs()));
                spinner.tick();
                pause = Duration::from_millis(200);
            }
            if pause != BEFORE_SPINNER {
                spinner.finish_and_clear();
            }
        })
    }

    pub fn report(&self, findings: &[Finding]) {
        self.say(&(render::findings(findings, self.err) + &render::pointer(findings, self.err)));
    }

    /// Prints the last output of a change, or of any command that fails.
    pub fn conclude(&self, report: &Report, with_outcome: bool) {
        self.tell(report, with_outcome);
        self.print_json(|| render::json::change(report));
    }

    /// Prints the findings and the outcome as text, without the JSON.
    pub fn tell(&self, report: &Report, with_outcome: bool) {
        let mut findings = report.conclusion.findings.clone();
        let is_quiet = !with_outcome && report.conclusion.outcome.is_success();
        findings.retain(|it| !is_quiet || it.severity > Severity::Note);
        self.report(&findings);
        if with_outcome && report.conclusion.outcome.is_success() {
            self.print(&render::outcome(report, self.out));
        } else if with_outcome {
            self.say(&render::outcome(report, self.err));
        }
    }

    pub fn print_json<T: Serialize>(&self, document: impl FnOnce() -> T) {
        if self.json {
            self.write_out(|stdout| {
                serde_json::to_writer(&mut *stdout, &document())?;
                stdout.write_all(b"\n")
            });
        }
    }

    fn write_out(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut stdout = io::BufWriter::new(io::stdout().lock());
        // A reader that has gone did not want the rest.
        if let Err(error) = write(&mut stdout).and_then(|()| stdout.flush())
            && error.kind() != ErrorKind::BrokenPipe
        {
            let _ = self.lost.set(error);
        }
    }

    pub fn has_lost_output(&self) -> bool {
        self.lost.get().is_some()
    }

    /// Tells of output that was lost. The status then cannot be one that vouches for the output.
    pub fn close(self, status: u8) -> u8 {
        let Some(error) = self.lost.get() else {
            return status;
        };
        let finding = Finding::new(
            Code::SYSTEM_FAILURE,
            format!("cannot write to stdout: {error}"),
        )
        .help("check where it goes; history lists what was changed");
        self.report(&[finding]);
        match status {
            0 | ATTENTION => Outcome::Failed.status(false),
            other => other,
        }
    }
}

fn look(stream: &(impl RawStream + AsFd), color: Color, complete: bool) -> Appearance {
    let width = terminal_size::terminal_size_of(stream)
        .map(|(width, _)| width.0)
        .or_else(|| env::var("COLUMNS").ok()?.parse().ok())
        .filter(|width| *width > 0);
    Appearance {
        color: match color {
            Color::Always => true,
            Color::Never => false,
            Color::Auto => AutoStream::choice(stream) != ColorChoice::Never,
        },
        width: width.unwrap_or(80).max(20),
        wrap: anstream::stream::IsTerminal::is_terminal(stream),
        complete,
    }
}
