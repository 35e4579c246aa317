//! What a request comes to on the idle nodes of a partition. That is what the limits count.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::billing::billing;
use crate::model::{
    Allocation, Amounts, Controller, JobRequest, Memory, Node, Partition, Quirk, Tres,
};

/// More GPUs than this on one node are a slip in its configuration, and would only cost time.
const MAX_PER_NODE: u64 = 1024;

#[derive(Clone, Debug, Default)]
pub struct Demand {
    pub tres: Amounts,
    /// The time limit, or `None` if the job has none.
    pub minutes: Option<u64>,
    /// Whether the job named no time limit, so that Slurm may give it one that fits.
    pub is_timed_by_slurm: bool,
    /// Whether the job needs more nodes than it names.
    pub adds_nodes: bool,
}

impl Demand {
    pub fn amount(&self, tres: &str) -> u64 {
        self.tres.get(tres).copied().unwrap_or(0)
    }

    fn add(&mut self, tres: &str, amount: u64) {
        let sum = self.tres.entry(Tres::new(tres)).or_default();
        *sum = sum.saturating_add(amount);
    }

    /// A typed GPU counts as a GPU too.
    fn add_gpus(&mut self, tres: &Tres, count: u64) {
        self.add(Tres::GPU, count);
        if tres.gpu_type().is_some() {
            self.add(tres.as_str(), count);
        }
    }
}

/// The nodes of a partition, in groups of nodes that are alike.
pub struct Hardware<'a> {
    partition: &'a Partition,
    controller: &'a Controller,
    kinds: Vec<(&'a Node, u64)>,
}

/// Nodes of one kind that a job takes, or could take.
#[derive(Clone, Copy)]
struct Slice<'a> {
    node: &'a Node,
    count: u64,
    /// The GPUs on each of these nodes.
    gpus: u64,
}

impl<'a> Hardware<'a> {
    pub fn of(partition: &'a Partition, controller: &'a Controller) -> Self {
        let mut kinds = BTreeMap::new();
        for node in &partition.nodes {
            let kind = (node.cpus, node.mem, node.threads_per_core, &node.gpus);
            kinds.entry(kind).or_insert((node, 0)).1 += 1;
        }
        Self {
            partition,
            controller,
            kinds: kinds.into_values().collect(),
        }
    }

    /// Gives the partition once for each kind of its nodes, with only the nodes of that kind.
    pub fn each_kind(&self) -> impl Iterator<Item = Self> {
        self.kinds.iter().map(|kind| Self {
            kinds: vec![*kind],
            ..*self
        })
    }

    /// How many nodes have such GPUs, and how many they have together.
    pub fn with_gpus(&self, tres: &Tres) -> (u64, u64) {
        let kinds = self.kinds.iter();
        kinds.fold((0, 0), |(nodes, gpus), (node, count)| {
            let each = node.gpus_of(tres).min(MAX_PER_NODE);
            (nodes + each.min(1) * count, gpus + each * count)
        })
    }

    /// What the job counts as when it is submitted, before any nodes are picked.
    pub fn submitted(&self, request: &JobRequest) -> Demand {
        let nodes = request.nodes.max(1);
        let mut cpus = (request.cpus).max(nodes.saturating_mul(request.cpus_per_node.max(1)));
        if let (Some((_, gpus)), Some(each)) = (&request.gpus, request.cpus_per_gpu)
            && !self.controller.has(Quirk::CountsCpusPerGpuLate)
        {
            cpus = cpus.max(gpus.saturating_mul(each));
        }
        let mut demand = self.start(request);
        demand.add("node", nodes);
        demand.add("cpu", cpus);
        let memory = match request.memory {
            None if self.controller.has(Quirk::CountsMemPerGpuLate) => self.default_memory(),
            _ => self.memory(request),
        };
        let of_first_node = self.partition.nodes.first().map_or(0, |node| node.mem);
        let memory = total_memory(memory, request, nodes, cpus);
        demand.add("mem", memory.unwrap_or(of_first_node.saturating_mul(nodes)));
        if let Some((tres, count)) = &request.gpus {
            demand.add_gpus(tres, *count);
        }
        self.billed(demand)
    }

