//! A job as the options of sbatch describe it.

use std::ops::RangeInclusive;

use super::job_request::{JobRequest, Memory};
use super::name::Name;
use super::tres::{Amounts, Tres};

/// What the options do not name is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    pub account: Option<Name>,
    pub qos: Vec<Name>,
    pub partitions: Vec<String>,
    /// The time limit, which is `Some(None)` for a job that asks for none at all.
    pub minutes: Option<Option<u64>>,
    pub nodes: Option<RangeInclusive<u64>>,
    pub tasks: Option<u64>,
    pub tasks_per_node: Option<u64>,
    pub tasks_per_gpu: Option<u64>,
    pub sockets_per_node: Option<u64>,
    pub cpus_per_task: Option<u64>,
    pub cpus_per_gpu: Option<u64>,
    pub cpus_per_node: Option<u64>,
    pub memory: Option<Memory>,
    pub has_two_memories: bool,
    pub gpus: Amounts,
    pub gpus_per_socket: Amounts,
    /// The GPUs and other generic resources for each node.
    pub per_node: Amounts,
    pub per_task: Amounts,
    pub licenses: Amounts,
    pub is_exclusive: bool,
    pub array_tasks: Option<u64>,
    /// The options that have no say in the answer, as they are to be named.
    pub unjudged: Vec<String>,
}

fn gpus_in(amounts: &Amounts) -> u64 {
    amounts
        .iter()
        .filter(|(tres, _)| tres.is_gpu())
        .map(|(_, count)| count)
        .sum()
}

impl Submission {
    pub fn gpus_per_node(&self) -> u64 {
        gpus_in(&self.per_node)
            .max(gpus_in(&self.gpus_per_socket) * self.sockets_per_node.unwrap_or(1))
    }

    /// The number of tasks, where the options give it without the number of nodes.
    fn fixed_tasks(&self) -> Option<u64> {
        let for_gpus = gpus_in(&self.gpus)
            .checked_div(gpus_in(&self.per_task))
            .filter(|it| *it > 0);
        self.tasks.or(for_gpus)
    }

    /// A job has no node without a task, and sbatch lowers `--nodes` for that.
    pub fn node_range(&self) -> RangeInclusive<u64> {
        let (mut least, mut most) = self
            .nodes
            .clone()
            .map_or((1, u64::MAX), RangeInclusive::into_inner);
        if let Some(tasks) = self.fixed_tasks() {
            (least, most) = (least.min(tasks), most.min(tasks));
            least = least.max(self.tasks_per_node.map_or(1, |each| tasks.div_ceil(each)));
        }
        if let gpus @ 1.. = gpus_in(&self.gpus) {
            most = most.min(gpus);
            if let Some(nodes) = gpus.checked_div(self.gpus_per_node()) {
                (least, most) = (least.max(nodes), most.min(nodes));
            }
        }
        least..=most
    }

    /// What the job asks for if it gets that many nodes.
    pub fn on_nodes(&self, nodes: u64) -> JobRequest {
        let mut tasks = self
            .fixed_tasks()
            .unwrap_or(nodes.saturating_mul(self.tasks_per_node.unwrap_or(1)));
        let mut others = self.licenses.clone();
        let sockets = nodes.saturating_mul(self.sockets_per_node.unwrap_or(1));
        for (amounts, times) in [
            (&self.gpus, 1),
            (&self.per_node, nodes),
            (&self.gpus_per_socket, sockets),
            (&self.per_task, tasks),
        ] {
            // The same GPUs may be asked for in several ways, with or without their type.
            let has_gpus = gpus_in(&others) > 0;
            let new = amounts
                .iter()
                .filter(|(tres, _)| !(has_gpus && tres.is_gpu()));
            others.extend(new.map(|(tres, count)| (tres.clone(), count.saturating_mul(times))));
        }
        let mut gpus = Vec::from_iter(others.extract_if(.., |tres, _| tres.is_gpu()));
        if let Some(each) = self.tasks_per_gpu {
            gpus.extend(
                gpus.is_empty()
                    .then(|| (Tres::new(Tres::GPU), tasks.div_ceil(each))),
            );
            tasks = self.tasks.unwrap_or(gpus[0].1.saturating_mul(each));
        }
        // Several GPU types are each charged, and may stand on any nodes.
        if gpus.len() > 1 {
            let all = gpus
                .iter()
                .map(|(_, count)| *count)
                .fold(0, u64::saturating_add);
            others.extend(gpus.drain(..).filter(|(tres, _)| tres.gpu_type().is_some()));
            gpus.push((Tres::new(Tres::GPU), all));
        }
        let each = self.cpus_per_task.unwrap_or(1);
        JobRequest {
            gpus: gpus.pop(),
            nodes,
            cpus: tasks.saturating_mul(each),
            cpus_per_node: (each * self.tasks_per_node.unwrap_or(1).min(tasks))
                .max(self.cpus_per_node.unwrap_or(1)),
            cpus_per_gpu: self.cpus_per_gpu,
            takes_default_cpus: self.cpus_per_task.is_none(),
            memory: self.memory,
            is_exclusive: self.is_exclusive,
            minutes: self.minutes.flatten(),
            others,
        }
    }
}
