use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding};
use crate::in_force::reports::budgets::{ClusterBudgets, budgets_of, qos_under};
use crate::in_force::reports::caveats;
use crate::input::command;
use crate::model::{Attribute, Entity, Filter, Live, Name, RecordId, Scope, Selector, Snapshot};
use crate::outcome::Stop;
use crate::plan::select;
use crate::render;
use crate::slurm::{ActivityQuery, Slurm, join};

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let (accounts, qos) = conditions(words)?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let mut scope = Scope::default();
    scope.add_context(true);
    if !accounts.names.is_empty() || qos.names.is_empty() {
        scope.add_selector(&accounts);
    }
    let (state, controller) = join(|| slurm.snapshot(&scope), || slurm.controller(false));
    let state = state?.with_local(controller.as_ref().ok());
    let local = Live::new(controller);
    let holders = holders(&state, &local, &accounts, &qos)?;

    let mut clusters = BTreeSet::from_iter(state.named_or_all_clusters(&accounts.clusters));
    // A cluster that has never had a slurmctld has no usage of a QOS.
    let controlled = state.controlled_clusters();
    let counts_qos = |it: &Name| controlled.contains(it) || controlled.is_empty();
    clusters.retain(|it| {
        holders
            .iter()
            .any(|id| id.is_held_on(it) && (!id.is_qos() || counts_qos(it)))
    });
    let lives = BTreeMap::from_iter(
        clusters
            .iter()
            .map(|it| (it, usage_on(&slurm, &state, it, &local, &holders))),
    );
    let answer = Vec::from_iter(
        lives
            .iter()
            .map(|(cluster, live)| ClusterBudgets::of(&state, cluster, live, &holders)),
    );

    let mut findings = Vec::from_iter(
        answer
            .iter()
            .zip(lives.values())
            .flat_map(|(budgets, live)| doubts(budgets, live)),
    );
    if !state.assocs().any(|it| it.is_root()) {
        findings.push(caveats::of_private_data("the budgets of other accounts"));
    }
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let is_budget = |attribute| matches!(attribute, Attribute::GrpTRESMins | Attribute::GrpWall);
    let ends = invocation.ends(&state, |slot| {
        holders.contains(&slot.id) && slot.key().is_some_and(|it| is_budget(it.attribute))
    });
    let console = invocation.console;
    console.print(&render::budgets(&answer, &ends, console.out));
    console.report(&findings);
    console.print_json(|| render::json::budgets(&answer, &ends, &findings));
    Ok(0)
}

/// Gives the selectors of the accounts and of the QOS. A bare name is that of an account.
fn conditions(words: &[String]) -> Result<(Selector, Selector), Stop> {
    let is_bare = |word: &String| !word.contains('=') && !word.eq_ignore_ascii_case("where");
    let words = words.iter().map(|it| {
        if is_bare(it) {
            format!("account={it}")
        } else {
            it.clone()
        }
    });
    let mut selector = command::parse_conditions(&Vec::from_iter(words)).map_err(Stop::refused)?;
    let qos = selector
        .filters
        .remove(&Filter::Value(Attribute::QOS))
        .unwrap_or_default();
    let accounts = Selector {
        clusters: mem::take(&mut selector.clusters),
        ..Selector::named(Entity::Account, mem::take(&mut selector.accounts))
    };
    if !selector.is_unconditional() {
        return Err(usage(
            "budgets takes only accounts, QOS and clusters",
            "budgets [account=NAME] [qos=NAME] [cluster=NAME]",
        )
        .into());
    }
    Ok((accounts, Selector::named(Entity::Qos, qos)))
}

/// For an account, these are the records under it and above it, and the QOS that its jobs can run in.
fn holders<'a>(
    state: &'a Snapshot,
    live: &Live,
    accounts: &Selector,
    qos: &Selector,
) -> Result<BTreeSet<&'a RecordId>, Stop> {
    let (tops, mut faults) = select(state, accounts);
    let (mut qos_ids, of_qos) = select(state, qos);
    faults.extend(of_qos);
    faults.retain(|it| it.absent.is_some());
    Stop::unless_none(faults)?;
    let mut ids = BTreeSet::new();
    if !accounts.names.is_empty() || qos.names.is_empty() {
        let tops = BTreeSet::from_iter(tops);
        ids.extend(state.at_or_below(&tops).cloned());
        ids.extend(
            tops.iter()
                .flat_map(|it| state.lineage(it))
                .map(|(id, _)| id.clone()),
        );
        if !accounts.names.is_empty() && qos.names.is_empty() {
            let usable = BTreeSet::from_iter(
                tops.iter()
                    .flat_map(|it| qos_under(state, live.controller_for(it), it)),
            );
            qos_ids.retain(|it| usable.contains(it.name()));
        }
    }
    let records = ids.iter().chain(&qos_ids).filter_map(|id| state.entry(id));
    Ok(records
        .filter(|(_, record)| budgets_of(record).next().is_some())
        .map(|(id, _)| id)
        .collect())
}

fn usage_on(
    slurm: &Slurm,
    state: &Snapshot,
    cluster: &Name,
    local: &Live,
    holders: &BTreeSet<&RecordId>,
) -> Live {
    if !state.controlled_clusters().contains(cluster) {
        return Live::new(Err(anyhow::anyhow!("the cluster has never had one")));
    }
    let slurm = slurm.on_cluster(cluster, state);
    let known = local.controller.clone().filter(|it| it.cluster == *cluster);
    let mut live = Live::new(known.map_or_else(|| slurm.controller(false), Ok));
    if live.controller.is_some() {
        let held = holders.iter().copied().filter(|id| id.is_held_on(cluster));
        live.add_activity(slurm.activity(
            &ActivityQuery::of_all_jobs().with_usage(held.chain(state.all_qos().map(|(id, _)| id))),
        ));
    }
    live
}

fn doubts(answer: &ClusterBudgets, live: &Live) -> Vec<Finding> {
    let cluster = answer.cluster;
    let mut findings = Vec::new();
    if let Some(why) = &live.failure {
        let why = format!("the usage on cluster {cluster} is not known (slurmctld: {why})");
        findings.push(Finding::new(Code::NOT_CHECKED, why));
    } else if answer.budgets.iter().any(|it| it.left().is_none()) {
        findings.push(caveats::of_private_data(&format!(
            "some usage on cluster {cluster}"
        )));
    }
    if let Some(controller) = answer.controller {
        let mut budgets = answer.budgets.iter();
        let uncounted = || {
            budgets.find_map(|it| {
                caveats::never_counted(controller, it.key, it.given, || "a budget".to_owned())
            })
        };
        findings.extend(caveats::switched_off(controller, "every budget").or_else(uncounted));
    }
    findings
}
