//! One thing that an input asks for, or that is wrong with it.

use std::borrow::Cow;

use crate::finding::{Finding, Place};
use crate::input::{Action, Command};
use crate::plan::manner::Manner;

#[derive(Default)]
pub struct Request<'a> {
    pub action: Option<Cow<'a, Action>>,
    pub findings: Vec<Finding>,
    /// Of a command line, to suggest a corrected one.
    pub words: &'a [String],
    pub place: Option<Place>,
    pub manner: Manner,
    /// What comes before it is sent first.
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
