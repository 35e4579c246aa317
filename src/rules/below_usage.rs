use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::{Field, Job, Measure, UsageKey};
use crate::text::counted;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    site.local(subject.id).filter(|_| subject.is_lowered())?;
    let jobs = site.jobs(subject);
    let Subject { limit, value, .. } = *subject;
    if let Some((used, whose)) = usage(site, subject, &jobs).filter(|(used, _)| *used > value) {
        let why = format!(
            "{} is under the {} in use{whose}: new jobs wait until usage falls",
            subject.described(),
            limit.display(used)
        );
        return Some(Finding::new(Code::BelowUsage, why));
    }
    let request = |job: &Job| match (limit.field, limit.field.measure()) {
        (Field::MaxTRESPerNode | Field::GrpWall, _) | (_, Measure::Jobs) => None,
        (_, Measure::Wall) => job.time_limit,
        (_, Measure::Tres) => job.tres.get(limit.tres.as_ref()?).copied(),
        (Field::GrpTRESMins, _) => None,
        (_, Measure::TresMinutes) => Some(
            job.tres
                .get(limit.tres.as_ref()?)?
                .saturating_mul(job.time_limit?),
        ),
    };
    let stuck = Vec::from_iter(
        jobs.iter()
            .filter(|job| !job.running)
            .filter_map(|job| Some((request(job).filter(|asked| *asked > value)?, job))),
    );
    let (asked, job) = stuck.first()?;
    let others = if stuck.len() > 1 {
        format!(" (one of {})", counted(stuck.len(), "such job"))
    } else {
        String::new()
    };
    let why = format!(
        "{} is under the {} that pending job {} of {} asks for{others}: it can never start",
        subject.described(),
        limit.display(*asked),
        job.id,
        job.user
    );
    Some(Finding::new(Code::BelowUsage, why).help("its owner must ask for less, or cancel it"))
}

/// The highest sum that counts against the limit, and whose it is.
fn usage(site: &Site, subject: &Subject, jobs: &[&Job]) -> Option<(u64, String)> {
    let Subject { id, limit, .. } = *subject;
    if limit.field.is_group() {
        return Some((
            *site
                .load
                .usage
                .get(&UsageKey::Record(id.clone()))?
                .used
                .get(limit)?,
            String::new(),
        ));
    }
    if matches!(limit.field, Field::MaxJobs | Field::MaxSubmitJobs) {
        let mut users = Vec::from_iter(
            jobs.iter()
                .filter(|job| job.running || limit.field == Field::MaxSubmitJobs)
                .map(|job| (&job.user, &job.account)),
        );
        users.sort();
        return users
            .chunk_by(PartialEq::eq)
            .map(|jobs| (jobs.len() as u64, format!(" by {}", jobs[0].0)))
            .max();
    }
    let in_qos =
        site.load
            .usage
            .iter()
            .filter(|_| id.is_qos())
            .filter_map(|(key, usage)| match key {
                UsageKey::QosUser(qos, owner) | UsageKey::QosAccount(qos, owner)
                    if qos == id.name() =>
                {
                    Some((*usage.used.get(limit)?, format!(" by {owner}")))
                }
                _ => None,
            });
    in_qos.max()
}
