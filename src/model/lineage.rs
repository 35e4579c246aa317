//! A newer slurmdbd keeps each association's place as a text, such as `/science/chem/0-ada/gpu/`,
//! and finds what to delete with SQL's LIKE on that text.

use std::collections::HashMap;

use super::id::RecordId;
use super::name::Name;
use super::snapshot::Snapshot;

impl Snapshot {
    /// The lineage that the association should have, given its place in the tree.
    pub fn true_lineage(&self, id: &RecordId) -> String {
        let mut parts: Vec<String> = Vec::new();
        for assoc in self.lineage(id).filter_map(|(id, _)| id.assoc()) {
            if assoc.is_user() {
                parts.extend(assoc.partition.unless_empty());
                parts.push(format!("0-{}", assoc.user));
            } else if !assoc.is_root() {
                parts.push(assoc.account.to_string());
            }
        }
        parts.iter().rev().fold("/".to_owned(), |text, part| {
            text + &part.to_ascii_lowercase() + "/"
        })
    }

    pub fn stored_lineage(&self, id: &RecordId) -> String {
        let stale = self.stale_lineages.get(id).cloned();
        stale.unwrap_or_else(|| self.true_lineage(id))
    }

    pub fn has_former_name(&self, id: &RecordId) -> bool {
        let stale = self.stale_lineages.get(id).zip(id.assoc());
        stale.is_some_and(|(lineage, assoc)| has_former_name(lineage, &assoc.user))
    }
}

/// Whether this is the lineage of an association that its user had under another name.
pub fn has_former_name(lineage: &str, user: &Name) -> bool {
    !user.is_empty()
        && !lineage
            .to_lowercase()
            .contains(&format!("/0-{}/", user.to_lowercase()))
}

/// Patterns in which `_` stands for any one character, each with a value.
pub struct LikePatterns<T> {
    /// The patterns are grouped by length, and then by the places of `_`, so that a lookup tries only a few.
    patterns: HashMap<usize, HashMap<Vec<usize>, HashMap<String, T>>>,
}

impl<T> Default for LikePatterns<T> {
    fn default() -> Self {
        Self {
            patterns: HashMap::new(),
        }
    }
}

impl<T> FromIterator<(String, T)> for LikePatterns<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(items: I) -> Self {
        let mut likes = Self::default();
        for (pattern, value) in items {
            likes.insert(&pattern, value);
        }
        likes
    }
}

impl<T> LikePatterns<T> {
    pub fn insert(&mut self, pattern: &str, value: T) {
        let wild = pattern.chars().enumerate().filter(|(_, c)| *c == '_');
        (self.patterns.entry(pattern.chars().count()).or_default())
            .entry(wild.map(|(at, _)| at).collect())
            .or_default()
            .insert(pattern.to_ascii_lowercase(), value);
    }

    /// The values of the patterns that match all of the text.
    pub fn matching<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a T> {
        let of_length = self.patterns.get(&text.chars().count());
        of_length
            .into_iter()
            .flatten()
            .filter_map(|(wild, values)| {
                let masked = (text.chars().enumerate()).map(|(at, c)| {
                    if wild.contains(&at) {
                        '_'
                    } else {
                        c.to_ascii_lowercase()
                    }
                });
                values.get(&String::from_iter(masked))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestSite, id};

    #[test]
    fn a_lineage_is_written_as_slurmdbd_does() {
        let site = TestSite::seeded().0;
        assert_eq!(site.true_lineage(&id("alpha/root")), "/");
        assert_eq!(
            site.true_lineage(&id("alpha/physics/bo/short")),
            "/science/physics/0-bo/short/"
        );
    }

    #[test]
    fn only_the_underscore_of_a_pattern_is_wild() {
        let likes = LikePatterns::from_iter([("a_b".to_owned(), 1), ("c.d".to_owned(), 2)]);
        let found = |text| likes.matching(text).copied().collect::<Vec<_>>();
        assert_eq!([found("aéb"), found("a_b"), found("c.d")], [[1], [1], [2]]);
        assert!(found("c_d").is_empty() && found("ab").is_empty());
    }
}
