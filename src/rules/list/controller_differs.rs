//! After a move, slurmctld may keep the limits that users inherited before it.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::model::{Key, RecordId, UsageKey};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};

pub const CODE: Code = Code::warning(
    "controller-differs",
    "slurmctld enforces something other than what is stored",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::AfterWrite(check)]);

/// The most users that are checked for each moved account. They all inherit alike, and asking about thousands takes
/// seconds.
const MAX_USERS: usize = 50;

/// The users' inherited limits that a move changes on the local cluster.
pub fn subjects(plan: &Plan) -> Vec<(&RecordId, Key)> {
    let mut subjects = Vec::new();
    let moves = plan.changed().filter(|diff| diff.is_move());
    for diff in moves.filter(|diff| {
        diff.id.assoc().map(|assoc| &assoc.cluster) == plan.before.local_cluster.as_ref()
    }) {
        let keys: BTreeSet<Key> = (plan.effects(&diff).into_iter().map(|effect| effect.key))
            .filter(|key| !key.attribute.is_group())
            .collect();
        if keys.is_empty() {
            continue;
        }
        let users = (plan.after.records().map(|(id, _)| id)).filter(|id| {
            id.is_user_assoc() && plan.after.lineage(id).any(|(above, _)| above == diff.id)
        });
        for id in users.take(MAX_USERS) {
            subjects.extend(keys.iter().map(|key| (id, key.clone())));
        }
    }
    subjects
}

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let (subjects, activity) = (subjects(plan), &site.live.activity);
    let (id, key, [enforced, stored]) = subjects.iter().find_map(|(id, key)| {
        let enforced = activity
            .usage
            .get(&UsageKey::Record((*id).clone()))?
            .limits
            .get(key)
            .copied();
        let stored = plan.after.in_force(id, key).map(|limit| limit.amount());
        // An inherited value may be known only as `show` rounds it.
        let [shown_enforced, shown_stored] =
            [enforced, stored].map(|amount| amount.map(|it| key.as_shown(it)));
        (shown_enforced != shown_stored).then_some((id, key, [enforced, stored]))
    })?;
    let [enforced, stored] = [enforced, stored]
        .map(|amount| amount.map_or("no limit".to_owned(), |it| key.display_number(it)));
    let why = format!(
        "the move is stored, but for {id} slurmctld still enforces {key} as {enforced}, not {stored}"
    );
    Some(
        Finding::new(CODE, why)
            .help("restart slurmctld, so that it reads the new tree")
            .about(id),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Name;
    use crate::testing::{TestSite, id, key};

    #[test]
    fn an_inherited_limit_is_compared_with_the_controllers_copy() {
        let mut site = TestSite::seeded();
        site.0.local_cluster = Some(Name::new("alpha"));
        let plan = site.plan("modify account chem set Parent=physics");
        let mut live = crate::model::Live::default();
        let check = |live: &crate::model::Live| {
            check(
                &Site::new(&plan.after, live, Some(&plan), Default::default()),
                &plan,
            )
        };
        let limits = &mut live
            .activity
            .usage
            .entry(UsageKey::Record(id("alpha/chem/cy")))
            .or_default()
            .limits;
        limits.insert(key("MaxTRES cpu"), 128);
        let told = check(&live).unwrap().message;
        assert!(
            told.ends_with("MaxTRES gres/gpu:v100 as no limit, not 4"),
            "{told}"
        );
        let limits = &mut live.activity.usage.values_mut().next().unwrap().limits;
        limits.insert(key("MaxTRES gres/gpu:v100"), 4);
        assert!(check(&live).is_none());
    }
}
