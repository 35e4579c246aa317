//! The `sacctmgr: ` prompt.
//!
//! Each line is a new run of this program. So it takes the same route as a command line, and no lock, signal handler or
//! old reading outlives it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use anyhow::Context;
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Editor};
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::cli::config::{self, Config};
use crate::cli::{CommandLine, Invocation, usage};
use crate::complete::PromptHelper;
use crate::finding::{Code, Finding};
use crate::input::keywords::{self, VERBS, Verb};
use crate::input::{after_program, options};
use crate::outcome::Stop;
use crate::text::{plain, quoted, trimmed};

const PROMPT: &str = "sacctmgr: ";
const HISTORY_LINES: usize = 1000;

/// `arguments` are the flags with which the prompt was started. They count for each line.
pub fn run(invocation: &Invocation, program: &OsStr, arguments: &[OsString]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let flags = &invocation.flags;
    if flags.needing_diff().is_some() || flags.until.is_some() || !flags.strictness().merges() {
        let why = "--expect, --impact, --until, --exact and --prune are for one change, and there is no command";
        return Err(usage(why, "alone, and give the flag on a line at its prompt").into());
    }
    let mut editor = editor().context("cannot open the prompt")?;
    let history = config::make_cache_folder().map(|folder| folder.join("prompt-history"));
    // A prompt is of use without its earlier lines too.
    drop(history.as_ref().map(|path| editor.load_history(path)));
    let mut session = Session {
        program,
        flags: arguments.to_vec(),
        last_line: None,
    };
    loop {
        let text = match editor.readline(PROMPT) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(0),
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let why = Finding::new(Code::BAD_INPUT, "the line is not UTF-8");
                invocation
                    .console
                    .report(&[why.help("type it again in a UTF-8 locale")]);
                continue;
            }
            Err(error) => {
                return Err(anyhow::Error::new(error)
                    .context("cannot read from the terminal")
                    .into());
            }
        };
        // Pasted text may have several lines.
        for line in text
            .lines()
            .map(trimmed)
            .filter(|it| !it.is_empty() && !it.starts_with('#'))
        {
            let step = session.recall(line).and_then(|recalled| {
                if recalled != line {
                    invocation.console.say(&format!("{}\n", plain(&recalled)));
                }
                drop(editor.add_history_entry(&recalled));
                drop(history.as_ref().map(|path| editor.append_history(path)));
                session.run(&recalled)
            });
            match step {
                Ok(Next::Leave) => return Ok(0),
                Ok(Next::Stay) => {}
                Ok(Next::DropPastedLines) => break,
                Err(fault) => invocation.console.report(&[*fault]),
            }
        }
    }
}

fn editor() -> anyhow::Result<Editor<PromptHelper, FileHistory>> {
    // A handler, unlike an ignored signal, is not passed on. So these keys still end the line's own process.
    for signal in [SIGINT, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let settings = rustyline::Config::builder()
        .max_history_size(HISTORY_LINES)?
        .completion_type(CompletionType::List)
        .behavior(Behavior::PreferTerm);
    let mut editor = Editor::with_config(settings.build())?;
    editor.set_helper(Some(PromptHelper(Config::load()?)));
    Ok(editor)
}

enum Next {
    Stay,
    /// Ctrl-C has ended the line, so the lines that were pasted with it do not run.
    DropPastedLines,
    Leave,
}

struct Session<'a> {
    /// The name under which the prompt was started, which chooses the voice.
    program: &'a OsStr,
    flags: Vec<OsString>,
    last_line: Option<String>,
}

impl Session<'_> {
    /// Gives the line itself or, for `!!`, the line before it.
    fn recall(&mut self, line: &str) -> Result<String, Box<Finding>> {
        if line != "!!" {
            self.last_line = Some(line.to_owned());
        }
        let why = "!! repeats the last line, and none has been typed yet";
        let fault = || {
            Finding::new(Code::USAGE, why)
                .help("the Up key finds lines of earlier days")
                .into()
        };
        self.last_line.clone().ok_or_else(fault)
    }

    fn run(&mut self, line: &str) -> Result<Next, Box<Finding>> {
        let typed = split(line)?;
        let typed = Vec::from_iter(
            after_program(&typed)
                .unwrap_or(&typed)
                .iter()
                .map(OsString::from),
        );
        let parsed = CommandLine::new(&typed, false);
        let Some((first, rest)) = parsed.words().split_first() else {
            if parsed.options.has('h') || parsed.options.has('V') {
                return self.start(&typed);
            }
            let help = "a flag counts for its own line, so put a command beside it";
            return Err(Finding::new(Code::USAGE, "the line has no command")
                .help(help)
                .into());
        };
        match keywords::find(VERBS, first).map(|it| (it.name, it.meaning)) {
            Some((name, Verb::Switch(_) | Verb::Exit)) if !rest.is_empty() => {
                let why = format!("{name} takes no other word");
                Err(Finding::new(Code::USAGE, why)
                    .help("type it on a line of its own")
                    .into())
            }
            Some((_, Verb::Exit)) => Ok(Next::Leave),
            Some((_, Verb::Switch(letter))) => {
                self.switch_on(letter);
                Ok(Next::Stay)
            }
            _ => self.start(&typed),
        }
    }

    /// sacctmgr refuses `-v` beside `-Q`, so the later of `verbose` and `quiet` replaces the other.
    fn switch_on(&mut self, letter: char) {
        let replaced = if "vQ".contains(letter) {
            ['v', 'Q']
        } else {
            [letter; 2]
        };
        let kept = self.flags.iter().filter_map(|flag| match flag.to_str() {
            Some(text) => options::without(text, &replaced).map(OsString::from),
            None => Some(flag.clone()),
        });
        self.flags = Vec::from_iter([format!("-{letter}").into()].into_iter().chain(kept));
    }

    fn start(&self, words: &[OsString]) -> Result<Next, Box<Finding>> {
        let terminal = tcgetattr(io::stdin());
        // This path stays valid when a package upgrade replaces the program's file.
        let mut command = Command::new("/proc/self/exe");
        let status = command
            .arg0(self.program)
            .args(&self.flags)
            .args(words)
            .status();
        // A run that is killed at its question leaves the terminal without echo.
        let _ = terminal.and_then(|it| tcsetattr(io::stdin(), OptionalActions::Drain, &it));
        let status = status
            .context("cannot run the line")
            .map_err(|error| Finding::from(&error))?;
        Ok(status.code().map_or(Next::DropPastedLines, |_| Next::Stay))
    }
}

/// Quotes keep words together, as in a shell, and nothing is expanded.
fn split(line: &str) -> Result<Vec<String>, Box<Finding>> {
    if line == "\\q" {
        return Ok(vec![line.to_owned()]);
    }
    let words = shlex::split(line).ok_or_else(|| {
        Finding::new(Code::BAD_INPUT, "a quote is not closed on this line")
            .help("close it; put a text that has a ' in double quotes")
    })?;
    let is_of_shell =
        |word: &&String| ["|", "||", "&", "&&", ";", "<", ">", ">>"].contains(&word.as_str());
    match words.iter().find(is_of_shell) {
        None => Ok(words),
        Some(word) => {
            let why = format!(
                "{} needs a shell, and nothing at this prompt is run by one",
                quoted(word)
            );
            Err(Finding::new(Code::SHELL_SYNTAX, why)
                .help("type one command on each line, or use your shell")
                .into())
        }
    }
}
