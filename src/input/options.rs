//! sacctmgr's own options, found wherever they stand, as getopt finds them.

use crate::finding::{Code, Finding};
use crate::text::{nearest, quoted};

pub const SHORT_OPTIONS: &str = "hinopPQrsvV";

/// Each long option, with its short twin.
pub const LONG_OPTIONS: &[(&str, char, &str)] = &[
    ("help", 'h', "print help"),
    ("usage", 'h', "print help"),
    ("immediate", 'i', "don't ask"),
    ("noheader", 'n', "no header line"),
    ("oneliner", 'o', "one line for each record"),
    ("parsable", 'p', "separate columns with |, also at the end"),
    ("parsable2", 'P', "separate columns with |"),
    ("quiet", 'Q', "print only errors"),
    ("readonly", 'r', "forbid changes"),
    ("associations", 's', "show associations too"),
    ("verbose", 'v', "log more"),
    ("version", 'V', "print the version"),
    ("json", ' ', "sacctmgr's JSON"),
    ("yaml", ' ', "sacctmgr's YAML"),
];

#[derive(Clone, Debug, Default)]
pub struct Options {
    letters: String,
    /// The first option that sacctmgr would not take.
    pub unknown: Option<String>,
}

impl Options {
    pub fn split(arguments: impl IntoIterator<Item = String>) -> (Self, Vec<String>) {
        let (mut options, mut words) = (Self::default(), Vec::new());
        let mut arguments = arguments.into_iter();
        for argument in arguments.by_ref() {
            if argument == "--" {
                break;
            } else if argument.len() < 2 || !argument.starts_with('-') {
                words.push(argument);
            } else if let Some(letters) = letters(&argument) {
                options.letters += &letters;
            } else {
                options.unknown.get_or_insert(argument);
            }
        }
        words.extend(arguments);
        (options, words)
    }

    pub fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    /// The options to pass on to sacctmgr, without the `-i` that would keep it from asking.
    pub fn without_immediate(&self) -> Vec<String> {
        let letters = self.letters.replace(['i', ' '], "");
        let known = (!letters.is_empty()).then(|| format!("-{letters}"));
        known.into_iter().chain(self.unknown.clone()).collect()
    }

    /// Why a write cannot go ahead with these options. `ours` are further flags to suggest.
    pub fn fault<'a>(&self, ours: impl IntoIterator<Item = &'a str>) -> Option<Finding> {
        let Some(unknown) = &self.unknown else {
            return self.has('r').then(|| {
                Finding::new(Code::USAGE, "--readonly forbids changes")
                    .help("to preview one, use --dry-run")
            });
        };
        let name = unknown
            .trim_start_matches('-')
            .split('=')
            .next()
            .unwrap_or_default();
        let flags = ours
            .into_iter()
            .chain(LONG_OPTIONS.iter().map(|(name, ..)| *name))
            .collect::<Vec<_>>();
        let meant = flags
            .iter()
            .copied()
            .find(|flag| name.len() > 2 && flag.starts_with(name));
        let help = match meant.or_else(|| nearest(name, flags.iter().copied(), 2)) {
            _ if name.starts_with(|c: char| c.is_ascii_digit()) => {
                "a value follows its '=' without a blank".to_owned()
            }
            Some(flag) => format!("did you mean --{flag}?"),
            None => "COMMAND --help lists the flags of a command".to_owned(),
        };
        Some(Finding::new(Code::USAGE, format!("unknown flag {}", quoted(unknown))).help(help))
    }
}

/// Gives the argument without the options that have these letters, or `None` if nothing is left of it.
pub fn without(argument: &str, unwanted: &[char]) -> Option<String> {
    match letters(argument).filter(|it| it.contains(unwanted)) {
        None => Some(argument.to_owned()),
        Some(letters) => Some(format!("-{}", letters.replace(unwanted, ""))).filter(|it| it != "-"),
    }
}

fn letters(argument: &str) -> Option<String> {
    let Some(long) = argument.strip_prefix("--") else {
        let cluster = &argument[1..];
        return cluster
            .chars()
            .all(|c| SHORT_OPTIONS.contains(c))
            .then(|| cluster.to_owned());
    };
    let (name, has_value) = long
        .split_once('=')
        .map_or((long, false), |(name, _)| (name, true));
    let mut matches = LONG_OPTIONS
        .iter()
        .filter(|(option, ..)| option.starts_with(name));
    let (option, letter, _) = matches.next()?;
    let unique = *option == name || matches.next().is_none();
    (unique && (!has_value || *letter == ' ')).then(|| letter.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> (Options, Vec<String>) {
        Options::split(line.split(' ').map(String::from))
    }

    #[test]
    fn options_stand_anywhere_until_two_dashes() {
        let (options, words) = split("modify -nP user --imm --json=v0.0.42 -- -Q");
        assert!(
            options.has('i') && options.has('P') && !options.has('Q') && options.unknown.is_none()
        );
        assert_eq!(words, ["modify", "user", "-Q"]);
    }

    #[test]
    fn an_ambiguous_prefix_is_unknown() {
        for flag in ["--pars", "--ver", "-1", "--quiet=1", "--Immediate"] {
            assert_eq!(split(flag).0.unknown.as_deref(), Some(flag));
        }
    }
}
