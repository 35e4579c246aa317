//! A limit under what is in use, or under what a pending job asks for.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::{Attribute, Job, Key, Name, Shape, UsageKey};
use crate::text::counted;

/// A sum that counts against the limit.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InUse<'a> {
    amount: u64,
    /// The user or account, where each has a sum of its own.
    by: Option<&'a Name>,
}

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    if !subject.is_lowered() || site.controller_for(subject.id).is_none() {
        return None;
    }
    let jobs = site.jobs(subject);
    under_usage(site, subject, &jobs).or_else(|| under_request(subject, &jobs))
}

fn under_usage(site: &Site, subject: &Subject, jobs: &[&Job]) -> Option<Finding> {
    let used = highest_usage(site, subject, jobs).filter(|used| used.amount > subject.amount)?;
    let why = format!(
        "{} is under the {} in use{}: new jobs wait until usage falls",
        subject.described(),
        subject.key.display_number(used.amount),
        used.by
            .map(|name| format!(" by {name}"))
            .unwrap_or_default()
    );
    Some(Finding::new(Code::BelowUsage, why))
}

fn highest_usage<'a>(site: &Site<'a>, subject: &Subject, jobs: &[&'a Job]) -> Option<InUse<'a>> {
    let Subject { id, key, .. } = *subject;
    let load = &site.live.load;
    if key.attribute.is_group() {
        return Some(InUse {
            amount: load.used(&UsageKey::Record(id.clone()), key)?,
            by: None,
        });
    }
    if matches!(key.attribute, Attribute::MaxJobs | Attribute::MaxSubmitJobs) {
        let counted = jobs
            .iter()
            .filter(|job| job.running || key.attribute == Attribute::MaxSubmitJobs);
        let mut owners: Vec<_> = counted.map(|job| (&job.user, &job.account)).collect();
        owners.sort();
        return owners
            .chunk_by(PartialEq::eq)
            .map(|jobs| InUse {
                amount: jobs.len() as u64,
                by: Some(jobs[0].0),
            })
            .max();
    }
    let members = load.usage.keys().filter(|owner| owner.is_member_of(id));
    members
        .filter_map(|owner| {
            Some(InUse {
                amount: load.used(owner, key)?,
                by: owner.member(),
            })
        })
        .max()
}

fn under_request(subject: &Subject, jobs: &[&Job]) -> Option<Finding> {
    let stuck: Vec<(&Job, u64)> = (jobs.iter().filter(|job| !job.running))
        .filter_map(|job| Some((*job, request(job, subject.key)?)))
        .filter(|(_, asked)| *asked > subject.amount)
        .collect();
    let (job, asked) = stuck.first()?;
    let others = match stuck.len() {
        1 => String::new(),
        count => format!(" (one of {})", counted(count, "such job")),
    };
    let why = format!(
        "{} is under the {} that pending job {} of {} asks for{others}: it can never start",
        subject.described(),
        subject.key.display_number(*asked),
        job.id,
        job.user
    );
    Some(Finding::new(Code::BelowUsage, why).help("its owner must ask for less, or cancel it"))
}

/// What the job alone would count against the limit.
fn request(job: &Job, key: &Key) -> Option<u64> {
    match (key.attribute, key.shape()) {
        (Attribute::MaxTRESPerNode | Attribute::GrpWall | Attribute::GrpTRESMins, _) => None,
        (_, Shape::Minutes) => job.time_limit,
        (_, Shape::TresList) => job.tres.get(key.tres()?).copied(),
        (_, Shape::TresMinutes) => Some(job.tres.get(key.tres()?)?.saturating_mul(job.time_limit?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::model::*;
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(Code::BelowUsage)
    }

    #[test]
    fn a_grp_limit_is_compared_with_the_controllers_sum() {
        let rule = rule().with_usage("alpha/chem", "GrpTRES gres/gpu", 3);
        rule.says(
            "modify account chem set GrpTRES=gres/gpu=2",
            &["under the 3 in use:"],
        );
        rule.is_silent("modify account chem set GrpTRES=gres/gpu=3");
    }

    #[test]
    fn a_raise_is_no_cause_to_warn() {
        rule()
            .with_usage("alpha/science", "GrpTRES gres/gpu", 20)
            .is_silent("modify account science set GrpTRES=gres/gpu=13");
    }

    #[test]
    fn a_per_user_limit_is_compared_with_the_busiest_user() {
        let [ada, bo] =
            ["ada", "bo"].map(|user| UsageKey::QosUser(Name::new("normal"), Name::new(user)));
        rule()
            .with_usage_of(ada, "MaxTRESPU cpu", 5)
            .with_usage_of(bo, "MaxTRESPU cpu", 9)
            .says(
                "modify qos normal set MaxTRESPU=cpu=4",
                &["the 9 in use by bo"],
            );
    }

    #[test]
    fn jobs_are_counted_unless_they_have_a_nearer_limit() {
        const LINE: &str = "modify account chem set MaxJobs=1";
        let rule = rule()
            .with_job(job(1, "ada", "chem", ""))
            .with_job(job(2, "ada", "chem", ""));
        rule.says(LINE, &["the 2 in use by ada"]);
        rule.with("alpha/chem/ada", "MaxJobs=5").is_silent(LINE);
    }

    #[test]
    fn a_pending_job_that_no_longer_fits_is_named() {
        let rule = rule().with_job(Job {
            running: false,
            ..job(7, "ada", "chem", "gres/gpu=4")
        });
        rule.says(
            "modify user ada set MaxTRES=gres/gpu=3",
            &["pending job 7 of ada"],
        );
        rule.is_silent("modify user ada set MaxTRES=gres/gpu=4");
    }

    #[test]
    fn a_clear_that_uncovers_a_lower_limit_counts() {
        rule()
            .with("alpha/chem", "MaxTRES=gres/gpu=2")
            .with_job(Job {
                running: false,
                ..job(7, "ada", "chem", "gres/gpu=4")
            })
            .says(
                "modify user ada set MaxTRES=gres/gpu=-1",
                &["on account chem", "pending job 7"],
            );
    }
}
