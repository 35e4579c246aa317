use serde::Serialize;

use super::document::{Document, Record};
use super::temporary::Temporary;
use crate::finding::Finding;
use crate::in_force::{GpuRecord, GpuSite, GpuUse};
use crate::temporary::Ends;

#[derive(Serialize)]
pub struct Body<'a> {
    cluster: &'a str,
    hardware: Vec<Hardware<'a>>,
    accounts: Vec<Holder<'a>>,
    qos: Vec<Holder<'a>>,
    temporary: Vec<Temporary>,
}

#[derive(Serialize)]
struct Hardware<'a> {
    tres: &'a str,
    count: Option<u64>,
    tracked: bool,
    used: Option<u64>,
    waiting: Option<u64>,
    account_caps: u64,
    qos_caps: u64,
    past_hardware: bool,
}

#[derive(Serialize)]
struct Holder<'a> {
    record: Record,
    depth: usize,
    gpus: Vec<Gpus<'a>>,
}

#[derive(Serialize)]
struct Gpus<'a> {
    tres: &'a str,
    cap: Option<u64>,
    used: Option<u64>,
    waiting: Option<u64>,
    caps_below: u64,
    past_hardware: bool,
    limits: Vec<Limit>,
}

#[derive(Serialize)]
struct Limit {
    field: &'static str,
    value: u64,
    untyped_escapes: Option<bool>,
}

pub fn gpus<'a>(site: &'a GpuSite, ends: &Ends, findings: &'a [Finding]) -> Document<'a, Body<'a>> {
    let hardware = site.hardware.iter().map(|it| Hardware {
        tres: it.tres.as_str(),
        count: it.count,
        tracked: it.is_tracked,
        used: it.in_use,
        waiting: if it.is_tracked || it.tres.gpu_type().is_none() {
            it.waiting
        } else {
            None
        },
        account_caps: it.account_caps,
        qos_caps: it.qos_caps,
        past_hardware: (it.count).is_some_and(|has| it.account_caps.max(it.qos_caps) > has),
    });
    let body = Body {
        cluster: &site.cluster,
        hardware: hardware.collect(),
        accounts: site.accounts.iter().map(holder).collect(),
        qos: site.qos.iter().map(holder).collect(),
        temporary: Temporary::of_ends(ends),
    };
    Document::new("listed", body, findings)
}

fn holder<'a>(record: &'a GpuRecord) -> Holder<'a> {
    Holder {
        record: record.id.into(),
        depth: record.depth,
        gpus: record.gpus.iter().map(of_type).collect(),
    }
}

fn of_type<'a>(it: &'a GpuUse) -> Gpus<'a> {
    let limits = it.caps.iter().map(|cap| Limit {
        field: cap.key.attribute.name(),
        value: cap.amount,
        untyped_escapes: cap.is_escaped,
    });
    Gpus {
        tres: it.tres.as_str(),
        cap: it.group_cap(),
        used: it.in_use,
        waiting: it.waiting,
        caps_below: it.caps_below,
        past_hardware: it.is_past(it.group_cap().unwrap_or(0).max(it.caps_below)),
        limits: limits.collect(),
    }
}
