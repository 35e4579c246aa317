use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::question::gpus_first;
use super::reason::LimitReason;
use super::remedy::{Ask, Trial, least_limit};
use crate::finding::Fix;
use crate::in_force::admission::bounds::{Bound, Force, JobSetting};
use crate::in_force::admission::jobs::{admits_account, usable_qos};
use crate::in_force::admission::placement::{Demand, Hardware};
use crate::in_force::admission::policy::{Hold, Policy};
use crate::in_force::admission::queue::Queue;
use crate::model::Attribute::{GrpWall, MaxTRESMins};
use crate::model::{Job, JobRequest, Live, Name, Partition, RecordId, Shape, Snapshot, Sum};

pub struct JobAnswer<'a> {
    /// The job id as it was asked for.
    pub id: String,
    pub state: String,
    /// The job or, for an array, a task that waits. It is `None` if slurmctld has forgotten the job.
    pub job: Option<&'a Job>,
    /// How many jobs of that id are in each state.
    pub tasks: BTreeMap<&'a str, u64>,
    pub waiting: Option<Waiting<'a>>,
}

impl<'a> JobAnswer<'a> {
    /// Makes the answer from the job's lines in the queue.
    pub fn of(id: String, lines: &'a [Job]) -> Option<Self> {
        let job = lines.iter().min_by_key(|job| {
            (
                job.running,
                !is_active(&job.state),
                LimitReason::read(&job.reason).is_none(),
            )
        })?;
        let mut tasks = BTreeMap::new();
        for line in lines {
            *tasks.entry(line.state.as_str()).or_default() += line.tasks;
        }
        Some(Self {
            job: Some(job),
            tasks,
            ..Self::ended(id, job.state.clone())
        })
    }

    pub fn ended(id: String, state: String) -> Self {
        Self {
            id,
            state,
            job: None,
            tasks: BTreeMap::new(),
            waiting: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        !is_active(&self.state)
    }
}

fn is_active(state: &str) -> bool {
    let ends = [
        "COMPLET",
        "CANCELLED",
        "TIMEOUT",
        "PREEMPTED",
        "DEADLINE",
        "OUT_OF",
    ];
    !state.contains("FAIL") && !ends.iter().any(|end| state.starts_with(end))
}

/// When a pending job can start, from the best case to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// No limit holds the job.
    Free,
    /// The job starts when less is in use.
    Later,
    /// Slurm names a limit that we do not find the job over, or we may not see enough.
    Unknown,
    /// The job does not start until its request or a limit changes.
    Never,
}

pub struct Waiting<'a> {
    pub assoc: &'a RecordId,
    /// One chance for each of the job's partitions and QOS. The job needs only one of them.
    pub chances: Vec<Chance<'a>>,
    pub outlook: Outlook,
    /// The limits that Slurm's reason may mean, where the job is over none as far as we see.
    pub suspects: Vec<Bound<'a>>,
    /// Whether PrivateData hides what is in use of one of the job's limits.
    pub hides_usage: bool,
}

pub struct Chance<'a> {
    pub partition: &'a Partition,
    pub qos: Name,
    /// What the job asks for, with what the partition fills in.
    pub demand: Demand,
    /// Why the partition or the QOS does not take the job.
    pub barrier: Option<String>,
    /// The limits that hold the job. The one that Slurm gives as its reason comes first.
    pub holds: Vec<Holding<'a>>,
    /// What the job would have to ask for to start now.
    pub asks: Vec<Ask>,
    /// The other QOS in which no limit would hold the job.
    pub free_in: Vec<Name>,
}

pub struct Holding<'a> {
    pub hold: Hold<'a>,
    pub is_slurms_reason: bool,
    /// The setting that makes the job count as more than it names.
    pub cause: Option<String>,
    /// The running jobs that count against the limit, with the largest first.
    pub jobs: Vec<(&'a Job, u64)>,
    pub least_limit: Option<u64>,
    /// A fix is given only where it loosens nothing for anybody else.
    pub fix: Option<Fix>,
}

pub(super) struct Case<'a, 'b> {
    state: &'a Snapshot,
    live: &'a Live,
    queue: &'b Queue<'a>,
    job: &'b Job,
    assoc: &'a RecordId,
    reason: Option<LimitReason>,
}

