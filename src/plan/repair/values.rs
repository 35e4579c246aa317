//! Repairs the limits and other numbers that slurmctld was seen to hold wrongly.

use std::collections::BTreeSet;

use crate::model::{Attribute, Key, MAX_TRES, RecordId, Snapshot, Stale, Value};
use crate::plan::calls::call::Detour;
use crate::plan::calls::detour::Repair;
use crate::plan::calls::detour::Round;

/// `reached` are the records that were compared. No other record is written.
pub fn of_values<'a>(
    state: &Snapshot,
    reached: &BTreeSet<&RecordId>,
    stale: impl Iterator<Item = &'a Stale>,
) -> Repair {
    let values = stale.filter_map(|it| Some((&it.id, it.key()?)));
    let writes: BTreeSet<(RecordId, Attribute)> = values
        // Only a move sends a parent.
        .filter(|(_, key)| key.attribute != Attribute::Parent)
        .map(|(id, key)| (sender(state, reached, id, key), key.attribute))
        .collect();
    let (mut first, mut second) = (Round::default(), Round::default());
    let mut detours = Vec::new();
    for (id, attribute) in writes {
        if !attribute.shape().has_tres() {
            second.resend(state, &id, attribute.into());
            continue;
        }
        let mut detour = Detour::new(
            state,
            &id,
            Key::spare(attribute),
            Some(Value::Number(MAX_TRES)),
        );
        // This value is left from a repair that was stopped, so it goes.
        if detour.own == detour.meanwhile {
            detour.own = None;
        }
        first.set(&id, detour.key.clone(), detour.meanwhile.clone());
        second.set(&id, detour.key.clone(), detour.own.clone());
        detours.push(detour);
    }
    Repair {
        calls: [first.calls(), second.calls_from_the_top(state)].concat(),
        detours,
    }
}

/// The record whose write sends the value. One write to an account does for all its users who inherit.
fn sender(state: &Snapshot, reached: &BTreeSet<&RecordId>, id: &RecordId, key: &Key) -> RecordId {
    let account = state.get(id).and_then(|user| {
        let follows = id.is_user_assoc()
            && key.attribute.row().is_inherited
            && (key.shape().has_tres() || !user.own.contains_key(key))
            && !state.stale_lineages.contains_key(id);
        follows.then(|| user.parent_of(id))?
    });
    (account.filter(|it| reached.contains(it))).unwrap_or_else(|| id.clone())
}
