//! Tab at our own prompt.

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::{Context, Helper, highlight::Highlighter, hint::Hinter, validate::Validator};

use super::{offers, reply};
use crate::cli::config::Config;
use crate::input::keywords::{VERBS, Verb};
use crate::input::{after_program, shell};
use crate::text::starts_with_ignoring_case;

pub struct PromptHelper(pub Config);

impl Completer for PromptHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        let (before, word, open_quote) = shell::up_to_cursor(typed);
        let before = after_program(&before).unwrap_or(&before);
        let offers = offers::after(before, &word, &self.0);
        if offers.files && offers.list.is_empty() {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let mut texts = Vec::from_iter(reply::showable(&offers).map(|it| it.text.as_str()));
        if before.is_empty() {
            let own = VERBS
                .iter()
                .filter(|it| matches!(it.meaning, Verb::Switch(_) | Verb::Exit));
            texts.extend(
                own.map(|it| it.name)
                    .filter(|name| starts_with_ignoring_case(name, &word)),
            );
        }
        let start = &word[word.len() - offers.typed..];
        // Where a quote or a backslash stands in what is typed, that part stays as it is.
        let kept = if typed.ends_with(start) && texts.len() == 1 {
            0
        } else {
            start.len()
        };
        let pairs = texts.iter().map(|text| {
            let ends_word = texts.len() == 1 && open_quote.is_none() && !text.ends_with('=');
            let is_list_item = word.contains('=');
            let blank = if ends_word && !is_list_item { " " } else { "" };
            Pair {
                display: (*text).to_owned(),
                replacement: reply::escaped(&text[kept..], open_quote) + blank,
            }
        });
        Ok((cursor - (start.len() - kept), pairs.collect()))
    }
}

impl Hinter for PromptHelper {
    type Hint = String;
}

impl Highlighter for PromptHelper {}
impl Validator for PromptHelper {}
impl Helper for PromptHelper {}
