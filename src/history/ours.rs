//! Finds our own writes in the transaction log.
//!
//! The log does not say which program wrote a row. One is ours if an entry of about that time has
//! its values, and each value of an entry accounts for one row at most.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::logged::{Logged, LoggedChange, LoggedValue, PlainWrite};
use crate::journal::{CLOCK_SKEW, Entry, ValueHistory};
use crate::model::{Attribute, Key, Name, RecordId, Value};
use crate::outcome::Outcome;

/// How long a run that was killed may still have written.
const UNFINISHED: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy)]
pub struct WritePeriod {
    from: Timestamp,
    to: Timestamp,
}

impl WritePeriod {
    pub fn of(entry: &Entry) -> Option<Self> {
        let from: Timestamp = entry.intent.time.parse().ok()?;
        let to = entry.ending.as_ref().and_then(|it| it.time.parse().ok());
        let to = to.or_else(|| from.checked_add(UNFINISHED).ok())?;
        Some(Self { from, to })
    }

    fn distance(self, time: Timestamp) -> SignedDuration {
        (self
            .from
            .duration_since(time)
            .max(time.duration_since(self.to)))
        .max(SignedDuration::ZERO)
    }

    fn has(self, time: Timestamp) -> bool {
        self.distance(time).is_zero()
    }
}

/// What an entry did that has not yet been found in the log.
pub struct EntryWrites {
    period: WritePeriod,
    values: BTreeMap<(RecordId, Key), ValueHistory>,
    found: HashSet<(RecordId, Key)>,
    created: HashSet<RecordId>,
    deleted: HashSet<RecordId>,
    renamed: HashSet<RecordId>,
    /// The time and the number of the entry's first row in the log.
    pub place: Option<(Timestamp, u64)>,
}

/// Tells for each row of the log whether it is ours. `cleared_defaults` are the periods of the entries that may have
/// cleared a default QOS on their way.
pub fn are_ours(
    own_writes: &mut [Option<EntryWrites>],
    cleared_defaults: &[WritePeriod],
    log: &[PlainWrite],
) -> Vec<bool> {
    let mut is_ours = recognise(own_writes, log);
    find_detours(own_writes, cleared_defaults, log, &mut is_ours);
    is_ours
}

/// Matches the rows at the very time of an entry first, and then those that another clock may have moved.
fn recognise(own_writes: &mut [Option<EntryWrites>], log: &[PlainWrite]) -> Vec<bool> {
    let mut by_record: HashMap<RecordId, Vec<usize>> = HashMap::new();
    for (at, written) in own_writes.iter().enumerate() {
        for id in written.iter().flat_map(EntryWrites::records) {
            by_record.entry(id.clone()).or_default().push(at);
        }
    }
    for all in by_record.values_mut() {
        all.sort_by_key(|at| own_writes[*at].as_ref().map(|it| it.period.from));
    }
    let mut is_ours = vec![false; log.len()];
    for slack in [SignedDuration::ZERO, CLOCK_SKEW] {
        for (row, is_ours) in log.iter().zip(&mut is_ours).filter(|(_, it)| !**it) {
            let records: HashSet<&RecordId> = row.changes.iter().map(|it| &it.id).collect();
            let from = |at: &usize| {
                own_writes[*at]
                    .as_ref()
                    .map_or(row.time, |it| it.period.from)
            };
            let near = records
                .into_iter()
                .filter_map(|id| by_record.get(id))
                .flat_map(|all| {
                    let begun = &all
                        [..all.partition_point(|at| from(at).duration_since(row.time) <= slack)];
                    begun
                        .iter()
                        .rev()
                        .take_while(|at| row.time.duration_since(from(at)) <= LONGEST_RUN)
                });
            let near: BTreeMap<_, _> = near
                .filter_map(|at| Some((*at, own_writes[*at].as_ref()?)))
                .map(|(at, written)| ((written.period.distance(row.time), at), written))
                .filter(|((distance, _), _)| *distance <= slack)
                .collect();
            let best = near
                .into_iter()
                .find(|(_, written)| written.explains(row, slack));
            if let Some(written) = best
                .map(|((_, at), _)| at)
                .and_then(|at| own_writes[at].as_mut())
            {
                written.take(row);
                *is_ours = true;
            }
        }
    }
    is_ours
}

impl EntryWrites {
    pub fn of(entry: &Entry) -> Option<Self> {
        let intent = &entry.intent;
        let [created, deleted] = [&intent.created, &intent.deleted]
            .map(|it| HashSet::from_iter(it.iter().map(|it| it.id())));
        let mut values = entry.histories();
        values.retain(|(id, _), it| it.was_sent && it.stored != it.before && !deleted.contains(id));
        (entry.outcome() != Outcome::Failed.name() && intent.revives.is_none()).then_some(Self {
            period: WritePeriod::of(entry)?,
            values,
            found: HashSet::new(),
            created,
            deleted,
            renamed: (intent
                .renamed
                .iter()
                .map(|it| RecordId::User(Name::new(&it.from))))
            .collect(),
            place: None,
        })
    }

