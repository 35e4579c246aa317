//! The only way to an `Approved` plan, which is all that `execute` takes.

use std::io::{self, IsTerminal};

use super::its_question::{self, Reply};
use super::prompt;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, dangers};
use crate::journal::WriteLock;
use crate::outcome::{Outcome, Proposal, Stop};
use crate::plan::{Miss, Plan, Planned};

/// Where the answer to the question comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
    /// A dry run asks nothing.
    NotWanted,
    /// By `--yes`.
    Given,
    Prompt,
    /// One key, after sacctmgr's own words: a program on the terminal may wait for them.
    Key,
    /// From stdin, as sacctmgr takes it.
    Piped,
    /// There is no terminal.
    Impossible,
}

impl Confirmation {
    pub fn of(invocation: &Invocation, as_sacctmgr: bool) -> Self {
        if invocation.flags.dry_run {
            Self::NotWanted
        } else if invocation.yes() {
            Self::Given
        } else if prompt::is_possible(invocation.stdin_used.get()) {
            if as_sacctmgr && invocation.is_link() && io::stdin().is_terminal() {
                Self::Key
            } else {
                Self::Prompt
            }
        } else if as_sacctmgr {
            Self::Piped
        } else {
            Self::Impossible
        }
    }
}

pub enum Decision<'a> {
    Yes(Consent<'a>),
    /// The caller expects what sacctmgr prints for that answer.
    No,
}

/// `--yes` or a person agreed to this plan, or it changes nothing.
pub struct Consent<'a> {
    plan: &'a Plan,
    /// The answer was piped in, and sacctmgr's text is to have its question.
    repeats_question: bool,
}

/// Agreed to, still true, and locked against our other runs.
pub struct Approved<'a> {
    consent: Consent<'a>,
    _lock: WriteLock,
}

impl Approved<'_> {
    pub fn plan(&self) -> &Plan {
        self.consent.plan
    }

    pub fn repeats_question(&self) -> bool {
        self.consent.repeats_question
    }
}

pub fn ask<'a>(
    invocation: &Invocation,
    confirmation: Confirmation,
    proposal: &'a Proposal,
) -> Result<Decision<'a>, Stop> {
    let Proposal { plan, findings, .. } = proposal;
    let dangers = dangers(findings);
    let has_work = proposal.has_work();
    let can_accept = has_work
        && matches!(
            confirmation,
            Confirmation::Prompt | Confirmation::Key | Confirmation::Impossible
        );
    if !dangers.is_empty() && !can_accept {
        return Err(Outcome::Refused.into());
    }
    if !has_work && (plan.typed.is_none() || confirmation == Confirmation::NotWanted) {
        // As sacctmgr fails, where it finds nothing.
        return Err(if plan.miss == Some(Miss::NoMatch) {
            Outcome::Failed
        } else {
            Outcome::Unchanged
        }
        .into());
    }
    let mut consent = Consent {
        plan,
        repeats_question: false,
    };
    match confirmation {
        Confirmation::NotWanted if proposal.only_closes() => return Err(Outcome::Unchanged.into()),
        Confirmation::NotWanted => return Err(Outcome::Pending.into()),
        _ if proposal.only_closes() => {}
        Confirmation::Given => {}
        // Should sacctmgr find what we did not, nobody has agreed to that.
        Confirmation::Prompt if plan.miss.is_some() => return Ok(Decision::No),
        Confirmation::Prompt if !has_work => {}
        Confirmation::Key if !has_work || dangers.is_empty() => {
            let is_yes = || its_question::is_yes_key(invocation.console).unwrap_or(false);
            if plan.miss.is_some() || has_work && !is_yes() {
                return Ok(Decision::No);
            }
        }
        Confirmation::Prompt | Confirmation::Key if prompt::ask(&dangers) => {}
        Confirmation::Prompt | Confirmation::Key => return Err(Outcome::NotConfirmed.into()),
        Confirmation::Piped => match its_question::piped_reply(invocation.console, has_work) {
            Some(Reply {
                is_yes: true,
                was_asked,
            }) => consent.repeats_question = !was_asked && plan.typed.is_some(),
            None if has_work => return Err(nobody_to_ask()),
            _ => return Ok(Decision::No),
        },
        Confirmation::Impossible => return Err(nobody_to_ask()),
    }
    Ok(Decision::Yes(consent))
}

fn nobody_to_ask() -> Stop {
    let finding = Finding::new(Code::Usage, "there is no terminal to ask on")
        .help("add --yes to apply the change, or --dry-run to only see it");
    Stop {
        outcome: Outcome::NotConfirmed,
        findings: vec![finding],
    }
}

impl<'a> Consent<'a> {
    /// With a lock that was taken before the plan's snapshot was read.
    pub fn held_since_read(self, lock: WriteLock) -> Approved<'a> {
        Approved {
            consent: self,
            _lock: lock,
        }
    }

    /// `fresh` was read and planned under `lock`.
    pub fn unless_stale(self, lock: WriteLock, fresh: &Planned) -> Result<Approved<'a>, Stop> {
        if fresh.findings.iter().any(Finding::is_error) || !self.plan.is_same_as(&fresh.plan) {
            let why =
                "the records changed while the question was open, so the diff above is out of date";
            return Err(Finding::new(Code::StalePlan, why)
                .help("run the command again to see the new one")
                .into());
        }
        Ok(self.held_since_read(lock))
    }
}
