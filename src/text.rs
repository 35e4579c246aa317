//! Users' text, made safe for a terminal and for a shell.

use std::borrow::Cow;
use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub const PROGRAM: &str = "safe-sacctmgr";

/// Whether the character is a control character, or one that reorders or hides text.
pub fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Whether the character parts words in a file. That includes what people cannot tell from a blank: a non-breaking or
/// zero-width space, the byte order mark of an appended file, and the end mark of DOS.
pub fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}' | '\u{1a}')
}

pub fn trimmed(text: &str) -> &str {
    text.trim_matches(is_blank)
}

pub fn starts_with_ignoring_case(text: &str, start: &str) -> bool {
    text.get(..start.len())
        .is_some_and(|head| head.eq_ignore_ascii_case(start))
}

/// Escapes the text into one line that cannot drive a terminal.
pub fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hazard) {
        return Cow::Borrowed(text);
    }
    text.chars()
        .map(|c| {
            if is_hazard(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// Puts the text in quotes for a message, and cuts it if it is long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("'{}...'", &text[..end]),
        None => format!("'{text}'"),
    }
}

/// Quotes the text as one word for a POSIX shell.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "=,:/._-+@%".contains(c))
    {
        return Cow::Borrowed(word);
    }
    if !word.contains(is_hazard) {
        return format!("'{}'", word.replace('\'', r"'\''")).into();
    }
    let mut escaped = String::from("$'");
    for byte in word.bytes() {
        if byte.is_ascii_alphanumeric() || b"=,:/._- ".contains(&byte) {
            escaped.push(char::from(byte));
        } else {
            let _ = write!(escaped, "\\{byte:03o}");
        }
    }
    (escaped + "'").into()
}

pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words
        .into_iter()
        .map(|word| shell_word(word.as_ref()).into_owned())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn our_command<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    format!("{PROGRAM} {}", shell_line(words))
}

/// Prints a time in the local time zone, in a form that can be typed back.
pub fn moment(time: Timestamp) -> String {
    let local = time.to_zoned_datetime(TimeZone::system());
    local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

/// Prints a count with its noun, such as `1 limit` or `2 limits`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 || noun == "QOS" { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// Lists the first items and counts the rest, as in `a, b, c and 7 more`.
pub fn some_of<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(most)
        .map(|item| item.as_ref().to_owned())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Returns the item if there is exactly one.
pub fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    match (items.next(), items.next()) {
        (item, None) => item,
        _ => None,
    }
}

/// Returns the candidate that is nearest to `typed` and at most `slips` edits away, unless two are equally near.
pub fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    slips: usize,
) -> Option<&'a str> {
    let typed = typed.to_ascii_lowercase();
    let mut near: Vec<(usize, &str)> = candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= slips)
        .map(|candidate| {
            (
                strsim::osa_distance(&typed, &candidate.to_ascii_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= slips)
        .collect();
    near.sort_unstable();
    near.dedup();
    match near[..] {
        [(best, _), (second, _), ..] if best == second => None,
        _ => near.first().map(|(_, candidate)| *candidate),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_gives_back_the_same_words() {
        let words = [
            "a=b,c",
            "",
            "it's",
            "$(id) `id` *",
            "two\nlines\u{1b}[2J'\\",
            "–1",
        ];
        let script = format!("printf '%s\\0' {}", shell_line(words));
        let output = std::process::Command::new("bash")
            .args(["-c", &script])
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            words.join("\0") + "\0"
        );
        assert!(!script.contains(is_hazard));
    }

    #[test]
    fn a_tie_is_no_suggestion() {
        assert_eq!(nearest("h100", ["a100", "v100"], 1), None);
        assert_eq!(nearest("a1000", ["a100", "v100"], 1), Some("a100"));
    }
}
