//! What Slurm would do with a job that has not been submitted, in one partition and one QOS.

use super::remedy::Trial;
use super::waiting::{Case, Chance, Outlook};
use crate::in_force::admission::bounds::Bound;
use crate::in_force::admission::placement::{Demand, Hardware};
use crate::in_force::admission::policy::{Hold, Policy};
use crate::model::{JobRequest, Name, Quirk, Shape, Submission};

/// What becomes of the job, from the best case to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Starts,
    /// No limit is known to hold the job, but a usage is hidden or the job is `is_reshaped`.
    Unknown,
    /// The job starts on some nodes that Slurm may give it, and waits for a limit on others.
    DependsOnNodes,
    Waits,
    NeverStarts,
    /// Slurm rejects the job, unless it first comes to a reason to let it wait for ever.
    CannotRun,
    Rejected,
}

pub struct Attempt<'a> {
    pub verdict: Verdict,
    pub chance: Chance<'a>,
    /// The limit for which sbatch fails.
    pub rejected_by: Option<Bound<'a>>,
    /// The most tasks that a limit on submitted jobs leaves room for, if that limit rejects the job.
    pub most_tasks: Option<u64>,
    /// Whether the verdict is another on some kinds of the partition's nodes.
    pub differs_by_node: bool,
    /// Whether a setting of the partition changes the CPUs of tasks that each have GPUs. Slurm may then find no nodes.
    pub is_reshaped: bool,
}

/// A job with the time limit that Slurm gives it, in a partition.
struct Sent<'a, 'b> {
    job: Submission,
    policy: &'b Policy<'a>,
    hardware: Hardware<'a>,
    /// What the job counts as before any nodes are picked.
    submitted: Demand,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(
        case: &Case<'a, '_>,
        policy: &Policy<'a>,
        qos: &Name,
        job: &Submission,
    ) -> Self {
        let sent = Sent::new(policy, job);
        let (request, placed) = sent.place(&sent.hardware, sent.least_nodes());
        let misfit = (placed.as_ref().err())
            .map(|why| format!("it fits on no nodes of the partition: {why}"));
        let demand = placed.unwrap_or_else(|_| sent.submitted.clone());
        let refusal = (case.refusal(policy, qos)).or_else(|| sent.range_past_partition());
        let is_refused = refusal.is_some() || policy.barrier(&sent.submitted).is_some();
        let fits = misfit.is_none() && !sent.needs_too_many_nodes(&demand);
        let is_reshaped = sent.is_reshaped(&request, &demand);
        let full = sent.full_queue();
        let rejected_by = (full.map(|(bound, _)| bound))
            .or_else(|| policy.rejection(&sent.submitted))
            .cloned();
        let chance_of = |request: &JobRequest, demand: Demand, refusal: Option<String>| {
            let hardware = &sent.hardware;
            case.chance_of(
                Trial { policy, hardware },
                qos.clone(),
                request,
                demand,
                refusal,
            )
        };
        let mut chance = chance_of(&request, demand, misfit.or(refusal));
        let is_held_on_fewest = !chance.holds.iter().all(|it| counts_nodes(&it.hold));
        let outlook = chance.outlook();
        if let Some((request, demand)) = sent.held_on_more_nodes() {
            chance = chance_of(&request, demand, chance.barrier);
        }
        let verdict = match (policy.partition.closed_as.as_deref(), outlook) {
            _ if full.is_some() => Verdict::Rejected,
            _ if rejected_by.is_some() && sent.has_open_task_count() => Verdict::CannotRun,
            _ if rejected_by.is_some() => Verdict::Rejected,
            (None, _) if is_refused && policy.controller.enforces_partition_limits => {
                Verdict::Rejected
            }
            (None | Some("DOWN"), _) if !fits => Verdict::CannotRun,
            (Some("DOWN"), _) => Verdict::Waits,
            (Some(_), _) => Verdict::Rejected,
            (None, Outlook::Never) if is_reshaped => Verdict::CannotRun,
            (None, Outlook::Never) => Verdict::NeverStarts,
            _ if is_reshaped => Verdict::Unknown,
            _ if is_held_on_fewest => Verdict::Waits,
            _ if !chance.holds.is_empty() => Verdict::DependsOnNodes,
            _ if policy.in_force().any(|it| it.is_usage_hidden) => Verdict::Unknown,
            _ => Verdict::Starts,
        };
        Self {
            differs_by_node: verdict < Verdict::CannotRun
                && sent.differs_by_node(outlook == Outlook::Free),
            verdict,
            chance,
            rejected_by,
            most_tasks: full.map(|(_, room)| room),
            is_reshaped,
        }
    }
}

impl<'a, 'b> Sent<'a, 'b> {
    fn new(policy: &'b Policy<'a>, job: &Submission) -> Self {
        let hardware = Hardware::of(policy.partition, policy.controller);
        let job = Submission {
            minutes: job.minutes.or(policy.partition.default_time.map(Some)),
            ..job.clone()
        };
        let mut submitted = hardware.submitted(&job.on_nodes(*job.node_range().start()));
        if job.minutes.is_none() {
            submitted.minutes = policy.minutes_from_limits(&submitted);
            submitted.is_timed_by_slurm = true;
        }
        Self {
            job,
            policy,
            hardware,
            submitted,
        }
    }

