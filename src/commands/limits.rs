use std::collections::HashSet;

use super::{job, stale};
use crate::cli::{Invocation, config};
use crate::in_force::reports::caveats;
use crate::in_force::{Question, View};
use crate::input::command;
use crate::model::{Entity, Key, Live, RecordId, Scope, Snapshot};
use crate::outcome::Stop;
use crate::render;
use crate::slurm::{ActivityQuery, join};

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    if let Some(id) = job::named_in(words)? {
        return job::run(invocation, &id);
    }
    let selector = command::parse_conditions(words).map_err(Stop::refused)?;
    let question = Question::new(selector, config::user_name())?;

    let slurm = invocation.slurm()?.with_report_timeout();
    let (state, controller) = join(
        || slurm.snapshot(&scope(&question)),
        || slurm.controller(true),
    );
    let state = state?.with_local(controller.as_ref().ok());
    let mut live = Live::new(controller);
    let ids = question.records(&state, &live).map_err(Stop::refused)?;
    if live.controller.is_some() {
        live.add_activity(slurm.activity(&activity_query(&state, &ids)));
    }

    let lineages = ids.iter().flat_map(|id| state.lineage(id));
    let records = lineages.chain(state.all_qos()).map(|(id, _)| id).collect();
    let accounts = ids
        .iter()
        .copied()
        .filter(|id| id.is_account_assoc())
        .cloned()
        .collect();
    let mut findings = stale::compare(
        &slurm,
        &state,
        &mut live,
        &records,
        &accounts,
        Key::is_limit,
    );
    let views: Vec<View> = ids
        .iter()
        .map(|id| question.view(&state, &live, id))
        .collect();
    let bounds = || views.iter().flat_map(|view| &view.bounds);
    findings.extend(caveats::of_enforcement(&live, bounds()));
    findings.extend(caveats::of_gaps(&live, &ids));
    if bounds().any(|bound| bound.is_usage_hidden) {
        findings.push(caveats::of_private_data("some usage"));
    }
    if ids.iter().any(|id| state.hides_ancestors(id)) {
        findings.push(caveats::of_private_data("limits of the accounts above"));
    }
    findings.extend(caveats::of_plugin(&live));
    findings.extend(caveats::of_billing(&live, bounds()));
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let holders = views.iter().flat_map(|view| holders(&state, view));
    let holders: HashSet<RecordId> = holders.collect();
    let ends = invocation.ends(&state, |slot| holders.contains(&slot.id));
    let console = invocation.console;
    console.print(&render::limits(&views, &ends, console.out));
    console.report(&findings);
    console.print_json(|| render::json::limits(&views, &ends, &findings));
    Ok(0)
}

/// Includes the records whose limit is cleared for a time, and so binds nothing.
fn holders(state: &Snapshot, view: &View) -> Vec<RecordId> {
    let lineage = state.lineage(view.id).map(|(id, _)| id);
    let binding = view.bounds.iter().map(|bound| bound.holder);
    let qos = view.qos.clone().map(RecordId::Qos);
    lineage.chain(binding).cloned().chain(qos).collect()
}

fn scope(question: &Question) -> Scope {
    let mut scope = Scope::of_limits();
    if question.selector.entity == Entity::User {
        scope.add_selector(&question.selector);
    }
    scope
}

fn activity_query(state: &Snapshot, ids: &[&RecordId]) -> ActivityQuery {
    let qos_with_limits = state
        .all_qos()
        .filter(|(_, record)| record.limits().next().is_some());
    let lineages = ids.iter().flat_map(|id| state.lineage(id));
    ActivityQuery::default()
        .with_usage(lineages.chain(qos_with_limits).map(|(id, _)| id))
        .with_jobs(ids.iter().copied())
}
