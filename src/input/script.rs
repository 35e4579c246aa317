//! Command lines, as people keep them in scripts.

use std::sync::Arc;

use super::command::{self, Kind};
use super::keywords::Verb;
use super::options::Options;
use super::shell::{self, Split};
use super::{bad_input, place};
use crate::finding::{Code, Finding, Place};
use crate::text::{PROGRAM, quoted};

/// One command, without its options.
#[derive(Clone, Debug)]
pub struct Line {
    pub words: Vec<String>,
    pub place: Option<Place>,
}

#[derive(Default)]
pub struct Script {
    /// The commands that write.
    pub lines: Vec<Line>,
    pub findings: Vec<Finding>,
}

const SHELL_WORDS: [&str; 14] = [
    "for", "while", "until", "do", "done", "if", "then", "else", "fi", "case", "export", "source",
    ".", "function",
];

/// The words after a leading `sacctmgr`, its path, or `sudo sacctmgr`.
pub fn after_program(words: &[String]) -> Option<&[String]> {
    let words = words
        .split_first()
        .filter(|(first, _)| *first == "sudo")
        .map_or(words, |(_, rest)| rest);
    let (first, rest) = words.split_first()?;
    let program = first.rsplit('/').next()?;
    (program.eq_ignore_ascii_case("sacctmgr") || program == PROGRAM).then_some(rest)
}

/// Whether sacctmgr itself may have these lines. It reads them one by one, and lets control keys edit them.
pub fn only_reads(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else {
        return false;
    };
    let commands = || {
        text.split('\n')
            .filter(|line| !line.trim_start().starts_with('#'))
            .map(|line| {
                line.split_whitespace()
                    .take(2)
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            })
            .filter(|words| !words.is_empty())
    };
    let is_plain = |line: &str| {
        line.bytes()
            .all(|byte| byte.is_ascii() && !byte.is_ascii_control())
    };
    let reads = |words: Vec<String>| {
        command::kind(&words) == Kind::Read && !words.concat().contains(['"', '\''])
    };
    bytes.len() <= super::MAX_INPUT_BYTES
        && text.split('\n').all(is_plain)
        && commands().next().is_some()
        && commands().all(reads)
}

impl Script {
    pub fn of_command(words: Vec<String>) -> Self {
        Self {
            lines: vec![Line {
                words: command::rejoin(words),
                place: None,
            }],
            ..Self::default()
        }
    }

    pub fn read(file: &Arc<str>, text: &str) -> Self {
        let mut script = Self::default();
        for split in shell::split(text).filter(|split| !split.words.is_empty()) {
            let place = place(file, split.line);
            if split.needs_shell.is_none() && command::verb(&split.words) == Some(Verb::Exit) {
                break;
            }
            if let Err(finding) = script.add(split, &place) {
                script.findings.push(finding.at(Some(&place)));
            }
        }
        if script.lines.is_empty() && script.findings.is_empty() {
            script.findings.push(Finding::new(
                Code::Skipped,
                format!("{file} has no commands"),
            ));
        }
        script
    }

    fn add(&mut self, split: Split, place: &Place) -> Result<(), Box<Finding>> {
        let needs_shell = |what: &str| {
            Finding::new(
                Code::ShellSyntax,
                format!("this line has {what}, and nothing here is run by a shell"),
            )
            .help(format!(
                "call {PROGRAM} from the script itself, in place of sacctmgr"
            ))
        };
        let first = split.words[0].as_str();
        if let Some(what) = split.needs_shell {
            return Err(needs_shell(what).into());
        } else if let Some(quote) = split.open_quote {
            return Err(
                bad_input(place, format!("a {quote} quote is not closed on this line")).into(),
            );
        } else if SHELL_WORDS.contains(&first)
            || first.contains('=') && !super::keywords::resembles_limit(first)
        {
            return Err(needs_shell("a variable, a loop or a condition").into());
        } else if first == "echo"
            || first == "set"
                && split
                    .words
                    .get(1)
                    .is_some_and(|word| word.starts_with(['-', '+']))
        {
            return Ok(());
        }
        let arguments = after_program(&split.words).unwrap_or(&split.words);
        let (options, words) = Options::split(
            arguments
                .iter()
                .filter(|word| !matches!(word.as_str(), "--yes" | "-y"))
                .cloned(),
        );
        let kind = if options.has('V') || options.has('h') {
            Kind::Read
        } else {
            command::kind(&words)
        };
        match kind {
            Kind::Unknown => {
                let finding = bad_input(
                    place,
                    format!(
                        "{} is no sacctmgr command",
                        quoted(words.first().map_or(first, String::as_str))
                    ),
                );
                Err(finding
                    .help("a batch is command lines, a table with a header of Slurm's column names, or a dump")
                    .into())
            }
            Kind::Load => Err(bad_input(place, "load cannot be part of a batch")
                .help(format!("run {PROGRAM} load FILE by itself"))
                .into()),
            Kind::Read => Err(Finding::new(
                Code::Skipped,
                format!(
                    "{} changes nothing, and is not run",
                    quoted(&words.join(" "))
                ),
            )
            .into()),
            Kind::SetsLimit | Kind::Write => {
                if let Some(fault) = options.fault([]) {
                    return Err(fault
                        .help("a batch line takes sacctmgr's own flags only; give ours to the whole batch")
                        .into());
                }
                self.lines.push(Line {
                    words: command::rejoin(words),
                    place: Some(place.clone()),
                });
                Ok(())
            }
        }
    }
}
