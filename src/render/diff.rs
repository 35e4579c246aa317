//! The diff: what each record has now, and what it will have.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use anstyle::Style;

use super::grid::Grid;
use super::{FAINT, GREEN, Look, YELLOW, records};
use crate::model::{Effective, Field, Limit, RecordId, Tres};
use crate::plan::{Descendants, Fate, Plan, RecordDiff};
use crate::text::counted;

/// With more different tables than this, the records share one.
const MAX_TABLES: usize = 12;
const MAX_ROWS: usize = 400;
const MAX_UNCHECKED: usize = 100;

#[derive(PartialEq, Eq, Hash)]
struct Row {
    limit: Limit,
    now: String,
    after: String,
    /// Empty for a limit that stands there only for comparison.
    remark: &'static str,
}

/// All that is shown of one record, so that records that look alike can share it.
#[derive(PartialEq, Eq, Hash)]
struct Picture {
    fate: Fate,
    rows: Vec<Row>,
    notes: Vec<String>,
}

pub fn diff(plan: &Plan, look: Look) -> String {
    let mut alike: HashMap<Picture, Vec<&RecordId>> = HashMap::new();
    plan.changed()
        .for_each(|diff| alike.entry(picture(plan, diff)).or_default().push(&diff.id));
    let mut groups = Vec::from_iter(alike);
    let mut singles = Vec::new();
    if groups.len() > MAX_TABLES {
        groups.sort_by_key(|(_, ids)| (std::cmp::Reverse(ids.len()), ids[0]));
        singles = groups.split_off(
            groups
                .iter()
                .take(MAX_TABLES)
                .filter(|(_, ids)| ids.len() > 2)
                .count(),
        );
    }
    groups.sort_by_key(|(_, ids)| ids[0]);

    let mut parts: Vec<String> = groups
        .iter()
        .map(|(picture, ids)| table(picture, ids, look))
        .collect();
    parts.push(shared_table(&singles, look));
    let settled = Vec::from_iter(
        plan.diffs
            .iter()
            .filter(|diff| !diff.is_change())
            .map(|diff| &diff.id),
    );
    parts.push(records::heading("no change: ", &settled, look));
    parts.push(unchecked(plan, look));
    parts.retain(|part| !part.is_empty());
    parts.join("\n") + &tally(plan, look)
}

fn picture(plan: &Plan, diff: &RecordDiff) -> Picture {
    let mut limits: BTreeSet<Limit> = diff
        .changes
        .iter()
        .map(|change| &change.limit)
        .chain(diff.named.keys())
        .cloned()
        .collect();
    for change in diff
        .changes
        .iter()
        .filter(|change| change.limit.is_gpu() && diff.fate != Fate::Deleted)
    {
        let in_force = [&plan.before, &plan.after]
            .into_iter()
            .flat_map(|state| state.keys(&diff.id, change.limit.field));
        limits.extend(
            in_force
                .filter(|limit| limit.is_gpu())
                .cloned()
                .chain([Limit::keyed(change.limit.field, Tres::GPU)]),
        );
    }
    let rows: Vec<Row> = limits
        .into_iter()
        .map(|limit| row(plan, diff, limit))
        .collect();
    let mut notes: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for change in &diff.changes {
        let reach = change
            .descendants
            .filter(|counts| counts.follow + counts.keep > 0)
            .map(|counts| reach(change.limit.field, counts));
        let pinned = rows
            .iter()
            .any(|row| row.limit == change.limit && row.remark == "pinned");
        let source = plan
            .before
            .effective(&diff.id, &change.limit)
            .filter(|_| pinned);
        let pin = source.map(|now| {
            format!(
                "becomes an own value, and no longer follows {}",
                now.source.name()
            )
        });
        pin.into_iter().chain(reach).for_each(|note| {
            notes
                .entry(note)
                .or_default()
                .push(change.limit.to_string())
        });
    }
    Picture {
        fate: diff.fate,
        rows,
        notes: notes
            .into_iter()
            .map(|(note, limits)| format!("{}: {note}.", limits.join(", ")))
            .collect(),
    }
}

fn reach(field: Field, Descendants { follow, keep }: Descendants) -> String {
    let descendants = counted(follow, "descendant");
    if field.is_group() {
        return format!("shared by {descendants}");
    }
    let follows = if follow == 1 { "follows" } else { "follow" };
    format!(
        "{descendants} {follows}, {keep} {}",
        if keep == 1 {
            "keeps its own value"
        } else {
            "keep their own value"
        }
    )
}

