//! The document of a change, a batch, an undo or a check, and of any failure.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

use super::document::{Address, Document, Record, Records, SettingAddress};
use super::impact::{HurtJob, Impact};
use super::temporary::Temporary;
use crate::model::{InForce, Key, RecordId, Value};
use crate::outcome::{Conclusion, Enforcement, Outcome, Report};
use crate::plan::{self, Effect, MemberChange, MovedUser, Plan, RecordDiff, Unplanned, Update};

#[derive(Serialize, Default)]
pub struct Body<'a> {
    id: Option<u64>,
    digest: Option<&'a str>,
    changes: Vec<Change<'a>>,
    settings: Vec<Setting>,
    in_force: Vec<Inherited>,
    #[serde(flatten)]
    records: Records,
    moved: Vec<Moved>,
    unchecked: Vec<&'a str>,
    differences: Vec<Difference>,
    unsent: &'a [String],
    /// Whether slurmctld enforces the change, or `None` if that was not verified.
    enforced: Option<bool>,
    until: Option<Timestamp>,
    temporary: Vec<Temporary>,
    hurt_jobs: Vec<HurtJob<'a>>,
    impact: Option<Impact<'a>>,
}

#[derive(Serialize)]
struct Change<'a> {
    #[serde(flatten)]
    address: Address,
    before: Option<u64>,
    after: Option<u64>,
    before_inherited_from: Option<&'a str>,
    after_inherited_from: Option<&'a str>,
    descendants: Option<Descendants>,
    applied: Option<bool>,
}

/// A change of an own value that is not a limit, written as one would type it.
#[derive(Serialize)]
struct Setting {
    #[serde(flatten)]
    address: SettingAddress,
    before: Option<String>,
    after: Option<String>,
    /// The members that a list gains. For the key QOS, the list is what jobs may use.
    gained: Vec<String>,
    lost: Vec<String>,
    applied: Option<bool>,
}

/// A limit that comes or goes with a parent or a QOS.
#[derive(Serialize)]
struct Inherited {
    #[serde(flatten)]
    address: Address,
    before: Option<u64>,
    after: Option<u64>,
    before_from: Option<Record>,
    after_from: Option<Record>,
}

/// An association of `move user`. It is also among the deleted and the created records.
#[derive(Serialize)]
struct Moved {
    from: Record,
    to: Record,
    qos_gained: Vec<String>,
    qos_lost: Vec<String>,
}

#[derive(Serialize)]
struct Descendants {
    follow: usize,
    keep: usize,
}

#[derive(Serialize)]
struct Difference {
    #[serde(flatten)]
    address: Address,
    planned: Option<u64>,
    stored: Option<u64>,
    /// For a value that is not a limit, these fields take the place of `planned` and `stored`.
    #[serde(flatten)]
    text: Option<TextValues>,
}

#[derive(Serialize)]
struct TextValues {
    planned_text: Option<String>,
    stored_text: Option<String>,
}

pub fn change(report: &Report) -> Document<'_, Body<'_>> {
    let conclusion = &report.conclusion;
    let expiry = (report.proposal.as_ref()).and_then(|it| it.temporary.expiry.as_ref());
    let mut body = Body {
        until: expiry.map(|it| it.until),
        temporary: expiry.map(Temporary::of_expiry).unwrap_or_default(),
        id: conclusion.id,
        enforced: match conclusion.enforcement {
            _ if conclusion.outcome == Outcome::NotEnforced => Some(false),
            Enforcement::Enforced | Enforcement::AsFarAsShown => Some(true),
            Enforcement::NoLimits | Enforcement::StoredOnly(_) => None,
        },
        differences: conclusion.differences().map(Difference::from).collect(),
        unsent: &conclusion.unsent,
        ..Body::default()
    };
    if let Some(proposal) = &report.proposal {
        body.digest = proposal.digest.as_deref();
        body.hurt_jobs = proposal.hurt.iter().map(HurtJob::from).collect();
        body.impact = proposal.past.as_ref().map(Impact::new);
        body.add_plan(&proposal.plan, conclusion);
    }
    Document::new(conclusion.outcome.name(), body, report.findings())
}

