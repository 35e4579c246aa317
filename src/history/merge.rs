//! Puts the journal and the transaction log in one order, without our own writes twice.

use jiff::Timestamp;

use super::filter::Filter;
use super::logged::Outside;
use super::ours::{Claim, Window, are_ours};
use crate::journal::Entry;
use crate::model::{Attribute, Name};

pub enum Event {
    Entry(Box<Entry>),
    Outside(Outside),
}

pub struct Merger {
    filter: Filter,
    /// Until our own rows are told from the others.
    wide: Filter,
    /// Newest first.
    entries: Vec<Entry>,
    /// Of the entries that may have cleared a default QOS on their way, on any record.
    lifts: Vec<Window>,
}

impl Merger {
    pub fn new(filter: Filter) -> Self {
        Self {
            wide: filter.widened(),
            filter,
            entries: Vec::new(),
            lifts: Vec::new(),
        }
    }

    /// Newest first.
    pub fn add(&mut self, entry: Entry) {
        for it in entry.intent.renamed.iter().rev() {
            for filter in [&mut self.filter, &mut self.wide] {
                filter.follow_rename(Name::new(&it.from), &Name::new(&it.to));
            }
        }
        let moves_lists = [Attribute::QOS, Attribute::Parent].map(Attribute::name);
        if (entry.intent.changes.iter()).any(|it| moves_lists.contains(&it.field.as_str())) {
            self.lifts.extend(Window::of(&entry));
        }
        // One by another author may still account for a row.
        if self.filter.names_records() || self.filter.fits_author(&entry) {
            self.entries.extend(self.wide.narrowed(entry));
        }
    }

    /// Oldest first.
    pub fn finish(mut self, log: Vec<Outside>) -> Vec<Event> {
        self.entries.reverse();
        let mut claims = Vec::from_iter(
            self.entries
                .iter()
                .map(|it| Claim::of(it).filter(|_| !log.is_empty())),
        );
        let is_ours = are_ours(&mut claims, &self.lifts, &log);

        let mut place = (Timestamp::MIN, 0);
        let mut events = Vec::new();
        for (entry, claim) in self.entries.into_iter().zip(claims) {
            let own = entry.intent.time.parse().ok().map(|time| (time, 0));
            place = place.max(claim.and_then(|it| it.place).or(own).unwrap_or(place));
            let entry = self
                .filter
                .narrowed(entry)
                .filter(|it| self.filter.fits_author(it));
            events.extend(entry.map(|it| (place, Event::Entry(it.into()))));
        }
        for (mut row, is_ours) in log.into_iter().zip(is_ours) {
            row.changes.retain(|it| self.filter.fits_logged(it));
            if !is_ours && !row.changes.is_empty() && self.filter.fits_actor(&row) {
                events.push(((row.time, row.number), Event::Outside(row)));
            }
        }
        events.sort_by_key(|(place, _)| *place);
        events.into_iter().map(|(_, event)| event).collect()
    }
}
