//! Names that differ for us, and are one name for Slurm's database.
//!
//! The database ignores letter case and accents, and its keys hold only the start of a name. An
//! `add` of such a twin overwrites the record that is there.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::id::{Kind, RecordId};
use super::name::Name;

/// The number of characters of a name that a key of the database holds.
pub const KEY_LENGTH: usize = 42;

/// Two names can be twins only if at least one of them is unusual.
pub fn is_unusual(name: &str) -> bool {
    name.len() >= KEY_LENGTH || !name.is_ascii()
}

/// How a database compares letters. sacctmgr does not tell which of the two a site has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Collation {
    Unicode,
    /// This collation was long the default of MySQL and MariaDB. It takes ü for y.
    Swedish,
}

impl Collation {
    const ALL: [Self; 2] = [Self::Unicode, Self::Swedish];

    /// The form in which the first `length` characters of the name are compared.
    fn fold(self, name: &str, length: usize) -> String {
        let mut folded = String::new();
        for letter in name.chars().take(length).flat_map(char::to_lowercase) {
            match (self, letter) {
                (Self::Swedish, 'ü') => folded.push('y'),
                (Self::Swedish, 'æ') => folded.push('ä'),
                (Self::Swedish, 'ß') => folded.push('s'),
                (Self::Swedish, 'å' | 'ä' | 'ö') => folded.push(letter),
                (_, 'ß') => folded.push_str("ss"),
                (_, 'æ') => folded.push_str("ae"),
                (_, 'ø') => folded.push('o'),
                (_, 'ł') => folded.push('l'),
                (_, 'ı') => folded.push('i'),
                (_, 'ð' | 'đ') => folded.push('d'),
                _ => folded.extend(
                    [letter]
                        .into_iter()
                        .nfd()
                        .filter(|it| !is_combining_mark(*it)),
                ),
            }
        }
        folded
    }
}

/// Whether the names differ, and the database takes their first `length` characters for equal.
pub fn are_twins(one: &Name, other: &Name, length: usize) -> bool {
    one != other
        && (is_unusual(one) || is_unusual(other))
        && Collation::ALL
            .iter()
            .any(|it| it.fold(one, length) == it.fold(other, length))
}

/// The plain names that would be twins of `name`.
pub fn plain_forms(name: &Name) -> impl Iterator<Item = Name> {
    let collations = if is_unusual(name) {
        &Collation::ALL[..]
    } else {
        &[]
    };
    collations
        .iter()
        .map(|it| Name::new(&it.fold(name, KEY_LENGTH)))
}

/// Names of users, accounts, clusters and QOS, by the form in which the database compares them.
#[derive(Clone, Debug, Default)]
pub struct FoldedNames(HashMap<(Kind, Collation, String), Name>);

impl FoldedNames {
    pub fn insert(&mut self, id: &RecordId) {
        for collation in Collation::ALL {
            let key = (id.kind(), collation, collation.fold(id.name(), KEY_LENGTH));
            self.0.entry(key).or_insert_with(|| id.name().clone());
        }
    }

    pub fn like(&self, id: &RecordId) -> impl Iterator<Item = &Name> {
        let collations = if self.0.is_empty() {
            &[]
        } else {
            &Collation::ALL[..]
        };
        collations.iter().filter_map(|it| {
            self.0
                .get(&(id.kind(), *it, it.fold(id.name(), KEY_LENGTH)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accents_case_and_the_end_of_a_long_name_do_not_count() {
        let long = "a".repeat(KEY_LENGTH);
        let twins =
            |one: &str, other: &str| are_twins(&Name::new(one), &Name::new(other), KEY_LENGTH);
        for (one, other) in [
            ("bo", "bó"),
            ("É", "è"),
            ("cy", "cü"),
            ("cu", "cü"),
            (&long, &format!("{long}1")),
        ] {
            assert!(twins(one, other), "{one} {other}");
        }
        for (one, other) in [
            ("bo", "Bo"),
            ("bo", "bá"),
            ("ivan", "иван"),
            (&long[1..], &long),
        ] {
            assert!(!twins(one, other), "{one} {other}");
        }
    }
}
