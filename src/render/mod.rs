//! Values to text and JSON. No I/O. All text from users and from Slurm passes through `plain` here.

mod diff;
mod findings;
mod grid;
mod history;
pub mod json;
mod limits;
mod outcome;
mod records;

use anstyle::{AnsiColor, Style};

pub use diff::diff;
pub use findings::{audit, findings};
pub use history::{entry, history};
pub use limits::limits;
pub use outcome::outcome;

use crate::model::Limit;
use crate::text::plain;

/// How one stream is to look.
#[derive(Clone, Copy)]
pub struct Look {
    pub color: bool,
    pub width: u16,
    /// Fold prose. A log keeps each message on one line, for grep.
    pub wrap: bool,
    /// Cut no list short.
    pub complete: bool,
}

const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

impl Look {
    fn paint(self, style: Style, text: &str) -> String {
        if self.color {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }

    /// One line, folded only on a terminal.
    fn line(self, first: &str, text: &str) -> String {
        if self.wrap {
            self.fold(first, text)
        } else {
            format!("{first}{}\n", plain(text))
        }
    }

    /// Folded at blanks, never inside a name or a number.
    fn fold(self, first: &str, text: &str) -> String {
        let hanging = " ".repeat(first.len() - first.trim_start().len() + 2);
        let options = textwrap::Options::new(self.width.into())
            .initial_indent(first)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(&plain(text), options) + "\n"
    }

    fn heading(self, text: &str) -> String {
        self.paint(BOLD, self.line("", text).trim_end()) + "\n"
    }

    fn at_most(self, usual: usize) -> usize {
        if self.complete { usize::MAX } else { usual }
    }

    /// The line that stands for what `at_most` left out.
    fn left_out(self, total: usize, usual: usize) -> String {
        match total.saturating_sub(self.at_most(usual)) {
            0 => String::new(),
            more => self.line("  ", &format!("and {more} more; -v lists all")),
        }
    }
}

/// An own value, as the journal and the read-back have it.
fn own_value(limit: &Limit, value: Option<u64>) -> String {
    value.map_or("not set".to_owned(), |value| limit.display(value))
}
