use super::conditions::ConditionsReader;
use super::kind::{CommandKind, kind, object, verb};
use super::other_writes;
use super::reader::{ReadWords, Reader};
use crate::finding::{Code, Finding};
use crate::input::action::{Action, Command, Op};
use crate::input::keywords::{self, Clause, Meaning, Object, Verb, resembles_limit};
use crate::input::tres_key::KnownTres;
use crate::input::word::Word;
use crate::model::{Attribute, Entity, Kind, Selector};
use crate::text::{nearest, quoted};

#[derive(Clone, Debug, Default)]
pub struct Parsed {
    /// The action, or `None` if faults leave it unknown which records are meant.
    pub action: Option<Action>,
    pub findings: Vec<Finding>,
}

impl Parsed {
    fn refused(findings: Vec<Finding>) -> Self {
        Self {
            action: None,
            findings,
        }
    }

    fn passed_on(words: &[String]) -> Self {
        Self {
            action: Some(Action::PassOn(words.to_vec())),
            findings: Vec::new(),
        }
    }
}

/// Reads a command whose kind is `SetsLimit` or `Write`.
pub fn parse(words: &[String], known: KnownTres) -> Parsed {
    let passed_on = || Parsed {
        findings: other_writes::check(words),
        ..Parsed::passed_on(words)
    };
    let Some(verb @ (Verb::Add | Verb::Modify | Verb::Delete)) = verb(words) else {
        return passed_on();
    };
    let entity = match object(words) {
        Some(Object::Entity(entity)) => entity,
        Some(Object::Coordinator) => return coordinator(verb, words),
        Some(_) => return passed_on(),
        None => return Parsed::refused(vec![unknown_entity(words)]),
    };
    let sets_limit = kind(words) == CommandKind::SetsLimit;
    let ReadWords {
        mut command,
        mut findings,
        records_are_known,
        unusable,
    } = Reader::new(verb, entity, words, sets_limit, known).sort();
    if verb == Verb::Modify && !unusable.is_empty() && is_about_federations(&command) {
        return Parsed::passed_on(words);
    }
    if verb == Verb::Add {
        findings.extend(take_relative_values(&mut command));
    }
    if !records_are_known {
        return Parsed::refused(findings);
    }
    if let Some(lack) = what_it_lacks(verb, &command, &findings) {
        findings.push(Finding::new(
            Code::USAGE,
            format!("{} {} {lack}", words[0], entity.word()),
        ));
        return Parsed::refused(findings);
    }
    let action = match verb {
        Verb::Add => Action::Add(command),
        Verb::Delete if command.op_for(Attribute::WCKeys).is_some() => {
            Action::DeleteWcKeys(command)
        }
        Verb::Delete => Action::Delete(command),
        _ => Action::Modify(command),
    };
    Parsed {
        action: Some(action),
        findings,
    }
}

/// sacctmgr applies a condition such as `classification=` to these keys, and only sacctmgr can tell what that picks.
fn is_about_federations(modify: &Command) -> bool {
    modify.selector.entity == Entity::Cluster
        && modify
            .attributes()
            .all(|it| matches!(it, Attribute::Federation | Attribute::Features))
}

/// The words of a coordinator command are read as a user's conditions.
fn coordinator(verb: Verb, words: &[String]) -> Parsed {
    let ReadWords {
        command,
        mut findings,
        ..
    } = Reader::new(Verb::Delete, Entity::User, words, false, KnownTres::OFFLINE).sort();
    let Selector {
        names,
        accounts,
        partitions,
        filters,
        ..
    } = &command.selector;
    if !partitions.is_empty() || !filters.is_empty() || !command.assignments.is_empty() {
        let why =
            "a coordinator has only a name and accounts: sacctmgr would ignore other conditions";
        findings.push(Finding::new(Code::IGNORED_CONDITION, why).help("leave them out"));
    }
    let is_incomplete = match verb {
        Verb::Add => names.is_empty() || accounts.is_empty(),
        _ => names.is_empty() && accounts.is_empty(),
    };
    if findings.is_empty() && is_incomplete {
        let both = if verb == Verb::Add { "and" } else { "or" };
        let why = format!(
            "{} coordinator needs names=USER {both} account=NAME",
            words[0]
        );
        findings.push(Finding::new(Code::USAGE, why));
    }
    if !findings.is_empty() {
        return Parsed::refused(findings);
    }
    let action = if verb == Verb::Add {
        Action::Grant
    } else {
        Action::Revoke
    };
    Parsed {
        action: Some(action(command)),
        findings,
    }
}

