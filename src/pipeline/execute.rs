//! Has the calls made, reads back, and says what came of them.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use jiff::{SignedDuration, Timestamp};

use super::approval::Approved;
use crate::history::{Filter, other_write};

use super::sender::{PendingCall, Sender};
use super::signals;
use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::model::Quirk;
use crate::outcome::{Answer, CallResult, Conclusion, Enforcement, Outcome, UsageResult};
use crate::plan::{Call, Difference, Plan, Readback, leave_out, unchecked_in};
use crate::slurm::{CallStyle, Slurm, join};

/// How long slurmdbd may take to come back for the read-back.
const RESTART_GRACE: Duration = Duration::from_secs(5);

pub fn run(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: &Approved,
    style: CallStyle,
) -> Conclusion {
    let (plan, console) = (approved.plan(), invocation.console);
    let calls = Vec::from_iter(plan.calls_to_send().iter().map(PendingCall::new));
    let sender = Sender::new(slurm, plan, &approved.usage, style, invocation.is_quiet());
    slurm.release_programs(calls.len() != 1 || !plan.calls.iter().all(Call::sets_only_limits));
    let started = Timestamp::now();
    let mut readback = signals::watching(
        || console.say("\nStopping once the write under way has ended and is read back...\n"),
        || {
            let reader = slurm.in_own_process_group();
            let standby = || (calls.len() == 1).then(|| reader.with_sacctmgr_started());
            let ((), standby) = join(|| sender.send_all(&calls), standby);
            let was_sent =
                calls.is_empty() || !calls.iter().all(|pending| pending.result().sent_nothing());
            was_sent.then(|| read_back(&reader.outside_session(), standby, plan, &calls))
        },
    );
    let overtaken = (readback.iter_mut().flatten())
        .find_map(|it| take_out_other_writes(slurm, plan, it, started));
    let mut conclusion = conclude(&calls, readback, signals::was_interrupted());
    conclusion.findings.extend(overtaken);
    if conclusion.outcome == Outcome::Stored && plan.calls.is_empty() {
        conclusion.outcome = Outcome::Unchanged;
    }
    let complaints = calls
        .iter()
        .filter_map(|pending| complaint(plan, pending, conclusion.outcome));
    conclusion.findings.splice(0..0, Vec::from_iter(complaints));
    conclusion
}

/// `standby` was connected before the write, so we trust it only if it says that all is as planned.
fn read_back(
    slurm: &Slurm,
    mut standby: Option<Slurm>,
    plan: &Plan,
    calls: &[PendingCall],
) -> Result<Readback> {
    let compare = |mut stored| {
        let unsent = calls.iter().filter(|it| it.result().sent_nothing());
        leave_out(
            unsent.flat_map(|it| &it.call.expects),
            &plan.before,
            &mut stored,
        );
        plan.compare(stored)
    };
    let scope = plan.readback_scope();
    let started = Instant::now();
    loop {
        let early = standby.take();
        let stored = early
            .as_ref()
            .unwrap_or(slurm)
            .read_back(&scope, &plan.before);
        match stored.map(compare) {
            Err(_) if started.elapsed() < RESTART_GRACE.min(slurm.timeout) => {
                thread::sleep(Duration::from_millis(500))
            }
            Ok(readback) if early.is_some() && !readback.differences.is_empty() => {}
            readback => return readback,
        }
    }
}

/// Where admins count from each other's values, the next may have written before we could read back.
fn take_out_other_writes(
    slurm: &Slurm,
    plan: &Plan,
    readback: &mut Readback,
    started: Timestamp,
) -> Option<Finding> {
    let is_shared = |difference: &Difference| plan.expected().any(|(id, _)| *id == difference.id);
    readback.differences.iter().find(|it| is_shared(it))?;
    // The log has whole seconds.
    let start = started.checked_sub(SignedDuration::from_secs(1)).ok()?;
    let users = plan
        .expected()
        .filter(|(id, _)| id.is_user_assoc())
        .map(|(id, _)| id.name().clone());
    let mut filter = Filter::default();
    if plan.expected().all(|(id, _)| id.is_user_assoc()) {
        filter.users = users.collect();
    }
    let log = slurm.outside_session().writes_since(start, &filter).ok()?;
    let mut note = None;
    readback.differences.retain(|difference| {
        let Some(write) = is_shared(difference)
            .then(|| other_write(&log, plan, difference))
            .flatten()
        else {
            return true;
        };
        let why = format!(
            "{} has changed {} too, at the same moment",
            write.actor, difference.id
        );
        note = Some(Finding::new(Code::OVERTAKEN, why).about(&difference.id));
        false
    });
    note
}

/// `readback` is `None` if nothing was sent.
fn conclude(
    calls: &[PendingCall],
    readback: Option<Result<Readback>>,
    was_interrupted: bool,
) -> Conclusion {
    let results: Vec<CallResult> = calls.iter().map(PendingCall::result).collect();
    let outcome = Outcome::of_calls(&results, readback.as_ref().and_then(|it| it.as_ref().ok()));
    let mut findings = Vec::new();
    let mut unsent = Vec::new();
    if outcome != Outcome::Stored {
        unsent = unchecked_in(
            calls
                .iter()
                .filter(|pending| {
                    matches!(
                        pending.result().answer,
                        Answer::Failure | Answer::NotSent | Answer::Clash
                    )
                })
                .map(|pending| pending.call),
        );
        if was_interrupted {
            findings.push(Finding::new(
                Code::SYSTEM_FAILURE,
                "interrupted: stopped between writes",
            ));
        }
    }
    let readback = readback.transpose().unwrap_or_else(|error| {
        findings.push(Finding::new(Code::SYSTEM_FAILURE, format!("{error:#}")));
        None
    });
    let usage = calls
        .iter()
        .filter(|pending| pending.result().answer != Answer::CutOff)
        .filter_map(|pending| {
            Some(UsageResult {
                cluster: pending.call.reset.as_ref()?.cluster.clone(),
                is_done: pending.result().answer.is_done(),
                is_verified: pending.is_reset.get().is_some(),
            })
        });
    Conclusion {
        outcome,
        findings,
        id: None,
        enforcement: Enforcement::default(),
        readback,
        usage: usage.collect(),
        unsent: unsent.into_iter().map(str::to_owned).collect(),
        printed: calls
            .iter()
            .filter_map(|it| it.sent.get())
            .flat_map(|it| it.printed.clone())
            .collect(),
    }
}

fn complaint(plan: &Plan, pending: &PendingCall, outcome: Outcome) -> Option<Finding> {
    let sent = pending.sent.get().filter(|sent| !sent.said.is_empty())?;
    let is_harmless = outcome.is_success() || sent.answer.is_done();
    let code = if is_harmless {
        Code::SACCTMGR_SAID
    } else if sent.answer == Answer::Clash {
        Code::STALE_PLAN
    } else {
        Code::SYSTEM_FAILURE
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
    .at(pending.call.place.as_ref());
    Some(if sent.answer == Answer::CutOff {
        finding.help(
            "a write hangs when the database is busy, or when slurmctld does not answer; check that \
             slurmctld has the change with scontrol show assoc_mgr",
        )
    } else if sent.said.contains("Preemption loop") && plan.before.has(Quirk::RemembersPreemptList)
    {
        finding.help("an old slurmdbd remembers a Preempt list that was emptied: restart it, and run this again")
    } else if sent.was_denied() {
        finding.help(
            "a coordinator may change only what is under their accounts, within the limits and the QOS of those \
             accounts, and not where slurmdbd has DisableCoordDBD; ask an operator or an administrator",
        )
    } else {
        finding
    })
}
