//! What a plan does to the limits in force, including inherited ones.

use std::collections::{BTreeSet, HashMap};

use super::planned::{Existence, Plan, RecordDiff};
use crate::model::{
    Attribute, InForce, Key, Kind, Names, Record, RecordId, RecordRef, Shape, Snapshot, Tres,
    qos_list,
};

/// One limit on one record's jobs, as it applies before the plan and after it.
#[derive(Debug)]
pub struct Effect<'a> {
    pub key: Key,
    pub before: Option<InForce<'a>>,
    pub after: Option<InForce<'a>>,
}

/// What comes into a set and what leaves it. For a QOS list, the set is the QOS that jobs may use.
#[derive(Debug, Default)]
pub struct MemberChange {
    pub gained: Names,
    pub lost: Names,
}

/// How many associations below an account follow its value, and how many do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descendants {
    pub follow: usize,
    pub accounts: usize,
    /// These associations, or an account between, have a value of their own.
    pub keep: usize,
}

impl<'a> Effect<'a> {
    /// A Grp limit binds its holder's whole subtree as one.
    pub fn judged_on(&self, id: &'a RecordId) -> &'a RecordId {
        let group = self.after.filter(|limit| limit.key.attribute.is_group());
        group.map_or(id, |limit| limit.source)
    }

    pub(super) fn coming(limit: InForce<'a>) -> Self {
        Self {
            key: limit.key.clone(),
            before: None,
            after: Some(limit),
        }
    }

    pub(super) fn going(limit: InForce<'a>) -> Self {
        Self {
            key: limit.key.clone(),
            before: Some(limit),
            after: None,
        }
    }
}

impl Plan {
    pub fn effect(&self, id: &RecordId, key: &Key) -> Effect<'_> {
        Effect {
            key: key.clone(),
            before: self.before.in_force(id, key),
            after: self.after.in_force(id, key),
        }
    }

