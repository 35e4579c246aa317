//! What entries do to each other across the files: which temporary ones are open, and what has happened to them since.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::format::{Ending, Intent, Renamed};
use crate::model::{Name, Owner, RecordId};
use crate::outcome::Outcome;

/// Where an entry starts. An id alone may be forged, and then stands in two files.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    pub id: u64,
    pub owner: Owner,
    /// The uid that the entry itself records. It still fits the reverts of the entry after its file gets a new owner.
    pub recorded_uid: u32,
    pub folder: String,
    pub at: u64,
}

/// The start or the end of an entry that is temporary, or that may bear on one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    spot: Spot,
    until: Option<Timestamp>,
    reverts: Option<u64>,
    reverts_uid: Option<u32>,
    overrides: Vec<u64>,
    renamed: Vec<Renamed>,
    outcome: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    /// The temporary entries that have not ended, by id.
    open: BTreeMap<u64, Vec<Open>>,
    /// The reverts that have not got through, by the id of the entry that they were to revert.
    stopped_reverts: BTreeMap<u64, Vec<Spot>>,
    /// Every rename that was stored, oldest first.
    pub renames: Vec<(Spot, Renamed)>,
}

#[derive(Serialize, Deserialize)]
pub struct Open {
    pub spot: Spot,
    pub until: Timestamp,
    /// The entries that replaced one of this entry's values.
    pub overriders: Vec<Spot>,
    /// The entries of other authors that say that they have ended this one. Their word alone does not close it.
    pub enders: Vec<Spot>,
}

impl Step {
    pub fn of(spot: Spot, intent: Intent) -> Option<Self> {
        let Intent {
            until,
            reverts_uid,
            overrides,
            renamed,
            ..
        } = intent;
        let reverts = intent.undoes.or(intent.expires);
        let matters =
            until.is_some() || reverts.is_some() || !overrides.is_empty() || !renamed.is_empty();
        matters.then_some(Self {
            spot,
            until,
            reverts,
            reverts_uid,
            overrides,
            renamed,
            outcome: None,
        })
    }

    pub fn ended(mut self, ending: &Ending) -> Self {
        let is_missing = |user: &str| {
            let mut records = ending.differences.iter().filter(|it| it.field.is_none());
            records.any(|it| it.record.id() == RecordId::User(Name::new(user)))
        };
        self.renamed.retain(|it| !is_missing(&it.to));
        self.outcome = Some(ending.outcome.clone());
        self
    }

    fn is_revert_of(&self, other: &Spot) -> bool {
        let is_of_owner = match self.reverts_uid {
            Some(uid) => other.owner == Owner::User(uid) || other.recorded_uid == uid,
            None => other.owner == self.spot.owner || other.owner.uid().is_none(),
        };
        self.reverts == Some(other.id) && is_of_owner
    }
}

impl Links {
    pub fn open(&self) -> impl Iterator<Item = &Open> {
        self.open.values().flatten()
    }

    pub fn stopped_reverts(&self, of: u64) -> &[Spot] {
        self.stopped_reverts.get(&of).map_or(&[], Vec::as_slice)
    }

    /// The steps come file by file, and an entry can bear only on those with lower ids.
    pub fn take(&mut self, steps: &mut Vec<Step>) {
        steps.sort_by_key(|it| it.spot.id);
        for step in steps.drain(..) {
            match step.outcome.as_deref() {
                None => self.begin(step),
                Some(outcome) if outcome == Outcome::Failed.name() => self.cancel(&step),
                Some(outcome) => {
                    let renames = step
                        .renamed
                        .iter()
                        .map(|it| (step.spot.clone(), it.clone()));
                    self.renames.extend(renames);
                    // A revert that did not get through leaves its entry open, for the next run.
                    if Outcome::means_stored(outcome) {
                        self.finish(&step);
                    }
                }
            }
        }
        self.renames.sort_by_key(|(spot, _)| spot.id);
    }

    fn begin(
        &mut self,
        Step {
            spot,
            until,
            reverts,
            ..
        }: Step,
    ) {
        if let Some(of) = reverts {
            self.stopped_reverts
                .entry(of)
                .or_default()
                .push(spot.clone());
        }
        if let Some(until) = until {
            let open = self.open.entry(spot.id).or_default();
            // In two files that were joined, the later of two entries with one id counts.
            open.retain(|it| it.spot.folder != spot.folder);
            open.push(Open {
                spot,
                until,
                overriders: Vec::new(),
                enders: Vec::new(),
            });
        }
    }

    fn cancel(&mut self, step: &Step) {
        retain_at(&mut self.open, step.spot.id, |it| it.spot != step.spot);
        if let Some(of) = step.reverts {
            retain_at(&mut self.stopped_reverts, of, |it| *it != step.spot);
        }
    }

    fn finish(&mut self, step: &Step) {
        let author = step.spot.owner;
        if let Some(of) = step.reverts {
            retain_at(&mut self.stopped_reverts, of, |it| {
                !author.speaks_for(it.owner)
            });
            retain_at(&mut self.open, of, |it| {
                !(step.is_revert_of(&it.spot) && author.speaks_for(it.spot.owner))
            });
            for open in self.open.values_mut().flatten() {
                open.overriders.retain(|it| !step.is_revert_of(it));
                if step.is_revert_of(&open.spot) && open.enders.iter().all(|it| it.owner != author)
                {
                    open.enders.push(step.spot.clone());
                }
            }
        }
        for id in &step.overrides {
            for open in self.open.get_mut(id).into_iter().flatten() {
                open.overriders.push(step.spot.clone());
            }
        }
    }
}

fn retain_at<T>(map: &mut BTreeMap<u64, Vec<T>>, id: u64, is_kept: impl FnMut(&T) -> bool) {
    if let Some(mut all) = map.remove(&id) {
        all.retain(is_kept);
        map.extend((!all.is_empty()).then_some((id, all)));
    }
}
