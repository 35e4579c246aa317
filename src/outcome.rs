//! How a run ends, and the exit status for it.

use jiff::Timestamp;

use crate::finding::{Code, Finding};
use crate::in_force::impact::{HurtJob, PastImpact};
use crate::model::{Controller, Name};
use crate::plan::{Difference, FormerUsage, Plan, Readback};
use crate::temporary::TemporaryEffect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    Unchanged,
    /// A dry run found something to change.
    Pending,
    Checked,
    Failed,
    Refused,
    NotConfirmed,
    Partial,
    Differs,
    Unknown,
    /// The database is as planned, and slurmctld enforces something else.
    NotEnforced,
}

/// What is known of slurmctld after a change that the database has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Enforcement {
    /// The change has no record of which slurmctld keeps limits.
    #[default]
    NoLimits,
    Enforced,
    /// slurmctld has all that it shows, and it does not show every changed value.
    AsFarAsShown,
    /// Only the database was verified, for this reason.
    StoredOnly(String),
}

/// The exit status when changes are pending under `--exit-code`, or when `audit` found something.
pub const ATTENTION: u8 = 5;

/// What sacctmgr made of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Success,
    /// The records were already as the call wanted them.
    NothingToDo,
    Failure,
    /// sacctmgr was killed or lost contact, so the work may be done, or slurmdbd may still do it.
    CutOff,
    /// The run stopped before this call, or sacctmgr could not reach slurmdbd.
    NotSent,
    /// The call was not committed, since somebody had changed a value that it counts from.
    Clash,
}

impl Answer {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Success | Self::NothingToDo)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CallResult {
    pub answer: Answer,
    /// Whether sacctmgr's answer has to count, because the read-back cannot show what the call did.
    pub is_unverifiable: bool,
    /// Whether the call failed after a part of its work was done.
    pub is_partial: bool,
}

impl CallResult {
    pub fn sent_nothing(&self) -> bool {
        matches!(self.answer, Answer::NotSent | Answer::Clash) && !self.is_partial
    }
}

pub struct UsageResult {
    pub cluster: Name,
    pub is_done: bool,
    /// Whether the cluster's slurmctld has confirmed the reset.
    pub is_verified: bool,
}

impl Outcome {
    /// Judges a run that came as far as its calls. `readback` is `None` if the read-back failed.
    pub fn of_calls(calls: &[CallResult], readback: Option<&Readback>) -> Self {
        if !calls.is_empty() && calls.iter().all(CallResult::sent_nothing) {
            return Self::Failed;
        }
        let Some(readback) = readback else {
            return Self::Unknown;
        };
        let unverifiable: Vec<Answer> = calls
            .iter()
            .filter(|call| call.is_unverifiable)
            .map(|call| call.answer)
            .collect();
        // A commit that was cut off may land after the read-back.
        let may_land_later = !readback.differences.is_empty()
            && calls.iter().any(|call| call.answer == Answer::CutOff);
        if may_land_later || unverifiable.contains(&Answer::CutOff) {
            return Self::Unknown;
        }
        if readback.differences.is_empty() && unverifiable.iter().all(|answer| answer.is_done()) {
            return Self::Stored;
        }
        let stopped = calls.iter().any(|call| !call.answer.is_done());
        if !stopped
            || readback
                .differences
                .iter()
                .any(|difference| !difference.untouched)
        {
            return Self::Differs;
        }
        let has_unseen_work = calls.iter().any(|call| {
            call.is_unverifiable && (call.is_partial || call.answer == Answer::Success)
        });
        if readback.applied == 0 && !has_unseen_work {
            return Self::Failed;
        }
        Self::Partial
    }

    /// Sums up several changes of one run. Statuses 1 to 3 say that nothing changed, so all changes must agree on that.
    pub fn of_several(outcomes: &[Self]) -> Self {
        let has_stored = outcomes.contains(&Self::Stored) || outcomes.contains(&Self::NotEnforced);
        let order = [
            Self::Unknown,
            Self::Differs,
            Self::Partial,
            Self::Failed,
            Self::Refused,
            Self::NotConfirmed,
            Self::NotEnforced,
            Self::Stored,
            Self::Pending,
        ];
        match order.into_iter().find(|it| outcomes.contains(it)) {
            Some(Self::Failed | Self::Refused | Self::NotConfirmed) if has_stored => Self::Partial,
            worst => worst.unwrap_or(Self::Unchanged),
        }
    }

