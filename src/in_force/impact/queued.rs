//! The running and pending jobs that a change hurts.

use std::collections::HashMap;

use super::ledger::{Charge, Ledger, deadline};
use super::new_limits::{BeforeAndAfter, Cause, Fate, JobKind, NewLimits};
use crate::in_force::admission::placement::{Demand, Hardware};
use crate::in_force::admission::policy::{Hold, Policy};
use crate::model::{Attribute, Job, JobRequest, Name, Shape};

pub struct HurtJob {
    pub cluster: Name,
    pub job: Job,
    pub fate: Fate,
    pub cause: Cause,
}

/// The old policy and the new limits for each kind of job in the queue.
type Kinds<'a> = HashMap<JobKind, (Policy<'a>, NewLimits<'a>)>;

/// A pending job may start in any of its partitions and QOS.
fn kinds_of(job: &Job) -> impl Iterator<Item = JobKind> {
    job.partitions.iter().flat_map(|partition| {
        Name::list(&job.qos).into_iter().map(|qos| JobKind {
            user: job.user.clone(),
            account: job.account.clone(),
            partition: partition.clone(),
            qos,
        })
    })
}

fn kinds<'a>(site: &BeforeAndAfter<'a>) -> Kinds<'a> {
    let mut kinds = Kinds::new();
    for kind in site.live.activity.jobs.iter().flat_map(kinds_of) {
        if !kinds.contains_key(&kind) {
            kinds.extend(site.limits_of(&kind).map(|limits| (kind, limits)));
        }
    }
    kinds
}

/// The pending jobs that may count as more than squeue shows, since a partition adds CPUs or gives whole nodes. That
/// matters only under a tighter limit that the cluster can reach.
pub fn needs_requests<'a>(site: &BeforeAndAfter<'a>) -> Vec<&'a Job> {
    let kinds = kinds(site);
    let has = (site.live.controller.as_ref()).and_then(|it| site.after.tracked.get(&it.cluster));
    let can_bind = |(_, new): &(Policy, NewLimits)| {
        new.policy.in_force().any(|bound| {
            let capacity = has.and_then(|it| it.get(bound.key.item()).copied());
            let is_reachable = bound.key.shape() != Shape::TresList
                || bound.key.item() == "billing"
                || capacity.is_none_or(|it| bound.amount < it);
            bound.key.tres().is_some()
                && is_reachable
                && new.change_of(bound).is_some_and(|it| it.is_tighter)
        })
    };
    let pending = site.live.activity.jobs.iter().filter(|job| !job.running);
    Vec::from_iter(
        pending.filter(|job| kinds_of(job).filter_map(|it| kinds.get(&it)).any(can_bind)),
    )
}

/// `requests` has what pending jobs ask for, by their numbers. A job that it lacks counts as squeue shows it.
pub fn hurt_jobs(site: &BeforeAndAfter, requests: &HashMap<String, JobRequest>) -> Vec<HurtJob> {
    let Some(controller) = &site.live.controller else {
        return Vec::new();
    };
    let mut queue = Trial::new(site, requests);
    let mut jobs = Vec::from_iter(&site.live.activity.jobs);
    // Slurm's own order changes with every priority, so the pending jobs are taken in the order in which they came.
    jobs.sort_by_key(|job| (job.number.len(), &job.number));
    let hurt = jobs.into_iter().filter_map(|job| {
        let (fate, cause) = if job.running {
            queue.of_running(job)
        } else {
            queue.of_pending(job)
        }?;
        Some(HurtJob {
            cluster: controller.cluster.clone(),
            job: job.clone(),
            fate,
            cause,
        })
    });
    hurt.collect()
}

struct Trial<'a> {
    kinds: Kinds<'a>,
    requests: &'a HashMap<String, JobRequest>,
    hardware: HashMap<&'a str, Hardware<'a>>,
    /// The pending jobs that have come earlier, and that the new limits let start.
    ahead: Ledger,
}

