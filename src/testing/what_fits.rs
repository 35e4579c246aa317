//! The most that one job can get, on two nodes with 64 CPUs and four a100 each.

use super::{Advised, id};
use crate::finding::Code;
use crate::in_force::{JobCapacity, JobSetting, Policy};
use crate::model::{Allocation, Controller, Name, Partition, Release, Tres, shown};

/// The association of cy in chem, which is under science's 12 GPUs.
const CY: &str = "alpha/chem/cy";

fn site(edit: impl FnOnce(&mut Partition)) -> Advised {
    Advised::by(Code::NOT_CHECKED).with_controller(|controller| {
        let partition = &mut controller.partitions[0];
        partition.nodes.push(partition.nodes[0].clone());
        partition.nodes[1].name = "a2".to_owned();
        partition.def_mem_per_cpu = Some(1000);
        edit(partition);
    })
}

fn plain() -> Advised {
    site(|_| ())
}

/// Returns the most GPUs for a lean job, that job's longest time limit, and the most GPUs for a job with the defaults.
fn fits(site: &Advised) -> [String; 3] {
    let setting = JobSetting {
        state: &site.site.0,
        live: &site.live,
        id: &id(CY),
        qos: Name::new("normal"),
    };
    let partition = &setting.controller().unwrap().partitions[0];
    let capacity = JobCapacity::of(Policy::new(&setting, partition).unwrap());
    let gpus = &capacity.gpus[0];
    [
        Some(&gpus.most),
        gpus.longest.as_ref(),
        Some(&gpus.by_default),
    ]
    .map(|it| {
        it.map(|it| format!("{}: {}", it.count, it.set_by))
            .unwrap_or_default()
    })
}

fn most(site: Advised) -> String {
    fits(&site)[0].clone()
}

#[test]
fn whole_nodes_are_charged_whole() {
    let whole = || site(|it| it.allocation = Allocation::Node);
    assert_eq!(
        most(whole().with(CY, "MaxTRES=gres/gpu=2")),
        "0: MaxTRES=gres/gpu=2 on user cy, since it gets whole nodes"
    );
    assert!(most(whole().with(CY, "MaxTRES=gres/gpu=7")).starts_with("4: "));
}

#[test]
fn a_qos_flag_lifts_the_partitions_max_nodes() {
    let one_node = || site(|it| it.max_nodes = Some(1));
    assert_eq!(most(one_node()), "4: MaxNodes=1 of the partition");
    assert_eq!(
        most(one_node().with("qos/normal", "Flags=PartitionMaxNodes")),
        "8: the nodes have no more"
    );
}

#[test]
fn a_job_is_charged_a_whole_core() {
    let threads = site(|it| {
        it.allocation = Allocation::Core;
        it.nodes
            .iter_mut()
            .for_each(|node| node.threads_per_core = 2);
    });
    assert_eq!(
        most(threads.with(CY, "MaxTRES=cpu=1")),
        "0: MaxTRES=cpu=1 on user cy, at 2 CPUs at a time"
    );
}

#[test]
fn default_cpus_must_fit_max_cpus_per_node() {
    let site = site(|it| (it.max_cpus_per_node, it.cpus_per_gpu) = (Some(12), Some(12)));
    assert_eq!(
        fits(&site)[2],
        "2: MaxCPUsPerNode=12 of the partition, at DefCpuPerGPU=12"
    );
}

#[test]
fn from_24_11_each_node_gets_the_default_cpus_of_the_fullest() {
    for (release, count) in [(Release(23, 2, 0), "6: "), (Release(24, 11, 0), "4: ")] {
        let site = site(|it| it.cpus_per_gpu = Some(12)).with(CY, "MaxTRES=cpu=72");
        let site = site.with_controller(|it: &mut Controller| it.release = Some(release));
        assert!(fits(&site)[2].starts_with(count), "{:?}", fits(&site));
    }
}

#[test]
fn a_floor_above_a_ceiling_or_a_closed_partition_lets_no_job_in() {
    let floor = plain()
        .with("qos/normal", "MinTRES=cpu=32")
        .with(CY, "MaxTRES=cpu=16");
    assert_eq!(most(floor), "0: MaxTRES=cpu=16 on user cy");
    let closed = site(|it| it.closed_as = Some("INACTIVE".to_owned()));
    assert_eq!(most(closed), "0: the partition is INACTIVE");
}

