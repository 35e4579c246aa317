//! `audit`.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Ended, known_flags};
use crate::finding::Severity;
use crate::invocation::Invocation;
use crate::model::{Controller, Load, RecordId, Snapshot};
use crate::outcome::ATTENTION;
use crate::slurm::{LoadQuery, Slurm, beside};
use crate::{render, rules};

pub fn run(invocation: &Invocation) -> Ended {
    known_flags(invocation, false)?;
    let slurm = invocation.slurm()?.patient();
    let (state, (controller, jobs)) = beside(
        || slurm.whole_site(),
        || {
            beside(
                || slurm.controller(true),
                || slurm.load(&LoadQuery::of_all_jobs()),
            )
        },
    );
    let state = state?;
    let load = controller
        .as_ref()
        .map_or(Ok(Load::default()), |controller| {
            with_usage(&slurm, &state, controller, jobs?)
        });
    let missing = controller
        .as_ref()
        .err()
        .or(load.as_ref().err())
        .map(|error| format!("{error:#}"));
    let mut findings = rules::about_site(
        &state,
        controller.as_ref().ok(),
        &load.unwrap_or_default(),
        missing.as_deref(),
    );
    let allowed = invocation.allowed();
    findings.retain(|finding| !allowed.contains(&finding.code));
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code));

    let needs_attention = findings
        .iter()
        .any(|finding| finding.severity >= Severity::Warning);
    let (console, records) = (invocation.console, state.records().count());
    console.print(&render::audit(&findings, records, console.out));
    console.print_json(|| render::json::audit(&findings, records, needs_attention));
    Ok(if needs_attention { ATTENTION } else { 0 })
}

/// Only records with jobs are asked about: the usage of a whole large site takes slurmctld many seconds.
fn with_usage(
    slurm: &Slurm,
    state: &Snapshot,
    controller: &Controller,
    jobs: Load,
) -> Result<Load> {
    let mut query = LoadQuery::default();
    let keeps_sums = |id: &&RecordId| {
        state.get(id).is_some_and(|record| {
            record
                .own
                .keys()
                .any(|limit| limit.field.is_running_total())
        })
    };
    jobs.jobs
        .iter()
        .flat_map(|job| rules::job_records(state, controller, job))
        .filter(keeps_sums)
        .for_each(|id| query.add_usage(id));
    Ok(Load::new(slurm.load(&query)?.usage, jobs.jobs))
}