impl<'a> Trial<'a> {
    fn new(site: &BeforeAndAfter<'a>, requests: &'a HashMap<String, JobRequest>) -> Self {
        let mut kinds = kinds(site);
        let mut ahead = Ledger::default();
        for limit in kinds.values().flat_map(|(_, new)| &new.changed) {
            limit
                .owner
                .iter()
                .for_each(|owner| ahead.watch(owner, limit.key));
        }
        let mut running = ahead.clone();
        for job in site.live.activity.jobs.iter().filter(|job| job.running) {
            if let Some((_, new)) = kinds_of(job).find_map(|it| kinds.get(&it)) {
                let start = -60 * job.elapsed as i64;
                let charge = Charge {
                    start,
                    deadline: deadline(start, job.time_limit),
                    ..charge(job, &job.tres, new)
                };
                running.start(&running.places_of(&new.owners), charge);
            }
        }
        // slurmctld's own sums have the jobs that PrivateData hides, and lack the jobs that a move brings.
        for (_, new) in kinds.values_mut() {
            for bound in &mut new.policy.bounds {
                let limit = new
                    .changed
                    .iter()
                    .find(|it| (it.holder, it.key) == (bound.holder, bound.key));
                let Some(owner) = limit.and_then(|it| it.owner.as_ref()) else {
                    continue;
                };
                let (used, reserved) = running.taken(owner, bound.key, 0);
                bound.reserved = bound.reserved.max(reserved);
                // Slurm counts a node once, however many jobs share it.
                if bound.key.item() != "node" || bound.used <= Some(0) {
                    bound.used = bound.used.max(Some(used));
                }
            }
        }
        let partitions = site
            .live
            .controller
            .iter()
            .flat_map(|it| it.partitions.iter().map(move |own| (own, it)));
        let hardware = partitions
            .map(|(partition, controller)| (&*partition.name, Hardware::of(partition, controller)));
        Self {
            kinds,
            requests,
            hardware: hardware.collect(),
            ahead,
        }
    }

    fn of_running(&self, job: &Job) -> Option<(Fate, Cause)> {
        let (_, new) = kinds_of(job).find_map(|it| self.kinds.get(&it))?;
        let demand = as_shown(job);
        let mut holds = tighter(new, &demand, job);
        // What is taken includes this job.
        let over = holds.find(|it| {
            it.asked > 0 && !it.is_floor() && (it.is_lasting() || it.taken > it.bound.amount)
        })?;
        Some((Fate::OverLimit, Cause::of(&over.bound)))
    }

    /// A job is hurt only if it is hurt wherever it could start until now.
    fn of_pending(&mut self, job: &Job) -> Option<(Fate, Cause)> {
        let mut mildest: Option<(Fate, Cause)> = None;
        for (old, new) in kinds_of(job).filter_map(|it| self.kinds.get(&it)) {
            let request = self.requests.get(&job.number);
            let placed = request.and_then(|it| {
                self.hardware
                    .get(&*new.policy.partition.name)?
                    .place(it)
                    .ok()
            });
            let demand = placed.unwrap_or_else(|| as_shown(job));
            if old
                .holds(&demand)
                .any(|it| it.is_lasting() && is_certain(&it, job))
            {
                continue;
            }
            let hurt = new
                .loss
                .clone()
                .map(|it| (Fate::NeverStarts, it))
                .or_else(|| self.held(new, &demand, job));
            let Some(hurt) = hurt else {
                if is_eligible(job) {
                    self.ahead.start(
                        &self.ahead.places_of(&new.owners),
                        charge(job, &demand.tres, new),
                    );
                }
                return None;
            };
            mildest = mildest.max(Some(hurt));
        }
        mildest
    }

    fn held(&self, new: &NewLimits, demand: &Demand, job: &Job) -> Option<(Fate, Cause)> {
        let held = tighter(new, demand, job).filter_map(|hold| {
            let amount = hold.bound.amount;
            if hold.is_floor() || hold.asked > amount {
                let is_held = !hold.is_floor() || hold.asked < amount;
                return is_held.then(|| (Fate::NeverStarts, Cause::of(&hold.bound)));
            }
            let owner = new.change_of(&hold.bound)?.owner.as_ref()?;
            let (ahead, _) = self.ahead.taken(owner, hold.bound.key, 0);
            let wanted = hold
                .asked
                .saturating_mul(at_once(job))
                .saturating_add(ahead);
            (hold.asked > 0 && wanted.saturating_add(hold.taken) > amount)
                .then(|| (Fate::Waits, Cause::of(&hold.bound)))
        });
        held.min()
    }
}

/// Weighs the job against each limit that the change makes tighter.
fn tighter<'a>(new: &NewLimits<'a>, demand: &Demand, job: &Job) -> impl Iterator<Item = Hold<'a>> {
    let bounds = new
        .policy
        .in_force()
        .filter(|bound| new.change_of(bound).is_some_and(|it| it.is_tighter));
    bounds
        .filter_map(|bound| new.policy.weigh(bound, demand))
        .filter(|hold| is_certain(hold, job))
}

/// Slurm may give a job without a time limit one that fits, and may spread a job over more nodes than it names.
fn is_certain(hold: &Hold, job: &Job) -> bool {
    let may_spread = !job.running
        && hold.bound.key.attribute == Attribute::MaxTRESPerNode
        && hold.bound.key.item() == "cpu";
    !hold.is_endless && !may_spread
}