impl<'a> Waiting<'a> {
    /// Returns `None` if the job's association is not among the records.
    pub fn of(
        state: &'a Snapshot,
        live: &'a Live,
        job: &Job,
        request: &JobRequest,
    ) -> Option<Self> {
        let controller = live.controller.as_ref()?;
        let assoc = JobSetting::of_job(state, live, job, &job.qos)?.id;
        if !assoc.is_user_assoc() {
            return None;
        }
        let queue = Queue::new(state, live);
        let case = Case::new(state, live, &queue, job, assoc);
        let (mut chances, mut suspects) = (Vec::new(), Vec::new());
        let mut hides_usage = false;
        for partition in job
            .partitions
            .iter()
            .filter_map(|it| controller.partition(it))
        {
            for qos in Name::list(&job.qos) {
                let policy = case.policy(partition, &qos)?;
                suspects.extend(policy.in_force().filter(|it| case.is_named(it)).cloned());
                hides_usage |= policy.in_force().any(|it| it.is_usage_hidden);
                chances.push(case.chance(&policy, qos, request));
            }
        }
        let mut holds = chances.iter().flat_map(|chance| &chance.holds);
        let is_explained = case.reason.is_none() || holds.any(|it| it.is_slurms_reason);
        let best = chances.iter().map(Chance::outlook).min();
        suspects.retain(|_| !is_explained);
        suspects.sort_by_key(|bound| (bound.holder, bound.key));
        suspects.dedup_by_key(|bound| (bound.holder, bound.key));
        Some(Self {
            assoc,
            chances,
            outlook: match best {
                Some(Outlook::Free) if !is_explained || !live.has_activity_for(assoc) => {
                    Outlook::Unknown
                }
                best => best.unwrap_or(Outlook::Unknown),
            },
            suspects,
            hides_usage,
        })
    }
}

impl Chance<'_> {
    pub fn outlook(&self) -> Outlook {
        if self.barrier.is_some() || self.holds.iter().any(|it| it.hold.is_lasting()) {
            Outlook::Never
        } else if self.holds.is_empty() {
            Outlook::Free
        } else {
            Outlook::Later
        }
    }
}

impl<'a, 'b> Case<'a, 'b> {
    pub(super) fn new(
        state: &'a Snapshot,
        live: &'a Live,
        queue: &'b Queue<'a>,
        job: &'b Job,
        assoc: &'a RecordId,
    ) -> Self {
        Self {
            state,
            live,
            queue,
            job,
            assoc,
            reason: LimitReason::read(&job.reason),
        }
    }

