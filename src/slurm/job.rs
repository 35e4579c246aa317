//! Reads one job, or one array: what it asks for, or how it ended.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use serde_json::Value as Json;

use super::activity::{JOB_COLUMNS, read_job};
use super::client::Slurm;
use super::controller::item;
use crate::model::{Job, JobRequest, Memory, Tres, shown};

/// A job id such as `12`, the array task `12_3`, or the component `12+1`.
pub struct JobId(String);

impl JobId {
    /// The pending rest of an array, which squeue prints as `12_[4-9]`, stands for the array.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split_once("_[").map_or(text, |(array, _)| array);
        let (number, part) = text.split_once(['_', '+']).unwrap_or((text, "0"));
        let is_id = [number, part].iter().all(|digits| {
            digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.parse::<u32>().is_ok()
        });
        (is_id && number.bytes().any(|digit| digit != b'0')).then(|| Self(text.to_owned()))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Slurm {
    /// The job's lines in the queue, in any state. There are none if slurmctld does not know the job.
    pub fn job(&self, id: &JobId) -> Result<Vec<Job>> {
        let words = ["-a", "-h", "-t", "all", "-j", &id.0, "-O", JOB_COLUMNS];
        match self.ask_controller("squeue", &words) {
            Ok(text) => Ok(text.lines().filter_map(read_job).collect()),
            Err(error) if error.to_string().contains("Invalid job id") => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    /// squeue does not tell what a job's memory is for, nor on 26.05 whether the job is exclusive.
    pub fn request(&self, job: &Job) -> Result<JobRequest> {
        let text = self.ask_scontrol(&["show", "job", &job.number])?;
        // The number of an array lists all its tasks.
        let mut lines = text.lines();
        let own = lines.find(|line| item(line, ' ', "JobId") == Some(&job.number));
        let line = own.unwrap_or_default();
        let mut request = read_request(line, job);
        // 26.05 shows a partition's DefMemPerGPU in the place of the job's own memory.
        if matches!(request.memory, Some(Memory::PerNode(_))) && line.contains(" MinMemoryTRES=") {
            request.memory = self.memory_per_cpu(job).or(request.memory);
        }
        Ok(request)
    }

    /// What these jobs ask for, by their numbers. One call lists them all, however many they are.
    pub fn requests(&self, jobs: &[&Job]) -> Result<HashMap<String, JobRequest>> {
        if let [job] = jobs {
            return Ok([(job.number.clone(), self.request(job)?)].into());
        }
        let text = self.ask_controller("scontrol", &["-a", "-o", "show", "job"])?;
        let lines: HashMap<&str, &str> = text
            .lines()
            .filter_map(|line| Some((item(line, ' ', "JobId")?, line)))
            .collect();
        let request = |job: &&Job| {
            Some((
                job.number.clone(),
                read_request(lines.get(&*job.number)?, job),
            ))
        };
        Ok(jobs.iter().filter_map(request).collect())
    }

    fn memory_per_cpu(&self, job: &Job) -> Option<Memory> {
        let text = self.ask_controller("scontrol", &["--json", "show", "job", &job.number]);
        let document: Json = serde_json::from_str(&text.ok()?).ok()?;
        let memory = &document["jobs"][0]["memory_per_cpu"];
        (memory["set"] == true).then_some(Memory::PerCpu(memory["number"].as_u64()?))
    }

    /// The last state in the accounting database, for a job that slurmctld has forgotten.
    pub fn recorded_state(&self, id: &JobId) -> Result<Option<String>> {
        let text = self.ask_controller("sacct", &["-nPX", "-j", &id.0, "-o", "State"])?;
        let state = text.lines().last().and_then(|it| it.split(' ').next());
        Ok(state.map(str::to_owned))
    }
}

pub(super) fn read_request(line: &str, job: &Job) -> JobRequest {
    // The job's name comes before these keys, and may look like one.
    let line = line.split_once(" JobState=").map_or(line, |(_, rest)| rest);
    let get = |key: &str| item(line, ' ', key);
    let least = |key: &str| get(key).and_then(|range| range.split('-').next()?.parse().ok());
    let size = |key: &str| Some(shown::read_number(get(key)?)?.value);
    let mut others = job.tres.clone();
    others.retain(|tres, _| !tres.is_gpu() && !tres.is_built_in());
    let typed = job
        .tres
        .iter()
        .filter(|(tres, _)| tres.gpu_type().is_some());
    let mut gpus = job.tres.get_key_value(Tres::GPU);
    // Several GPU types are each charged, and may stand on any nodes.
    match Vec::from_iter(typed)[..] {
        [one] if gpus.is_none_or(|(_, all)| all == one.1) => gpus = Some(one),
        ref several => others.extend(several.iter().map(|(it, count)| ((*it).clone(), **count))),
    }
    // A value that a partition filled in has no `gres` before it, and another partition's value may differ.
    let per_gpu = |key: &str| {
        let own = get(key).filter(|value| value.starts_with("gres"))?;
        Some(shown::read_number(own.rsplit([':', '=']).next()?)?.value)
    };
    // The default per GPU is shown even where the job names its memory in another way.
    let default_per_gpu =
        get("MemPerTres").and_then(|it| it.rsplit(':').next()?.parse::<u64>().ok());
    let by_default =
        (default_per_gpu.zip(gpus)).map(|(each, (_, count))| each.saturating_mul(*count));
    let memory = match (
        per_gpu("MemPerTres"),
        size("MinMemoryCPU"),
        size("MinMemoryNode"),
    ) {
        (Some(each), ..) => Some(Memory::PerGpu(each)),
        _ if by_default == Some(job.amount("mem")) => None,
        (_, Some(each), _) => Some(Memory::PerCpu(each)),
        // All of a node is also the default of the partition that was tried last.
        (.., Some(0)) if by_default.is_some() || job.partitions.len() > 1 => None,
        (.., Some(each)) => Some(Memory::PerNode(each)),
        _ => Some(Memory::PerNode(
            job.amount("mem") / job.amount("node").max(1),
        )),
    };
    // scontrol shows the values for the partition that was tried last, whose MaxMemPerCPU may have added CPUs.
    let (cpus, nodes) = (job.amount("cpu"), job.amount("node").max(1));
    let shown_cpus = least("MinCPUsNode").unwrap_or(1);
    let is_raised = job.partitions.len() > 1 && shown_cpus > cpus.div_ceil(nodes);
    // Slurm fills in the default only once it has tried the job, which it does not do for a held one.
    let may_take_others = (job.partitions.len() > 1 || job.reason.starts_with("JobHeld"))
        && least("NumTasks") == Some(cpus)
        && !get("TresPerTask").is_some_and(|list| list.contains("cpu"));
    JobRequest {
        gpus: gpus.map(|(tres, count)| (tres.clone(), *count)),
        nodes: job.amount("node"),
        cpus,
        cpus_per_node: if is_raised { 1 } else { shown_cpus },
        cpus_per_gpu: per_gpu("CpusPerTres"),
        takes_default_cpus: get("CpusPerTres").is_some() || may_take_others,
        memory: match memory {
            Some(Memory::PerCpu(_)) if is_raised => {
                Some(Memory::PerNode(job.amount("mem") / nodes))
            }
            memory => memory,
        },
        is_exclusive: match get("Exclusive") {
            Some(kind) => matches!(kind, "NODE" | "TOPO"),
            None => get("OverSubscribe") == Some("NO"),
        },
        minutes: job.time_limit,
        others,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_a_number_with_at_most_one_part() {
        for (typed, id) in [("12", "12"), ("12_3", "12_3"), ("12_[4-9%2]", "12")] {
            assert_eq!(JobId::parse(typed).unwrap().to_string(), id);
        }
        for typed in ["", "0", "-1", "+1", "1,2", "12_", "12.0", "x", "4294967296"] {
            assert!(JobId::parse(typed).is_none(), "{typed}");
        }
    }

    #[test]
    fn a_jobs_name_is_not_read_as_its_request() {
        let line = "JobId=1 JobName=x MinMemoryCPU=9G JobState=PENDING MinMemoryNode=1G";
        let request = read_request(line, &Job::default());
        assert_eq!(request.memory, Some(Memory::PerNode(1024)));
    }
}
