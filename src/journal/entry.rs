//! One change in the journal, and how a plan and its end become one.

use std::collections::BTreeMap;

use super::format::{
    Deviation, Ending, Intent, LIMITS_ONLY, NEWEST_FORMAT, OwnChange, RecordName, Remark, Renamed,
    Stored, Usage,
};
use crate::finding::Finding;
use crate::model::{Attribute, Key, Name, Record, RecordId, Value};
use crate::outcome::{Conclusion, Outcome, Proposal};
use crate::plan::{Difference, Existence, FormerUsage, Plan, Reversal, Unplanned, Update};

/// Of one entry. A batch can have one for each line.
const MAX_REMARKS: usize = 100;

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: u64,
    pub format_version: u32,
    pub intent: Intent,
    pub ending: Option<Ending>,
}

/// One own value across an entry.
pub struct Trace {
    pub before: Option<Value>,
    pub planned: Option<Value>,
    /// What the entry left, which is `planned` unless reading back said otherwise.
    pub stored: Option<Value>,
    pub rounded: bool,
    /// Otherwise only the read-back found it changed, and it may be somebody else's work.
    pub was_sent: bool,
}

impl Entry {
    pub fn outcome(&self) -> &str {
        self.ending
            .as_ref()
            .map_or(Outcome::Unknown.name(), |ending| &ending.outcome)
    }

    pub(super) fn deviations(&self) -> impl Iterator<Item = &Deviation> {
        self.ending.iter().flat_map(|ending| &ending.differences)
    }

    /// The records that it took without a plan to.
    pub fn lost(&self) -> impl Iterator<Item = RecordId> {
        self.ending
            .iter()
            .flat_map(|ending| &ending.lost)
            .map(RecordName::id)
    }

    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        let late = self.ending.iter().flat_map(|ending| &ending.findings);
        self.intent.findings.iter().chain(late)
    }

    /// A name of the entry, in the letter case in which Slurm held it.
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

    /// The own values that it replaced on accounts, from which others inherit.
    pub fn former_values(&self) -> impl Iterator<Item = (RecordId, Key, Option<Value>)> + use<> {
        let of_accounts = (self.traces().into_iter())
            .filter(|((id, _), trace)| id.is_account_assoc() && trace.stored != trace.before);
        of_accounts.map(|((id, key), trace)| (id, key, trace.before))
    }

    pub fn traces(&self) -> BTreeMap<(RecordId, Key), Trace> {
        let mut traces = BTreeMap::new();
        let lost_values = self.ending.iter().flat_map(|ending| &ending.lost_values);
        for change in self.intent.changes.iter().chain(lost_values) {
            let Some(key) = change.key() else { continue };
            let [before, planned] =
                [&change.before, &change.after].map(|it| it.as_ref()?.value(&key));
            let trace = Trace {
                before,
                stored: planned.clone(),
                planned,
                rounded: change.rounded,
                was_sent: true,
            };
            traces
                .entry((self.id_of(&change.record), key))
                .or_insert(trace);
        }
        for deviation in self.deviations() {
            let Some(key) = deviation.key() else { continue };
            let Deviation {
                before,
                planned,
                stored,
                ..
            } = deviation;
            let [before, planned, stored] =
                [before, planned, stored].map(|it| it.as_ref()?.value(&key));
            let place = (deviation.record.id(), key);
            // A default account goes with its association.
            let was_sent = traces.contains_key(&place)
                || place.1.attribute == Attribute::DefaultAccount
                    && self.lost().any(|id| id.owner() == place.0);
            traces.insert(
                place,
                Trace {
                    before,
                    planned,
                    stored,
                    rounded: false,
                    was_sent,
                },
            );
        }
        traces
    }
}

/// Who runs a change, and why.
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
    pub fn of(
        proposal: &Proposal,
        usage: &[FormerUsage],
        author: Author,
        reversal: Option<&Reversal>,
    ) -> Self {
        let Proposal {
            plan,
            findings,
            bearing,
            ..
        } = proposal;
        let term = bearing.term.as_ref();
        let reverted = reversal.map(|it| it.id);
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
            undoes: reverted.filter(|_| !bearing.is_expiry()),
            changes: Vec::new(),
            created: Vec::new(),
            deleted: Vec::new(),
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
            capitals: Vec::new(),
            findings: remarks(findings),
            lifted: (plan.lifts().map(|(id, update)| own_change(id, &update))).collect(),
            until: term.map(|it| it.until),
            repeats: (term.iter().flat_map(|it| &it.repeats).map(Into::into)).collect(),
            builds_on: term.map(|it| it.builds_on.clone()).unwrap_or_default(),
            overrides: bearing.overrides(),
            expires: reverted.filter(|_| bearing.is_expiry()),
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

    pub fn format_version(&self) -> u32 {
        let has_only_limits = self.created.is_empty()
            && self.deleted.is_empty()
            && self.renamed.is_empty()
            && self.usage_reset.is_empty()
            && self
                .changes
                .iter()
                .all(|change| change.key().is_some_and(|key| key.is_limit()));
        if has_only_limits {
            LIMITS_ONLY
        } else {
            NEWEST_FORMAT
        }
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
        // What a write that was cut off has not changed yet, it may still change.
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
            differences: differences.map(deviation).collect(),
            unsent: conclusion.unsent.clone(),
            findings: remarks(&conclusion.findings),
        }
    }

    pub fn format_version(&self) -> u32 {
        let has_only_limits = self.lost.is_empty()
            && self.differences.iter().all(|it| {
                it.record.id().kind().holds_limits() && it.key().is_none_or(|key| key.is_limit())
            });
        if has_only_limits {
            LIMITS_ONLY
        } else {
            NEWEST_FORMAT
        }
    }
}

fn remarks(findings: &[Finding]) -> Vec<Remark> {
    findings
        .iter()
        .take(MAX_REMARKS)
        .map(Remark::from)
        .collect()
}

fn own_change(id: &RecordId, update: &Update) -> OwnChange {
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

fn deviation(difference: &Difference) -> Deviation {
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
    Deviation {
        record: RecordName::from(&difference.id),
        field: key.map(|key| key.attribute.name().to_owned()),
        tres: key.and_then(Key::tres).map(ToString::to_string),
        cluster: key.and_then(Key::cluster).map(ToString::to_string),
        before,
        planned,
        stored,
    }
}
