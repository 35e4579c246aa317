//! Gathers what the rules need from slurmctld. All of it is optional.

use anyhow::Result;

use crate::batch::Needs;
use crate::finding::Finding;
use crate::model::{Controller, Snapshot};
use crate::plan::Plan;
use crate::rules;
use crate::slurm::{LoadQuery, Slurm, beside};

/// The snapshot and, read beside it, the controller. A batch that sets no limit needs none.
pub fn read(slurm: &Slurm, needs: &Needs) -> Result<(Snapshot, Option<Result<Controller>>)> {
    let wanted = !needs.doomed && !needs.scope.exact.is_empty();
    let (snapshot, controller) = beside(
        || slurm.snapshot(&needs.scope),
        || wanted.then(|| slurm.controller(false)),
    );
    Ok((snapshot?, controller))
}

pub fn findings(
    slurm: &Slurm,
    plan: &Plan,
    controller: Option<Result<Controller>>,
    is_undo: bool,
) -> Vec<Finding> {
    let (controller, mut missing) = match controller {
        Some(Err(error)) => (None, Some(format!("{error:#}"))),
        controller => (controller.and_then(Result::ok), None),
    };
    let mut query = LoadQuery::default();
    for (id, limit) in controller
        .iter()
        .flat_map(|controller| rules::lowered(plan, controller))
    {
        query.add_jobs(id);
        if limit.field.is_running_total() {
            query.add_usage(id);
        }
    }
    let load = slurm
        .load(&query)
        .inspect_err(|error| missing = Some(format!("{error:#}")))
        .unwrap_or_default();
    rules::about_plan(
        plan,
        controller.as_ref(),
        &load,
        missing.as_deref(),
        is_undo,
    )
}