impl<'a> Body<'a> {
    fn add_plan(&mut self, plan: &'a Plan, conclusion: &Conclusion) {
        self.unchecked = plan.unchecked();
        let descendants = plan.descendants();
        let verdicts = Verdicts::of(conclusion);
        plan.renamed()
            .for_each(|(from, to)| self.records.note_rename(from, to));
        plan.resets
            .iter()
            .for_each(|id| self.records.note_reset(id));
        for MovedUser {
            from,
            to,
            qos,
            effects,
        } in plan.moved_users()
        {
            let [qos_gained, qos_lost] =
                [qos.gained, qos.lost].map(|it| it.iter().map(ToString::to_string).collect());
            self.moved.push(Moved {
                from: from.into(),
                to: to.into(),
                qos_gained,
                qos_lost,
            });
            self.add_effects(to, effects.into_iter().filter(|it| it.key.is_limit()));
        }
        for diff in plan.changed() {
            let id = diff.id;
            self.records.note(id, diff.existence);
            self.add_settings(plan, &diff, &verdicts);
            self.add_in_force(plan, &diff);
            for key in diff.updates.iter().map(|update| &update.key) {
                let Effect { before, after, .. } = plan.effect(id, key);
                let reach = descendants.get(id).and_then(|all| all.get(key));
                self.changes.push(Change {
                    address: Address::new(id, Some(key)),
                    before: before.map(|it| it.amount()),
                    after: after.map(|it| it.amount()),
                    before_inherited_from: inherited_from(before, id),
                    after_inherited_from: inherited_from(after, id),
                    descendants: reach.map(|it| Descendants {
                        follow: it.follow,
                        keep: it.keep,
                    }),
                    applied: verdicts.applied(id, key),
                });
            }
        }
    }

    fn add_settings(&mut self, plan: &Plan, diff: &RecordDiff, verdicts: &Verdicts) {
        for Update {
            key, before, after, ..
        } in &diff.settings
        {
            let MemberChange { gained, lost } = plan.members(diff.id, key);
            let [gained, lost] = [gained, lost].map(|names| {
                names
                    .into_iter()
                    .map(|name| key.display(&Value::Name(name)))
                    .collect()
            });
            self.settings.push(Setting {
                address: SettingAddress::new(diff.id, key),
                before: before.as_ref().map(|value| key.display(value)),
                after: after.as_ref().map(|value| key.display(value)),
                gained,
                lost,
                applied: verdicts.applied(diff.id, key),
            });
        }
    }

    fn add_in_force(&mut self, plan: &Plan, diff: &RecordDiff) {
        let inherited = plan.effects(diff).into_iter().skip(diff.updates.len());
        self.add_effects(diff.id, inherited.chain(plan.qos_effects(diff)));
    }

    fn add_effects<'b>(&mut self, id: &RecordId, effects: impl Iterator<Item = Effect<'b>>) {
        for Effect { key, before, after } in effects {
            self.in_force.push(Inherited {
                address: Address::new(id, Some(&key)),
                before: before.map(|it| it.amount()),
                after: after.map(|it| it.amount()),
                before_from: before.map(|it| it.source.into()),
                after_from: after.map(|it| it.source.into()),
            });
        }
    }
}

struct Verdicts<'a> {
    conclusion: &'a Conclusion,
    differing: HashSet<(&'a RecordId, Option<&'a Key>)>,
}

impl<'a> Verdicts<'a> {
    fn of(conclusion: &'a Conclusion) -> Self {
        Self {
            conclusion,
            differing: conclusion
                .differences()
                .map(|it| (&it.id, it.key()))
                .collect(),
        }
    }

    /// Returns `None` if it is unknown whether the change was applied.
    fn applied(&self, id: &RecordId, key: &Key) -> Option<bool> {
        let differs =
            self.differing.contains(&(id, Some(key))) || self.differing.contains(&(id, None));
        match self.conclusion.readback {
            Some(_) if !differs => Some(true),
            _ if self.conclusion.outcome == Outcome::Unknown => None,
            _ => Some(false),
        }
    }
}

fn inherited_from<'a>(limit: Option<InForce<'a>>, id: &RecordId) -> Option<&'a str> {
    let source = limit?.source;
    (source != id).then(|| source.name().as_str())
}

impl From<&plan::Difference> for Difference {
    fn from(difference: &plan::Difference) -> Self {
        let mut json = Self {
            address: Address::new(&difference.id, difference.key()),
            planned: None,
            stored: None,
            text: None,
        };
        let Unplanned::Value {
            key,
            planned,
            stored,
            ..
        } = &difference.what
        else {
            return json;
        };
        if key.is_limit() {
            json.planned = Value::amount(planned.as_ref());
            json.stored = Value::amount(stored.as_ref());
        } else {
            json.text = Some(TextValues {
                planned_text: planned.as_ref().map(|value| key.display(value)),
                stored_text: stored.as_ref().map(|value| key.display(value)),
            });
        }
        json
    }
}
