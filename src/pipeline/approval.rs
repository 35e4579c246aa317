//! The only way to an `Approved` plan, which is all that `execute` takes.

use anyhow::Result;

use super::prompt;
use crate::finding::{Code, Finding, Severity};
use crate::invocation::Invocation;
use crate::journal::WriteLock;
use crate::outcome::Outcome;
use crate::plan::Plan;

pub enum Verdict {
    Go(Consent),
    Stop(Outcome, Vec<Finding>),
}

/// `--yes` or a person agreed to the diff.
pub struct Consent(());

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

pub fn decide(invocation: &Invocation, plan: &Plan, findings: &[Finding]) -> Verdict {
    let mut dangers: Vec<Code> = findings
        .iter()
        .filter(|finding| finding.severity == Severity::Danger)
        .map(|finding| finding.code)
        .collect();
    dangers.dedup();
    let nobody_is_asked = invocation.yes() || invocation.flags.dry_run || plan.writes.is_empty();
    if nobody_is_asked && !dangers.is_empty() {
        Verdict::Stop(Outcome::Refused, Vec::new())
    } else if plan.writes.is_empty() {
        Verdict::Stop(Outcome::Unchanged, Vec::new())
    } else if invocation.flags.dry_run {
        Verdict::Stop(Outcome::Pending, Vec::new())
    } else if invocation.yes() {
        Verdict::Go(Consent(()))
    } else if !prompt::is_possible(invocation) {
        let finding = Finding::new(Code::Usage, "there is no terminal to ask on")
            .help("add --yes to apply the change, or --dry-run to only see it");
        Verdict::Stop(Outcome::NotConfirmed, vec![finding])
    } else if prompt::ask(&dangers) {
        Verdict::Go(Consent(()))
    } else {
        Verdict::Stop(Outcome::NotConfirmed, Vec::new())
    }
}

impl Consent {
    /// `held` is a lock from before the plan's read. Without one, the plan is made again under a
    /// fresh lock, and `None` means that it came out differently.
    pub fn confirm(
        self,
        plan: &Plan,
        held: Option<Result<WriteLock>>,
        replan: impl FnOnce() -> Result<(WriteLock, Plan)>,
    ) -> Result<Option<Approved<'_>>> {
        if let Some(lock) = held {
            return Ok(Some(Approved { plan, _lock: lock? }));
        }
        let (lock, fresh) = replan()?;
        let still_true = !fresh.findings.iter().any(Finding::is_error) && plan.is_same_as(&fresh);
        Ok(still_true.then_some(Approved { plan, _lock: lock }))
    }
}
