use std::borrow::Cow;

use crate::finding::{Finding, Place};
use crate::input::{Action, Command};
use crate::plan::tolerance::RequestKind;

#[derive(Default)]
pub struct Request<'a> {
    pub action: Option<Cow<'a, Action>>,
    pub findings: Vec<Finding>,
    /// The words of a command line, from which a corrected line is made.
    pub words: &'a [String],
    pub place: Option<Place>,
    pub kind: RequestKind,
    /// Whether all earlier requests are sent before this one.
    pub starts_stage: bool,
}

impl Request<'_> {
    pub fn new(action: Action, place: Option<&Place>) -> Self {
        Self {
            action: Some(Cow::Owned(action)),
            place: place.cloned(),
            ..Self::default()
        }
    }

    pub fn reporting(findings: Vec<Finding>, place: Option<&Place>) -> Self {
        Self {
            findings,
            place: place.cloned(),
            ..Self::default()
        }
    }

    pub fn command(&self) -> Option<&Command> {
        self.action.as_deref()?.command()
    }
}
