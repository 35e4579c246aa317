//! Gathers the temporary changes from the journal. Anybody can write anything into their own file, so an entry bears on
//! another author's only as far as Slurm confirms it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use jiff::Timestamp;

use super::contents::Contents;
use super::entry::Entry;
use super::links::{Open, Spot};
use crate::finding::{Code, Finding};
use crate::model::{Name, Owner, RecordId};
use crate::plan::Reversal;
use crate::temporary::{Slot, Temporary, TemporaryChanges, steps_of};

/// munge fails between hosts whose clocks are further apart than this.
pub const CLOCK_SKEW: jiff::SignedDuration = jiff::SignedDuration::from_mins(5);

/// What an entry says that its author has done.
#[derive(Clone, Copy)]
pub enum Claim<'a> {
    Wrote(&'a Slot),
    /// The author has given the slot another end, and that sends nothing to Slurm.
    Repeated(&'a Slot),
    Renamed(&'a Name, &'a Name),
}

/// Tells whether the Unix user has done that, at or after that time.
pub type Proof<'a> = &'a dyn Fn(u32, Claim, Timestamp) -> bool;

/// The temporary changes as they bear on the entries of one owner.
pub struct View<'a> {
    pub contents: &'a Contents,
    pub owner: Owner,
    /// Without this, every entry is taken at its word. That will do for a screen, and never for a write.
    pub proof: Option<Proof<'a>>,
}

struct Layer {
    temporary: Temporary,
    repeats: Vec<Slot>,
    time: Timestamp,
}

