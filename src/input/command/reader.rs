//! Sorts each word of a command into its conditions or its settings.

use super::conditions::ConditionsReader;
use super::kind::{clause_word, is_bare_limit};
use super::settings::SettingsReader;
use super::unknown_key::{is_unheard_of, unknown_key};
use crate::finding::{Code, Finding};
use crate::input::action::Command;
use crate::input::keywords::{self, Clause, Meaning, Verb, resembles_limit};
use crate::input::tres_key::KnownTres;
use crate::input::word::{Pair, Word};
use crate::model::{Entity, Name, Shape};
use crate::text::quoted;

const ENTITY: usize = 1;

pub struct Reader<'a> {
    verb: Verb,
    entity: Entity,
    sets_limit: bool,
    clause: Clause,
    words: &'a [String],
    next: usize,
    conditions: ConditionsReader,
    settings: SettingsReader<'a>,
    misplaced: Vec<Finding>,
    has_condition_after_set: bool,
    /// The first and the last word of the latest value that blanks have cut up.
    run_on: Option<(usize, usize)>,
    /// In an `add`, a name that follows a key before any other name has come.
    doubtful_name: Option<Word<'a>>,
    later_names: Vec<(Name, usize)>,
    needs_repair: bool,
}

pub struct ReadWords {
    pub command: Command,
    pub findings: Vec<Finding>,
    pub records_are_known: bool,
    /// The conditions whose picks we cannot tell, if nothing else is wrong with the line.
    pub unusable: Vec<Meaning>,
}

impl<'a> Reader<'a> {
    pub fn new(
        verb: Verb,
        entity: Entity,
        words: &'a [String],
        sets_limit: bool,
        known: KnownTres<'a>,
    ) -> Self {
        Self {
            verb,
            entity,
            sets_limit,
            clause: if verb == Verb::Add {
                Clause::Add
            } else {
                Clause::Where
            },
            words,
            next: ENTITY + 1,
            conditions: ConditionsReader::new(entity, verb),
            settings: SettingsReader::new(entity, sets_limit, known),
            misplaced: Vec::new(),
            has_condition_after_set: false,
            run_on: None,
            doubtful_name: None,
            later_names: Vec::new(),
            needs_repair: false,
        }
    }

