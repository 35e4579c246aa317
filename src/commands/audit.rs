//! `audit`.

use std::cmp::Reverse;

use anyhow::Result;

use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity};
use crate::model::{Controller, Job, Live, Load, Snapshot};
use crate::outcome::{ATTENTION, Stop};
use crate::rules::accepted::take_accepted;
use crate::rules::overdue_change;
use crate::slurm::{LoadQuery, Slurm, join};
use crate::{render, rules};

pub fn run(invocation: &Invocation) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let (state, (controller, queue)) = join(
        || {
            invocation
                .console
                .during("Reading the site", || slurm.whole_site())
        },
        || {
            join(
                || slurm.controller(true),
                || slurm.load(&LoadQuery::of_all_jobs()),
            )
        },
    );
    let state = state?;
    let mut live = Live::new(controller);
    if let Some(controller) = &live.controller {
        live.add_load(queue.and_then(|queue| with_usage(&slurm, &state, controller, queue.jobs)));
    }
    let mut findings = rules::about_site(&state, &live);
    match invocation.ledger() {
        Ok(ledger) => findings.extend(overdue_change::in_audit(
            &ledger,
            &state.site,
            invocation.now,
        )),
        Err(error) => findings.push(Finding::new(
            Code::NotChecked,
            format!("not checked: temporary changes, since {error:#}"),
        )),
    }
    let accepted = take_accepted(invocation.accepted(), &mut findings);
    let allowed = invocation.allowed();
    findings.retain(|finding| !allowed.contains(&finding.code));
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code));

    let needs_attention = findings
        .iter()
        .any(|finding| finding.severity >= Severity::Warning);
    let records = state.limit_holders().count();
    let console = invocation.console;
    console.print(&render::audit(&findings, &accepted, records, console.out));
    console.print_json(|| render::json::audit(&findings, &accepted, records, needs_attention));
    Ok(if needs_attention { ATTENTION } else { 0 })
}

fn with_usage(
    slurm: &Slurm,
    state: &Snapshot,
    controller: &Controller,
    jobs: Vec<Job>,
) -> Result<Load> {
    let mut query = LoadQuery::default();
    let summed = rules::summed_over_jobs(state, controller, &jobs);
    summed.into_iter().for_each(|id| query.add_usage(id));
    Ok(Load::new(slurm.load(&query)?.usage, jobs))
}
