//! Gathers what the rules need from slurmctld. All of it is optional.

use anyhow::Result;

use crate::finding::Finding;
use crate::model::{Live, Scope, Snapshot};
use crate::plan::{Plan, Source};
use crate::rules::{self, Occasion};
use crate::slurm::{LoadQuery, Slurm, join};

/// The snapshot and, read at the same time, the controller.
pub fn read(slurm: &Slurm, source: &Source, scope: &Scope) -> Result<(Snapshot, Live)> {
    if source.has_offline_errors() {
        return Ok((slurm.snapshot(scope)?, Live::default()));
    }
    let (snapshot, controller) = join(|| slurm.snapshot(scope), || slurm.controller(false));
    Ok((snapshot?, Live::new(controller)))
}

pub fn findings(slurm: &Slurm, source: &Source, plan: &Plan, mut live: Live) -> Vec<Finding> {
    let mut query = LoadQuery::default();
    for (id, key) in rules::lowered(plan, &live) {
        query.add_jobs(id);
        if key.attribute.row().sum.is_some() {
            query.add_usage(id);
        }
    }
    live.add_load(slurm.load(&query));
    let occasion = if source.undoes().is_some() {
        Occasion::Undo
    } else {
        Occasion::Change
    };
    rules::about_plan(plan, &live, occasion)
}
