use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Address, Document, Record};
use super::temporary::Temporary;
use crate::finding::Finding;
use crate::in_force::{self, Force, Origin, Scale};
use crate::model;
use crate::temporary::Ends;

#[derive(Serialize)]
pub struct Body<'a> {
    views: Vec<View<'a>>,
    temporary: Vec<Temporary>,
}

#[derive(Serialize)]
struct View<'a> {
    record: Record,
    qos: Option<&'a str>,
    limits: Vec<Bound<'a>>,
    partitions: Vec<Partition<'a>>,
    pending: Vec<Job<'a>>,
}

#[derive(Serialize)]
pub(super) struct Bound<'a> {
    /// The address names the record that holds the value.
    #[serde(flatten)]
    address: Address,
    value: u64,
    origin: &'static str,
    partition: Option<&'a str>,
    used: Option<u64>,
    limit_factor: Option<f64>,
    percent: Option<u64>,
    /// The effect is `holds`, `kills`, `none` or `unknown`.
    effect: &'static str,
    overrides: Vec<Bound<'a>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    name: &'a str,
    gpus: Vec<Gpus<'a>>,
    memory: Option<Ceiling<'a>>,
}

#[derive(Serialize)]
struct Gpus<'a> {
    tres: &'a str,
    most: Ceiling<'a>,
    longest: Option<Ceiling<'a>>,
    options: &'a [String],
    by_default: Ceiling<'a>,
}

#[derive(Serialize)]
struct Ceiling<'a> {
    count: u64,
    set_by: &'a str,
}

#[derive(Serialize)]
struct Job<'a> {
    id: &'a str,
    tasks: u64,
    user: &'a str,
    qos: &'a str,
    reason: &'a str,
    tres: BTreeMap<&'a str, u64>,
}

pub fn limits<'a>(
    views: &'a [in_force::View],
    ends: &Ends,
    findings: &'a [Finding],
) -> Document<'a, Body<'a>> {
    Document::new(
        "listed",
        Body {
            views: views.iter().map(view).collect(),
            temporary: Temporary::of_ends(ends),
        },
        findings,
    )
}

fn view<'a>(view: &'a in_force::View) -> View<'a> {
    View {
        record: view.id.into(),
        qos: view.qos.as_deref(),
        limits: view.bounds.iter().map(bound).collect(),
        partitions: view.capacities.iter().map(partition).collect(),
        pending: view.pending.iter().copied().map(job).collect(),
    }
}

pub(super) fn bound<'a>(it: &'a in_force::Bound) -> Bound<'a> {
    let (origin, partition) = match &it.origin {
        Origin::Own => ("own", None),
        Origin::Ancestor => ("ancestor", None),
        Origin::Controller => ("slurmctld", None),
        Origin::JobQos => ("job-qos", None),
        Origin::PartitionQos(partition) => ("partition-qos", Some(partition.as_str())),
    };
    let overrides = it.overrides.iter().map(bound).collect();
    Bound {
        address: Address::new(it.holder, Some(it.key)),
        value: it.amount,
        origin,
        partition,
        used: it.used,
        limit_factor: match it.scale {
            Some(Scale::LimitFactor(factor)) => Some(factor),
            _ => None,
        },
        percent: (matches!(it.scale, Some(Scale::PercentOf(_))) || it.force == Force::Unknown)
            .then_some(it.stored),
        effect: match it.force {
            Force::Holds => "holds",
            Force::OnlyKills => "kills",
            Force::SwitchedOff | Force::Untracked | Force::NotInRelease => "none",
            Force::Unknown => "unknown",
        },
        overrides,
    }
}

fn ceiling(it: &in_force::Ceiling) -> Ceiling<'_> {
    Ceiling {
        count: it.count,
        set_by: &it.set_by,
    }
}

fn partition(capacity: &in_force::JobCapacity) -> Partition<'_> {
    let gpus = capacity.gpus.iter().map(|it| Gpus {
        tres: it.tres.as_str(),
        most: ceiling(&it.most),
        longest: it.longest.as_ref().map(ceiling),
        options: &it.options,
        by_default: ceiling(&it.by_default),
    });
    Partition {
        name: &capacity.partition,
        gpus: gpus.collect(),
        memory: capacity.memory.as_ref().map(ceiling),
    }
}

pub(super) fn amounts(amounts: &model::Amounts) -> BTreeMap<&str, u64> {
    (amounts.iter().map(|(tres, count)| (tres.as_str(), *count))).collect()
}

fn job(job: &model::Job) -> Job<'_> {
    Job {
        id: &job.number,
        tasks: job.tasks,
        user: &job.user,
        qos: &job.qos,
        reason: &job.reason,
        tres: amounts(&job.tres),
    }
}
