//! `limits`.

use crate::cli::{Invocation, config};
use crate::in_force::{Question, View};
use crate::input::command;
use crate::model::{Attribute, Entity, Key, Live, RecordId, Scope, Snapshot};
use crate::outcome::Stop;
use crate::render;
use crate::rules::{limits_not_enforced, not_checked};
use crate::slurm::{LoadQuery, join};

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let selector = command::parse_conditions(words).map_err(Stop::refused)?;
    let question = Question::new(selector, config::user_name())?;

    let slurm = invocation.slurm()?.with_report_timeout();
    let (state, controller) = join(
        || slurm.snapshot(&scope(&question)),
        || slurm.controller(true),
    );
    let state = state?;
    let mut live = Live::new(controller);
    let ids = question.records(&state, &live).map_err(Stop::refused)?;
    if live.controller.is_some() {
        live.add_load(slurm.load(&load_query(&state, &ids)));
    }

    let views: Vec<View> = ids
        .iter()
        .map(|id| question.view(&state, &live, id))
        .collect();
    let mut findings: Vec<_> = limits_not_enforced::of_every_limit(&live)
        .into_iter()
        .collect();
    findings.extend(not_checked::of_limits(&live, &ids));
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let console = invocation.console;
    console.print(&render::limits(&views, console.out));
    console.report(&findings);
    console.print_json(|| render::json::limits(&views, &findings));
    Ok(0)
}

fn scope(question: &Question) -> Scope {
    let mut scope = Scope::default();
    scope.add_context(true);
    if question.selector.entity == Entity::User {
        scope.add_selector(&question.selector);
    }
    scope.add_key(&Attribute::LimitFactor.into());
    for attribute in [Attribute::GrpTRES, Attribute::MaxTRES] {
        scope.add_key(&Key::of_tres(attribute, "mem"));
    }
    scope
}

fn load_query(state: &Snapshot, ids: &[&RecordId]) -> LoadQuery {
    let mut query = LoadQuery::default();
    let qos_with_limits = state
        .all_qos()
        .filter(|(_, record)| record.limits().next().is_some());
    for (id, _) in ids
        .iter()
        .flat_map(|id| state.lineage(id))
        .chain(qos_with_limits)
    {
        query.add_usage(id);
    }
    for id in ids {
        query.add_jobs(id);
    }
    query
}
