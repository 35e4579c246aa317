//! The diff: what each record has now, and what it will have.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;

use anstyle::Style;

use super::grid::Grid;
use super::look::{FAINT, GREEN, Look, YELLOW};
use super::picture::{NO_LIMIT, Picture, Remark, Row};
use super::records;
use crate::model::RecordId;
use crate::plan::{Existence, Plan, RecordDiff};
use crate::text::counted;

/// With more different tables than this, the records share one.
const MAX_TABLES: usize = 12;
const MAX_ROWS: usize = 400;
const MAX_UNCHECKED: usize = 100;

/// Records that look alike.
struct Group<'a> {
    picture: Picture,
    ids: Vec<&'a RecordId>,
}

pub fn diff(plan: &Plan, look: Look) -> String {
    let (changed, mut unchanged): (Vec<_>, Vec<_>) = plan.diffs().partition(RecordDiff::is_change);
    unchanged.retain(|diff| !diff.named.is_empty());
    let unchanged: Vec<&RecordId> = unchanged.iter().map(|diff| diff.id).collect();
    let mut groups = groups(plan, &changed);
    let mut singles = Vec::new();
    if groups.len() > MAX_TABLES {
        groups.sort_by_key(|group| (Reverse(group.ids.len()), group.ids[0]));
        let large = groups
            .iter()
            .take(MAX_TABLES)
            .filter(|group| group.ids.len() > 2)
            .count();
        singles = groups.split_off(large);
    }
    groups.sort_by_key(|group| group.ids[0]);

    let mut parts: Vec<String> = groups.iter().map(|group| table(group, look)).collect();
    parts.push(shared_table(&singles, look));
    parts.push(records::heading("no change: ", &unchanged, look));
    parts.push(look.lines("also sets, not checked: ", &plan.unchecked(), MAX_UNCHECKED));
    parts.retain(|part| !part.is_empty());
    parts.join("\n") + &tally(&changed, look)
}

fn groups<'a>(plan: &Plan, changed: &[RecordDiff<'a>]) -> Vec<Group<'a>> {
    let descendants = plan.descendants();
    let mut alike: HashMap<Picture, Vec<&RecordId>> = HashMap::new();
    for diff in changed {
        alike
            .entry(Picture::of(plan, diff, descendants.get(diff.id)))
            .or_default()
            .push(diff.id);
    }
    alike
        .into_iter()
        .map(|(picture, ids)| Group { picture, ids })
        .collect()
}

fn style(row: &Row) -> Style {
    match row.remark {
        Remark::Same => FAINT,
        Remark::Higher | Remark::Cleared => GREEN,
        _ => YELLOW,
    }
}

fn verb(existence: Existence) -> &'static str {
    match existence {
        Existence::Kept => "",
        Existence::Created => "create ",
        Existence::Deleted => "delete ",
    }
}

fn table(Group { picture, ids }: &Group, look: Look) -> String {
    let mut grid = limits_grid(picture, true);
    if !grid.fits(look) {
        grid = limits_grid(picture, false);
    }
    let notes: String = picture
        .notes
        .iter()
        .map(|note| look.fold("  ", note))
        .collect();
    records::heading(verb(picture.existence), ids, look) + &grid.draw(look) + &notes
}

fn limits_grid(picture: &Picture, explained: bool) -> Grid {
    let mut grid = Grid::new(&["Limit", "TRES", "Now", "After", ""]);
    for rows in picture
        .rows
        .chunk_by(|a, b| a.key.attribute == b.key.attribute)
    {
        let attribute = rows[0].key.attribute;
        let mut label = attribute.name().to_owned();
        if explained {
            label += &format!(" ({})", attribute.row().about);
        }
        for row in rows {
            grid.add(
                &[
                    &mem::take(&mut label),
                    row.key.item(),
                    &row.now,
                    &row.after,
                    row.remark.word(),
                ],
                style(row),
            );
        }
    }
    grid
}

fn shared_table(groups: &[Group], look: Look) -> String {
    let mut all: Vec<(&RecordId, &Picture)> = groups
        .iter()
        .flat_map(|group| group.ids.iter().map(|id| (*id, &group.picture)))
        .collect();
    all.sort_by_key(|(id, _)| *id);
    let mut grid = Grid::new(&["Record", "Limit", "Now", "After", ""]);
    let mut notes = String::new();
    for (id, picture) in all.iter().take(look.at_most(MAX_ROWS)) {
        let mut label = verb(picture.existence).to_owned() + &records::path(id);
        notes.extend(
            picture
                .notes
                .iter()
                .map(|note| look.fold("  ", &format!("{label} {note}"))),
        );
        for row in &picture.rows {
            if row.remark != Remark::Same || row.key.is_gpu() && row.after != NO_LIMIT {
                grid.add(
                    &[
                        &mem::take(&mut label),
                        &row.key.to_string(),
                        &row.now,
                        &row.after,
                        row.remark.word(),
                    ],
                    style(row),
                );
            }
        }
        if !label.is_empty() {
            grid.add(&[&label, "", "", "", ""], YELLOW);
        }
    }
    grid.draw(look) + &notes + &look.left_out(all.len(), MAX_ROWS)
}

fn tally(changed: &[RecordDiff], look: Look) -> String {
    let mut sentences = Vec::new();
    let with_limits = changed
        .iter()
        .filter(|diff| diff.existence != Existence::Deleted && !diff.updates.is_empty());
    let count: usize = with_limits.clone().map(|diff| diff.updates.len()).sum();
    if count > 0 {
        let verb = if count == 1 { "changes" } else { "change" };
        let records = records::tally(with_limits.map(|diff| diff.id));
        sentences.push(format!("{} {verb} on {records}.", counted(count, "limit")));
    }
    for (existence, done) in [
        (Existence::Created, "created"),
        (Existence::Deleted, "deleted"),
    ] {
        let ids = changed
            .iter()
            .filter(|diff| diff.existence == existence)
            .map(|diff| diff.id);
        match ids.clone().count() {
            0 => {}
            1 => sentences.push(format!("{} is {done}.", records::tally(ids))),
            _ => sentences.push(format!("{} are {done}.", records::tally(ids))),
        }
    }
    if sentences.is_empty() {
        String::new()
    } else {
        look.line("", &sentences.join(" "))
    }
}
