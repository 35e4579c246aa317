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
use crate::model::Quirk;
use crate::outcome::{Answer, CallResult, Conclusion, Outcome, Stop, UsageResult};
use crate::plan::{Call, FormerUsage, Plan, Readback, unchecked_in};
use crate::slurm::{Slurm, Style, join};

/// How long slurmdbd may take to come back for the read-back.
const RESTART_GRACE: Duration = Duration::from_secs(5);

/// With `as_sacctmgr`, the conclusion has sacctmgr's own answer wherever that tells the truth.
pub fn run(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: &Approved,
    usage: &[FormerUsage],
    as_sacctmgr: bool,
) -> Conclusion {
    let (plan, console) = (approved.plan(), invocation.console);
    let slots: Vec<Slot> = plan
        .calls_to_send()
        .iter()
        .map(|call| Slot {
            call,
            sent: OnceLock::new(),
            is_reset: OnceLock::new(),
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
    let sender = Sender::new(slurm, plan, usage, style, invocation.is_quiet());
    slurm.release_programs(slots.len() != 1 || !plan.calls.iter().all(Call::sets_only_limits));
    let readback = signals::watching(
        || console.say("\nStopping once the write under way has ended and is read back...\n"),
        || {
            let reader = slurm.in_own_process_group();
            let standby = || (slots.len() == 1).then(|| reader.with_sacctmgr_started());
            let ((), standby) = join(|| sender.send_all(&slots, !as_sacctmgr), standby);
            let was_sent =
                slots.is_empty() || !slots.iter().all(|slot| slot.result().sent_nothing());
            was_sent.then(|| read_back(&reader.outside_session(), standby, plan))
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
        .filter_map(|slot| complaint(plan, slot, conclusion.outcome))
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

/// `readback` is `None` if nothing was sent.
fn conclude(
    slots: &[Slot],
    readback: Option<Result<Readback>>,
    was_interrupted: bool,
) -> Conclusion {
    let results: Vec<CallResult> = slots.iter().map(Slot::result).collect();
    let outcome = Outcome::of_calls(&results, readback.as_ref().and_then(|it| it.as_ref().ok()));
    let mut findings = Vec::new();
    let mut unsent = Vec::new();
    if outcome != Outcome::Stored {
        unsent = unchecked_in(
            slots
                .iter()
                .filter(|slot| matches!(slot.result().answer, Answer::Failure | Answer::NotSent))
                .map(|slot| slot.call),
        );
        if was_interrupted {
            findings.push(Finding::new(
                Code::SystemFailure,
                "interrupted: stopped between writes",
            ));
        }
    }
    let readback = readback.transpose().unwrap_or_else(|error| {
        findings.push(Finding::new(Code::SystemFailure, format!("{error:#}")));
        None
    });
    let usage = slots
        .iter()
        .filter(|slot| slot.result().answer != Answer::CutOff)
        .filter_map(|slot| {
            Some(UsageResult {
                cluster: slot.call.reset.as_ref()?.cluster.clone(),
                is_done: slot.result().answer.is_done(),
                is_verified: slot.is_reset.get().is_some(),
            })
        });
    Conclusion {
        outcome,
        findings,
        id: None,
        readback,
        usage: usage.collect(),
        unsent: unsent.into_iter().map(str::to_owned).collect(),
        echo: None,
    }
}

fn complaint(plan: &Plan, slot: &Slot, outcome: Outcome) -> Option<Finding> {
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
            "a write hangs when the database is busy, or when slurmctld does not answer; check that \
             slurmctld has the change with scontrol show assoc_mgr",
        )
    } else if sent.said.contains("Preemption loop") && plan.before.has(Quirk::RemembersPreemptList)
    {
        finding.help("an old slurmdbd remembers a Preempt list that was emptied: restart it, and run this again")
    } else if sent.was_denied() {
        finding.help("this takes a Slurm operator, or a coordinator of every account that is hit")
    } else {
        finding
    })
}
