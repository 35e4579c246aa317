//! Some releases move an account, and leave the lineages below its children as they were.

use super::site::Site;
use crate::finding::{Code, Finding};
use crate::model::{Attribute, Quirk, RecordId};
use crate::plan::Plan;
use crate::text::counted;

pub fn check(_: &Site, plan: &Plan) -> Option<Finding> {
    if !plan.before.has(Quirk::MoveLeavesOldLineage) || !plan.diffs().any(|diff| diff.is_move()) {
        return None;
    }
    let left: Vec<(&RecordId, &RecordId)> = staying(plan)
        .filter_map(|id| {
            let mut above = plan.after.lineage(id).map(|(id, _)| id);
            Some((id, above.find(|id| is_moved(plan, id))?))
        })
        .filter(|(id, _)| after_moves(plan, id) != plan.after.true_lineage(id))
        .collect();
    let (first, moved) = left.first()?;
    let why = format!(
        "this release of Slurm leaves the old lineage on {} below {moved}, such as {first}. \
         Reports by sub-account then count them at the old place, and the old parent cannot be deleted",
        counted(left.len(), "association")
    );
    let help =
        "to avoid it, move the sub-accounts out first, the lowest first, and back afterwards";
    Some(
        Finding::new(Code::StaleLineage, why)
            .help(help)
            .about(moved),
    )
}

/// The associations that are there before and after.
fn staying(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let ids = plan.after.records().map(|(id, _)| id);
    ids.filter(|id| id.assoc().is_some() && plan.before.contains(id))
}

/// The lineage that slurmdbd will hold.
pub fn after_moves(plan: &Plan, id: &RecordId) -> String {
    let mut above = plan.after.lineage(id).map(|(id, _)| id);
    let is_rewritten = match above.position(|id| is_moved(plan, id)) {
        _ if !plan.before.contains(id) => true,
        None => false,
        Some(0) => true,
        // The others are found by their old lineage.
        Some(_) if plan.before.stale_lineages.contains_key(id) => false,
        Some(levels) => levels == 1 || !plan.before.has(Quirk::MoveLeavesOldLineage),
    };
    if is_rewritten {
        plan.after.true_lineage(id)
    } else {
        plan.before.stored_lineage(id)
    }
}

fn is_moved(plan: &Plan, id: &RecordId) -> bool {
    let records = plan.before.get(id).zip(plan.after.get(id));
    records.is_some_and(|(old, new)| old.get(Attribute::Parent) != new.get(Attribute::Parent))
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    const DEEP: &str = "add account top\nmodify account science set Parent=top\n";

    #[test]
    fn only_a_deep_move_on_a_faulty_release_warns() {
        let rule = || Advised::by(Code::StaleLineage);
        let faulty = rule().on_release(24, 11);
        faulty.says(DEEP, &["warning", "6 associations below account science"]);
        faulty.is_silent("modify account chem set Parent=root");
        rule().is_silent(DEEP);
        rule().on_release(22, 5).is_silent(DEEP);
    }
}
