//! Slurm refuses to delete what a queued or running job belongs to.

use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::in_force::job_records;
use crate::model::{AssocId, Job, Quirk, RecordId};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{counted, some_of};

pub const RULE: Rule = Rule::new(Code::IN_USE, &[Check::Plan(check)]);

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let controller = site.live.controller.as_ref()?;
    let mut deleted: HashSet<&RecordId> = plan.deleted().collect();
    deleted.retain(|id| !id.is_qos() || !plan.before.has(Quirk::DeletesQosWithJobs));
    if deleted.is_empty() {
        return None;
    }
    let held: Vec<(&Job, &RecordId)> = (site.live.activity.jobs.iter())
        .filter_map(|job| {
            let mut records = job_records(&plan.before, controller, job).into_iter();
            // A partition's QOS is not the job's.
            Some((
                job,
                records
                    .find(|id| deleted.contains(id) && (!id.is_qos() || *id.name() == job.qos))?,
            ))
        })
        .collect();
    let (_, first) = held.first()?;
    let why = format!(
        "Slurm does not delete {first} while it has jobs. This would hit {}: {}",
        counted(held.len(), "job"),
        some_of(
            held.iter()
                .map(|(job, _)| format!("{} of {}", job.id, job.user)),
            10
        )
    );
    let place = plan
        .targets
        .get(first)
        .and_then(|target| target.place.as_ref());
    let help = match plan.moved.first().and_then(|(_, to)| to.assoc()) {
        None => "wait for them to end, or cancel them with scancel".to_owned(),
        Some(AssocId { user, account, .. }) => format!(
            "wait for them to end, or cancel them with scancel, and then run this again. Until then, add user {user} account={account} lets new jobs run there"
        ),
    };
    Some(
        Finding::new(Code::IN_USE, why)
            .help(help)
            .about(first)
            .at(place),
    )
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(Code::IN_USE).with_job(job(7, "ada", "chem", ""))
    }

    #[test]
    fn a_job_holds_its_user_its_ancestors_its_cluster_and_its_qos() {
        for line in ["user ada", "account science", "cluster alpha", "qos normal"] {
            rule().says(&format!("delete {line}"), &["error", "1 job: 7 of ada"]);
        }
    }

    #[test]
    fn it_holds_nothing_else() {
        for line in ["user cy", "account science cluster=beta", "qos workgroup"] {
            rule().is_silent(&format!("delete {line}"));
        }
        rule().on_release(24, 11).is_silent("delete qos normal");
    }
}