    fn records(&self) -> HashSet<&RecordId> {
        let whole = self
            .created
            .iter()
            .chain(&self.deleted)
            .chain(&self.renamed);
        whole.chain(self.values.keys().map(|(id, _)| id)).collect()
    }

    fn explains(&self, row: &PlainWrite, slack: SignedDuration) -> bool {
        let is_certain_limit = |it: &Logged| match &it.what {
            LoggedChange::Value { key, before, .. } => key.is_limit() && before.is_known(),
            _ => false,
        };
        // Not all that a delete takes has a row, so a part of the entry is always left unmatched.
        let is_late_delete = !slack.is_zero()
            && self.place.is_some_and(|(time, _)| self.period.has(time))
            && row
                .changes
                .iter()
                .any(|it| matches!(it.what, LoggedChange::Deleted));
        !is_late_delete
            && row.changes.iter().any(|it| self.has(it))
            && row
                .changes
                .iter()
                .all(|it| self.has(it) || !is_certain_limit(it))
    }

    fn has(&self, Logged { id, what }: &Logged) -> bool {
        match what {
            LoggedChange::Created => self.created.contains(id),
            LoggedChange::Deleted => self.deleted.contains(id),
            LoggedChange::Renamed(_) => self.renamed.contains(id),
            LoggedChange::Unreadable => self
                .values
                .range((id.clone(), Attribute::ALL[0].into())..)
                .next()
                .is_some_and(|((it, _), _)| it == id),
            // Rights are granted one by one, and taken with their user or account.
            LoggedChange::Value { key, before, after }
                if key.attribute == Attribute::Coordinator =>
            {
                let moved = |one: Option<&Value>, other: Option<&Value>| {
                    Value::members(one) - Value::members(other)
                };
                let (gained, lost) = (
                    moved(after.value(), before.value()),
                    moved(before.value(), after.value()),
                );
                match self.values.get(&(id.clone(), key.clone())) {
                    Some(ValueHistory { before, stored, .. }) => {
                        gained.is_subset(&moved(stored.as_ref(), before.as_ref()))
                            && lost.is_subset(&moved(before.as_ref(), stored.as_ref()))
                    }
                    None => gained.is_empty() && self.deleted.contains(id),
                }
            }
            LoggedChange::Value { key, before, after } => {
                let place = (id.clone(), key.clone());
                self.values.get(&place).is_some_and(|history| {
                    let starts_alike = !key.is_limit()
                        || history.rounded
                        || before.may_be(key, history.before.as_ref());
                    starts_alike
                        && after.may_be(key, history.stored.as_ref())
                        && !self.found.contains(&place)
                })
            }
        }
    }

    fn take(&mut self, row: &PlainWrite) {
        let place = (row.time, row.number);
        self.place = Some(self.place.map_or(place, |first| first.min(place)));
        let own = Vec::from_iter(row.changes.iter().filter(|it| self.has(it)));
        for Logged { id, what } in own {
            match what {
                LoggedChange::Created => self.created.remove(id),
                LoggedChange::Deleted => self.deleted.remove(id),
                LoggedChange::Renamed(_) => self.renamed.remove(id),
                LoggedChange::Value { key, .. } => self.found.insert((id.clone(), key.clone())),
                LoggedChange::Unreadable => false,
            };
        }
    }
}

/// Some values that are not limits take two calls. A list is emptied first, or a default is cleared and put back.
fn find_detours(
    own_writes: &[Option<EntryWrites>],
    cleared_defaults: &[WritePeriod],
    log: &[PlainWrite],
    is_ours: &mut [bool],
) {
    let mut earlier: HashMap<(&RecordId, &Key), (usize, &LoggedValue)> = HashMap::new();
    for (at, row) in log.iter().enumerate() {
        for Logged { id, what } in &row.changes {
            let LoggedChange::Value { key, before, after } = what else {
                continue;
            };
            if key.is_limit() {
                continue;
            }
            let Some((first, start)) = earlier.insert((id, key), (at, before)) else {
                continue;
            };
            let spans = |period: &WritePeriod| period.has(log[first].time) && period.has(row.time);
            let is_cleared_default = key.attribute == Attribute::DefaultQOS
                && before.value().is_none()
                && start == after
                && cleared_defaults.iter().any(spans);
            let is_halfway = || {
                let mut during = own_writes.iter().flatten().filter(|it| spans(&it.period));
                during.any(|written| {
                    written
                        .values
                        .get(&(id.clone(), key.clone()))
                        .is_some_and(|it| {
                            start.may_be(key, it.before.as_ref())
                                && after.may_be(key, it.stored.as_ref())
                        })
                })
            };
            if is_cleared_default || is_ours[at] && !is_ours[first] && is_halfway() {
                (is_ours[first], is_ours[at]) = (true, true);
            }
        }
    }
}
