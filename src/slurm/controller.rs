//! Reads how slurmctld is set up: configuration, partitions and nodes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};

use super::client::Slurm;
use super::join::join;
use super::show_config::ShownConfig;
use crate::model::{Allocation, Amounts, Controller, Name, Node, Partition, Release, Tres, shown};
use crate::process::first_paragraph;

const PATIENCE_FOR_PINGS: Duration = Duration::from_millis(100);

const NODES: [&str; 5] = ["-a", "-h", "-N", "-o", "%R|%N|%c|%X|%Z|%m|%G"];

impl Slurm {
    pub fn controller(&self, with_nodes: bool) -> Result<Controller> {
        let nodes = || with_nodes.then(|| self.ask_controller("sinfo", &NODES));
        let (answers, nodes) = join(|| self.in_session().partitions_and_config(), nodes);
        let (partitions, config) = answers?;
        let nodes = nodes.transpose()?.unwrap_or_default();
        read_controller(&config, &partitions, &nodes)
            .context("scontrol show config names no cluster")
    }

    fn partitions_and_config(&self) -> Result<(String, String)> {
        Ok((
            self.ask_scontrol(&["show", "partition"])?,
            self.config_without_pings()?,
        ))
    }

    /// After its config, scontrol pings every SlurmctldHost, and a backup that does not answer costs
    /// seconds. So the scontrol of the session gets only a short time.
    fn config_without_pings(&self) -> Result<String> {
        const WORDS: [&str; 2] = ["show", "config"];
        if let Some(Ok(config)) = self.ask_scontrol_in_session(&WORDS, PATIENCE_FOR_PINGS) {
            return Ok(config);
        }
        let command = self.companion("scontrol", &WORDS)?;
        match first_paragraph("scontrol", command, self.controller_timeout).context("scontrol")? {
            Some(config) => Ok(config),
            // A second run gives scontrol's own words for a failure.
            None => self.ask_controller("scontrol", &WORDS),
        }
    }

    /// Adds the nodes to a controller that was read without them.
    pub fn add_nodes(&self, controller: &mut Controller) -> Result<()> {
        read_nodes(controller, &self.ask_controller("sinfo", &NODES)?);
        Ok(())
    }

    /// The GPUs that jobs have now, as the nodes tell it. That includes types that are not tracked.
    pub fn allocated_gpus(&self) -> Result<Amounts> {
        let words = ["-a", "-h", "-N", "-O", "NodeList:0|,GresUsed:0"];
        let text = self.ask_controller("sinfo", &words)?;
        let nodes: HashMap<&str, &str> = text.lines().filter_map(|it| it.split_once('|')).collect();
        let mut allocated = Amounts::new();
        for (tres, count) in nodes.into_values().flat_map(read_gres) {
            let all = tres.is_gpu().then(|| Tres::new(Tres::GPU));
            for tres in all.into_iter().chain(tres.gpu_type().map(|_| tres.clone())) {
                let sum = allocated.entry(tres).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        Ok(allocated)
    }
}

pub(super) fn item<'a>(text: &'a str, separator: char, key: &str) -> Option<&'a str> {
    text.split(separator)
        .find_map(|item| item.strip_prefix(key)?.strip_prefix('='))
}

pub(super) fn read_controller(config: &str, partitions: &str, nodes: &str) -> Option<Controller> {
    let config = ShownConfig(config);
    let mut controller = Controller {
        cluster: Name::new(config.get("ClusterName")?),
        release: config.get("SLURM_VERSION").and_then(Release::parse),
        enforce: config.names("AccountingStorageEnforce"),
        submit_plugins: config.names("JobSubmitPlugins"),
        has_basic_priority: config.get("PriorityType") == Some("priority/basic"),
        priority_flags: config.names("PriorityFlags"),
        private_data: config.names("PrivateData"),
        gres_types: config.names("GresTypes"),
        enforces_partition_limits: config.get("EnforcePartLimits").is_some_and(|it| it != "NO"),
        half_life: config
            .get("PriorityDecayHalfLife")
            .and_then(shown::read_minutes)
            .filter(|it| *it > 0),
        reset_period: config
            .get("PriorityUsageResetPeriod")
            .filter(|it| *it != "NONE")
            .map(Name::new),
        partitions: partitions
            .lines()
            .filter_map(|line| PartitionLine { line, config }.read())
            .collect(),
    };
    read_nodes(&mut controller, nodes);
    Some(controller)
}

