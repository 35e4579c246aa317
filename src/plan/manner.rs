//! How a request came, which decides what to make of a name that matches nothing.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    /// From a file, which must be fit to run twice.
    #[default]
    Batch,
    Alone,
    /// Alone, from a caller who gets sacctmgr's own answer where there is nothing to do.
    AsSacctmgr,
    /// The same, under the name sacctmgr. An odd line passes too, if sacctmgr stores what it says.
    Link,
    /// From an undo, which goes on without it if it fails.
    Undo,
}

impl Manner {
    pub fn is_as_sacctmgr(self) -> bool {
        matches!(self, Self::AsSacctmgr | Self::Link)
    }
}
