//! A partition fills in CPUs and memory for each GPU, and raises CPUs to fit MaxMemPerCPU.

use super::site::{Site, Subject, reachable, setting};
use crate::finding::{Code, Finding};
use crate::model::{Field, Limit, Partition, Tres};
use crate::text::counted;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject { id, limit, .. } = *subject;
    let (field, key) = (limit.field, limit.key());
    let is_relevant = matches!(
        field,
        Field::GrpTRES | Field::MaxTRES | Field::MaxTRESPU | Field::MaxTRESPA
    ) && (limit.is_gpu() || matches!(key, "cpu" | "mem"));
    let controller = site.local(id).filter(|_| is_relevant)?;
    let in_force = |key: &str| {
        subject
            .caps_in(field, key)
            .next()
            .filter(|cap| !field.is_group() || cap.holder == id)
            .map(|cap| cap.value)
    };
    let typed = || {
        subject
            .lineage
            .first()?
            .1
            .own
            .iter()
            .filter(|(own, _)| own.field == field && own.is_gpu())
            .map(|(_, value)| *value)
            .max()
    };
    let gpus = if limit.is_gpu() {
        Some(in_force(Tres::GPU).unwrap_or(u64::MAX).min(subject.value))
    } else {
        in_force(Tres::GPU).or_else(typed)
    };
    // An audit meets each record's cpu and mem values anyway.
    let concerns = |other: &str| key == other || limit.is_gpu() && site.plan.is_some();
    let raise = |key: &str, value: Option<u64>| {
        value
            .filter(|value| *value < 1 << 50)
            .map(|value| setting(id, &Limit::keyed(field, key), Some(value)))
    };

    let per_gpu = |partition: &Partition| {
        let defaults = [
            ("cpu", partition.cpus_per_gpu),
            ("mem", partition.mem_per_gpu),
        ]
        .into_iter()
        .filter(|(key, _)| concerns(key));
        let (fit, key, each, most) = defaults
            .filter_map(|(key, each)| Some((in_force(key)? / each?, key, each?, in_force(key)?)))
            .min()?;
        let (gpus, other) = (gpus.filter(|gpus| fit < *gpus)?, Limit::keyed(field, key));
        let amount = if key == "cpu" {
            counted(each as usize, "CPU")
        } else {
            format!("{} of memory", other.display(each))
        };
        let why = format!(
            "{amount} per GPU by default in partition {}, so {key}={} on {} allows {}, not {gpus}",
            partition.name,
            other.display(most),
            id.brief(),
            counted(fit as usize, "GPU")
        );
        let finding = Finding::new(Code::PartitionDefaults, why)
            .help("a job can ask for less with --cpus-per-gpu and --mem-per-gpu");
        Some(Finding {
            fix: raise(key, each.checked_mul(gpus)),
            ..finding
        })
    };
    let per_cpu = |partition: &Partition| {
        let (each, cpus, mem) = (
            partition.max_mem_per_cpu?,
            in_force("cpu")?,
            in_force("mem")?,
        );
        let fits = cpus
            .checked_mul(each)
            .filter(|fits| *fits < mem && (key == "mem" || key == "cpu" && site.plan.is_some()))?;
        let memory = Limit::keyed(field, "mem");
        let why = format!(
            "MaxMemPerCPU={each} in partition {} adds CPUs for memory, so cpu={cpus} on {} allows {}, not {}",
            partition.name,
            id.brief(),
            memory.display(fits),
            memory.display(mem)
        );
        Some(Finding {
            fix: raise("cpu", Some(mem.div_ceil(each))),
            ..Finding::new(Code::PartitionDefaults, why)
        })
    };
    if !concerns("cpu") && !concerns("mem") {
        return None;
    }
    let partitions = reachable(site.state, controller, id);
    partitions
        .iter()
        .find_map(|partition| per_gpu(partition))
        .or_else(|| partitions.iter().find_map(|partition| per_cpu(partition)))
}
