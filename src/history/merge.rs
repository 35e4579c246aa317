//! Puts the journal and the transaction log in one order, and lists our own writes only once.

use jiff::Timestamp;

use super::filter::Filter;
use super::logged::PlainWrite;
use super::ours::{EntryWrites, WritePeriod, are_ours};
use crate::journal::Entry;
use crate::model::{Attribute, Name};

pub enum Event {
    Entry(Box<Entry>),
    Plain(PlainWrite),
}

pub struct Merger {
    filter: Filter,
    /// The filter that applies until our own rows are told from the others.
    wide: Filter,
    /// The entries, newest first.
    entries: Vec<Entry>,
    /// The periods of the entries that may have cleared a default QOS on their way, on any record.
    cleared_defaults: Vec<WritePeriod>,
}

impl Merger {
    pub fn new(filter: Filter) -> Self {
        Self {
            wide: filter.widened(),
            filter,
            entries: Vec::new(),
            cleared_defaults: Vec::new(),
        }
    }

    pub fn add(&mut self, entry: Entry) {
        for it in entry.intent.renamed.iter().rev() {
            for filter in [&mut self.filter, &mut self.wide] {
                filter.follow_rename(Name::new(&it.from), &Name::new(&it.to));
            }
        }
        let moves_lists = [Attribute::QOS, Attribute::Parent].map(Attribute::name);
        if (entry.intent.changes.iter()).any(|it| moves_lists.contains(&it.field.as_str())) {
            self.cleared_defaults.extend(WritePeriod::of(&entry));
        }
        // An entry by another author may still account for a row.
        if self.filter.names_records() || self.filter.fits_author(&entry) {
            self.entries.extend(self.wide.narrowed(entry));
        }
    }

    pub fn finish(mut self, log: Vec<PlainWrite>) -> Vec<Event> {
        self.entries.reverse();
        let writes = |it| {
            if log.is_empty() {
                None
            } else {
                EntryWrites::of(it)
            }
        };
        let mut own_writes = Vec::from_iter(self.entries.iter().map(writes));
        let is_ours = are_ours(&mut own_writes, &self.cleared_defaults, &log);

        let mut place = (Timestamp::MIN, 0);
        let mut events = Vec::new();
        for (entry, written) in self.entries.into_iter().zip(own_writes) {
            let own = entry.intent.time.parse().ok().map(|time| (time, 0));
            place = place.max(written.and_then(|it| it.place).or(own).unwrap_or(place));
            let entry = self
                .filter
                .narrowed(entry)
                .filter(|it| self.filter.fits_author(it));
            events.extend(entry.map(|it| (place, Event::Entry(it.into()))));
        }
        for (mut row, is_ours) in log.into_iter().zip(is_ours) {
            row.changes.retain(|it| self.filter.fits_logged(it));
            if !is_ours && !row.changes.is_empty() && self.filter.fits_actor(&row) {
                events.push(((row.time, row.number), Event::Plain(row)));
            }
        }
        events.sort_by_key(|(place, _)| *place);
        events.into_iter().map(|(_, event)| event).collect()
    }
}
