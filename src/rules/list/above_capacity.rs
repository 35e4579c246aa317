//! A count above what the cluster has limits nothing, and is often a slip of a digit.

use crate::finding::{Code, Finding};
use crate::in_force::admission::relative::is_relative;
use crate::model::{MAX_TRES, Shape};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning("above-capacity", "A limit is above what the cluster has");
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject { id, key, limit, .. } = *subject;
    let is_set_here = limit.source == id
        && (site.plan).is_none_or(|plan| {
            (plan.targets.get(id)).is_some_and(|target| target.named.contains_key(key))
        });
    if !is_set_here || subject.amount > MAX_TRES {
        return None;
    }
    if is_relative(subject.lineage[0], key) && limit.amount() > 100 {
        let why = format!(
            "{} is a percentage, since the QOS is Relative, and Slurm takes it as 100",
            limit.described()
        );
        return Some(Finding::new(CODE, why).help("give a number up to 100"));
    }
    let is_count = key.is_gpu() || matches!(key.item(), "cpu" | "node");
    if !is_count || key.shape() != Shape::TresList || !subject.is_raised() {
        return None;
    }
    // A QOS counts on each cluster by itself.
    let clusters = (site.state.tracked.iter())
        .filter(|(cluster, _)| id.assoc().is_none_or(|assoc| assoc.cluster == **cluster));
    let (has, cluster) = clusters
        .filter_map(|(cluster, tres)| Some((*tres.get(key.item())?, cluster)))
        .max()?;
    if subject.amount <= has {
        return None;
    }
    let outcome = match subject.is_ceiling() {
        true => "so it limits nothing",
        false => "so no job can ask for enough",
    };
    let why = format!(
        "{} is above the {has} that cluster {cluster} has, {outcome}",
        subject.described()
    );
    Some(Finding::new(CODE, why).help("check the number; -1 clears a limit"))
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn cpus_nodes_and_gpus_are_compared_with_the_cluster() {
        for (setting, has) in [("gres/gpu=40", 16), ("gres/gpu:v100=5", 4), ("node=7", 6)] {
            let line = format!("modify qos gpu_normal set MaxTRESPU={setting}");
            rule().says(&line, &[&format!("above the {has} that cluster alpha has")]);
        }
        rule().is_silent("modify qos gpu_normal set MaxTRESPU=gres/gpu=16,cpu=280,mem=9T");
        rule().is_silent("modify qos gpu_normal set GrpTRESMins=gres/gpu=4000");
    }

    #[test]
    fn a_lowering_and_what_is_only_inherited_are_for_the_audit() {
        let rule = rule().with("alpha/physics", "MaxTRES=cpu=999");
        rule.is_silent("modify account physics set MaxTRES=cpu=500");
        rule.is_silent("modify account chem set Parent=physics");
        assert_eq!(rule.in_audit().len(), 1);
    }

    #[test]
    fn a_cluster_that_never_registered_has_no_known_size() {
        rule().is_silent("modify user bo cluster=beta set MaxTRES=cpu=9999");
    }

    #[test]
    fn a_percentage_ends_at_a_hundred() {
        let rule = rule().with("qos/normal", "Flags=Relative");
        rule.is_silent("modify qos normal set GrpTRES=gres/gpu=50");
        rule.says(
            "modify qos normal set GrpTRES=mem=50G",
            &["takes it as 100"],
        );
    }
}
