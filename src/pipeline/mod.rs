//! The one path to a write: read, plan, advise, show, ask, journal, write, read back.

mod advice;
mod approval;
mod execute;
mod prompt;
mod signals;

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::batch::{Batch, Needs};
use crate::finding::{Code, Finding, Severity, condense};
use crate::invocation::Invocation;
use crate::journal::{Deviation, Ending, Intent, WriteLock, now};
use crate::outcome::{Outcome, Report};
use crate::plan::Plan;
use crate::render;
use crate::slurm::Slurm;
use approval::{Approved, Verdict};

pub fn run(invocation: &Invocation, batch: &Batch) -> Report {
    let needs = batch.needs();
    let start = || -> Result<_> {
        let slurm = invocation.slurm()?;
        // With nobody to ask, the lock is taken before the first read, which then needs no second.
        let lock = (invocation.yes() && !invocation.flags.dry_run && !needs.doomed)
            .then(|| lock(invocation, &needs));
        let (snapshot, controller) = advice::read(&slurm, &needs)?;
        Ok((slurm, lock, snapshot, controller))
    };
    let (slurm, lock, snapshot, controller) = match start() {
        Ok(started) => started,
        Err(error) => {
            let faults = Vec::from_iter(
                batch
                    .check(invocation.fix_flags())
                    .into_iter()
                    .filter(Finding::is_error),
            );
            return if faults.is_empty() {
                Report::failure(&error)
            } else {
                Report::new(Outcome::Refused, faults)
            };
        }
    };
    let mut plan = batch.plan(snapshot, &needs.scope, invocation.fix_flags());
    let mut findings = std::mem::take(&mut plan.findings);
    if findings.iter().any(Finding::is_error) {
        findings.retain(|finding| finding.severity >= Severity::Danger);
        return Report::new(Outcome::Refused, condense(findings, &invocation.allowed()));
    }
    let undoes = if let Batch::Undo(reversal) = batch {
        Some(reversal.id)
    } else {
        None
    };
    findings.extend(advice::findings(
        &slurm,
        &plan,
        controller,
        undoes.is_some(),
    ));
    let findings = condense(findings, &invocation.allowed());
    show(invocation, &plan, &findings);

    let report = match approval::decide(invocation, &plan, &findings) {
        Verdict::Stop(outcome, why) => Ok(Report::new(outcome, why)),
        Verdict::Go(consent) => consent
            .confirm(&plan, lock, || {
                lock_and_replan(invocation, &slurm, batch, &needs)
            })
            .and_then(|approved| match approved {
                Some(approved) => write(invocation, &slurm, approved, undoes),
                None => Ok(stale()),
            }),
    };
    Report {
        plan: Some(plan),
        findings,
        ..report.unwrap_or_else(|error| Report::failure(&error))
    }
}

fn lock(invocation: &Invocation, needs: &Needs) -> Result<WriteLock> {
    invocation
        .journal()?
        .lock(needs.writes_qos, needs.writes_assoc, || {
            invocation
                .console
                .say("Waiting for another run to finish its writes...\n")
        })
}

fn lock_and_replan(
    invocation: &Invocation,
    slurm: &Slurm,
    batch: &Batch,
    needs: &Needs,
) -> Result<(WriteLock, Plan)> {
    let lock = lock(invocation, needs)?;
    Ok((
        lock,
        batch.plan(slurm.snapshot(&needs.scope)?, &needs.scope, &[]),
    ))
}

fn stale() -> Report {
    let finding = Finding::new(
        Code::StalePlan,
        "the records changed while the question was open, so the diff above is out of date",
    );
    Report::new(
        Outcome::Refused,
        vec![finding.help("run the command again to see the new one")],
    )
}

fn show(invocation: &Invocation, plan: &Plan, findings: &[Finding]) {
    let console = invocation.console;
    if invocation.is_quiet() {
        return console.report(&Vec::from_iter(
            findings
                .iter()
                .filter(|finding| finding.severity > Severity::Note)
                .cloned(),
        ));
    }
    if !console.json {
        console.print(&render::diff(plan, console.out));
    }
    // Whoever is asked must see the diff, wherever stdout goes.
    let will_ask =
        !invocation.yes() && !invocation.flags.dry_run && prompt::is_possible(invocation);
    if will_ask && (console.json || !io::stdout().is_terminal()) {
        console.say(&render::diff(plan, console.err));
    }
    console.report(findings);
}

fn write(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: Approved,
    undoes: Option<u64>,
) -> Result<Report> {
    let journal = invocation.journal()?;
    let stop = signals::catch()?;
    let id = journal.begin(&Intent::of(approved.plan(), invocation.author(), undoes))?;
    let console = invocation.console;
    let tell =
        || console.say("\nStopping once the write under way has ended and is read back...\n");
    let mut report = signals::watching(&stop, tell, || {
        execute::run(&slurm.shielded(), &approved, &stop, !invocation.is_quiet())
    });
    let differences = report
        .readback
        .iter()
        .flat_map(|readback| &readback.differences)
        .map(Deviation::from)
        .collect();
    let ending = Ending {
        time: now(),
        outcome: report.outcome.name().to_owned(),
        differences,
        unsent: report.unsent.clone(),
    };
    if let Err(error) = journal.end(id, &ending) {
        let finding = Finding::new(Code::SystemFailure, format!("{error:#}"))
            .help(format!("entry {id} has no outcome; undo {id} still works"));
        report.late.push(Finding {
            severity: Severity::Warning,
            ..finding
        });
    }
    Ok(Report {
        id: Some(id),
        ..report
    })
}