    /// Places the job on as few nodes as it can. The error says why it fits on none.
    pub fn place(&self, request: &JobRequest) -> Result<Demand, String> {
        let slices = self.pick(request)?;
        let fullest = slices.iter().map(|slice| slice.gpus).max().unwrap_or(0);
        let mut demand = self.start(request);
        let (mut nodes, mut cpus, mut whole_memory) = (0, 0u64, 0u64);
        for Slice { node, count, gpus } in slices {
            let counted = match self.controller.has(Quirk::CountsCpusNodeByNode) {
                true => gpus,
                false => fullest,
            };
            nodes += count;
            cpus = cpus.saturating_add(self.cpus_on(node, request, counted).saturating_mul(count));
            whole_memory = whole_memory.saturating_add(node.mem.saturating_mul(count));
            if self.takes_whole_nodes(request) {
                let all = node.gpus.iter();
                all.for_each(|(tres, each)| demand.add_gpus(tres, each.saturating_mul(count)));
            } else if let Some((tres, _)) = &request.gpus {
                demand.add_gpus(tres, gpus * count);
            }
        }
        let cpus = cpus.max(request.cpus);
        demand.add("node", nodes);
        demand.add("cpu", cpus);
        demand.adds_nodes = nodes > request.nodes.max(1);
        let memory = total_memory(self.memory(request), request, nodes, cpus);
        demand.add("mem", memory.unwrap_or(whole_memory));
        Ok(self.billed(demand))
    }

    /// The partition's setting that makes a job take more of this TRES than it names.
    pub fn cause(&self, request: &JobRequest, tres: &str) -> Option<String> {
        let partition = self.partition;
        if self.takes_whole_nodes(request) && !matches!(tres, "mem" | "node" | "") {
            return Some("since it gets whole nodes".to_owned());
        }
        let setting = match tres {
            "cpu" | "billing" => return self.cause_of_cpus(request),
            "mem" if request.memory.is_none() => match self.memory(request) {
                Memory::PerGpu(each) => format!("DefMemPerGPU={each}"),
                Memory::PerCpu(each) => format!("DefMemPerCPU={each}"),
                Memory::PerNode(0) => return Some("since it gets all memory without --mem".into()),
                Memory::PerNode(_) => format!("DefMemPerNode={}", partition.def_mem_per_node?),
            },
            _ => return None,
        };
        Some(format!("at {setting}"))
    }

    pub fn adds_cpus_for_memory(&self, request: &JobRequest) -> bool {
        (self.kinds.iter()).any(|(node, _)| self.cpus_for_memory(node, request) > 1)
    }

    fn cause_of_cpus(&self, request: &JobRequest) -> Option<String> {
        let (node, _) = self.kinds.first()?;
        let by_default = match request.cpus_per_gpu {
            None => self.cpus_per_gpu(request),
            Some(_) => None,
        };
        if self.cpus_for_memory(node, request) > request.cpus_per_node.max(by_default.unwrap_or(1))
        {
            let each = self.partition.max_mem_per_cpu?;
            return Some(match request.memory {
                Some(_) => format!("at MaxMemPerCPU={each}"),
                None => format!(
                    "since without --mem its memory takes more CPUs, at MaxMemPerCPU={each}"
                ),
            });
        }
        if let Some(each) = by_default {
            return Some(format!("at DefCpuPerGPU={each}"));
        }
        let unit = self
            .kinds
            .iter()
            .map(|(node, _)| self.cpu_unit(node))
            .max()?;
        (unit > 1).then(|| format!("at {unit} CPUs at a time"))
    }

    fn start(&self, request: &JobRequest) -> Demand {
        Demand {
            tres: request.others.clone(),
            minutes: request.minutes,
            ..Demand::default()
        }
    }

