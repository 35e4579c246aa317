use std::sync::Arc;

use super::command::{self, CommandKind, Parsed};
use super::decode::MAX_INPUT_BYTES;
use super::keywords::{Verb, resembles_limit};
use super::options::Options;
use super::shell::{self, Split};
use super::size::{self, MAX_COMMANDS, Size, too_many};
use super::tres_key::KnownTres;
use crate::finding::{Code, Finding, Place};

use crate::text::{PROGRAM, quoted};

const SHELL_WORDS: [&str; 14] = [
    "for", "while", "until", "do", "done", "if", "then", "else", "fi", "case", "export", "source",
    ".", "function",
];

#[derive(Clone, Debug)]
pub struct Line {
    pub words: Vec<String>,
    pub place: Option<Place>,
    /// The parsed line, in which any well-formed TRES name is taken on trust.
    pub parsed: Parsed,
}

impl Line {
    fn new(words: Vec<String>, place: Option<Place>) -> Self {
        let words = command::rejoin(words);
        Self {
            parsed: command::parse(&words, KnownTres::OFFLINE),
            words,
            place,
        }
    }
}

#[derive(Default)]
pub struct Script {
    pub lines: Vec<Line>,
    pub findings: Vec<Finding>,
}

impl Script {
    pub fn of_command(words: Vec<String>) -> Self {
        Self {
            lines: vec![Line::new(words, None)],
            ..Self::default()
        }
    }

    /// Whether the script has nothing but comments and commands that write nothing.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && !self.findings.iter().any(Finding::is_error)
    }

    pub fn read(file: &Arc<str>, text: &str) -> Self {
        let refused = |fault: Finding, line: usize| Self {
            lines: Vec::new(),
            findings: vec![fault.at(Some(&Place::new(file, line)))],
        };
        let commands = || shell::split(text).filter(|split| !split.words.is_empty());
        if let Some(split) = size::past(MAX_COMMANDS, text, commands) {
            return refused(too_many("has", MAX_COMMANDS, "commands"), split.line);
        }
        let mut script = Self::default();
        let mut size = Size::default();
        for split in commands() {
            if split.needs_shell.is_none() && command::verb(&split.words) == Some(Verb::Exit) {
                break;
            }
            let place = Place::new(file, split.line);
            if let Some(fault) = shell_fault(&split) {
                script.findings.push(fault.at(Some(&place)));
            } else if !is_harmless_shell(&split.words) {
                match write_in(&split.words) {
                    Ok(words) => {
                        let line = Line::new(words, Some(place.clone()));
                        size.count_line(line.words.len(), line.parsed.action.as_ref());
                        script.lines.push(line);
                    }
                    Err(finding) => script.findings.push(finding.at(Some(&place))),
                }
            }
            if let Some(fault) = size.excess() {
                return refused(fault, split.line);
            }
        }
        if script.lines.is_empty() && script.findings.is_empty() {
            script.findings.push(Finding::new(
                Code::SKIPPED,
                format!("{file} has no commands"),
            ));
        }
        script
    }
}

fn shell_fault(split: &Split) -> Option<Finding> {
    if let Some(what) = split.needs_shell {
        return Some(needs_shell(what));
    }
    if let Some(quote) = split.open_quote {
        return Some(Finding::new(
            Code::BAD_INPUT,
            format!("a {quote} quote is not closed on this line"),
        ));
    }
    let first = split.words[0].as_str();
    let assigns_variable = first.contains('=') && !resembles_limit(first);
    (SHELL_WORDS.contains(&first) || assigns_variable)
        .then(|| needs_shell("a variable, a loop or a condition"))
}

fn needs_shell(what: &str) -> Finding {
    Finding::new(
        Code::SHELL_SYNTAX,
        format!("this line has {what}, and nothing here is run by a shell"),
    )
    .help(format!(
        "call {PROGRAM} from the script itself, in place of sacctmgr"
    ))
}

/// Whether the line is an `echo`, or sets a shell option such as `set -e`.
fn is_harmless_shell(words: &[String]) -> bool {
    match words {
        [first, option, ..] if first == "set" => option.starts_with(['-', '+']),
        _ => words[0] == "echo",
    }
}

/// Returns the words of the write that the line holds, or says why it holds none.
fn write_in(line: &[String]) -> Result<Vec<String>, Box<Finding>> {
    let arguments = after_program(line).unwrap_or(line).iter();
    let (options, words) = Options::split(
        arguments
            .filter(|word| !matches!(word.as_str(), "--yes" | "-y"))
            .cloned(),
    );
    let kind = if options.has('V') || options.has('h') {
        CommandKind::Read
    } else {
        command::kind(&words)
    };
    let finding = match kind {
        CommandKind::SetsLimit | CommandKind::Write => match options.fault([]) {
            None => return Ok(words),
            Some(fault) => fault
                .help("a batch line takes sacctmgr's own flags only; give ours to the whole batch"),
        },
        CommandKind::Unknown => {
            let first = words.first().unwrap_or(&line[0]);
            Finding::new(Code::BAD_INPUT, format!("{} is not a sacctmgr command", quoted(first)))
                .help("a batch is command lines, a table with a header of Slurm's column names, or a dump")
        }
        CommandKind::Load => Finding::new(Code::BAD_INPUT, "load cannot be part of a batch")
            .help(format!("run {PROGRAM} load FILE by itself")),
        CommandKind::Read => Finding::new(
            Code::SKIPPED,
            format!(
                "{} changes nothing, and is not run",
                quoted(&words.join(" "))
            ),
        ),
    };
    Err(finding.into())
}

/// The words after a leading `sacctmgr`, its path, or `sudo sacctmgr`.
pub fn after_program(words: &[String]) -> Option<&[String]> {
    let (first, rest) = match words {
        [sudo, first, rest @ ..] if sudo == "sudo" => (first, rest),
        _ => words.split_first()?,
    };
    let program = first.rsplit('/').next()?;
    (program.eq_ignore_ascii_case("sacctmgr") || program == PROGRAM).then_some(rest)
}

/// Whether these lines only read, so that sacctmgr may have them. Its prompt lets control keys edit a line.
pub fn only_reads(bytes: &[u8]) -> bool {
    let is_plain = bytes.iter().all(|byte| matches!(byte, b'\n' | b' '..=b'~'));
    if bytes.len() > MAX_INPUT_BYTES || !is_plain {
        return false;
    }
    let text = String::from_utf8_lossy(bytes);
    let mut commands = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .peekable();
    commands.peek().is_some() && commands.all(is_read)
}

fn is_read(line: &str) -> bool {
    let words: Vec<String> = line.split_whitespace().take(2).map(str::to_owned).collect();
    command::kind(&words) == CommandKind::Read && !words.concat().contains(['"', '\''])
}
