//! Names many records in few lines.

use std::collections::BTreeMap;

use super::Look;
use crate::model::RecordId;
use crate::text::{counted, some_of};

/// So many records get a line each.
const FEW: usize = 6;
/// Longer lists of names are written with ranges.
const MAX_SPELLED_OUT: usize = 30;
const MAX_NAMES: usize = 250;
const MAX_LINES: usize = 60;

/// `3 associations and 1 QOS`.
pub fn tally<'a>(ids: impl Iterator<Item = &'a RecordId>) -> String {
    let (qos, assocs): (Vec<_>, Vec<_>) = ids.partition(|id| id.is_qos());
    let kinds = [(assocs.len(), "association"), (qos.len(), "QOS")]
        .into_iter()
        .filter(|(count, _)| *count > 0);
    kinds
        .map(|(count, noun)| counted(count, noun))
        .collect::<Vec<_>>()
        .join(" and ")
}

/// `alpha/physics/bo/short`, for a table cell.
pub fn path(id: &RecordId) -> String {
    let Some(at) = id.assoc() else {
        return id.brief();
    };
    let parts = [&at.cluster, &at.account, &at.user, &at.partition]
        .into_iter()
        .filter(|part| !part.is_empty());
    parts.map(|part| &**part).collect::<Vec<_>>().join("/")
}

/// `ids` are sorted. `what` goes before them.
pub fn heading(what: &str, ids: &[&RecordId], look: Look) -> String {
    if ids.len() <= FEW {
        return ids
            .iter()
            .map(|id| look.heading(&format!("{what}{id}")))
            .collect();
    }
    let mut users: BTreeMap<(&str, &str, &str), Vec<&str>> = BTreeMap::new();
    let mut accounts: BTreeMap<(&str, &str, Vec<&str>), Vec<&str>> = BTreeMap::new();
    let mut qos = Vec::new();
    for id in ids {
        match id.assoc() {
            None => qos.push(&**id.name()),
            Some(at) if at.is_user() => users
                .entry((&at.cluster, &at.partition, &at.account))
                .or_default()
                .push(&at.user),
            Some(at) => accounts
                .entry((&at.cluster, "", Vec::new()))
                .or_default()
                .push(&at.account),
        }
    }
    for ((cluster, partition, account), users) in users {
        accounts
            .entry((cluster, partition, users))
            .or_default()
            .push(account);
    }
    let line = |((cluster, partition, users), accounts): (&(&str, &str, Vec<&str>), &Vec<&str>)| {
        let parts = [
            listed("user", users, look),
            listed("account", accounts, look),
            listed("partition", &[partition], look),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        look.fold(
            "  ",
            &format!("{} on cluster {cluster}", parts.join(" in ")),
        )
    };
    let mut text = look.heading(&format!("{what}{}:", tally(ids.iter().copied())));
    text.extend(listed("QOS", &qos, look).map(|qos| look.fold("  ", &qos)));
    text.extend(accounts.iter().take(look.at_most(MAX_LINES)).map(line));
    text + &look.left_out(accounts.len(), MAX_LINES)
}

fn listed(noun: &str, names: &[&str], look: Look) -> Option<String> {
    names.first().filter(|name| !name.is_empty())?;
    let plural = if names.len() > 1 && noun != "QOS" {
        "s"
    } else {
        ""
    };
    let names = if names.len() > look.at_most(MAX_SPELLED_OUT) {
        some_of(ranges(names), MAX_NAMES)
    } else {
        names.join(", ")
    };
    Some(format!("{noun}{plural} {names}"))
}

/// `u01, u02, u03` becomes `u[01-03]`.
fn ranges(names: &[&str]) -> Vec<String> {
    let mut parts: Vec<(&str, &str)> = names
        .iter()
        .map(|name| name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len()))
        .collect();
    parts.sort_by_key(|(stem, digits)| (*stem, digits.len(), *digits));
    let follows = |(stem, digits): &(&str, &str), (next_stem, next): &(&str, &str)| {
        let successor = digits
            .parse::<u32>()
            .map(|number| format!("{:01$}", u64::from(number) + 1, digits.len()));
        stem == next_stem && successor.is_ok_and(|successor| successor == *next)
    };
    let range = |run: &[(&str, &str)]| match run {
        [(stem, first), .., (_, last)] => format!("{stem}[{first}-{last}]"),
        _ => run
            .iter()
            .flat_map(|(stem, digits)| [*stem, *digits])
            .collect(),
    };
    parts.chunk_by(follows).map(range).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_holds_only_names_that_are_there() {
        assert_eq!(
            super::ranges(&["ada", "n08", "n09", "n10", "n12", "u10", "u8", "u9"]),
            ["ada", "n[08-10]", "n12", "u[8-10]"]
        );
    }
}
