//! The question to commit as a compare-and-swap. It needs no common journal, and holds across hosts.

use std::cell::Cell;

use anyhow::Result;

use super::client::Slurm;
use super::question::CallStyle;
use super::send::{Sent, command_in};
use crate::model::{Scope, Snapshot};
use crate::outcome::Answer;
use crate::plan::{Expected, first_moved};

impl Slurm {
    /// Commits only if the values are as in `state` while sacctmgr holds their rows.
    pub(super) fn swap(
        &self,
        words: &[&str],
        expects: &[Expected],
        state: &Snapshot,
        style: &CallStyle,
    ) -> Sent {
        let child = match self.start_held(&style.before(words)) {
            Ok(child) => child,
            Err(error) => return Sent::not_started(words, &error),
        };
        let clash = || {
            self.moved(expects, state).map(|moved| {
                moved.map(|(id, attribute)| {
                    format!("somebody has just changed {} of {id}", attribute.name())
                })
            })
        };
        let answer = Cell::new(None);
        let object = |_: &str| {
            let (said, why) = match clash() {
                Ok(None) => (Answer::Success, None),
                Ok(why) => (Answer::Clash, why),
                Err(error) => (
                    Answer::NotSent,
                    Some(format!("the old value could not be read again: {error:#}")),
                ),
            };
            answer.set(Some(said));
            why
        };
        let not_committed = |answer, why| {
            Sent::without_text(
                &command_in(words),
                answer,
                format!("not committed, since {why}"),
            )
        };
        let held = match self.commit_unless(child, object) {
            Ok(held) => held,
            Err(error) => return Sent::of(words, Err(error)),
        };
        if let (Some(answer), Some(why)) = (answer.get(), &held.objection) {
            return not_committed(answer, why.clone());
        }
        let must_repeat = held.missed_the_answer();
        let sent = Sent::of(words, Ok(held.output_in(style)));
        // sacctmgr asks nothing if it has nothing to do, and that may be because somebody has just done the same.
        let says_nothing_to_do =
            answer.get().is_none() && (sent.answer == Answer::Failure || sent.has_done_nothing());
        match (must_repeat || says_nothing_to_do).then(clash) {
            Some(Ok(Some(why))) => not_committed(Answer::Clash, why),
            _ if must_repeat => self.write(words, style),
            _ => sent,
        }
    }

    /// Finds a value that is no longer as it is in `state`.
    pub fn moved<'a>(
        &self,
        expects: &'a [Expected],
        state: &Snapshot,
    ) -> Result<Option<&'a Expected>> {
        let mut scope = Scope::default();
        for (id, attribute) in expects {
            scope.add_record(id);
            scope
                .attributes
                .extend((!attribute.is_limit()).then_some(attribute));
            let exact = state
                .scope
                .exact
                .iter()
                .filter(|key| key.attribute == *attribute);
            scope.exact.extend(exact.cloned());
        }
        let now = self.outside_session().read_back(&scope, state)?;
        Ok(first_moved(expects, state, &now))
    }
}