    /// The effect on each own limit that changes and, after a move, on each limit that the ancestors give or take.
    pub fn effects(&self, diff: &RecordDiff) -> Vec<Effect<'_>> {
        let mut effects: Vec<Effect> = diff
            .updates
            .iter()
            .map(|update| self.effect(diff.id, &update.key))
            .collect();
        if !diff.is_move() {
            return effects;
        }
        let left = ancestors_only_in(&self.before, &self.after, diff.id);
        let joined = ancestors_only_in(&self.after, &self.before, diff.id);
        let inherited: BTreeSet<&Key> = (left.iter().chain(&joined))
            .flat_map(|(_, record)| record.limits())
            .map(|(key, _)| key)
            .filter(|key| {
                !key.attribute.is_group() && diff.updates.iter().all(|update| update.key != **key)
            })
            .collect();
        effects.extend(
            inherited
                .into_iter()
                .map(|key| self.effect(diff.id, key))
                .filter(|it| it.before != it.after),
        );
        effects.extend(limits_of(left).filter(is_group).map(Effect::going));
        effects.extend(limits_of(joined).filter(is_group).map(Effect::coming));
        effects
    }

    /// The `effects`, and also the values that stay and now mean something else, because `Relative` came or went.
    pub fn judged_effects(&self, diff: &RecordDiff) -> Vec<Effect<'_>> {
        let mut effects = self.effects(diff);
        if diff.existence == Existence::Kept && self.toggles_flag(diff.id, "Relative") {
            let own = self.after.get(diff.id).into_iter().flat_map(Record::limits);
            let kept = own.filter(|(key, _)| {
                key.tres().is_some() && diff.updates.iter().all(|update| update.key != **key)
            });
            effects.extend(kept.map(|(key, _)| self.effect(diff.id, key)));
        }
        effects
    }

    /// A GPU limit is shown together with the generic limit and those of the other types.
    pub fn with_other_gpus(&self, id: &RecordId, keys: impl Iterator<Item = Key>) -> BTreeSet<Key> {
        let mut keys: BTreeSet<Key> = keys.collect();
        let attributes: BTreeSet<Attribute> = keys
            .iter()
            .filter(|key| key.is_gpu())
            .map(|key| key.attribute)
            .collect();
        for attribute in attributes {
            keys.insert(Key::of_tres(attribute, Tres::GPU));
            for state in [&self.before, &self.after] {
                keys.extend(
                    state
                        .keys_in_force(id, attribute)
                        .into_iter()
                        .filter(|key| key.is_gpu())
                        .cloned(),
                );
            }
        }
        keys
    }

    pub fn toggles_flag(&self, qos: &RecordId, flag: &str) -> bool {
        let [before, after] = [&self.before, &self.after]
            .map(|state| state.get(qos).is_some_and(|it| it.has_qos_flag(flag)));
        before != after
    }

    /// The keys other than limits whose own value changes or, after a move, whose value in force changes.
    pub fn settings(&self, diff: &RecordDiff) -> BTreeSet<Key> {
        let mut keys: BTreeSet<Key> = diff
            .settings
            .iter()
            .map(|update| update.key.clone())
            .collect();
        if diff.is_move() {
            let inherited = Attribute::of(Kind::Association)
                .filter(|it| !it.is_limit() && it.row().is_inherited);
            keys.extend(
                inherited
                    .map(Key::from)
                    .filter(|key| self.moves(diff.id, key)),
            );
        }
        keys
    }

    fn moves(&self, id: &RecordId, key: &Key) -> bool {
        if key.shape() == Shape::QosList {
            return self.before.allowed_qos(id) != self.after.allowed_qos(id);
        }
        let Effect { before, after, .. } = self.effect(id, key);
        before.map(|it| it.value) != after.map(|it| it.value)
    }

    /// A new association starts from what it would inherit.
    pub fn members(&self, id: &RecordId, key: &Key) -> MemberChange {
        let [before, after] = if key.shape() == Shape::QosList {
            let parent = self.after.get(id).and_then(|record| record.parent_of(id));
            let before = match parent {
                Some(parent) if !self.before.contains(id) => self.after.allowed_qos(&parent),
                _ => self.before.allowed_qos(id),
            };
            [before, self.after.allowed_qos(id)]
        } else {
            [&self.before, &self.after].map(|state| {
                state
                    .get(id)
                    .map(|record| record.members_at(key).clone())
                    .unwrap_or_default()
            })
        };
        MemberChange {
            gained: &after - &before,
            lost: &before - &after,
        }
    }

    /// The QOS that the record's jobs gain and lose, by its own list or by a move.
    pub fn qos_change(&self, diff: &RecordDiff) -> MemberChange {
        if diff.existence == Existence::Deleted || !diff.sets(Attribute::QOS) && !diff.is_move() {
            return MemberChange::default();
        }
        self.members(diff.id, &Attribute::QOS.into())
    }

    pub fn qos_effects(&self, diff: &RecordDiff) -> Vec<Effect<'_>> {
        self.effects_of(&self.qos_change(diff))
    }

    pub(super) fn effects_of(
        &self,
        MemberChange { gained, lost }: &MemberChange,
    ) -> Vec<Effect<'_>> {
        let coming = limits_of(gained.iter().filter_map(|name| self.after.qos(name)));
        let going = limits_of(lost.iter().filter_map(|name| self.before.qos(name)));
        coming
            .map(Effect::coming)
            .chain(going.map(Effect::going))
            .collect()
    }

    /// Counts the descendants for each value that changes on an account that stays.
    pub fn descendants(&self) -> HashMap<&RecordId, HashMap<Key, Descendants>> {
        let mut accounts: HashMap<&RecordId, HashMap<Key, Descendants>> = HashMap::new();
        for diff in self
            .changed()
            .filter(|diff| diff.existence == Existence::Kept && diff.id.is_account_assoc())
        {
            accounts.insert(
                diff.id,
                (diff.updates.into_iter().chain(diff.settings))
                    .map(|update| (update.key, Descendants::default()))
                    .collect(),
            );
        }
        if accounts.is_empty() {
            return accounts;
        }
        for (id, record) in self.after.records() {
            let mut below: Vec<&Record> = vec![record];
            for (above, record) in self.after.lineage(id).skip(1) {
                for (key, counts) in accounts.get_mut(above).into_iter().flatten() {
                    if below.iter().any(|record| shields(record, key)) {
                        counts.keep += 1;
                    } else {
                        counts.follow += 1;
                        counts.accounts += usize::from(id.is_account_assoc());
                    }
                }
                below.push(record);
            }
        }
        accounts
    }
}

