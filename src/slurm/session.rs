//! Chooses how to run reads: one after another in a program that stays, or side by side in a program each.
//!
//! Where slurmdbd answers at once, starting a process is most of what a read costs. Where it does not,
//! the waits overlap only in separate processes. The time of sacctmgr's first answer tells which it is.
//! A busy host makes that answer late too, and more processes would only add to its load. So we give up on a late
//! sacctmgr only if its release is known to delay requests, or if it is very late.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Result;

use super::client::{SHOW, Slurm, answer_of};
use super::dialogue::Dialogue;
use super::join::{Read, join_all};
use crate::model::{Quirk, Release};
use crate::process::{Ended, Output};

/// A release with `Quirk::DelaysRequests` takes 140 ms to connect and to answer one request.
const QUICK_START: Duration = Duration::from_millis(100);
/// A sacctmgr of a later release gets this much more time.
const LATE_START: Duration = Duration::from_secs(1);
const VERSION: [&str; 1] = ["--version"];
/// This request is cheap, and its answer is never empty.
const PROBE: [&str; 3] = ["show", "tres", "format=ID"];

impl Slurm {
    /// Gives a `Slurm` whose sacctmgr and scontrol stay from one read to the next.
    pub fn in_session(&self) -> Self {
        let mut slurm = self.clone();
        slurm.session.get_or_insert_with(Arc::default);
        slurm
    }

    /// Gives a `Slurm` that makes new connections. An old connection may not see all that has changed since it was
    /// made.
    pub fn outside_session(&self) -> Self {
        let mut slurm = self.clone();
        slurm.session = None;
        slurm
    }

    /// Prepares for a write. A write that `may_alter_tables` would wait for an idle sacctmgr's open transaction.
    pub fn release_programs(&self, may_alter_tables: bool) {
        let Some(session) = &self.session else { return };
        if may_alter_tables && let Ok(mut sacctmgr) = session.sacctmgr.lock() {
            *sacctmgr = None;
        }
    }

    /// Gives a `Slurm` whose sacctmgr is running already, so that it connects while other work goes on.
    pub fn with_sacctmgr_started(&self) -> Self {
        let slurm = self.in_session();
        if let Some(Ok(mut sacctmgr)) = slurm.session.as_ref().map(|it| it.sacctmgr.lock()) {
            *sacctmgr = sacctmgr.take().or_else(|| self.start_dialogue());
        }
        slurm
    }

    pub fn has_scontrol_waiting(&self) -> bool {
        let scontrol = self.session.as_ref().and_then(|it| it.scontrol.lock().ok());
        scontrol.is_some_and(|mut it| {
            it.as_mut()
                .is_some_and(|it| it.is_ready_within(Duration::ZERO))
        })
    }

    fn start_dialogue(&self) -> Option<Dialogue> {
        Dialogue::start(
            "sacctmgr",
            self.command(&["--readonly", SHOW[0]]),
            &PROBE.join(" "),
        )
    }

    fn has_started(&self, dialogue: &mut Dialogue) -> bool {
        dialogue.is_ready_within(QUICK_START)
            || !Quirk::DelaysRequests.is_in(self.release_from(None))
                && dialogue.is_ready_late(LATE_START.min(self.timeout))
    }

    /// The release of sacctmgr itself, which needs no answer from slurmdbd.
    pub(super) fn client_release(&self) -> Option<Release> {
        let is_known = self.client_release.get().is_some();
        let ask = || self.ask_in_session(&[VERSION.to_vec()])?.pop()?;
        self.release_from((!is_known).then(ask).flatten())
    }

    fn release_from(&self, answer: Option<Output>) -> Option<Release> {
        *self.client_release.get_or_init(|| {
            let output = answer.or_else(|| self.run_alone(&VERSION).ok())?;
            output.stdout.split_whitespace().find_map(Release::parse)
        })
    }

    /// Runs commands of sacctmgr that only read. `parse` gets the place of each in the list, and its output.
    pub(super) fn run_reads<T: Send>(
        &self,
        reads: &[Vec<String>],
        parse: impl Fn(usize, Output) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let reads = Vec::from_iter(
            reads
                .iter()
                .map(|words| Vec::from_iter(words.iter().map(String::as_str))),
        );
        let answers = self
            .ask_in_session(&reads)
            .unwrap_or_else(|| vec![None; reads.len()]);
        let needs_processes = answers.iter().any(Option::is_none);
        let parse = &parse;
        let tasks = reads
            .iter()
            .zip(answers)
            .enumerate()
            .map(|(at, (words, answer))| -> Read<T> {
                Box::new(move || parse(at, answer.map_or_else(|| self.run_alone(words), Ok)?))
            });
        if needs_processes {
            join_all(tasks.collect())
        } else {
            tasks.map(|task| task()).collect()
        }
    }

