//! The only way to an `Approved` plan, which is all that `execute` takes.

use super::prompt;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, dangers};
use crate::journal::WriteLock;
use crate::outcome::{Outcome, Proposal, Stop};
use crate::plan::{Plan, Planned};

/// Where the answer to the question comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
    /// A dry run asks nothing.
    NotWanted,
    /// By `--yes`.
    Given,
    Prompt,
    /// There is no terminal.
    Impossible,
}

impl Confirmation {
    pub fn of(invocation: &Invocation) -> Self {
        if invocation.flags.dry_run {
            Self::NotWanted
        } else if invocation.yes() {
            Self::Given
        } else if prompt::is_possible(invocation.stdin_used.get()) {
            Self::Prompt
        } else {
            Self::Impossible
        }
    }
}

/// `--yes` or a person agreed to this plan.
pub struct Consent<'a>(&'a Plan);

/// Agreed to, still true, and locked against our other runs.
pub struct Approved<'a> {
    plan: &'a Plan,
    _lock: WriteLock,
}

impl Approved<'_> {
    pub fn plan(&self) -> &Plan {
        self.plan
    }
}

pub fn ask(
    confirmation: Confirmation,
    Proposal { plan, findings }: &Proposal,
) -> Result<Consent<'_>, Stop> {
    let dangers = dangers(findings);
    let is_unattended = matches!(confirmation, Confirmation::NotWanted | Confirmation::Given);
    if !dangers.is_empty() && (is_unattended || plan.calls.is_empty()) {
        return Err(Outcome::Refused.into());
    }
    if plan.calls.is_empty() {
        return Err(Outcome::Unchanged.into());
    }
    match confirmation {
        Confirmation::NotWanted => Err(Outcome::Pending.into()),
        Confirmation::Given => Ok(Consent(plan)),
        Confirmation::Prompt if prompt::ask(&dangers) => Ok(Consent(plan)),
        Confirmation::Prompt => Err(Outcome::NotConfirmed.into()),
        Confirmation::Impossible => {
            let finding = Finding::new(Code::Usage, "there is no terminal to ask on")
                .help("add --yes to apply the change, or --dry-run to only see it");
            Err(Stop {
                outcome: Outcome::NotConfirmed,
                findings: vec![finding],
            })
        }
    }
}

impl<'a> Consent<'a> {
    /// With a lock that was taken before the plan's snapshot was read.
    pub fn held_since_read(self, lock: WriteLock) -> Approved<'a> {
        Approved {
            plan: self.0,
            _lock: lock,
        }
    }

    /// `fresh` was read and planned under `lock`.
    pub fn unless_stale(self, lock: WriteLock, fresh: &Planned) -> Result<Approved<'a>, Stop> {
        if fresh.findings.iter().any(Finding::is_error) || !self.0.is_same_as(&fresh.plan) {
            let why =
                "the records changed while the question was open, so the diff above is out of date";
            return Err(Finding::new(Code::StalePlan, why)
                .help("run the command again to see the new one")
                .into());
        }
        Ok(Approved {
            plan: self.0,
            _lock: lock,
        })
    }
}
