//! What binds a user, account or QOS.

use anstyle::Style;

use super::grid::Grid;
use super::{FAINT, Look, RED};
use crate::binding::{Bound, Ceiling, Origin, Room, View};
use crate::model::Job;
use crate::model::shown::whole_units;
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
    if let Some(qos) = view.qos.as_ref().filter(|_| !view.id.is_qos()) {
        let others = Some(some_of(&view.other_qos, 8))
            .filter(|others| !others.is_empty())
            .map(|others| format!(" (qos= shows the others: {others})"));
        let denied = if view.qos_is_allowed {
            ""
        } else {
            ", which this association may not use"
        };
        text += &look.fold(
            "  ",
            &format!(
                "for jobs in QOS {qos}{denied}{}",
                others.unwrap_or_default()
            ),
        );
    }
    text += &if view.bounds.is_empty() {
        look.line("  ", "No limit binds.")
    } else {
        bounds(&view.bounds, look)
    };
    if view
        .rooms
        .iter()
        .any(|room| !room.gpus.is_empty() || room.memory.is_some())
    {
        text += &(look.heading("The most that one job can get") + &rooms(&view.rooms, look));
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
    let filled = (u128::from(used) * BAR)
        .div_ceil(bound.value.max(1).into())
        .min(if used < bound.value { BAR - 1 } else { BAR });
    format!(
        "[{:.<2$}] {}",
        "#".repeat(filled as usize),
        bound.limit.display(used),
        BAR as usize
    )
}

fn bounds(bounds: &[Bound], look: Look) -> String {
    let mut grid = Grid::new(&["TRES", "Limit", "Value", "From", "In use"]);
    let mut notes = String::new();
    for bound in bounds {
        let Bound { limit, value, .. } = bound;
        let style = if bound.used.is_some_and(|used| used >= *value) {
            RED
        } else {
            Style::new()
        };
        grid.add(
            &[
                limit.key(),
                limit.field.name(),
                &limit.display(*value),
                &origin(bound),
                &usage(bound),
            ],
            style,
        );
        let mut note = |text: String| {
            notes += &look.fold(
                "  ",
                &format!("{} ({}) {text}.", limit.with(*value), origin(bound)),
            )
        };
        if !bound.overrides.is_empty() {
            note(format!(
                "overrides {}",
                some_of(bound.overrides.iter().map(Bound::described), 5)
            ));
        }
        if let Some(factor) = bound.factor {
            note(format!("includes the QOS's LimitFactor={factor}"));
        }
    }
    grid.draw(look) + &notes
}

fn rooms(rooms: &[Room], look: Look) -> String {
    let mut grid = Grid::new(&["Partition", "TRES", "Most", "Set by"]);
    for room in rooms {
        let mut partition = room.partition.as_str();
        let mut add = |key: &str, most: String, ceiling: &Ceiling, style: Style| {
            grid.add(
                &[std::mem::take(&mut partition), key, &most, &ceiling.set_by],
                style,
            )
        };
        for gpus in &room.gpus {
            add(
                gpus.tres.as_str(),
                gpus.most.count.to_string(),
                &gpus.most,
                Style::new(),
            );
            if gpus.by_default.count < gpus.most.count {
                add(
                    "- by default",
                    gpus.by_default.count.to_string(),
                    &gpus.by_default,
                    FAINT,
                );
            }
        }
        if let Some(memory) = &room.memory {
            add("mem", whole_units(memory.count), memory, Style::new());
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