    /// The outcome's name in JSON and in the journal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stored => "stored",
            Self::Unchanged => "unchanged",
            Self::Pending => "pending",
            Self::Checked => "checked",
            Self::Failed => "failed",
            Self::Refused => "refused",
            Self::NotConfirmed => "not-confirmed",
            Self::Partial => "partial",
            Self::Differs => "differs",
            Self::Unknown => "unknown",
            Self::NotEnforced => "not-enforced",
        }
    }

    /// Whether the outcome of this name says that the database has all of the change.
    pub fn means_stored(name: &str) -> bool {
        [Self::Stored, Self::NotEnforced]
            .map(Self::name)
            .contains(&name)
    }

    pub fn status(self, exit_code: bool) -> u8 {
        match self {
            Self::Pending if exit_code => ATTENTION,
            Self::Stored | Self::Unchanged | Self::Pending | Self::Checked => 0,
            Self::Failed => 1,
            Self::Refused => 2,
            Self::NotConfirmed => 3,
            Self::Partial | Self::Differs | Self::Unknown | Self::NotEnforced => 4,
        }
    }

    /// Lost output usually gives status 1, but after a write that status would say that nothing changed.
    pub fn status_with(self, exit_code: bool, has_lost_output: bool) -> u8 {
        match self {
            Self::Stored if has_lost_output => Self::Unknown.status(false),
            _ => self.status(exit_code),
        }
    }

    pub fn is_success(self) -> bool {
        self.status(false) == 0
    }
}

/// What one run of sacctmgr printed, and how it exited.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

/// The end of a run before anything is sent.
pub struct Stop {
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
}

impl Stop {
    /// Refuses the command if there is any fault.
    pub fn unless_none(faults: Vec<Finding>) -> Result<(), Self> {
        faults.is_empty().then_some(()).ok_or(Self::refused(faults))
    }

    pub fn refused(findings: Vec<Finding>) -> Self {
        Self {
            outcome: Outcome::Refused,
            findings,
        }
    }
}

impl From<Outcome> for Stop {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            findings: Vec::new(),
        }
    }
}

impl From<Finding> for Stop {
    fn from(finding: Finding) -> Self {
        Self::refused(vec![finding])
    }
}

impl From<Box<Finding>> for Stop {
    fn from(finding: Box<Finding>) -> Self {
        Self::refused(vec![*finding])
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self {
            outcome: Outcome::Failed,
            findings: vec![Finding::from(&error)],
        }
    }
}

/// What the admin was shown before the question.
pub struct Proposal {
    pub plan: Plan,
    pub findings: Vec<Finding>,
    pub temporary: TemporaryEffect,
    pub usage: Vec<FormerUsage>,
    /// The local slurmctld, if it answered before the write.
    pub controller: Option<Controller>,
    /// The digest is worked out only for a dry run and for `--expect`.
    pub digest: Option<String>,
    pub hurt: Vec<HurtJob>,
    /// The start of the span of `--impact`, and what the change would have done since then on each cluster.
    pub past: Option<(Timestamp, Vec<PastImpact>)>,
}

impl Proposal {
    /// Whether `--expect` names another diff. Any other error ends the run before there is a proposal.
    pub fn is_unexpected(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }
    /// Whether there is anything to send to Slurm, or at least to write in the journal.
    pub fn has_work(&self) -> bool {
        !self.plan.calls.is_empty() || self.temporary.needs_entry()
    }

    /// Whether a temporary change has come to its end, and later entries have taken over all its values.
    pub fn only_closes(&self) -> bool {
        self.temporary.is_expiry() && self.plan.calls.is_empty()
    }
}

/// What became of a proposal, and all that the admin has not been shown yet.
pub struct Conclusion {
    pub outcome: Outcome,
    pub findings: Vec<Finding>,
    /// The id of the journal entry.
    pub id: Option<u64>,
    pub readback: Option<Readback>,
    /// The unchecked parts of the plan that failed or were not sent.
    pub unsent: Vec<String>,
    /// One result for each usage reset that did not end in doubt.
    pub usage: Vec<UsageResult>,
    /// What sacctmgr printed for the calls that ran to their end.
    pub printed: Vec<Printed>,
    pub enforcement: Enforcement,
}

impl Conclusion {
    /// Whether nothing was stored, only because somebody had changed a value that the plan counts from.
    pub fn is_clash(&self) -> bool {
        self.outcome == Outcome::Failed
            && self.findings.iter().any(|it| it.code == Code::STALE_PLAN)
    }
    pub fn differences(&self) -> impl Iterator<Item = &Difference> {
        self.readback
            .iter()
            .flat_map(|readback| &readback.differences)
    }
}

impl From<Stop> for Conclusion {
    fn from(Stop { outcome, findings }: Stop) -> Self {
        Self {
            outcome,
            findings,
            id: None,
            readback: None,
            unsent: Vec::new(),
            usage: Vec::new(),
            printed: Vec::new(),
            enforcement: Enforcement::default(),
        }
    }
}

