//! `show` prints inherited values as if they were a row's own. Once an account has changed, an older
//! table seems to set the former value on all below it. The journal tells that from an edit.

use super::row_edits::RowEdits;
use crate::finding::{Code, Finding};
use crate::input::table::Table;
use crate::model::{Key, Snapshot, Value};

/// Drops the edits that are none against the site as it was when the table was exported.
pub fn spare(table: &Table, now: &Snapshot, edits: &mut [RowEdits]) {
    if table.history.is_empty() {
        return;
    }
    let mut earlier = now.clone();
    for former in &table.history {
        if edits.iter().all(|it| it.own.is_empty()) {
            return;
        }
        let later = earlier.clone();
        for (id, key, value) in &former.values {
            if let Some(record) = earlier.get_mut(id) {
                record.set(key, value.clone());
            }
        }
        let mut stale = Vec::new();
        for (at, row) in edits.iter().enumerate() {
            let [then, since] =
                [&earlier, &later].map(|state| inherited_edits(table, row, state, now));
            // A row with the newer value: the table was exported after this entry.
            if then.iter().any(|key| !since.contains(key)) {
                return;
            }
            let same = |key: &Key| own(&earlier, row, key) == own(now, row, key);
            stale.extend(
                (since
                    .into_iter()
                    .filter(|key| !then.contains(key) && same(key)))
                .map(|key| (at, key)),
            );
        }
        for (at, key) in stale {
            let row = &mut edits[at];
            if row.own.extract_if(.., |it| it.key == key).count() > 0 {
                let why = format!(
                    "the row of {} has the {key} that it inherited before entry {}, and is not taken for an edit",
                    row.id, former.entry
                );
                let help = "to make that its own value, use modify; export prints own values only";
                row.findings.push(
                    Finding::new(Code::Skipped, why)
                        .help(help)
                        .into_warning(Code::Skipped),
                );
            }
        }
    }
}

fn own<'a>(state: &'a Snapshot, row: &RowEdits, key: &Key) -> Option<&'a Value> {
    state.get(&row.id)?.own.get(key)
}

/// The keys that the row would edit in `state`, but for those whose own value has changed since.
fn inherited_edits(table: &Table, row: &RowEdits, state: &Snapshot, now: &Snapshot) -> Vec<Key> {
    let edits = RowEdits::read(table, row.row, row.id.clone(), state)
        .own
        .into_iter();
    let keys = edits.map(|it| it.key);
    keys.filter(|key| own(state, row, key) == own(now, row, key))
        .collect()
}
