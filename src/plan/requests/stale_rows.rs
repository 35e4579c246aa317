//! `show` prints inherited values as if they were a row's own. Once an account has changed, an older table seems to set
//! the former value on all records below it. Such a cell is not taken for an edit.

use std::collections::{HashMap, HashSet};

use super::row_edits::RowEdits;
use crate::finding::{Code, Finding};
use crate::input::table::Table;
use crate::input::{Assignment, Op};
use crate::model::{
    AssocId, Attribute, Key, RecordId, RecordRef, Shape, Snapshot, Value, qos_list, shown_on,
};

type Former<'a> = HashMap<&'a RecordId, Vec<(&'a Key, &'a Option<Value>)>>;

/// Drops the edits that would only pin a value which the row once inherited.
pub fn spare(table: &Table, now: &Snapshot, edits: &mut [RowEdits]) {
    if !table.may_repeat_inherited() {
        return;
    }
    let mut former = Former::new();
    for (id, key, value) in &table.former {
        former.entry(id).or_default().push((key, value));
    }
    let of_accounts: HashMap<RecordId, Vec<Assignment>> =
        (edits.iter().filter(|it| it.id.is_account_assoc()))
            .map(|it| (it.id.clone(), it.own.clone()))
            .collect();
    let mut children: HashMap<RecordId, Vec<&RowEdits>> = HashMap::new();
    for row in edits.iter() {
        if let Some((parent, _)) = now.lineage(&row.id).nth(1) {
            children.entry(parent.clone()).or_default().push(row);
        }
    }
    // Where several rows all differ from the account's row in the same key, it is that row which was edited.
    let mut differ_together = HashSet::new();
    for (parent, rows) in &children {
        let keys: HashSet<&Key> = rows
            .iter()
            .flat_map(|row| &row.own)
            .map(|it| &it.key)
            .collect();
        for key in keys {
            let heirs = Vec::from_iter(rows.iter().filter(|row| inherits(now, &row.id, key)));
            if heirs.len() > 1
                && heirs
                    .iter()
                    .all(|row| row.own.iter().any(|it| it.key == *key))
            {
                differ_together.insert((parent.clone(), key.clone()));
            }
        }
    }
    for RowEdits {
        id, own, findings, ..
    } in edits
    {
        let Some((parent, _)) = now.lineage(id).nth(1) else {
            continue;
        };
        let stale = own.extract_if(.., |Assignment { key, op, .. }| {
            let (Some(cell), true) = (value_of(op), inherits(now, id, key)) else {
                return false;
            };
            match of_accounts
                .get(parent)
                .map(|row| row.iter().find(|it| it.key == *key))
            {
                Some(Some(of_parent)) if of_parent.op == *op => true,
                // The parent's row is as Slurm has it now, so the table is no older than that value.
                Some(None) if !differ_together.contains(&(parent.clone(), key.clone())) => false,
                _ => was_inherited(now, &former, id, key, &cell),
            }
        });
        findings.extend(stale.map(|Assignment { key, .. }| {
            let why = format!("the {key} in the row of {id} is one that it inherited from an account, and is not taken for an edit");
            let help = "to make that its own value, use modify; export prints own values only";
            Finding::new(Code::SKIPPED, why).help(help).into_warning(Code::SKIPPED)
        }));
    }
}

fn inherits(now: &Snapshot, id: &RecordId, key: &Key) -> bool {
    now.get(id).is_some_and(|record| match key.shape() {
        Shape::QosList => !qos_list::replaces_parents(record.members_at(key)),
        _ => key.attribute.row().is_inherited && !record.own.contains_key(key),
    })
}

fn value_of(op: &Op) -> Option<Value> {
    match op {
        Op::Set(value) => Some(value.clone()),
        Op::Edit(edit) => Value::set(edit.start.clone()?),
        Op::Clear | Op::Raise(_) | Op::Lower(_) => None,
    }
}

/// Whether `show` would print this value, if one account above still had a former value or parent.
fn was_inherited(now: &Snapshot, former: &Former, id: &RecordId, key: &Key, cell: &Value) -> bool {
    let lineage: Vec<RecordRef> = now.lineage(id).collect();
    let shows_cell =
        |lineage: &[RecordRef]| key.looks_same(shown_on(lineage, key).as_ref(), Some(cell));
    lineage.iter().enumerate().any(|(at, (above, record))| {
        former
            .get(above)
            .into_iter()
            .flatten()
            .any(
                |(changed, value)| match (changed.attribute, above.assoc(), value) {
                    (Attribute::Parent, Some(assoc), Some(Value::Name(parent))) => {
                        let old_parent = AssocId::of_account(&assoc.cluster, parent).into();
                        shows_cell(&Vec::from_iter(
                            lineage[..=at]
                                .iter()
                                .copied()
                                .chain(now.lineage(&old_parent)),
                        ))
                    }
                    _ if *changed == key && at > 0 => {
                        let mut earlier = (*record).clone();
                        earlier.set(key, (*value).clone());
                        let mut then = lineage.clone();
                        then[at].1 = &earlier;
                        shows_cell(&then)
                    }
                    _ => false,
                },
            )
    })
}
