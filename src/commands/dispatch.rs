use std::ffi::OsString;
use std::io::{self, IsTerminal};

use super::{
    audit, budgets, change, doctor, expire, explain, export, gpus, hand_over, history, limits,
    members, move_user, prompt, submission, undo,
};
use crate::cli::config::Config;
use crate::cli::flags::Flags;
use crate::cli::{CommandLine, Console, Invocation, Route, help, usage};
use crate::complete;
use crate::finding::Finding;
use crate::link::{self, Link};
use crate::outcome::{Outcome, Stop};
use crate::pipeline::{self, OwnVoice};
use crate::slurm;
use crate::text::PROGRAM;

pub fn run(whole_line: &[OsString]) -> u8 {
    let Some((program, arguments)) = whole_line.split_first() else {
        return Outcome::Refused.status(false);
    };
    pipeline::survive_size_limit();
    let typed: Vec<String> = arguments
        .iter()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    if let [verb, rest @ ..] = &typed[..]
        && verb == complete::VERB
    {
        return print(
            &Config::load()
                .map(|config| complete::answer(rest, &config))
                .unwrap_or_default(),
        );
    }
    let relayed = slurm::relayed_arguments();
    let is_link = link::is_named(program);
    let line = CommandLine::new(relayed.as_deref().unwrap_or(arguments), relayed.is_some());
    // Under sacctmgr's name, --help and --version are sacctmgr's.
    if !is_link && let Some(topic) = line.help_topic() {
        let width = Console::new(&Flags::default(), false).out.width;
        return print(&help::for_words(topic, width));
    }
    if !is_link && line.asks_for_version() {
        return print(&format!("{PROGRAM} {}\n", env!("CARGO_PKG_VERSION")));
    }
    let flags = line.flags();
    let console = Console::new(
        flags.as_ref().unwrap_or(&line.fallback_flags()),
        line.options.has('v'),
    );
    let status =
        dispatch(&line, (program, arguments), flags, &console, typed).unwrap_or_else(|stop| {
            let status = stop.outcome.status(false);
            console.conclude(&stop.into(), line.may_write());
            status
        });
    console.close(status)
}

fn dispatch(
    line: &CommandLine,
    (program, arguments): (&OsString, &[OsString]),
    flags: Result<Flags, Box<Finding>>,
    console: &Console,
    typed: Vec<String>,
) -> Result<u8, Stop> {
    let mut invocation = Invocation::new(flags?, line, Config::load()?, console, typed)?;
    let mut route = line.route(&invocation.flags)?;
    let is_link = link::is_named(program);
    if is_link {
        route = link::adapt(program.clone(), &mut invocation, line, route);
    }
    let invocation = &invocation;
    let status = match route {
        Route::HandOver(arguments) => hand_over::as_it_is(invocation, arguments),
        Route::Unguarded(words) => hand_over::unguarded(invocation, words, line.rest.clone()),
        Route::Change(words) if is_link && Link::speaks_for(invocation, words) => Ok(
            change::command(invocation, &Link::new(invocation, words), words),
        ),
        Route::Change(words) => Ok(change::command(invocation, &OwnVoice(invocation), words)),
        Route::Stdin if io::stdin().is_terminal() => prompt::run(invocation, program, arguments),
        Route::Stdin => change::from_stdin(invocation, &line.rest),
        Route::Apply(file) => change::apply(invocation, file),
        Route::CheckFile(file) => change::check_file(invocation, file),
        Route::CheckCommand(words) => change::check_command(invocation, words),
        Route::History(arguments) => history::run(invocation, arguments),
        Route::Undo(arguments) => undo::run(invocation, arguments),
        Route::Expire => expire::run(invocation),
        Route::Limits(conditions) => limits::run(invocation, conditions),
        Route::Submission(conditions, options) => submission::run(invocation, conditions, options),
        Route::Members(words, file) => members::run(invocation, &words, file),
        Route::Move(words) => move_user::run(invocation, words),
        Route::Budgets(conditions) => budgets::run(invocation, conditions),
        Route::Gpus(conditions) => gpus::run(invocation, conditions),
        Route::Export(conditions) => export::run(invocation, conditions),
        Route::Audit => audit::run(invocation),
        Route::Explain(codes) => explain::run(invocation, codes),
        Route::Doctor => doctor::run(invocation),
        Route::Completions(arguments) => match complete::SCRIPTS
            .iter()
            .find(|(shell, _)| arguments == [*shell])
        {
            Some((_, script)) => Ok(print(script)),
            None => Err(usage("completions takes bash, zsh or fish", "completions SHELL").into()),
        },
    };
    status.map_err(|mut stop| {
        if let Ok(slurm) = invocation.slurm() {
            slurm.suggest_names(&mut stop.findings);
        }
        stop
    })
}

fn print(text: &str) -> u8 {
    let console = Console::new(&Flags::default(), false);
    console.print(text);
    console.close(0)
}
