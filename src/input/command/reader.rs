//! Sorts each word of a command into its conditions or its settings.

use super::conditions::Conditions;
use super::kind::{clause_word, is_bare_limit};
use super::settings::Settings;
use super::unknown_key::unknown_key;
use crate::finding::{Code, Finding};
use crate::input::action::Command;
use crate::input::keywords::{self, Clause, Meaning, Verb, resembles_limit};
use crate::input::tres_key::KnownTres;
use crate::input::word::{Pair, Word};
use crate::model::Entity;
use crate::text::quoted;

/// The index of the word after the verb.
const ENTITY: usize = 1;

pub struct Reader<'a> {
    entity: Entity,
    clause: Clause,
    words: &'a [String],
    /// The index of the word to read next.
    next: usize,
    conditions: Conditions,
    settings: Settings<'a>,
    /// Words in the wrong place.
    misplaced: Vec<Finding>,
    has_condition_after_set: bool,
}

pub struct Sorted {
    pub command: Command,
    pub findings: Vec<Finding>,
    pub records_are_known: bool,
    /// The conditions have faults, and each is one that sacctmgr ignores beside a limit.
    pub only_ignored_conditions: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        verb: Verb,
        entity: Entity,
        words: &'a [String],
        sets_limit: bool,
        known: KnownTres<'a>,
    ) -> Self {
        let adding = verb == Verb::Add;
        Self {
            entity,
            clause: if adding { Clause::Add } else { Clause::Where },
            words,
            next: ENTITY + 1,
            conditions: Conditions::new(entity, adding),
            settings: Settings::new(entity, adding, sets_limit, known),
            misplaced: Vec::new(),
            has_condition_after_set: false,
        }
    }

    pub fn sort(mut self) -> Sorted {
        while let Some(word) = self.word(self.next) {
            self.next += 1;
            match word.pair() {
                Some(pair) => self.pair(word, pair),
                None => self.bare(word),
            }
        }
        let (mut command, in_settings) = self.settings.finish();
        self.conditions.finish();
        let Conditions {
            selector,
            typed_names,
            faults,
            ..
        } = self.conditions;
        command.selector = selector;
        for typed in &typed_names {
            command.spellings.note_name(typed);
        }
        Sorted {
            command,
            records_are_known: faults.is_empty() && !self.has_condition_after_set,
            only_ignored_conditions: !faults.is_empty()
                && faults
                    .iter()
                    .all(|fault| fault.code == Code::IgnoredCondition),
            findings: [faults, self.misplaced, in_settings].concat(),
        }
    }

    fn word(&self, index: usize) -> Option<Word<'a>> {
        Some(Word {
            index,
            text: self.words.get(index)?,
        })
    }

    fn meaning(&self, clause: Clause, key: &str) -> Option<Meaning> {
        keywords::key(self.entity, clause, key).map(|keyword| keyword.meaning)
    }

    fn pair(&mut self, word: Word, pair: Pair) {
        if let Some(clause) = clause_word(pair.key) {
            let why = format!(
                "sacctmgr never returns from '{}=': it is a word of its own",
                pair.key
            );
            self.fault(
                word,
                Finding::new(Code::Usage, why).split_word(word.index, pair.key.len()..pair.start),
            );
            return self.switch_to(clause);
        }
        let keyword = keywords::key(self.entity, self.clause, pair.key)
            .filter(|keyword| keyword.meaning != Meaning::Switch);
        let meaning = keyword.map(|keyword| keyword.meaning);
        if let Some(finding) = self
            .settings
            .item_cut_from_list(word, pair, meaning, self.words)
        {
            return self.fault(word, finding);
        }
        let Some(keyword) = keyword else {
            return self.foreign_key(word, pair);
        };
        match (self.clause, keyword.meaning.names_records()) {
            (Clause::Where, _) | (Clause::Add, true) => {
                self.conditions.pair(keyword.meaning, word, pair)
            }
            (Clause::Set, true) => self.condition_after_set(word),
            (Clause::Set | Clause::Add, false) => self.settings.pair(keyword, word, pair),
        }
    }

    /// A key that this clause does not have.
    fn foreign_key(&mut self, word: Word, pair: Pair) {
        match self.clause {
            Clause::Where
                if resembles_limit(pair.key) || self.meaning(Clause::Set, pair.key).is_some() =>
            {
                let why = format!(
                    "{} stands among the conditions: 'set' is missing before it",
                    quoted(pair.key)
                );
                let with_set = vec!["set".to_owned(), String::new()];
                self.fault(
                    word,
                    Finding::new(Code::StrayWord, why).edit_into_words(word.index, 0..0, with_set),
                );
                self.clause = Clause::Set;
                self.pair(word, pair);
            }
            Clause::Where => {
                self.conditions
                    .faults
                    .push(unknown_key(self.entity, self.clause, word, pair))
            }
            Clause::Set if self.meaning(Clause::Where, pair.key).is_some() => {
                self.condition_after_set(word)
            }
            Clause::Set | Clause::Add => {
                self.misplaced
                    .push(unknown_key(self.entity, self.clause, word, pair))
            }
        }
    }

    fn bare(&mut self, word: Word) {
        if let Some(clause) = clause_word(word.text) {
            if self.clause == Clause::Add && self.entity == Entity::User {
                let why = format!("add user would create a user named {}", quoted(word.text));
                self.fault(word, word.removed(Finding::new(Code::StrayWord, why)));
            }
            return self.switch_to(clause);
        }
        if is_bare_limit(word.text) {
            return self.limit_without_equals_sign(word);
        }
        if let Some(finding) = self.value_cut_from_limit(word) {
            return self.fault(word, finding);
        }
        match self.clause {
            Clause::Set if self.conditions.selector.is_unconditional() => {
                self.condition_after_set(word)
            }
            Clause::Set => {
                let why = format!(
                    "{} stands after 'set' and is no key=value",
                    quoted(word.text)
                );
                let help = "remove it, or quote the value that it belongs to";
                self.fault(word, Finding::new(Code::StrayWord, why).help(help));
            }
            Clause::Add
                if self.follows_other_key(word) && !self.conditions.selector.names.is_empty() =>
            {
                let why = format!(
                    "sacctmgr would also create the {} {}",
                    self.entity.noun(),
                    quoted(word.text)
                );
                let help = "if that is meant, list it with the other names";
                self.fault(word, Finding::new(Code::StrayWord, why).help(help));
            }
            Clause::Where if self.meaning(Clause::Where, word.text) == Some(Meaning::Switch) => {}
            Clause::Where | Clause::Add => self.conditions.bare(word),
        }
    }

    /// `MaxJobs 5`.
    fn limit_without_equals_sign(&mut self, word: Word) {
        let why = format!(
            "{} needs an '=' and a value, with no blank between",
            word.text
        );
        let mut finding = Finding::new(Code::StrayWord, why);
        if let Some(value) = self.word(self.next) {
            let joined = format!("={}", value.text.trim_start_matches('='));
            finding = value.removed(finding.edit(word.index, word.end(), joined));
            self.next += 1;
        }
        self.fault(word, finding);
    }

    /// `MaxJobs= 5`, or `MaxTRES=mem=100 G`.
    fn value_cut_from_limit(&self, word: Word) -> Option<Finding> {
        let limit = self.word(word.index - 1)?;
        let belongs_to_it = limit.text.ends_with('=') || is_unit(word.text);
        if !resembles_limit(limit.pair()?.key) || word.text.is_empty() || !belongs_to_it {
            return None;
        }
        let effect = match self.clause {
            Clause::Add => format!("create the {} {}", self.entity.noun(), quoted(word.text)),
            _ => "drop it".to_owned(),
        };
        let why = format!(
            "a blank parts {} from its limit: sacctmgr would {effect}",
            quoted(word.text)
        );
        Some(word.removed(Finding::new(Code::StrayWord, why).edit(
            limit.index,
            limit.end(),
            word.text,
        )))
    }

    fn follows_other_key(&self, word: Word) -> bool {
        let previous = self.word(word.index - 1).and_then(Word::pair);
        previous.is_some_and(|pair| !self.is_names(pair.key))
    }

    fn is_names(&self, key: &str) -> bool {
        self.meaning(Clause::Add, key) == Some(Meaning::Names)
    }

    fn condition_after_set(&mut self, word: Word) {
        let effect = match self.entity {
            Entity::Qos | Entity::Cluster => "sacctmgr would drop it without a word",
            Entity::User | Entity::Account => "it is no condition there",
        };
        let condition = match word.pair() {
            Some(pair) if self.is_names(pair.key) => pair.value,
            _ => word.text,
        };
        let end = self.words[ENTITY].len();
        let why = format!("{} stands after 'set': {effect}", quoted(word.text));
        let finding = Finding::new(Code::StrayWord, why)
            .help("put it before 'set'")
            .edit_into_words(ENTITY, end..end, vec![String::new(), condition.to_owned()]);
        self.fault(word, word.removed(finding));
        self.has_condition_after_set = true;
    }

    fn switch_to(&mut self, clause: Clause) {
        if self.clause != Clause::Add {
            self.clause = clause;
        }
    }

    fn fault(&mut self, word: Word, finding: Finding) {
        self.misplaced.push(word.marked(finding));
    }
}

fn is_unit(text: &str) -> bool {
    let text = text.to_ascii_uppercase();
    ["K", "M", "G", "T", "P"].contains(&text.trim_end_matches('B').trim_end_matches('I'))
}
