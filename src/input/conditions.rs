//! The words that say which records a command means.

use std::collections::HashSet;

use super::keywords::{Key, Keyword};
use super::names;
use super::word::{Pair, Word, unquoted};
use crate::finding::{Code, Finding};
use crate::model::Name;
use crate::request::{Entity, Filter, Operator, Selector};
use crate::text::quoted;

pub struct Conditions {
    pub selector: Selector,
    pub typed_names: Vec<String>,
    pub typed_partitions: Vec<String>,
    pub faults: Vec<Finding>,
    adding: bool,
    /// An unquoted `partition=`, which may be an unset variable.
    empty_partition: Option<Finding>,
}

impl Conditions {
    pub fn new(entity: Entity, adding: bool) -> Self {
        let selector = Selector {
            entity,
            ..Selector::default()
        };
        Self {
            selector,
            typed_names: Vec::new(),
            typed_partitions: Vec::new(),
            faults: Vec::new(),
            adding,
            empty_partition: None,
        }
    }

    pub fn bare(&mut self, word: Word) {
        self.list(Key::Names, word, word.text);
    }

    pub fn pair(&mut self, keyword: &Keyword<Key>, word: Word, pair: Pair) {
        let entity = self.selector.entity;
        // sacctmgr reads `partition==gpu` as `partition=gpu`.
        let pair = Pair {
            value: pair.value.trim_start_matches('='),
            ..pair
        };
        let is_empty = unquoted(pair.value).is_empty();
        let fault = match keyword.meaning {
            _ if pair.operator != Operator::Assign => Finding::new(
                Code::BadOperator,
                "a condition cannot add or exclude: sacctmgr would take this as a plain '='",
            ),
            Key::Partitions
                if self.adding
                    && ["pa", "par"].contains(&pair.key.to_ascii_lowercase().as_str()) =>
            {
                Finding::new(
                    Code::UnknownKey,
                    format!(
                        "{} is Parent before Slurm 23.11, and Partition since",
                        quoted(pair.key)
                    ),
                )
                .edit(word.index, 0..pair.key.len(), "partition")
            }
            Key::Partitions if is_empty && entity == Entity::User => {
                if pair.value.is_empty() && !self.adding {
                    self.empty_partition =
                        Some(word.marked(empty_name(), word.all(), "it picks no user"));
                }
                return self.selector.partitions.push(Name::default());
            }
            _ if is_empty => return self.list(keyword.meaning, word, pair.value),
            Key::Partitions if entity != Entity::User => Finding::new(
                Code::IgnoredCondition,
                "only a user's association has a partition",
            )
            .help("to change an account's users, write modify user where account=NAME"),
            Key::Filter(Filter::Parent) if entity == Entity::User => {
                Finding::new(Code::IgnoredCondition, "parent= matches no user")
                    .help("write account=NAME")
            }
            Key::Unusable(why) => Finding::new(Code::IgnoredCondition, why)
                .help(format!("name the {} instead", entity.noun())),
            key => return self.list(key, word, pair.value),
        };
        self.faults.push(word.marked(fault, word.all(), ""));
    }

    fn list(&mut self, key: Key, word: Word, value: &str) {
        let typed = match names::expand(value) {
            Ok(typed) if self.typed_names.len() + typed.len() <= names::MAX_NAMES => typed,
            Ok(_) => {
                return self.faults.push(
                    Finding::new(
                        Code::BadName,
                        format!("a command takes at most {} names", names::MAX_NAMES),
                    )
                    .help("split it"),
                );
            }
            Err(fault) => {
                let hits_accounts = key == Key::Names
                    && self.selector.entity == Entity::User
                    && !self.adding
                    && unquoted(value).is_empty();
                let label = if hits_accounts {
                    "sacctmgr would change every account"
                } else {
                    ""
                };
                return self.faults.push(word.marked(*fault, word.all(), label));
            }
        };
        let selector = &mut self.selector;
        let list = match key {
            Key::Accounts => &mut selector.accounts,
            Key::Clusters => &mut selector.clusters,
            Key::Partitions => &mut selector.partitions,
            Key::Filter(filter) => {
                let at = selector
                    .filters
                    .iter()
                    .position(|(known, _)| *known == filter)
                    .unwrap_or_else(|| {
                        selector.filters.push((filter, Vec::new()));
                        selector.filters.len() - 1
                    });
                &mut selector.filters[at].1
            }
            _ => &mut selector.names,
        };
        list.extend(typed.iter().map(|name| Name::new(name)));
        if list.len() > names::MAX_NAMES {
            list.clear();
            self.faults.push(
                Finding::new(
                    Code::BadName,
                    format!("a condition takes at most {} names", names::MAX_NAMES),
                )
                .help("split it"),
            );
        }
        match key {
            Key::Names => self.typed_names.extend(typed),
            Key::Partitions if self.adding => self.typed_partitions.extend(typed),
            _ => {}
        }
    }

    pub fn finish(mut self) -> (Selector, Vec<Finding>) {
        let selector = &mut self.selector;
        for list in [
            &mut selector.names,
            &mut selector.accounts,
            &mut selector.clusters,
            &mut selector.partitions,
        ] {
            if list.len() > 1 {
                let mut seen = HashSet::new();
                list.retain(|name| seen.insert(name.clone()));
            }
        }
        if !self.faults.is_empty() {
            return (self.selector, self.faults);
        }
        if selector.partitions.len() > 1 && selector.partitions.contains(&Name::default()) {
            let finding = Finding::new(
                Code::BadName,
                "sacctmgr cannot take an empty partition together with named ones",
            );
            self.faults
                .push(finding.help("use two commands, or leave out partition= to mean all"));
        }
        if selector.entity == Entity::User && selector.names.is_empty() && !self.adding {
            let picks_by_partition = selector.partitions.iter().any(|name| !name.is_empty());
            let picks_none =
                selector.accounts.is_empty() && selector.filters.is_empty() && !picks_by_partition;
            if let Some(fault) = self.empty_partition {
                self.faults.push(
                    fault.help("name the users too, or write 'partition=\"\"' beside account=NAME"),
                );
            } else if picks_none && !selector.is_unconditional() {
                let finding = Finding::new(
                    Code::IgnoredCondition,
                    "these conditions do not say which users: is a shell variable unset?",
                );
                self.faults
                    .push(finding.help("add a user name or account=NAME"));
            }
        }
        (self.selector, self.faults)
    }
}

fn empty_name() -> Finding {
    Finding::new(
        Code::EmptyName,
        "a condition is empty: is a shell variable unset?",
    )
}
