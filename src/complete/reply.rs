//! The offers, in the form that each script reads: `files` or `words`, then one offer a line.

use super::offer::{Offer, Offers};
use crate::input::shell;
use crate::text::plain;

/// `word` is the word under the cursor, without its quotes. `tail` is the part that bash replaces, as typed.
pub fn to(
    shell: &str,
    offers: &Offers,
    word: &str,
    open_quote: Option<char>,
    tail: &str,
) -> String {
    let list = Vec::from_iter(showable(offers));
    let (head, typed) = word.split_at(word.len() - offers.typed);
    // A shell puts the common start of several offers in place of what was typed, which must not shorten it.
    let differ_in_case = list
        .iter()
        .any(|offer| offer.text[..typed.len()] != list[0].text[..typed.len()]);
    let kept_by_bash = word.len().saturating_sub(unquoted(tail, open_quote).len());
    let mut reply = String::from(if offers.files { "files\n" } else { "words\n" });
    for Offer { text, about } in &list {
        let whole = if differ_in_case {
            format!("{word}{}", &text[typed.len()..])
        } else {
            format!("{head}{text}")
        };
        reply += &match shell {
            "bash-list" if list.len() > 1 => text.clone(),
            "bash" | "bash-list" => {
                escaped(whole.get(kept_by_bash..).unwrap_or_default(), open_quote)
            }
            "zsh" => format!("{}\t{text}\t{}", plain(&whole), plain(about)),
            _ => format!("{}\t{}", plain(&whole), plain(about)),
        };
        reply.push('\n');
    }
    reply
}

/// Leaves out the names that could drive a terminal.
pub fn showable(offers: &Offers) -> impl Iterator<Item = &Offer> {
    offers
        .list
        .iter()
        .filter(|offer| plain(&offer.text) == offer.text)
}

fn unquoted(tail: &str, open_quote: Option<char>) -> String {
    let text: String = open_quote.into_iter().chain(tail.chars()).collect();
    shell::split(&text)
        .last()
        .and_then(|mut split| split.words.pop())
        .unwrap_or_default()
}

/// bash and our own prompt insert an offer as it is.
pub fn escaped(text: &str, open_quote: Option<char>) -> String {
    plain(text)
        .chars()
        .map(|c| match (open_quote, c) {
            (Some('\''), '\'') => r"'\''".to_owned(),
            (Some('"'), '!') => r#""\!""#.to_owned(),
            (Some('"'), '$' | '`' | '"' | '\\') => format!("\\{c}"),
            (None, c)
                if c.is_ascii() && !c.is_ascii_alphanumeric() && !"=,:/._-+@%".contains(c) =>
            {
                format!("\\{c}")
            }
            _ => c.to_string(),
        })
        .collect()
}
