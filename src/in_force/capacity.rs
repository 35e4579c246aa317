//! The most that one job can get in a partition, when nothing else runs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::bounds::Bound;
use crate::model::{Attribute, Node, Partition, Release, Shape, Tres};

pub struct JobCapacity {
    pub partition: String,
    pub gpus: Vec<Gpus>,
    /// Only where MaxMemPerCPU turns a cpu limit into one on memory.
    pub memory: Option<Ceiling>,
}

pub struct Gpus {
    pub tres: Tres,
    /// For a job that asks for the type, one CPU on each node, and little memory.
    pub most: Ceiling,
    /// For a job that asks only for the GPUs.
    pub by_default: Ceiling,
}

pub struct Ceiling {
    pub count: u64,
    pub set_by: String,
}

/// More GPUs on one node are a slip in its configuration, and would only cost time.
const MAX_PER_NODE: u64 = 1024;

impl JobCapacity {
    pub fn of(partition: &Partition, bounds: &[Bound], release: Option<Release>) -> Self {
        let types: BTreeSet<&Tres> = partition
            .nodes
            .iter()
            .flat_map(|node| node.gpus.keys())
            .collect();
        let gpus = types.into_iter().map(|tres| {
            let job = Job {
                partition,
                bounds,
                tres,
                takes_defaults: false,
                release,
            };
            Gpus {
                tres: tres.clone(),
                most: job.largest(),
                by_default: Job {
                    takes_defaults: true,
                    ..job
                }
                .largest(),
            }
        });
        Self {
            partition: partition.name.clone(),
            gpus: gpus.collect(),
            memory: memory(partition, bounds),
        }
    }
}

fn binds_whole_job(bound: &Bound) -> bool {
    bound.key.shape() == Shape::TresList
        && !matches!(
            bound.key.attribute,
            Attribute::MinTRES | Attribute::MaxTRESPerNode
        )
}

fn binds_each_node(bound: &Bound) -> bool {
    bound.key.attribute == Attribute::MaxTRESPerNode
}

fn stops_every_job(bound: &Bound) -> bool {
    bound.amount == 0
        && bound.key.tres().is_none()
        && !bound.key.attribute.name().contains("Accrue")
}

fn lowest<'a>(bounds: &'a [Bound<'a>], tres: &str) -> Option<&'a Bound<'a>> {
    let of_tres = bounds
        .iter()
        .filter(|bound| binds_whole_job(bound) && bound.key.item() == tres);
    of_tres.min_by_key(|bound| bound.amount)
}

fn memory(partition: &Partition, bounds: &[Bound]) -> Option<Ceiling> {
    let (each, cpus) = (partition.max_mem_per_cpu?, lowest(bounds, "cpu")?);
    let count = cpus.amount.checked_mul(each)?;
    let on_nodes = partition
        .nodes
        .iter()
        .map(|node| node.mem.min(node.cpus.saturating_mul(each)))
        .fold(0, u64::saturating_add);
    let binds_first =
        count < on_nodes && lowest(bounds, "mem").is_none_or(|mem| count < mem.amount);
    binds_first.then(|| Ceiling {
        count,
        set_by: format!("{}, at MaxMemPerCPU={each}", cpus.described()),
    })
}

/// A job for GPUs of one type.
struct Job<'a> {
    partition: &'a Partition,
    bounds: &'a [Bound<'a>],
    tres: &'a Tres,
    /// It leaves its CPUs and memory to the partition.
    takes_defaults: bool,
    release: Option<Release>,
}

/// What a job takes, and the settings that made its CPUs and memory so.
#[derive(Clone, Default)]
struct Share {
    gpus: u64,
    nodes: u64,
    cpus: u64,
    mem: u64,
    cpus_by: Option<String>,
    mem_by: Option<String>,
}

impl Share {
    /// Why it does not fit on the node.
    fn exceeds(&self, node: &Node) -> Option<String> {
        let (lack, setting) = if self.cpus > node.cpus {
            ("few CPUs", &self.cpus_by)
        } else if self.mem > node.mem {
            ("little memory", &self.mem_by)
        } else {
            return None;
        };
        Some(format!(
            "a node has too {lack}, at {}",
            setting.as_deref().unwrap_or("the least")
        ))
    }
}

