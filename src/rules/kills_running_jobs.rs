//! Without `safe` enforcement, Slurm ends running jobs when they reach a minutes limit.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::{Field, Job, UsageKey};
use crate::text::{counted, some_of};

/// How much longer a job without a time limit is taken to run.
const OPEN_ENDED_MINUTES: u64 = 60;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id, limit, value, ..
    } = *subject;
    if !matches!(
        limit.field,
        Field::GrpTRESMins | Field::MaxTRESMins | Field::GrpWall
    ) || !subject.is_lowered()
    {
        return None;
    }
    site.local(id)
        .filter(|controller| controller.enforces("limits") && !controller.enforces("safe"))?;
    let rate = |job: &Job| {
        limit
            .tres
            .as_ref()
            .map_or(1, |tres| job.tres.get(tres).copied().unwrap_or(0))
    };
    let length = |job: &Job| job.time_limit.unwrap_or(job.elapsed + OPEN_ENDED_MINUTES);
    let mut jobs = site.jobs(subject);
    jobs.retain(|job| job.running);

    let reach = if limit.field == Field::MaxTRESMins {
        jobs.retain(|job| rate(job).saturating_mul(length(job)) > value);
        jobs.iter()
            .map(|job| rate(job).saturating_mul(length(job)))
            .max()?
    } else {
        let used = site
            .load
            .usage
            .get(&UsageKey::Record(id.clone()))
            .and_then(|usage| usage.used.get(limit))
            .copied()
            .unwrap_or(0);
        jobs.iter().fold(used, |sum, job| {
            sum.saturating_add(rate(job).saturating_mul(length(job).saturating_sub(job.elapsed)))
        })
    };
    // A limit of 0 on a TRES that nobody has used is not reached.
    (reach > value && !jobs.is_empty()).then(|| {
        let which = format!(
            "{} ({})",
            counted(jobs.len(), "running job"),
            some_of(jobs.iter().map(|job| &job.id), 5)
        );
        let why = format!(
            "{} is under the {} that usage will reach: Slurm kills {which} when the limit is hit",
            subject.described(),
            limit.display(reach)
        );
        Finding::new(Code::KillsRunningJobs, why)
            .help("wait for them, set a higher value, or add 'safe' to AccountingStorageEnforce")
    })
}
