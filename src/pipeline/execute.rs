//! Makes the calls, reads back, and says what came of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::approval::Approved;
use super::signals::Interrupt;
use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::outcome::{Answer, CallResult, Conclusion, Outcome};
use crate::plan::{Call, Plan, Readback, unchecked_in};
use crate::slurm::{Sent, Slurm};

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

pub fn run(
    invocation: &Invocation,
    slurm: &Slurm,
    approved: &Approved,
    interrupt: &Interrupt,
) -> Conclusion {
    let (plan, console) = (approved.plan(), invocation.console);
    let slots: Vec<Slot> = plan
        .calls
        .iter()
        .map(|call| Slot {
            call,
            sent: OnceLock::new(),
        })
        .collect();
    let sender = Sender {
        slurm: slurm.in_own_process_group(),
        plan,
        interrupt,
        has_failed: AtomicBool::new(false),
        progress: progress_bar(slots.len(), invocation.is_quiet()),
    };
    let readback = interrupt.watching(
        || console.say("\nStopping once the write under way has ended and is read back...\n"),
        || {
            sender.send_all(&slots);
            read_back(&sender.slurm, plan)
        },
    );
    conclude(&slots, readback, interrupt.has_come())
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
                .get_or_init(|| self.slurm.send(slot.call, self.plan));
            self.has_failed.fetch_or(!sent.answer.is_done(), SeqCst);
            self.progress.inc(1);
        }
    }
}

fn read_back(slurm: &Slurm, plan: &Plan) -> Result<Readback> {
    let scope = plan.readback_scope();
    let started = Instant::now();
    loop {
        match slurm.read_back(&scope, &plan.before) {
            Err(_) if started.elapsed() < RESTART_GRACE.min(slurm.timeout) => {
                thread::sleep(Duration::from_millis(500))
            }
            stored => return Ok(plan.compare(stored?)),
        }
    }
}

fn conclude(slots: &[Slot], readback: Result<Readback>, was_interrupted: bool) -> Conclusion {
    let results: Vec<CallResult> = slots.iter().map(Slot::result).collect();
    let outcome = Outcome::of_calls(&results, readback.as_ref().ok());
    let mut findings: Vec<Finding> = slots
        .iter()
        .filter_map(|slot| complaint(slot, outcome))
        .collect();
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
    let mut readback = readback
        .inspect_err(|error| findings.push(Finding::new(Code::SystemFailure, format!("{error:#}"))))
        .ok();
    if let Some(readback) = &mut readback
        && matches!(outcome, Outcome::Failed | Outcome::Partial)
    {
        // `unsent` tells of the others, in the words that the diff used.
        readback
            .differences
            .retain(|difference| difference.is_in_diff() || unsent.is_empty());
    }
    Conclusion {
        outcome,
        findings,
        id: None,
        readback,
        unsent: unsent.into_iter().map(str::to_owned).collect(),
    }
}

fn complaint(slot: &Slot, outcome: Outcome) -> Option<Finding> {
    let sent = slot.sent.get().filter(|sent| !sent.said.is_empty())?;
    let is_harmless = outcome == Outcome::Stored || sent.answer.is_done();
    let code = if is_harmless {
        Code::SacctmgrSaid
    } else {
        Code::SystemFailure
    };
    let finding = Finding::new(code, format!("sacctmgr {}: {}", sent.command, sent.said))
        .at(slot.call.place.as_ref());
    Some(if sent.answer == Answer::CutOff {
        finding.help(
            "a write hangs when slurmctld does not answer; check that it has the new limits with \
             scontrol show assoc_mgr",
        )
    } else if sent.was_denied() {
        finding.help("this takes a Slurm operator, or a coordinator of every account that is hit")
    } else {
        finding
    })
}
