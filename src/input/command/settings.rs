//! The words that say what a command sets.

use crate::finding::{Code, Finding};
use crate::input::action::Command;
use crate::input::keywords::{Keyword, Meaning};
use crate::input::limits::LimitReader;
use crate::input::tres_key::KnownTres;
use crate::input::value;
use crate::input::word::{Operator, Pair, Word, unquoted};
use crate::model::{Attribute, Entity, Name, Shape, shown};
use crate::text::quoted;

pub struct Settings<'a> {
    entity: Entity,
    adding: bool,
    sets_limit: bool,
    limits: LimitReader<'a>,
    /// All but the limits and the conditions.
    command: Command,
    /// The last word that held a TRES list.
    last_list: Option<usize>,
}

impl<'a> Settings<'a> {
    pub fn new(entity: Entity, adding: bool, sets_limit: bool, known: KnownTres<'a>) -> Self {
        Self {
            entity,
            adding,
            sets_limit,
            limits: LimitReader::new(known),
            command: Command::default(),
            last_list: None,
        }
    }

    pub fn finish(mut self) -> (Command, Vec<Finding>) {
        self.command
            .assignments
            .append(&mut self.limits.assignments);
        self.command.assignments.shrink_to_fit();
        (self.command, self.limits.findings)
    }

    /// The fault if this word is an item that a blank cut from its list: `MaxTRES=cpu=4 mem=8G`.
    pub fn item_cut_from_list(
        &self,
        word: Word,
        pair: Pair,
        meaning: Option<Meaning>,
        words: &[String],
    ) -> Option<Finding> {
        let list = self.last_list?;
        if !pair
            .value
            .starts_with(|c: char| c.is_ascii_digit() || c == '-')
        {
            return None;
        }
        let effect = match meaning {
            None => "it",
            // `n=2` is meant as nodes.
            Some(Meaning::NewName | Meaning::Names) if pair.key.eq_ignore_ascii_case("n") => {
                "sacctmgr would take it as a name. It"
            }
            Some(_) => return None,
        };
        let tres = self.limits.known.meant(pair.key)?;
        let why = format!(
            "{} stands alone: {effect} belongs in the TRES list, after a comma",
            quoted(word.text)
        );
        let end = words[list].len();
        let item = format!(",{tres}{}", &word.text[pair.key.len()..]);
        Some(word.removed(Finding::new(Code::StrayWord, why).edit(list, end..end, item)))
    }

    pub fn pair(&mut self, keyword: &Keyword<Meaning>, word: Word, pair: Pair) {
        if let Some(fault) = self.fault(keyword, word, pair) {
            return self.limits.findings.push(word.marked(fault));
        }
        if let Some(limit) = keyword.meaning.limit() {
            if limit.takes_list() {
                self.last_list = Some(word.index);
            }
            return self.limits.read(limit, word, pair.start);
        }
        self.command.other_words.push(word.text.to_owned());
        if self.read_other(keyword.meaning, pair).is_none() {
            self.command.passed_on.push(word.text.to_owned());
        }
    }

    /// `None` if we cannot tell what sacctmgr would store.
    fn read_other(&mut self, meaning: Meaning, pair: Pair) -> Option<()> {
        match meaning {
            Meaning::NewName => {
                let typed = unquoted(pair.value);
                let name = Some(Name::new(typed))
                    .filter(|name| !name.is_empty() && name.is_addressable())?;
                self.command.new_name = Some(name);
                self.command.spellings.note_name(typed);
            }
            Meaning::Sets(Attribute::Parent) if self.entity != Entity::Account => return None,
            Meaning::Sets(attribute) => {
                let op = value::read(attribute, pair.operator, pair.value)?;
                value::assign(&mut self.command.assignments, attribute, op);
                if attribute.shape() == Shape::QosList {
                    self.command.spellings.note_list(unquoted(pair.value));
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn fault(&self, keyword: &Keyword<Meaning>, word: Word, pair: Pair) -> Option<Finding> {
        let value = unquoted(pair.value);
        match keyword.meaning {
            Meaning::NotOnCluster => {
                let why = format!("sacctmgr does not set {} on a cluster", keyword.name);
                Some(
                    Finding::new(Code::UnknownKey, why)
                        .help("set it with modify account root cluster=NAME"),
                )
            }
            meaning if pair.operator != Operator::Assign && !meaning.takes_operators() => {
                Some(bad_operator(meaning, pair))
            }
            Meaning::RawUsage if self.sets_limit => Some(needs_own_command(
                word,
                "with RawUsage, sacctmgr skips every other key and reports success",
            )),
            Meaning::NewName if self.sets_limit => Some(needs_own_command(
                word,
                "this renames the user, and sacctmgr then skips the limits",
            )),
            Meaning::Sets(Attribute::Parent | Attribute::DefaultAccount)
                if self.adding && value.is_empty() =>
            {
                Some(Finding::new(
                    Code::EmptyName,
                    "a name is empty: is a shell variable unset?",
                ))
            }
            // Without a limit, only a count that sacctmgr would cut short is ours to refuse.
            Meaning::Sets(attribute)
                if self.sets_limit || value.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                bad_count(keyword.name, attribute, word, pair)
            }
            _ => None,
        }
    }
}

fn bad_operator(meaning: Meaning, pair: Pair) -> Finding {
    let help = match meaning.limit().filter(|limit| limit.takes_list()) {
        Some(list) => format!(
            "a plain '=' keeps the other keys; to add to one, write {}=cpu+=4",
            list.attribute.name()
        ),
        None => "give the new value with a plain '='".to_owned(),
    };
    let why = format!(
        "{} takes no += or -=: sacctmgr would set the value, or fail",
        quoted(pair.key)
    );
    Finding::new(Code::BadOperator, why).help(help)
}

fn needs_own_command(word: Word, why: &str) -> Finding {
    word.removed(Finding::new(Code::StrayWord, why).help("give it in a command of its own"))
}

fn bad_count(name: &str, attribute: Attribute, word: Word, pair: Pair) -> Option<Finding> {
    let value = unquoted(pair.value);
    let shape = attribute.shape();
    if attribute.is_limit()
        || !matches!(shape, Shape::Count | Shape::Shares | Shape::Seconds)
        || value.parse::<u32>().is_ok()
        || value::read(attribute, pair.operator, value).is_some()
    {
        return None;
    }
    let why = format!(
        "{name} takes a whole number: sacctmgr would cut {} short, or skip it",
        quoted(value)
    );
    let finding = Finding::new(Code::BadValue, why);
    // The form that `show` prints.
    if shape == Shape::Seconds
        && value.matches(':').count() == 2
        && let Some(seconds) = shown::read_seconds(value)
    {
        let range = pair.start..word.text.len();
        return Some(finding.help(format!("{name} is in seconds")).edit(
            word.index,
            range,
            seconds.to_string(),
        ));
    }
    Some(finding)
}
