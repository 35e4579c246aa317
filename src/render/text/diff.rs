//! The diff: what each record has now, and what it will have.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::mem;

use anstyle::Style;

use super::appearance::{Appearance, FAINT, GREEN, YELLOW};
use super::deletions::deletions;
use super::grid::Grid;
use super::limit_table::{LimitRow, LimitTable, NO_LIMIT, Trend};
use super::moved_users::moved_users;
use super::records;
use super::settings::Setting;
use super::tree::tree;
use crate::model::RecordId;
use crate::plan::{Existence, Plan, RecordDiff, UsageReset};
use crate::text::counted;

/// With more different tables than this, the records share one.
const MAX_TABLES: usize = 12;
/// With more different tables than this, the new records are shown as a tree.
const MAX_NEW_TABLES: usize = 2;
const MAX_ROWS: usize = 400;
const MAX_UNCHECKED: usize = 100;

struct Group<'a> {
    table: LimitTable,
    ids: Vec<&'a RecordId>,
}

pub fn diff(plan: &Plan, look: Appearance) -> String {
    let is_moved = |id: &RecordId| plan.moved.iter().any(|(from, to)| from == id || to == id);
    let diffs = plan.diffs().filter(|diff| !is_moved(diff.id));
    let (changed, mut unchanged): (Vec<_>, Vec<_>) = diffs.partition(RecordDiff::is_change);
    unchanged.retain(|diff| !diff.named.is_empty());
    let unchanged: Vec<&RecordId> = unchanged.iter().map(|diff| diff.id).collect();
    let (deleted, changed): (Vec<_>, Vec<_>) = changed
        .into_iter()
        .partition(|diff| diff.existence == Existence::Deleted);
    let mut groups = groups(plan, &changed);
    let summary = tally(&groups, &changed, &deleted, look);
    let is_new = |group: &Group| group.table.existence == Existence::Created;
    let mut created = String::new();
    if groups.iter().filter(|it| is_new(it)).count() > MAX_NEW_TABLES {
        groups.retain(|it| !is_new(it));
        created = tree(plan, &changed, look);
    }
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

    let renames = plan
        .renamed()
        .map(|(from, to)| look.heading(&format!("rename user {from} to {to}")));
    let replaced = Vec::from_iter(plan.deleted().filter(|id| plan.after.contains(id)));
    let mut parts = vec![
        renames.collect(),
        moved_users(plan, look),
        deletions(plan, &deleted, look),
        records::heading("delete and add again ", &replaced, look),
        created,
    ];
    parts.extend(groups.iter().map(|group| table(group, look)));
    parts.push(shared_table(&singles, look));
    let (mut set, mut reset) = (String::new(), BTreeSet::from_iter(&plan.resets));
    for UsageReset { cluster, ids, to } in plan.usage_resets().filter(|it| it.to > 0) {
        let title = format!("set RawUsage={to} on cluster {cluster} for ");
        set += &records::heading(&title, &Vec::from_iter(ids), look);
        reset.retain(|id| !ids.contains(id));
    }
    parts.push(set + &records::heading("reset the usage of ", &Vec::from_iter(reset), look));
    parts.push(records::heading("no change: ", &unchanged, look));
    parts.push(look.lines("sent, not checked: ", &plan.unchecked(), MAX_UNCHECKED));
    parts.retain(|part| !part.is_empty());
    parts.join("\n") + &summary
}

fn groups<'a>(plan: &Plan, changed: &[RecordDiff<'a>]) -> Vec<Group<'a>> {
    let descendants = plan.descendants();
    let mut alike: HashMap<LimitTable, Vec<&RecordId>> = HashMap::new();
    for diff in changed {
        let table = LimitTable::of(plan, diff, descendants.get(diff.id));
        // A user, an account or a cluster comes with an association, and the association is shown.
        if !table.is_empty() || diff.id.kind().holds_limits() {
            alike.entry(table).or_default().push(diff.id);
        }
    }
    alike
        .into_iter()
        .map(|(table, ids)| Group { table, ids })
        .collect()
}

