//! Reads the words of one command as sacctmgr does.

use super::conditions::Conditions;
use super::keywords::{self, Clause, Key, Object, Verb, find, resembles_limit};
use super::settings::Settings;
use super::tres_key::KnownTres;
use super::word::Word;
use crate::finding::{Code, Finding};
use crate::request::{Action, Command, Entity, Op, Selector};
use crate::text::{nearest, quoted};

/// What a command can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    SetsLimit,
    Load,
    /// Any other change.
    Write,
    Read,
    /// Not a verb that we know, so it may do anything.
    Unknown,
}

pub fn verb(words: &[String]) -> Option<Verb> {
    Some(find(keywords::VERBS, words.first()?)?.meaning)
}

pub fn object(words: &[String]) -> Option<Object> {
    Some(find(keywords::objects(verb(words)?), words.get(1)?)?.meaning)
}

pub fn kind(words: &[String]) -> Kind {
    let object = object(words);
    match verb(words) {
        Some(Verb::Add | Verb::Modify)
            if object != Some(Object::Other) && words[1..].iter().any(|word| names_limit(word)) =>
        {
            Kind::SetsLimit
        }
        Some(Verb::Show) if object == Some(Object::RunawayJobs) => Kind::Write,
        Some(Verb::Add | Verb::Modify | Verb::Delete | Verb::Write) => Kind::Write,
        Some(Verb::Load) => Kind::Load,
        Some(Verb::Show | Verb::Read | Verb::Switch | Verb::Exit) => Kind::Read,
        None => Kind::Unknown,
    }
}

fn names_limit(word: &str) -> bool {
    word.split_once('=')
        .map_or_else(|| is_bare_limit(word), |(key, _)| resembles_limit(key))
}

/// `MaxJobs` without its '='. Shorter prefixes, like `maxw`, are people's names.
pub(super) fn is_bare_limit(word: &str) -> bool {
    let is_limit = |entity| {
        find(keywords::keys(entity, Clause::Set), word)
            .is_some_and(|keyword| keyword.meaning.is_limit())
    };
    word.len() >= 7 && resembles_limit(word) && (is_limit(Entity::User) || is_limit(Entity::Qos))
}

/// Joins what the shell split at the blank in `MaxTRES=cpu=4, mem=8G`.
pub fn rejoin(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::with_capacity(words.len());
    for word in words {
        let is_item = || {
            word.split_once('=').is_some_and(|(key, _)| {
                KnownTres::OFFLINE
                    .find(key.trim_end_matches(['+', '-']))
                    .is_some()
            })
        };
        match joined.last_mut() {
            Some(last)
                if last.ends_with(',')
                    && resembles_limit(last)
                    && last.contains('=')
                    && is_item() =>
            {
                last.push(' ');
                last.push_str(&word);
            }
            _ => joined.push(word),
        }
    }
    joined
}

#[derive(Default)]
pub struct Parsed {
    /// `None` if faults leave it unknown which records are meant.
    pub action: Option<Action>,
    pub findings: Vec<Finding>,
}

/// The faults that stop even a command that sets no limit: those that sacctmgr would act on.
pub fn guard(words: &[String]) -> Vec<Finding> {
    if verb(words) != Some(Verb::Modify) {
        return Vec::new();
    }
    let mut findings = parse(words, KnownTres::OFFLINE).findings;
    findings.retain(|finding| {
        finding.mark.is_some()
            && matches!(finding.code, Code::EmptyName | Code::BadValue | Code::Usage)
    });
    findings
}

