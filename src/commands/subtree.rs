//! The conditions of a command that is about one cluster, or one account on it.

use crate::cli::usage;
use crate::input::command;
use crate::model::{Entity, Name, Selector};
use crate::outcome::Stop;
use crate::text::only;

pub enum Bare {
    Cluster,
    Account,
}

/// Returns the cluster, if one is named, and the top account.
pub fn conditions(verb: &str, bare: Bare, words: &[String]) -> Result<(Option<Name>, Name), Stop> {
    let key = match bare {
        Bare::Cluster => "cluster",
        Bare::Account => "account",
    };
    let words =
        words.iter().map(
            |word| match word.contains('=') || word.eq_ignore_ascii_case("where") {
                true => word.clone(),
                false => format!("{key}={word}"),
            },
        );
    let selector = command::parse_conditions(&Vec::from_iter(words)).map_err(Stop::refused)?;
    let Selector {
        entity,
        names,
        clusters,
        mut accounts,
        partitions,
        filters,
        ..
    } = selector;
    if entity == Entity::Qos
        || !names.is_empty()
        || !partitions.is_empty()
        || !filters.is_empty()
        || clusters.len() > 1
        || accounts.len() > 1
    {
        let why = format!("{verb} takes at most one cluster and one account");
        return Err(usage(why, &format!("{verb} [cluster=NAME] [account=NAME]")).into());
    }
    Ok((only(clusters), accounts.pop().unwrap_or_else(Name::root)))
}
