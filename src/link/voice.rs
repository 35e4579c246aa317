//! A single write, or a `load`, that answers with sacctmgr's text and status wherever those tell the truth.

use std::cell::{Cell, OnceCell};
use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use super::question::{self, Reply};
use super::{refusal, text, typed_line};
use crate::cli::Invocation;
use crate::finding::{Code, Severity, dangers};
use crate::input::Input;
use crate::input::command::{self, CommandKind};
use crate::input::keywords::Verb;
use crate::model::Name;
use crate::outcome::{Outcome, Printed, Proposal, Report, Stop};
use crate::pipeline::{OwnVoice, Voice, nobody_to_ask};
use crate::plan::{Plan, Source, Tolerance};
use crate::slurm::CallStyle;
use crate::text::plain;

/// sacctmgr asks slurmdbd between the two headings of a `modify`. The `expect` scripts of Slurm's own
/// test suite need that pause: if they get both headings at once, they match the second and miss the first.
const BETWEEN_HEADINGS: Duration = Duration::from_millis(50);

pub struct Link<'a> {
    invocation: &'a Invocation<'a>,
    own: OwnVoice<'a>,
    words: &'a [String],
    reply: Cell<Option<Reply>>,
    loaded_cluster: OnceCell<Name>,
}

impl<'a> Link<'a> {
    /// A caller who asks for JSON, for an end or for the impact knows this program, and gets its own words.
    pub fn speaks_for(invocation: &Invocation, words: &[String]) -> bool {
        let is_single = command::is_guarded(words) || command::kind(words) == CommandKind::Load;
        let flags = &invocation.flags;
        is_single && !invocation.console.json && flags.until.is_none() && flags.impact.is_none()
    }

    pub fn new(invocation: &'a Invocation<'a>, words: &'a [String]) -> Self {
        Self {
            invocation,
            own: OwnVoice(invocation),
            words,
            reply: Cell::new(None),
            loaded_cluster: OnceCell::new(),
        }
    }

    /// Gives sacctmgr's answer, or `None` where the caller needs our own words.
    fn answer(&self, report: &Report) -> Option<Printed> {
        let runs = &report.conclusion.printed;
        let is_declined = self.reply.get().is_some_and(|reply| !reply.is_yes);
        match (report.conclusion.outcome, report.plan()) {
            (Outcome::Refused, _) if refusal::is_worth_asking(self.words, report.findings()) => {
                let (printed, has_asked) = self.decline()?;
                (!has_asked && printed.status != 0).then_some(printed)
            }
            (Outcome::NotConfirmed, Some(plan)) if is_declined => match plan.single_call {
                Some(_) => Some(self.decline()?.0),
                None => Some(text::saying("Changes Discarded", 0)),
            },
            (Outcome::Stored | Outcome::Unchanged, Some(plan)) if plan.single_call.is_some() => {
                Some(runs.last().cloned().unwrap_or_default())
            }
            (Outcome::Unchanged, Some(plan)) => Some(self.nothing_to_do(plan)),
            (Outcome::Stored, _) => Some(text::joined(runs, 0)),
            (Outcome::Failed, _) => {
                let status = runs.last()?.status;
                (status != 0).then(|| text::joined(runs, status))
            }
            _ => None,
        }
    }

    fn decline(&self) -> Option<(Printed, bool)> {
        self.invocation
            .slurm()
            .ok()?
            .decline(self.words, &self.style(), self.invocation.yes())
    }

    /// The answer to a line that changes nothing, and that cannot be sent as it was typed.
    fn nothing_to_do(&self, plan: &Plan) -> Printed {
        let names_absent = plan.line.matches_nothing || plan.line.skips_names;
        if names_absent
            && refusal::is_safe_to_try(self.words)
            && let Some((printed, false)) = self.decline()
        {
            return printed;
        }
        match command::verb(self.words) {
            Some(Verb::Load) => text::saying("Nothing new added.", 0),
            Some(Verb::Add) => text::saying("Nothing new added.", 1),
            Some(Verb::Delete) => text::saying("Nothing deleted", 1),
            _ => text::saying("Nothing modified", plan.line.matches_nothing.into()),
        }
    }

