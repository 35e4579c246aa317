//! How a run ends, and the exit status for it.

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