fn as_shown(job: &Job) -> Demand {
    Demand {
        tres: job.tres.clone(),
        minutes: job.time_limit,
        ..Demand::default()
    }
}

fn charge<'a>(job: &Job, tres: &'a crate::model::Amounts, new: &NewLimits) -> Charge<'a> {
    Charge {
        tres,
        jobs: at_once(job),
        usage_factor: new.policy.usage_factor(),
        start: 0,
        deadline: deadline(0, job.time_limit),
    }
}

/// An array such as `12_[1-99%4]` runs only four of its tasks at once.
fn at_once(job: &Job) -> u64 {
    let own_limit = job
        .id
        .split_once('%')
        .and_then(|(_, it)| it.trim_end_matches(']').parse().ok());
    job.tasks.min(own_limit.unwrap_or(u64::MAX))
}

fn is_eligible(job: &Job) -> bool {
    !["JobHeld", "Dependency", "BeginTime"]
        .iter()
        .any(|it| job.reason.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Advised, job};

    fn pending(id: u32, user: &str, account: &str, tres: &str) -> Job {
        Job {
            running: false,
            number: id.to_string(),
            ..job(id, user, account, tres)
        }
    }

    fn hurt(jobs: &[Job], line: &str) -> Vec<String> {
        let mut site = Advised::by(crate::finding::Code::USAGE);
        site.live.activity.jobs = jobs.to_vec();
        let plan = site.site.plan(line);
        let sides = BeforeAndAfter {
            before: &plan.before,
            after: &plan.after,
            live: &site.live,
            new_names: plan.renamed().collect(),
        };
        let all = hurt_jobs(&sides, &HashMap::new());
        Vec::from_iter(
            all.iter()
                .map(|it| format!("{} {:?} {}", it.job.id, it.fate, it.cause.described())),
        )
    }

    #[test]
    fn each_job_gets_its_own_fate() {
        let jobs = [
            job(1, "ada", "chem", "gres/gpu=4"),
            job(2, "ada", "chem", "cpu=1"),
            job(3, "cy", "chem", "gres/gpu=1"),
            pending(4, "bo", "physics", "gres/gpu=4"),
            pending(5, "cy", "physics", "gres/gpu=1"),
            pending(6, "cy", "chem", "gres/gpu=1"),
            pending(7, "ada", "chem", "cpu=1"),
            pending(8, "ada", "chem", "gres/gpu=9"),
        ];
        let limit = "MaxTRESPU=gres/gpu=2 on QOS normal";
        assert_eq!(
            hurt(&jobs, "modify qos normal set MaxTRESPU=gres/gpu=2"),
            [
                format!("1 OverLimit {limit}"),
                format!("4 NeverStarts {limit}"),
                format!("6 Waits {limit}")
            ]
        );
        assert_eq!(
            hurt(&jobs, "modify user ada set MaxTRES=gres/gpu=9"),
            [""; 0]
        );
        assert_eq!(
            hurt(&jobs, "modify qos workgroup set MaxTRESPU=gres/gpu=1"),
            [""; 0]
        );
        assert_eq!(
            hurt(&jobs, "modify user bo set QOS=workgroup"),
            ["4 NeverStarts no QOS normal"]
        );
        assert_eq!(
            hurt(&jobs, "modify qos normal set MinTRES=gres/gpu=1"),
            ["7 NeverStarts MinTRES=gres/gpu=1 on QOS normal"]
        );
    }

    #[test]
    fn a_job_with_a_way_out_is_not_hurt() {
        let mut both = pending(1, "bo", "physics", "cpu=8");
        both.partitions = Name::list("gpu,short");
        let line = "modify user bo cluster=alpha partition=short set MaxTRES=cpu=4";
        assert_eq!(hurt(&[both.clone()], line), [""; 0]);
        assert_eq!(hurt(&[both], "modify user bo set MaxTRES=cpu=4").len(), 1);

        let array = |id: &str| Job {
            id: id.to_owned(),
            tasks: 9,
            ..pending(2, "ada", "chem", "cpu=1")
        };
        assert_eq!(
            hurt(&[array("2_[1-9%2]")], "modify user ada set MaxJobs=2"),
            [""; 0]
        );
        assert_eq!(
            hurt(&[array("2_[1-9]")], "modify user ada set MaxJobs=2"),
            ["2_[1-9] Waits MaxJobs=2 on user ada"]
        );

        let untimed = Job {
            time_limit: None,
            ..pending(3, "ada", "chem", "cpu=1")
        };
        assert_eq!(hurt(&[untimed], "modify user ada set MaxWall=10"), [""; 0]);
    }
}
