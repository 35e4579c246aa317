//! How a request came, which decides what to make of a name that matches nothing.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    /// From a file, which must be fit to run twice.
    #[default]
    Batch,
    Alone,
    /// Alone, from a caller who gets sacctmgr's own answer where there is nothing to do.
    AsSacctmgr,
    /// From an undo, which goes on without it if it fails.
    Undo,
}
