//! What decides whether a doubtful request is refused or let through.

/// What a caller wants let through that the planner would otherwise refuse.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// A name that matches nothing is skipped, unless it stands beside present ones in a `modify` of limits.
    pub absent_names: bool,
    /// Where one limit has two values, the last counts.
    pub repeated_limits: bool,
    /// A line passes if Slurm stores what it says, however unlikely it is that a person means it.
    pub odd_lines: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RequestKind {
    /// The request is part of a file, which must be fit to run twice.
    #[default]
    Batch,
    CommandLine,
    /// The request is part of an undo, which goes on without it if it fails.
    Undo,
}