    pub(super) fn policy(&self, partition: &'a Partition, qos: &Name) -> Option<Policy<'a>> {
        let setting = JobSetting {
            state: self.state,
            live: self.live,
            id: self.assoc,
            qos: qos.clone(),
        };
        let mut policy = Policy::new(&setting, partition)?;
        policy.bounds.sort_by_key(|bound| gpus_first(bound.key));
        Some(policy)
    }

    fn is_named(&self, bound: &Bound) -> bool {
        self.reason.as_ref().is_some_and(|it| it.names(bound))
    }

    fn chance(&self, policy: &Policy<'a>, qos: Name, request: &JobRequest) -> Chance<'a> {
        let partition = policy.partition;
        let hardware = &Hardware::of(partition, policy.controller);
        let placed = hardware.place(request);
        // Slurm rejects a job that fits in none of its partitions, so a job with one partition does fit.
        let misfit = if self.job.partitions.len() > 1 {
            placed.as_ref().err().cloned()
        } else {
            None
        };
        let mut demand = placed.unwrap_or_else(|_| hardware.submitted(request));
        self.find_missing_time(policy, &mut demand);
        let refusal = misfit.or_else(|| self.refusal(policy, &qos));
        let mut chance = self.chance_of(Trial { policy, hardware }, qos, request, demand, refusal);
        if !chance.holds.is_empty() {
            let usable = usable_qos(self.state, Some(policy.controller), self.assoc).into_iter();
            chance.free_in = usable
                .filter(|other| self.is_free_in(partition, other, &chance.demand))
                .collect();
        }
        chance
    }

    /// `refusal` is why the job cannot run here at all.
    pub(super) fn chance_of(
        &self,
        trial: Trial<'a, '_>,
        qos: Name,
        request: &JobRequest,
        demand: Demand,
        refusal: Option<String>,
    ) -> Chance<'a> {
        let Trial { policy, hardware } = trial;
        let mut holds: Vec<Holding> = (policy.holds(&demand))
            .map(|hold| self.holding(hardware.cause(request, hold.bound.key.item()), hold, policy))
            .collect();
        holds.sort_by_key(|it| (!it.is_slurms_reason, !it.hold.is_lasting()));
        let asks = match refusal {
            None => trial.changed_request(&JobRequest {
                minutes: demand.minutes,
                ..request.clone()
            }),
            Some(_) => Vec::new(),
        };
        let barrier = refusal.or_else(|| policy.barrier(&demand));
        Chance {
            partition: policy.partition,
            qos,
            free_in: Vec::new(),
            demand,
            barrier,
            holds,
            asks,
        }
    }

    /// squeue shows a job that named no time limit like one that named the partition's MaxTime.
    /// Only Slurm's reason tells them apart.
    fn find_missing_time(&self, policy: &Policy, demand: &mut Demand) {
        let is_explained = |it: &Demand| policy.holds(it).any(|hold| self.is_named(&hold.bound));
        let untimed = Demand {
            minutes: None,
            is_timed_by_slurm: true,
            ..demand.clone()
        };
        if demand.minutes == policy.partition.max_time
            && match is_explained(demand) {
                true => demand.minutes.is_none() && is_explained(&untimed),
                false => demand.minutes.is_none() || is_explained(&untimed),
            }
        {
            *demand = untimed;
        }
    }

    fn is_free_in(&self, partition: &'a Partition, qos: &Name, demand: &Demand) -> bool {
        self.policy(partition, qos).is_some_and(|policy| {
            self.refusal(&policy, qos).is_none()
                && policy.barrier(demand).is_none()
                && policy.holds(demand).next().is_none()
                && policy.in_force().all(|bound| !bound.is_usage_hidden)
        })
    }

    pub(super) fn refusal(&self, policy: &Policy, qos: &Name) -> Option<String> {
        let Policy {
            controller,
            partition,
            ..
        } = *policy;
        let usable = usable_qos(self.state, Some(controller), self.assoc);
        if !usable.is_empty() && !usable.contains(qos) {
            return Some(format!("its association may not use QOS {qos}"));
        }
        if !partition.admits_qos(qos) {
            return Some(format!("the partition does not admit QOS {qos}"));
        }
        // A hidden ancestor may be the one that is admitted.
        let is_refused =
            !self.state.private && !admits_account(self.state, controller, partition, self.assoc);
        is_refused.then(|| format!("the partition does not admit account {}", self.job.account))
    }

    fn holding(&self, cause: Option<String>, hold: Hold<'a>, policy: &Policy) -> Holding<'a> {
        let Bound { holder, key, .. } = hold.bound;
        let least_limit = if hold.is_endless {
            None
        } else {
            least_limit(&hold)
        };
        // An own value replaces an inherited one, but a job would still be ended at MaxTRESMins.
        let is_shared = holder.is_qos() || (key.attribute.is_group() && holder != self.assoc);
        let is_killed = key.attribute == MaxTRESMins && self.would_be_killed(policy, &hold);
        let is_personal = !is_shared && !is_killed;
        Holding {
            is_slurms_reason: self.is_named(&hold.bound),
            cause,
            jobs: self.counted_jobs(&hold.bound),
            least_limit,
            fix: match least_limit {
                Some(least) if is_personal => Some(Fix::set_limit(self.assoc, key, least)),
                _ => None,
            },
            hold,
        }
    }

    fn would_be_killed(&self, policy: &Policy, hold: &Hold) -> bool {
        let others = policy
            .bounds
            .iter()
            .filter(|it| it.force == Force::OnlyKills);
        let mut above = (others.chain(policy.in_force().flat_map(|it| &it.overrides)))
            .chain([&hold.bound])
            .filter(|it| it.key == hold.bound.key && it.holder != self.assoc);
        policy.controller.kills_at_limits() && above.any(|it| it.amount < hold.asked)
    }

    fn counted_jobs(&self, bound: &Bound) -> Vec<(&'a Job, u64)> {
        let key = bound.key;
        let (id, sum) = match key.attribute.row().sum {
            None if key.shape() == Shape::Count => (self.assoc, Sum::Subtree),
            None => return Vec::new(),
            Some(sum) => (bound.holder, sum),
        };
        let shares_sum = |other: &Job| match sum {
            Sum::Subtree => true,
            Sum::PerUser => other.user == self.job.user,
            Sum::PerAccount => other.account == self.job.account,
        };
        let amount = |job: &Job| match key.shape() {
            _ if key.attribute == GrpWall => job.elapsed.max(1),
            Shape::Count => 1,
            Shape::TresList => job.amount(key.item()),
            _ => (job.amount(key.item())).saturating_mul(job.minutes_left().unwrap_or(365 * 1440)),
        };
        let mut jobs: Vec<(&Job, u64)> = (self.queue.under(id).iter())
            .filter(|job| job.running && shares_sum(job))
            .map(|job| (*job, amount(job)))
            .filter(|(_, amount)| *amount > 0)
            .collect();
        jobs.sort_by_key(|(job, amount)| (Reverse(*amount), job.minutes_left()));
        jobs
    }
}
