//! Tells the work of a writer beside us from our own.

use crate::model::Snapshot;
use crate::plan::calls::call::Expected;
use crate::plan::change::disagreements;

pub fn first_moved<'a>(
    expects: &'a [Expected],
    then: &Snapshot,
    now: &Snapshot,
) -> Option<&'a Expected> {
    expects
        .iter()
        .find(|(id, attribute)| match (then.get(id), now.get(id)) {
            (Some(then), Some(found)) => disagreements(then, found, &now.scope)
                .iter()
                .any(|key| key.attribute == *attribute),
            (then, found) => then.is_some() != found.is_some(),
        })
}

/// Makes `stored` hold these values as `before` does. What we have not sent must not pass for our work, even if
/// somebody has stored just what we had planned.
pub fn leave_out<'a>(
    unsent: impl Iterator<Item = &'a Expected>,
    before: &Snapshot,
    stored: &mut Snapshot,
) {
    for (id, attribute) in unsent {
        let (Some(old), Some(record)) = (before.get(id), stored.get_mut(id)) else {
            continue;
        };
        let keys = old
            .own
            .keys()
            .chain(record.own.keys())
            .filter(|key| key.attribute == *attribute);
        for key in Vec::from_iter(keys.cloned()) {
            record.set(&key, old.own.get(&key).cloned());
        }
    }
}
