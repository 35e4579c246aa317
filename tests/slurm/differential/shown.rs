//! What the database must hold, by a JSON report alone.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{State, set_own};

fn items<'a>(report: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    report[list].as_array().unwrap().iter()
}

fn path(record: &Value) -> String {
    let parts = ["cluster", "account", "user", "partition", "qos"]
        .map(|key| Some((key, record[key].as_str()?)));
    let path = match Vec::from_iter(parts.into_iter().flatten())[..] {
        [(kind, name)] => format!("{kind}/{name}"),
        ref parts => Vec::from_iter(parts.iter().map(|(_, name)| *name)).join("/"),
    };
    path.replace(' ', "␣")
}

fn field(change: &Value) -> String {
    Vec::from_iter(
        ["field", "tres", "cluster"]
            .iter()
            .filter_map(|key| change[key].as_str()),
    )
    .join(" ")
}

/// The start, with users under the names that the report uses.
fn renamed(start: &State, report: &Value) -> State {
    items(report, "renamed").fold(start.clone(), |state, rename| {
        let [from, to] =
            ["from", "to"].map(|side| rename[side].as_str().unwrap().replace(' ', "␣"));
        let renamed = state.into_iter().map(|(key, value)| {
            let (path, rest) = key.split_at(key.find(' ').unwrap_or(key.len()));
            let mut parts = Vec::from_iter(path.splitn(4, '/'));
            let at = if parts[0] == "user" { 1 } else { 2 };
            if parts.get(at) == Some(&from.as_str()) {
                parts[at] = &to;
            }
            (parts.join("/") + rest, value)
        });
        renamed.collect()
    })
}

/// `start` has own values.
pub fn applied(start: &State, report: &Value) -> State {
    let mut state = renamed(start, report);
    for record in items(report, "created").chain(items(report, "created_entities")) {
        state.insert(path(record), "exists".to_owned());
    }
    for change in items(report, "changes") {
        let own = change["after"]
            .as_u64()
            .filter(|_| change["after_inherited_from"].is_null());
        set_own(
            &mut state,
            &path(&change["record"]),
            &field(change),
            &own.map_or(String::new(), |it| it.to_string()),
        );
    }
    for setting in items(report, "settings") {
        set_own(
            &mut state,
            &path(&setting["record"]),
            &field(setting),
            setting["after"].as_str().unwrap_or_default(),
        );
    }
    // Only the record itself goes here. Each of its values has to be listed above.
    for record in items(report, "deleted").chain(items(report, "deleted_entities")) {
        state.remove(&path(record));
    }
    // A cluster is there by its associations.
    state.retain(|key, _| !key.starts_with("cluster/"));
    state
}

/// The record, then the accounts above it, by the database's own parent column.
fn lineage(state: &State, record: &str) -> Vec<String> {
    let next = |at: &String| {
        let parts = Vec::from_iter(at.split('/'));
        let parent = if parts.len() > 2 {
            parts[1]
        } else {
            state.get(&format!("{at} Parent"))?
        };
        Some(format!("{}/{parent}", parts[0]))
    };
    std::iter::successors(Some(record.to_owned()), next).collect()
}

/// The value in force, and the record that holds it.
fn in_force(state: &State, record: &str, limit: &str) -> Option<(String, String)> {
    let mut holders = lineage(state, record)
        .into_iter()
        .take(if limit.starts_with("Grp") {
            1
        } else {
            usize::MAX
        });
    holders.find_map(|at| Some((state.get(&format!("{at} {limit}"))?.clone(), at)))
}

fn allowed_qos(state: &State, record: &str) -> BTreeSet<String> {
    let mut allowed = BTreeSet::new();
    for list in lineage(state, record)
        .iter()
        .rev()
        .filter_map(|at| state.get(&format!("{at} QOS")))
    {
        if !list.starts_with(['+', '-']) {
            allowed.clear();
        }
        for item in list.split(',') {
            match item.strip_prefix('-') {
                Some(name) => allowed.remove(name),
                None => allowed.insert(item.trim_start_matches('+').to_owned()),
            };
        }
    }
    allowed
}

/// What the report says of the values in force, and the database does not bear out.
pub fn wrong_in_force(start: &State, end: &State, report: &Value) -> Vec<String> {
    let start = &renamed(start, report);
    let mut wrong = Vec::new();
    for change in items(report, "changes").chain(items(report, "in_force")) {
        let (record, limit) = (path(&change["record"]), field(change));
        // A user who moves is compared with the association that they leave.
        let moved = items(report, "moved")
            .find(|it| it["to"] == change["record"] && change.get("applied").is_none());
        let former = moved.map_or(record.clone(), |it| path(&it["from"]));
        for (side, state, record) in [("before", start, former), ("after", end, record)]
            .into_iter()
            .filter(|(_, state, record)| state.contains_key(record))
        {
            let told = change[side]
                .as_u64()
                .map(|value| (value.to_string(), source(change, side, &record)));
            let stored = match &told {
                // Those of a QOS, and of each account above, bind beside the record's own.
                Some((_, source)) if source.starts_with("qos/") || limit.starts_with("Grp") => {
                    in_force(state, source, &limit)
                }
                None if change.get("applied").is_none() => continue,
                _ => in_force(state, &record, &limit),
            };
            // Only the record's own value is looked up to the megabyte.
            let may_be_rounded = limit.ends_with(" mem")
                && told
                    .as_ref()
                    .zip(stored.as_ref())
                    .is_some_and(|(told, stored)| told.1 == stored.1 && told.1 != record);
            if told != stored && !may_be_rounded {
                wrong.push(format!("{side} {record} {limit} is {stored:?}"));
            }
        }
    }
    for list in items(report, "settings").filter(|setting| setting["field"] == "QOS") {
        let record = path(&list["record"]);
        let [before, after] = [start, end].map(|state| allowed_qos(state, &record));
        let told = ["gained", "lost"].map(|side| {
            BTreeSet::from_iter(items(list, side).map(|it| it.as_str().unwrap().to_owned()))
        });
        if start.contains_key(&record)
            && end.contains_key(&record)
            && told != [&after - &before, &before - &after]
        {
            wrong.push(format!(
                "the QOS of {record} go from {before:?} to {after:?}"
            ));
        }
    }
    wrong
}

fn source(change: &Value, side: &str, record: &str) -> String {
    match (
        change.get(format!("{side}_from")),
        change[format!("{side}_inherited_from")].as_str(),
    ) {
        (Some(source), _) => path(source),
        (_, Some(account)) => format!("{}/{account}", record.split('/').next().unwrap()),
        _ => record.to_owned(),
    }
}