fn row(plan: &Plan, diff: &RecordDiff, limit: Limit) -> Row {
    let id = &diff.id;
    let (before, after) = (
        plan.before.effective(id, &limit),
        plan.after.effective(id, &limit),
    );
    let change = diff.changes.iter().find(|change| change.limit == limit);
    let text = |value: Option<Effective>, with_source: bool| match value {
        None => "no limit".to_owned(),
        Some(it) if it.source != id && with_source => {
            format!("{} (from {})", limit.display(it.value), it.source.name())
        }
        Some(it) => limit.display(it.value),
    };
    let is_rounded = before.is_some_and(|it| {
        plan.before
            .get(it.source)
            .is_some_and(|record| record.rounded.contains(&limit))
    });
    let about = |rounded: bool| if rounded { "about " } else { "" };
    let remark = match (before, after) {
        _ if diff.fate == Fate::Deleted => "deleted",
        (None, None) => "",
        (None, Some(_)) if diff.fate == Fate::Created && change.is_none() => "",
        (None, Some(_)) => "new",
        (Some(_), None) => "cleared",
        (Some(before), Some(after)) => match (after.value.cmp(&before.value), change) {
            (Ordering::Less, _) => "lower",
            (Ordering::Greater, _) => "higher",
            (_, None) => "",
            (_, Some(change)) if change.before.is_none() => "pinned",
            (_, Some(change)) if change.after.is_none() => "inherited",
            _ => "exact",
        },
    };
    Row {
        now: if diff.fate == Fate::Created {
            String::new()
        } else {
            about(is_rounded).to_owned() + &text(before, true)
        },
        after: if diff.fate == Fate::Deleted {
            String::new()
        } else {
            about(is_rounded && remark.is_empty()).to_owned() + &text(after, before != after)
        },
        remark,
        limit,
    }
}

fn style(row: &Row) -> Style {
    match row.remark {
        "" => FAINT,
        "higher" | "cleared" => GREEN,
        _ => YELLOW,
    }
}

fn fate(fate: Fate) -> &'static str {
    match fate {
        Fate::Kept => "",
        Fate::Created => "create ",
        Fate::Deleted => "delete ",
    }
}

fn table(picture: &Picture, ids: &[&RecordId], look: Look) -> String {
    let grid = |explained: bool| {
        let mut grid = Grid::new(&["Limit", "TRES", "Now", "After", ""]);
        for rows in picture.rows.chunk_by(|a, b| a.limit.field == b.limit.field) {
            let field = rows[0].limit.field;
            let mut label = if explained {
                format!("{} ({})", field.name(), field.about())
            } else {
                field.name().to_owned()
            };
            for row in rows {
                grid.add(
                    &[
                        &std::mem::take(&mut label),
                        row.limit.key(),
                        &row.now,
                        &row.after,
                        row.remark,
                    ],
                    style(row),
                );
            }
        }
        grid
    };
    let grid = Some(grid(true))
        .filter(|grid| grid.fits(look))
        .unwrap_or_else(|| grid(false));
    let notes: String = picture
        .notes
        .iter()
        .map(|note| look.fold("  ", note))
        .collect();
    records::heading(fate(picture.fate), ids, look) + &grid.draw(look) + &notes
}

fn shared_table(groups: &[(Picture, Vec<&RecordId>)], look: Look) -> String {
    let mut all = Vec::from_iter(
        groups
            .iter()
            .flat_map(|(picture, ids)| ids.iter().map(move |id| (*id, picture))),
    );
    all.sort_by_key(|(id, _)| *id);
    let mut grid = Grid::new(&["Record", "Limit", "Now", "After", ""]);
    let mut notes = String::new();
    for (id, picture) in all.iter().take(look.at_most(MAX_ROWS)) {
        let mut label = fate(picture.fate).to_owned() + &records::path(id);
        notes.extend(
            picture
                .notes
                .iter()
                .map(|note| look.fold("  ", &format!("{label} {note}"))),
        );
        for row in picture
            .rows
            .iter()
            .filter(|row| !row.remark.is_empty() || row.limit.is_gpu() && row.after != "no limit")
        {
            grid.add(
                &[
                    &std::mem::take(&mut label),
                    &row.limit.to_string(),
                    &row.now,
                    &row.after,
                    row.remark,
                ],
                style(row),
            );
        }
        if !label.is_empty() {
            grid.add(&[&label, "", "", "", ""], YELLOW);
        }
    }
    grid.draw(look) + &notes + &look.left_out(all.len(), MAX_ROWS)
}

fn unchecked(plan: &Plan, look: Look) -> String {
    let mut all = Vec::from_iter(plan.unchecked());
    all.dedup();
    let lines: String = all
        .iter()
        .take(look.at_most(MAX_UNCHECKED))
        .map(|what| look.line("also sets, not checked: ", what))
        .collect();
    lines + &look.left_out(all.len(), MAX_UNCHECKED)
}

fn tally(plan: &Plan, look: Look) -> String {
    let of = |fate: Fate| plan.changed().filter(move |diff| diff.fate == fate);
    let with_limits = || {
        plan.changed()
            .filter(|diff| diff.fate != Fate::Deleted && !diff.changes.is_empty())
    };
    let count: usize = with_limits().map(|diff| diff.changes.len()).sum();
    let mut sentences = Vec::new();
    if count > 0 {
        let verb = if count == 1 { "changes" } else { "change" };
        sentences.push(format!(
            "{} {verb} on {}.",
            counted(count, "limit"),
            records::tally(with_limits().map(|diff| &diff.id))
        ));
    }
    for (fate, done) in [(Fate::Created, "created"), (Fate::Deleted, "deleted")] {
        let verb = if of(fate).count() == 1 { "is" } else { "are" };
        sentences.extend(of(fate).next().map(|_| {
            format!(
                "{} {verb} {done}.",
                records::tally(of(fate).map(|diff| &diff.id))
            )
        }));
    }
    if sentences.is_empty() {
        String::new()
    } else {
        look.line("", &sentences.join(" "))
    }
}
