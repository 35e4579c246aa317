//! sacctmgr deletes a QOS that a partition names. slurmctld runs on, and then cannot start again.

use crate::finding::{Code, Finding};
use crate::model::{Name, Partition, Quirk};
use crate::plan::{Existence, RecordDiff};
use crate::rules::rule::{Check, Rule, Site};

pub const CODE: Code = Code::danger(
    "breaks-controller",
    "A partition names the QOS, and slurmctld would not start again",
)
.never_folded();
pub const RULE: Rule = Rule::new(CODE, &[Check::Record(check)]);

fn check(site: &Site, diff: &RecordDiff) -> Vec<Finding> {
    if diff.existence != Existence::Deleted || !diff.id.is_qos() {
        return Vec::new();
    }
    let clusters = site.on_each_cluster().into_iter();
    clusters
        .flat_map(|(cluster, site)| on_cluster(&site, cluster, diff))
        .collect()
}

fn on_cluster(site: &Site, cluster: &Name, diff: &RecordDiff) -> Vec<Finding> {
    let Some(controller) = &site.live.controller else {
        let why = format!(
            "a partition of cluster {cluster} may name {}, and its slurmctld would then not start again. It did not answer ({})",
            diff.id,
            site.live.failure.as_deref().unwrap_or_default()
        );
        let help = "try again when it answers, or look for the QOS in its slurm.conf";
        return vec![Finding::new(CODE, why).help(help).about(diff.id)];
    };
    let checks_lists = site.has(Quirk::ChecksPartitionQosLists, diff.id);
    let findings = controller.partitions.iter().filter_map(|partition| {
        let key = key_that_names(partition, diff.id.name(), checks_lists)?;
        let why = format!(
            "partition {} names {} in {key}=: slurmctld of cluster {cluster} would die at its next reconfigure, and not start again",
            partition.name, diff.id
        );
        let help = "first take it out of the partition in slurm.conf, and run scontrol reconfigure";
        Some(Finding::new(CODE, why).help(help).about(diff.id))
    });
    findings.collect()
}

fn key_that_names(partition: &Partition, qos: &Name, checks_lists: bool) -> Option<&'static str> {
    let keys = [
        ("QOS", partition.qos.as_ref() == Some(qos)),
        (
            "AllowQos",
            checks_lists && partition.allow_qos.contains(qos),
        ),
        ("DenyQos", checks_lists && partition.deny_qos.contains(qos)),
    ];
    keys.into_iter()
        .find_map(|(key, names_it)| names_it.then_some(key))
}

#[cfg(test)]
mod tests {

    use crate::model::Name;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE).with_controller(|controller| {
            controller.partitions[1].qos = Some(Name::new("gpu_normal"));
            controller.partitions[0].allow_qos = Name::list("normal");
        })
    }

    #[test]
    fn a_partitions_qos_must_stay() {
        rule().says(
            "delete qos gpu_normal",
            &["danger", "partition short names QOS gpu_normal in QOS="],
        );
        rule().is_silent("delete qos workgroup");
        rule().is_silent("delete qos gpu_normal\nadd qos gpu_normal\n");
    }

    #[test]
    fn a_slurmctld_that_does_not_answer_leaves_the_danger_open() {
        let silent = rule().with_silent_cluster("beta");
        silent.says(
            "delete qos workgroup",
            &["danger", "cluster beta may name", "(down)"],
        );
        silent.is_silent("modify qos workgroup set Priority=1");
    }

    #[test]
    fn so_must_one_in_its_lists_on_new_releases() {
        rule().says("delete qos normal", &["partition gpu", "AllowQos="]);
        rule().on_release(24, 11).is_silent("delete qos normal");
    }
}
