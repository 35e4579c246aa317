//! Standard output and error.

use std::env;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::flags::{Color, Flags, Format};
use crate::finding::Finding;
use crate::outcome::Report;
use crate::render::{self, Look};

pub struct Console {
    pub json: bool,
    pub out: Look,
    pub err: Look,
}

impl Console {
    pub fn new(flags: &Flags, complete: bool) -> Self {
        Self {
            json: flags.output == Format::Json,
            out: look(&io::stdout(), flags.color, complete),
            err: look(&io::stderr(), flags.color, complete),
        }
    }

    /// A reader that has gone must not stop a change halfway, so errors are dropped.
    pub fn print(&self, text: &str) {
        if !self.json {
            write_out(text);
        }
    }

    pub fn say(&self, text: &str) {
        let _ = io::stderr().write_all(text.as_bytes());
    }

    pub fn report(&self, findings: &[Finding]) {
        self.say(&render::findings(findings, self.err));
    }

    /// The last output of a change, or of any command that fails.
    pub fn conclude(&self, report: &Report, with_outcome: bool) {
        self.report(&report.conclusion.findings);
        if with_outcome && report.conclusion.outcome.is_success() {
            self.print(&render::outcome(report, self.out));
        } else if with_outcome {
            self.say(&render::outcome(report, self.err));
        }
        self.print_json(|| render::json::change(report));
    }

    pub fn print_json<T: Serialize>(&self, document: impl FnOnce() -> T) {
        if self.json {
            let mut stdout = io::BufWriter::new(io::stdout().lock());
            let _ = serde_json::to_writer(&mut stdout, &document());
            let _ = stdout.write_all(b"\n").and_then(|()| stdout.flush());
        }
    }
}

fn look(stream: &(impl RawStream + AsFd), color: Color, complete: bool) -> Look {
    let width = terminal_size::terminal_size_of(stream)
        .map(|(width, _)| width.0)
        .or_else(|| env::var("COLUMNS").ok()?.parse().ok())
        .filter(|width| *width > 0);
    Look {
        color: match color {
            Color::Always => true,
            Color::Never => false,
            Color::Auto => AutoStream::choice(stream) != ColorChoice::Never,
        },
        width: width.unwrap_or(80).max(20),
        wrap: stream.is_terminal(),
        complete,
    }
}

pub fn write_out(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush());
}
