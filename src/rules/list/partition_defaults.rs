//! A partition fills in CPUs and memory for each GPU, and raises CPUs to fit MaxMemPerCPU.

use crate::finding::{Code, Finding, Fix};
use crate::in_force::admission::relative::is_relative;
use crate::in_force::reachable_partitions;
use crate::model::Attribute::{GrpTRES, MaxTRES, MaxTRESPA, MaxTRESPU};
use crate::model::{Allocation, Key, Partition, Tres, binding};
use crate::rules::rule::{Check, Rule, Site, Subject};
use crate::text::counted;

pub const CODE: Code = Code::note(
    "partition-defaults",
    "Partition settings make a job reach a cpu or mem limit first",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

/// No fix offers more than this, since the parser would refuse it.
const MAX_RAISE: u64 = 1 << 50;

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let is_relevant = matches!(
        subject.key.attribute,
        GrpTRES | MaxTRES | MaxTRESPU | MaxTRESPA
    ) && (concerns(site, subject, "cpu") || concerns(site, subject, "mem"));
    // The other limits of a Relative QOS are percentages too.
    if !is_relevant || is_relative(subject.lineage[0], subject.key) {
        return None;
    }
    let partitions = reachable_partitions(site.state, site.controller_for(subject.id)?, subject.id);
    (partitions
        .iter()
        .find_map(|it| less_than_a_node(subject, it)))
    .or_else(|| {
        partitions
            .iter()
            .find_map(|it| too_little_per_gpu(site, subject, it))
    })
    .or_else(|| {
        partitions
            .iter()
            .find_map(|partition| too_few_cpus_for_memory(site, subject, partition))
    })
}

/// A GPU limit brings up the record's cpu and mem limits, but an audit meets those limits anyway.
fn concerns(site: &Site, subject: &Subject, tres: &str) -> bool {
    subject.key.item() == tres || subject.key.is_gpu() && !site.is_audit()
}

/// The record's limit on this TRES, in the subject's attribute.
fn limit_on(subject: &Subject, tres: &str) -> Option<u64> {
    let attribute = subject.key.attribute;
    let nearest = binding(subject.lineage.iter().copied(), attribute, tres).next()?;
    (!attribute.is_group() || nearest.source == subject.id).then(|| nearest.amount())
}

fn gpus_allowed(subject: &Subject) -> Option<u64> {
    let generic = limit_on(subject, Tres::GPU);
    if subject.key.is_gpu() {
        return Some(generic.unwrap_or(u64::MAX).min(subject.amount));
    }
    generic.or_else(|| {
        subject
            .own_of_attribute()
            .filter(|(key, _)| key.is_gpu())
            .map(|(_, amount)| amount)
            .max()
    })
}

fn raise(subject: &Subject, key: &Key, amount: u64) -> Option<Fix> {
    (amount < MAX_RAISE).then(|| Fix::set_limit(subject.id, key, amount))
}

/// A job that gets whole nodes is charged all that they have.
fn less_than_a_node(subject: &Subject, partition: &Partition) -> Option<Finding> {
    let tres = subject.key.tres()?;
    let on_nodes = partition.nodes.iter().map(|node| match tres.as_str() {
        "cpu" => node.cpus,
        _ => node.gpus_of(tres),
    });
    let most = on_nodes.max()?;
    if partition.allocation != Allocation::Node || !(1..most).contains(&subject.amount) {
        return None;
    }
    let why = format!(
        "partition {} gives whole nodes, so under {} no job starts on one with {tres}={most}",
        partition.name,
        subject.described()
    );
    Some(Finding::new(CODE, why))
}

