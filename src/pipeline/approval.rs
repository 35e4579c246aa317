//! The only way to an `Approved` plan, which is all that `execute` takes.

use super::temporary;
use super::voice::Voice;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, dangers};
use crate::journal::WriteLock;
use crate::outcome::{Outcome, Proposal, Stop};
use crate::plan::{FormerUsage, Plan, first_moved};

/// The proof that `--yes` or the caller has agreed to a proposal.
pub struct Consent<'a>(&'a Proposal);

/// A plan that is agreed to, still true, and locked against our other runs.
pub struct Approved<'a> {
    consent: Consent<'a>,
    /// The usage that the plan takes away, as it was last read.
    pub usage: Vec<FormerUsage>,
    _lock: WriteLock,
}

impl Approved<'_> {
    pub fn plan(&self) -> &Plan {
        &self.consent.0.plan
    }
}

/// Returns `None` if there is nothing to send, and so nothing to agree to.
pub fn ask<'a>(
    invocation: &Invocation,
    voice: &dyn Voice,
    proposal: &'a Proposal,
) -> Result<Option<Consent<'a>>, Stop> {
    let (has_work, is_dry_run) = (proposal.has_work(), invocation.flags.dry_run);
    let may_accept_danger = has_work && !is_dry_run && !invocation.yes();
    if proposal.is_unexpected() || !may_accept_danger && !dangers(&proposal.findings).is_empty() {
        return Err(Outcome::Refused.into());
    }
    if is_dry_run && has_work && !proposal.only_closes() {
        return Err(Outcome::Pending.into());
    }
    if is_dry_run {
        return Err(Outcome::Unchanged.into());
    }
    if !has_work && proposal.plan.single_call.is_none() {
        return Ok(None);
    }
    if !invocation.yes() && !proposal.only_closes() {
        voice.ask(proposal)?;
    }
    Ok(Some(Consent(proposal)))
}

impl<'a> Consent<'a> {
    /// `lock` was taken before the proposal's snapshot was read.
    pub fn held_since_read(self, lock: WriteLock) -> Approved<'a> {
        let usage = self.0.usage.clone();
        Approved {
            consent: self,
            usage,
            _lock: lock,
        }
    }

    /// `fresh` was read and planned under `lock`. While the question was open, the records may have
    /// changed, and so may the jobs and the usage.
    pub fn unless_stale(
        self,
        lock: WriteLock,
        fresh: Result<Proposal, Stop>,
    ) -> Result<Approved<'a>, Stop> {
        let shown = self.0;
        let fresh = match fresh {
            Err(stop) if stop.outcome == Outcome::Refused => return Err(stale(stop.findings)),
            fresh => fresh?,
        };
        let expected = Vec::from_iter(shown.plan.expected().cloned());
        if first_moved(&expected, &shown.plan.before, &fresh.plan.before).is_some() {
            return Err(Stop {
                outcome: Outcome::Failed,
                ..stale(Vec::new())
            });
        }
        if !shown.plan.is_same_as(&fresh.plan) {
            return Err(stale(Vec::new()));
        }
        if (&shown.temporary.expiry, &shown.temporary.revivals)
            != (&fresh.temporary.expiry, &fresh.temporary.revivals)
        {
            return Err(temporary::stale());
        }
        let was_accepted = |new: &Finding| {
            let mut old = shown.findings.iter().filter(|it| it.stops());
            old.any(|old| (old.code, &old.record) == (new.code, &new.record))
        };
        let mut new = fresh.findings;
        new.retain(|it| it.stops() && !was_accepted(it));
        if !new.is_empty() {
            return Err(stale(new));
        }
        Ok(Approved {
            consent: self,
            usage: fresh.usage,
            _lock: lock,
        })
    }
}

fn stale(mut findings: Vec<Finding>) -> Stop {
    if findings.iter().all(|it| it.code != Code::STALE_PLAN) {
        let what = if findings.is_empty() {
            "the records changed"
        } else {
            "that came about"
        };
        let why = format!("{what} while the question was open, so the diff above is out of date");
        findings.push(
            Finding::new(Code::STALE_PLAN, why).help("run the command again to see the new one"),
        );
    }
    Stop::refused(findings)
}