    pub fn sort(mut self) -> ReadWords {
        while let Some(word) = self.word(self.next) {
            self.next += 1;
            match word.pair() {
                Some(pair) => self.pair(word, pair),
                None => self.bare(word),
            }
        }
        let (mut command, in_settings) = self.settings.finish();
        command.later_names = self.later_names;
        command.needs_repair |= self.needs_repair;
        self.conditions.finish(&mut command, self.sets_limit);
        let ConditionsReader {
            selector,
            typed_names,
            faults,
            mut unusable,
            ..
        } = self.conditions;
        command.selector = selector;
        for typed in &typed_names {
            command.spellings.note_name(typed);
        }
        let records_are_known = faults.is_empty() && !self.has_condition_after_set;
        let findings = [faults, self.misplaced, in_settings].concat();
        if unusable.len() < findings.len() {
            unusable.clear();
        }
        ReadWords {
            command,
            findings,
            records_are_known,
            unusable,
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
                Finding::new(Code::USAGE, why).split_word(word.index, pair.key.len()..pair.start),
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
        if keyword.meaning == Meaning::Names
            && let Some(name) = self.doubtful_name.take()
        {
            self.one_more_record(name);
        }
        match (self.clause, keyword.meaning.names_records()) {
            (Clause::Where, _) | (Clause::Add, true) => {
                self.conditions.pair(keyword.meaning, word, pair)
            }
            (Clause::Set, true) => self.condition_after_set(word),
            (Clause::Set | Clause::Add, false) => self.settings.pair(keyword, word, pair),
        }
    }

    fn foreign_key(&mut self, word: Word, pair: Pair) {
        match self.clause {
            Clause::Where
                if self.verb == Verb::Modify
                    && (resembles_limit(pair.key)
                        || self.meaning(Clause::Set, pair.key).is_some()) =>
            {
                let why = format!(
                    "{} stands among the conditions: 'set' is missing before it",
                    quoted(pair.key)
                );

                self.fault(
                    word,
                    Finding::new(Code::STRAY_WORD, why).add_word(word.index, "set".to_owned()),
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
            Clause::Set | Clause::Add
                if !self.sets_limit && is_unheard_of(self.entity, self.clause, pair.key) =>
            {
                self.settings.pass_on(word)
            }
            Clause::Set | Clause::Add => {
                self.misplaced
                    .push(unknown_key(self.entity, self.clause, word, pair))
            }
        }
    }

    fn bare(&mut self, word: Word<'a>) {
        if let Some(clause) = clause_word(word.text) {
            let adds_user = self.clause == Clause::Add && self.entity == Entity::User;
            if adds_user && word.index == ENTITY + 1 && !self.sets_limit {
                // Newer releases skip the word at this place.
                self.needs_repair = true;
            } else if adds_user {
                let why = format!("add user would create a user named {}", quoted(word.text));
                self.fault(word, word.removed(Finding::new(Code::STRAY_WORD, why)));
            }
            return self.switch_to(clause);
        }
        if self.sets_limit && is_bare_limit(word.text) {
            return self.limit_without_equals_sign(word);
        }
        if let Some(finding) = self
            .value_cut_from_limit(word)
            .or_else(|| self.value_run_on(word))
        {
            return self.fault(word, finding);
        }
        match self.clause {
            Clause::Set if self.conditions.selector.is_unconditional() => {
                self.condition_after_set(word)
            }
            Clause::Set => {
                let why = format!(
                    "{} stands after 'set' and is not key=value",
                    quoted(word.text)
                );
                let help = "remove it, or quote the value that it belongs to";
                self.fault(word, Finding::new(Code::STRAY_WORD, why).help(help));
            }
            Clause::Add if self.follows_other_key(word) => {
                if !self.conditions.selector.names.is_empty() {
                    return self.one_more_record(word);
                }
                self.doubtful_name = Some(word);
                self.conditions.bare(word)
            }
            Clause::Where if self.meaning(Clause::Where, word.text) == Some(Meaning::Switch) => {}
            Clause::Where | Clause::Add => {
                if !self.sets_limit && !self.conditions.selector.names.is_empty() {
                    self.later_names.push((Name::new(word.text), word.index));
                }
                self.conditions.bare(word)
            }
        }
    }

    fn one_more_record(&mut self, word: Word) {
        let why = format!(
            "sacctmgr would also create the {} {}",
            self.entity.noun(),
            quoted(word.text)
        );
        let help = "if that is meant, list it with the other names";
        self.fault(word, Finding::new(Code::STRAY_WORD, why).help(help));
    }

    /// Finds a value that a blank has cut, as in `Description=two words`, `account=a, b` or `Fairshare= 5`.
    fn value_run_on(&mut self, word: Word) -> Option<Finding> {
        let previous = self.word(word.index - 1)?;
        let first = match self.run_on {
            Some((first, last)) if last == previous.index => self.word(first)?,
            _ => previous,
        };
        let Meaning::Sets(attribute) = self.meaning(self.clause, first.pair()?.key)? else {
            return previous
                .text
                .ends_with(',')
                .then(|| self.joined(first, word, ""));
        };
        // Until a record is named, the word may be its name.
        if self.conditions.selector.is_unconditional() || word.text.is_empty() {
            return None;
        }
        match attribute.shape() {
            _ if previous.text.ends_with('=') => Some(self.joined(first, word, "")),
            Shape::Text => Some(self.joined(first, word, " ")),
            shape if shape.is_set() && previous.text.ends_with(',') => {
                Some(self.joined(first, word, ""))
            }
            _ => None,
        }
    }

    fn joined(&mut self, first: Word, word: Word, blank: &str) -> Finding {
        self.run_on = Some((first.index, word.index));
        let why = format!(
            "a blank parts {} from its value: sacctmgr would {}",
            quoted(word.text),
            self.fate_of(word)
        );
        let edit = format!("{blank}{}", word.text);
        word.removed(Finding::new(Code::STRAY_WORD, why).edit(first.index, first.end(), edit))
    }

    /// What sacctmgr does with a bare word here.
    fn fate_of(&self, word: Word) -> String {
        match self.clause {
            Clause::Add => format!("create the {} {}", self.entity.noun(), quoted(word.text)),
            Clause::Where => format!("take it for one more {}", self.entity.noun()),
            Clause::Set => "drop it".to_owned(),
        }
    }

    /// Reports a slip such as `MaxJobs 5`.
    fn limit_without_equals_sign(&mut self, word: Word) {
        let why = format!(
            "{} needs an '=' and a value, with no blank between",
            word.text
        );
        let mut finding = Finding::new(Code::STRAY_WORD, why);
        if let Some(value) = self.word(self.next) {
            let joined = format!("={}", value.text.trim_start_matches('='));
            finding = value.removed(finding.edit(word.index, word.end(), joined));
            self.next += 1;
        }
        self.fault(word, finding);
    }

    /// Finds a limit that a blank has cut, as in `MaxJobs= 5` or `MaxTRES=mem=100 G`.
    fn value_cut_from_limit(&self, word: Word) -> Option<Finding> {
        let limit = self.word(word.index - 1)?;
        let belongs_to_it = limit.text.ends_with('=') || is_unit(word.text);
        if !resembles_limit(limit.pair()?.key) || word.text.is_empty() || !belongs_to_it {
            return None;
        }
        let why = format!(
            "a blank parts {} from its limit: sacctmgr would {}",
            quoted(word.text),
            self.fate_of(word)
        );
        Some(word.removed(Finding::new(Code::STRAY_WORD, why).edit(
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
            Entity::User | Entity::Account => "it is not a condition there",
        };
        let condition = match word.pair() {
            Some(pair) if self.is_names(pair.key) => pair.value,
            _ => word.text,
        };
        let end = self.words[ENTITY].len();
        let why = format!("{} stands after 'set': {effect}", quoted(word.text));
        let finding = Finding::new(Code::STRAY_WORD, why)
            .help("put it before 'set'")
            .edit_into_words(ENTITY, end..end, vec![String::new(), condition.to_owned()]);
        self.fault(word, word.removed(finding));
        self.has_condition_after_set = true;
    }

    fn switch_to(&mut self, clause: Clause) {
        if self.verb == Verb::Modify {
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
