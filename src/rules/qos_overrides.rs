//! A QOS with the same limit wins, larger or smaller.

use std::collections::BTreeSet;

use super::site::{Site, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::in_force::{precedence, reachable_partitions};
use crate::model::{Held, InForce, Key, Partition, binding};
use crate::plan::RecordDiff;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let rivals = rivals(site, subject);
    if rivals.is_empty() {
        return None;
    }
    let allowed = site.state.allowed_qos(subject.id);
    let partitions = partitions_that_outrank(site, subject);
    let (rival, jobs) = rivals.into_iter().find_map(|rival| {
        let qos = rival.source.name();
        match partitions
            .iter()
            .find(|partition| partition.qos.as_ref() == Some(qos))
        {
            Some(partition) => Some((rival, format!("in partition {}", partition.name))),
            None => allowed
                .contains(qos)
                .then(|| (rival, "that use it".to_owned())),
        }
    })?;
    let why = replaces(rival, subject.limit, &jobs);
    let help = "to let this limit apply, clear the other, for all who use that QOS";
    Some(
        Finding::new(Code::QosOverrides, why)
            .help(help)
            .fix(Fix::clear(rival.source, rival.key)),
    )
}

/// The same, where it is the QOS that is new to the record. To lift an account's limit is often
/// just what a grant is for, so that is only a note.
pub fn on_grant(site: &Site, diff: &RecordDiff) -> Vec<Finding> {
    let Some(plan) = site.plan else {
        return Vec::new();
    };
    let gained = plan.qos_change(diff).gained;
    if gained.is_empty() {
        return Vec::new();
    }
    let lineage: Vec<Held> = site.state.lineage(diff.id).collect();
    let keys: BTreeSet<&Key> = lineage
        .iter()
        .flat_map(|(_, record)| record.limits())
        .map(|(key, _)| key)
        .collect();
    let mut findings = Vec::new();
    // A limit that changes too is judged as any other.
    for key in keys
        .into_iter()
        .filter(|key| diff.updates.iter().all(|update| update.key != **key))
    {
        for limit in binding(lineage.iter().copied(), key.attribute, key.item()) {
            let rivals = rivals(site, &Subject::new(&lineage, limit, None));
            for rival in rivals
                .into_iter()
                .filter(|rival| gained.contains(rival.source.name()))
            {
                let finding =
                    Finding::new(Code::QosOverrides, replaces(rival, limit, "that use it"))
                        .about(diff.id);
                findings.push(if limit.source == diff.id {
                    finding
                } else {
                    finding.into_note()
                });
            }
        }
    }
    findings
}

fn replaces(rival: InForce, limit: InForce, jobs: &str) -> String {
    format!(
        "{} sets {}, which replaces {} for jobs {jobs}",
        rival.source.brief(),
        rival.key.word_for(rival.amount()),
        limit.described()
    )
}

/// Other values for the same limit, in any other QOS.
fn rivals<'a>(site: &Site<'a>, subject: &Subject) -> Vec<InForce<'a>> {
    let keys = precedence::replaced_in_qos_by(subject.id, subject.key);
    let mut rivals = Vec::new();
    for (source, record) in site.state.all_qos().filter(|(qos, _)| *qos != subject.id) {
        let own = keys.iter().find_map(|key| record.entry(key));
        rivals.extend(own.map(|(key, value)| InForce { source, key, value }));
    }
    rivals.retain(|rival| rival.amount() != subject.amount);
    rivals
}

/// Those whose QOS comes before the subject.
fn partitions_that_outrank<'a>(site: &Site<'a>, subject: &Subject) -> Vec<&'a Partition> {
    let Some(controller) = site.controller_for(subject.id) else {
        return Vec::new();
    };
    let partitions = reachable_partitions(site.state, controller, subject.id);
    // A QOS that serves as a partition's is not the QOS of jobs in other partitions.
    let serves_partition = partitions
        .iter()
        .any(|partition| partition.qos.as_ref() == Some(subject.id.name()));
    if subject.id.is_qos() && (serves_partition || precedence::outranks_partition(subject.record)) {
        return Vec::new();
    }
    partitions
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::model::Name;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::QosOverrides)
    }

    #[test]
    fn a_qos_counts_if_the_user_may_use_it() {
        const LINE: &str = "modify user ada set GrpTRES=cpu=500";
        rule().is_silent(LINE);
        rule()
            .with("alpha/chem", "QOS=+workgroup")
            .says(LINE, &["QOS workgroup sets GrpTRES=cpu=248", "that use it"]);
    }

    #[test]
    fn a_grant_on_the_same_line_counts() {
        rule().says(
            "modify user ada set GrpTRES=cpu=500 QOS+=workgroup",
            &["QOS workgroup"],
        );
    }

    #[test]
    fn a_grant_alone_tells_what_it_replaces() {
        const GRANT: &str = "modify user ada set QOS+=workgroup";
        rule().is_silent(GRANT);
        rule()
            .with("alpha/chem/ada", "GrpTRES=cpu=8")
            .says(GRANT, &["warning", "replaces GrpTRES=cpu=8 on user ada"]);
        rule()
            .with("alpha/chem", "GrpTRES=cpu=8")
            .says(GRANT, &["note", "on account chem"]);
    }

    #[test]
    fn job_counts_have_other_names_in_a_qos() {
        rule()
            .with("qos/normal", "MaxJobsPU=2")
            .says("modify user ada set MaxJobs=1", &["MaxJobsPU=2"]);
    }

    #[test]
    fn the_same_value_overrides_nothing() {
        rule()
            .with("qos/normal", "MaxJobsPU=2")
            .is_silent("modify user ada set MaxJobs=2");
    }

    #[test]
    fn a_partitions_qos_wins_unless_the_jobs_has_the_flag() {
        const LINE: &str = "modify qos normal set MaxTRESPU=gres/gpu=2";
        let rule = rule().with_controller(|controller| {
            controller.partitions[1].qos = Some(Name::new("gpu_normal"))
        });
        rule.says(LINE, &["in partition short"]);
        rule.with("qos/normal", "Flags=OverPartQOS").is_silent(LINE);
    }
}
