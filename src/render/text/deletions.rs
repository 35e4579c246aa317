//! All that a delete takes away.

use std::collections::BTreeSet;
use std::mem;

use super::grid::Grid;
use super::look::{Look, YELLOW};
use super::records;
use super::settings::{repeats_name, spaced};
use crate::model::{Attribute, RecordId};
use crate::plan::{Plan, RecordDiff, Update};

/// The journal has all values. Here they must not push the names off the screen.
const MAX_VALUES: usize = 30;

pub fn deletions(plan: &Plan, diffs: &[RecordDiff], look: Look) -> String {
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

fn values(diffs: &[RecordDiff], look: Look) -> String {
    let mut grid = Grid::new(&["Record", "Goes with it", "Value"]);
    let mut count = 0;
    for diff in diffs {
        let mut label = records::path(diff.id);
        for Update { key, before, .. } in diff.updates.iter().chain(&diff.settings) {
            let is_implied = matches!(key.attribute, Attribute::Parent | Attribute::DefaultAccount)
                || repeats_name(diff.id, before.as_ref());
            let (Some(value), false) = (before, is_implied) else {
                continue;
            };
            count += 1;
            if count <= look.at_most(MAX_VALUES) {
                grid.add(
                    &[mem::take(&mut label), key.to_string(), spaced(key, value)],
                    YELLOW,
                );
            }
        }
    }
    grid.draw(look) + &look.left_out(count, MAX_VALUES)
}
