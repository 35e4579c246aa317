//! slurmdbd takes any partition name. An association for a misspelt one serves no job.

use crate::finding::{Code, Finding};
use crate::model::RecordId;
use crate::plan::{Existence, Plan};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{nearest, quoted};

pub const CODE: Code = Code::warning(
    "unknown-partition",
    "The local cluster has no such partition",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Whole(check)]);

fn check(site: &Site) -> Vec<Finding> {
    let Some(plan) = site.plan else {
        let ids = site.state.limit_holders().map(|(id, _)| id);
        return ids.filter_map(|id| unknown(site, id)).collect();
    };
    let findings = subjects(plan).filter_map(|id| {
        let place = plan.targets.get(id)?.place.as_ref();
        Some(unknown(site, id)?.at(place))
    });
    findings.collect()
}

pub fn subjects(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let diffs = plan.changed().filter(|diff| match diff.existence {
        _ if diff
            .id
            .assoc()
            .is_none_or(|assoc| assoc.partition.is_empty()) =>
        {
            false
        }
        Existence::Created => true,
        Existence::Kept => diff.updates.iter().any(|update| update.after.is_some()),
        Existence::Deleted => false,
    });
    diffs.map(|diff| diff.id)
}

fn unknown(site: &Site, id: &RecordId) -> Option<Finding> {
    let name = id
        .assoc()
        .map(|it| &it.partition)
        .filter(|it| !it.is_empty())?;
    let controller = site.controller_for(id)?;
    if controller.partition(name).is_some() {
        return None;
    }
    let why = format!(
        "cluster {} has no partition {}, so the association of {} there applies to no job",
        controller.cluster,
        quoted(name),
        id.brief()
    );
    let known = controller.partitions.iter().map(|it| it.name.as_str());
    let help = match nearest(name, known, 2) {
        Some(meant) => format!("did you mean partition={meant}?"),
        None => "sinfo -a lists the partitions".to_owned(),
    };
    Some(Finding::new(CODE, why).help(help).about(id))
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    const ADD: &str = "add user ada account=chem cluster=alpha partition=shrot";

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn a_misspelt_partition_is_told_in_any_letter_case() {
        rule().says(ADD, &["warning", "no partition 'shrot'"]);
        rule().is_silent("add user ada account=chem cluster=alpha partition=SHORT");
        rule().is_silent("add user bo account=physics cluster=beta partition=shrot");
    }

    #[test]
    fn so_is_a_limit_on_it_but_not_its_removal() {
        let rule = rule().after(ADD);
        rule.says(
            "modify user ada partition=shrot set MaxJobs=1",
            &["applies to no job"],
        );
        rule.is_silent("delete user ada partition=shrot");
        assert_eq!(rule.in_audit().len(), 1);
    }
}