/// One line of `scontrol -o show partition`, and the cluster's settings behind it.
struct PartitionLine<'a> {
    line: &'a str,
    config: ShownConfig<'a>,
}

impl PartitionLine<'_> {
    fn read(&self) -> Option<Partition> {
        let weights = self.get("TRESBillingWeights").unwrap_or_default();
        Some(Partition {
            name: item(self.line, ' ', "PartitionName")?.to_owned(),
            is_default: self.get("Default") == Some("YES"),
            closed_as: (self.get("State").filter(|state| *state != "UP")).map(str::to_owned),
            qos: self.get("QoS").map(Name::new),
            allow_accounts: self.names("AllowAccounts"),
            deny_accounts: self.names("DenyAccounts"),
            allow_qos: self.names("AllowQos"),
            deny_qos: self.names("DenyQos"),
            cpus_per_gpu: self.job_default("DefCpuPerGPU"),
            mem_per_gpu: self.job_default("DefMemPerGPU"),
            def_mem_per_cpu: self.memory("DefMemPerCPU", "DefMemPerNode"),
            def_mem_per_node: self.memory("DefMemPerNode", "DefMemPerCPU"),
            max_mem_per_cpu: self.memory("MaxMemPerCPU", "MaxMemPerNode"),
            max_mem_per_node: self.memory("MaxMemPerNode", "MaxMemPerCPU"),
            max_cpus_per_node: self.number("MaxCPUsPerNode"),
            min_nodes: self.number("MinNodes").unwrap_or(0),
            max_nodes: self.number("MaxNodes"),
            default_time: self.get("DefaultTime").and_then(shown::read_minutes),
            max_time: self.get("MaxTime").and_then(shown::read_minutes),
            allocation: self.allocation(),
            billing_weights: weights.split(',').filter_map(read_weight).collect(),
            tres: shown::read_amounts(self.get("TRES").unwrap_or_default()),
            nodes: Vec::new(),
        })
    }

    fn get(&self, key: &str) -> Option<&str> {
        item(self.line, ' ', key)
            .filter(|value| !matches!(*value, "ALL" | "N/A" | "(null)" | "NONE" | "UNLIMITED"))
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    fn names(&self, key: &str) -> Vec<Name> {
        self.get(key).map(Name::list).unwrap_or_default()
    }

    fn job_default(&self, key: &str) -> Option<u64> {
        [self.get("JobDefaults"), self.config.get("JobDefaults")]
            .into_iter()
            .find_map(|defaults| item(defaults?, ',', key)?.parse().ok())
            .filter(|amount| *amount > 0)
    }

    /// The cluster's value applies unless the partition has its own, per CPU or per node.
    fn memory(&self, key: &str, rival: &str) -> Option<u64> {
        let value = match (self.get(key), self.get(rival)) {
            (None, None) => self.config.get(key),
            (own, _) => own,
        };
        value?.parse().ok().filter(|megabytes| *megabytes > 0)
    }

    fn allocation(&self) -> Allocation {
        // 26.05 shows OverSubscribe=EXCLUSIVE as Exclusive=NODE.
        if self.get("OverSubscribe") == Some("EXCLUSIVE")
            || matches!(self.get("Exclusive"), Some("NODE" | "TOPO"))
            || self.get("ExclusiveTopo") == Some("YES")
            || self.config.get("SelectType") == Some("select/linear")
        {
            return Allocation::Node;
        }
        let key = "SelectTypeParameters";
        let parameters = self.get(key).or(self.config.get(key)).unwrap_or_default();
        let unit = parameters.split(',').find_map(|word| match word {
            "CR_CORE" | "CR_CORE_MEMORY" => Some(Allocation::Core),
            "CR_SOCKET" | "CR_SOCKET_MEMORY" => Some(Allocation::Socket),
            _ => None,
        });
        unit.unwrap_or_default()
    }
}

