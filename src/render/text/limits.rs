use std::collections::BTreeMap;
use std::mem;

use anstyle::Style;

use super::appearance::{Appearance, FAINT, RED};
use super::grid::Grid;
use super::temporary;
use super::usage_bar::usage_bar;
use crate::in_force::{Bound, Force, Gpus, JobCapacity, Origin, Scale, View};
use crate::model::shown::{minutes, whole_units};
use crate::model::{Amounts, Job, Name};
use crate::temporary::Ends;
use crate::text::some_of;

const MAX_JOBS: usize = 10;

pub fn limits(views: &[View], ends: &Ends, look: Appearance) -> String {
    let mut parts = Vec::from_iter(views.iter().map(|view| self::view(view, ends, look)));
    parts.push(temporary::ends(ends, look));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn view(view: &View, ends: &Ends, look: Appearance) -> String {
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
        look.line("  ", "No limit applies.")
    } else {
        bounds(&view.bounds, ends, look)
    };
    if view
        .capacities
        .iter()
        .any(|capacity| !capacity.gpus.is_empty() || capacity.memory.is_some())
    {
        text += &look.heading("The most that one job can get");
        text += &if look.complete {
            capacities(&view.capacities, look)
        } else {
            most_of_each_type(&view.capacities, look)
        };
    }
    if !view.pending.is_empty() {
        text += &(look.heading("Pending jobs") + &pending(&view.pending, look));
    }
    text
}

pub(super) fn origin(bound: &Bound) -> String {
    let holder = bound.holder.name();
    match &bound.origin {
        Origin::Own => "own".to_owned(),
        Origin::Ancestor => format!("account {holder}"),
        Origin::Controller => "slurmctld only".to_owned(),
        Origin::JobQos => format!("QOS {holder}"),
        Origin::PartitionQos(partition) => format!("QOS {holder} of partition {partition}"),
    }
}

fn usage(bound: &Bound) -> String {
    match bound.used {
        Some(used) => {
            format!(
                "{} {}",
                usage_bar(used, bound.amount),
                bound.key.display_number(used)
            )
        }
        None if bound.is_usage_hidden => "hidden".to_owned(),
        None if bound.is_usage_uncounted => "unknown".to_owned(),
        None => String::new(),
    }
}

/// Each note is the rest of a sentence whose subject is the limit.
pub(super) fn notes_on(bound: &Bound) -> Vec<String> {
    let scale = bound.scale.map(|scale| match scale {
        Scale::LimitFactor(factor) => format!("includes the QOS's LimitFactor={factor}"),
        Scale::PercentOf(whole) => format!(
            "is {}% of {}, since the QOS is Relative",
            bound.stored.min(100),
            bound.key.display_number(whole)
        ),
    });
    let force = match bound.force {
        // That enforcement is switched off is said once, for all limits.
        Force::SwitchedOff | Force::Holds => None,
        Force::OnlyKills => Some("does not keep a job from starting, but ends it there".to_owned()),
        Force::Untracked => Some("is not enforced: the cluster does not track it".to_owned()),
        Force::NotInRelease => Some(format!(
            "is not enforced before Slurm {}",
            crate::model::Quirk::IgnoresQosRunMins.end()
        )),
        Force::Unknown => Some("is a percentage, since the QOS is Relative".to_owned()),
    };
    let hours = bound
        .key
        .in_hours(bound.amount)
        .map(|it| format!("is {it}"));
    scale.into_iter().chain(hours).chain(force).collect()
}

/// Leaves billing out where it only repeats the CPUs.
pub(super) fn amounts(amounts: &Amounts) -> String {
    let telling = (amounts.iter().filter(|(_, count)| **count > 0))
        .filter(|(tres, count)| tres.as_str() != "billing" || amounts.get("cpu") != Some(count));
    let words = telling.map(|(tres, count)| match tres.as_str() {
        "mem" => format!("mem={}", whole_units(*count)),
        key => format!("{key}={count}"),
    });
    Vec::from_iter(words).join(" ")
}

