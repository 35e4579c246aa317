use std::collections::BTreeSet;
use std::mem;

use super::appearance::{Appearance, YELLOW};
use super::grid::Grid;
use super::records;
use super::settings::{repeats_name, spaced};
use crate::model::{Attribute, Key, RecordId, Value};
use crate::plan::{Plan, RecordDiff};

/// The journal has all values. On the screen they must not push the names away, so the values of users' associations
/// are the first to be left out.
const MAX_VALUES: usize = 30;

pub fn deletions(plan: &Plan, diffs: &[RecordDiff], look: Appearance) -> String {
    let ids: Vec<&RecordId> = diffs.iter().map(|diff| diff.id).collect();
    let owners: BTreeSet<RecordId> = ids
        .iter()
        .filter_map(|id| Some(id.assoc()?.owner()))
        .collect();
    let bare = owners
        .iter()
        .filter(|id| plan.after.contains(id) && plan.after.assocs_of(id).is_empty());
    records::heading("delete ", &ids, look)
        + &values(diffs, look)
        + &records::by_kind("left with no association: ", &Vec::from_iter(bare), look)
}

fn values(diffs: &[RecordDiff], look: Appearance) -> String {
    let mut rows: Vec<(&RecordId, &Key, &Value)> = Vec::new();
    for diff in diffs {
        let own = diff.updates.iter().chain(&diff.settings);
        let own = own.filter_map(|update| Some((diff.id, &update.key, update.before.as_ref()?)));
        rows.extend(own.filter(|(id, key, value)| {
            !matches!(key.attribute, Attribute::Parent | Attribute::DefaultAccount)
                && !repeats_name(id, Some(value))
        }));
    }
    let total = rows.len();
    if total > look.at_most(MAX_VALUES) {
        rows.retain(|(id, ..)| !id.is_user_assoc());
        rows.truncate(MAX_VALUES);
    }
    if rows.is_empty() && total > 0 {
        return look.line("  ", &format!("with {total} own values; -v lists them"));
    }
    let mut grid = Grid::new(&["Record", "Goes with it", "Value"]).with_whole(&[0, 1]);
    for of_record in rows.chunk_by(|a, b| a.0 == b.0) {
        let mut label = records::path(of_record[0].0);
        for (_, key, value) in of_record {
            grid.add(
                &[mem::take(&mut label), key.to_string(), spaced(key, value)],
                YELLOW,
            );
        }
    }
    grid.draw(look) + &look.left_out(total, rows.len())
}
