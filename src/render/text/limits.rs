//! What binds a user, account or QOS.

use std::mem;

use anstyle::Style;

use super::grid::Grid;
use super::look::{FAINT, Look, RED};
use crate::in_force::{Bound, JobCapacity, Origin, View};
use crate::model::shown::whole_units;
use crate::model::{Job, Name};
use crate::text::some_of;

const BAR: u128 = 8;
const MAX_JOBS: usize = 10;

pub fn limits(views: &[View], look: Look) -> String {
    views
        .iter()
        .map(|view| self::view(view, look))
        .collect::<Vec<_>>()
        .join("\n")
}

fn view(view: &View, look: Look) -> String {
    let mut text = look.heading(&view.id.to_string());
    if let (Some(qos), false) = (&view.qos, view.id.is_qos()) {
        let others = match some_of(view.other_qos.iter().map(Name::as_str), 8) {
            others if others.is_empty() => others,
            others => format!(" (qos= shows the others: {others})"),
        };
        let denied = if view.qos_is_allowed {
            ""
        } else {
            ", which this association may not use"
        };
        text += &look.fold("  ", &format!("for jobs in QOS {qos}{denied}{others}"));
    }
    text += &if view.bounds.is_empty() {
        look.line("  ", "No limit binds.")
    } else {
        bounds(&view.bounds, look)
    };
    if view
        .capacities
        .iter()
        .any(|capacity| !capacity.gpus.is_empty() || capacity.memory.is_some())
    {
        text +=
            &(look.heading("The most that one job can get") + &capacities(&view.capacities, look));
    }
    if !view.pending.is_empty() {
        text += &(look.heading("Pending jobs") + &pending(&view.pending, look));
    }
    text
}

fn origin(bound: &Bound) -> String {
    let holder = bound.holder.name();
    match &bound.origin {
        Origin::Own => "own".to_owned(),
        Origin::Ancestor => format!("account {holder}"),
        Origin::JobQos => format!("QOS {holder}"),
        Origin::PartitionQos(partition) => format!("QOS {holder} of partition {partition}"),
    }
}

fn usage(bound: &Bound) -> String {
    let Some(used) = bound.used else {
        return String::new();
    };
    // Only a limit that is reached gets a full bar.
    let most = if used < bound.amount { BAR - 1 } else { BAR };
    let filled = (u128::from(used) * BAR)
        .div_ceil(bound.amount.max(1).into())
        .min(most);
    let bar = "#".repeat(filled as usize) + &".".repeat((BAR - filled) as usize);
    format!("[{bar}] {}", bound.key.display_number(used))
}

fn bounds(bounds: &[Bound], look: Look) -> String {
    let mut grid = Grid::new(&["TRES", "Limit", "Value", "From", "In use"]);
    let mut notes = String::new();
    for bound in bounds {
        let Bound { key, amount, .. } = *bound;
        let style = if bound.used.is_some_and(|used| used >= amount) {
            RED
        } else {
            Style::new()
        };
        grid.add(
            &[
                key.item(),
                key.attribute.name(),
                &key.display_number(amount),
                &origin(bound),
                &usage(bound),
            ],
            style,
        );
        let subject = format!("{} ({})", key.word_for(amount), origin(bound));
        if !bound.overrides.is_empty() {
            let others = some_of(bound.overrides.iter().map(Bound::described), 5);
            notes += &look.fold("  ", &format!("{subject} overrides {others}."));
        }
        if let Some(factor) = bound.factor {
            notes += &look.fold(
                "  ",
                &format!("{subject} includes the QOS's LimitFactor={factor}."),
            );
        }
    }
    grid.draw(look) + &notes
}

fn capacities(capacities: &[JobCapacity], look: Look) -> String {
    let mut grid = Grid::new(&["Partition", "TRES", "Most", "Set by"]);
    for capacity in capacities {
        // Only its first row names the partition.
        let mut partition = capacity.partition.as_str();
        for gpus in &capacity.gpus {
            let (most, by_default) = (&gpus.most, &gpus.by_default);
            grid.add(
                &[
                    mem::take(&mut partition),
                    gpus.tres.as_str(),
                    &most.count.to_string(),
                    &most.set_by,
                ],
                Style::new(),
            );
            if by_default.count < most.count {
                grid.add(
                    &[
                        "",
                        "- by default",
                        &by_default.count.to_string(),
                        &by_default.set_by,
                    ],
                    FAINT,
                );
            }
        }
        if let Some(memory) = &capacity.memory {
            grid.add(
                &[partition, "mem", &whole_units(memory.count), &memory.set_by],
                Style::new(),
            );
        }
    }
    grid.draw(look)
}

fn pending(jobs: &[&Job], look: Look) -> String {
    let mut grid = Grid::new(&["Job", "User", "QOS", "Reason", "Asks for"]);
    for job in jobs.iter().take(look.at_most(MAX_JOBS)) {
        let asked = job
            .tres
            .iter()
            .filter(|(tres, _)| tres.as_str() != "billing")
            .map(|(tres, count)| match tres.as_str() {
                "mem" => format!("mem={}", whole_units(*count)),
                key => format!("{key}={count}"),
            });
        grid.add(
            &[
                &job.id,
                &*job.user,
                &*job.qos,
                &job.reason,
                &asked.collect::<Vec<_>>().join(" "),
            ],
            Style::new(),
        );
    }
    grid.draw(look) + &look.left_out(jobs.len(), MAX_JOBS)
}