fn too_little_per_gpu(site: &Site, subject: &Subject, partition: &Partition) -> Option<Finding> {
    let gpus = gpus_allowed(subject)?;
    let (tres, each, limit) = [
        ("cpu", partition.cpus_per_gpu),
        ("mem", partition.mem_per_gpu),
    ]
    .into_iter()
    .filter(|(tres, _)| concerns(site, subject, tres))
    .filter_map(|(tres, each)| Some((tres, each?, limit_on(subject, tres)?)))
    .min_by_key(|(_, each, limit)| limit / each)?;
    let fit = limit / each;
    // A group's CPUs and GPUs are what it has paid for. That needs no action as long as a job with the defaults starts.
    if fit >= gpus || fit > 0 && site.is_audit() && subject.key.attribute.is_group() {
        return None;
    }
    let key = Key::of_tres(subject.key.attribute, tres);
    let per_gpu = match tres {
        "cpu" => counted(each as usize, "CPU"),
        _ => format!("{} of memory", key.display_number(each)),
    };
    let why = format!(
        "{per_gpu} per GPU by default in partition {}, so {tres}={} on {} allows {}, not {gpus}",
        partition.name,
        key.display_number(limit),
        subject.id.brief(),
        counted(fit as usize, "GPU")
    );
    let help = "a job can ask for less with --cpus-per-gpu and --mem-per-gpu";
    Some(Finding::new(CODE, why).help(help).on(&key).fix(raise(
        subject,
        &key,
        each.saturating_mul(gpus),
    )))
}

fn too_few_cpus_for_memory(
    site: &Site,
    subject: &Subject,
    partition: &Partition,
) -> Option<Finding> {
    let each = partition.max_mem_per_cpu?;
    let (cpus, mem) = (limit_on(subject, "cpu")?, limit_on(subject, "mem")?);
    let fits = cpus.checked_mul(each)?;
    // An audit says this only once, for the memory limit.
    let tres = subject.key.item();
    if fits >= mem || !(tres == "mem" || tres == "cpu" && !site.is_audit()) {
        return None;
    }
    let [cpu_key, mem_key] = ["cpu", "mem"].map(|tres| Key::of_tres(subject.key.attribute, tres));
    let why = format!(
        "MaxMemPerCPU={each} in partition {} adds CPUs for memory, so cpu={cpus} on {} allows {}, not {}",
        partition.name,
        subject.id.brief(),
        mem_key.display_number(fits),
        mem_key.display_number(mem)
    );
    Some(
        Finding::new(CODE, why)
            .on(mem_key)
            .fix(raise(subject, &cpu_key, mem.div_ceil(each))),
    )
}

#[cfg(test)]
mod tests {

    use crate::model::Name;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn cpus_for_each_gpu_can_bind_first() {
        let rule =
            rule().with_controller(|controller| controller.partitions[0].cpus_per_gpu = Some(12));
        rule.says(
            "modify user ada set MaxTRES=cpu=41",
            &["allows 3 GPUs, not 8", "set MaxTRES=cpu=96"],
        );
        rule.is_silent("modify user ada set MaxTRES=cpu=96");
    }

    #[test]
    fn the_tighter_of_cpus_and_memory_is_named() {
        rule()
            .with_controller(|controller| {
                controller.partitions[0].cpus_per_gpu = Some(8);
                controller.partitions[0].mem_per_gpu = Some(102_400);
            })
            .says(
                "modify user ada set MaxTRES=gres/gpu=6",
                &["100G of memory per GPU", "allows 2 GPUs, not 6"],
            );
    }

    #[test]
    fn memory_needs_its_cpus() {
        let rule = rule()
            .with_controller(|controller| controller.partitions[0].max_mem_per_cpu = Some(1024));
        rule.says(
            "modify user ada set MaxTRES=mem=41G",
            &["allows 40G, not 41G", "set MaxTRES=cpu=41"],
        );
        rule.is_silent("modify user ada set MaxTRES=mem=40G");
    }

    #[test]
    fn a_partition_that_the_account_cannot_use_does_not_count() {
        rule()
            .with_controller(|controller| {
                controller.partitions[0].cpus_per_gpu = Some(12);
                controller.partitions[0].deny_accounts = Name::list("science");
            })
            .is_silent("modify user ada set MaxTRES=cpu=41");
    }

    #[test]
    fn whole_nodes_count_whole() {
        let rule =
            rule().with_controller(|it| it.partitions[1].allocation = super::Allocation::Node);
        rule.says(
            "modify user ada set MaxTRES=gres/gpu=2",
            &["short gives whole nodes"],
        );
        rule.is_silent("modify user ada set MaxTRES=gres/gpu=4");
    }
}
