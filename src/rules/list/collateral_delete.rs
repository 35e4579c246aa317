//! slurmdbd deletes each association whose lineage looks like that of what was named.

use std::collections::{HashMap, HashSet};
use std::iter;

use crate::finding::{Code, Finding};
use crate::model::{AssocId, LikePatterns, Quirk, RecordId};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::text::some_of;

pub const CODE: Code = Code::error(
    "collateral-delete",
    "Slurm would delete other associations too",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Plan(check)]);

/// The lineage that slurmdbd will hold after the plan's moves.
fn after_moves(plan: &Plan, id: &RecordId) -> String {
    let mut above = plan.after.lineage(id).map(|(id, _)| id);
    let is_renewed = match above.position(|id| plan.is_moved(id)) {
        _ if !plan.before.contains(id) => true,
        None => false,
        // slurmdbd finds the associations below the moved account by their old lineage.
        Some(levels) => levels == 0 || !plan.before.stale_lineages.contains_key(id),
    };
    if is_renewed {
        plan.after.true_lineage(id)
    } else {
        plan.before.stored_lineage(id)
    }
}

fn check(_: &Site, plan: &Plan) -> Option<Finding> {
    let deleted: HashSet<&RecordId> = (plan.targets.iter())
        .filter(|(_, it)| it.deleted_in.is_some())
        .map(|(id, _)| id)
        .collect();
    if deleted.is_empty() || !plan.before.has(Quirk::DeletesByLineage) {
        return None;
    }
    let (equals, likes): (Vec<_>, Vec<_>) = (plan.targets.keys().filter(|id| deleted.contains(id)))
        .filter_map(|id| Some((pattern(plan, id, &deleted)?.to_ascii_lowercase(), id)))
        .partition(|(_, id)| id.assoc().is_some() && plan.before.has(Quirk::DeletesAssocsExactly));
    let (equals, likes) = (
        HashMap::<String, &RecordId>::from_iter(equals),
        LikePatterns::from_iter(likes),
    );
    let hit: Vec<(&RecordId, &RecordId)> = (plan.after.records())
        .filter_map(|(id, _)| {
            let text = format!(
                "{}:{}",
                id.assoc()?.cluster.to_ascii_lowercase(),
                after_moves(plan, id)
            );
            let causes = stretches(&text).flat_map(|stretch| likes.matching(stretch));
            let mut causes = causes.chain(equals.get(&text));
            let cause = *causes
                .find(|cause| is_there_for(plan, cause, id) && !is_at_or_above(plan, cause, id))?;
            Some((id, cause))
        })
        .collect();
    let (first, cause) = *hit.first()?;
    let (reason, help) = if first
        .assoc()
        .zip(cause.assoc())
        .is_some_and(|(one, other)| one.is_sibling_of(other))
    {
        (
            "this release does not tell an association without a partition from those with one",
            "delete the associations in the partitions too, and add them again afterwards",
        )
    } else if plan.before.has_former_name(first) || plan.before.has_former_name(cause) {
        (
            "this release kept a renamed user's former name in the lineage",
            "move the account of the renamed user to another parent and back, which renews the lineage",
        )
    } else if !plan.before.contains(first) {
        (
            "the new name looks like the old one to it",
            "delete the old record first, and add the new one in a second run",
        )
    } else if after_moves(plan, first) != plan.after.true_lineage(first) {
        (
            "a move left the old lineage on it",
            "audit gives the commands that renew it",
        )
    } else if first.assoc()?.partition == *cause.name() {
        (
            "it takes the partition for the account",
            "name the clusters, as in cluster=C: then only the account's associations go",
        )
    } else {
        (
            "it reads _ in a name as any character",
            "give the other user a NewName for the moment, or delete the other account too and add it again",
        )
    };
    let why = format!(
        "with {cause}, Slurm would also delete {}: {reason}",
        some_of(hit.iter().map(|(id, _)| id.to_string()), 3)
    );
    let place = plan.targets.get(cause).and_then(|it| it.place.as_ref());
    let finding = Finding::new(CODE, why).help(help);
    Some(finding.about(cause).at(place))
}

