use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::text::plain;

/// How one stream is to look.
#[derive(Clone, Copy)]
pub struct Appearance {
    pub color: bool,
    pub width: u16,
    /// Whether prose is folded. A log keeps each message on one line, for grep.
    pub wrap: bool,
    /// Whether long lists are shown whole.
    pub complete: bool,
}

const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

impl Appearance {
    pub(super) fn paint(self, style: Style, text: &str) -> String {
        if self.color {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }

    /// Prints one line, which is folded only on a terminal.
    pub(super) fn line(self, first: &str, text: &str) -> String {
        if self.wrap {
            self.fold(first, text)
        } else {
            format!("{first}{}\n", plain(text))
        }
    }

    /// Folds text at blanks, and never inside a name or a number.
    pub(super) fn fold(self, first: &str, text: &str) -> String {
        self.fold_with(2, first, text)
    }

    /// Prints one line. A terminal gets its rest indented so far that it does not look like the next level.
    pub(super) fn tree_row(self, depth: usize, text: &str) -> String {
        let first = "  ".repeat(depth);
        if self.wrap {
            self.fold_with(6, &first, text)
        } else {
            self.line(&first, text)
        }
    }

    fn fold_with(self, indent: usize, first: &str, text: &str) -> String {
        let hanging = " ".repeat(first.len() - first.trim_start().len() + indent);
        let options = textwrap::Options::new(self.width.into())
            .initial_indent(first)
            .subsequent_indent(&hanging)
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let text = plain(text);
        let word = text.split(' ').next().unwrap_or_default();
        let is_tight = display_width(first) + display_width(word) > self.width.into();
        // textwrap keeps a word on the first line, however long that gets.
        let start = if is_tight && !first.trim().is_empty() {
            "\n"
        } else {
            ""
        };
        textwrap::fill(&format!("{start}{text}"), options) + "\n"
    }

    pub(super) fn heading(self, text: &str) -> String {
        self.paint(BOLD, self.line("", text).trim_end()) + "\n"
    }

    pub fn at_most(self, usual: usize) -> usize {
        if self.complete { usize::MAX } else { usual }
    }

    /// Prints one line for each item, up to the usual number.
    pub(super) fn lines<S: AsRef<str>>(self, title: &str, items: &[S], usual: usize) -> String {
        let shown = items.iter().take(self.at_most(usual));
        let text: String = shown.map(|item| self.line(title, item.as_ref())).collect();
        text + &self.left_out(items.len(), usual)
    }

    /// The line that stands for what `at_most` left out.
    pub(super) fn left_out(self, total: usize, usual: usize) -> String {
        match total.saturating_sub(self.at_most(usual)) {
            0 => String::new(),
            more => self.line("  ", &format!("and {more} more; -v lists all")),
        }
    }
}
