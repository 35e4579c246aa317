//! Keys that are no limits. We follow a few, so that a file can run twice and show no drift.

use std::collections::BTreeSet;

use crate::model::Record;
use crate::request::{Extra, Operator};

/// Marks a record that a planned write changes in ways that we only approximate.
const UNSURE: &str = "unsure";

fn column(extra: &Extra) -> Option<&'static str> {
    match extra.keyword {
        "QosLevel" => Some("QOS"),
        known @ ("Fairshare" | "Priority" | "DefaultQOS" | "Flags" | "Description") => Some(known),
        _ => None,
    }
}

fn items(list: &str) -> BTreeSet<String> {
    list.split(',')
        .filter(|item| !item.is_empty())
        .map(str::to_ascii_lowercase)
        .collect()
}

/// The column after the extra, in the form that Slurm prints.
fn result(record: &Record, column: &str, extra: &Extra) -> BTreeSet<String> {
    let mut list = items(record.other(column));
    // An association without a QOS list of its own keeps amendments to its parent's.
    let amends = column == "QOS" && list.iter().all(|item| item.starts_with(['+', '-']));
    let sign = if extra.operator == Operator::Add {
        '+'
    } else {
        '-'
    };
    match extra.operator {
        Operator::Assign => list = items(&extra.value),
        _ if amends => {
            let typed = items(&extra.value);
            list.retain(|item| item.get(1..).is_none_or(|name| !typed.contains(name)));
            list.extend(typed.iter().map(|name| format!("{sign}{name}")));
        }
        Operator::Add => list.extend(items(&extra.value)),
        Operator::Remove => list = &list - &items(&extra.value),
    }
    list
}

/// Whether the record is known to have this already.
pub fn is_settled(record: &Record, extra: &Extra) -> bool {
    if extra.keyword == "Parent" {
        return record
            .parent
            .as_ref()
            .is_some_and(|parent| parent.eq_ignore_ascii_case(&extra.value));
    }
    // Flags may be abbreviated, and we read an account's Description not at all.
    let may_hide_change =
        extra.value.is_empty() || extra.keyword == "Flags" && extra.operator == Operator::Remove;
    let is_list = |column: &str| !record.other(column).is_empty();
    !may_hide_change
        && record.other(UNSURE).is_empty()
        && column(extra).is_some_and(|column| {
            is_list(column) && result(record, column, extra) == items(record.other(column))
        })
}

pub fn apply(record: &mut Record, extras: &[Extra]) {
    for extra in extras {
        if let Some(column) = column(extra) {
            record.set_other(
                column,
                &Vec::from_iter(result(record, column, extra)).join(","),
            );
            record.set_other(UNSURE, "yes");
        }
    }
}
