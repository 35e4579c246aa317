//! Gathers what the rules need from slurmctld. All of it is optional.

use std::thread;

use anyhow::Result;

use super::usage::{self, PAUSES};
use crate::cli::config;
use crate::finding::Finding;
use crate::model::{Live, Load, Scope, Snapshot};
use crate::plan::{FormerUsage, Plan, Source};
use crate::rules::{self, Occasion, controller_differs};
use crate::slurm::{LoadQuery, Slurm, join};

/// The snapshot and, read at the same time, the controller.
pub fn read(slurm: &Slurm, source: &Source, scope: &Scope) -> Result<(Snapshot, Live)> {
    if source.has_offline_errors() {
        return Ok((slurm.snapshot(scope)?, Live::default()));
    }
    let (snapshot, controller) = join(|| slurm.snapshot(scope), || slurm.controller(false));
    let (mut snapshot, live) = (snapshot?, Live::new(controller));
    snapshot.local_cluster = live
        .controller
        .as_ref()
        .map(|controller| controller.cluster.clone());
    Ok((snapshot, live))
}

/// What the rules say of the plan, and the usage that it takes away.
pub fn judge(
    slurm: &Slurm,
    source: &Source,
    plan: &Plan,
    mut live: Live,
) -> (Vec<Finding>, Vec<FormerUsage>) {
    let patient = slurm.with_safety_timeout();
    let guards_against_danger = rules::guards_against_danger(plan);
    let slurm = if guards_against_danger {
        &patient
    } else {
        slurm
    };
    if guards_against_danger && live.failure.is_some() {
        live = Live::new(slurm.controller(false));
    }
    let caller = config::user_name().filter(|name| name != "root");
    let caller = caller.filter(|_| rules::lowered_for_good(plan).is_some());
    let (load, is_coordinator) = join(
        || read_load(slurm, plan, &mut live),
        || {
            caller
                .as_deref()
                .is_some_and(|name| slurm.is_only_coordinator(name))
        },
    );
    live.add_load(load);
    live.caller_is_coordinator = is_coordinator;
    live.unstorable = slurm.unstorable(&rules::rare_characters(plan));
    let occasion = if source.reversal().is_some() {
        Occasion::Undo
    } else {
        Occasion::Change
    };
    (
        rules::about_plan(plan, &live, occasion),
        usage::former(slurm, plan, &live),
    )
}

fn read_load(slurm: &Slurm, plan: &Plan, live: &mut Live) -> Result<Load> {
    let needs = rules::live_needs(plan, live);
    let Some(controller) = &mut live.controller else {
        return Ok(Load::default());
    };
    if needs.nodes {
        slurm.add_nodes(controller)?;
    }
    let mut query = LoadQuery::default();
    needs.usage.into_iter().for_each(|id| query.add_usage(id));
    if !needs.whole_queue && needs.may_count_first && slurm.has_scontrol_waiting() {
        // That is quicker than squeue, and spares slurmctld sending its whole queue.
        needs.jobs.iter().for_each(|id| query.add_usage(id));
        let counted = slurm.load(&query)?;
        if counted.has_no_jobs(&needs.jobs) {
            return Ok(counted);
        }
        let mut query = LoadQuery::default();
        needs.jobs.into_iter().for_each(|id| query.add_jobs(id));
        return Ok(Load::new(counted.usage, slurm.load(&query)?.jobs));
    }
    if !needs.whole_queue {
        needs.jobs.into_iter().for_each(|id| query.add_jobs(id));
        return slurm.load(&query);
    }
    let jobs = slurm.load(&LoadQuery::of_all_jobs())?.jobs;
    let summed = rules::summed_over_jobs(&plan.after, controller, &jobs);
    summed.into_iter().for_each(|id| query.add_usage(id));
    Ok(Load::new(slurm.load(&query)?.usage, jobs))
}

/// Whether slurmctld has taken in what was stored.
pub fn after_write(slurm: &Slurm, plan: &Plan) -> Option<Finding> {
    let subjects = controller_differs::subjects(plan);
    let mut query = LoadQuery::default();
    subjects.iter().for_each(|(id, _)| query.add_usage(id));
    let mut finding = None;
    for pause in PAUSES {
        thread::sleep(pause);
        finding = Some(controller_differs::check(
            plan,
            &subjects,
            &slurm.load(&query).ok()?,
        )?);
    }
    finding
}
