//! The most that one job can get in a partition, when nothing else runs.

use std::collections::BTreeSet;

use super::placement::{Demand, Hardware};
use super::policy::Policy;
use crate::model::{Attribute, JobRequest, Memory, Shape, Tres, shown};

/// Slurm takes a year for no time limit.
const LONGEST: u64 = 365 * 1440;

pub struct JobCapacity {
    pub partition: String,
    pub gpus: Vec<Gpus>,
    /// The most memory, where MaxMemPerCPU turns a cpu limit into a limit on memory.
    pub memory: Option<Ceiling>,
}

pub struct Gpus {
    pub tres: Tres,
    /// The most GPUs for a job that asks for the type, and for as little else as it may.
    pub most: Ceiling,
    /// The longest time limit with which the job with the most GPUs starts, if there is one.
    pub longest: Option<Ceiling>,
    /// The sbatch options of the job with the most GPUs, or none if no job can start.
    pub options: Vec<String>,
    /// The most GPUs for a job that asks only for the GPUs.
    pub by_default: Ceiling,
}

pub struct Ceiling {
    pub count: u64,
    pub set_by: String,
}

impl JobCapacity {
    pub fn of(policy: Policy) -> Self {
        let policy = &policy.when_idle();
        let partition = policy.partition;
        let hardware = &Hardware::of(partition, policy.controller);
        let types: BTreeSet<&Tres> = (partition.nodes.iter())
            .flat_map(|node| node.gpus.keys())
            .collect();
        let searches = types.into_iter().map(|tres| Search {
            policy,
            hardware,
            tres,
        });
        Self {
            partition: partition.name.clone(),
            gpus: searches.map(|search| search.gpus()).collect(),
            memory: memory(policy),
        }
    }
}

fn memory(policy: &Policy) -> Option<Ceiling> {
    let lowest = |tres: &str| {
        let of_whole_job = policy.in_force().filter(|bound| {
            bound.key.shape() == Shape::TresList
                && bound.key.item() == tres
                && ![Attribute::MinTRES, Attribute::MaxTRESPerNode].contains(&bound.key.attribute)
        });
        of_whole_job.min_by_key(|bound| bound.amount)
    };
    let partition = policy.partition;
    let (each, cpus) = (partition.max_mem_per_cpu?, lowest("cpu")?);
    let count = cpus.amount.checked_mul(each)?;
    let on_nodes = (partition.nodes.iter())
        .map(|node| node.mem.min(node.cpus.saturating_mul(each)))
        .fold(0, u64::saturating_add);
    let binds_first = count < on_nodes
        && lowest("mem").is_none_or(|mem| count < mem.amount)
        && partition.closed_as.is_none();
    binds_first.then(|| Ceiling {
        count,
        set_by: format!("{}, at MaxMemPerCPU={each}", cpus.described()),
    })
}