fn what_it_lacks(verb: Verb, command: &Command, findings: &[Finding]) -> Option<&'static str> {
    let sets_nothing = !command.is_modelled() && command.passed_on.is_empty();
    let Selector {
        entity,
        names,
        accounts,
        ..
    } = &command.selector;
    let names_wckey = (command.assignments.iter())
        .any(|it| it.key.attribute.is_of_wckeys() && it.op.given().next().is_some());
    let names_account = match entity {
        Entity::User => !accounts.is_empty(),
        Entity::Account => !names.is_empty(),
        _ => true,
    };
    match verb {
        Verb::Add if command.selector.names.is_empty() => Some("needs a name"),
        Verb::Add if command.lacks_account() && !names_wckey => Some("needs account=NAME"),
        Verb::Add
            if command.lacks_account()
                && command.attributes().any(|it| it.is_on(Kind::Association)) =>
        {
            Some("needs account=NAME")
        }
        Verb::Add if command.raw_usage.is_some_and(|usage| usage > 0) => {
            Some("cannot set RawUsage")
        }
        Verb::Modify if command.raw_usage.is_some() && !names_account => {
            Some("needs an account's name to reset RawUsage")
        }
        Verb::Modify if sets_nothing && findings.is_empty() => {
            Some("sets nothing: add set KEY=VALUE")
        }
        _ => None,
    }
}

fn take_relative_values(add: &mut Command) -> Vec<Finding> {
    add.assignments
        .extract_if(.., |it| matches!(it.op, Op::Raise(_) | Op::Lower(_)))
        .map(|it| format!("a new record has no {} to add to or take from", it.key))
        .map(|why| Finding::new(Code::NO_OWN_VALUE, why).help("give the value with a plain '='"))
        .collect()
}

fn unknown_entity(words: &[String]) -> Finding {
    let typed = words.get(1).map_or("", String::as_str);
    let why = format!("sacctmgr cannot {} {}", words[0], quoted(typed));
    let finding = Finding::new(Code::UNKNOWN_KEY, why)
        .help("write user, account, cluster, qos or coordinator");
    match entity_meant(&typed.to_ascii_lowercase(), words) {
        Some(entity) => finding.edit(1, 0..typed.len(), entity),
        None => finding,
    }
}

fn entity_meant(typed: &str, words: &[String]) -> Option<&'static str> {
    if typed.starts_with("ass") {
        let names_user = words
            .iter()
            .any(|word| word.to_ascii_lowercase().starts_with("user="));
        return Some(if names_user { "user" } else { "account" });
    }
    let entities = Entity::ALL.map(Entity::word);
    entities
        .into_iter()
        .find(|entity| typed.len() > 1 && entity.starts_with(typed))
        .or_else(|| nearest(typed, entities, 1))
}

/// Reads the conditions of `limits`, in which `user=` may stand beside `account=`.
pub fn parse_conditions(words: &[String]) -> Result<Selector, Vec<Finding>> {
    let mut conditions = ConditionsReader::new(Entity::User, Verb::Show);
    for (index, text) in words.iter().enumerate() {
        let word = Word { index, text };
        let Some(pair) = word.pair() else {
            if !text.eq_ignore_ascii_case("where") {
                conditions.bare(word);
            }
            continue;
        };
        match keywords::key(Entity::User, Clause::Where, pair.key).map(|keyword| keyword.meaning) {
            None | Some(Meaning::Unusable(_) | Meaning::WcKeys | Meaning::Switch) => {
                conditions.faults.push(
                    Finding::new(
                        Code::UNKNOWN_KEY,
                        format!("{} is not a condition", quoted(text)),
                    )
                    .help("use user=, account=, cluster=, partition= or qos="),
                )
            }
            Some(meaning) => conditions.pair(meaning, word, pair),
        }
    }
    let doubts = conditions.take_doubts();
    conditions.faults.extend(doubts);
    if conditions.faults.is_empty() {
        Ok(conditions.selector)
    } else {
        Err(conditions.faults)
    }
}

/// Joins what the shell split at the blank in `MaxTRES=cpu=4, mem=8G`.
pub fn rejoin(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::with_capacity(words.len());
    for word in words {
        match joined.last_mut() {
            Some(last) if is_open_list(last) && is_tres_item(&word) => {
                last.push(' ');
                last.push_str(&word);
            }
            _ => joined.push(word),
        }
    }
    joined
}

fn is_open_list(word: &str) -> bool {
    word.ends_with(',') && resembles_limit(word) && word.contains('=')
}

fn is_tres_item(word: &str) -> bool {
    Word::alone(word)
        .pair()
        .is_some_and(|pair| KnownTres::OFFLINE.find(pair.key).is_some())
}
