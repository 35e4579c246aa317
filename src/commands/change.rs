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
use crate::outcome::{ATTENTION, Outcome, Report};
use crate::pipeline;
use crate::render;
use crate::session::Session;

pub fn command(session: &Session, words: Vec<String>) -> Ended {
    known_flags(session, true)?;
    Ok(run(session, &Batch::Input(of_command(session, words)?)))
}

pub fn apply(session: &Session, file: &OsStr) -> Ended {
    known_flags(session, true)?;
    Ok(run(session, &Batch::Input(of_file(session, file)?)))
}

/// sacctmgr's own form of a batch: no verb.
pub fn from_stdin(session: &Session, arguments: Vec<OsString>) -> Ended {
    if io::stdin().is_terminal() {
        let why = "there is no command, and at sacctmgr's own prompt nothing would be checked";
        session.console.say(&help::usage());
        return Err(Finding::new(Code::Usage, why)
            .help("give one command on each call, or many in a file to apply; --help tells more")
            .into());
    }
    let bytes = read(session, "-".as_ref())?;
    if input::only_reads(&bytes) {
        return Ok(session.slurm()?.hand_over_input(&arguments, &bytes)?);
    }
    known_flags(session, true)?;
    Ok(run(session, &Batch::Input(input::recognise("stdin", &bytes)?)))
}

pub fn check_file(session: &Session, file: &OsStr) -> Ended {
    check(session, of_file(session, file)?)
}

pub fn check_command(session: &Session, words: Vec<String>) -> Ended {
    let words = input::after_program(&words).map_or(words.clone(), <[String]>::to_vec);
    match command::kind(&words) {
        Kind::Unknown => {
            Err(super::usage("check takes one file, or one sacctmgr command", "check FILE, or check modify user ..."))
        }
        Kind::Read => check(session, Input::Script(Script::default())),
        _ => check(session, of_command(session, words)?),
    }
}

fn check(session: &Session, input: Input) -> Ended {
    known_flags(session, false)?;
    let findings = condense(Batch::Input(input).check(session.fix_flags()), &session.allowed());
    let stops = findings.iter().any(|finding| finding.severity >= Severity::Danger);
    Ok(finish(session, &Report::new(if stops { Outcome::Refused } else { Outcome::Checked }, findings)))
}

fn of_command(session: &Session, words: Vec<String>) -> Result<Input, Stop> {
    if command::kind(&words) != Kind::Load {
        return Ok(Input::Script(Script::of_command(words)));
    }
    let arguments = LoadArgs::parse(&words[1..])?;
    Ok(input::load(&arguments, &read(session, arguments.file.as_ref())?)?)
}

fn of_file(session: &Session, file: &OsStr) -> Result<Input, Stop> {
    let name = if file == "-" { "stdin".into() } else { file.to_string_lossy() };
    Ok(input::recognise(&name, &read(session, file)?)?)
}

/// One byte more than is allowed, so that an endless input ends and is refused.
fn read(session: &Session, file: &OsStr) -> Result<Vec<u8>, Box<Finding>> {
    session.stdin_used.set(file == "-" || file == "/dev/stdin");
    let source: io::Result<Box<dyn Read>> =
        if file == "-" { Ok(Box::new(io::stdin())) } else { File::open(file).map(|file| Box::new(file) as _) };
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(Finding::new(Code::BadInput, format!("cannot read {}: {error}", file.display()))
            .help("check the path")
            .into()),
    }
}

pub fn run(session: &Session, batch: &Batch) -> u8 {
    finish(session, &pipeline::run(session, batch))
}

fn finish(session: &Session, report: &Report) -> u8 {
    let console = session.console;
    console.report(&report.late);
    if report.outcome.status() != 0 {
        console.say(&render::outcome(report, console.err));
    } else if !session.is_quiet() {
        console.print(&render::outcome(report, console.out));
    }
    console.print_json(|| render::json::change(report));
    if report.outcome == Outcome::Pending && session.flags.exit_code { ATTENTION } else { report.outcome.status() }
}