    /// A pipe gets sacctmgr's text and no more. A terminal gets our warnings and the undo line too.
    fn print(&self, answer: &Printed, mut report: Report) {
        let console = self.invocation.console;
        console.say(&harmless(&answer.stderr, io::stderr().is_terminal()));
        if let Some(cluster) = self.loaded_cluster.get() {
            console.print(&format!("For cluster {}\n", plain(cluster)));
        }
        let is_on_screen = io::stdout().is_terminal();
        let text = harmless(&answer.stdout, is_on_screen);
        let (first, second) =
            text.split_at(text.find("\n Modified").map_or(text.len(), |at| at + 1));
        console.print(first);
        if is_on_screen && !second.is_empty() {
            thread::sleep(BETWEEN_HEADINGS);
        }
        console.print(second);
        if report.conclusion.outcome == Outcome::Stored {
            // What sacctmgr said has been printed, unless it was cut off.
            let has_text = !report.conclusion.printed.is_empty();
            let is_wanted =
                |code| io::stderr().is_terminal() && !(has_text && code == Code::SACCTMGR_SAID);
            report.conclusion.findings.retain(|it| is_wanted(it.code));
            console.tell(&report, is_on_screen && !self.invocation.is_quiet());
        }
    }
}

impl Voice for Link<'_> {
    fn tolerance(&self) -> Tolerance {
        Tolerance {
            absent_names: true,
            repeated_limits: true,
            odd_lines: true,
        }
    }

    fn choose_calls(&self, source: &Source, plan: &mut Plan) {
        match source {
            Source::Input(Input::Script(script)) => {
                plan.single_call = script
                    .lines
                    .first()
                    .and_then(|line| typed_line::call(line, plan));
            }
            Source::Input(Input::Dump(dump)) => {
                drop(self.loaded_cluster.set(dump.subtree.cluster.clone()))
            }
            _ => {}
        }
    }

    fn style(&self) -> CallStyle {
        CallStyle {
            options: self.invocation.options.without_immediate(),
            with_question: self.reply.get().is_some_and(|reply| reply.wants_question),
            with_each_text: true,
        }
    }

    fn remark(&self, text: &str) {
        if io::stderr().is_terminal() {
            self.own.remark(text);
        }
    }

    fn show(&self, proposal: &Proposal) {
        let is_dry_run = self.invocation.flags.dry_run;
        let least = if is_dry_run || io::stderr().is_terminal() {
            Severity::Note
        } else {
            Severity::Danger
        };
        self.own
            .show_part(proposal, is_dry_run || io::stdout().is_terminal(), least);
    }

    fn ask(&self, proposal: &Proposal) -> Result<(), Stop> {
        let (console, has_work) = (self.invocation.console, proposal.has_work());
        let (has_person, has_danger) =
            (self.own.can_ask(), !dangers(&proposal.findings).is_empty());
        let plainly = |is_yes| Reply {
            is_yes,
            wants_question: false,
        };
        let mut reply = match has_person {
            true if has_danger || !io::stdin().is_terminal() => return self.own.ask(proposal),
            // If sacctmgr finds a record that we did not find, nobody has agreed to change it.
            true if !has_work => plainly(!proposal.plan.line.matches_nothing),
            true => plainly(question::is_yes_key(console).unwrap_or(false)),
            false if has_danger => return Err(Outcome::Refused.into()),
            false if has_work => question::piped_reply(console, true).ok_or_else(nobody_to_ask)?,
            false => question::piped_reply(console, false).unwrap_or(plainly(false)),
        };
        reply.wants_question &= proposal.plan.single_call.is_some();
        self.reply.set(Some(reply));
        if reply.is_yes {
            Ok(())
        } else {
            Err(Outcome::NotConfirmed.into())
        }
    }

    fn conclude(&self, mut report: Report) -> u8 {
        if self.invocation.flags.dry_run {
            // The real run would get sacctmgr's status 1. A delete has then done what was wanted.
            let matches_nothing = report.plan().is_some_and(|plan| plan.line.matches_nothing);
            if matches_nothing && command::verb(self.words) != Some(Verb::Delete) {
                report.conclusion.outcome = Outcome::Failed;
            }
        } else if let Some(answer) = self.answer(&report) {
            let outcome = report.conclusion.outcome;
            self.print(&answer, report);
            let is_lost = outcome == Outcome::Stored && self.invocation.console.has_lost_output();
            return if is_lost {
                outcome.status_with(false, true)
            } else {
                answer.status
            };
        }
        self.own.conclude(report)
    }
}

/// Keeps a name in sacctmgr's text from driving a terminal.
fn harmless(text: &str, is_for_terminal: bool) -> String {
    if is_for_terminal {
        Vec::from_iter(text.split('\n').map(plain)).join("\n")
    } else {
        text.to_owned()
    }
}