    fn billed(&self, mut demand: Demand) -> Demand {
        demand.add(
            "billing",
            billing(self.partition, self.controller, &demand.tres),
        );
        demand
    }

    fn pick(&self, request: &JobRequest) -> Result<Vec<Slice<'a>>, String> {
        let (mut usable, mut misfit) = (Vec::new(), None);
        for &(node, count) in &self.kinds {
            let (gpus, why) = self.most_on(node, request);
            misfit = misfit.or(why);
            usable.extend(gpus.map(|gpus| Slice { node, count, gpus }));
        }
        usable.sort_by_key(|slice| Reverse(slice.gpus));
        let wanted = request.gpus.as_ref().map_or(0, |(_, count)| *count);
        let (mut nodes, mut gpus, mut cpus) = (request.nodes.max(1), wanted, request.cpus);
        let mut picked = Vec::new();
        for slice in usable {
            let each = self.usable_cpus(slice.node).max(1);
            let needed = (gpus.div_ceil(slice.gpus.max(1))).max(cpus.div_ceil(each));
            let count = needed.max(nodes).min(slice.count);
            nodes = nodes.saturating_sub(count);
            gpus = gpus.saturating_sub(count * slice.gpus);
            cpus = cpus.saturating_sub(count.saturating_mul(each));
            picked.extend((count > 0).then_some(Slice { count, ..slice }));
        }
        if nodes + gpus + cpus > 0 {
            return Err(misfit.unwrap_or_else(|| "the nodes have no more".to_owned()));
        }
        Ok(spread(&picked, wanted))
    }

    /// The most GPUs that the job can have on the node, if it fits at all, and why it cannot have more.
    fn most_on(&self, node: &Node, request: &JobRequest) -> (Option<u64>, Option<String>) {
        let counts = match &request.gpus {
            Some((tres, _)) => 1..=node.gpus_of(tres).min(MAX_PER_NODE),
            None => 0..=0,
        };
        let mut most = None;
        for gpus in counts {
            if let Some(why) = self.misfit(node, request, gpus) {
                return (most, Some(why));
            }
            most = Some(gpus);
        }
        (most, None)
    }

    fn misfit(&self, node: &Node, request: &JobRequest, gpus: u64) -> Option<String> {
        let cpus = match self.takes_whole_nodes(request) {
            true => node.cpus.max(self.cpus_named(node, request, gpus)),
            false => self.cpus_named(node, request, gpus),
        };
        let memory = match self.memory(request) {
            Memory::PerNode(each) => each,
            Memory::PerCpu(each) => each.saturating_mul(self.cpus_on(node, request, gpus)),
            Memory::PerGpu(each) => each.saturating_mul(gpus),
        };
        let (lack, cause) = if cpus > self.usable_cpus(node) {
            let lack = match self.partition.max_cpus_per_node {
                Some(most) if most < node.cpus => format!("MaxCPUsPerNode={most} of the partition"),
                _ => "a node has too few CPUs".to_owned(),
            };
            (lack, self.cause(request, "cpu"))
        } else if memory > node.mem {
            let lack = "a node has too little memory".to_owned();
            (lack, self.cause(request, "mem"))
        } else {
            let most = self
                .partition
                .max_mem_per_node
                .filter(|most| memory > *most)?;
            let is_named = matches!(request.memory, Some(Memory::PerNode(_)));
            return is_named.then(|| format!("MaxMemPerNode={most} of the partition"));
        };
        Some(cause.map_or(lack.clone(), |cause| format!("{lack}, {cause}")))
    }

    fn takes_whole_nodes(&self, request: &JobRequest) -> bool {
        request.is_exclusive || self.partition.allocation == Allocation::Node
    }

    fn usable_cpus(&self, node: &Node) -> u64 {
        node.cpus
            .min(self.partition.max_cpus_per_node.unwrap_or(u64::MAX))
    }

    fn cpu_unit(&self, node: &Node) -> u64 {
        let unit = match self.partition.allocation {
            Allocation::Core => node.threads_per_core,
            Allocation::Socket => node.cpus / node.sockets.max(1),
            Allocation::Cpu | Allocation::Node => 1,
        };
        unit.max(1)
    }

    fn cpus_per_gpu(&self, request: &JobRequest) -> Option<u64> {
        request.gpus.as_ref()?;
        match request.cpus_per_gpu {
            None if request.takes_default_cpus => self.partition.cpus_per_gpu,
            own => own,
        }
    }

    /// Slurm raises the CPUs for the memory of a node even where memory per GPU then replaces it.
    fn cpus_for_memory(&self, node: &Node, request: &JobRequest) -> u64 {
        let partition = self.partition;
        let memory = match (request.memory, partition.def_mem_per_cpu) {
            (Some(Memory::PerNode(0)), _) => node.mem,
            (Some(Memory::PerNode(each)), _) => each,
            (None | Some(Memory::PerGpu(_)), None) => {
                partition.def_mem_per_node.unwrap_or(node.mem)
            }
            _ => 0,
        };
        (partition.max_mem_per_cpu).map_or(0, |each| memory.div_ceil(each))
    }

    fn cpus_named(&self, node: &Node, request: &JobRequest, gpus: u64) -> u64 {
        let for_gpus = self.cpus_per_gpu(request).unwrap_or(0).saturating_mul(gpus);
        let least = request.cpus_per_node.max(1);
        for_gpus.max(least).max(self.cpus_for_memory(node, request))
    }

    fn cpus_on(&self, node: &Node, request: &JobRequest, gpus: u64) -> u64 {
        if self.takes_whole_nodes(request) {
            return node.cpus;
        }
        let named = self.cpus_named(node, request, gpus);
        named
            .checked_next_multiple_of(self.cpu_unit(node))
            .unwrap_or(named)
    }

    fn memory(&self, request: &JobRequest) -> Memory {
        let partition = self.partition;
        let per_gpu = request.gpus.as_ref().and(partition.mem_per_gpu);
        (request.memory)
            .or(per_gpu.map(Memory::PerGpu))
            .unwrap_or(self.default_memory())
    }

    fn default_memory(&self) -> Memory {
        let per_node = Memory::PerNode(self.partition.def_mem_per_node.unwrap_or(0));
        self.partition
            .def_mem_per_cpu
            .map_or(per_node, Memory::PerCpu)
    }
}

