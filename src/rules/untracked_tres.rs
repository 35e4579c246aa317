//! sacctmgr takes any TRES that was ever tracked. Only those in AccountingStorageTRES today are enforced.

use std::collections::BTreeSet;

use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::Tres;

fn advice(tres: &str) -> String {
    format!("add {tres} to AccountingStorageTRES in slurm.conf, and restart slurmctld")
}

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let tres = subject
        .limit
        .tres
        .as_ref()
        .filter(|tres| !tres.is_built_in())?;
    // A QOS spans clusters, and a limit on what only some of them have is usual.
    let clusters = site.state.tracked.iter().filter(|(cluster, _)| {
        subject
            .id
            .assoc()
            .is_none_or(|assoc| assoc.cluster == **cluster)
    });
    let (first, _) = clusters.clone().next()?;
    let Some((cluster, tracked)) = clusters
        .into_iter()
        .find(|(_, tracked)| tracked.contains(tres))
    else {
        let why = format!(
            "cluster {first} does not track {tres}, so {} is not enforced",
            subject.described()
        );
        let finding = Finding::new(Code::UntrackedTres, why).help(advice(tres.as_str()));
        return Some(if site.plan.is_none() {
            finding.fix(setting(subject.id, subject.limit, None))
        } else {
            finding
        });
    };
    (tres.gpu_type().is_some() && !tracked.iter().any(|tres| tres.as_str() == Tres::GPU)).then(|| {
        let why = format!("cluster {cluster} tracks GPU types but not gres/gpu, so an untyped request is checked against the first type only, and may get past {}", subject.described());
        Finding::new(Code::UntrackedTres, why).help(advice(Tres::GPU))
    })
}

pub fn on_nodes(site: &Site) -> Vec<Finding> {
    let Some((controller, tracked)) = site
        .controller
        .and_then(|controller| Some((controller, site.state.tracked.get(&controller.cluster)?)))
    else {
        return Vec::new();
    };
    let on_nodes: BTreeSet<&Tres> = controller
        .partitions
        .iter()
        .flat_map(|partition| &partition.nodes)
        .flat_map(|node| node.gpus.keys())
        .collect();
    let finding = |tres: &Tres| {
        let why = format!(
            "nodes of cluster {} have {tres}, which is not tracked: it can be neither limited nor accounted",
            controller.cluster
        );
        Finding::new(Code::UntrackedTres, why).help(advice(tres.as_str()))
    };
    on_nodes
        .into_iter()
        .filter(|tres| !tracked.contains(tres))
        .map(finding)
        .collect()
}
