//! Sends the writes, reads back, and says what came of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::approval::Approved;
use crate::finding::{Code, Finding};
use crate::outcome::{Outcome, Report};
use crate::plan::{Plan, Readback, Write};
use crate::slurm::{Sent, Slurm};

/// More gain nothing: slurmdbd commits about 21 changes a second.
const WRITERS: usize = 8;
/// Shorter runs of calls go one by one, so that a failure leaves a clean prefix.
const MIN_PARALLEL: usize = 16;
/// How long slurmdbd may take to come back for the read-back.
const RESTART_GRACE: Duration = Duration::from_secs(5);

pub fn run(slurm: &Slurm, approved: &Approved, stop: &AtomicBool, show_progress: bool) -> Report {
    let plan = approved.plan();
    let sent = send(slurm, &plan.writes, stop, show_progress);
    let calls = || plan.writes.iter().zip(sent.iter().map(OnceLock::get));
    let went_through =
        |write: &Write, sent: Option<&Sent>| sent.is_some_and(|sent| is_done(write, sent));
    let unchecked = || calls().filter(|(write, _)| write.unchecked.is_some());
    let unsent = Vec::from_iter(
        unchecked()
            .filter(|(write, sent)| !went_through(write, *sent))
            .filter_map(|(write, _)| write.unchecked.clone()),
    );
    let may_have_acted =
        unchecked().any(|(_, sent)| sent.is_some_and(|sent| sent.ok || sent.cut_off));
    let stopped = calls().any(|(write, sent)| !went_through(write, sent));

    let readback = read_back(slurm, plan);
    let outcome = match &readback {
        Err(_) => Outcome::Unknown,
        Ok(_) if unchecked().any(|(_, sent)| sent.is_some_and(|sent| sent.cut_off)) => {
            Outcome::Unknown
        }
        Ok(readback) if readback.differences.is_empty() && unsent.is_empty() => Outcome::Stored,
        Ok(readback) if stopped && readback.nothing_changed() && !may_have_acted => Outcome::Failed,
        Ok(readback)
            if stopped
                && readback
                    .differences
                    .iter()
                    .all(|difference| difference.untouched) =>
        {
            Outcome::Partial
        }
        Ok(_) => Outcome::Differs,
    };

    let mut late = Vec::new();
    for (write, sent) in calls()
        .filter_map(|(write, sent)| Some((write, sent?)))
        .filter(|(_, sent)| !sent.said.is_empty())
    {
        let code = if outcome == Outcome::Stored || is_done(write, sent) {
            Code::SacctmgrSaid
        } else {
            Code::SystemFailure
        };
        let finding = Finding::new(
            code,
            format!(
                "sacctmgr {}: {}",
                write.words[..write.words.len().min(2)].join(" "),
                sent.said
            ),
        )
        .at(write.place.as_ref());
        late.push(match (sent.cut_off, sent.said.contains("denied")) {
            (true, _) => finding.help("a write hangs when slurmctld does not answer; check that it has the new limits with scontrol show assoc_mgr"),
            (_, true) => finding.help("this takes a Slurm operator, or a coordinator of every account that is hit"),
            _ => finding,
        });
    }
    if stop.load(SeqCst) && outcome != Outcome::Stored {
        late.push(Finding::new(
            Code::SystemFailure,
            "interrupted: stopped between writes",
        ));
    }
    if let Err(error) = &readback {
        late.push(Finding::new(Code::SystemFailure, format!("{error:#}")));
    }
    Report {
        readback: readback.ok(),
        unsent,
        ..Report::new(outcome, late)
    }
}

/// For a key that we don't check, "it is so already" comes as status 1.
fn is_done(write: &Write, sent: &Sent) -> bool {
    let had_nothing_to_do = [
        "Nothing modified",
        "Nothing new added",
        "didn't affect anything",
        "Nothing deleted",
    ]
    .iter()
    .any(|words| sent.said.contains(words));
    sent.ok || write.unchecked.is_some() && had_nothing_to_do && !sent.said.contains("denied")
}

/// Stops at the first failure or signal. A slot stays empty for each call that was not made.
fn send(
    slurm: &Slurm,
    writes: &[Write],
    stop: &AtomicBool,
    show_progress: bool,
) -> Vec<OnceLock<Sent>> {
    let sent: Vec<OnceLock<Sent>> = writes.iter().map(|_| OnceLock::new()).collect();
    let bar = if show_progress && writes.len() > 1 {
        ProgressBar::new(writes.len() as u64)
    } else {
        ProgressBar::hidden()
    };
    bar.set_style(
        ProgressStyle::with_template("Writing {pos}/{len} [{wide_bar}] {eta}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> "),
    );
    let failed = AtomicBool::new(false);
    let mut first = 0;
    for run in writes.chunk_by(|a, b| a.independent && b.independent) {
        let next = AtomicUsize::new(0);
        let work = || {
            while !failed.load(SeqCst) && !stop.load(SeqCst) {
                let at = next.fetch_add(1, SeqCst);
                let Some(write) = run.get(at) else { break };
                failed.fetch_or(
                    !is_done(write, sent[first + at].get_or_init(|| slurm.write(write))),
                    SeqCst,
                );
                bar.inc(1);
            }
        };
        thread::scope(|scope| {
            for _ in 1..if run.len() < MIN_PARALLEL { 1 } else { WRITERS } {
                // With fewer threads it is only slower.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        first += run.len();
    }
    bar.finish_and_clear();
    sent
}

fn read_back(slurm: &Slurm, plan: &Plan) -> Result<Readback> {
    let (scope, started) = (plan.readback_scope(), Instant::now());
    loop {
        match slurm.read_back(&scope, &plan.before) {
            Err(_) if started.elapsed() < RESTART_GRACE.min(slurm.timeout) => {
                thread::sleep(Duration::from_millis(500))
            }
            stored => return Ok(plan.compare(&stored?)),
        }
    }
}
