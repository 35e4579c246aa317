//! How a run ends, and the exit status for it.

use crate::finding::{Code, Finding};
use crate::plan::{Plan, Readback};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Stored,
    Unchanged,
    /// A dry run with something to change.
    Pending,
    /// `check` found no fault.
    Checked,
    Failed,
    Refused,
    NotConfirmed,
    Partial,
    Differs,
    Unknown,
}

/// Changes are pending under `--exit-code`, or `audit` found something.
pub const ATTENTION: u8 = 5;

impl Outcome {
    /// As JSON and the journal give it.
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
        }
    }

    pub fn status(self) -> u8 {
        match self {
            Self::Stored | Self::Unchanged | Self::Pending | Self::Checked => 0,
            Self::Failed => 1,
            Self::Refused => 2,
            Self::NotConfirmed => 3,
            Self::Partial | Self::Differs | Self::Unknown => 4,
        }
    }
}

/// How a run went.
pub struct Report {
    pub outcome: Outcome,
    pub plan: Option<Plan>,
    /// Those that were shown before the question, then `late`.
    pub findings: Vec<Finding>,
    /// Findings that have not been shown yet.
    pub late: Vec<Finding>,
    pub id: Option<u64>,
    pub readback: Option<Readback>,
    /// Unchecked parts that failed or were not sent.
    pub unsent: Vec<String>,
}

impl Report {
    pub fn new(outcome: Outcome, late: Vec<Finding>) -> Self {
        Self {
            outcome,
            plan: None,
            findings: Vec::new(),
            late,
            id: None,
            readback: None,
            unsent: Vec::new(),
        }
    }

    pub fn failure(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        let help = if message.contains("cannot read from slurmdbd") {
            Some(
                "check that slurmdbd is up and that SLURM_CONF is right; --timeout sets how long to wait",
            )
        } else {
            message.contains("cannot write the journal").then_some("no change is made without a record of it: mend that folder, or choose another with XDG_STATE_HOME or the site config")
        };
        Self::new(
            Outcome::Failed,
            vec![Finding {
                help: help.map(str::to_owned),
                ..Finding::new(Code::SystemFailure, message)
            }],
        )
    }
}
