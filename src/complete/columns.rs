//! The columns that `show ... format=` takes.

use crate::input::keywords::{self, Object, Verb};
use crate::model::{Attribute, Kind};
use crate::text::starts_with_ignoring_case;

/// For each word after `show`, the columns that are not keys of a record.
const COLUMNS: [(&str, &str); 16] = [
    ("accounts", "Account Coordinators"),
    ("acct", "Account Coordinators"),
    ("associations", "Cluster Account User Partition ID ParentID"),
    (
        "clusters",
        "Cluster ControlHost ControlPort RPC TRES NodeCount NodeNames",
    ),
    ("users", "User Coordinators DefaultAccount DefaultWCKey"),
    ("qos", "Name ID"),
    (
        "events",
        "Cluster NodeName Start End Duration Event State Reason TRES User",
    ),
    ("federation", "Federation Cluster Features FedState"),
    ("problems", "Cluster Account User Problem"),
    (
        "resource",
        "Name Server ServerType Type Count Allocated Cluster Description",
    ),
    (
        "reservations",
        "Cluster Name Start End TRES NodeNames Flags UnusedWall",
    ),
    (
        "resv",
        "Cluster Name Start End TRES NodeNames Flags UnusedWall",
    ),
    ("transactions", "TimeStamp Action Actor Where Info"),
    ("txn", "TimeStamp Action Actor Where Info"),
    ("tres", "Type Name ID"),
    ("wckeys", "WCKey Cluster User ID"),
];

/// Gives the list that has been typed so far, if the word is a `format=`.
pub fn typed_in(word: &str) -> Option<&str> {
    let (key, list) = word.split_once('=')?;
    (key.len() > 1 && starts_with_ignoring_case("format", key)).then_some(list)
}

/// Gives each column with what it holds. `words` are the words of the `show` so far.
pub fn of(words: &[String]) -> Vec<(&'static str, &'static str)> {
    let Some(object) = words
        .get(1)
        .and_then(|it| keywords::find(keywords::objects(Verb::Show), it))
    else {
        return Vec::new();
    };
    let has_assocs = words
        .iter()
        .any(|it| it.len() > 4 && starts_with_ignoring_case("WithAssoc", it));
    let kinds = match object.meaning {
        Object::Association => vec![Kind::Association],
        Object::Entity(entity) if has_assocs || entity.kind() == Kind::Cluster => {
            vec![entity.kind(), entity.limit_holder()]
        }
        Object::Entity(entity) => vec![entity.kind()],
        _ => Vec::new(),
    };
    let is_shown = |name: &str| name == object.name || has_assocs && name == "associations";
    let plain =
        (COLUMNS.iter().filter(|(name, _)| is_shown(name))).flat_map(|(_, all)| all.split(' '));
    let keys = kinds
        .into_iter()
        .flat_map(Attribute::of)
        .filter(|it| !it.is_of_wckeys());
    let keys = keys.map(|it| match it.row().column {
        "" => (it.name(), it.row().about),
        column => (column, it.row().about),
    });
    let mut columns = Vec::from_iter(keys.chain(plain.map(|name| (name, ""))));
    columns.sort_by_key(|(name, _)| *name);
    columns.dedup_by_key(|(name, _)| *name);
    columns
}
