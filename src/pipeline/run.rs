//! Read, plan, judge, show, ask, lock, journal, write, read back.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::approval::{self, Confirmation};
use super::{advice, execute, signals};
use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity, condense};
use crate::journal::{Ending, Intent, Journal, WriteLock};
use crate::outcome::{Conclusion, Proposal, Report, Stop};
use crate::plan::{self, Planned, Source};
use crate::render;

pub fn run(invocation: &Invocation, source: &Source) -> Report {
    let mut proposal = None;
    let conclusion = steps(invocation, source, &mut proposal).unwrap_or_else(Conclusion::from);
    Report {
        proposal,
        conclusion,
    }
}

/// Leaves in `shown` what the admin saw, however it ends.
fn steps(
    invocation: &Invocation,
    source: &Source,
    shown: &mut Option<Proposal>,
) -> Result<Conclusion, Stop> {
    let confirmation = Confirmation::of(invocation);
    let scope = source.scope();
    let slurm = invocation
        .slurm()
        .map_err(|error| without_slurm(source, error))?;
    // With nobody to ask, the lock is taken before the first read, which then needs no second.
    let will_write = confirmation == Confirmation::Given && !source.has_offline_errors();
    let early_lock = will_write.then(|| lock(invocation, source));

    let (snapshot, live) =
        advice::read(&slurm, source, &scope).map_err(|error| without_slurm(source, error))?;
    let Planned { plan, mut findings } = refuse_errors(invocation, plan::plan(source, snapshot))?;
    findings.extend(advice::findings(&slurm, source, &plan, live));
    let findings = condense(findings, &invocation.allowed());
    let proposal = shown.insert(Proposal { plan, findings });
    show(invocation, confirmation, proposal);

    let consent = approval::ask(confirmation, proposal)?;
    let approved = match early_lock {
        Some(lock) => consent.held_since_read(lock?),
        None => {
            let lock = lock(invocation, source)?;
            consent.unless_stale(lock, &plan::plan(source, slurm.snapshot(&scope)?))?
        }
    };

    let journal = invocation.journal()?;
    let interrupt = signals::catch()?;
    let id = journal.begin(&Intent::of(
        approved.plan(),
        invocation.author(),
        source.undoes(),
    ))?;
    let conclusion = execute::run(invocation, &slurm, &approved, &interrupt);
    Ok(close_entry(&journal, id, conclusion))
}

/// A line's own errors matter more than that Slurm is out of reach.
fn without_slurm(source: &Source, error: anyhow::Error) -> Stop {
    let mut errors = plan::check(source);
    errors.retain(Finding::is_error);
    if errors.is_empty() {
        error.into()
    } else {
        Stop::refused(errors)
    }
}

fn refuse_errors(invocation: &Invocation, planned: Planned) -> Result<Planned, Stop> {
    if !planned.findings.iter().any(Finding::is_error) {
        return Ok(planned);
    }
    let stopping = planned.findings.into_iter().filter(Finding::stops);
    Err(Stop::refused(condense(stopping, &invocation.allowed())))
}

fn lock(invocation: &Invocation, source: &Source) -> Result<WriteLock> {
    invocation.journal()?.lock(&source.tables_written(), || {
        invocation
            .console
            .say("Waiting for another run to finish its writes...\n");
    })
}

fn show(
    invocation: &Invocation,
    confirmation: Confirmation,
    Proposal { plan, findings }: &Proposal,
) {
    let console = invocation.console;
    if invocation.is_quiet() {
        let warnings: Vec<Finding> = findings
            .iter()
            .filter(|it| it.severity > Severity::Note)
            .cloned()
            .collect();
        return console.report(&warnings);
    }
    if !console.json {
        console.print(&render::diff(plan, console.out));
    }
    // Whoever is asked must see the diff, wherever stdout goes.
    if confirmation == Confirmation::Prompt && (console.json || !io::stdout().is_terminal()) {
        console.say(&render::diff(plan, console.err));
    }
    console.report(findings);
}

fn close_entry(journal: &Journal, id: u64, mut conclusion: Conclusion) -> Conclusion {
    if let Err(error) = journal.end(id, &Ending::of(&conclusion)) {
        let finding = Finding::new(Code::SystemFailure, format!("{error:#}"))
            .help(format!("entry {id} has no outcome; undo {id} still works"));
        conclusion.findings.push(Finding {
            severity: Severity::Warning,
            ..finding
        });
    }
    Conclusion {
        id: Some(id),
        ..conclusion
    }
}
