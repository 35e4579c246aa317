//! Decides what a command line asks for. One file for each of our commands.

mod audit;
mod change;
mod hand_over;
mod history;
mod limits;

use std::ffi::OsString;
use std::path::Path;

use crate::cli::{self, Flags, Format, help};
use crate::complete;
use crate::config::Config;
use crate::console::{Console, write_out};
use crate::finding::{Code, Finding};
use crate::input::command::{self, Kind};
use crate::input::options::Options;
use crate::invocation::Invocation;
use crate::outcome::{Outcome, Report};
use crate::text::PROGRAM;
use crate::{render, slurm};

/// The exit status, or why the command did not get as far as to have one.
type Ended = Result<u8, Stop>;

enum Stop {
    Refused(Vec<Finding>),
    Failed(anyhow::Error),
}

impl From<Box<Finding>> for Stop {
    fn from(finding: Box<Finding>) -> Self {
        Self::Refused(vec![*finding])
    }
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::Refused(vec![finding])
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

fn usage(why: impl Into<String>, synopsis: &str) -> Stop {
    Finding::new(Code::Usage, why)
        .help(format!("write {PROGRAM} {synopsis}"))
        .into()
}

fn lossy(arguments: &[OsString]) -> Vec<String> {
    arguments
        .iter()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect()
}

pub fn run(arguments: Vec<OsString>) -> u8 {
    let Some((program, arguments)) = arguments.split_first() else {
        return Outcome::Refused.status();
    };
    if arguments
        .first()
        .is_some_and(|first| first == complete::VERB)
    {
        write_out(
            &Config::load()
                .map(|config| complete::answer(&lossy(&arguments[1..]), &config))
                .unwrap_or_default(),
        );
        return 0;
    }
    let is_relayed = slurm::is_relayed();
    let (ours, rest) = if is_relayed {
        (Vec::new(), arguments.to_vec())
    } else {
        cli::split(arguments.iter().cloned())
    };
    let (options, words) = Options::split(lossy(&rest));
    if !is_relayed
        && Path::new(program)
            .file_name()
            .is_none_or(|name| name != "sacctmgr")
    {
        let version = || {
            rest.iter()
                .any(|word| word == "--version")
                .then(|| format!("{PROGRAM} {}\n", env!("CARGO_PKG_VERSION")))
        };
        if let Some(text) = options.has('h').then(help::long).or_else(version) {
            write_out(&text);
            return 0;
        }
    }
    let may_write = !is_relayed
        && matches!(
            command::kind(&words),
            Kind::SetsLimit | Kind::Load | Kind::Write
        )
        || words
            .first()
            .is_some_and(|verb| verb == "apply" || verb == "undo");
    let flags = Flags::read(&ours);
    // A fault in one flag must not cost a script its JSON.
    let fallback = Flags {
        output: if ours.iter().any(|flag| flag == "--output=json") {
            Format::Json
        } else {
            Format::Text
        },
        ..Flags::default()
    };
    let console = Console::new(flags.as_ref().unwrap_or(&fallback), options.has('v'));
    let dispatch = || -> Ended {
        let invocation =
            Invocation::new(flags?, options, Config::load()?, &console, lossy(arguments));
        if is_relayed {
            hand_over::as_it_is(&invocation, rest)
        } else {
            dispatch(&invocation, words, rest)
        }
    };
    dispatch().unwrap_or_else(|stop| {
        let report = match stop {
            Stop::Refused(findings) => Report::new(Outcome::Refused, findings),
            Stop::Failed(error) => Report::failure(&error),
        };
        console.report(&report.late);
        if may_write {
            console.say(&render::outcome(&report, console.err));
        }
        console.print_json(|| render::json::change(&report));
        report.outcome.status()
    })
}

fn dispatch(invocation: &Invocation, words: Vec<String>, rest: Vec<OsString>) -> Ended {
    let kind = command::kind(&words);
    // sacctmgr answers these before it looks at the command. A write on the line stays off its hands all the same.
    if let Some(letter) = ['V', 'h']
        .into_iter()
        .find(|letter| invocation.options.has(*letter))
    {
        let harmless = words.is_empty() || kind == Kind::Read;
        return hand_over::as_it_is(
            invocation,
            if harmless {
                rest
            } else {
                vec![format!("-{letter}").into()]
            },
        );
    }
    let Some((verb, arguments)) = words.split_first() else {
        return change::from_stdin(invocation, rest);
    };
    // A file name need not be UTF-8.
    let file = |name: &str| {
        rest.iter()
            .find(|word| word.to_string_lossy() == name)
            .cloned()
            .unwrap_or_else(|| name.into())
    };
    match (verb.as_str(), arguments) {
        ("apply", [name]) => change::apply(invocation, &file(name)),
        ("apply", _) => Err(usage("apply takes one file", "apply FILE, or - for stdin")),
        ("check", []) => Err(usage(
            "check takes a file or a command",
            "check FILE, or check modify user ...",
        )),
        ("check", [name]) => change::check_file(invocation, &file(name)),
        ("check", _) => change::check_command(invocation, arguments.to_vec()),
        ("history", _) => history::list(invocation, arguments),
        ("undo", _) => history::undo(invocation, arguments),
        ("limits", _) => limits::run(invocation, arguments),
        ("audit", []) => audit::run(invocation),
        ("audit", _) => Err(usage("audit takes no arguments", "audit")),
        ("completions", _) => {
            let script = complete::SCRIPTS
                .iter()
                .find(|(shell, _)| arguments == [*shell]);
            write_out(
                script
                    .ok_or_else(|| {
                        usage("completions takes bash, zsh or fish", "completions SHELL")
                    })?
                    .1,
            );
            Ok(0)
        }
        _ if hand_over::is_ours(invocation, &words) => {
            match rest.iter().find(|word| word.to_str().is_none()) {
                Some(word) => Err(Finding::new(
                    Code::BadInput,
                    format!("{} is not UTF-8", word.display()),
                )
                .help("type it again in a UTF-8 locale")
                .into()),
                None => change::command(invocation, words),
            }
        }
        _ => hand_over::guarded(invocation, &words, rest),
    }
}

/// A flag that nobody knows may have been meant to stop the command.
fn known_flags(invocation: &Invocation, writes: bool) -> Result<(), Stop> {
    let ours = cli::flag_table();
    let fault = invocation
        .options
        .fault(ours.iter().map(|flag| flag.name.as_str()));
    fault
        .filter(|_| writes || invocation.options.unknown.is_some())
        .map_or(Ok(()), |fault| Err(fault.into()))
}
