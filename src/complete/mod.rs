//! The engine behind the three completion scripts. It is given the line up to the cursor.

mod cache;
mod offers;
mod reply;

use crate::config::Config;
use crate::input::shell;
use crate::journal::Journal;
use crate::slurm::NameList;
use crate::text::shell_line;

/// The hidden verb that the scripts call: `__complete SHELL LINE [WORD]`.
pub const VERB: &str = "__complete";

pub const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("../../completions/safe-sacctmgr.bash")),
    ("zsh", include_str!("../../completions/_safe-sacctmgr")),
    ("fish", include_str!("../../completions/safe-sacctmgr.fish")),
];

/// One way to go on.
#[derive(Debug)]
struct Offer {
    text: String,
    about: String,
}

/// What may take the place of the last `typed` bytes of the word.
#[derive(Debug, Default)]
struct Offers {
    typed: usize,
    list: Vec<Offer>,
    files: bool,
}

/// The names that are not in our tables.
trait Names {
    fn of_site(&self, list: NameList) -> Vec<String>;
    /// Each id with its command, latest first.
    fn of_journal(&self) -> Vec<(String, String)>;
}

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
            .rev()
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
    let mut split = shell::split(line).last().unwrap_or_default();
    let word = if split.open_word {
        split.words.pop().unwrap_or_default()
    } else {
        String::new()
    };
    let offers = offers::after(split.words.get(1..).unwrap_or_default(), &word, config);
    reply::to(
        shell_name,
        &offers,
        &word,
        split.open_quote,
        rest.first().map_or("", String::as_str),
    )
}