    /// Gives the answer to a read that only saves time, or `None` if it would cost a process or a slow request.
    pub(super) fn read_if_quick(&self, words: &[String]) -> Option<String> {
        if self.is_slow.load(Relaxed) {
            return None;
        }
        let words = Vec::from_iter(words.iter().map(String::as_str));
        // The reads that count come afterwards, and a silent slurmdbd must not cost the whole timeout twice.
        let mut hasty = self.clone();
        hasty.timeout = LATE_START.min(self.timeout);
        let output = hasty.ask_in_session(&[words])?.pop()??;
        (output.ended == Ended::Status(0)).then_some(output.stdout)
    }

    fn ask_in_session(&self, reads: &[Vec<&str>]) -> Option<Vec<Option<Output>>> {
        let mut sacctmgr = self.session.as_ref()?.sacctmgr.lock().ok()?;
        if sacctmgr.is_none() && !self.is_slow.load(Relaxed) {
            let is_quick = self.has_started(sacctmgr.insert(self.start_dialogue()?));
            self.is_slow.store(!is_quick, Relaxed);
        }
        let dialogue = sacctmgr.as_mut()?;
        // On a slow connection, only a single read gains from a program that has connected already.
        let is_ready = match self.is_slow.load(Relaxed) {
            true => reads.len() == 1 && dialogue.is_ready_within(Duration::ZERO),
            false => self.has_started(dialogue),
        };
        let mut answers = Vec::new();
        for words in reads {
            let answer = is_ready.then(|| dialogue.ask(at_prompt(words)?, self.timeout))?;
            if matches!(
                answer,
                Some(Output {
                    ended: Ended::TimedOut(_),
                    ..
                })
            ) {
                return Some(vec![answer; reads.len()]);
            }
            answers.push(answer);
        }
        // Without a connection, sacctmgr answers each `show` with nothing, and a wrapper may hide why.
        let is_empty = |answer: &Output| answer.stdout.is_empty();
        let is_connected = !answers.iter().flatten().any(is_empty)
            || dialogue
                .ask(&PROBE, self.timeout)
                .is_some_and(|it| !is_empty(&it));
        is_connected.then_some(answers)
    }

    /// Gives the answer of `scontrol -a -o`, or `None` if these words need a program of their own.
    pub(super) fn ask_scontrol_in_session(
        &self,
        words: &[&str],
        timeout: Duration,
    ) -> Option<Result<String>> {
        let mut scontrol = self.session.as_ref()?.scontrol.lock().ok()?;
        let wait = if scontrol.is_none() {
            QUICK_START
        } else {
            Duration::ZERO
        };
        if scontrol.is_none() {
            *scontrol = Dialogue::start(
                "scontrol",
                self.companion("scontrol", &["-a", "-o"]).ok()?,
                "version",
            );
        }
        let dialogue = scontrol.as_mut()?;
        let output = dialogue
            .is_ready_within(wait)
            .then(|| dialogue.ask(words, timeout))??;

        Some(answer_of("scontrol", output))
    }

    pub(super) fn ask_scontrol(&self, words: &[&str]) -> Result<String> {
        self.ask_scontrol_in_session(words, self.controller_timeout)
            .unwrap_or_else(|| self.ask_controller("scontrol", &[&["-a", "-o"], words].concat()))
    }
}

/// The words of a read as they are typed at sacctmgr's prompt, if they can be typed there.
fn at_prompt<'a>(words: &'a [&'a str]) -> Option<&'a [&'a str]> {
    match words {
        ["--version"] => Some(&["version"]),
        ["show", "config"] => Some(words),
        _ if words.starts_with(&SHOW) => Some(&words[1..]),
        _ => None,
    }
}

#[test]
fn only_a_show_in_our_own_format_goes_to_the_prompt() {
    assert_eq!(at_prompt(&["-nP", "show", "qos"]).unwrap(), ["show", "qos"]);
    for words in [["-nP", "dump", "a"], ["--json", "show", "qos"]] {
        assert_eq!(at_prompt(&words), None);
    }
}
