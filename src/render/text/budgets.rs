//! The answer of `budgets`, in hours.

use anstyle::Style;

use super::appearance::{Appearance, RED};
use super::grid::Grid;
use super::{records, temporary};
use crate::in_force::reports::budgets::{Budget, ClusterBudgets};
use crate::model::{Controller, Key, Unit, shown};
use crate::temporary::Ends;
use crate::text::some_of;

const MAX_ROWS: usize = 200;
const MAX_NOTES: usize = 20;

pub fn budgets(clusters: &[ClusterBudgets], ends: &Ends, look: Appearance) -> String {
    if clusters.is_empty() {
        return look.fold(
            "",
            "There is no budget. To give one: modify account NAME set GrpTRESMins=gres/gpu=2000h",
        );
    }
    let mut parts = Vec::from_iter(clusters.iter().map(|it| on_cluster(it, look)));
    parts.push(temporary::ends(ends, look));
    parts.retain(|it| !it.is_empty());
    parts.join("\n")
}

fn on_cluster(answer: &ClusterBudgets, look: Appearance) -> String {
    let mut grid = Grid::new(&["Record", "Hours of", "Given", "Used", "Committed", "Left"])
        .with_whole(&[0, 1]);
    let mut notes = Vec::new();
    for budget in answer.budgets.iter().take(look.at_most(MAX_ROWS)) {
        let [given, used, committed, left] = [
            Some(budget.given),
            budget.used,
            budget.committed,
            budget.left(),
        ]
        .map(|it| hours(budget.key, it));
        let what = budget.key.tres().map_or("wall time", |it| it.as_str());
        let style = if budget.left() == Some(0) {
            RED
        } else {
            Style::new()
        };
        grid.add(
            &[&name(budget), what, &given, &used, &committed, &left],
            style,
        );
        let subject = format!("{}, {what}", name(budget));
        notes.extend(budget.is_open_ended.then(|| {
            format!("{subject}: a running job has no time limit, so it may use all that is left.")
        }));
        notes.extend(
            budget
                .gaps
                .iter()
                .map(|gap| format!("{subject}: it does not bind, since {gap}.")),
        );
    }
    let mut text = look.heading(&format!("Budgets on cluster {}, in hours", answer.cluster));
    text += &(grid.draw(look) + &look.left_out(answer.budgets.len(), MAX_ROWS));
    text.extend(
        notes
            .iter()
            .take(look.at_most(MAX_NOTES))
            .map(|it| look.fold("  ", it)),
    );
    text += &look.left_out(notes.len(), MAX_NOTES);
    let sentences = answer
        .controller
        .map(|it| settings(it, &answer.budgets))
        .unwrap_or_default();
    text + &String::from_iter(sentences.iter().map(|it| look.fold("  ", it)))
}

fn name(budget: &Budget) -> String {
    match budget.holder.assoc() {
        None => budget.holder.brief(),
        Some(assoc) => records::path(budget.holder)[assoc.cluster.len() + 1..].to_owned(),
    }
}

/// A size is whole, and any other amount has as many of two decimals as it needs.
fn hours(key: &Key, minutes: Option<u64>) -> String {
    match minutes {
        None => "unknown".to_owned(),
        Some(minutes) if key.unit() == Unit::Megabytes => key.display_number(minutes / 60),
        Some(minutes) => {
            let hundredths = (minutes % 60 * 100 + 30) / 60;
            format!("{}.{hundredths:02}", minutes / 60)
                .trim_end_matches('0')
                .trim_end_matches('.')
                .to_owned()
        }
    }
}

fn settings(controller: &Controller, budgets: &[Budget]) -> Vec<String> {
    if controller.has_basic_priority {
        return Vec::new();
    }
    let decay = controller.half_life.map(|it| format!("Usage decays by half in {} (PriorityDecayHalfLife), so a budget fills up again by itself.", shown::minutes(it)));
    let reset = controller
        .reset_period
        .as_ref()
        .map(|it| match it.as_str() {
            "now" => "All usage is reset whenever slurmctld starts (PriorityUsageResetPeriod)."
                .to_owned(),
            period => format!("All usage is reset {period} (PriorityUsageResetPeriod)."),
        });
    let mut sentences = Vec::from_iter(decay.into_iter().chain(reset));
    let mut kept = Vec::from_iter(
        budgets
            .iter()
            .filter(|it| it.keeps_usage)
            .map(|it| it.holder.name().as_str()),
    );
    kept.dedup();
    if sentences.is_empty() {
        sentences.push("Usage does not decay, and is never reset.".to_owned());
    } else if !kept.is_empty() {
        sentences.push(format!(
            "That is not so for QOS {}, with the flag NoDecay.",
            some_of(kept, 10)
        ));
    }
    if controller.enforces("limits") {
        sentences.push(match controller.kills_at_limits() {
            true => "When a budget is used up, Slurm ends its running jobs, since AccountingStorageEnforce lacks 'safe'.".to_owned(),
            false => "A job starts only if what is left covers its whole time limit.".to_owned(),
        });
    }
    sentences
}
