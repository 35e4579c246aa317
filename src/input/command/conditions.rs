//! The words that say which records a command means.

use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::input::keywords::Meaning;
use crate::input::names::{self, MAX_NAMES};
use crate::input::word::{Operator, Pair, Word, unquoted};
use crate::model::{Attribute, Entity, Filter, Name, Selector};
use crate::text::quoted;

pub struct Conditions {
    pub selector: Selector,
    /// What an `add` would create, in its own letter case.
    pub typed_names: Vec<String>,
    pub faults: Vec<Finding>,
    adding: bool,
    /// An unquoted `partition=`, which may be an unset variable.
    empty_partition: Option<Finding>,
}

impl Conditions {
    pub fn new(entity: Entity, adding: bool) -> Self {
        Self {
            selector: Selector::named(entity, Vec::new()),
            typed_names: Vec::new(),
            faults: Vec::new(),
            adding,
            empty_partition: None,
        }
    }

    pub fn bare(&mut self, word: Word) {
        self.list(Meaning::Names, word, word.text);
    }

    pub fn pair(&mut self, meaning: Meaning, word: Word, pair: Pair) {
        // sacctmgr reads `partition==gpu` as `partition=gpu`.
        let value = pair.value.trim_start_matches('=');
        let is_empty = unquoted(value).is_empty();
        if let Some(fault) = self.misspelling(meaning, word, pair) {
            self.faults.push(word.marked(fault));
        } else if is_empty && meaning == Meaning::Partitions && self.selector.entity == Entity::User
        {
            self.selector.partitions.push(Name::default());
            if value.is_empty() && !self.adding {
                let fault = Finding::new(
                    Code::EmptyName,
                    "a condition is empty: is a shell variable unset?",
                );
                self.empty_partition = Some(fault.mark(word.text, word.all(), "it picks no user"));
            }
        } else if !is_empty && let Some(fault) = self.ignored(meaning) {
            self.faults.push(word.marked(fault));
        } else {
            self.list(meaning, word, value);
        }
    }

    fn misspelling(&self, meaning: Meaning, word: Word, pair: Pair) -> Option<Finding> {
        if pair.operator != Operator::Assign {
            let why = "a condition cannot add or exclude: sacctmgr would take this as a plain '='";
            return Some(Finding::new(Code::BadOperator, why));
        }
        if self.adding && meaning == Meaning::Partitions && (2..=3).contains(&pair.key.len()) {
            let why = format!(
                "{} is Parent before Slurm 23.11, and Partition since",
                quoted(pair.key)
            );
            return Some(Finding::new(Code::UnknownKey, why).edit(
                word.index,
                0..pair.key.len(),
                "partition",
            ));
        }
        None
    }

    /// Why sacctmgr would not apply this condition as one would think.
    fn ignored(&self, meaning: Meaning) -> Option<Finding> {
        let entity = self.selector.entity;
        let (why, help) = match meaning {
            Meaning::Partitions if entity != Entity::User => (
                "only a user's association has a partition",
                "to change an account's users, write modify user where account=NAME".to_owned(),
            ),
            Meaning::Filter(Filter::Value(Attribute::Parent)) if entity == Entity::User => {
                ("parent= matches no user", "write account=NAME".to_owned())
            }
            Meaning::Unusable(why) => (why, format!("name the {} instead", entity.noun())),
            _ => return None,
        };
        Some(Finding::new(Code::IgnoredCondition, why).help(help))
    }

    fn list(&mut self, meaning: Meaning, word: Word, value: &str) {
        let typed = match names::expand(value) {
            Ok(typed) => typed,
            Err(fault) => {
                let hits_accounts = meaning == Meaning::Names
                    && self.selector.entity == Entity::User
                    && !self.adding
                    && unquoted(value).is_empty();
                let label = if hits_accounts {
                    "sacctmgr would change every account"
                } else {
                    ""
                };
                return self.faults.push(fault.mark(word.text, word.all(), label));
            }
        };
        let list = match meaning {
            Meaning::Accounts => &mut self.selector.accounts,
            Meaning::Clusters => &mut self.selector.clusters,
            Meaning::Partitions => &mut self.selector.partitions,
            Meaning::Filter(filter) => self.selector.filters.entry(filter).or_default(),
            _ => &mut self.selector.names,
        };
        if list.len() + typed.len() > MAX_NAMES {
            let why = format!("a condition takes at most {MAX_NAMES} names");
            return self
                .faults
                .push(Finding::new(Code::BadName, why).help("split it"));
        }
        list.extend(typed.iter().map(|name| Name::new(name)));
        if self.adding && matches!(meaning, Meaning::Names | Meaning::Partitions) {
            self.typed_names.extend(typed);
        }
    }

    /// Judges the conditions together.
    pub fn finish(&mut self) {
        let Selector {
            names,
            accounts,
            clusters,
            partitions,
            ..
        } = &mut self.selector;
        for list in [names, accounts, clusters, partitions] {
            if list.len() > 1 {
                let mut seen = HashSet::new();
                list.retain(|name| seen.insert(name.clone()));
            }
        }
        if !self.faults.is_empty() {
            return;
        }
        let selector = &self.selector;
        if selector.partitions.len() > 1 && selector.partitions.contains(&Name::default()) {
            let why = "sacctmgr cannot take an empty partition together with named ones";
            let help = "use two commands, or leave out partition= to mean all";
            self.faults
                .push(Finding::new(Code::BadName, why).help(help));
        }
        if selector.entity != Entity::User || !selector.names.is_empty() || self.adding {
            return;
        }
        let picks_users = !selector.accounts.is_empty()
            || !selector.filters.is_empty()
            || selector.partitions.iter().any(|name| !name.is_empty());
        if let Some(fault) = self.empty_partition.take() {
            self.faults.push(
                fault.help("name the users too, or write 'partition=\"\"' beside account=NAME"),
            );
        } else if !picks_users && !selector.is_unconditional() {
            let why = "these conditions do not say which users: is a shell variable unset?";
            self.faults.push(
                Finding::new(Code::IgnoredCondition, why).help("add a user name or account=NAME"),
            );
        }
    }
}
