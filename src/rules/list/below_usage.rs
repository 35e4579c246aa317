//! A limit under what is in use, or under what a pending job asks for.

use crate::finding::{Code, Finding};
use crate::in_force::{Demand, Policy};
use crate::model::{Attribute, Job, Name, Shape, UsageKey};
use crate::rules::rule::{Check, Rule, Site, Subject};
use crate::text::counted;

pub const CODE: Code = Code::warning(
    "below-usage",
    "The limit is under usage or a pending request",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct InUse<'a> {
    amount: u64,
    /// The user or account that the sum belongs to, where each has a sum of its own.
    by: Option<&'a Name>,
}

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    if !subject.is_lowered() || site.controller_for(subject.id).is_none() {
        return None;
    }
    let jobs = site.jobs(subject);
    under_usage(site, subject, &jobs).or_else(|| under_request(site, subject, &jobs))
}

fn under_usage(site: &Site, subject: &Subject, jobs: &[&Job]) -> Option<Finding> {
    let used = highest_usage(site, subject, jobs).filter(|used| used.amount > subject.amount)?;
    let outcome = match subject.key.attribute.counts_submitted_jobs() {
        true => "are rejected",
        false => "wait",
    };
    let why = format!(
        "{} is under the {} in use{}: new jobs {outcome} until usage falls",
        subject.described(),
        subject.key.with_unit(used.amount),
        used.by
            .map(|name| format!(" by {name}"))
            .unwrap_or_default()
    );
    Some(Finding::new(CODE, why))
}

fn highest_usage<'a>(site: &Site<'a>, subject: &Subject, jobs: &[&'a Job]) -> Option<InUse<'a>> {
    let Subject { id, key, .. } = *subject;
    let activity = &site.live.activity;
    if key.attribute.is_group() {
        return Some(InUse {
            amount: activity.used(&UsageKey::Record(id.clone()), key)?,
            by: None,
        });
    }
    if matches!(key.attribute, Attribute::MaxJobs | Attribute::MaxSubmitJobs) {
        let counted = jobs
            .iter()
            .filter(|job| job.running || key.attribute == Attribute::MaxSubmitJobs);
        let mut owners: Vec<_> = counted
            .map(|it| (&it.user, &it.account, it.tasks))
            .collect();
        owners.sort();
        return owners
            .chunk_by(|one, other| (one.0, one.1) == (other.0, other.1))
            .map(|jobs| InUse {
                amount: jobs.iter().map(|(.., tasks)| tasks).sum(),
                by: Some(jobs[0].0),
            })
            .max();
    }
    let members = activity.usage.keys().filter(|owner| owner.is_member_of(id));
    members
        .filter_map(|owner| {
            Some(InUse {
                amount: activity.used(owner, key)?,
                by: owner.member(),
            })
        })
        .max()
}

fn under_request(site: &Site, subject: &Subject, jobs: &[&Job]) -> Option<Finding> {
    let stuck: Vec<(&Job, u64)> = (jobs.iter().filter(|job| !job.running))
        .filter_map(|job| Some((*job, lasting_excess(site, subject, job)?)))
        .collect();
    let (job, asked) = stuck.first()?;
    let others = match stuck.iter().map(|(job, _)| job.tasks as usize).sum() {
        1 => String::new(),
        count => format!(" (one of {})", counted(count, "such job")),
    };
    let why = format!(
        "{} is under the {} that pending job {} of {} asks for{others}: it can never start",
        subject.described(),
        subject.key.with_unit(*asked),
        job.id,
        job.user
    );
    Some(Finding::new(CODE, why).help("its owner must ask for less, or cancel it"))
}

/// What the job counts against the limit, if the limit holds it for good wherever it may start.
fn lasting_excess(site: &Site, subject: &Subject, job: &Job) -> Option<u64> {
    let key = subject.key;
    // The job's nodes are not known yet, and Slurm gives a job without a time limit one that fits.
    let is_timed = matches!(key.shape(), Shape::Minutes | Shape::TresMinutes);
    if key.attribute == Attribute::MaxTRESPerNode
        || key.shape() == Shape::Count
        || is_timed && job.time_limit.is_none()
    {
        return None;
    }
    let demand = Demand {
        tres: job.tres.clone(),
        minutes: job.time_limit,
        ..Demand::default()
    };
    let excess = |policy: &Policy| {
        let mut lasting = policy.holds(&demand).filter(|hold| hold.is_lasting());
        let own = lasting.find(|it| (it.bound.holder, it.bound.key) == (subject.limit.source, key));
        own.map(|hold| hold.asked)
    };
    let all: Option<Vec<u64>> = site.policies(job).iter().map(excess).collect();
    all?.into_iter().min()
}

#[cfg(test)]
mod tests {

    use crate::model::*;
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(super::CODE)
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

    fn pending(tres: &str) -> Job {
        Job {
            running: false,
            ..job(7, "ada", "chem", tres)
        }
    }

    #[test]
    fn a_job_whose_qos_has_the_limit_too_is_not_held() {
        const LINE: &str = "modify account chem set MaxWall=10";
        let rule = rule().with_job(pending("cpu=1"));
        rule.says(LINE, &["it can never start"]);
        rule.with("qos/normal", "MaxWall=2-00:00:00")
            .is_silent(LINE);
    }

    #[test]
    fn a_job_may_still_start_in_its_other_partition() {
        let partitions = Name::list("gpu,short");
        rule()
            .with("qos/workgroup", "MaxTRES=cpu=9")
            .with_controller(|it| it.partitions[1].qos = Some(Name::new("workgroup")))
            .with_job(Job {
                partitions,
                ..pending("cpu=4")
            })
            .is_silent("modify user ada set MaxTRES=cpu=3");
    }

    #[test]
    fn the_limit_factor_counts() {
        let rule = rule()
            .with("qos/normal", "LimitFactor=2")
            .with_job(pending("cpu=4"));
        rule.is_silent("modify user ada set MaxTRES=cpu=2");
        rule.says("modify user ada set MaxTRES=cpu=1", &["pending job 7"]);
    }

    #[test]
    fn each_task_of_an_array_is_a_submitted_job() {
        rule()
            .with_job(Job {
                tasks: 50,
                ..pending("")
            })
            .says(
                "modify user ada set MaxSubmitJobs=10",
                &["the 50 in use by ada", "are rejected"],
            );
    }

    #[test]
    fn a_percentage_is_of_the_cluster() {
        let ada = UsageKey::QosUser(Name::new("normal"), Name::new("ada"));
        let rule =
            rule()
                .with("qos/normal", "Flags=Relative")
                .with_usage_of(ada, "MaxTRESPU gres/gpu", 5);
        rule.says(
            "modify qos normal set MaxTRESPU=gres/gpu=25",
            &["percentage, so 4"],
        );
        rule.is_silent("modify qos normal set MaxTRESPU=gres/gpu=32");
    }
}
