//! Turns the line that a completion script gives into the reply that the script reads.

use super::offer::Names;
use super::{cache, offers, reply};
use crate::cli::config::Config;
use crate::input::shell;
use crate::journal::Journal;
use crate::slurm::NameList;
use crate::text::shell_line;

/// The hidden verb that the scripts call: `__complete SHELL LINE [WORD]`.
pub const VERB: &str = "__complete";

impl Names for Config {
    fn of_site(&self, list: NameList) -> Vec<String> {
        cache::names(self, list)
    }

    fn of_journal(&self) -> Vec<(String, String)> {
        let entries = self
            .journal_folder()
            .map(|folder| Journal::new(folder, self.timeout).recent())
            .unwrap_or_default();
        entries
            .iter()
            .take(30)
            .map(|entry| {
                (
                    entry.id.to_string(),
                    shell_line(&entry.intent.command)
                        .chars()
                        .take(100)
                        .collect(),
                )
            })
            .collect()
    }
}

pub fn answer(arguments: &[String], config: &Config) -> String {
    let [shell_name, line, rest @ ..] = arguments else {
        return String::new();
    };
    let (before, word, open_quote) = shell::up_to_cursor(line);
    let offers = offers::after(before.get(1..).unwrap_or_default(), &word, config);
    reply::to(
        shell_name,
        &offers,
        &word,
        open_quote,
        rest.first().map_or("", String::as_str),
    )
}
