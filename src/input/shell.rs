//! Splits shell text into words. It expands nothing, and stops at whatever a shell would act on.

use std::iter::Peekable;
use std::mem;
use std::str::Chars;

use crate::text::is_blank;

#[derive(Debug, Default, PartialEq)]
pub struct Split {
    pub line: usize,
    pub words: Vec<String>,
    /// What the line has that only a shell could make sense of.
    pub needs_shell: Option<&'static str>,
    /// The quote inside which the text ended.
    pub open_quote: Option<char>,
    /// Whether no blank has ended the last word.
    pub open_word: bool,
}

pub struct Splitter<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
}

pub fn split(text: &str) -> Splitter<'_> {
    Splitter {
        chars: text.chars().peekable(),
        line: 1,
    }
}

/// Gives the whole words of the last command, the word that is being typed, and the quote that is open in it.
pub fn up_to_cursor(text: &str) -> (Vec<String>, String, Option<char>) {
    let mut split = split(text).last().unwrap_or_default();
    let word = split.words.pop_if(|_| split.open_word);
    (split.words, word.unwrap_or_default(), split.open_quote)
}

impl Iterator for Splitter<'_> {
    type Item = Split;

    fn next(&mut self) -> Option<Split> {
        self.chars.peek()?;
        let mut split = Split {
            line: self.line,
            ..Split::default()
        };
        let mut word = String::new();
        let mut after_semicolon = false;
        while let Some(c) = self.chars.next() {
            match (split.open_quote, c) {
                // No value of ours spans lines, so a forgotten quote spoils one line only.
                (_, '\n') => {
                    self.line += 1;
                    break;
                }
                (Some(quote), c) if c == quote => split.open_quote = None,
                (Some('\''), c) => word.push(c),
                (quote, '\\') => match self.escaped() {
                    Some(next) if quote.is_some() && !"$`\"\\".contains(next) => {
                        word.extend(['\\', next])
                    }
                    Some(next) => word.push(next),
                    None => continue,
                },
                (_, '$' | '`') => {
                    split.needs_shell = split.needs_shell.or(Some("a variable or a substitution"))
                }
                (Some(_), c) => word.push(c),
                (None, c) if c == ';' || is_blank(c) => {
                    after_semicolon |= c == ';';
                    if mem::take(&mut split.open_word) {
                        split.words.push(mem::take(&mut word));
                    }
                    continue;
                }
                (None, '#') if !split.open_word => {
                    while self.chars.next_if(|c| *c != '\n').is_some() {}
                    continue;
                }
                (None, '\'' | '"') => split.open_quote = Some(c),
                (None, '>') if self.silences(&word) => {
                    (word, split.open_word) = (String::new(), false);
                    continue;
                }
                (None, '|')
                    if self.chars.peek() != Some(&'|') && only_agrees(&split.words, &word) =>
                {
                    (split.words, word, split.open_word) = (Vec::new(), String::new(), false);
                    continue;
                }
                (None, '&') if !split.open_word && self.chars.peek() == Some(&'>') => continue,
                (None, '|' | '&' | '<' | '>' | '(' | ')' | '{' | '}') => {
                    split.needs_shell = split
                        .needs_shell
                        .or(Some("a pipe, a redirection or a compound command"));
                }
                (None, c) => word.push(c),
            }
            split.open_word = true;
            if after_semicolon {
                split.needs_shell = split
                    .needs_shell
                    .or(Some("a loop, or several commands on one line"));
            }
        }
        if split.open_word {
            split.words.push(word);
        }
        Some(split)
    }
}

/// `yes |` and `echo y |` do what `-i` does. `last` is a word that no blank has ended.
fn only_agrees(words: &[String], last: &str) -> bool {
    let words = words
        .iter()
        .map(String::as_str)
        .chain((!last.is_empty()).then_some(last));
    let words = Vec::from_iter(words.take(3).map(str::to_ascii_lowercase));
    matches!(
        Vec::from_iter(words.iter().map(String::as_str))[..],
        ["yes"] | ["yes" | "echo", "y" | "yes"]
    )
}

impl Splitter<'_> {
    /// Returns the character after a backslash, or `None` for a continuation, even with blanks before the line's end.
    fn escaped(&mut self) -> Option<char> {
        let mut ahead = self.chars.clone();
        if ahead.find(|c| *c == '\n' || !is_blank(*c)) == Some('\n') {
            self.chars = ahead;
            self.line += 1;
            return None;
        }
        self.chars.next()
    }

    /// Skips the rest of `>/dev/null` or `2>&1`, which change nothing that is stored.
    fn silences(&mut self, before: &str) -> bool {
        let mut ahead = self.chars.clone();
        while ahead.next_if_eq(&' ').is_some() {}
        let target: String = std::iter::from_fn(|| ahead.next_if(|c| !c.is_whitespace()))
            .take(16)
            .collect();
        let silences = matches!(before, "" | "1" | "2")
            && matches!(target.as_str(), "/dev/null" | "&1" | "&2");
        if silences {
            self.chars = ahead;
        }
        silences
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_continuations() {
        let lines: Vec<Split> =
            split("# c\na 'b c' \"d\\\"\" \\ \n  e=\"\" '' f#g >/dev/null 2>&1 # $x\nz;\n")
                .collect();
        assert_eq!(lines[1].words, ["a", "b c", "d\"", "e=", "", "f#g"]);
        assert_eq!((lines[1].line, lines[2].line), (2, 4));
        assert!(lines.iter().all(|line| line.needs_shell.is_none()));
    }

    #[test]
    fn a_piped_yes_is_no_part_of_the_command() {
        for line in ["yes | a b", "yes|a b", "echo 'Y' | a b", "yes y |a b"] {
            let split = split(line).next().unwrap();
            assert!(
                split.words == ["a", "b"] && split.needs_shell.is_none(),
                "{line}"
            );
        }
    }

    #[test]
    fn what_a_shell_would_act_on_is_flagged() {
        for line in [
            "a $U",
            "a \"$U\"",
            "a `id`",
            "a | b",
            "a && b",
            "a; b",
            "a > f",
            "a n{1,2}",
            "a &",
            "echo n | a",
            "yes || a",
            "yes | a | b",
        ] {
            assert!(split(line).next().unwrap().needs_shell.is_some(), "{line}");
        }
        assert!(split(r"a '$U' \$U").next().unwrap().needs_shell.is_none());
    }
}