/// `Mem=0.25G` is a quarter for each gigabyte.
fn read_weight(item: &str) -> Option<(Tres, f64)> {
    let (tres, weight) = item.split_once('=')?;
    let number = weight.trim_end_matches(char::is_alphabetic);
    let unit = weight[number.len()..].to_ascii_uppercase();
    let power = ["K", "M", "G", "T", "P"].iter().position(|it| *it == unit);
    let megabytes = power.map_or(1.0, |power| 1024f64.powi(power as i32 - 1));
    Some((Tres::new(tres), number.parse::<f64>().ok()? / megabytes))
}

fn read_nodes(controller: &mut Controller, text: &str) {
    for (name, line) in text.lines().filter_map(|line| line.split_once('|')) {
        let mut partitions = controller.partitions.iter_mut();
        if let Some(partition) = partitions.find(|partition| partition.name == name) {
            partition.nodes.extend(read_node(line));
        }
    }
}

/// Reads a line such as `a1|64|2|1|512000|gpu:a100:4(S:0,1),mps:400`.
fn read_node(line: &str) -> Option<Node> {
    let mut cells = line.split('|');
    let mut node = Node {
        name: cells.next()?.to_owned(),
        cpus: cells.next()?.parse().ok()?,
        sockets: cells.next()?.parse().ok()?,
        threads_per_core: cells.next()?.parse().ok()?,
        mem: cells.next()?.parse().ok()?,
        ..Node::default()
    };
    for (tres, count) in read_gres(cells.next()?) {
        let shared = Tres::SHARED_GPU.map(Tres::new).into_iter();
        node.shared.extend(shared.filter(|it| it.covers(&tres)));
        if tres.is_gpu() {
            let total = node.gpus.entry(tres).or_default();
            *total = total.saturating_add(count);
        }
    }
    Some(node)
}

fn read_gres(list: &str) -> impl Iterator<Item = (Tres, u64)> {
    list.split(',').filter_map(|gres| {
        let gres = gres.replace(":(null)", "").replace(":no_consume", "");
        let (name, count) = gres.split('(').next()?.rsplit_once(':')?;
        Some((
            Tres::new(&format!("gres/{name}")),
            count.parse().unwrap_or(0),
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partition(line: &str) -> Partition {
        let config = "ClusterName = a\nSelectTypeParameters = CR_CORE_MEMORY,CR_LLN";
        let nodes = "p|a1|64|2|2|512|gpu:a100:4(S:0,1),shard:a100:8(S:0)\nq|b1|1|1|1|1|(null)";
        let line = format!("PartitionName=p {line}");
        let mut controller = read_controller(config, &line, nodes).unwrap();
        controller.partitions.remove(0)
    }

    #[test]
    fn whole_nodes_have_two_spellings() {
        for (line, allocation) in [
            ("OverSubscribe=EXCLUSIVE", Allocation::Node),
            ("Exclusive=NODE OverSubscribe=NO", Allocation::Node),
            ("Exclusive=USER SelectTypeParameters=NONE", Allocation::Core),
            ("SelectTypeParameters=CR_SOCKET", Allocation::Socket),
        ] {
            assert_eq!(partition(line).allocation, allocation, "{line}");
        }
    }

    #[test]
    fn weights_are_for_each_megabyte() {
        assert_eq!(
            partition("TRESBillingWeights=CPU=1.5,Mem=0.5G,GRES/gpu=2").billing_weights,
            [("cpu", 1.5), ("mem", 0.5 / 1024.0), ("gres/gpu", 2.0)]
                .map(|(tres, weight)| (Tres::new(tres), weight))
        );
    }

    #[test]
    fn a_node_has_gpus_and_shards() {
        let nodes = partition("").nodes;
        assert_eq!(nodes.len(), 1);
        assert_eq!(nodes[0].gpus_of(&Tres::new(Tres::GPU)), 4);
        assert_eq!(nodes[0].shared, [Tres::new("gres/shard")]);
    }
}