/// Finds the largest number in `low..=high` that passes. All numbers below one that passes must pass too.
pub fn largest(mut low: u64, mut high: u64, passes: impl Fn(u64) -> bool) -> Option<u64> {
    if low > high || !passes(low) {
        return None;
    }
    while low < high {
        let middle = high - (high - low) / 2;
        if passes(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    Some(low)
}

/// The search for the largest job with GPUs of one type.
struct Search<'a> {
    policy: &'a Policy<'a>,
    hardware: &'a Hardware<'a>,
    tres: &'a Tres,
}

impl Search<'_> {
    fn gpus(&self) -> Gpus {
        let (count, nodes) = self.most().unwrap_or((0, self.policy.min_nodes()));
        let job = self.lean_job(count, nodes);
        Gpus {
            tres: self.tres.clone(),
            most: Ceiling {
                count,
                set_by: self.why_not_more(count, nodes),
            },
            longest: (count > 0).then(|| self.longest(&job)).flatten(),
            options: if count > 0 { options(&job) } else { Vec::new() },
            by_default: self.by_default(),
        }
    }

    /// Returns the most GPUs, with the fewest nodes that have as many. More nodes can get past a limit for each node.
    fn most(&self) -> Option<(u64, u64)> {
        let (all_nodes, all_gpus) = self.hardware.with_gpus(self.tres);
        let last = all_nodes.min(self.policy.max_nodes().unwrap_or(u64::MAX));
        let mut best: Option<(u64, u64)> = None;
        for nodes in self.policy.min_nodes()..=last {
            let least = nodes.max(best.map_or(0, |(gpus, _)| gpus + 1));
            let gpus = largest(least, all_gpus, |gpus| {
                self.is_under_ceilings(&self.lean_job(gpus, nodes))
            });
            if let Some(gpus) = gpus
                && self.obstacle(&self.lean_job(gpus, nodes)).is_none()
            {
                best = Some((gpus, nodes));
            }
        }
        best
    }

    /// MinTRES is left aside, since it stops the small jobs and not the large ones.
    fn is_under_ceilings(&self, request: &JobRequest) -> bool {
        let Ok(demand) = self.hardware.place(request) else {
            return false;
        };
        let rejection = self.policy.rejection(&self.hardware.submitted(request));
        demand.amount("node") == request.nodes
            && self.policy.holds(&demand).all(|hold| hold.is_floor())
            && rejection.is_none_or(|bound| bound.key.attribute == Attribute::MinTRES)
    }

    fn why_not_more(&self, gpus: u64, nodes: u64) -> String {
        let more = (gpus + 1).max(nodes).max(self.floor(self.tres.as_str()));
        let more = more.max(self.floor(Tres::GPU));
        let nodes = nodes.max(self.floor("node"));
        let placed = self.hardware.place(&self.lean_job(more.max(nodes), nodes));
        let nodes = placed.map_or(nodes, |demand| demand.amount("node"));
        // Where the hardware ends at a limit's value, the limit is what the admin will look for.
        let job = self.lean_job(more.max(nodes), nodes);
        let at_limit = match self.hardware.place(&job) {
            Err(_) => self.policy.holds(&self.hardware.submitted(&job)).next(),
            Ok(_) => None,
        };
        match at_limit.filter(|hold| hold.bound.key.is_gpu() && !hold.is_floor()) {
            Some(hold) => hold.bound.described(),
            None => self.obstacle(&job).unwrap_or_default(),
        }
    }

    fn floor(&self, tres: &str) -> u64 {
        let mut floors = self.policy.in_force();
        let floor =
            floors.find(|it| it.key.attribute == Attribute::MinTRES && it.key.item() == tres);
        floor.map_or(0, |bound| bound.amount)
    }

    /// Makes a job that is one minute long, with the CPUs and memory that MinTRES demands, and no more.
    fn lean_job(&self, gpus: u64, nodes: u64) -> JobRequest {
        let mut job = JobRequest {
            gpus: Some((self.tres.clone(), gpus)),
            nodes,
            cpus_per_node: self.floor("cpu").div_ceil(nodes).max(1),
            memory: Some(Memory::PerNode(self.floor("mem").div_ceil(nodes).max(1))),
            minutes: Some(1),
            ..JobRequest::default()
        };
        let floor = self.floor("billing");
        let too_few = largest(
            job.cpus_per_node,
            floor.min(u16::MAX.into()),
            |cpus_per_node| {
                let more = JobRequest {
                    cpus_per_node,
                    ..job.clone()
                };
                self.hardware.submitted(&more).amount("billing") < floor
            },
        );
        job.cpus_per_node = too_few.map_or(job.cpus_per_node, |cpus| cpus + 1);
        job
    }

    fn longest(&self, job: &JobRequest) -> Option<Ceiling> {
        let obstacle = |minutes: u64| {
            self.obstacle(&JobRequest {
                minutes: Some(minutes),
                ..job.clone()
            })
        };
        let count = largest(1, LONGEST, |minutes| obstacle(minutes).is_none())?;
        let set_by = obstacle(count + 1)?;
        (count < LONGEST).then_some(Ceiling { count, set_by })
    }

    /// Slurm picks the nodes, so a job may start where a smaller job does not.
    fn by_default(&self) -> Ceiling {
        let obstacle = |gpus: u64| {
            self.obstacle(&JobRequest {
                gpus: Some((self.tres.clone(), gpus)),
                nodes: self.policy.partition.min_nodes,
                takes_default_cpus: true,
                minutes: self.policy.partition.default_time,
                ..JobRequest::default()
            })
        };
        let (_, all) = self.hardware.with_gpus(self.tres);
        let count = (1..=all).rfind(|gpus| obstacle(*gpus).is_none());
        let count = count.unwrap_or(0);
        Ceiling {
            count,
            set_by: obstacle(count + 1).unwrap_or_default(),
        }
    }

    /// What keeps the job from starting, in words.
    fn obstacle(&self, request: &JobRequest) -> Option<String> {
        let Self {
            policy, hardware, ..
        } = self;
        let mut submitted = hardware.submitted(request);
        if request.minutes.is_none() {
            // A job gets the partition's MaxTime only once it has started.
            submitted.minutes = policy.minutes_from_limits(&submitted);
            submitted.is_timed_by_slurm = true;
        }
        let demand = match hardware.place(request) {
            Ok(placed) if placed.amount("node") > request.gpus.as_ref()?.1 => {
                return policy.barrier(&Demand::default());
            }
            Ok(placed) => Demand {
                minutes: submitted.minutes,
                is_timed_by_slurm: submitted.is_timed_by_slurm,
                ..placed
            },
            Err(misfit) => return Some(misfit),
        };
        if let Some(barrier) = policy.barrier(&demand) {
            return Some(barrier);
        }
        let Some(hold) = policy.holds(&demand).next() else {
            return policy.rejection(&submitted).map(|bound| bound.described());
        };
        let key = hold.bound.key;
        let cause = match key.shape() {
            _ if hold.taken > 0 && !hold.is_lasting() => Some(format!(
                "of which {} is used",
                key.display_number(hold.taken)
            )),
            Shape::TresMinutes | Shape::Minutes if request.takes_default_cpus => Some(
                demand
                    .minutes
                    .map_or("without --time".to_owned(), |minutes| {
                        format!("at the default --time of {}", shown::minutes(minutes))
                    }),
            ),
            _ if hold.is_floor() => None,
            _ => hardware.cause(request, key.item()),
        };
        let cause = cause.map(|cause| format!(", {cause}")).unwrap_or_default();
        Some(hold.bound.described() + &cause)
    }
}

fn options(job: &JobRequest) -> Vec<String> {
    let mut options = Vec::new();
    if let Some((tres, count)) = &job.gpus {
        let kind = tres.gpu_type().map(|kind| format!("{kind}:"));
        options.push(format!("--gpus={}{count}", kind.unwrap_or_default()));
    }
    options.push(format!("--nodes={}", job.nodes));
    options.push(format!("--cpus-per-task={}", job.cpus_per_node));
    if let Some(Memory::PerNode(each)) = job.memory {
        options.push(format!("--mem={each}M"));
    }
    options.push("--time=1".to_owned());
    options
}
