//! What a command can do, from its first words and its keys.

use crate::input::keywords::{self, Clause, Object, Verb, find, resembles_limit};
use crate::model::Entity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    SetsLimit,
    Load,
    /// The command changes something, and sets no limit.
    Write,
    Read,
    /// The verb is not one that we know, so it may do anything.
    Unknown,
}

pub fn verb(words: &[String]) -> Option<Verb> {
    Some(find(keywords::VERBS, words.first()?)?.meaning)
}

pub fn object(words: &[String]) -> Option<Object> {
    Some(find(keywords::objects(verb(words)?), words.get(1)?)?.meaning)
}

pub fn kind(words: &[String]) -> CommandKind {
    let object = object(words);
    match verb(words) {
        Some(Verb::Add | Verb::Modify)
            if !matches!(object, Some(Object::Other | Object::Coordinator))
                && words[1..].iter().any(|word| names_limit(word)) =>
        {
            CommandKind::SetsLimit
        }
        Some(Verb::Show) if object == Some(Object::RunawayJobs) => CommandKind::Write,
        Some(Verb::Add | Verb::Modify | Verb::Delete | Verb::Archive | Verb::Write) => {
            CommandKind::Write
        }
        Some(Verb::Load) => CommandKind::Load,
        Some(Verb::Show | Verb::Read | Verb::Switch(_) | Verb::Exit) => CommandKind::Read,
        None => CommandKind::Unknown,
    }
}

/// Whether the command is an add, a modify or a delete of a kind of record that we model.
pub fn is_guarded(words: &[String]) -> bool {
    matches!(verb(words), Some(Verb::Add | Verb::Modify | Verb::Delete))
        && matches!(object(words), Some(Object::Entity(_) | Object::Coordinator))
}

fn names_limit(word: &str) -> bool {
    match word.split_once('=') {
        Some((key, _)) => resembles_limit(key),
        None => is_bare_limit(word),
    }
}

/// Whether the word is a limit without its '=', such as `MaxJobs`. Shorter prefixes, like `maxw`, are people's names.
pub fn is_bare_limit(word: &str) -> bool {
    word.len() >= 7
        && resembles_limit(word)
        && [Entity::User, Entity::Qos]
            .into_iter()
            .filter_map(|entity| keywords::key(entity, Clause::Set, word))
            .any(|keyword| keyword.meaning.is_limit())
}

pub fn clause_word(word: &str) -> Option<Clause> {
    if word.eq_ignore_ascii_case("set") {
        Some(Clause::Set)
    } else {
        word.eq_ignore_ascii_case("where").then_some(Clause::Where)
    }
}