fn bounds(bounds: &[Bound], ends: &Ends, look: Appearance) -> String {
    let mut grid = Grid::new(&["TRES", "Limit", "Value", "From", "In use"]);
    let mut notes = String::new();
    for bound in bounds {
        let Bound { key, amount, .. } = *bound;
        let style = if bound.used.is_some_and(|used| used >= amount) {
            RED
        } else {
            Style::new()
        };
        let mark = ends.until(bound.holder, key).map_or("", |_| "*");
        grid.add(
            &[
                key.item(),
                key.attribute.name(),
                &(key.display_number(amount) + mark),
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
        for note in notes_on(bound) {
            notes += &look.fold("  ", &format!("{subject} {note}."));
        }
    }
    grid.draw(look) + &notes
}

/// Each GPU type gets one row, for the partition in which a job can have the most.
fn most_of_each_type(capacities: &[JobCapacity], look: Appearance) -> String {
    let mut best: BTreeMap<&str, (&str, &Gpus)> = BTreeMap::new();
    for capacity in capacities {
        for gpus in &capacity.gpus {
            let row = best
                .entry(gpus.tres.as_str())
                .or_insert((&capacity.partition, gpus));
            if gpus.most.count > row.1.most.count {
                *row = (&capacity.partition, gpus);
            }
        }
    }
    let mut grid = Grid::new(&["TRES", "Most", "Partition", "Set by"]);
    for (tres, (partition, Gpus { most, .. })) in &best {
        grid.add(
            &[*tres, &most.count.to_string(), partition, &most.set_by],
            Style::new(),
        );
    }
    let memories = Option::<Vec<_>>::from_iter(
        capacities
            .iter()
            .map(|it| Some((it.memory.as_ref()?, &it.partition))),
    );
    if let Some((most, partition)) = memories
        .into_iter()
        .flatten()
        .max_by_key(|(it, _)| it.count)
    {
        grid.add(
            &["mem", &whole_units(most.count), partition, &most.set_by],
            Style::new(),
        );
    }
    let stuck = best
        .values()
        .find(|(_, it)| it.by_default.count == 0 && it.most.count > 0);
    let stuck = stuck.map(|(_, it)| {
        format!(
            "A job that asks only for {} never starts: {}.",
            it.tres, it.by_default.set_by
        )
    });
    let details = "-v shows each partition, the longest time, and a job with the defaults.";
    let notes = stuck.as_deref().into_iter().chain([details]);
    grid.draw(look) + &String::from_iter(notes.map(|it| look.fold("  ", it)))
}

fn capacities(capacities: &[JobCapacity], look: Appearance) -> String {
    let mut grid = Grid::new(&["Partition", "TRES", "Most", "Set by"]);
    for capacity in capacities {
        // Only a partition's first row names it.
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
            if let Some(longest) = &gpus.longest {
                let cells = [
                    "",
                    "- for at most",
                    &minutes(longest.count),
                    &longest.set_by,
                ];
                grid.add(&cells, FAINT);
            }
            if by_default.count < most.count {
                let fate = if by_default.count == 0 {
                    "it never starts: "
                } else {
                    ""
                };
                grid.add(
                    &[
                        "",
                        "- with defaults",
                        &by_default.count.to_string(),
                        &format!("{fate}{}", by_default.set_by),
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

fn pending(jobs: &[&Job], look: Appearance) -> String {
    let mut grid = Grid::new(&["Job", "User", "QOS", "Reason", "Asks for"]);
    for job in jobs.iter().take(look.at_most(MAX_JOBS)) {
        grid.add(
            &[
                &job.id,
                &*job.user,
                &*job.qos,
                &job.reason,
                &amounts(&job.tres),
            ],
            Style::new(),
        );
    }
    grid.draw(look) + &look.left_out(jobs.len(), MAX_JOBS)
}