/// Whether the record's own value keeps it from inheriting the value of an account above.
fn shields(record: &Record, key: &Key) -> bool {
    match key.shape() {
        Shape::QosList => qos_list::replaces_parents(record.members(key.attribute)),
        _ => key.attribute.row().is_inherited && record.own.contains_key(key),
    }
}

fn ancestors_only_in<'a>(
    state: &'a Snapshot,
    other: &Snapshot,
    id: &RecordId,
) -> Vec<RecordRef<'a>> {
    let shared: BTreeSet<&RecordId> = other.lineage(id).map(|(id, _)| id).collect();
    state
        .lineage(id)
        .filter(|(id, _)| !shared.contains(id))
        .collect()
}

pub(super) fn limits_of<'a>(
    records: impl IntoIterator<Item = RecordRef<'a>>,
) -> impl Iterator<Item = InForce<'a>> {
    let own = (records.into_iter()).flat_map(|(source, record)| {
        record
            .own
            .iter()
            .map(move |(key, value)| InForce { source, key, value })
    });
    own.filter(|it| it.key.is_limit())
}

fn is_group(limit: &InForce) -> bool {
    limit.key.attribute.is_group()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestSite, id, key};

    fn effects(site: &TestSite, line: &str) -> Vec<String> {
        let plan = site.plan(line);
        let effects = plan.diffs().flat_map(|diff| plan.effects(&diff));
        effects
            .map(|effect| {
                [effect.before, effect.after]
                    .map(|it| it.map_or("none".to_owned(), |it| it.described()))
                    .join(" > ")
            })
            .collect()
    }

    #[test]
    fn a_clear_brings_the_inherited_value_into_force() {
        assert_eq!(
            effects(
                &TestSite::seeded().with("alpha/chem", "MaxTRES=cpu=6"),
                "modify user ada set MaxTRES=cpu=-1"
            ),
            ["MaxTRES=cpu=40 on user ada > MaxTRES=cpu=6 on account chem"]
        );
    }

    #[test]
    fn a_move_brings_the_new_ancestors_limits() {
        assert_eq!(
            effects(
                &TestSite::seeded(),
                "modify account chem set Parent=physics"
            ),
            [
                "none > MaxTRES=cpu=128 on account physics",
                "none > MaxTRES=gres/gpu:v100=4 on account physics"
            ]
        );
    }

    #[test]
    fn a_move_leaves_the_old_ancestors_grp_limits() {
        assert_eq!(
            effects(&TestSite::seeded(), "modify account chem set Parent=root"),
            ["GrpTRES=gres/gpu=12 on account science > none"]
        );
    }

    #[test]
    fn an_own_value_shields_a_moved_account() {
        assert!(
            effects(
                &TestSite::seeded().with("alpha/chem", "MaxTRES=cpu=1,gres/gpu:v100=1"),
                "modify account chem set Parent=physics"
            )
            .is_empty()
        );
    }

    #[test]
    fn a_grant_or_a_move_brings_the_limits_of_a_qos() {
        let site = TestSite::seeded().with("alpha/physics", "QOS=+gpu_normal");
        for line in [
            "modify user ada set QOS+=gpu_normal",
            "modify account chem set Parent=physics",
            "add user dee account=chem QOS=gpu_normal",
        ] {
            let plan = site.plan(line);
            let effects = plan.diffs().flat_map(|diff| plan.qos_effects(&diff));
            let coming = Vec::from_iter(effects.map(|effect| effect.after.unwrap().described()));
            assert_eq!(coming, ["MaxTRESPU=gres/gpu=4 on QOS gpu_normal"], "{line}");
        }
    }

    #[test]
    fn descendants_follow_unless_they_have_their_own() {
        let plan = TestSite::seeded()
            .plan("modify account science cluster=alpha set MaxTRES=cpu=9 GrpJobs=9");
        let reach = &plan.descendants()[&id("alpha/science")];
        assert_eq!(
            reach[&key("MaxTRES cpu")],
            Descendants {
                follow: 2,
                accounts: 1,
                keep: 5
            }
        );
        assert_eq!(
            reach[&key("GrpJobs")],
            Descendants {
                follow: 7,
                accounts: 2,
                keep: 0
            }
        );
    }
}
