//! One change in the journal, and how a plan and its end become one.

use std::collections::BTreeMap;

use super::format::{
    Ending, Intent, OwnChange, RecordName, Renamed, Stored, StoredDifference, StoredFinding, Usage,
};
use crate::finding::Finding;
use crate::logins::me;
use crate::model::{Attribute, Key, Name, Owner, Record, RecordId, Value};
use crate::outcome::{Conclusion, Outcome, Proposal};
use crate::plan::{Change, Difference, Existence, FormerUsage, Plan, Source, Unplanned, Update};
use crate::temporary::{Revival, changes_of};

/// The most findings that one entry keeps. A batch can have one for each line.
const MAX_FINDINGS: usize = 100;

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: u64,
    pub owner: Owner,
    pub format_version: u32,
    pub intent: Intent,
    pub ending: Option<Ending>,
}

/// What became of one own value in an entry.
pub struct ValueHistory {
    pub before: Option<Value>,
    pub planned: Option<Value>,
    /// What the entry left, which is `planned` unless reading back said otherwise.
    pub stored: Option<Value>,
    pub rounded: bool,
    /// Whether we sent the value. Otherwise only the read-back found it changed, and it may be somebody else's work.
    pub was_sent: bool,
}

impl Entry {
    pub fn outcome(&self) -> &str {
        self.ending
            .as_ref()
            .map_or(Outcome::Unknown.name(), |ending| &ending.outcome)
    }

    pub(super) fn differences(&self) -> impl Iterator<Item = &StoredDifference> {
        self.ending.iter().flat_map(|ending| &ending.differences)
    }

    /// The records that the entry deleted without a plan to.
    pub fn lost(&self) -> impl Iterator<Item = RecordId> {
        self.ending
            .iter()
            .flat_map(|ending| &ending.lost)
            .map(RecordName::id)
    }

    pub fn findings(&self) -> impl Iterator<Item = &StoredFinding> {
        let late = self.ending.iter().flat_map(|ending| &ending.findings);
        self.intent.findings.iter().chain(late)
    }

    /// Returns a name of the entry in the letter case in which Slurm held it.
    pub(super) fn spell(&self, name: &str) -> Name {
        let mut capitals = self.intent.capitals.iter();
        Name::as_stored(
            capitals
                .find(|it| it.eq_ignore_ascii_case(name))
                .map_or(name, String::as_str),
        )
    }

    pub(super) fn id_of(&self, name: &RecordName) -> RecordId {
        name.id_with(|name| self.spell(name))
    }

    /// The own values that the entry replaced on accounts, from which other records inherit.
    pub fn former_values(&self) -> impl Iterator<Item = (RecordId, Key, Option<Value>)> + use<> {
        let of_accounts = (self.histories().into_iter())
            .filter(|((id, _), history)| id.is_account_assoc() && history.stored != history.before);
        of_accounts.map(|((id, key), history)| (id, key, history.before))
    }

    pub fn histories(&self) -> BTreeMap<(RecordId, Key), ValueHistory> {
        let mut histories = BTreeMap::new();
        let lost_values = self.ending.iter().flat_map(|ending| &ending.lost_values);
        for change in self.intent.changes.iter().chain(lost_values) {
            let Some(key) = change.key() else { continue };
            let [before, planned] =
                [&change.before, &change.after].map(|it| it.as_ref()?.value(&key));
            let history = ValueHistory {
                before,
                stored: planned.clone(),
                planned,
                rounded: change.rounded,
                was_sent: true,
            };
            histories
                .entry((self.id_of(&change.record), key))
                .or_insert(history);
        }
        for difference in self.differences() {
            let Some(key) = difference.key() else {
                continue;
            };
            let StoredDifference {
                before,
                planned,
                stored,
                ..
            } = difference;
            let [before, planned, stored] =
                [before, planned, stored].map(|it| it.as_ref()?.value(&key));
            let place = (difference.record.id(), key);
            // A default account goes with its association.
            let was_sent = histories.contains_key(&place)
                || place.1.attribute == Attribute::DefaultAccount
                    && self.lost().any(|id| id.owner() == place.0);
            histories.insert(
                place,
                ValueHistory {
                    before,
                    planned,
                    stored,
                    rounded: false,
                    was_sent,
                },
            );
        }
        histories
    }
}

pub struct Author {
    pub user: Option<String>,
    pub uid: u32,
    pub sudo_user: Option<String>,
    pub command: Vec<String>,
    pub reason: Option<String>,
}

fn now() -> String {
    jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string()
}

