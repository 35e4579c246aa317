//! How the pipeline talks to its caller, and how it does so under this program's own name.

use std::io::{self, IsTerminal};

use super::question;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity, dangers};
use crate::outcome::{Outcome, Proposal, Report, Stop};
use crate::plan::{Plan, Source, Tolerance};
use crate::render::{self, fix};
use crate::slurm::CallStyle;

/// The words and the exit status that a caller gets for a write.
pub trait Voice {
    fn tolerance(&self) -> Tolerance {
        Tolerance::default()
    }

    /// May give the plan a `single_call`, for the sake of the text that sacctmgr then prints.
    fn choose_calls(&self, _: &Source, _: &mut Plan) {}

    fn style(&self) -> CallStyle {
        CallStyle::default()
    }

    fn remark(&self, text: &str);

    fn show(&self, proposal: &Proposal);

    /// Returns `Ok` only if the caller agrees. Only a person may agree to a danger.
    fn ask(&self, proposal: &Proposal) -> Result<(), Stop>;

    /// Prints the last words, and gives the exit status.
    fn conclude(&self, report: Report) -> u8;
}

/// Our own diff, findings, undo line and statuses.
pub struct OwnVoice<'a>(pub &'a Invocation<'a>);

impl OwnVoice<'_> {
    pub fn can_ask(&self) -> bool {
        question::is_possible(self.0.stdin_used.get())
    }

    /// Shows the findings of at least that severity, and puts the diff on stdout if `prints_diff`.
    pub fn show_part(&self, proposal: &Proposal, prints_diff: bool, least: Severity) {
        let (invocation, console) = (self.0, self.0.console);
        let is_unexpected = proposal.is_unexpected();
        if (prints_diff && !invocation.is_quiet() || is_unexpected) && !console.json {
            console.print(&render::proposal(proposal, console.out));
        }
        // Whoever is asked must see the diff, wherever stdout goes.
        let is_on_screen = !console.json && io::stdout().is_terminal();
        let will_ask = !invocation.flags.dry_run && !invocation.yes() && !is_unexpected;
        if will_ask && self.can_ask() && !is_on_screen {
            console.say(&render::proposal(proposal, console.err));
        }
        let least = if invocation.is_quiet() {
            least.max(Severity::Warning)
        } else {
            least
        };
        let findings = proposal.findings.iter().filter(|it| it.severity >= least);
        console.report(&Vec::from_iter(findings.cloned()));
    }
}

impl Voice for OwnVoice<'_> {
    fn remark(&self, text: &str) {
        self.0.console.say(text);
    }

    fn show(&self, proposal: &Proposal) {
        if !proposal.only_closes() || !proposal.findings.is_empty() || self.0.flags.dry_run {
            self.show_part(proposal, true, Severity::Note);
        }
    }

    fn ask(&self, proposal: &Proposal) -> Result<(), Stop> {
        if !self.can_ask() {
            return Err(nobody_to_ask());
        }
        if !question::ask(&dangers(&proposal.findings)) {
            return Err(Outcome::NotConfirmed.into());
        }
        Ok(())
    }

    fn conclude(&self, mut report: Report) -> u8 {
        let (flags, console) = (&self.0.flags, self.0.console);
        let outcome = report.conclusion.outcome;
        fix::add_flags(&mut report.conclusion.findings, &flags.to_carry());
        console.conclude(&report, !outcome.is_success() || !self.0.is_quiet());
        outcome.status_with(flags.exit_code, console.has_lost_output())
    }
}

pub fn nobody_to_ask() -> Stop {
    let finding = Finding::new(Code::USAGE, "there is no terminal to ask on")
        .help("add --yes to apply the change, or --dry-run to only see it");
    Stop {
        outcome: Outcome::NotConfirmed,
        findings: vec![finding],
    }
}
