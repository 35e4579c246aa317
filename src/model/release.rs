use std::fmt;

/// The year, the month and the patch number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8, pub u8);

impl Release {
    /// Reads `24.11.5`, and also a version with a suffix, such as `25.05.9-0pre1`.
    pub fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.trim().split(['.', '-']).map(str::parse);
        let (year, month) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        let patch = numbers.next().and_then(Result::ok).unwrap_or(0);
        Some(Self(year, month, patch))
    }

    /// The first release of the same year and month.
    pub fn without_patch(self) -> Self {
        Self(self.0, self.1, 0)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(year, month, 0) => write!(f, "{year}.{month:02}"),
            Self(year, month, patch) => write!(f, "{year}.{month:02}.{patch}"),
        }
    }
}
