//! sacctmgr takes any TRES that was ever tracked. Only those in AccountingStorageTRES today are enforced.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding, Fix};
use crate::model::{RecordId, Tres};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning("untracked-tres", "The cluster does not track the TRES");
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check), Check::Audit(on_nodes)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let tres = subject.key.tres().filter(|tres| !tres.is_built_in())?;
    // A QOS spans clusters, and it is usual to limit a TRES that only some of them have.
    let mut clusters = (site.state.tracked.iter())
        .filter(|(cluster, _)| {
            subject
                .id
                .assoc()
                .is_none_or(|assoc| assoc.cluster == **cluster)
        })
        .peekable();
    let (first, _) = *clusters.peek()?;
    let Some((cluster, tracked)) = clusters.find(|(_, tracked)| tracked.contains_key(tres)) else {
        let why = format!(
            "cluster {first} does not track {tres}, so {} is not enforced",
            subject.described()
        );
        let fix = site.is_audit().then(|| Fix::clear(subject.id, subject.key));
        return Some(untracked(why, tres.as_str()).fix(fix));
    };
    if tres.gpu_type().is_none() || tracked.contains_key(Tres::GPU) {
        return None;
    }
    let why = format!(
        "cluster {cluster} tracks GPU types but not gres/gpu, so an untyped request is checked \
         against the first type only, and may get past {}",
        subject.described()
    );
    Some(untracked(why, Tres::GPU))
}

fn on_nodes(site: &Site) -> Vec<Finding> {
    let Some(controller) = &site.live.controller else {
        return Vec::new();
    };
    let cluster = &controller.cluster;
    let Some(tracked) = site.state.tracked.get(cluster) else {
        return Vec::new();
    };
    let nodes = controller
        .partitions
        .iter()
        .flat_map(|partition| &partition.nodes);
    let gpus: BTreeSet<&Tres> = nodes.flat_map(|node| node.gpus.keys()).collect();
    let mut findings = Vec::new();
    for tres in gpus.into_iter().filter(|tres| !tracked.contains_key(*tres)) {
        let why = format!(
            "nodes of cluster {cluster} have {tres}, which is not tracked: it can be neither \
             limited nor accounted"
        );
        let finding = untracked(why, tres.as_str()).on(tres);
        findings.push(finding.about(&RecordId::Cluster(cluster.clone())));
    }
    findings
}

fn untracked(why: String, tres: &str) -> Finding {
    let help = format!("add {tres} to AccountingStorageTRES in slurm.conf, and restart slurmctld");
    Finding::new(CODE, why).help(help)
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn a_retired_tres_is_not_enforced() {
        rule().says(
            "modify user ada set MaxTRES=gres/gpu:k80=1",
            &["alpha does not track gres/gpu:k80"],
        );
        rule().is_silent("modify user ada set MaxTRES=gres/gpu:a100=1");
    }

    #[test]
    fn a_cluster_that_never_registered_is_not_judged() {
        rule().is_silent("modify user bo cluster=beta set MaxTRES=gres/gpu:k80=1");
    }

    #[test]
    fn types_need_the_generic_tres_beside_them() {
        let mut rule = rule();
        rule.site
            .0
            .tracked
            .get_mut("alpha")
            .unwrap()
            .retain(|tres, _| tres.as_str() != "gres/gpu");
        rule.says(
            "modify user ada set MaxTRES=gres/gpu:a100=1",
            &["but not gres/gpu"],
        );
    }

    #[test]
    fn an_audit_finds_a_type_that_only_the_nodes_have() {
        assert!(rule().in_audit().is_empty());
        let told = rule()
            .with_controller(|controller| {
                controller.partitions[0].nodes[0].gpus =
                    [(super::Tres::new("gres/gpu:t4"), 2)].into()
            })
            .in_audit();
        assert!(
            told.len() == 1 && told[0].contains("have gres/gpu:t4"),
            "{told:?}"
        );
    }
}
