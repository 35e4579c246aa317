//! Some releases move an account, and leave the lineages below its children as they were.

use crate::finding::{Code, Finding};
use crate::model::{Quirk, RecordId};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::text::counted;

pub const CODE: Code = Code::warning(
    "stale-lineage",
    "A move leaves the old lineage on deep associations",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Plan(check)]);

fn check(_: &Site, plan: &Plan) -> Option<Finding> {
    if !plan.before.has(Quirk::MoveLeavesOldLineage) || !plan.diffs().any(|diff| diff.is_move()) {
        return None;
    }
    let left: Vec<(&RecordId, &RecordId)> = staying(plan)
        .filter_map(|id| {
            let mut above = plan.after.lineage(id).map(|(id, _)| id);
            Some((id, above.find(|id| plan.is_moved(id))?))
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
    Some(Finding::new(CODE, why).help(help).about(moved))
}

fn staying(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let ids = plan.after.records().map(|(id, _)| id);
    ids.filter(|id| id.assoc().is_some() && plan.before.contains(id))
}

/// The lineage that slurmdbd will hold after the plan's moves.
pub fn after_moves(plan: &Plan, id: &RecordId) -> String {
    let mut above = plan.after.lineage(id).map(|(id, _)| id);
    let is_rewritten = match above.position(|id| plan.is_moved(id)) {
        _ if !plan.before.contains(id) => true,
        None => false,
        Some(0) => true,
        // slurmdbd finds the associations below the moved account by their old lineage.
        Some(_) if plan.before.stale_lineages.contains_key(id) => false,
        Some(levels) => levels == 1 || !plan.before.has(Quirk::MoveLeavesOldLineage),
    };
    if is_rewritten {
        plan.after.true_lineage(id)
    } else {
        plan.before.stored_lineage(id)
    }
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    const DEEP: &str = "add account top\nmodify account science set Parent=top\n";

    #[test]
    fn only_a_deep_move_on_a_faulty_release_warns() {
        let rule = || Advised::by(super::CODE);
        let faulty = rule().on_release(24, 11);
        faulty.says(DEEP, &["warning", "6 associations below account science"]);
        faulty.is_silent("modify account chem set Parent=root");
        rule().is_silent(DEEP);
        rule().on_release(22, 5).is_silent(DEEP);
    }
}
