//! The commands that make a batch: a guarded line, `load`, `apply`, stdin, and `check` of any of them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, IsTerminal, Read};

use super::{Ended, Stop, known_flags};
use crate::batch::Batch;
use crate::cli::help;
use crate::finding::{Code, Finding, Severity, condense};
use crate::input::command::{self, Kind};
use crate::input::{self, Input, LoadArgs, MAX_INPUT_BYTES, Script};
use crate::invocation::Invocation;
use crate::outcome::{ATTENTION, Outcome, Report};
use crate::pipeline;
use crate::render;

pub fn command(invocation: &Invocation, words: Vec<String>) -> Ended {
    known_flags(invocation, true)?;
    Ok(run(
        invocation,
        &Batch::Input(of_command(invocation, words)?),
    ))
}

pub fn apply(invocation: &Invocation, file: &OsStr) -> Ended {
    known_flags(invocation, true)?;
    Ok(run(invocation, &Batch::Input(of_file(invocation, file)?)))
}

/// sacctmgr's own form of a batch: no verb.
pub fn from_stdin(invocation: &Invocation, arguments: Vec<OsString>) -> Ended {
    if io::stdin().is_terminal() {
        let why = "there is no command, and at sacctmgr's own prompt nothing would be checked";
        invocation.console.say(&help::usage());
        return Err(Finding::new(Code::Usage, why)
            .help("give one command on each call, or many in a file to apply; --help tells more")
            .into());
    }
    let bytes = read(invocation, "-".as_ref())?;
    if input::only_reads(&bytes) {
        return Ok(invocation.slurm()?.hand_over_input(&arguments, &bytes)?);
    }
    known_flags(invocation, true)?;
    Ok(run(
        invocation,
        &Batch::Input(input::recognise("stdin", &bytes)?),
    ))
}

pub fn check_file(invocation: &Invocation, file: &OsStr) -> Ended {
    check(invocation, of_file(invocation, file)?)
}

pub fn check_command(invocation: &Invocation, words: Vec<String>) -> Ended {
    let words = input::after_program(&words).map_or(words.clone(), <[String]>::to_vec);
    match command::kind(&words) {
        Kind::Unknown => Err(super::usage(
            "check takes one file, or one sacctmgr command",
            "check FILE, or check modify user ...",
        )),
        Kind::Read => check(invocation, Input::Script(Script::default())),
        _ => check(invocation, of_command(invocation, words)?),
    }
}

fn check(invocation: &Invocation, input: Input) -> Ended {
    known_flags(invocation, false)?;
    let findings = condense(
        Batch::Input(input).check(invocation.fix_flags()),
        &invocation.allowed(),
    );
    let stops = findings
        .iter()
        .any(|finding| finding.severity >= Severity::Danger);
    Ok(finish(
        invocation,
        &Report::new(
            if stops {
                Outcome::Refused
            } else {
                Outcome::Checked
            },
            findings,
        ),
    ))
}

fn of_command(invocation: &Invocation, words: Vec<String>) -> Result<Input, Stop> {
    if command::kind(&words) != Kind::Load {
        return Ok(Input::Script(Script::of_command(words)));
    }
    let arguments = LoadArgs::parse(&words[1..])?;
    Ok(input::load(
        &arguments,
        &read(invocation, arguments.file.as_ref())?,
    )?)
}

fn of_file(invocation: &Invocation, file: &OsStr) -> Result<Input, Stop> {
    let name = if file == "-" {
        "stdin".into()
    } else {
        file.to_string_lossy()
    };
    Ok(input::recognise(&name, &read(invocation, file)?)?)
}

/// One byte more than is allowed, so that an endless input ends and is refused.
fn read(invocation: &Invocation, file: &OsStr) -> Result<Vec<u8>, Box<Finding>> {
    invocation
        .stdin_used
        .set(file == "-" || file == "/dev/stdin");
    let source: io::Result<Box<dyn Read>> = if file == "-" {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(file).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    match source.and_then(|source| {
        source
            .take(MAX_INPUT_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    }) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Finding::new(
            Code::BadInput,
            format!("cannot read {}: {error}", file.display()),
        )
        .help("check the path")
        .into()),
    }
}

pub fn run(invocation: &Invocation, batch: &Batch) -> u8 {
    finish(invocation, &pipeline::run(invocation, batch))
}

fn finish(invocation: &Invocation, report: &Report) -> u8 {
    let console = invocation.console;
    console.report(&report.late);
    if report.outcome.status() != 0 {
        console.say(&render::outcome(report, console.err));
    } else if !invocation.is_quiet() {
        console.print(&render::outcome(report, console.out));
    }
    console.print_json(|| render::json::change(report));
    if report.outcome == Outcome::Pending && invocation.flags.exit_code {
        ATTENTION
    } else {
        report.outcome.status()
    }
}
