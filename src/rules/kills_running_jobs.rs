//! Without `safe` enforcement, Slurm ends running jobs when they reach a minutes limit.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::Attribute::{GrpTRESMins, GrpWall, MaxTRESMins};
use crate::model::{Job, Key, UsageKey};
use crate::text::{counted, some_of};

/// How much longer a job without a time limit is taken to run.
const OPEN_ENDED_MINUTES: u64 = 60;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id, key, amount, ..
    } = *subject;
    if !matches!(key.attribute, GrpTRESMins | MaxTRESMins | GrpWall) || !subject.is_lowered() {
        return None;
    }
    let controller = site.controller_for(id)?;
    if !controller.enforces("limits") || controller.enforces("safe") {
        return None;
    }
    let mut jobs = site.jobs(subject);
    jobs.retain(|job| job.running);
    let reach = if key.attribute == MaxTRESMins {
        jobs.retain(|job| charge(job, key, run_time(job)) > amount);
        jobs.iter()
            .map(|job| charge(job, key, run_time(job)))
            .max()?
    } else {
        let used = site
            .live
            .load
            .used(&UsageKey::Record(id.clone()), key)
            .unwrap_or(0);
        let to_come = jobs
            .iter()
            .map(|job| charge(job, key, run_time(job).saturating_sub(job.elapsed)));
        to_come.fold(used, u64::saturating_add)
    };
    // A limit of 0 on a TRES that nobody has used is not reached.
    if reach <= amount || jobs.is_empty() {
        return None;
    }
    let why = format!(
        "{} is under the {} that usage will reach: Slurm kills {} ({}) when the limit is hit",
        subject.described(),
        key.display_number(reach),
        counted(jobs.len(), "running job"),
        some_of(jobs.iter().map(|job| &job.id), 5)
    );
    let help = "wait for them, set a higher value, or add 'safe' to AccountingStorageEnforce";
    Some(Finding::new(Code::KillsRunningJobs, why).help(help))
}

fn run_time(job: &Job) -> u64 {
    job.time_limit.unwrap_or(job.elapsed + OPEN_ENDED_MINUTES)
}

/// What so many minutes of the job count against the limit.
fn charge(job: &Job, key: &Key, minutes: u64) -> u64 {
    let each_minute = key
        .tres()
        .map_or(1, |tres| job.tres.get(tres).copied().unwrap_or(0));
    each_minute.saturating_mul(minutes)
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::model::*;
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(Code::KillsRunningJobs)
    }

    #[test]
    fn a_limit_per_job_kills_those_that_will_pass_it() {
        let rule = rule()
            .with_job(job(1, "ada", "chem", "cpu=2"))
            .with_job(job(2, "ada", "chem", "cpu=1"));
        rule.says(
            "modify user ada set MaxTRESMins=cpu=119",
            &["danger", "the 120 that", "1 running job (1)"],
        );
        rule.is_silent("modify user ada set MaxTRESMins=cpu=120");
    }

    #[test]
    fn a_grp_limit_counts_past_usage_and_what_is_to_come() {
        let rule = rule()
            .with_usage("alpha/chem", "GrpTRESMins cpu", 1000)
            .with_job(Job {
                elapsed: 10,
                ..job(1, "ada", "chem", "cpu=2")
            });
        rule.says(
            "modify account chem set GrpTRESMins=cpu=1099",
            &["the 1100 that"],
        );
        rule.is_silent("modify account chem set GrpTRESMins=cpu=1100");
    }

    #[test]
    fn a_move_under_such_a_limit_kills_too() {
        rule()
            .with("alpha/physics", "GrpTRESMins=cpu=10")
            .with_job(job(1, "ada", "chem", "cpu=2"))
            .says(
                "modify account chem set Parent=physics",
                &["on account physics", "running job (1)"],
            );
    }

    #[test]
    fn safe_enforcement_and_pending_jobs_are_spared() {
        const LINE: &str = "modify user ada set GrpWall=1";
        let running = rule().with_job(job(1, "ada", "chem", ""));
        running.says(LINE, &["danger"]);
        running
            .with_controller(|controller| controller.enforce.push(Name::new("safe")))
            .is_silent(LINE);
        rule()
            .with_job(Job {
                running: false,
                ..job(1, "ada", "chem", "")
            })
            .is_silent(LINE);
    }
}