/// What slurmdbd looks for, either anywhere in a lineage or from its start on one cluster.
fn pattern(plan: &Plan, id: &RecordId, deleted: &HashSet<&RecordId>) -> Option<String> {
    match id {
        RecordId::Account(name) => Some(format!("/{name}/")),
        RecordId::User(name) => Some(format!("/0-{name}/")),
        RecordId::Assoc(assoc) => {
            let with_cluster = deleted.contains(&RecordId::Cluster(assoc.cluster.clone()));
            let account = AssocId::of_account(&assoc.cluster, &assoc.account).into();
            let lineage = match plan.before.contains(id) {
                true => plan.before.stored_lineage(id),
                // This batch added the association.
                false if assoc.is_user() && plan.after.contains(&account) => {
                    let partition = assoc
                        .partition
                        .unless_empty()
                        .map(|it| it + "/")
                        .unwrap_or_default();
                    format!(
                        "{}0-{}/{partition}",
                        plan.after.true_lineage(&account),
                        assoc.user
                    )
                }
                false => return None,
            };
            (!with_cluster).then(|| format!("{}:{lineage}", assoc.cluster))
        }
        RecordId::Qos(_) | RecordId::Cluster(_) => None,
    }
}

/// The parts of a lineage that end with a slash, and begin with a slash or at the start.
fn stretches(text: &str) -> impl Iterator<Item = &str> {
    let slashes = move || text.match_indices('/').map(|(at, _)| at);
    iter::once(0).chain(slashes()).flat_map(move |start| {
        let ends = slashes().filter(move |end| *end > start);
        ends.map(move |end| &text[start..=end])
    })
}

/// Whether the association exists at the time when `cause` is deleted.
fn is_there_for(plan: &Plan, cause: &RecordId, id: &RecordId) -> bool {
    let created_in = plan.targets.get(id).and_then(|it| it.created_in);
    created_in <= plan.targets.get(cause).and_then(|it| it.deleted_in)
}

/// Whether the match is no accident, because the name is added again, or the call names the partition.
fn is_at_or_above(plan: &Plan, cause: &RecordId, id: &RecordId) -> bool {
    let mut above = plan.after.lineage(id).filter_map(|(id, _)| id.assoc());
    above.any(|assoc| match cause.assoc() {
        Some(cause)
            if cause.is_user()
                && cause.partition.is_empty()
                && plan.before.has(Quirk::DeletesPartitionSiblings) =>
        {
            cause == assoc
        }
        Some(cause) => cause.is_sibling_of(assoc),
        None => assoc.owner() == *cause,
    })
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
            .after("add user j_doe,j.doe account=chem\nadd account short,science_chem\nadd account a_b,a-b\n")
    }

    #[test]
    fn an_underscore_matches_any_character() {
        rule().says("delete user j_doe", &["error", "user j.doe", "reads _"]);
        rule().says("delete account science_chem", &["account chem"]);
        rule().says("delete account a_b cluster=beta", &["a-b, cluster beta"]);
        rule().is_silent("delete user j.doe");
        rule().is_silent("delete user j_doe,j.doe");
    }

    #[test]
    fn a_partition_matches_an_account_of_its_name() {
        rule().says("delete account short", &["user bo", "takes the partition"]);
        rule().is_silent("delete account short cluster=alpha,beta");
    }

    #[test]
    fn each_release_has_its_own_way() {
        rule().on_release(22, 5).is_silent("delete user j_doe");
        let exact = rule().on_release(24, 11);
        exact.is_silent("delete account a_b cluster=beta");
        exact.says("delete account a_b", &["a-b"]);
    }

    #[test]
    fn what_a_move_leaves_behind_would_go_with_the_old_parent() {
        let mut left_behind = rule().after("add account top").on_release(24, 11);
        left_behind.is_silent("delete account top");
        let lineage = "/top/science/chem/0-ada/".to_owned();
        (left_behind.site.0.stale_lineages).insert(crate::testing::id("alpha/chem/ada"), lineage);
        left_behind.says("delete account top", &["old lineage"]);
        // Our own move leaves nothing behind.
        let deep = rule().after("add account top\nmodify account science set Parent=top\n");
        (deep.on_release(24, 11))
            .is_silent("modify account science set Parent=root\ndelete account top\n");
    }

    #[test]
    fn a_record_that_is_added_again_and_a_sibling_are_no_accident() {
        rule()
            .is_silent("delete account a-b\nadd account a-b\nmodify account chem set Parent=a-b\n");
        rule().is_silent("delete user bo cluster=alpha partition=");
    }
}