/// Reads a command whose kind is `SetsLimit` or `Write`.
pub fn parse(words: &[String], known: KnownTres) -> Parsed {
    let sets_limit = kind(words) == Kind::SetsLimit;
    let as_typed = || Parsed {
        action: Some(Action::Other(words.to_vec())),
        findings: Vec::new(),
    };
    let (verb, entity) = match (verb(words), object(words)) {
        (Some(verb @ (Verb::Add | Verb::Modify | Verb::Delete)), Some(Object::Entity(entity))) => {
            (verb, entity)
        }
        (Some(Verb::Add | Verb::Modify | Verb::Delete), None) => {
            return Parsed {
                action: None,
                findings: vec![unknown_entity(words)],
            };
        }
        _ => return as_typed(),
    };
    let mut reader = Reader {
        entity,
        clause: if verb == Verb::Add {
            Clause::Add
        } else {
            Clause::Where
        },
        words,
        conditions: Conditions::new(entity, verb == Verb::Add),
        settings: Settings::new(verb == Verb::Add, sets_limit, known),
        misplaced: Vec::new(),
    };
    let mut index = 2;
    while let Some(text) = words.get(index) {
        index += reader.word(Word { index, text });
    }
    let Reader {
        conditions,
        settings,
        misplaced,
        ..
    } = reader;
    let (assignments, extras, mut findings) = settings.finish();
    let (names, partitions) = (
        conditions.typed_names.clone(),
        conditions.typed_partitions.clone(),
    );
    let (selector, faults) = conditions.finish();
    // Without a limit, sacctmgr applies such a condition, and only it can say to what.
    if !sets_limit
        && !faults.is_empty()
        && faults
            .iter()
            .all(|fault| fault.code == Code::IgnoredCondition)
    {
        return as_typed();
    }
    let sound = faults.is_empty()
        && misplaced
            .iter()
            .all(|fault| fault.edits.iter().all(|edit| edit.word != 1));
    findings.splice(0..0, faults.into_iter().chain(misplaced));

    let mut command = Command {
        selector,
        assignments,
        extras,
    };
    let incomplete =
        |why: &str| Finding::new(Code::Usage, format!("{} {} {why}", words[0], entity.word()));
    let (action, fault) = match verb {
        Verb::Add => {
            let has_account = entity != Entity::User
                || !command.selector.accounts.is_empty()
                || command.extra("DefaultAccount").is_some();
            if !has_account && !sets_limit {
                return as_typed();
            }
            let relative = command
                .assignments
                .extract_if(.., |set| matches!(set.op, Op::Raise(_) | Op::Lower(_)));
            findings.extend(relative.map(|set| {
                Finding::new(
                    Code::NoOwnValue,
                    format!("a new record has no {} to add to or take from", set.limit),
                )
                .help("give the value with a plain '='")
            }));
            let fault = if names.is_empty() {
                Some("needs a name")
            } else {
                (!has_account).then_some("needs account=NAME")
            };
            (Action::Add(command, names, partitions), fault)
        }
        Verb::Delete => {
            let fault = command
                .selector
                .is_unconditional()
                .then_some("needs a condition");
            (Action::Delete(command.selector), fault)
        }
        _ => {
            let sets_nothing =
                command.assignments.is_empty() && command.extras.is_empty() && findings.is_empty();
            (
                Action::Modify(command),
                sets_nothing.then_some("sets nothing: add set KEY=VALUE"),
            )
        }
    };
    findings.extend(fault.filter(|_| sound).map(incomplete));
    Parsed {
        action: (sound && fault.is_none()).then_some(action),
        findings,
    }
}

/// The conditions of `limits`, in which `user=` may stand beside `account=`.
pub fn parse_conditions(words: &[String]) -> (Selector, Vec<Finding>) {
    let mut conditions = Conditions::new(Entity::User, false);
    for (index, text) in words
        .iter()
        .enumerate()
        .filter(|(_, text)| !text.eq_ignore_ascii_case("where"))
    {
        let word = Word { index, text };
        match word.pair().map(|pair| {
            (
                pair,
                find(keywords::keys(Entity::User, Clause::Where), pair.key),
            )
        }) {
            None => conditions.bare(word),
            Some((pair, Some(keyword)))
                if !matches!(keyword.meaning, Key::Unusable(_) | Key::Switch) =>
            {
                conditions.pair(keyword, word, pair)
            }
            Some(_) => conditions.faults.push(
                Finding::new(
                    Code::UnknownKey,
                    format!("{} is no condition", quoted(text)),
                )
                .help("use user=, account=, cluster=, partition= or qos="),
            ),
        }
    }
    (conditions.selector, conditions.faults)
}

