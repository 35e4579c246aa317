//! Has the calls made, reads back, and says what came of it.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::approval::Approved;
use super::echo;
use super::sender::{Sender, Slot};
use super::signals;
use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::outcome::{Answer, CallResult, Conclusion, Outcome, Stop};
use crate::plan::{Call, Plan, Readback, unchecked_in};
use crate::slurm::{Slurm, Style, join};

/// How long slurmdbd may take to come back for the read-back.
const RESTART_GRACE: Duration = Duration::from_secs(5);

/// With `as_sacctmgr`, the conclusion has sacctmgr's own answer wherever that tells the truth.
pub fn run(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: &Approved,
    as_sacctmgr: bool,
) -> Conclusion {
    let (plan, console) = (approved.plan(), invocation.console);
    let slots: Vec<Slot> = plan
        .calls_to_send()
        .iter()
        .map(|call| Slot {
            call,
            sent: OnceLock::new(),
        })
        .collect();
    let style = Style {
        options: if as_sacctmgr {
            invocation.options.of_output()
        } else {
            String::new()
        },
        answer: approved.repeats_question().then_some('y'),
    };
    let sender = Sender::new(slurm, plan, style, invocation.is_quiet());
    slurm.release_processes(slots.len() != 1 || !plan.calls.iter().all(Call::sets_only_limits));
    let readback = signals::watching(
        || console.say("\nStopping once the write under way has ended and is read back...\n"),
        || {
            let reader = slurm.in_own_process_group();
            let standby = || (slots.len() == 1).then(|| reader.with_standby());
            let ((), standby) = join(|| sender.send_all(&slots, !as_sacctmgr), standby);
            read_back(&reader.afresh(), standby.flatten(), plan)
        },
    );
    let mut conclusion = conclude(&slots, readback, signals::was_interrupted());
    if conclusion.outcome == Outcome::Stored && plan.calls.is_empty() {
        conclusion.outcome = Outcome::Unchanged;
    }
    if as_sacctmgr {
        let runs = slots
            .iter()
            .filter_map(|slot| slot.sent.get())
            .flat_map(|sent| sent.echoes.clone());
        conclusion.echo = echo::of_runs(plan, runs.collect(), conclusion.outcome);
    }
    // What sacctmgr said is in its echo.
    let told = slots
        .iter()
        .filter(|slot| conclusion.echo.is_none() || slot.result().answer == Answer::CutOff);
    let complaints: Vec<Finding> = told
        .filter_map(|slot| complaint(slot, conclusion.outcome))
        .collect();
    conclusion.findings.splice(0..0, complaints);
    conclusion
}

/// Has sacctmgr show the line and discard it, as it does for the answer "no".
pub fn decline(invocation: &Invocation, slurm: &Slurm, plan: &Plan) -> Conclusion {
    let style = Style {
        options: invocation.options.of_output(),
        answer: Some('n'),
    };
    let echo = match &plan.typed {
        Some(call) => slurm.send(call, plan, &style).echoes.pop(),
        None => Some(echo::in_its_words("Changes Discarded", 0)),
    };
    Conclusion {
        echo,
        ..Stop::from(Outcome::NotConfirmed).into()
    }
}

/// `standby` was connected before the write, so only its word that all is as planned is taken.
fn read_back(slurm: &Slurm, mut standby: Option<Slurm>, plan: &Plan) -> Result<Readback> {
    let scope = plan.readback_scope();
    let started = Instant::now();
    loop {
        let early = standby.take();
        let stored = early
            .as_ref()
            .unwrap_or(slurm)
            .read_back(&scope, &plan.before);
        match stored.map(|stored| plan.compare(stored)) {
            Err(_) if started.elapsed() < RESTART_GRACE.min(slurm.timeout) => {
                thread::sleep(Duration::from_millis(500))
            }
            Ok(readback) if early.is_some() && !readback.differences.is_empty() => {}
            readback => return readback,
        }
    }
}

fn conclude(slots: &[Slot], readback: Result<Readback>, was_interrupted: bool) -> Conclusion {
    let results: Vec<CallResult> = slots.iter().map(Slot::result).collect();
    let outcome = Outcome::of_calls(&results, readback.as_ref().ok());
    let mut findings = Vec::new();
    let mut unsent = Vec::new();
    if outcome != Outcome::Stored {
        unsent = unchecked_in(
            slots
                .iter()
                .filter(|slot| !slot.result().answer.is_done())
                .map(|slot| slot.call),
        );
        if was_interrupted {
            findings.push(Finding::new(
                Code::SystemFailure,
                "interrupted: stopped between writes",
            ));
        }
    }
    let readback = readback
        .inspect_err(|error| findings.push(Finding::new(Code::SystemFailure, format!("{error:#}"))))
        .ok();
    Conclusion {
        outcome,
        findings,
        id: None,
        readback,
        unsent: unsent.into_iter().map(str::to_owned).collect(),
        echo: None,
    }
}

fn complaint(slot: &Slot, outcome: Outcome) -> Option<Finding> {
    let sent = slot.sent.get().filter(|sent| !sent.said.is_empty())?;
    let is_harmless = outcome.is_success() || sent.answer.is_done();
    let code = if is_harmless {
        Code::SacctmgrSaid
    } else {
        Code::SystemFailure
    };
    let cause = if sent.was_denied() {
        "you lack the rights for this: "
    } else {
        ""
    };
    let finding = Finding::new(
        code,
        format!("{cause}sacctmgr {}: {}", sent.command, sent.said),
    )
    .at(slot.call.place.as_ref());
    Some(if sent.answer == Answer::CutOff {
        finding.help(
            "a write hangs when slurmctld does not answer; check that it has the change with \
             scontrol show assoc_mgr",
        )
    } else if sent.said.contains("Preemption loop") {
        finding.help("an old slurmdbd remembers a Preempt list that was emptied: restart it, and run this again")
    } else if sent.was_denied() {
        finding.help("this takes a Slurm operator, or a coordinator of every account that is hit")
    } else {
        finding
    })
}
