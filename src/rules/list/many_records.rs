//! A change to more records than the site expects of one command.

use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::model::RecordId;
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};

pub const CODE: Code = Code::danger(
    "many-records",
    "More records would change than max_records allows",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Plan(check)]);

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let most = site.run.max_records?.get();
    // The size of an expiry was agreed to with its change.
    if site.run.temporary.is_some_and(|it| it.is_expiry()) {
        return None;
    }
    let count = count(plan);
    let why = format!("this changes {count} records, and the site config has max_records = {most}");
    (count > most).then(|| Finding::new(CODE, why).help("check the conditions"))
}

/// A user, an account or a cluster that comes or goes with an association is not counted again.
fn count(plan: &Plan) -> usize {
    let ids: HashSet<&RecordId> = plan
        .changed()
        .map(|diff| diff.id)
        .chain(&plan.resets)
        .collect();
    let owners = ids
        .iter()
        .filter_map(|id| id.assoc())
        .flat_map(|assoc| [assoc.owner(), RecordId::Cluster(assoc.cluster.clone())]);
    let owners: HashSet<RecordId> = owners.collect();
    ids.iter().filter(|id| !owners.contains(id)).count() + plan.renames.len()
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn each_record_counts_once_and_only_if_it_changes() {
        for (line, count) in [
            ("modify user ada,bo set MaxJobs=2 GrpJobs=1", 4),
            ("modify user bo set MaxJobs=2", 2),
            ("add user a,b,c account=chem cluster=alpha", 3),
            ("modify user ada,cy set AdminLevel=Operator", 2),
            ("delete user cy", 2),
            ("modify user bo set NewName=bob", 1),
        ] {
            assert_eq!(
                super::count(&TestSite::seeded().plan(line)),
                count,
                "{line}"
            );
        }
    }
}
