use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::stale;
use super::subtree::{Bare, conditions};
use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding};
use crate::in_force::GpuSite;
use crate::in_force::reports::caveats;
use crate::model::{Job, Key, Live, Name, Record, RecordId, Scope, Selector, Snapshot, Subtree};
use crate::outcome::Stop;
use crate::plan::select;
use crate::render;
use crate::slurm::{ActivityQuery, Slurm, join};
use crate::text::{only, quoted};

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let (cluster, top) = conditions("gpus", Bare::Account, words)?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let ((state, queue), (controller, allocated)) = join(
        || records_and_jobs(&slurm, &top),
        || join(|| slurm.controller(true), || slurm.allocated_gpus()),
    );
    let state = state?.with_local(controller.as_ref().ok());
    let mut live = Live::new(controller);
    if let Some(controller) = &live.controller {
        // slurmctld's sums are needed only where the jobs may not all be there.
        let hides_jobs = controller.keeps_private("jobs");
        let ids = state.limit_holders().map(|(id, _)| id);
        let summed = ids.filter(|id| hides_jobs && live.controller_for(id).is_some());
        live.add_activity(queue.and_then(|jobs| slurm.usage_with(jobs, summed)));
    }
    let subtree = Subtree {
        cluster: cluster.map_or_else(|| local_cluster(&state, &live), Ok)?,
        top,
    };
    require_known(&state, &subtree)?;

    let top = subtree.top_id();
    let allocated = live.controller_for(&top).and(allocated.ok());
    let tops = BTreeSet::from([top.clone()]);
    let records = BTreeSet::from_iter(
        state
            .at_or_below(&tops)
            .chain(state.all_qos().map(|(id, _)| id)),
    );
    let hands_down_cap = |id: &&RecordId| {
        let mut limits = state.get(id).into_iter().flat_map(Record::limits);
        id.is_account_assoc()
            && limits.any(|(key, _)| key.is_gpu() && key.attribute.row().is_inherited)
    };
    let accounts = records
        .iter()
        .copied()
        .filter(hands_down_cap)
        .cloned()
        .collect();
    let mut findings = stale::compare(&slurm, &state, &mut live, &records, &accounts, Key::is_gpu);
    let site = GpuSite::of(&state, &live, &subtree, allocated.as_ref());
    findings.extend(caveats::of_enforcement(&live, []));
    findings.extend(caveats::of_gaps(&live, &[&top]));
    if live.has_activity_for(&top) && site.has_unknown_use() {
        findings.push(caveats::of_private_data("other users' jobs"));
    }
    if !state.assocs().any(|assoc| assoc.is_root()) {
        findings.push(caveats::of_private_data("other accounts"));
    }
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let shown: HashSet<&RecordId> =
        (site.accounts.iter().chain(&site.qos).map(|it| it.id)).collect();
    let ends = invocation.ends(&state, |slot| {
        shown.contains(&slot.id) && slot.key().is_none_or(Key::is_gpu)
    });
    let console = invocation.console;
    console.print(&render::gpus(&site, &ends, console.out));
    console.report(&findings);
    console.print_json(|| render::json::gpus(&site, &ends, &findings));
    Ok(0)
}

/// Under one account, its users are shown too. A whole site has too many of them.
fn records_and_jobs(slurm: &Slurm, top: &Name) -> (Result<Snapshot>, Result<Vec<Job>>) {
    let mut scope = Scope::default();
    scope.add_context(true);
    scope
        .subtrees
        .extend((*top != Name::root()).then(|| top.clone()));
    join(
        || slurm.snapshot(&scope),
        || Ok(slurm.activity(&ActivityQuery::of_all_jobs())?.jobs),
    )
}

fn local_cluster(state: &Snapshot, live: &Live) -> Result<Name, Box<Finding>> {
    let of_controller = live.controller.as_ref().map(|it| &it.cluster);
    let cluster = of_controller.or(only(state.tracked.keys())).cloned();
    cluster.ok_or_else(|| {
        let why = "slurmctld does not answer, so the local cluster is not known";
        usage(why, "gpus cluster=NAME")
    })
}

fn require_known(state: &Snapshot, subtree: &Subtree) -> Result<(), Stop> {
    if !subtree.is_whole_cluster() {
        let (_, faults) = select(state, &Selector::of(&subtree.top_id()));
        return Stop::unless_none(faults);
    }
    if !state.contains(&RecordId::Cluster(subtree.cluster.clone())) {
        let why = format!("there is no cluster {}", quoted(&subtree.cluster));
        return Err(Finding::new(Code::NO_MATCH, why)
            .help("check the spelling with sacctmgr show cluster")
            .lacking(RecordId::Cluster(subtree.cluster.clone()))
            .into());
    }
    Ok(())
}
