//! What comes and goes for a user's jobs, when the user moves to another account.

use std::collections::BTreeSet;

use super::effects::{Effect, MemberChange, limits_of};
use super::planned::Plan;
use crate::model::{Attribute, InForce, Key, Kind, RecordId, Shape};

pub struct MovedUser<'a> {
    pub from: &'a RecordId,
    pub to: &'a RecordId,
    pub qos: MemberChange,
    /// The inherited values, the Grp limits of the accounts above, and then the limits of the QOS.
    pub effects: Vec<Effect<'a>>,
}

impl Plan {
    pub fn moved_users(&self) -> impl Iterator<Item = MovedUser<'_>> {
        self.moved.iter().map(|(from, to)| {
            let (before, after) = (self.before.allowed_qos(from), self.after.allowed_qos(to));
            let qos = MemberChange {
                gained: &after - &before,
                lost: &before - &after,
            };
            let mut effects = self.effects_between(from, to);
            effects.extend(self.effects_of(&qos));
            MovedUser {
                from,
                to,
                qos,
                effects,
            }
        })
    }

    fn effects_between(&self, from: &RecordId, to: &RecordId) -> Vec<Effect<'_>> {
        let [old, new] = [(&self.before, from), (&self.after, to)]
            .map(|(state, id)| Vec::from_iter(limits_of(state.lineage(id).skip(1))));
        let own = self
            .after
            .get(to)
            .into_iter()
            .flat_map(|it| it.limits())
            .map(|(key, _)| key);
        let limits = old
            .iter()
            .chain(&new)
            .map(|it| it.key)
            .filter(|key| !key.attribute.is_group())
            .chain(own)
            .cloned();
        let settings = Attribute::of(Kind::Association)
            .filter(|it| !it.is_limit() && it.row().is_inherited && it.shape() != Shape::QosList);
        let keys = BTreeSet::from_iter(limits.chain(settings.map(Key::from)));
        let inherited = keys.into_iter().map(|key| Effect {
            before: self.before.in_force(from, &key),
            after: self.after.in_force(to, &key),
            key,
        });
        let mut effects = Vec::from_iter(
            inherited.filter(|it| it.before.map(|it| it.value) != it.after.map(|it| it.value)),
        );

        let only_in =
            |one: &[InForce<'_>], it: &InForce| it.key.attribute.is_group() && !one.contains(it);
        effects.extend(
            old.iter()
                .filter(|it| only_in(&new, it))
                .copied()
                .map(Effect::going),
        );
        effects.extend(
            new.iter()
                .filter(|it| only_in(&old, it))
                .copied()
                .map(Effect::coming),
        );
        effects.sort_by(|one, other| one.key.cmp(&other.key));
        effects
    }
}
