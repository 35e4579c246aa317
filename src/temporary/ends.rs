//! The temporary values that a site holds now, for the screens that show limits.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::layers::TemporaryChanges;
use super::step::{Slot, Step};
use crate::model::{Key, RecordId, Snapshot};
use crate::plan::UndoKind;

pub struct End {
    pub entry: u64,
    pub until: Timestamp,
    /// The step from the value that the slot goes back to.
    pub step: Step,
}

#[derive(Default)]
pub struct Ends(BTreeMap<Slot, End>);

impl Ends {
    pub fn of(
        temporaries: &TemporaryChanges,
        snapshot: &Snapshot,
        is_wanted: impl Fn(&Slot) -> bool,
    ) -> Self {
        let held = temporaries.in_effect(snapshot).into_iter();
        let ends = held
            .filter(|(slot, _)| is_wanted(slot))
            .filter_map(|(slot, top)| {
                let end = End {
                    entry: top.id(),
                    until: top.until,
                    step: temporaries.net_step(top, slot, UndoKind::Expiry, top.until)?,
                };
                Some((slot.clone(), end))
            });
        Self(ends.collect())
    }

    pub fn until(&self, id: &RecordId, key: &Key) -> Option<Timestamp> {
        let own = self.0.get(&Slot::of_value(id, key));
        let of_record = self.0.get(&Slot::whole(id));
        own.into_iter().chain(of_record).map(|it| it.until).min()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Slot, &End)> {
        self.0.iter()
    }
}
