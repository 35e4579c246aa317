//! For each field and key, the first of partition QOS, job QOS and association wins, larger or smaller.

use super::site::{Site, Subject, reachable, setting};
use crate::finding::{Code, Finding};

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject { id, limit, .. } = *subject;
    let namesakes = if id.is_qos() {
        vec![limit.field]
    } else {
        limit.field.qos_namesakes()
    };
    let mut rivals = site
        .state
        .all_qos()
        .filter(|(qos, _)| *qos != id)
        .filter_map(|(qos, record)| {
            namesakes
                .iter()
                .find_map(|field| record.own.get_key_value(&limit.in_field(*field)))
                .map(|(limit, value)| (qos, limit, *value))
        })
        .filter(|(.., value)| *value != subject.value)
        .peekable();
    rivals.peek()?;

    let allowed = site.state.allowed_qos(id);
    let outranks_partition = id.is_qos() && subject.lineage.first()?.1.has_flag("OverPartQOS");
    let partitions = site
        .local(id)
        .filter(|_| !outranks_partition)
        .map(|controller| reachable(site.state, controller, id))
        .unwrap_or_default();
    // A QOS that serves as a partition's is not the QOS of jobs in other partitions.
    let serves_partition = id.is_qos()
        && partitions
            .iter()
            .any(|partition| partition.qos.as_ref() == Some(id.name()));
    rivals.find_map(|(qos, rival, value)| {
        let jobs = match partitions
            .iter()
            .find(|partition| partition.qos.as_ref() == Some(qos.name()) && !serves_partition)
        {
            Some(partition) => format!("in partition {}", partition.name),
            None => allowed
                .contains(&**qos.name())
                .then(|| "that use it".to_owned())?,
        };
        let why = format!(
            "{} sets {}, which replaces {} for jobs {jobs}",
            qos.brief(),
            rival.with(value),
            subject.described()
        );
        Some(
            Finding::new(Code::QosOverrides, why)
                .help("to let this limit apply, clear the other, for all who use that QOS")
                .fix(setting(qos, rival, None)),
        )
    })
}
