//! Asks Slurm whether the author of a journal entry has really done what the entry says.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::client::Slurm;
use crate::history::{Filter, LoggedChange};
use crate::journal::Claim;
use crate::logins::Login;
use crate::model::{Attribute, RecordId};
use crate::temporary::Slot;

/// Slurm erases an association that is deleted within a day of its add. Only the row of that add then has its name.
const ERASED_UNTIL: SignedDuration = SignedDuration::from_hours(25);

type FindSlurm<'a> = &'a dyn Fn() -> Result<Slurm>;

/// Slurm is asked only when there is a claim to check, and then once.
pub struct Witness<'a> {
    slurm: FindSlurm<'a>,
    known: RefCell<Known>,
}

#[derive(Default)]
struct Known {
    start: Option<Timestamp>,
    /// What the log has from `start` on, by actor and record.
    writes: HashMap<(String, RecordId), Vec<(Timestamp, LoggedChange)>>,
    names: HashMap<u32, Option<String>>,
    operators: HashMap<String, bool>,
    failure: Option<anyhow::Error>,
}

impl<'a> Witness<'a> {
    pub fn new(slurm: FindSlurm<'a>) -> Self {
        Self {
            slurm,
            known: RefCell::default(),
        }
    }

    /// Fails if a claim was denied only because Slurm could not be asked.
    pub fn finish(self) -> Result<()> {
        self.known.into_inner().failure.map_or(Ok(()), Err)
    }

    pub fn confirms(&self, uid: u32, claim: Claim, since: Timestamp) -> bool {
        let known = &mut *self.known.borrow_mut();
        let name = known
            .names
            .entry(uid)
            .or_insert_with(|| Some(Login::of(uid)?.name));
        let (Some(name), None) = (name.clone(), &known.failure) else {
            return false;
        };
        let answer = known.confirms(self.slurm, &name, claim, since);
        answer.unwrap_or_else(|error| {
            known.failure = Some(error);
            false
        })
    }
}

impl Known {
    fn confirms(
        &mut self,
        slurm: FindSlurm,
        user: &str,
        claim: Claim,
        since: Timestamp,
    ) -> Result<bool> {
        let attribute = |slot: &Slot| slot.key().map(|key| key.attribute);
        let is_operator = || slurm().is_ok_and(|it| it.is_operator(user));
        let (records, slot) = match claim {
            // Nobody may keep rights that were lent to them, by their own word.
            Claim::Repeated(slot) if attribute(slot) == Some(Attribute::AdminLevel) => {
                return Ok(false);
            }
            // The log has neither of these, and an operator could set the value for good anyway.
            Claim::Repeated(slot) | Claim::Wrote(slot)
                if matches!(claim, Claim::Repeated(_))
                    || attribute(slot) == Some(Attribute::Parent) =>
            {
                return Ok(*self
                    .operators
                    .entry(user.to_owned())
                    .or_insert_with(is_operator));
            }
            Claim::Repeated(slot) | Claim::Wrote(slot) => {
                ([slot.id.clone(), slot.id.owner()], Some(slot))
            }
            Claim::Renamed(from, to) => ([from, to].map(|it| RecordId::User(it.clone())), None),
        };
        self.read_from(slurm, since)?;
        Ok(records.iter().any(|id| {
            let writes = self
                .writes
                .get(&(user.to_owned(), id.clone()))
                .into_iter()
                .flatten();
            writes
                .filter(|(time, _)| *time >= since)
                .any(|(_, what)| match (what, claim, slot) {
                    (LoggedChange::Renamed(logged), Claim::Renamed(_, to), _) => logged == to,
                    (LoggedChange::Value { key, .. }, _, Some(slot)) => {
                        slot.id == *id && attribute(slot) == Some(key.attribute)
                    }
                    (
                        LoggedChange::Created | LoggedChange::Deleted | LoggedChange::Unreadable,
                        _,
                        Some(_),
                    ) => true,
                    _ => false,
                })
        }))
    }

    fn read_from(&mut self, slurm: FindSlurm, start: Timestamp) -> Result<()> {
        if self.start.is_some_and(|known| known <= start) {
            return Ok(());
        }
        self.writes.clear();
        for write in
            slurm()?.writes_since(start.saturating_sub(ERASED_UNTIL)?, &Filter::default())?
        {
            for change in write.changes {
                let writes = self
                    .writes
                    .entry((write.actor.clone(), change.id))
                    .or_default();
                writes.push((write.time, change.what));
            }
        }
        self.start = Some(start);
        Ok(())
    }
}
