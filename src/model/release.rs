//! A Slurm release, such as 22.05.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8);

impl Release {
    /// The oldest that we support.
    pub const OLDEST: Release = Release(20, 11);

    /// The newest whose keywords and values we know.
    pub const NEWEST: Release = Release(26, 5);

    pub fn parse(version: &str) -> Option<Self> {
        let mut parts = version.trim().split('.');
        Some(Self(
            parts.next()?.parse().ok()?,
            parts.next()?.parse().ok()?,
        ))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}