#[test]
fn limit_factor_scales_all_but_the_limit_per_node() {
    let doubled = || plain().with("qos/normal", "LimitFactor=2");
    assert!(most(doubled().with(CY, "MaxTRES=gres/gpu=3")).starts_with("6: "));
    assert!(
        most(doubled().with(CY, "MaxTRESPerNode=gres/gpu=2 MaxTRES=node=1")).starts_with("5: ")
    );
}

#[test]
fn a_qos_total_lifts_that_of_the_faculty() {
    let faculty = || plain().with("alpha/science", "GrpTRES=gres/gpu=6");
    assert_eq!(most(faculty()), "6: GrpTRES=gres/gpu=6 on account science");
    assert_eq!(
        most(faculty().with("qos/normal", "GrpTRES=gres/gpu=7")),
        "7: GrpTRES=gres/gpu=7 on QOS normal"
    );
}

#[test]
fn a_relative_qos_holds_percentages() {
    let half = site(|it| it.tres = shown::read_amounts("gres/gpu=8"));
    assert_eq!(
        most(half.with("qos/normal", "Flags=Relative MaxTRES=gres/gpu=25")),
        "4: MaxTRES=gres/gpu=4 on QOS normal"
    );
}

#[test]
fn billing_and_minutes_count() {
    let billed =
        site(|it| it.billing_weights = vec![(Tres::new("cpu"), 1.0), (Tres::new("gres/gpu"), 8.0)]);
    assert_eq!(
        most(billed.with(CY, "MaxTRES=billing=30")),
        "3: MaxTRES=billing=30 on user cy"
    );
    let [_, longest, by_default] = fits(&plain().with(CY, "MaxTRESMins=gres/gpu=800"));
    assert_eq!(longest, "100: MaxTRESMins=gres/gpu=800 on user cy");
    assert_eq!(
        by_default,
        "0: MaxTRESMins=gres/gpu=800 on user cy, without --time"
    );
}

#[test]
fn max_nodes_stays_for_a_job_that_names_no_nodes() {
    let freed = site(|it| it.max_nodes = Some(1)).with("qos/normal", "Flags=PartitionMaxNodes");
    assert_eq!(fits(&freed)[2], "4: MaxNodes=1 of the partition");
}

#[test]
fn whole_nodes_do_not_fit_under_max_cpus_per_node() {
    let site = site(|it| (it.allocation, it.max_cpus_per_node) = (Allocation::Node, Some(12)));
    assert_eq!(
        most(site),
        "0: MaxCPUsPerNode=12 of the partition, since it gets whole nodes"
    );
}

#[test]
fn a_job_without_a_time_limit_counts_as_endless_even_under_max_time() {
    let site = site(|it| it.max_time = Some(120)).with(CY, "MaxTRESMins=cpu=5000");
    assert_eq!(
        fits(&site)[2],
        "0: MaxTRESMins=cpu=5000 on user cy, without --time"
    );
}

#[test]
fn usage_factor_safe_takes_a_job_past_the_max_wall_that_it_is_given() {
    let site = plain().with(
        "qos/normal",
        "MaxWall=00:45:00 UsageFactor=2 Flags=UsageFactorSafe",
    );
    let [_, longest, by_default] = fits(&site);
    assert!(
        longest.starts_with("22: ") && by_default.starts_with("0: MaxWall"),
        "{by_default}"
    );
}

#[test]
fn the_limit_factor_of_the_second_qos_adds_no_nodes() {
    let behind =
        |qos: &str| site(|it| it.qos = Some(Name::new(qos))).with("qos/normal", "LimitFactor=2");
    let one_node = |qos| most(behind(qos).with("qos/empty", "").with(CY, "MaxTRES=node=1"));
    assert_eq!(one_node("empty"), "4: MaxTRES=node=1 on user cy");
    assert!(one_node("normal").starts_with("8: "));
}

#[test]
fn deny_on_limit_counts_default_memory_as_each_release_does() {
    for (release, count) in [(Release(24, 11, 0), "0: "), (Release(25, 5, 0), "2: ")] {
        let site = site(|it| (it.def_mem_per_cpu, it.mem_per_gpu) = (None, Some(1000)));
        let site = site.with("qos/normal", "Flags=DenyOnLimit MaxTRES=mem=2000");
        let site = site.with_controller(|it: &mut Controller| it.release = Some(release));
        assert!(fits(&site)[2].starts_with(count), "{:?}", fits(&site));
    }
}
