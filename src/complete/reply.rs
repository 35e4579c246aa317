//! The offers, in the form that each script reads: `files` or `words`, then one offer a line.

use super::{Offer, Offers};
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
    let list: Vec<&Offer> = offers
        .list
        .iter()
        .filter(|offer| plain(&offer.text) == offer.text)
        .collect();
    let (head, typed) = word.split_at(word.len() - offers.typed);
    // A shell puts the common start of several offers in place of what was typed, which must not shorten it.
    let differ_in_case = list
        .iter()
        .any(|offer| offer.text[..typed.len()] != list[0].text[..typed.len()]);
    let whole = |offer: &Offer| {
        if differ_in_case {
            format!("{word}{}", &offer.text[typed.len()..])
        } else {
            format!("{head}{}", offer.text)
        }
    };
    let unquoted_tail = shell::split(&format!("{}{tail}", String::from_iter(open_quote)))
        .last()
        .and_then(|mut split| split.words.pop());
    let kept = word
        .len()
        .saturating_sub(unquoted_tail.unwrap_or_default().len());
    let line = |offer: &&Offer| match shell {
        "bash-list" if list.len() > 1 => format!("{}\n", offer.text),
        "bash" | "bash-list" => {
            escaped(whole(offer).get(kept..).unwrap_or_default(), open_quote) + "\n"
        }
        "zsh" => format!(
            "{}\t{}\t{}\n",
            plain(&whole(offer)),
            offer.text,
            plain(&offer.about)
        ),
        _ => format!("{}\t{}\n", plain(&whole(offer)), plain(&offer.about)),
    };
    format!(
        "{}\n{}",
        if offers.files { "files" } else { "words" },
        list.iter().map(line).collect::<String>()
    )
}

/// bash inserts an offer as it is.
fn escaped(text: &str, open_quote: Option<char>) -> String {
    let escape = |c: char| match (open_quote, c) {
        (Some('\''), '\'') => r"'\''".to_owned(),
        (Some('"'), '!') => r#""\!""#.to_owned(),
        (Some('"'), '$' | '`' | '"' | '\\') => format!("\\{c}"),
        (None, c) if c.is_ascii() && !c.is_ascii_alphanumeric() && !"=,:/._-+@%".contains(c) => {
            format!("\\{c}")
        }
        _ => c.to_string(),
    };
    plain(text).chars().map(escape).collect()
}
