//! A queued job whose QOS is taken away waits as InvalidQOS.

use crate::finding::{Code, Finding};
use crate::in_force::job_records;
use crate::model::{Controller, Job};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{counted, some_of};

pub const CODE: Code = Code::warning("strands-jobs", "Queued jobs lose their QOS");
pub const RULE: Rule = Rule::new(CODE, &[Check::Plan(check)]);

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let controller = site.live.controller.as_ref()?;
    let jobs = site.live.activity.jobs.iter();
    let stranded: Vec<&Job> = jobs
        .filter(|job| !job.running && loses_qos(plan, controller, job))
        .collect();
    let first = stranded.first()?;
    let why = format!(
        "{} would lose the QOS and never start: {}",
        counted(stranded.len(), "queued job"),
        some_of(
            stranded
                .iter()
                .map(|job| format!("{} of {} in {}", job.id, job.user, job.qos)),
            5
        )
    );
    let help = format!(
        "move each to another QOS, as with scontrol update job={} qos=NAME",
        first.id
    );
    Some(Finding::new(CODE, why).help(help))
}

fn loses_qos(plan: &Plan, controller: &Controller, job: &Job) -> bool {
    if plan.before.qos(&job.qos).is_some() && plan.after.qos(&job.qos).is_none() {
        return true;
    }
    // Without its own association, the job is not one that the plan is about.
    let records = job_records(&plan.before, controller, job);
    let assoc = records
        .first()
        .filter(|id| id.is_user_assoc() && plan.after.contains(id));
    controller.enforces("qos")
        && assoc.is_some_and(|id| {
            plan.before.allowed_qos(id).contains(&job.qos)
                && !plan.after.allowed_qos(id).contains(&job.qos)
        })
}

#[cfg(test)]
mod tests {

    use crate::model::{Job, Name};
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        let queued = Job {
            running: false,
            qos: Name::new("workgroup"),
            ..job(7, "ada", "chem", "")
        };
        Advised::by(super::CODE)
            .with("alpha/science", "QOS=+workgroup")
            .with_job(queued)
            .with_job(job(8, "cy", "chem", ""))
    }

    #[test]
    fn a_list_a_move_or_a_delete_can_take_the_qos_away() {
        for line in [
            "modify user ada set QOS-=workgroup",
            "modify account science set QOS=normal",
            "modify account chem set Parent=root",
            "delete qos workgroup",
        ] {
            rule().says(line, &["1 queued job", "7 of ada in workgroup"]);
        }
    }

    #[test]
    fn running_jobs_and_other_qos_are_spared() {
        rule().is_silent("modify account chem set QOS-=normal");
        rule()
            .with("alpha/chem/ada", "QOS=workgroup")
            .is_silent("modify account science set QOS=normal");
    }
}
