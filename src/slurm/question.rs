//! A write that sacctmgr holds at its question to commit, as a last check.
//!
//! Without `-i`, sacctmgr makes the change in a transaction, prints what it hit, and waits. The rows
//! stay locked, and other readers still see the old values. Only this program answers, never a person.
//! If it is killed, sacctmgr discards the change after 30 seconds.

use std::time::Instant;

use anyhow::Result;

use super::client::Slurm;
use crate::process::{Child, Ended, Output};

/// How sacctmgr is called, which shapes the text that it prints.
#[derive(Clone, Debug, Default)]
pub struct CallStyle {
    /// sacctmgr's own options, such as `-Q`.
    pub options: Vec<String>,
    /// Whether sacctmgr is to print its question, to which the answer is yes.
    pub with_question: bool,
    /// Whether each call is to print its own text, so that none goes through `load`.
    pub with_each_text: bool,
}

impl CallStyle {
    pub(super) fn before<'a>(&'a self, words: &[&'a str]) -> Vec<&'a str> {
        let options = self.options.iter().map(String::as_str);
        options.chain(["--"]).chain(words.iter().copied()).collect()
    }
}

const PROMPT: &str = "(N/y): ";

pub const QUESTION: &str =
    "Would you like to commit changes? (You have 30 seconds to decide)\n(N/y): ";

const DISCARDED: &str = "Changes Discarded";

pub struct HeldWrite {
    pub output: Output,
    /// Why the answer was no. Then nothing was stored.
    pub objection: Option<String>,
}

impl HeldWrite {
    /// Whether the answer was yes and sacctmgr discarded the change all the same, because the check took too long or a
    /// wrapper script did not pass the answer on.
    pub fn missed_the_answer(&self) -> bool {
        self.objection.is_none()
            && self.output.ended == Ended::Status(0)
            && self.output.stdout.contains(DISCARDED)
    }

    /// Unless the caller wants the question, the output is as it would have been with `-i`.
    pub fn output_in(mut self, style: &CallStyle) -> Output {
        if !style.with_question {
            self.output.stdout = self.output.stdout.replace(&format!("{QUESTION}\n"), "");
        }
        self.output
    }
}

impl Slurm {
    pub(super) fn start_held(&self, words: &[&str]) -> Result<Child> {
        // At the end of its input, an older sacctmgr asks again without end, with the rows locked.
        Child::with_endless_stdin("sacctmgr", self.command(words))
    }

    /// `object` gets all that sacctmgr has printed, and gives a reason not to commit if there is one.
    pub(super) fn commit_unless(
        &self,
        mut child: Child,
        object: impl Fn(&str) -> Option<String>,
    ) -> Result<HeldWrite> {
        let mut deadline = Instant::now() + self.timeout;
        let mut objection = None;
        while child.await_prompt(PROMPT, deadline) {
            let asked = Instant::now();
            objection = objection.or_else(|| object(&child.printed()));
            // A line end would answer the next question.
            child.tell(if objection.is_none() { "y" } else { "n" });
            deadline += asked.elapsed();
        }
        let mut output = child.finish("", deadline.saturating_duration_since(Instant::now()))?;
        if let Ended::TimedOut(after) = &mut output.ended {
            *after = self.timeout;
        }
        Ok(HeldWrite { output, objection })
    }
}
