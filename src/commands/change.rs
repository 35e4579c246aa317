//! The commands that plan an input: a guarded line, `load`, `apply`, stdin, and `check` of any of them.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};

use super::history;
use crate::cli::{Invocation, needs_dump, usage};
use crate::finding::{Code, Finding, condense};
use crate::input::command::{self, CommandKind};
use crate::input::keywords::VERBS;
use crate::input::{self, Input, LoadArgs, MAX_INPUT_BYTES, Script};
use crate::logins;
use crate::outcome::{Outcome, Report, Stop};
use crate::pipeline::{self, OwnVoice, Voice};
use crate::plan::{self, Source};

use crate::text::{nearest, quoted};

pub fn command(invocation: &Invocation, voice: &dyn Voice, words: &[String]) -> u8 {
    let source = || {
        invocation.require_flags_for_write()?;
        require_known_verb(words)?;
        source_of(invocation, of_command(invocation, words)?)
    };
    voice.conclude(source().map_or_else(Report::from, |it| pipeline::run(invocation, voice, &it)))
}

/// Only a dry run gets here with an unknown verb. A verb that is like none of ours may be a newer sacctmgr's.
fn require_known_verb(words: &[String]) -> Result<(), Stop> {
    if let (CommandKind::Unknown, [typed, ..]) = (command::kind(words), words)
        && let Some(meant) = nearest(typed, VERBS.iter().map(|verb| verb.name), 2)
    {
        let why = format!("{} is not a sacctmgr command", quoted(typed));
        return Err(Finding::new(Code::USAGE, why)
            .help(format!("did you mean {meant}?"))
            .into());
    }
    Ok(())
}

pub fn apply(invocation: &Invocation, file: &OsStr) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    Ok(run(
        invocation,
        &source_of(invocation, of_file(invocation, file)?)?,
    ))
}

pub fn from_stdin(invocation: &Invocation, arguments: &[OsString]) -> Result<u8, Stop> {
    let bytes = read(invocation, "-".as_ref())?;
    let flags = &invocation.flags;
    if input::only_reads(&bytes) && flags.strictness().merges() && flags.expect.is_none() {
        return Ok(invocation.slurm()?.hand_over_input(arguments, &bytes)?);
    }
    invocation.require_flags_for_write()?;
    Ok(run(
        invocation,
        &source_of(invocation, input::recognise("stdin", &bytes)?)?,
    ))
}

pub fn check_file(invocation: &Invocation, file: &OsStr) -> Result<u8, Stop> {
    check(invocation, of_file(invocation, file)?)
}

pub fn check_command(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    let words = input::after_program(words).unwrap_or(words);
    match command::kind(words) {
        CommandKind::Unknown => {
            let why = "check takes one file, or one sacctmgr command";
            Err(usage(why, "check FILE, or check modify user ...").into())
        }
        CommandKind::Read => check(invocation, Input::Script(Script::default())),
        _ => check(invocation, of_command(invocation, words)?),
    }
}

fn check(invocation: &Invocation, input: Input) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let mut findings = plan::check(&Source::Input(under_flags(invocation, input)?));
    invocation.keep_secret(&mut findings);
    let findings = condense(findings, &invocation.allowed());
    let outcome = if findings.iter().any(Finding::stops) {
        Outcome::Refused
    } else {
        Outcome::Checked
    };
    Ok(OwnVoice(invocation).conclude(Stop { outcome, findings }.into()))
}

fn of_command(invocation: &Invocation, words: &[String]) -> Result<Input, Stop> {
    if command::kind(words) != CommandKind::Load {
        return Ok(Input::Script(Script::of_command(words.to_vec())));
    }
    let arguments = LoadArgs::parse(&words[1..])?;
    let bytes = read(invocation, arguments.file.as_ref())?;
    parsed(invocation, input::load(&arguments, &bytes).map(Input::Dump))
}

fn of_file(invocation: &Invocation, file: &OsStr) -> Result<Input, Stop> {
    parsed(
        invocation,
        input::recognise(&name_of(file), &read(invocation, file)?),
    )
}

pub fn name_of(file: &OsStr) -> Cow<'_, str> {
    if file == "-" {
        "stdin".into()
    } else {
        file.to_string_lossy()
    }
}

pub fn parsed<T>(invocation: &Invocation, input: Result<T, impl Into<Stop>>) -> Result<T, Stop> {
    input.map_err(|fault| {
        let mut stop = fault.into();
        invocation.keep_secret(&mut stop.findings);
        stop
    })
}

pub fn read(invocation: &Invocation, file: &OsStr) -> Result<Vec<u8>, Box<Finding>> {
    invocation
        .stdin_used
        .set(file == "-" || file == "/dev/stdin");
    let bytes = if file == "-" {
        read_bounded(io::stdin())
    } else if let Some(file) = logins::open_as_caller(file.as_ref()) {
        read_bounded(file)
    } else {
        invocation.is_input_secret.set(logins::is_under_sudo());
        File::open(file).and_then(read_bounded)
    };
    bytes.map_err(|error| {
        let why = format!("cannot read {}: {error}", file.display());
        Finding::new(Code::BAD_INPUT, why)
            .help("check the path")
            .into()
    })
}

/// Reads one byte more than is allowed, so that an endless input ends and is refused.
fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn under_flags(invocation: &Invocation, mut input: Input) -> Result<Input, Box<Finding>> {
    let strictness = invocation.flags.strictness();
    match &mut input {
        _ if strictness.merges() => {}
        Input::Dump(dump) if dump.strictness.merges() => dump.strictness = strictness,
        Input::Dump(_) => {
            return Err(usage(
                "--exact and --prune take the place of clean and declarative",
                "apply FILE --exact --prune",
            ));
        }
        Input::Script(script) if script.is_empty() => {
            let why =
                "the file has no records, and nothing is cleared or deleted for an empty file";
            return Err(Finding::new(Code::BAD_INPUT, why)
                .help("check that its export went well")
                .into());
        }
        Input::Script(_) | Input::Table(_) => return Err(needs_dump()),
    }

    Ok(input)
}

fn source_of(invocation: &Invocation, input: Input) -> Result<Source, Stop> {
    let mut input = under_flags(invocation, input)?;
    if let Input::Table(table) = &mut input
        && table.may_repeat_inherited()
    {
        table.former = history::former_values(invocation);
    }
    Ok(Source::Input(input))
}

pub fn run(invocation: &Invocation, source: &Source) -> u8 {
    let voice = OwnVoice(invocation);
    voice.conclude(pipeline::run(invocation, &voice, source))
}