impl Job<'_> {
    /// Adds one GPU after another, on as few nodes as can be, until something stops it.
    fn largest(&self) -> Ceiling {
        if let Some(bound) = self.bounds.iter().find(|bound| stops_every_job(bound)) {
            return Ceiling {
                count: 0,
                set_by: bound.described(),
            };
        }
        let mut nodes: Vec<(&Node, Ceiling)> = self
            .partition
            .nodes
            .iter()
            .filter_map(|node| Some((node, self.on_node(node)?)))
            .collect();
        nodes.sort_by_key(|(_, most)| Reverse(most.count));
        let mut full = Share::default();
        for (node, most) in nodes.iter().filter(|(_, most)| most.count > 0) {
            if let Some(most) = self.partition.max_nodes.filter(|most| full.nodes >= *most) {
                return Ceiling {
                    count: full.gpus,
                    set_by: format!("MaxNodes={most} of the partition"),
                };
            }
            let mut job = full.clone();
            for gpus in 1..=most.count {
                let mut share = self.share(node, gpus);
                // 24.11 and 26.05 give each node of a job the CPUs of its fullest one. 22.05 does not.
                if full.nodes > 0 && self.release.is_some_and(|release| release > Release(22, 5)) {
                    share.cpus = self.share(node, most.count).cpus;
                }
                job = Share {
                    gpus: full.gpus + gpus,
                    nodes: full.nodes + 1,
                    cpus: full.cpus.saturating_add(share.cpus),
                    mem: full.mem.saturating_add(share.mem),
                    ..share
                };
                if let Some(set_by) = self.stopped_by(&job, binds_whole_job) {
                    return Ceiling {
                        count: job.gpus - 1,
                        set_by,
                    };
                }
            }
            full = job;
        }
        let on_a_node = nodes
            .into_iter()
            .map(|(_, most)| most.set_by)
            .find(|set_by| !set_by.is_empty());
        let one_more = Share {
            gpus: full.gpus + 1,
            ..Share::default()
        };
        let set_by = on_a_node.or_else(|| self.stopped_by(&one_more, binds_whole_job));
        Ceiling {
            count: full.gpus,
            set_by: set_by.unwrap_or_else(|| "the nodes have no more".to_owned()),
        }
    }

    /// The most on one node. `set_by` is empty where that is all that it has.
    fn on_node(&self, node: &Node) -> Option<Ceiling> {
        let there = (*node.gpus.get(self.tres)?).min(MAX_PER_NODE);
        for gpus in 1..=there {
            let share = self.share(node, gpus);
            if let Some(set_by) = self
                .stopped_by(&share, binds_each_node)
                .or_else(|| share.exceeds(node))
            {
                return Some(Ceiling {
                    count: gpus - 1,
                    set_by,
                });
            }
        }
        Some(Ceiling {
            count: there,
            set_by: String::new(),
        })
    }

    /// What the job takes on one node.
    fn share(&self, node: &Node, gpus: u64) -> Share {
        let mut share = Share {
            gpus,
            nodes: 1,
            cpus: 1,
            mem: 1,
            ..Share::default()
        };
        if !self.takes_defaults {
            return share;
        }
        let partition = self.partition;
        if let Some(each) = partition.cpus_per_gpu {
            (share.cpus, share.cpus_by) = (
                gpus.saturating_mul(each),
                Some(format!("DefCpuPerGPU={each}")),
            );
        }
        let whole = partition.def_mem_per_node.unwrap_or(node.mem);
        let whole_by = partition
            .def_mem_per_node
            .map_or("a whole node's memory".to_owned(), |each| {
                format!("DefMemPerNode={each}")
            });
        // Slurm raises the CPUs for the memory of the node even where DefMemPerGPU then replaces it.
        if let (None, Some(each)) = (partition.def_mem_per_cpu, partition.max_mem_per_cpu)
            && whole.div_ceil(each) > share.cpus
        {
            (share.cpus, share.cpus_by) = (
                whole.div_ceil(each),
                Some(format!("MaxMemPerCPU={each} for {whole_by}")),
            );
        }
        let (mem, by) = match (partition.mem_per_gpu, partition.def_mem_per_cpu) {
            (Some(each), _) => (gpus.saturating_mul(each), format!("DefMemPerGPU={each}")),
            (_, Some(each)) => (
                share.cpus.saturating_mul(each),
                format!("DefMemPerCPU={each}"),
            ),
            _ => (whole, whole_by),
        };
        Share {
            mem,
            mem_by: Some(by),
            ..share
        }
    }

    fn stopped_by(&self, share: &Share, applies: impl Fn(&Bound) -> bool) -> Option<String> {
        self.bounds
            .iter()
            .filter(|bound| applies(bound))
            .find_map(|bound| {
                let (taken, by) = match bound.key.item() {
                    "cpu" => (share.cpus, share.cpus_by.as_ref()),
                    "mem" => (share.mem, share.mem_by.as_ref()),
                    "node" => (share.nodes, None),
                    key if key == Tres::GPU || key == self.tres.as_str() => (share.gpus, None),
                    _ => return None,
                };
                (taken > bound.amount).then(|| {
                    bound.described() + &by.map(|by| format!(", at {by}")).unwrap_or_default()
                })
            })
    }
}
