//! What a command line asks for. This file does no I/O.

use std::ffi::{OsStr, OsString};

use super::flags::{self, Flags, Format};
use crate::finding::{Code, Finding};
use crate::input::command::{self, CommandKind};
use crate::input::keywords::Verb;
use crate::input::options::Options;
use crate::text::{PROGRAM, starts_with_ignoring_case};

const MEMBERS: &str = "members ACCOUNT FILE [cluster=NAME] [--column NAME] [--prune]";

pub struct CommandLine {
    ours: Vec<OsString>,
    /// All that is left for sacctmgr.
    pub rest: Vec<OsString>,
    pub options: Options,
    /// The words of `rest` that are not options.
    words: Vec<String>,
    kind: CommandKind,
    /// The options for sbatch, which stand after the `--` of `limits`.
    job_options: Option<Vec<String>>,
    /// Whether another instance of us has checked the line and called us as sacctmgr, or the line asks for sacctmgr's
    /// own completion.
    is_relayed: bool,
}

pub enum Route<'a> {
    /// sacctmgr runs these arguments.
    HandOver(Vec<OsString>),
    /// sacctmgr runs this command, which we do not model, once its words are checked.
    Unguarded(&'a [String]),
    Change(&'a [String]),
    /// The line has no verb. As for sacctmgr, stdin then holds a batch, or is the terminal for a prompt.
    Stdin,
    Apply(&'a OsStr),
    CheckFile(&'a OsStr),
    CheckCommand(&'a [String]),
    History(&'a [String]),
    Undo(&'a [String]),
    Expire,
    Limits(&'a [String]),
    /// `limits` with the options of a job that has not been submitted.
    Submission(&'a [String], &'a [String]),
    /// The account and the conditions, and then the file.
    Members(Vec<String>, &'a OsStr),
    Move(&'a [String]),
    Budgets(&'a [String]),
    Gpus(&'a [String]),
    Export(&'a [String]),
    Audit,
    Doctor,
    Explain(&'a [String]),
    Completions(&'a [String]),
}

impl CommandLine {
    pub fn new(arguments: &[OsString], is_relayed: bool) -> Self {
        // sbatch has options with the names of ours, such as --output.
        let dashes = arguments.iter().position(|it| it == "--");
        if let Some(at) =
            dashes.filter(|at| !is_relayed && arguments[..*at].iter().any(|it| it == "limits"))
        {
            let line = Self::new(&arguments[..at], false);
            if line.words.first().is_some_and(|it| it == "limits") {
                let options = arguments[at + 1..]
                    .iter()
                    .map(|it| it.to_string_lossy().into_owned());
                return Self {
                    job_options: Some(options.collect()),
                    ..line
                };
            }
        }
        let completion = completion_request(arguments);
        let is_relayed = is_relayed || completion.is_some();
        let (ours, rest) = if is_relayed {
            (Vec::new(), completion.unwrap_or(arguments).to_vec())
        } else {
            flags::split(arguments.iter().cloned())
        };
        let (options, words) =
            Options::split(rest.iter().map(|word| word.to_string_lossy().into_owned()));

        Self {
            ours,
            rest,
            options,
            kind: command::kind(&words),
            words,
            job_options: None,
            is_relayed,
        }
    }

    pub fn flags(&self) -> Result<Flags, Box<Finding>> {
        Flags::read(&self.ours)
    }

    /// The flags to use if `flags` fails, since a fault in one flag must not cost a script its JSON.
    pub fn fallback_flags(&self) -> Flags {
        let wants_json = self.ours.iter().any(|flag| flag == "--output=json");
        Flags {
            output: if wants_json {
                Format::Json
            } else {
                Format::Text
            },
            ..Flags::default()
        }
    }

    /// The words for which the line asks for our help. A bare `help` is sacctmgr's, which takes no word after it.
    pub fn help_topic(&self) -> Option<&[String]> {
        match &self.words[..] {
            _ if self.is_relayed => None,
            [verb, topic @ ..] if verb == "help" && !topic.is_empty() => Some(topic),
            words => self.options.has('h').then_some(words),
        }
    }

    pub fn asks_for_version(&self) -> bool {
        !self.is_relayed && self.rest.iter().any(|word| word == "--version")
    }

    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub fn may_write(&self) -> bool {
        let is_write = matches!(
            self.kind,
            CommandKind::SetsLimit | CommandKind::Load | CommandKind::Write
        );
        is_write && !self.is_relayed
            || self.words.first().is_some_and(|verb| {
                ["apply", "undo", "expire", "members", "move"].contains(&verb.as_str())
            })
    }

    pub fn route(&self, flags: &Flags) -> Result<Route<'_>, Box<Finding>> {
        let route = self.route_by_words(flags)?;
        let reads_input = matches!(
            route,
            Route::Apply(_)
                | Route::CheckFile(_)
                | Route::CheckCommand(_)
                | Route::Change(_)
                | Route::Stdin
        );
        let is_roster = matches!(route, Route::Members(..));
        if !reads_input && (flags.exact || flags.prune && !is_roster) {
            return Err(needs_dump());
        }
        if flags.column.is_some() && !is_roster {
            return Err(usage("--column goes with members", MEMBERS));
        }
        let has_diff = is_roster
            || matches!(
                route,
                Route::Apply(_) | Route::Change(_) | Route::Stdin | Route::Undo(_) | Route::Move(_)
            );
        if flags.until.is_some() && !reads_input && !has_diff {
            return Err(usage(
                "--until goes with a change",
                "--until WHEN modify ...",
            ));
        }
        if let Some(flag) = flags.needing_diff()
            && !has_diff
        {
            let why = format!("{flag} goes with a change, a batch or undo");
            return Err(usage(why, &format!("{flag} modify ...")));
        }
        Ok(route)
    }

    fn route_by_words(&self, flags: &Flags) -> Result<Route<'_>, Box<Finding>> {
        if self.is_relayed {
            return Ok(Route::HandOver(self.rest.clone()));
        }
        // sacctmgr answers these options before it looks at the command. Even so, we do not hand it a write.
        if let Some(letter) = ['V', 'h']
            .into_iter()
            .find(|letter| self.options.has(*letter))
        {
            let is_harmless = self.words.is_empty() || self.kind == CommandKind::Read;
            return Ok(Route::HandOver(if is_harmless {
                self.rest.clone()
            } else {
                vec![format!("-{letter}").into()]
            }));
        }
        let Some((verb, arguments)) = self.words.split_first() else {
            return Ok(Route::Stdin);
        };
        Ok(match (verb.as_str(), arguments) {
            ("apply", [file]) => Route::Apply(self.file(file)),
            ("apply", _) => {
                return Err(usage("apply takes one file", "apply FILE, or - for stdin"));
            }
            ("check", []) => {
                return Err(usage(
                    "check takes a file or a command",
                    "check FILE, or check modify user ...",
                ));
            }
            ("check", [file]) => Route::CheckFile(self.file(file)),
            ("check", _) => Route::CheckCommand(arguments),
            ("history", _) => Route::History(arguments),
            ("undo", _) => Route::Undo(arguments),
            ("expire", []) => Route::Expire,
            ("expire", _) => {
                return Err(usage(
                    "expire takes no arguments: undo ends one entry early",
                    "expire",
                ));
            }
            ("limits", _) => match &self.job_options {
                Some(options) => Route::Submission(arguments, options),
                None => Route::Limits(arguments),
            },
            ("members", _) => self.members(arguments)?,
            ("move", _) => Route::Move(arguments),
            ("budgets", _) => Route::Budgets(arguments),
            ("gpus", _) => Route::Gpus(arguments),
            ("export", _) => Route::Export(arguments),
            ("audit", []) => Route::Audit,
            ("audit", _) => return Err(usage("audit takes no arguments", "audit")),
            ("doctor", []) => Route::Doctor,
            ("doctor", _) => return Err(usage("doctor takes no arguments", "doctor")),
            ("explain", _) => Route::Explain(arguments),
            ("completions", _) => Route::Completions(arguments),
            _ if self.needs_pipeline(flags) => Route::Change(self.text_words()?),
            _ => Route::Unguarded(&self.words),
        })
    }

    /// Beside what it guards, only the pipeline can show a dry run, answer in JSON, compare a digest, or refuse an end.
    fn needs_pipeline(&self, flags: &Flags) -> bool {
        match self.kind {
            CommandKind::Read => false,
            _ if flags.until.is_some() || flags.needing_diff().is_some() => true,
            CommandKind::SetsLimit | CommandKind::Load => true,
            CommandKind::Write if command::is_guarded(&self.words) => true,
            CommandKind::Write | CommandKind::Unknown => {
                let edits_records = matches!(
                    command::verb(&self.words),
                    Some(Verb::Add | Verb::Modify | Verb::Delete)
                );
                flags.dry_run || flags.output == Format::Json && edits_records
            }
        }
    }

    /// The file is the second word that is not a cluster.
    fn members<'a>(&'a self, arguments: &'a [String]) -> Result<Route<'a>, Box<Finding>> {
        let is_cluster = |word: &&String| {
            word.split_once('=')
                .is_some_and(|(key, _)| key.len() > 1 && starts_with_ignoring_case("clusters", key))
        };
        let (clusters, others): (Vec<&String>, Vec<&String>) =
            arguments.iter().partition(is_cluster);
        match (&others[..], clusters.len()) {
            ([account, file], 0 | 1) => Ok(Route::Members(
                clusters.into_iter().chain([*account]).cloned().collect(),
                self.file(file),
            )),
            _ => Err(usage(
                "members takes an account, a file, and at most one cluster",
                MEMBERS,
            )),
        }
    }

    /// A file name need not be UTF-8.
    fn file<'a>(&'a self, word: &'a str) -> &'a OsStr {
        let typed = self
            .rest
            .iter()
            .find(|typed| typed.to_string_lossy() == word);
        typed.map_or(word.as_ref(), OsString::as_os_str)
    }

    fn text_words(&self) -> Result<&[String], Box<Finding>> {
        let Some(word) = self.rest.iter().find(|word| word.to_str().is_none()) else {
            return Ok(&self.words);
        };
        let finding = Finding::new(Code::BAD_INPUT, format!("{} is not UTF-8", word.display()));
        Err(finding.help("type it again in a UTF-8 locale").into())
    }
}

/// Finds `--autocomplete` with its word, which may look like one of our flags. sacctmgr answers it and exits.
fn completion_request(arguments: &[OsString]) -> Option<&[OsString]> {
    let options = arguments.iter().take_while(|word| *word != "--");
    options.enumerate().find_map(|(at, word)| {
        let word = word.to_str()?;
        let (name, words) = word
            .split_once('=')
            .map_or((word, 2), |(name, _)| (name, 1));
        let is_it = name.len() > "--a".len() && "--autocomplete".starts_with(name);
        is_it.then(|| &arguments[at..arguments.len().min(at + words)])
    })
}

pub fn needs_dump() -> Box<Finding> {
    usage(
        "--exact and --prune go with a dump, such as export prints; --prune also goes with members",
        "apply FILE --exact --prune",
    )
}

pub fn usage(why: impl Into<String>, synopsis: &str) -> Box<Finding> {
    Finding::new(Code::USAGE, why)
        .help(format!("write {PROGRAM} {synopsis}"))
        .into()
}
