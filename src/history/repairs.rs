//! Takes the writes of our repairs out of the transaction log. They leave every own value as it was.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::logged::{Logged, LoggedChange, LoggedValue, PlainWrite};
use crate::journal::RepairPeriod;
use crate::model::{Attribute, Key, MAX_TRES, RecordId, Value};

/// The row of a change in the log, and its place in that row.
type Place = (usize, usize);

pub fn hide_repairs(log: &mut [PlainWrite], mut periods: Vec<RepairPeriod>) {
    periods.sort_by_key(|it| it.from);
    let mut hidden: HashSet<Place> = HashSet::new();
    // A list or a default that was cleared during a repair, with the place of that change and the value before it.
    let mut cleared: HashMap<(&RecordId, &Key), (Place, &LoggedValue)> = HashMap::new();
    for (row, write) in log.iter().enumerate() {
        let is_in_repair = is_in(&periods, write.time);
        for (nth, Logged { id, what }) in write.changes.iter().enumerate() {
            let LoggedChange::Value { key, before, after } = what else {
                continue;
            };
            let way_out = cleared.remove(&(id, key));
            let is_spare = *key == Key::spare(key.attribute)
                && [before, after]
                    .iter()
                    .any(|it| Value::amount(it.value()) == Some(MAX_TRES));
            // Where the log has lost the old value, a value that is sent again looks like a change.
            if is_spare || is_in_repair && !before.is_known() {
                hidden.insert((row, nth));
            }
            if !is_in_repair || !matches!(key.attribute, Attribute::QOS | Attribute::DefaultQOS) {
                continue;
            }
            if let Some((place, own)) = way_out
                && (own == after || !own.is_known())
            {
                hidden.extend([place, (row, nth)]);
            } else if *after == LoggedValue::Own(None) {
                cleared.insert((id, key), ((row, nth), before));
            }
        }
    }
    for (row, write) in log.iter_mut().enumerate() {
        let mut places = (0..).map(|nth| (row, nth));
        (write.changes).retain(|_| places.next().is_none_or(|place| !hidden.contains(&place)));
    }
}

/// The log has whole seconds. Repairs do not overlap, but the period of one that was killed may cover later ones.
fn is_in(periods: &[RepairPeriod], time: Timestamp) -> bool {
    const MOST_OVERLAPS: usize = 100;
    let begun = periods.partition_point(|it| it.from.as_second() <= time.as_second());
    let mut latest = periods[..begun].iter().rev().take(MOST_OVERLAPS);
    latest.any(|it| time <= it.to)
}