    fn least_nodes(&self) -> u64 {
        let least = *self.job.node_range().start();
        match self.job.nodes {
            Some(_) => least,
            None => least.max(self.policy.min_nodes()),
        }
    }

    /// The limit on submitted jobs that has too little room for the job's tasks, with the room that it has.
    fn full_queue(&self) -> Option<(&'b Bound<'a>, u64)> {
        let limits = (self.policy.in_force()).filter(|it| it.key.attribute.counts_submitted_jobs());
        limits
            .map(|it| (it, it.amount.saturating_sub(it.used.unwrap_or(0))))
            .filter(|(_, room)| *room < self.job.array_tasks.unwrap_or(1))
            .min_by_key(|(_, room)| *room)
    }

    /// With a range of nodes, Slurm may not count the tasks until it picks nodes, and then lets a job wait that is over a limit.
    fn has_open_task_count(&self) -> bool {
        let range = self.job.node_range();
        self.job.nodes.is_some() && self.job.tasks_per_node.is_some() && range.start() < range.end()
    }

    /// Slurm compares MaxNodes with the upper end of `--nodes`, even if the job could run on fewer.
    fn range_past_partition(&self) -> Option<String> {
        let (most, range) = (self.policy.max_nodes()?, self.job.nodes.as_ref()?);
        (*range.start() <= most && *self.job.node_range().end() > most)
            .then(|| format!("MaxNodes={most} of the partition is under the upper end of --nodes"))
    }

    /// Slurm looks only for as many nodes as the partition and the limits allow.
    fn needs_too_many_nodes(&self, demand: &Demand) -> bool {
        let policy = self.policy;
        let is_past_partition =
            policy.barrier(&self.submitted).is_none() && policy.barrier(demand).is_some();
        let is_past_limit = (policy.holds(demand)).any(|it| counts_nodes(&it) && it.is_lasting());
        demand.amount("node") > self.least_nodes() && (is_past_partition || is_past_limit)
    }

    /// For a range of nodes, Slurm takes as many as are free, and only then weighs the limits that are not on nodes.
    fn held_on_more_nodes(&self) -> Option<(JobRequest, Demand)> {
        self.job.nodes.as_ref()?;
        let all = self.policy.partition.nodes.len() as u64;
        let counts = self.least_nodes().saturating_add(1)..=all.min(*self.job.node_range().end());
        let (request, demand) = counts.rev().find_map(|nodes| {
            let (request, placed) = self.place(&self.hardware, nodes);
            let demand = placed.ok()?;
            let is_allowed =
                !(self.policy.holds(&demand)).any(|it| counts_nodes(&it) && it.is_lasting());
            is_allowed.then_some((request, demand))
        })?;
        let is_held = self.policy.holds(&demand).next().is_some();
        is_held.then_some((request, demand))
    }

    fn is_reshaped(&self, request: &JobRequest, demand: &Demand) -> bool {
        let overrides_default =
            request.cpus_per_gpu.is_some() && self.policy.partition.cpus_per_gpu.is_some();
        self.job.per_task.keys().any(|it| it.is_gpu())
            && (self.hardware.adds_cpus_for_memory(request)
                || demand.adds_nodes && overrides_default)
    }

    fn differs_by_node(&self, is_free: bool) -> bool {
        (self.hardware.each_kind())
            .filter_map(|kind| self.place(&kind, self.least_nodes()).1.ok())
            .any(|demand| self.policy.holds(&demand).next().is_some() == is_free)
    }

    /// Finds the fewest nodes, from `least` on, on which the job fits. What it asks for grows with their number.
    fn place(&self, hardware: &Hardware, least: u64) -> (JobRequest, Result<Demand, String>) {
        let (mut nodes, most) = (least, *self.job.node_range().end());
        let is_freed = self.policy.max_nodes() != self.policy.partition.max_nodes
            && self.job.tasks.is_some()
            && self.policy.controller.has(Quirk::NamesNodesByTasks);
        loop {
            let request = self.job.on_nodes(nodes);
            let placed = hardware.place(&request).map(|demand| Demand {
                adds_nodes: nodes > least && !is_freed,
                minutes: self.submitted.minutes,
                is_timed_by_slurm: self.submitted.is_timed_by_slurm,
                ..demand
            });
            match placed.as_ref().map(|it| it.amount("node")) {
                Ok(needed) if needed.max(nodes) > most => {
                    let why = format!("it needs {needed} nodes, and its options allow {most}");
                    return (request, Err(why));
                }
                Ok(needed) if needed > nodes => nodes = needed,
                _ => return (request, placed),
            }
        }
    }
}

/// A node that other jobs have counted against such a limit does not count again.
fn counts_nodes(hold: &Hold) -> bool {
    let key = hold.bound.key;
    key.item() == "node" && key.shape() == Shape::TresList
}
