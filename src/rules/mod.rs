//! The advice: will a well-formed limit do its job? One file for each rule. No I/O.

mod below_usage;
mod inherited_limit;
mod kills_running_jobs;
mod limits_not_enforced;
mod partition_defaults;
mod partition_sibling;
mod qos_overrides;
mod scars;
mod site;
mod tighter_limit_applies;
mod untracked_tres;
mod untyped_gpu_escape;
mod untyped_usage;
mod zero_limit;

use std::collections::BTreeSet;

pub use limits_not_enforced::switched_off;
pub use site::{job_records, reachable};

use crate::finding::{Code, Finding};
use crate::model::{Controller, Limit, Load, RecordId, Snapshot};
use crate::plan::{Fate, Plan};
use crate::text::some_of;
use site::{Site, Subject};

type Rule = fn(&Site, &Subject) -> Option<Finding>;

/// Each judges one own value: one that a plan sets or, in an audit, any.
const RULES: [Rule; 12] = [
    scars::check,
    zero_limit::check,
    untyped_gpu_escape::check,
    untracked_tres::check,
    untyped_usage::check,
    limits_not_enforced::check,
    qos_overrides::check,
    tighter_limit_applies::check,
    below_usage::check,
    kills_running_jobs::check,
    partition_sibling::check,
    partition_defaults::check,
];

fn judge(site: &Site, subject: &Subject, findings: &mut Vec<Finding>) {
    findings.extend(
        RULES
            .iter()
            .filter_map(|rule| rule(site, subject))
            .map(|finding| Finding {
                record: Some(subject.id.clone()),
                ..finding
            }),
    );
}

/// `missing` says why slurmctld's data, or a part of it, is not here.
pub fn about_plan(
    plan: &Plan,
    controller: Option<&Controller>,
    load: &Load,
    missing: Option<&str>,
    is_undo: bool,
) -> Vec<Finding> {
    let site = Site::new(&plan.after, controller, load, Some(plan));
    let (mut findings, mut judged) = (Vec::new(), Vec::new());
    for diff in plan.diffs.iter().filter(|diff| diff.fate != Fate::Deleted) {
        let first = findings.len();
        let lineage = Vec::from_iter(plan.after.lineage(&diff.id));
        for change in &diff.changes {
            if change.rounded {
                let shown = change.limit.as_shown(change.before.unwrap_or(0));
                let why = format!(
                    "{} of {} reads {shown}, which Slurm rounds, and no exact source answered: undo may be off by 512 MB or more",
                    change.limit, diff.id
                );
                findings.push(Finding::new(Code::RoundedValue, why));
            }
            if let Some(value) = change.after {
                let before = plan
                    .before
                    .effective(&diff.id, &change.limit)
                    .map(|before| before.value);
                judge(
                    &site,
                    &Subject {
                        id: &diff.id,
                        lineage: &lineage,
                        limit: &change.limit,
                        value,
                        before,
                    },
                    &mut findings,
                );
                judged.push(&diff.id);
            }
        }
        if !is_undo {
            findings.extend(inherited_limit::check(plan, diff));
        }
        // Two values of one record may lead to the same remark.
        let mut seen = BTreeSet::new();
        let of_record = findings
            .split_off(first)
            .into_iter()
            .filter(|finding| seen.insert(finding.message.clone()));
        findings.extend(of_record.map(|finding| finding.at(diff.place.as_ref())));
    }
    findings.extend(not_checked(&site, judged.into_iter(), missing));
    findings
}

pub fn about_site(
    state: &Snapshot,
    controller: Option<&Controller>,
    load: &Load,
    missing: Option<&str>,
) -> Vec<Finding> {
    let site = Site::new(state, controller, load, None);
    let mut findings = untracked_tres::on_nodes(&site);
    findings.extend(limits_not_enforced::on_cluster(&site));
    for (id, record) in state.records().filter(|(_, record)| !record.own.is_empty()) {
        let lineage = Vec::from_iter(state.lineage(id));
        for (limit, &value) in &record.own {
            judge(
                &site,
                &Subject {
                    id,
                    lineage: &lineage,
                    limit,
                    value,
                    before: None,
                },
                &mut findings,
            );
        }
    }
    findings.extend(not_checked(
        &site,
        state.records().map(|(id, _)| id),
        missing,
    ));
    findings
}

/// The values whose usage and jobs matter: those that get tighter on the controller's cluster.
pub fn lowered<'a>(
    plan: &'a Plan,
    controller: &'a Controller,
) -> impl Iterator<Item = (&'a RecordId, &'a Limit)> {
    let local = plan.diffs.iter().filter(|diff| {
        diff.fate == Fate::Kept
            && diff
                .id
                .assoc()
                .is_none_or(|assoc| assoc.cluster == controller.cluster)
    });
    local
        .flat_map(|diff| diff.changes.iter().map(move |change| (&diff.id, change)))
        .filter_map(|(id, change)| {
            let after = change.after?;
            plan.before
                .effective(id, &change.limit)
                .is_none_or(|before| after < before.value)
                .then_some((id, &change.limit))
        })
}

fn not_checked<'a>(
    site: &Site,
    judged: impl Iterator<Item = &'a RecordId>,
    missing: Option<&str>,
) -> Option<Finding> {
    const ALL: &str = "enforcement, untyped GPU requests, partitions, usage and running jobs";
    let clusters: BTreeSet<&str> = judged
        .map(|id| id.assoc().map_or("", |assoc| &assoc.cluster))
        .collect();
    clusters.first()?;
    let why = match (site.controller, missing) {
        (None, why) => format!("not checked: {ALL} (slurmctld: {})", why?),
        (Some(_), Some(why)) => format!("not checked: usage and running jobs (slurmctld: {why})"),
        (Some(controller), None) => {
            let others = some_of(
                clusters
                    .iter()
                    .filter(|cluster| !cluster.is_empty() && **cluster != &*controller.cluster),
                5,
            );
            Some(format!(
                "not checked on cluster {others}: {ALL} (this slurmctld is {}'s)",
                controller.cluster
            ))
            .filter(|_| !others.is_empty())?
        }
    };
    Some(Finding::new(Code::NotChecked, why))
}