pub struct Report {
    pub proposal: Option<Proposal>,
    pub conclusion: Conclusion,
}

impl Report {
    pub fn plan(&self) -> Option<&Plan> {
        Some(&self.proposal.as_ref()?.plan)
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let shown = self.proposal.iter().flat_map(|proposal| &proposal.findings);
        shown.chain(&self.conclusion.findings)
    }
}

impl From<Stop> for Report {
    fn from(stop: Stop) -> Self {
        Self {
            proposal: None,
            conclusion: stop.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Answer::*;
    use super::*;
    use crate::model::{Name, RecordId};
    use crate::plan::Unplanned;

    const AS_BEFORE: bool = true;
    const OTHERWISE: bool = false;

    /// Makes a read-back in which `applied` changes are as planned, and each of `differences` is not.
    fn readback(applied: usize, differences: &[bool]) -> Option<Readback> {
        let differences = differences.iter().map(|&untouched| Difference {
            id: RecordId::Qos(Name::new("q")),
            what: Unplanned::Absent,
            untouched,
        });
        Some(Readback {
            applied,
            differences: differences.collect(),
        })
    }

    fn calls(answers: &[Answer], is_unverifiable: bool) -> impl Iterator<Item = CallResult> {
        answers.iter().map(move |&answer| CallResult {
            answer,
            is_unverifiable,
            is_partial: false,
        })
    }

    #[test]
    fn the_read_back_decides_and_sacctmgrs_word_counts_only_where_it_must() {
        #[rustfmt::skip]
        let table: [(&[Answer], &[Answer], _, _, _); 15] = [
            // The columns are the verifiable calls, the unverifiable calls, the read-back, the outcome and the status.
            (&[Success], &[], readback(1, &[]), Outcome::Stored, 0),
            (&[Failure], &[], readback(1, &[]), Outcome::Stored, 0),
            (&[CutOff], &[], readback(1, &[]), Outcome::Stored, 0),
            (&[Success], &[NothingToDo], readback(1, &[]), Outcome::Stored, 0),
            (&[Failure], &[], readback(0, &[AS_BEFORE]), Outcome::Failed, 1),
            (&[NotSent], &[Failure], readback(0, &[AS_BEFORE]), Outcome::Failed, 1),
            (&[Failure], &[NothingToDo], readback(0, &[AS_BEFORE]), Outcome::Failed, 1),
            (&[Failure], &[Success], readback(0, &[AS_BEFORE]), Outcome::Partial, 4),
            (&[Success, NotSent], &[], readback(1, &[AS_BEFORE]), Outcome::Partial, 4),
            (&[Success], &[Failure], readback(1, &[]), Outcome::Partial, 4),
            (&[Success], &[], readback(0, &[AS_BEFORE]), Outcome::Differs, 4),
            (&[Success], &[], readback(1, &[OTHERWISE]), Outcome::Differs, 4),
            (&[Failure], &[], readback(0, &[AS_BEFORE, OTHERWISE]), Outcome::Differs, 4),
            (&[Success], &[CutOff], readback(1, &[]), Outcome::Unknown, 4),
            (&[Success], &[], None, Outcome::Unknown, 4),
        ];
        for (row, (verifiable, unverifiable, readback, wanted, status)) in
            table.into_iter().enumerate()
        {
            let calls: Vec<_> = calls(verifiable, false)
                .chain(calls(unverifiable, true))
                .collect();
            let outcome = Outcome::of_calls(&calls, readback.as_ref());
            assert_eq!(
                (outcome, outcome.status(true)),
                (wanted, status),
                "row {row}"
            );
        }
    }

    #[test]
    fn a_run_that_sends_nothing_has_its_status() {
        for (outcome, plain, with_exit_code) in [
            (Outcome::Unchanged, 0, 0),
            (Outcome::Checked, 0, 0),
            (Outcome::Pending, 0, 5),
            (Outcome::Refused, 2, 2),
            (Outcome::NotConfirmed, 3, 3),
        ] {
            assert_eq!(
                [outcome.status(false), outcome.status(true)],
                [plain, with_exit_code]
            );
        }
    }

    #[test]
    fn several_changes_say_that_nothing_changed_only_if_nothing_did() {
        use Outcome::*;
        for (outcomes, wanted) in [
            (&[][..], Unchanged),
            (&[Unchanged, Stored], Stored),
            (&[Unchanged, Refused], Refused),
            (&[Refused, Stored], Partial),
            (&[Stored, Failed], Partial),
            (&[Pending, Refused], Refused),
            (&[Failed, Unknown], Unknown),
        ] {
            assert_eq!(Outcome::of_several(outcomes), wanted, "{outcomes:?}");
        }
    }
}