fn unknown_entity(words: &[String]) -> Finding {
    let typed = words.get(1).map_or("", String::as_str);
    let finding = Finding::new(
        Code::UnknownKey,
        format!("sacctmgr cannot {} {}", words[0], quoted(typed)),
    )
    .help("limits are set on a user, account, cluster or qos");
    let lower = typed.to_ascii_lowercase();
    let meant = if lower.starts_with("ass") {
        let names_user = words
            .iter()
            .any(|word| word.to_ascii_lowercase().starts_with("user="));
        Some(if names_user { "user" } else { "account" })
    } else {
        let entities = Entity::ALL.map(Entity::word);
        entities
            .into_iter()
            .find(|entity| lower.len() > 1 && entity.starts_with(&lower))
            .or_else(|| nearest(&lower, entities, 1))
    };
    match meant {
        Some(entity) => finding.edit(1, 0..typed.len(), entity),
        None => finding,
    }
}

/// Sorts each word into the conditions or the settings.
struct Reader<'a> {
    entity: Entity,
    clause: Clause,
    words: &'a [String],
    conditions: Conditions,
    settings: Settings<'a>,
    /// Words in the wrong place.
    misplaced: Vec<Finding>,
}

impl Reader<'_> {
    /// Returns how many words were used.
    fn word(&mut self, word: Word) -> usize {
        let Some(pair) = word.pair() else {
            return self.bare(word);
        };
        let keyword = find(keywords::keys(self.entity, self.clause), pair.key)
            .filter(|keyword| keyword.meaning != Key::Switch);
        if clause_word(pair.key).is_some() {
            let finding = Finding::new(
                Code::Usage,
                format!(
                    "sacctmgr never returns from '{}=': it is a word of its own",
                    pair.key
                ),
            );
            self.fault(
                word,
                finding.edit(word.index, pair.key.len()..pair.start, "\0"),
            );
            self.switch_to(clause_word(pair.key));
            return 1;
        }
        if let Some(finding) = self.settings.split_item(word, pair, keyword, self.words) {
            self.fault(word, finding);
            return 1;
        }
        let is_condition = |key: Key| {
            matches!(
                key,
                Key::Names | Key::Accounts | Key::Clusters | Key::Partitions
            )
        };
        match (self.clause, keyword) {
            (Clause::Where, Some(keyword)) => self.conditions.pair(keyword, word, pair),
            (Clause::Add, Some(keyword)) if is_condition(keyword.meaning) => {
                self.conditions.pair(keyword, word, pair)
            }
            (Clause::Set | Clause::Add, Some(keyword)) if !is_condition(keyword.meaning) => {
                self.settings.pair(keyword, word, pair)
            }
            (Clause::Where, None)
                if resembles_limit(pair.key)
                    || find(keywords::keys(self.entity, Clause::Set), pair.key).is_some() =>
            {
                let finding = Finding::new(
                    Code::StrayWord,
                    format!(
                        "{} stands among the conditions: 'set' is missing before it",
                        quoted(pair.key)
                    ),
                );
                self.fault(word, finding.edit(word.index, 0..0, "set\0"));
                self.clause = Clause::Set;
                return 0;
            }
            (Clause::Set, _)
                if keyword.is_some()
                    || find(keywords::keys(self.entity, Clause::Where), pair.key).is_some() =>
            {
                self.condition_after_set(word);
            }
            (Clause::Where, None) => self.conditions.faults.push(super::settings::unknown_key(
                self.entity,
                self.clause,
                word,
                pair,
            )),
            _ => self.misplaced.push(super::settings::unknown_key(
                self.entity,
                self.clause,
                word,
                pair,
            )),
        }
        1
    }

    fn bare(&mut self, word: Word) -> usize {
        let next = self.words.get(word.index + 1);
        let previous = Word {
            index: word.index - 1,
            text: &self.words[word.index - 1],
        };
        let after_limit = previous
            .pair()
            .is_some_and(|pair| resembles_limit(pair.key));
        let is_unit = || {
            ["K", "M", "G", "T", "P"].contains(
                &word
                    .text
                    .to_ascii_uppercase()
                    .trim_end_matches('B')
                    .trim_end_matches('I'),
            )
        };
        if let Some(clause) = clause_word(word.text) {
            if self.clause == Clause::Add && self.entity == Entity::User {
                let finding = Finding::new(
                    Code::StrayWord,
                    format!("add user would create a user named {}", quoted(word.text)),
                );
                self.fault(word, finding.edit(word.index, word.all(), ""));
            }
            self.switch_to(Some(clause));
        } else if is_bare_limit(word.text) {
            let mut finding = Finding::new(
                Code::StrayWord,
                format!(
                    "{} needs an '=' and a value, with no blank between",
                    word.text
                ),
            );
            if let Some(next) = next {
                let value = format!("={}", next.trim_start_matches('='));
                finding = finding
                    .edit(word.index, word.text.len()..word.text.len(), value)
                    .edit(word.index + 1, 0..next.len(), "");
            }
            self.fault(word, finding);
            return 2;
        } else if after_limit
            && !word.text.is_empty()
            && (previous.text.ends_with('=') || is_unit())
        {
            let effect = if self.clause == Clause::Add {
                format!("create the {} {}", self.entity.noun(), quoted(word.text))
            } else {
                "drop it".to_owned()
            };
            let finding = Finding::new(
                Code::StrayWord,
                format!(
                    "a blank parts {} from its limit: sacctmgr would {effect}",
                    quoted(word.text)
                ),
            );
            let end = previous.text.len();
            self.fault(
                word,
                finding
                    .edit(previous.index, end..end, word.text)
                    .edit(word.index, word.all(), ""),
            );
        } else if self.clause == Clause::Set && self.conditions.selector.is_unconditional() {
            self.condition_after_set(word);
        } else if self.clause == Clause::Set {
            self.fault(
                word,
                Finding::new(
                    Code::StrayWord,
                    format!(
                        "{} stands after 'set' and is no key=value",
                        quoted(word.text)
                    ),
                )
                .help("remove it, or quote the value that it belongs to"),
            );
        } else if self.clause == Clause::Add
            && previous.pair().is_some_and(|pair| !self.is_names(pair.key))
            && !self.conditions.typed_names.is_empty()
        {
            let finding = Finding::new(
                Code::StrayWord,
                format!(
                    "sacctmgr would also create the {} {}",
                    self.entity.noun(),
                    quoted(word.text)
                ),
            );
            self.fault(
                word,
                finding.help("if that is meant, list it with the other names"),
            );
        } else if self.clause == Clause::Add
            || find(keywords::keys(self.entity, Clause::Where), word.text)
                .is_none_or(|keyword| keyword.meaning != Key::Switch)
        {
            self.conditions.bare(word);
        }
        1
    }

    fn is_names(&self, key: &str) -> bool {
        find(keywords::keys(self.entity, Clause::Add), key)
            .is_some_and(|keyword| keyword.meaning == Key::Names)
    }

    fn condition_after_set(&mut self, word: Word) {
        let effect = match self.entity {
            Entity::Qos | Entity::Cluster => "sacctmgr would drop it without a word",
            _ => "it is no condition there",
        };
        let finding = Finding::new(
            Code::StrayWord,
            format!("{} stands after 'set': {effect}", quoted(word.text)),
        );
        let name = word
            .pair()
            .filter(|pair| self.is_names(pair.key))
            .map_or(word.text, |pair| pair.value);
        let end = self.words[1].len();
        self.fault(
            word,
            finding
                .help("put it before 'set'")
                .edit(1, end..end, format!("\0{name}"))
                .edit(word.index, word.all(), ""),
        );
    }

    fn switch_to(&mut self, clause: Option<Clause>) {
        if self.clause != Clause::Add {
            self.clause = clause.unwrap_or(self.clause);
        }
    }

    fn fault(&mut self, word: Word, finding: Finding) {
        self.misplaced.push(word.marked(finding, word.all(), ""));
    }
}

pub fn clause_word(word: &str) -> Option<Clause> {
    [("set", Clause::Set), ("where", Clause::Where)]
        .into_iter()
        .find(|(name, _)| word.eq_ignore_ascii_case(name))
        .map(|(_, clause)| clause)
}
