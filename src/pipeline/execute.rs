//! Makes the calls, reads back, and says what came of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::approval::Approved;
use super::echo;
use super::signals::Interrupt;
use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::outcome::{Answer, CallResult, Conclusion, Outcome, Stop};
use crate::plan::{Call, Plan, Readback, unchecked_in};
use crate::slurm::{Sent, Slurm, Style, join};

/// More gain nothing: slurmdbd commits about 21 changes a second.
const WRITERS: usize = 8;
/// Shorter runs of calls go one by one, so that a failure leaves a clean prefix.
const MIN_PARALLEL: usize = 16;
/// How long slurmdbd may take to come back for the read-back.
const RESTART_GRACE: Duration = Duration::from_secs(5);

/// One call, and how it went if it was made.
struct Slot<'a> {
    call: &'a Call,
    sent: OnceLock<Sent>,
}

impl Slot<'_> {
    fn result(&self) -> CallResult {
        CallResult {
            answer: self.sent.get().map_or(Answer::NotSent, |sent| sent.answer),
            is_unverifiable: self.call.is_unverifiable,
        }
    }
}

/// With `as_sacctmgr`, the conclusion has sacctmgr's own answer wherever that tells the truth.
pub fn run(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: &Approved,
    interrupt: &Interrupt,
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
    let sender = Sender {
        slurm: slurm
            .in_own_process_group()
            .with_time_for(records_at_stake(plan)),
        plan,
        style: Style {
            options: if as_sacctmgr {
                invocation.options.of_output()
            } else {
                String::new()
            },
            answer: approved.repeats_question().then_some('y'),
        },
        interrupt,
        has_failed: AtomicBool::new(false),
        progress: progress_bar(slots.len(), invocation.is_quiet()),
    };
    let readback = interrupt.watching(
        || console.say("\nStopping once the write under way has ended and is read back...\n"),
        || {
            let reader = slurm.in_own_process_group();
            let standby = || (slots.len() == 1).then(|| reader.with_standby());
            let ((), standby) = join(|| sender.send_all(&slots), standby);
            read_back(&reader, standby.flatten(), plan)
        },
    );
    let mut conclusion = conclude(&slots, readback, interrupt.has_come());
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

/// Slurm rewrites all that is under a moved account, and that was read.
fn records_at_stake(plan: &Plan) -> usize {
    if plan.diffs().any(|diff| diff.is_move()) {
        plan.after.records().count()
    } else if plan.calls.iter().all(Call::sets_only_limits) {
        0
    } else {
        plan.targets.len()
    }
}

fn progress_bar(calls: usize, is_quiet: bool) -> ProgressBar {
    match ProgressStyle::with_template("Writing {pos}/{len} [{wide_bar}] {eta}") {
        Ok(style) if calls > 1 && !is_quiet => {
            ProgressBar::new(calls as u64).with_style(style.progress_chars("=> "))
        }
        _ => ProgressBar::hidden(),
    }
}

struct Sender<'a> {
    slurm: Slurm,
    plan: &'a Plan,
    style: Style,
    interrupt: &'a Interrupt,
    has_failed: AtomicBool,
    progress: ProgressBar,
}

impl Sender<'_> {
    /// Stops at the first failure or signal.
    fn send_all(&self, slots: &[Slot]) {
        for run in slots.chunk_by(|a, b| a.call.is_independent && b.call.is_independent) {
            let next = AtomicUsize::new(0);
            let helpers = if run.len() < MIN_PARALLEL {
                0
            } else {
                WRITERS - 1
            };
            thread::scope(|scope| {
                for _ in 0..helpers {
                    // With fewer threads it is only slower.
                    let _ = thread::Builder::new()
                        .spawn_scoped(scope, || self.work_through(run, &next));
                }
                self.work_through(run, &next);
            });
        }
        self.progress.finish_and_clear();
    }

    fn work_through(&self, run: &[Slot], next: &AtomicUsize) {
        while !self.has_failed.load(SeqCst) && !self.interrupt.has_come() {
            let Some(slot) = run.get(next.fetch_add(1, SeqCst)) else {
                return;
            };
            let sent = slot
                .sent
                .get_or_init(|| self.slurm.send(slot.call, self.plan, &self.style));
            self.has_failed.fetch_or(!sent.answer.is_done(), SeqCst);
            self.progress.inc(1);
        }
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
