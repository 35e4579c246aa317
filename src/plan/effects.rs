//! What a plan does to the limits in force, inherited ones too.

use std::collections::{BTreeSet, HashMap};

use super::planned::{Existence, Plan, RecordDiff};
use crate::model::{Attribute, Held, InForce, Key, Name, Record, RecordId, Snapshot};

/// One limit on one record's jobs, as it applies before the plan and after it.
#[derive(Debug)]
pub struct Effect<'a> {
    pub key: Key,
    pub before: Option<InForce<'a>>,
    pub after: Option<InForce<'a>>,
}

/// Whom an account's limit reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descendants {
    pub follow: usize,
    /// They, or an account between, have a value of their own.
    pub keep: usize,
}

impl Plan {
    pub fn effect(&self, id: &RecordId, key: &Key) -> Effect<'_> {
        Effect {
            key: key.clone(),
            before: self.before.in_force(id, key),
            after: self.after.in_force(id, key),
        }
    }

    /// Of each own limit that changes and, after a move, of each that the ancestors give or take.
    pub fn effects(&self, diff: &RecordDiff) -> Vec<Effect<'_>> {
        let mut effects: Vec<Effect> = diff
            .updates
            .iter()
            .map(|update| self.effect(diff.id, &update.key))
            .collect();
        if diff.existence != Existence::Kept
            || parent(&self.before, diff.id) == parent(&self.after, diff.id)
        {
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
        effects.extend(group_limits(&left).map(|it| Effect {
            key: it.key.clone(),
            before: Some(it),
            after: None,
        }));
        effects.extend(group_limits(&joined).map(|it| Effect {
            key: it.key.clone(),
            before: None,
            after: Some(it),
        }));
        effects
    }

    /// For each limit that changes on an account that stays.
    pub fn descendants(&self) -> HashMap<&RecordId, HashMap<Key, Descendants>> {
        let mut accounts: HashMap<&RecordId, HashMap<Key, Descendants>> = HashMap::new();
        for diff in self
            .changed()
            .filter(|diff| diff.existence == Existence::Kept && diff.id.is_account_assoc())
        {
            accounts.insert(
                diff.id,
                diff.updates
                    .into_iter()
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
                    if !key.attribute.is_group()
                        && below.iter().any(|record| record.own.contains_key(key))
                    {
                        counts.keep += 1;
                    } else {
                        counts.follow += 1;
                    }
                }
                below.push(record);
            }
        }
        accounts
    }
}

fn parent<'a>(state: &'a Snapshot, id: &RecordId) -> Option<&'a Name> {
    state.get(id)?.name(Attribute::Parent)
}

fn ancestors_only_in<'a>(state: &'a Snapshot, other: &Snapshot, id: &RecordId) -> Vec<Held<'a>> {
    let shared: BTreeSet<&RecordId> = other.lineage(id).map(|(id, _)| id).collect();
    state
        .lineage(id)
        .filter(|(id, _)| !shared.contains(id))
        .collect()
}

fn group_limits<'a>(records: &[Held<'a>]) -> impl Iterator<Item = InForce<'a>> {
    let own = records.iter().flat_map(|&(source, record)| {
        record
            .own
            .iter()
            .map(move |(key, value)| InForce { source, key, value })
    });
    own.filter(|it| it.key.attribute.is_group())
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
    fn descendants_follow_unless_they_have_their_own() {
        let plan = TestSite::seeded()
            .plan("modify account science cluster=alpha set MaxTRES=cpu=9 GrpJobs=9");
        let reach = &plan.descendants()[&id("alpha/science")];
        assert_eq!(
            reach[&key("MaxTRES cpu")],
            Descendants { follow: 2, keep: 5 }
        );
        assert_eq!(reach[&key("GrpJobs")], Descendants { follow: 7, keep: 0 });
    }
}