/// Returns `None` where the job takes all the memory that its nodes have.
fn total_memory(memory: Memory, request: &JobRequest, nodes: u64, cpus: u64) -> Option<u64> {
    match memory {
        Memory::PerNode(0) => None,
        Memory::PerNode(each) => Some(each.saturating_mul(nodes)),
        Memory::PerCpu(each) => Some(each.saturating_mul(cpus)),
        Memory::PerGpu(each) => Some(each.saturating_mul(request.gpus.as_ref()?.1)),
    }
}

/// Each node gets one GPU, and the rest fill one node after another.
fn spread<'a>(picked: &[Slice<'a>], gpus: u64) -> Vec<Slice<'a>> {
    if gpus == 0 {
        return picked.to_vec();
    }
    let nodes: u64 = picked.iter().map(|slice| slice.count).sum();
    let mut rest = gpus.saturating_sub(nodes);
    let mut slices = Vec::new();
    for &Slice { node, count, gpus } in picked {
        let full = rest.checked_div(gpus - 1).unwrap_or(0).min(count);
        rest -= full * (gpus - 1);
        let part = if full < count { rest.min(gpus - 1) } else { 0 };
        rest -= part;
        let partly = part.min(1);
        for (count, gpus) in [(full, gpus), (partly, 1 + part), (count - full - partly, 1)] {
            slices.extend((count > 0).then_some(Slice { node, count, gpus }));
        }
    }
    slices
}
