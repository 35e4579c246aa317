//! slurmdbd deletes each association whose lineage looks like that of what was named.

use std::collections::HashSet;
use std::iter;
use std::ops::RangeInclusive;

use super::site::Site;
use super::stale_lineage::{after_moves, staying};
use crate::finding::{Code, Finding};
use crate::model::{FIRST_WITH_LINEAGE, Likes, RecordId, Release};
use crate::plan::Plan;
use crate::text::some_of;

/// They find a named association by its exact lineage. An account or a user they do not.
const MATCH_ASSOCS_EXACTLY: RangeInclusive<Release> = Release(24, 5)..=Release(25, 5);

pub fn check(_: &Site, plan: &Plan) -> Option<Finding> {
    let deleted: HashSet<&RecordId> = plan.deleted().collect();
    if deleted.is_empty() || plan.before.is_before(FIRST_WITH_LINEAGE) {
        return None;
    }
    let likes: Likes<&RecordId> = (plan.deleted())
        .filter_map(|id| Some((pattern(plan, id, &deleted)?, id)))
        .collect();
    let hit: Vec<(&RecordId, &RecordId)> = staying(plan)
        .filter(|id| !deleted.contains(id))
        .filter_map(|id| {
            let text = format!("{}:{}", id.assoc()?.cluster, after_moves(plan, id));
            let mut causes = stretches(&text).flat_map(|stretch| likes.matching(stretch));
            let cause = *causes.find(|cause| !is_at_or_above(plan, cause, id))?;
            Some((id, cause))
        })
        .collect();
    let (first, cause) = *hit.first()?;
    let (reason, help) = if after_moves(plan, first) != plan.after.true_lineage(first) {
        (
            "a move left the old lineage on it",
            "move its account back, then move the sub-accounts out one by one, the lowest first",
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
    let finding = Finding::new(Code::CollateralDelete, why).help(help);
    Some(finding.about(cause).at(place))
}

/// What slurmdbd looks for: anywhere in a lineage, or from its start on one cluster.
fn pattern(plan: &Plan, id: &RecordId, deleted: &HashSet<&RecordId>) -> Option<String> {
    match id {
        RecordId::Account(name) => Some(format!("/{name}/")),
        RecordId::User(name) => Some(format!("/0-{name}/")),
        RecordId::Assoc(assoc) => {
            let with_cluster = deleted.contains(&RecordId::Cluster(assoc.cluster.clone()));
            (!with_cluster && !plan.before.is_among(MATCH_ASSOCS_EXACTLY))
                .then(|| format!("{}:{}", assoc.cluster, plan.before.stored_lineage(id)))
        }
        RecordId::Qos(_) | RecordId::Cluster(_) => None,
    }
}

/// The parts that end with a slash, and begin with one or at the start.
fn stretches(text: &str) -> impl Iterator<Item = &str> {
    let slashes = move || text.match_indices('/').map(|(at, _)| at);
    iter::once(0).chain(slashes()).flat_map(move |start| {
        let ends = slashes().filter(move |end| *end > start);
        ends.map(move |end| &text[start..=end])
    })
}

/// Then the match is no accident: the name is added again, or the call names the partition.
fn is_at_or_above(plan: &Plan, cause: &RecordId, id: &RecordId) -> bool {
    let mut above = plan.after.lineage(id).filter_map(|(id, _)| id.assoc());
    above.any(|assoc| match cause.assoc() {
        Some(cause) => cause.is_sibling_of(assoc) && cause.user == assoc.user,
        None => assoc.owner() == *cause,
    })
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::CollateralDelete)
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
        const LINES: &str = "modify account science set Parent=root\ndelete account top\n";
        let deep = || rule().after("add account top\nmodify account science set Parent=top\n");
        deep().on_release(24, 11).says(LINES, &["old lineage"]);
        deep().is_silent(LINES);
    }

    #[test]
    fn a_record_that_is_added_again_and_a_sibling_are_no_accident() {
        rule()
            .is_silent("delete account a-b\nadd account a-b\nmodify account chem set Parent=a-b\n");
        rule().is_silent("delete user bo cluster=alpha partition=");
    }
}
