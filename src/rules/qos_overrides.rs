//! A QOS with the same limit wins, larger or smaller.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::in_force::{precedence, reachable_partitions};
use crate::model::{InForce, Partition};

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
    let why = format!(
        "{} sets {}, which replaces {} for jobs {jobs}",
        rival.source.brief(),
        rival.key.word_for(rival.amount()),
        subject.described()
    );
    let help = "to let this limit apply, clear the other, for all who use that QOS";
    Some(
        Finding::new(Code::QosOverrides, why)
            .help(help)
            .fix(Fix::clear(rival.source, rival.key)),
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
