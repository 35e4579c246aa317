//! The most that one job can get in a partition, when nothing else runs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::Bound;
use crate::model::{Field, Measure, Node, Partition, Release, Tres};

pub struct Room {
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

impl Room {
    pub fn of(partition: &Partition, bounds: &[Bound], release: Option<Release>) -> Self {
        let types: BTreeSet<&Tres> = partition
            .nodes
            .iter()
            .flat_map(|node| node.gpus.keys())
            .collect();
        let gpus = |tres: &Tres| {
            let job = |defaults: bool| {
                Job {
                    partition,
                    bounds,
                    tres,
                    defaults,
                    release,
                }
                .largest()
            };
            Gpus {
                tres: tres.clone(),
                most: job(false),
                by_default: job(true),
            }
        };
        Self {
            partition: partition.name.clone(),
            gpus: types.into_iter().map(gpus).collect(),
            memory: memory(partition, bounds),
        }
    }
}

fn binds_whole_job(bound: &Bound) -> bool {
    bound.limit.field.measure() == Measure::Tres
        && !matches!(bound.limit.field, Field::MinTRES | Field::MaxTRESPerNode)
}

fn memory(partition: &Partition, bounds: &[Bound]) -> Option<Ceiling> {
    let lowest = |key: &str| {
        bounds
            .iter()
            .filter(|bound| binds_whole_job(bound) && bound.limit.key() == key)
            .min_by_key(|bound| bound.value)
    };
    let (each, cpus) = (partition.max_mem_per_cpu?, lowest("cpu")?);
    let count = cpus.value.checked_mul(each)?;
    let on_nodes = partition.nodes.iter().fold(0, |sum: u64, node| {
        sum.saturating_add(node.mem.min(node.cpus.saturating_mul(each)))
    });
    (count < on_nodes && lowest("mem").is_none_or(|mem| count < mem.value)).then(|| Ceiling {
        count,
        set_by: format!("{}, at MaxMemPerCPU={each}", cpus.described()),
    })
}

/// A job for GPUs of one type.
struct Job<'a> {
    partition: &'a Partition,
    bounds: &'a [Bound<'a>],
    tres: &'a Tres,
    defaults: bool,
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

impl Job<'_> {
    /// Adds one GPU after another, on as few nodes as can be, until something stops it.
    fn largest(&self) -> Ceiling {
        let no_jobs = |bound: &&Bound| {
            bound.value == 0
                && bound.limit.tres.is_none()
                && !bound.limit.field.name().contains("Accrue")
        };
        if let Some(bound) = self.bounds.iter().find(no_jobs) {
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
        let one_more = || {
            self.stopped_by(
                &Share {
                    gpus: full.gpus + 1,
                    ..Share::default()
                },
                binds_whole_job,
            )
        };
        Ceiling {
            count: full.gpus,
            set_by: on_a_node
                .or_else(one_more)
                .unwrap_or_else(|| "the nodes have no more".to_owned()),
        }
    }

    /// The most on one node. `set_by` is empty where that is all that it has.
    fn on_node(&self, node: &Node) -> Option<Ceiling> {
        let there = (*node.gpus.get(self.tres)?).min(MAX_PER_NODE);
        let stop = (1..=there).find_map(|gpus| {
            let share = self.share(node, gpus);
            let lacks = |what: &str, by: &Option<String>| {
                format!(
                    "a node has too {what}, at {}",
                    by.as_deref().unwrap_or("the least")
                )
            };
            let too_small = (share.cpus > node.cpus)
                .then(|| lacks("few CPUs", &share.cpus_by))
                .or_else(|| (share.mem > node.mem).then(|| lacks("little memory", &share.mem_by)));
            Some(Ceiling {
                count: gpus - 1,
                set_by: self
                    .stopped_by(&share, |bound| bound.limit.field == Field::MaxTRESPerNode)
                    .or(too_small)?,
            })
        });
        Some(stop.unwrap_or(Ceiling {
            count: there,
            set_by: String::new(),
        }))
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
        if !self.defaults {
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
                let (taken, by) = match bound.limit.key() {
                    "cpu" => (share.cpus, share.cpus_by.as_ref()),
                    "mem" => (share.mem, share.mem_by.as_ref()),
                    "node" => (share.nodes, None),
                    key if key == Tres::GPU || key == self.tres.as_str() => (share.gpus, None),
                    _ => return None,
                };
                (taken > bound.value).then(|| {
                    bound.described() + &by.map(|by| format!(", at {by}")).unwrap_or_default()
                })
            })
    }
}
