use std::collections::HashSet;
use std::mem;

use crate::finding::{Code, Finding};
use crate::input::action::{Assignment, Command, Op};
use crate::input::keywords::{IS_IGNORED, Meaning, Verb};
use crate::input::names::{self, MAX_NAMES};
use crate::input::value;
use crate::input::word::{Operator, Pair, Word, unquoted};
use crate::model::{Attribute, Entity, Filter, Kind, Name, Selector};
use crate::text::quoted;

#[derive(Default)]
pub struct ConditionsReader {
    pub selector: Selector,
    /// The names that an `add` would create, in their own letter case.
    pub typed_names: Vec<String>,
    pub faults: Vec<Finding>,
    /// The meanings of the conditions that only sacctmgr can apply. Each of them is among the faults.
    pub unusable: Vec<Meaning>,
    verb: Verb,
    members: Vec<Name>,
    wckeys: Vec<Name>,
    /// An unquoted `partition=`. This and the next three are faults or not, depending on the rest of the line.
    empty_partition: Option<Finding>,
    /// A filter on a user's or an account's own record.
    owner_filter: Option<Finding>,
    /// A cluster among the conditions of a QOS.
    qos_cluster: Option<Finding>,
    /// A condition that turns an account's command to the account's users.
    turn_to_users: Option<Finding>,
}

impl ConditionsReader {
    pub fn new(entity: Entity, verb: Verb) -> Self {
        Self {
            selector: Selector::named(entity, Vec::new()),
            verb,
            ..Self::default()
        }
    }

