//! The answer of `limits user=U -- SBATCH-OPTIONS`: what Slurm would do with a job that has not been submitted.

use std::collections::BTreeSet;

use super::remedy::Trial;
use super::waiting::{Case, Chance, Outlook};
use crate::in_force::admission::bounds::Bound;
use crate::in_force::admission::jobs::usable_qos;
use crate::in_force::admission::placement::{Demand, Hardware};
use crate::in_force::admission::policy::Policy;
use crate::in_force::admission::queue::Queue;
use crate::model::{
    AssocId, Controller, Job, JobRequest, Live, Name, Partition, RecordId, Snapshot, Submission,
};
use crate::text::{quoted, some_of};

/// What becomes of the job, from the best case to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Starts,
    /// A limit's usage is hidden, and nothing else holds the job.
    Unknown,
    Waits,
    NeverStarts,
    Rejected,
}

pub struct SubmissionAnswer<'a> {
    pub user: Name,
    pub account: Name,
    pub verdict: Verdict,
    /// Why sbatch fails before it looks at any limit.
    pub refusal: Option<String>,
    /// One attempt for each of the job's partitions and QOS, with the best first.
    pub attempts: Vec<Attempt<'a>>,
    /// The other accounts and QOS of the user in which the job would start.
    pub alternatives: Vec<(Name, Name)>,
}

pub struct Attempt<'a> {
    pub verdict: Verdict,
    pub chance: Chance<'a>,
    /// The limit for which sbatch fails.
    pub rejected_by: Option<Bound<'a>>,
    /// The most tasks that a limit on submitted jobs leaves room for, if that limit rejects the job.
    pub most_tasks: Option<u64>,
    /// Whether the verdict is another on some of the partition's nodes.
    pub depends_on_nodes: bool,
}

pub struct Judge<'a> {
    state: &'a Snapshot,
    live: &'a Live,
    controller: &'a Controller,
    queue: Queue<'a>,
    user: Name,
}

impl<'a> Judge<'a> {
    pub fn new(state: &'a Snapshot, live: &'a Live, user: Name) -> Option<Self> {
        Some(Self {
            state,
            live,
            controller: live.controller.as_ref()?,
            queue: Queue::new(state, live),
            user,
        })
    }

    pub fn answer(&self, job: &Submission) -> SubmissionAnswer<'a> {
        let mut answer = self.without_alternatives(job);
        if answer.verdict == Verdict::Starts {
            return answer;
        }
        let own = self
            .state
            .of_user(&self.user)
            .filter(|it| it.cluster == self.controller.cluster);
        let choices = own.flat_map(|assoc| {
            let usable = usable_qos(self.state, Some(self.controller), &assoc.clone().into());
            usable.into_iter().map(|qos| (assoc.account.clone(), qos))
        });
        answer.alternatives = Vec::from_iter(BTreeSet::from_iter(choices).into_iter().filter(
            |(account, qos)| {
                let other = Submission {
                    account: Some(account.clone()),
                    qos: vec![qos.clone()],
                    ..job.clone()
                };
                self.without_alternatives(&other).verdict == Verdict::Starts
            },
        ));
        answer
            .alternatives
            .sort_by_key(|(account, _)| *account != answer.account);
        answer
    }

    fn without_alternatives(&self, job: &Submission) -> SubmissionAnswer<'a> {
        let record = self.state.get(&RecordId::User(self.user.clone()));
        let default = record.and_then(|it| it.default_account(&self.controller.cluster));
        let account = job
            .account
            .as_ref()
            .or(default)
            .cloned()
            .unwrap_or_default();
        let (mut attempts, refusal) = match self.attempts(job, &account) {
            Ok(attempts) => (attempts, None),
            Err(why) => (Vec::new(), Some(why)),
        };
        attempts.sort_by_key(|it| it.verdict);
        // Slurm checks the limits at submission in each partition, and one that rejects the job decides.
        if let Some(at) = attempts.iter().position(|it| it.rejected_by.is_some()) {
            attempts[..=at].rotate_right(1);
        }
        SubmissionAnswer {
            user: self.user.clone(),
            account,
            verdict: attempts.first().map_or(Verdict::Rejected, |it| it.verdict),
            refusal,
            attempts,
            alternatives: Vec::new(),
        }
    }

    fn attempts(&self, job: &Submission, account: &Name) -> Result<Vec<Attempt<'a>>, String> {
        let (user, all) = (&self.user, &self.controller.partitions);
        let named = job.partitions.iter().map(|name| {
            let partition = all.iter().find(|it| it.name == *name);
            partition.ok_or_else(|| {
                format!(
                    "the cluster has no partition {}; it has {}",
                    quoted(name),
                    some_of(all.iter().map(|it| &it.name), 10)
                )
            })
        });
        let mut partitions: Vec<&Partition> = named.collect::<Result<_, _>>()?;
        if partitions.is_empty() {
            partitions.push(
                all.iter()
                    .find(|it| it.is_default)
                    .ok_or("the cluster has no default partition, and the job names none")?,
            );
        }
        if account.is_empty() {
            return Err(format!(
                "user {user} has no default account on this cluster, and the job names none"
            ));
        }
        // The association is that of the first partition.
        let plain = AssocId::of_account(&self.controller.cluster, account).with_user(user);
        let candidates = [plain.with_partition(&Name::new(&partitions[0].name)), plain];
        let assoc = candidates
            .into_iter()
            .find_map(|it| Some(self.state.entry(&it.into())?.0));
        let assoc = assoc.ok_or_else(|| {
            format!(
                "user {user} has no association in account {} for partition {}",
                quoted(account),
                partitions[0].name
            )
        })?;
        let qos = if job.qos.is_empty() {
            vec![self.state.job_qos(assoc)]
        } else {
            job.qos.clone()
        };
        let usable = usable_qos(self.state, Some(self.controller), assoc);
        if let Some(other) = qos.iter().find(|it| {
            !usable.contains(*it) && (!usable.is_empty() || self.state.qos(it).is_none())
        }) {
            return Err(format!(
                "{assoc} may not use QOS {}; it has {}",
                quoted(other),
                some_of(usable.iter().map(Name::as_str), 10)
            ));
        }
        let queued = Job {
            user: user.clone(),
            account: account.clone(),
            ..Job::default()
        };
        let case = Case::new(self.state, self.live, &self.queue, &queued, assoc);
        let pairs = partitions
            .iter()
            .flat_map(|partition| qos.iter().map(move |qos| (*partition, qos)));
        Ok(pairs
            .filter_map(|(partition, qos)| {
                Some(attempt(&case, &case.policy(partition, qos)?, qos, job))
            })
            .collect())
    }
}

