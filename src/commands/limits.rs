//! `limits`.

use std::collections::HashMap;

use super::{Ended, Stop, known_flags};
use crate::binding::{Facts, Question};
use crate::config;
use crate::finding::{Code, Finding};
use crate::input::command;
use crate::invocation::Invocation;
use crate::model::{Controller, Field, Limit, RecordId, Scope, Snapshot};
use crate::request::Entity;
use crate::slurm::{LoadQuery, Slurm, beside};
use crate::{render, rules};

pub fn run(invocation: &Invocation, words: &[String]) -> Ended {
    known_flags(invocation, false)?;
    let (selector, faults) = command::parse_conditions(words);
    if !faults.is_empty() {
        return Err(Stop::Refused(faults));
    }
    let question = Question::new(selector, config::user_name())?;
    let mut scope = Scope {
        qos: true,
        account_rows: true,
        ..Scope::default()
    };
    if question.selector.entity == Entity::User {
        question.selector.widen(&mut scope);
    }
    scope.exact = [Field::GrpTRES, Field::MaxTRES]
        .map(|field| Limit::keyed(field, "mem"))
        .into();

    let slurm = invocation.slurm()?.patient();
    let (state, (controller, factors)) = beside(
        || slurm.snapshot(&scope),
        || beside(|| slurm.controller(true), || factors(&slurm)),
    );
    let state = state?;
    let ids = question
        .records(&state, controller.as_ref().ok())
        .map_err(Stop::Refused)?;
    let load = controller
        .as_ref()
        .ok()
        .map(|_| slurm.load(&load_query(&state, &ids)))
        .transpose();
    let missing = controller.as_ref().err().or(load.as_ref().err());
    let mut findings = Vec::from_iter(missing.map(|error| {
        Finding::new(
            Code::NotChecked,
            format!("usage, jobs and partitions may be missing (slurmctld: {error:#})"),
        )
    }));
    findings.extend(
        controller
            .iter()
            .flat_map(|controller| caveats(controller, &ids)),
    );
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));

    let facts = Facts {
        state: &state,
        controller: controller.as_ref().ok(),
        load: load.as_ref().ok().and_then(Option::as_ref),
        factors: &factors,
    };
    let views = Vec::from_iter(ids.iter().map(|id| question.view(&facts, id)));
    let console = invocation.console;
    console.print(&render::limits(&views, console.out));
    console.report(&findings);
    console.print_json(|| render::json::limits(&views, &findings));
    Ok(0)
}

/// Slurm 20.11 has no LimitFactor, and fails on the column.
fn factors(slurm: &Slurm) -> HashMap<RecordId, f64> {
    let rows = slurm
        .columns(true, &["LimitFactor"], &[])
        .unwrap_or_default();
    rows.into_iter()
        .filter_map(|(id, cells)| {
            Some((
                id,
                cells.first()?.parse().ok().filter(|factor| *factor > 0.0)?,
            ))
        })
        .collect()
}

fn load_query(state: &Snapshot, ids: &[&RecordId]) -> LoadQuery {
    let mut query = LoadQuery::default();
    let has_limits = state.all_qos().filter(|(_, record)| !record.own.is_empty());
    ids.iter()
        .flat_map(|id| state.lineage(id))
        .chain(has_limits)
        .for_each(|(id, _)| query.add_usage(id));
    ids.iter().for_each(|id| query.add_jobs(id));
    query
}

fn caveats(controller: &Controller, ids: &[&RecordId]) -> Vec<Finding> {
    let elsewhere = ids
        .iter()
        .filter_map(|id| id.assoc())
        .find(|assoc| assoc.cluster != controller.cluster)
        .map(|assoc| {
            Finding::new(
                Code::NotChecked,
                format!(
                    "usage, jobs and partitions of cluster {} are missing (this slurmctld is {}'s)",
                    assoc.cluster, controller.cluster
                ),
            )
        });
    rules::switched_off(controller, "every limit")
        .into_iter()
        .chain(elsewhere)
        .collect()
}