fn style(row: &LimitRow) -> Style {
    match row.remark {
        Trend::Same => FAINT,
        Trend::Higher | Trend::Cleared => GREEN,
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

fn table(Group { table, ids }: &Group, look: Appearance) -> String {
    let mut text = records::heading(verb(table.existence), ids, look);
    let mut settings = Grid::new(&["Setting", "Now", "After", ""]);
    for Setting {
        key,
        now,
        after,
        remark,
    } in &table.settings
    {
        settings.add(&[&key.to_string(), now, after, remark], YELLOW);
    }
    text += &settings.draw(look);
    for (title, rows) in [("Limit", &table.rows), ("In force", &table.in_force)] {
        let mut grid = limits_grid(title, rows, true);
        if !grid.fits(look) {
            grid = limits_grid(title, rows, false);
        }
        text += &grid.draw(look);
    }
    text.extend(table.notes.iter().map(|note| look.fold("  ", note)));
    text
}

fn limits_grid(title: &str, rows: &[LimitRow], explained: bool) -> Grid {
    let mut grid = Grid::new(&[title, "TRES", "Now", "After", ""]);
    for rows in rows.chunk_by(|a, b| a.key.attribute == b.key.attribute) {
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

fn shared_table(groups: &[Group], look: Appearance) -> String {
    let mut all: Vec<(&RecordId, &LimitTable)> = groups
        .iter()
        .flat_map(|group| group.ids.iter().map(|id| (*id, &group.table)))
        .collect();
    all.sort_by_key(|(id, _)| *id);
    let has_settings = groups.iter().any(|group| !group.table.settings.is_empty());
    let mut grid = Grid::new(&[
        "Record",
        if has_settings { "Key" } else { "Limit" },
        "Now",
        "After",
        "",
    ])
    .with_whole(&[0, 1]);
    let mut notes = String::new();
    for (id, table) in all.iter().take(look.at_most(MAX_ROWS)) {
        let mut label = verb(table.existence).to_owned() + &records::path(id);
        notes.extend(
            table
                .notes
                .iter()
                .map(|note| look.fold("  ", &format!("{label} {note}"))),
        );
        for Setting {
            key,
            now,
            after,
            remark,
        } in &table.settings
        {
            grid.add(
                &[&mem::take(&mut label), &key.to_string(), now, after, remark],
                YELLOW,
            );
        }
        for row in table.rows.iter().chain(&table.in_force) {
            if row.remark != Trend::Same || row.key.is_gpu() && row.after != NO_LIMIT {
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
    if !grid.can_fold_into(look) {
        grid = grid.with_headings();
    }
    grid.draw(look) + &notes + &look.left_out(all.len(), MAX_ROWS)
}

fn tally(
    groups: &[Group],
    changed: &[RecordDiff],
    deleted: &[RecordDiff],
    look: Appearance,
) -> String {
    let limits = changed.iter().map(|diff| (diff.id, diff.updates.len()));
    let kept = groups
        .iter()
        .filter(|group| group.table.existence == Existence::Kept);
    let settings =
        kept.flat_map(|group| group.ids.iter().map(|id| (*id, group.table.settings.len())));
    let created = changed
        .iter()
        .filter(|diff| diff.existence == Existence::Created);
    let sentences = [
        values_change("limit", limits.collect()),
        values_change("setting", settings.collect()),
        records_are("created", created.map(|diff| diff.id).collect()),
        records_are("deleted", deleted.iter().map(|diff| diff.id).collect()),
    ];
    let sentences = Vec::from_iter(sentences.into_iter().flatten());
    match sentences.join(" ") {
        text if (1..=look.width.into()).contains(&text.len()) => look.line("", &text),
        _ => look.lines("", &sentences, usize::MAX),
    }
}

/// `counts` has each record with the number of its changes.
fn values_change(noun: &str, mut counts: Vec<(&RecordId, usize)>) -> Option<String> {
    counts.retain(|(_, count)| *count > 0);
    let count: usize = counts.iter().map(|(_, count)| count).sum();
    let verb = if count == 1 { "changes" } else { "change" };
    let records = records::tally(counts.iter().map(|(id, _)| *id));
    (count > 0).then(|| format!("{} {verb} on {records}.", counted(count, noun)))
}

fn records_are(done: &str, ids: Vec<&RecordId>) -> Option<String> {
    let verb = if ids.len() == 1 { "is" } else { "are" };
    (!ids.is_empty()).then(|| format!("{} {verb} {done}.", records::tally(ids.into_iter())))
}
