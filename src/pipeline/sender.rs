//! Makes the calls of a plan: in order, side by side, or many in one `load`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};

use super::signals::was_interrupted;
use super::usage;
use crate::outcome::{Answer, CallResult};
use crate::plan::{Call, FormerUsage, Plan};
use crate::slurm::{CallStyle, Sent, Slurm, bulk};

/// More writers than this gain nothing, since slurmdbd commits about 21 changes a second.
const WRITERS: usize = 8;
/// Shorter runs of calls go one by one, so that a failure leaves a clean prefix.
const MIN_PARALLEL: usize = 16;

pub struct PendingCall<'a> {
    pub call: &'a Call,
    pub sent: OnceLock<Sent>,
    /// Whether slurmctld has the call's reset of usage, if slurmctld says anything.
    pub is_reset: OnceLock<bool>,
}

impl<'a> PendingCall<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self {
            call,
            sent: OnceLock::new(),
            is_reset: OnceLock::new(),
        }
    }

    pub fn result(&self) -> CallResult {
        CallResult {
            answer: self.sent.get().map_or(Answer::NotSent, |sent| sent.answer),
            is_unverifiable: self.call.is_unverifiable,
            is_partial: self.sent.get().is_some_and(|sent| sent.is_partial),
        }
    }
}

pub struct Sender<'a> {
    slurm: Slurm,
    plan: &'a Plan,
    usage: &'a [FormerUsage],
    style: CallStyle,
    has_failed: AtomicBool,
    progress: ProgressBar,
}

impl<'a> Sender<'a> {
    pub fn new(
        slurm: &Slurm,
        plan: &'a Plan,
        usage: &'a [FormerUsage],
        style: CallStyle,
        is_quiet: bool,
    ) -> Self {
        Self {
            slurm: slurm
                .outside_session()
                .in_own_process_group()
                .with_time_for(records_at_stake(plan)),
            plan,
            usage,
            style,
            has_failed: AtomicBool::new(false),
            progress: progress_bar(plan.calls_to_send().len(), is_quiet),
        }
    }

    /// Stops at the first failure or signal.
    pub fn send_all(&self, calls: &[PendingCall]) {
        for run in calls.chunk_by(|a, b| a.call.is_independent && b.call.is_independent) {
            if !self.style.with_each_text && run.len() >= bulk::MIN_CALLS_PER_LOAD && self.goes_on()
            {
                self.load(run);
            }
            let next = AtomicUsize::new(0);
            let helpers = if run.len() < MIN_PARALLEL {
                0
            } else {
                WRITERS - 1
            };
            thread::scope(|scope| {
                for _ in 0..helpers {
                    // If a thread cannot be started, the work is only slower.
                    let _ = thread::Builder::new()
                        .spawn_scoped(scope, || self.work_through(run, &next));
                }
                self.work_through(run, &next);
            });
        }
        self.progress.finish_and_clear();
    }

    fn goes_on(&self) -> bool {
        !self.has_failed.load(SeqCst) && !was_interrupted()
    }

    /// Sends the calls that `load` can do, and leaves the others unsent.
    fn load(&self, run: &[PendingCall]) {
        let (loadable, lines): (Vec<&PendingCall>, Vec<Vec<bulk::LoadLine>>) = run
            .iter()
            .filter_map(|pending| Some((pending, bulk::lines(pending.call, self.plan)?)))
            .unzip();
        let calls = Vec::from_iter(lines.iter().map(Vec::as_slice));
        self.progress.tick();
        let Some(count) = self.slurm.calls_per_load(&calls) else {
            return;
        };
        let parts = loadable.chunks(count).zip(calls.chunks(count));
        for (part, calls) in parts.take_while(|_| self.goes_on()) {
            let Some(mut sent) = self.slurm.send_as_file(calls) else {
                return;
            };
            for pending in part {
                // The complaint of one `load` is told only once.
                let said = std::mem::take(&mut sent.said);
                self.fill(pending, || Sent {
                    said,
                    ..sent.clone()
                });
            }
        }
    }

    fn work_through(&self, run: &[PendingCall], next: &AtomicUsize) {
        while self.goes_on() {
            let Some(pending) = run.get(next.fetch_add(1, SeqCst)) else {
                return;
            };
            self.fill(pending, || self.send(pending));
        }
    }

    fn send(&self, pending: &PendingCall) -> Sent {
        let mut sent = self.slurm.send(pending.call, self.plan, &self.style);
        if let Some(reset) = &pending.call.reset
            && let Some(is_reset) =
                usage::read_back(&self.slurm, self.plan, reset, self.usage, &mut sent)
        {
            pending.is_reset.get_or_init(|| is_reset);
        }
        sent
    }

    fn fill(&self, pending: &PendingCall, send: impl FnOnce() -> Sent) {
        pending.sent.get_or_init(|| {
            let sent = send();
            self.has_failed.fetch_or(!sent.answer.is_done(), SeqCst);
            self.progress.inc(1);
            sent
        });
    }
}

/// Slurm rewrites all that is under a moved account, and all of that was read.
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
