//! Names many records in few lines.

use std::collections::BTreeMap;

use super::appearance::Appearance;
use crate::model::{AssocId, Entity, Kind, RecordId};
use crate::text::{counted, some_of};

/// So many records get a line each.
pub const FEW: usize = 6;
/// Longer lists of names are written with ranges.
const MAX_SPELLED_OUT: usize = 30;
const MAX_NAMES: usize = 250;
const MAX_LINES: usize = 60;

fn noun(id: &RecordId) -> &'static str {
    match id.kind() {
        Kind::Association => "association",
        _ => Entity::of(id).noun(),
    }
}

/// Counts records by kind, as in `3 associations and 1 QOS`.
pub fn tally<'a>(ids: impl Iterator<Item = &'a RecordId>) -> String {
    let mut counts: BTreeMap<Kind, (&str, usize)> = BTreeMap::new();
    for id in ids {
        counts.entry(id.kind()).or_insert((noun(id), 0)).1 += 1;
    }
    let parts: Vec<String> = counts
        .into_values()
        .rev()
        .map(|(noun, count)| counted(count, noun))
        .collect();
    match parts.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// Names a record for a table cell, as in `alpha/physics/bo/short`.
pub fn path(id: &RecordId) -> String {
    let Some(AssocId {
        cluster,
        account,
        user,
        partition,
    }) = id.assoc()
    else {
        return id.brief();
    };
    let mut parts: Vec<&str> = vec![cluster, account, user, partition];
    parts.retain(|part| !part.is_empty());
    parts.join("/")
}

/// `ids` must be sorted. `what` is printed before them.
pub fn heading(what: &str, ids: &[&RecordId], look: Appearance) -> String {
    if ids.len() <= FEW {
        return ids
            .iter()
            .map(|id| look.heading(&format!("{what}{id}")))
            .collect();
    }
    let mut text = look.heading(&format!("{what}{}:", tally(ids.iter().copied())));
    text += &by_kind("  ", ids, look);
    let lines = accounts_by_members(ids);
    for (members, accounts) in lines.iter().take(look.at_most(MAX_LINES)) {
        text += &look.fold("  ", &members.line(accounts, look));
    }
    text + &look.left_out(lines.len(), MAX_LINES)
}

/// Prints one line for each kind of record that has just a name. `ids` must be sorted.
pub fn by_kind(start: &str, ids: &[&RecordId], look: Appearance) -> String {
    let kinds = ids
        .chunk_by(|a, b| a.kind() == b.kind())
        .filter(|ids| ids[0].assoc().is_none());
    let lines = kinds.map(|of_kind| {
        let names: Vec<&str> = of_kind.iter().map(|id| id.name().as_str()).collect();
        look.fold(start, &listed(noun(of_kind[0]), &names, look))
    });
    lines.collect()
}

/// The members that several accounts have in common. Without users, it stands for the accounts' own associations.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Members<'a> {
    cluster: &'a str,
    partition: &'a str,
    users: Vec<&'a str>,
}

impl Members<'_> {
    fn line(&self, accounts: &[&str], look: Appearance) -> String {
        let mut text = listed("account", accounts, look);
        if !self.users.is_empty() {
            text = format!("{} in {text}", listed("user", &self.users, look));
        }
        if !self.partition.is_empty() {
            text += &format!(" in partition {}", self.partition);
        }
        format!("{text} on cluster {}", self.cluster)
    }
}

fn accounts_by_members<'a>(ids: &[&'a RecordId]) -> BTreeMap<Members<'a>, Vec<&'a str>> {
    let mut users: BTreeMap<(&str, &str, &str), Vec<&str>> = BTreeMap::new();
    let mut accounts: BTreeMap<Members, Vec<&str>> = BTreeMap::new();
    for AssocId {
        cluster,
        account,
        user,
        partition,
    } in ids.iter().filter_map(|id| id.assoc())
    {
        if user.is_empty() {
            accounts
                .entry(Members {
                    cluster,
                    partition,
                    users: Vec::new(),
                })
                .or_default()
                .push(account);
        } else {
            users
                .entry((cluster, partition, account))
                .or_default()
                .push(user);
        }
    }
    for ((cluster, partition, account), users) in users {
        accounts
            .entry(Members {
                cluster,
                partition,
                users,
            })
            .or_default()
            .push(account);
    }
    accounts
}

fn listed(noun: &str, names: &[&str], look: Appearance) -> String {
    listed_with_ranges(noun, names, look.at_most(MAX_SPELLED_OUT))
}

/// With more names than `spelled_out`, those that count up are written as ranges.
pub fn listed_with_ranges(noun: &str, names: &[&str], spelled_out: usize) -> String {
    let plural = if names.len() > 1 && noun != "QOS" {
        "s"
    } else {
        ""
    };
    let names = if names.len() > spelled_out {
        some_of(ranges(names), MAX_NAMES)
    } else {
        names.join(", ")
    };
    format!("{noun}{plural} {names}")
}

/// A name, cut before the digits at its end.
struct Numbered<'a> {
    stem: &'a str,
    digits: &'a str,
}

impl Numbered<'_> {
    fn is_followed_by(&self, next: &Self) -> bool {
        let Ok(number) = self.digits.parse::<u32>() else {
            return false;
        };
        self.stem == next.stem
            && format!("{:01$}", u64::from(number) + 1, self.digits.len()) == next.digits
    }
}

/// `u01, u02, u03` becomes `u[01-03]`.
fn ranges(names: &[&str]) -> Vec<String> {
    let mut names: Vec<Numbered> = (names.iter())
        .map(|name| name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len()))
        .map(|(stem, digits)| Numbered { stem, digits })
        .collect();
    names.sort_by_key(|name| (name.stem, name.digits.len(), name.digits));
    let runs = names
        .chunk_by(Numbered::is_followed_by)
        .map(|run| match run {
            [first, .., last] => format!("{}[{}-{}]", first.stem, first.digits, last.digits),
            _ => run
                .iter()
                .flat_map(|name| [name.stem, name.digits])
                .collect(),
        });
    runs.collect()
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