fn attempt<'a>(
    case: &Case<'a, '_>,
    policy: &Policy<'a>,
    qos: &Name,
    job: &Submission,
) -> Attempt<'a> {
    let (partition, controller) = (policy.partition, policy.controller);
    let hardware = &Hardware::of(partition, controller);
    let job = &Submission {
        minutes: job.minutes.or(partition.default_time.map(Some)),
        ..job.clone()
    };
    let least = *job.node_range().start();
    let mut submitted = hardware.submitted(&job.on_nodes(least));
    if job.minutes.is_none() {
        submitted.minutes = policy.minutes_from_limits(&submitted);
        submitted.is_timed_by_slurm = true;
    }
    let timed = |placed: Demand| Demand {
        minutes: submitted.minutes,
        is_timed_by_slurm: submitted.is_timed_by_slurm,
        ..placed
    };
    let least = if job.nodes.is_none() {
        least.max(policy.min_nodes())
    } else {
        least
    };
    let (request, placed) = place(hardware, job, least);
    let misfit = placed
        .as_ref()
        .err()
        .map(|why| format!("it fits on no nodes of the partition: {why}"));
    let demand = placed.map_or_else(|_| submitted.clone(), timed);

    let tasks = job.array_tasks.unwrap_or(1);
    let room = |bound: &Bound| bound.amount.saturating_sub(bound.used.unwrap_or(0));
    let full = policy
        .in_force()
        .filter(|it| it.key.attribute.counts_submitted_jobs() && room(it) < tasks)
        .min_by_key(|it| room(it));
    let rejected_by = full.or_else(|| policy.rejection(&submitted)).cloned();
    let refusal = misfit.clone().or_else(|| case.refusal(policy, qos));
    let is_refused =
        refusal.is_some() || policy.barrier(&submitted).is_some() && partition.closed_as.is_none();
    let chance = case.chance_of(
        Trial { policy, hardware },
        qos.clone(),
        &request,
        demand,
        refusal,
    );
    let verdict = match partition.closed_as.as_deref() {
        _ if rejected_by.is_some()
            || misfit.is_some()
            || is_refused && controller.enforces_partition_limits =>
        {
            Verdict::Rejected
        }
        Some("DOWN") => Verdict::Waits,
        Some(_) => Verdict::Rejected,
        None => match chance.outlook() {
            Outlook::Never => Verdict::NeverStarts,
            Outlook::Later => Verdict::Waits,
            _ if policy.in_force().any(|it| it.is_usage_hidden) => Verdict::Unknown,
            Outlook::Free | Outlook::Unknown => Verdict::Starts,
        },
    };
    let mut elsewhere = hardware
        .each_kind()
        .filter_map(|it| place(&it, job, least).1.ok());
    let is_held = |placed| policy.holds(&timed(placed)).next().is_some();
    Attempt {
        depends_on_nodes: verdict != Verdict::Rejected
            && elsewhere.any(|it| is_held(it) == chance.holds.is_empty()),
        verdict,
        chance,
        rejected_by,
        most_tasks: full.map(room),
    }
}

/// Finds the fewest nodes on which the job fits. What it asks for on each node grows with their number.
fn place(
    hardware: &Hardware,
    job: &Submission,
    mut nodes: u64,
) -> (JobRequest, Result<Demand, String>) {
    let (least, most) = (nodes, *job.node_range().end());
    loop {
        let request = job.on_nodes(nodes);
        match hardware.place(&request) {
            Ok(demand) if demand.amount("node").max(nodes) > most => {
                return (
                    request,
                    Err(format!(
                        "it needs {} nodes, and its options allow {most}",
                        demand.amount("node")
                    )),
                );
            }
            Ok(demand) if demand.amount("node") > nodes => nodes = demand.amount("node"),
            placed => {
                return (
                    request,
                    placed.map(|it| Demand {
                        adds_nodes: nodes > least,
                        ..it
                    }),
                );
            }
        }
    }
}
