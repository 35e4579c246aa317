//! The jobs that a change hurts, and those that it would have hurt.

use std::collections::BTreeMap;
use std::mem;

use anstyle::Style;
use jiff::Timestamp;

use super::appearance::{Appearance, RED, YELLOW};
use super::grid::Grid;
use crate::in_force::impact::{Cause, Fate, HurtJob, PastImpact, UserImpact};
use crate::model::Name;
use crate::text::{counted, moment, some_of};

const MAX_ROWS: usize = 20;
const MAX_IDS: usize = 3;

fn style(fate: Fate) -> Style {
    if fate < Fate::Waits { RED } else { YELLOW }
}

/// `jobs` has the jobs of each cluster together.
pub fn hurt(jobs: &[HurtJob], look: Appearance) -> String {
    String::from_iter(
        jobs.chunk_by(|a, b| a.cluster == b.cluster)
            .map(|it| on_cluster(it, look)),
    )
}

fn on_cluster(jobs: &[HurtJob], look: Appearance) -> String {
    let mut users: BTreeMap<&Name, BTreeMap<(Fate, &Cause), Vec<&str>>> = BTreeMap::new();
    let mut counts: BTreeMap<Fate, usize> = BTreeMap::new();
    for HurtJob {
        job, fate, cause, ..
    } in jobs
    {
        users
            .entry(&job.user)
            .or_default()
            .entry((*fate, cause))
            .or_default()
            .push(&job.id);
        *counts.entry(*fate).or_default() += job.tasks as usize;
    }
    let title = format!(
        "This hurts {} of {} on cluster {}:",
        counted(counts.values().sum(), "job"),
        counted(users.len(), "user"),
        jobs[0].cluster
    );
    let mut users = Vec::from_iter(users);
    users.sort_by_key(|(_, rows)| rows.keys().next().map(|(fate, _)| *fate));
    let rows = Vec::from_iter(users.iter().flat_map(|(user, rows)| {
        let mut name = user.as_str();
        rows.iter().map(move |row| (mem::take(&mut name), row))
    }));
    let mut grid = Grid::new(&["User", "Job IDs", "What happens", "Limit"]).with_whole(&[0, 2]);
    for (user, ((fate, cause), ids)) in rows.iter().take(look.at_most(MAX_ROWS)) {
        let ids = some_of(ids.iter(), look.at_most(MAX_IDS));
        grid.add(
            &[*user, &ids, what_happens(*fate), &cause.described()],
            style(*fate),
        );
    }
    let mut text = look.heading(&title) + &grid.draw(look) + &look.left_out(rows.len(), MAX_ROWS);
    if rows.len() > look.at_most(MAX_ROWS) {
        let parts = counts
            .iter()
            .map(|(fate, count)| format!("{}: {count}", what_happens(*fate)));
        text += &look.fold(
            "  ",
            &format!("In all, {}.", Vec::from_iter(parts).join("; ")),
        );
    }
    text
}

fn what_happens(fate: Fate) -> &'static str {
    match fate {
        Fate::Waits => "waits longer",
        Fate::OverLimit => "runs over the limit",
        Fate::NeverStarts | Fate::Rejected | Fate::EndedEarly => "can never start",
    }
}

pub fn past(since: Timestamp, clusters: &[PastImpact], look: Appearance) -> String {
    if clusters.is_empty() {
        return look.line(
            "",
            "This changes no limit of a cluster with jobs, so no past job would have been held.",
        );
    }
    String::from_iter(clusters.iter().map(|it| past_on_cluster(since, it, look)))
}

fn past_on_cluster(since: Timestamp, impact: &PastImpact, look: Appearance) -> String {
    let mut text = look.heading(&format!(
        "Past jobs on cluster {}, since {}:",
        impact.cluster,
        moment(since)
    ));
    let Some(first) = impact
        .first_start
        .and_then(|it| Timestamp::from_second(it.into()).ok())
    else {
        return text + &look.fold("  ", "sacct has no job that ran there under these records.");
    };
    let mut grid =
        Grid::new(&["User", "Jobs", "GPU-hours", "Would have been", "Limit"]).with_whole(&[0]);
    for row in impact.rows.iter().take(look.at_most(MAX_ROWS)) {
        let fate = would_have_been(row.fate).to_owned() + if row.is_estimate { "*" } else { "" };
        let cells = [
            row.user.to_string(),
            row.jobs.to_string(),
            hours(row.gpu_seconds),
            fate,
            row.cause.described(),
        ];
        grid.add(&cells, style(row.fate));
    }
    text += &(grid.draw(look) + &look.left_out(impact.rows.len(), MAX_ROWS));
    let sum = |of: fn(&UserImpact) -> u64| impact.rows.iter().map(of).fold(0, u64::saturating_add);
    let share = match sum(|it| it.jobs) {
        0 => "no job".to_owned(),
        jobs => format!(
            "{}, with {} GPU-hours",
            counted(jobs as usize, "job"),
            hours(sum(|it| it.gpu_seconds))
        ),
    };
    let read = counted(impact.jobs as usize, "job");
    text += &look.fold(
        "  ",
        &format!("{read} ran, and the oldest began at {}.", moment(first)),
    );
    text += &look.fold(
        "  ",
        &format!("The new limits would have held, rejected or ended {share}."),
    );
    let estimates = Vec::from_iter(impact.rows.iter().filter(|it| it.is_estimate));
    let is_of_time = |row: &&UserImpact| {
        row.fate < Fate::Waits
            && matches!(&row.cause, Cause::Limit { key, .. } if !key.attribute.counts_submitted_jobs())
    };
    if impact.has_replay {
        let mark = if estimates.iter().all(is_of_time) {
            ""
        } else {
            "* "
        };
        text += &look.fold("  ", &format!("{mark}For limits on jobs together, this is an estimate: the jobs were replayed at the times when they really ran."));
    }
    if estimates.iter().any(is_of_time) {
        text += &look.fold("  ", "* A time limit is an estimate where Slurm may have set it. A job that named none would get the new one.");
    }
    text
}

fn would_have_been(fate: Fate) -> &'static str {
    match fate {
        Fate::Rejected => "rejected",
        Fate::NeverStarts => "held for good",
        Fate::EndedEarly => "ended early",
        Fate::Waits | Fate::OverLimit => "held for a time",
    }
}

/// Small amounts keep their decimals, so that they do not look like none.
fn hours(seconds: u64) -> String {
    let decimals = match seconds {
        0 | 360_000.. => 0,
        1..360 => 3,
        _ => 1,
    };
    format!("{:.decimals$}", seconds as f64 / 3600.0)
}
