//! Standard output and error.

use std::env;
use std::io::{self, IsTerminal, Write};

use serde::Serialize;

use crate::cli::{Color, Flags, Format};
use crate::finding::Finding;
use crate::render::{self, Look};

pub struct Console {
    pub json: bool,
    pub out: Look,
    pub err: Look,
}

impl Console {
    pub fn new(flags: &Flags, complete: bool) -> Self {
        let look =
            |is_terminal: bool, size: Option<(terminal_size::Width, terminal_size::Height)>| {
                let muted = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
                    || env::var_os("TERM").is_none_or(|term| term == "dumb");
                let columns = env::var("COLUMNS")
                    .ok()
                    .and_then(|columns| columns.parse().ok())
                    .filter(|columns| *columns > 0);
                Look {
                    color: flags.color == Color::Always
                        || flags.color == Color::Auto && is_terminal && !muted,
                    width: size
                        .map(|(width, _)| width.0)
                        .or(columns)
                        .unwrap_or(80)
                        .max(20),
                    wrap: is_terminal,
                    complete,
                }
            };
        Self {
            json: flags.output == Format::Json,
            out: look(
                io::stdout().is_terminal(),
                terminal_size::terminal_size_of(io::stdout()),
            ),
            err: look(
                io::stderr().is_terminal(),
                terminal_size::terminal_size_of(io::stderr()),
            ),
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

    pub fn print_json<T: Serialize>(&self, document: impl FnOnce() -> T) {
        if self.json {
            let mut stdout = io::BufWriter::new(io::stdout().lock());
            let _ = serde_json::to_writer(&mut stdout, &document());
            let _ = stdout.write_all(b"\n").and_then(|()| stdout.flush());
        }
    }
}

pub fn write_out(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush());
}