impl View<'_> {
    pub fn open(&self) -> Result<TemporaryChanges> {
        let mut layers = Vec::new();
        for (entry, open) in self.with_lower(self.open_entries()?)? {
            layers.extend(self.layer(entry, open, u64::MAX)?);
        }
        let own = layers
            .iter()
            .filter(|it| it.temporary.is_open && it.temporary.owner() == self.owner);
        let records: HashSet<RecordId> = own
            .flat_map(|it| it.temporary.slots())
            .map(|it| it.id.clone())
            .collect();
        Ok(self.stack(layers, |id| records.contains(id)))
    }

    /// The entries whose values the reverted entry had replaced, as they are without it. Users have the names of then.
    pub fn replaced_by(&self, reverted: &Reversal) -> Result<TemporaryChanges> {
        let mut entries = Vec::new();
        for id in &reverted.overrides {
            entries.extend(self.contents.find(*id)?.into_iter().map(|it| (it, None)));
        }
        let mut layers = Vec::new();
        for (entry, _) in self.with_lower(entries)? {
            let open = self
                .contents
                .index
                .links
                .open()
                .find(|it| (it.spot.id, it.spot.owner) == (entry.id, entry.owner));
            layers.extend(self.layer(entry, open, reverted.id.saturating_add(1))?);
        }
        for layer in &mut layers {
            layer
                .temporary
                .overrides
                .retain(|(id, _)| *id != reverted.id);
        }
        Ok(self.stack(layers, |_| true))
    }

    /// Every entry that decides what the open ones revert, oldest first.
    pub fn deciding_entries(&self) -> Result<Vec<Entry>> {
        let links = &self.contents.index.links;
        let mut entries = Vec::from_iter(
            self.with_lower(self.open_entries()?)?
                .into_iter()
                .map(|(entry, _)| entry),
        );
        let first = entries.iter().map(|it| it.id).min().unwrap_or(u64::MAX);
        let renames = links
            .renames
            .iter()
            .map(|(spot, _)| spot)
            .filter(|it| it.id > first);
        for spot in renames.chain(
            links
                .open()
                .flat_map(|it| links.stopped_reverts(it.spot.id)),
        ) {
            entries.extend(self.contents.at(spot)?);
        }
        entries.sort_by_key(|it| it.id);
        entries.dedup_by_key(|it| it.id);
        Ok(entries)
    }

    fn open_entries(&self) -> Result<Vec<(Entry, Option<&Open>)>> {
        let mut entries = Vec::new();
        for open in self.contents.open_links() {
            entries.extend(self.contents.at(&open.spot)?.map(|it| (it, Some(open))));
        }
        Ok(entries)
    }

    fn with_lower<'a>(
        &self,
        mut entries: Vec<(Entry, Option<&'a Open>)>,
    ) -> Result<Vec<(Entry, Option<&'a Open>)>> {
        let mut known = BTreeSet::from_iter(entries.iter().map(|(it, _)| (it.id, it.owner)));
        let mut wanted = BTreeSet::from_iter(
            entries
                .iter()
                .flat_map(|(it, _)| it.intent.builds_on.clone()),
        );
        // An entry builds only on lower ids, so each id comes up once.
        while let Some(id) = wanted.pop_last() {
            for entry in self.contents.find(id)? {
                if known.insert((id, entry.owner)) {
                    wanted.extend(entry.intent.builds_on.iter().filter(|it| **it < id));
                    entries.push((entry, None));
                }
            }
        }
        Ok(entries)
    }

    /// Applies what later entries have done to a temporary entry. Only the renames before the id `end` count.
    fn layer(&self, entry: Entry, open: Option<&Open>, end: u64) -> Result<Option<Layer>> {
        let Some(until) = entry.intent.until else {
            return Ok(None);
        };
        let time = entry.intent.time.parse().unwrap_or(Timestamp::MAX);
        let counts = |by: &Spot, claim: Claim| self.is_true(by.owner, entry.owner, claim, time);
        let mut temporary = Temporary::new(self.contents.reversal(&entry)?, until);
        temporary.is_open = open.is_some();
        temporary.builds_on.clone_from(&entry.intent.builds_on);
        let mut repeats = Vec::from_iter(entry.intent.repeats.iter().filter_map(|it| it.slot()));
        let overriders = open.map_or(&[][..], |it| &it.overriders);
        for spot in overriders {
            let steps = self
                .contents
                .at(spot)?
                .map(|it| steps_of(&it.reversal().changes));
            temporary
                .overrides
                .push((spot.id, steps.unwrap_or_default()));
        }
        for (spot, renamed) in &self.contents.index.links.renames {
            let (from, to) = (Name::new(&renamed.from), Name::as_stored(&renamed.to));
            let is_named =
                temporary.has_user(&from) || repeats.iter().any(|it| it.is_of_user(&from));
            if spot.id <= entry.id || !is_named || !counts(spot, Claim::Renamed(&from, &to)) {
                continue;
            }
            if spot.id < end {
                temporary.follow_rename(spot.id, &from, &to);
                repeats = repeats.iter().map(|it| it.renamed(&from, &to)).collect();
            } else {
                // The end has gone with the new name, so nothing would end a value that comes back under the old one.
                temporary.is_open = false;
            }
        }
        let records: HashSet<RecordId> = temporary
            .slots()
            .chain(&repeats)
            .map(|it| it.id.clone())
            .collect();
        for ((_, steps), spot) in temporary.overrides.iter_mut().zip(overriders) {
            steps.retain(|slot, _| records.contains(&slot.id) && counts(spot, Claim::Wrote(slot)));
        }
        for spot in open.iter().flat_map(|it| &it.enders) {
            temporary.retain(|slot| !counts(spot, Claim::Wrote(slot)));
            repeats.retain(|slot| !counts(spot, Claim::Repeated(slot)));
            temporary.entry.left.clear();
            if temporary.slots().next().is_some() {
                let why = format!(
                    "entry {} says that it has ended entry {}, and Slurm's log does not show that",
                    spot.id, entry.id
                );
                temporary
                    .entry
                    .left
                    .push(Finding::new(Code::SKIPPED, why).into_warning(Code::SKIPPED));
            }
        }
        Ok(Some(Layer {
            temporary,
            repeats,
            time,
        }))
    }

    /// Puts the layers on each other. On the records that `matter`, those of other authors need proof.
    fn stack(
        &self,
        mut layers: Vec<Layer>,
        matters: impl Fn(&RecordId) -> bool,
    ) -> TemporaryChanges {
        let mut unproven = BTreeSet::new();
        for Layer {
            temporary,
            repeats,
            time,
        } in &mut layers
        {
            let (id, author, is_open) = (temporary.id(), temporary.owner(), temporary.is_open);
            let mut counts = |slot: &Slot, claim: Claim| {
                let since = time.saturating_sub(CLOCK_SKEW).unwrap_or(*time);
                let counts = !matters(&slot.id)
                    || author == Owner::Confirmed
                    || self.is_true(author, self.owner, claim, since);
                unproven.extend((!counts && !is_open).then_some(id));
                counts
            };
            temporary.retain(|slot| counts(slot, Claim::Wrote(slot)));
            repeats.retain(|slot| counts(slot, Claim::Repeated(slot)));
        }
        // If two entries have one id, the one that has most to do with the owner counts.
        layers.sort_by_cached_key(|it| {
            let author = it.temporary.owner();
            let is_near = it
                .temporary
                .slots()
                .chain(&it.repeats)
                .any(|slot| matters(&slot.id));
            (author == self.owner, is_near, author.speaks_for(self.owner))
        });
        let by_id = BTreeMap::from_iter(layers.into_iter().map(|it| (it.temporary.id(), it)));
        let mut temporaries = TemporaryChanges::default();
        for Layer {
            mut temporary,
            repeats,
            ..
        } in by_id.into_values()
        {
            let lower = temporary
                .builds_on
                .iter()
                .filter(|it| unproven.contains(it));
            temporary.entry.left.extend(lower.map(|id| {
                let why = format!("a value goes back only to that of entry {id}, since Slurm's log does not show who made that entry");
                Finding::new(Code::NOT_REVERTED, why).help(format!("history {id} shows the value before it"))
            }));
            temporaries.add(temporary, &repeats);
        }
        temporaries
    }

    fn is_true(&self, author: Owner, about: Owner, claim: Claim, since: Timestamp) -> bool {
        let is_proven = |proof: Proof| author.uid().is_some_and(|uid| proof(uid, claim, since));
        author.speaks_for(about) || self.proof.is_none_or(is_proven)
    }
}