impl Intent {
    pub fn of(proposal: &Proposal, usage: &[FormerUsage], author: Author, source: &Source) -> Self {
        let reversal = source.reversal();
        let Proposal {
            plan,
            findings,
            temporary,
            ..
        } = proposal;
        let expiry = temporary.expiry.as_ref();
        let reverted = reversal.map(|it| it.id);
        let is_expiry = temporary.is_expiry();
        let Author {
            user,
            uid,
            sudo_user,
            command,
            reason,
        } = author;
        let renamed = plan.renamed().map(|(from, to)| Renamed {
            from: from.to_string(),
            to: to.to_string(),
        });
        let mut intent = Self {
            time: now(),
            user,
            uid,
            sudo_user,
            site: plan.before.site.clone(),
            command,
            reason,
            is_roster: matches!(source, Source::Roster(_)),
            undoes: if is_expiry { None } else { reverted },
            unchecked: plan.unchecked().into_iter().map(str::to_owned).collect(),
            renamed: renamed.collect(),
            usage_reset: plan.resets.iter().map(RecordName::from).collect(),
            usage_before: (usage.iter().filter(|it| it.raw > 0))
                .map(|it| Usage {
                    record: (&it.id).into(),
                    cluster: it.cluster.to_string(),
                    raw_usage: it.raw,
                })
                .collect(),
            findings: to_stored(findings),
            cleared_defaults: (plan
                .cleared_defaults()
                .map(|(id, update)| own_change(id, &update)))
            .collect(),
            until: expiry.map(|it| it.until),
            repeats: (expiry.iter().flat_map(|it| &it.repeats).map(Into::into)).collect(),
            builds_on: expiry.map(|it| it.builds_on.clone()).unwrap_or_default(),
            overrides: temporary.overrides(),
            expires: if is_expiry { reverted } else { None },
            reverts_uid: reversal
                .and_then(|it| it.owner.uid())
                .filter(|uid| *uid != me()),
            ..Self::default()
        };
        for diff in plan.changed() {
            let updates = diff.updates.iter().chain(&diff.settings);
            intent
                .changes
                .extend(updates.map(|update| own_change(diff.id, update)));
            match diff.existence {
                Existence::Kept => {}
                Existence::Created => intent.created.push(diff.id.into()),
                Existence::Deleted => intent.deleted.push(diff.id.into()),
            }
        }
        intent
    }

    /// Makes the entry that gives their end back to the temporary values which this intent brings back.
    pub fn reviving(&self, Revival { entry, expiry }: &Revival) -> Self {
        let mut intent = Self {
            time: self.time.clone(),
            user: self.user.clone(),
            uid: self.uid,
            sudo_user: self.sudo_user.clone(),
            site: self.site.clone(),
            command: self.command.clone(),
            until: Some(expiry.until),
            builds_on: expiry.builds_on.clone(),
            revives: Some(*entry),
            ..Self::default()
        };
        for change in changes_of(&expiry.steps) {
            let Some(id) = change.id() else { continue };
            intent
                .changes
                .extend(change.updates().iter().map(|it| own_change(id, it)));
            match change {
                Change::Create(..) => intent.created.push(id.into()),
                Change::Delete(..) => intent.deleted.push(id.into()),
                Change::Update(..) | Change::Rename { .. } => {}
            }
        }
        intent
    }
}

impl Ending {
    pub fn of(plan: &Plan, conclusion: &Conclusion) -> Self {
        let lost = Vec::from_iter(conclusion.readback.iter().flat_map(|it| plan.lost(it)));
        let lost_values = lost.iter().flat_map(|(id, record)| {
            Update::between(record, &Record::default())
                .into_iter()
                .map(|update| own_change(id, &update))
        });
        // A write that was cut off may still change what it has not changed yet.
        let differences = conclusion
            .differences()
            .filter(|it| conclusion.outcome != Outcome::Unknown || !it.untouched);
        Self {
            lost: lost.iter().map(|(id, _)| (*id).into()).collect(),
            lost_values: lost_values.collect(),
            usage_kept: (conclusion.usage.iter().filter(|it| !it.is_done))
                .map(|it| it.cluster.to_string())
                .collect(),
            time: now(),
            outcome: conclusion.outcome.name().to_owned(),
            differences: differences.map(difference).collect(),
            unsent: conclusion.unsent.clone(),
            findings: to_stored(&conclusion.findings),
        }
    }
}

fn to_stored(findings: &[Finding]) -> Vec<StoredFinding> {
    findings
        .iter()
        .take(MAX_FINDINGS)
        .map(StoredFinding::from)
        .collect()
}

pub(super) fn own_change(id: &RecordId, update: &Update) -> OwnChange {
    OwnChange {
        record: id.into(),
        field: update.key.attribute.name().to_owned(),
        tres: update.key.tres().map(ToString::to_string),
        cluster: update.key.cluster().map(ToString::to_string),
        before: update.before.as_ref().map(Stored::from),
        after: update.after.as_ref().map(Stored::from),
        rounded: update.rounded,
    }
}

fn difference(difference: &Difference) -> StoredDifference {
    let key = difference.key();
    let [before, planned, stored] = match &difference.what {
        Unplanned::Value {
            before,
            planned,
            stored,
            ..
        } => [before, planned, stored].map(|value| value.as_ref().map(Stored::from)),
        Unplanned::Absent | Unplanned::Present => [None, None, None],
    };
    StoredDifference {
        record: RecordName::from(&difference.id),
        field: key.map(|key| key.attribute.name().to_owned()),
        tres: key.and_then(Key::tres).map(ToString::to_string),
        cluster: key.and_then(Key::cluster).map(ToString::to_string),
        before,
        planned,
        stored,
    }
}
