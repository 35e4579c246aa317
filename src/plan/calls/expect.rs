//! Which values a call counts from. Such a call is committed only if they are still as they were read.

use std::collections::BTreeSet;

use super::call::{Call, Expected, Operation};
use crate::model::{Attribute, Entity, RecordId, Snapshot};
use crate::plan::simulate::select::hits;

/// Slurm rewrites a QOS from what it has read, and a list is sent whole.
pub fn is_rewritten(id: &RecordId, attribute: Attribute) -> bool {
    id.is_qos() || attribute.shape().is_set()
}

/// Gives each of the `counted` values to the first call that writes it, since later calls find that call's work.
pub fn expect(calls: &mut [Call], state: &Snapshot, mut counted: BTreeSet<Expected>) {
    for call in calls {
        let (ids, settings) = match &call.operation {
            _ if counted.is_empty() => return,
            Operation::Modify { selector, settings } => (hits(state, selector), settings),
            Operation::ModifyQos { name, settings, .. } => {
                (vec![RecordId::Qos(name.clone())], settings)
            }
            // A QOS that is deleted leaves the lists by itself.
            Operation::Delete(selector) if selector.entity == Entity::Qos => {
                counted.retain(|(_, attribute)| {
                    !attribute.shape().is_set() && *attribute != Attribute::DefaultQOS
                });
                continue;
            }
            _ => continue,
        };
        let written = ids
            .iter()
            .flat_map(|id| settings.keys().map(|key| (id.clone(), key.attribute)));
        call.expects = written.filter(|it| counted.remove(it)).collect();
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn only_a_write_that_counts_from_what_was_read_expects_it() {
        for (line, expected) in [
            (
                "modify user ada set MaxTRES=cpu=1 MaxJobs=2 Fairshare=3",
                &[][..],
            ),
            ("modify user ada set MaxTRES=cpu+=1 MaxJobs=2", &["MaxTRES"]),
            ("modify user ada set QOS+=workgroup", &["QOS"]),
            ("modify qos normal set Preempt=workgroup", &["Preempt"]),
            ("modify qos normal set GrpTRES=cpu=1,node=2", &["GrpTRES"]),
            ("add qos new GrpTRES=cpu=1 Preempt=normal", &[]),
        ] {
            let plan = TestSite::seeded().plan(line);
            let names = Vec::from_iter(plan.expected().map(|(_, attribute)| attribute.name()));
            assert_eq!(names, expected, "{line}");
        }
    }
}