    fn is_adding(&self) -> bool {
        self.verb == Verb::Add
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
            if value.is_empty() && !self.is_adding() {
                let fault = Finding::new(
                    Code::EMPTY_NAME,
                    "a condition is empty: is a shell variable unset?",
                );
                self.empty_partition = Some(fault.mark(word.text, word.all(), "it picks no user"));
            }
        } else if !is_empty && let Some(fault) = self.ignored(meaning) {
            self.unusable.push(meaning);
            self.faults.push(word.marked(fault));
        } else {
            self.note_doubt(meaning, word);
            self.list(meaning, word, value);
        }
    }

    fn note_doubt(&mut self, meaning: Meaning, word: Word) {
        let entity = self.selector.entity;
        match meaning {
            Meaning::Filter(filter) if filter.is_of_owner(entity) => {
                let why =
                    "sacctmgr ignores this condition where associations are picked or changed";
                let help = format!("name the {} instead", entity.noun());
                self.owner_filter =
                    Some(word.marked(Finding::new(Code::IGNORED_CONDITION, why).help(help)));
            }
            Meaning::Clusters if entity == Entity::Qos => {
                let why =
                    "a QOS belongs to no cluster, and sacctmgr compares this with its Description";
                self.qos_cluster = Some(word.marked(
                    Finding::new(Code::IGNORED_CONDITION, why).help("name the QOS instead"),
                ));
            }
            Meaning::Members | Meaning::Partitions if entity == Entity::Account => {
                let why =
                    "with this condition sacctmgr changes users' associations, not the account";
                let help = "to change an account's users, write modify user where account=NAME";
                self.turn_to_users =
                    Some(word.marked(Finding::new(Code::IGNORED_CONDITION, why).help(help)));
            }
            _ => {}
        }
    }

    fn misspelling(&self, meaning: Meaning, word: Word, pair: Pair) -> Option<Finding> {
        if pair.operator != Operator::Assign {
            let why = "a condition cannot add or exclude: sacctmgr would take this as a plain '='";
            return Some(Finding::new(Code::BAD_OPERATOR, why));
        }
        if self.is_adding() && meaning == Meaning::Partitions && (2..=3).contains(&pair.key.len()) {
            let why = format!(
                "{} is Parent before Slurm 23.11, and Partition since",
                quoted(pair.key)
            );
            return Some(Finding::new(Code::UNKNOWN_KEY, why).edit(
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
            Meaning::Filter(Filter::Value(Attribute::Parent)) if entity == Entity::User => {
                ("parent= matches no user", "write account=NAME".to_owned())
            }
            Meaning::WcKeys if self.verb != Verb::Delete => {
                (IS_IGNORED, "name the user instead".to_owned())
            }
            Meaning::Unusable(why) => (why, format!("name the {} instead", entity.noun())),
            _ => return None,
        };
        Some(Finding::new(Code::IGNORED_CONDITION, why).help(help))
    }

    fn list(&mut self, meaning: Meaning, word: Word, value: &str) {
        let typed = match names::expand(value) {
            Ok(typed) => typed,
            Err(fault) => {
                let hits_accounts = meaning == Meaning::Names
                    && self.selector.entity == Entity::User
                    && !self.is_adding()
                    && unquoted(value).is_empty();
                let label = if hits_accounts {
                    "sacctmgr would change every account"
                } else {
                    ""
                };
                return self.faults.push(fault.mark(word.text, word.all(), label));
            }
        };
        if let Meaning::Filter(Filter::Value(attribute @ Attribute::AdminLevel)) = meaning {
            return self.level(attribute, word, value);
        }
        let list = match meaning {
            Meaning::Members => &mut self.members,
            Meaning::WcKeys => &mut self.wckeys,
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
                .push(Finding::new(Code::BAD_NAME, why).help("split it"));
        }
        list.extend(typed.iter().map(|name| Name::new(name)));
        if self.is_adding() && matches!(meaning, Meaning::Names | Meaning::Partitions) {
            self.typed_names.extend(typed);
        }
    }

    /// An admin level may be abbreviated.
    fn level(&mut self, attribute: Attribute, word: Word, text: &str) {
        let level = match value::read(attribute, Operator::Assign, text) {
            Ok(Op::Set(level)) => level.name().cloned(),
            Ok(_) => Some(Name::new(attribute.row().unset)),
            Err(misread) => {
                let fault = misread.finding();
                return self.faults.push(word.marked(fault));
            }
        };
        let filter = self.selector.filters.entry(Filter::Value(attribute));
        filter.or_default().extend(level);
    }

    /// The faults of conditions that count only in a command that sets no limit.
    pub fn take_doubts(&mut self) -> impl Iterator<Item = Finding> + use<> {
        self.owner_filter
            .take()
            .into_iter()
            .chain(self.turn_to_users.take())
    }

    /// Judges the conditions that depend on what the command sets.
    fn judge_doubts(&mut self, command: &mut Command, sets_limit: bool) {
        // A QOS belongs to no cluster, but its usage is kept by cluster.
        let resets_usage = command.raw_usage.is_some() && !self.selector.names.is_empty();
        if !resets_usage {
            self.faults.extend(self.qos_cluster.take());
        }
        if sets_limit {
            let doubts = self.take_doubts();
            return self.faults.extend(doubts);
        }
        let sets_assocs = command.attributes().any(is_of_assocs) || command.raw_usage.is_some();
        if sets_assocs
            || !command.passed_on.is_empty()
            || !self.selector.picks_whole_records()
            || !self.members.is_empty()
        {
            self.faults.extend(self.owner_filter.take());
        }
        let Some(doubt) = self.turn_to_users.take() else {
            return;
        };
        let parent = Attribute::Parent;
        if command
            .attributes()
            .any(|it| !is_of_assocs(it) || it == parent)
            || self.selector.filters.contains_key(&Filter::Value(parent))
        {
            return self.faults.push(doubt);
        }
        self.selector.entity = Entity::User;
        self.selector.accounts =
            mem::replace(&mut self.selector.names, mem::take(&mut self.members));
        command.keeps_users = true;
        command.later_names.clear();
    }

    fn take_wckeys(&mut self, command: &mut Command) {
        let Selector {
            accounts,
            partitions,
            filters,
            ..
        } = &self.selector;
        if !accounts.is_empty() || !partitions.is_empty() || !filters.is_empty() {
            let why =
                "beside these conditions, sacctmgr deletes associations or ignores a condition";
            let help = "to delete wckeys, give only the users, wckeys= and cluster=";
            self.faults
                .push(Finding::new(Code::IGNORED_CONDITION, why).help(help));
        }
        let op = Op::removing(self.wckeys.drain(..).collect());
        command
            .assignments
            .push(Assignment::new(Attribute::WCKeys.into(), op));
    }

    pub fn finish(&mut self, command: &mut Command, sets_limit: bool) {
        self.judge_doubts(command, sets_limit);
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
        if !self.wckeys.is_empty() {
            self.take_wckeys(command);
        }
        if !self.faults.is_empty() {
            return;
        }
        let selector = &self.selector;
        if selector.partitions.len() > 1 && selector.partitions.contains(&Name::default()) {
            let why = "sacctmgr cannot take an empty partition together with named ones";
            let help = "use two commands, or leave out partition= to mean all";
            self.faults
                .push(Finding::new(Code::BAD_NAME, why).help(help));
        }
        if selector.entity != Entity::User || !selector.names.is_empty() || self.is_adding() {
            return;
        }
        let picks_users = !selector.accounts.is_empty()
            || !selector.filters.is_empty()
            || selector.partitions.iter().any(|name| !name.is_empty());
        if let Some(fault) = self.empty_partition.take() {
            self.faults.push(
                fault.help("name the users too, or write 'partition=\"\"' beside account=NAME"),
            );
        } else if !picks_users && !selector.is_unconditional() && self.verb == Verb::Modify {
            let why = "these conditions do not say which users: is a shell variable unset?";
            self.faults.push(
                Finding::new(Code::IGNORED_CONDITION, why).help("add a user name or account=NAME"),
            );
        }
    }
}

fn is_of_assocs(attribute: Attribute) -> bool {
    attribute.is_on(Kind::Association)
}
