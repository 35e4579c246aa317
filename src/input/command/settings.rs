use crate::finding::{Code, Finding, Severity};
use crate::input::action::{Command, Op};
use crate::input::keywords::{Keyword, Meaning};
use crate::input::limits::LimitReader;
use crate::input::tres_key::KnownTres;
use crate::input::value::{self, Misread};
use crate::input::word::{Operator, Pair, Word, unquoted};
use crate::model::{Attribute, Entity, Shape, Value};
use crate::text::quoted;

/// These spellings came with Slurm 24.05.
const NEWER_SPELLINGS: [&str; 4] = [
    "MaxTRESPJ",
    "MaxTRESPN",
    "MaxTRESMinsPJ",
    "MaxTRESRunMinsPerUser",
];

#[derive(Default)]
pub struct SettingsReader<'a> {
    entity: Entity,
    sets_limit: bool,
    limits: LimitReader<'a>,
    /// The command so far, without its limits and its conditions.
    command: Command,
    last_list: Option<usize>,
    /// How many words set something other than a limit.
    other_words: usize,
    /// The word that sets RawUsage, with its place in the line.
    raw_usage: Option<(usize, String)>,
    has_operator: bool,
}

impl<'a> SettingsReader<'a> {
    pub fn new(entity: Entity, sets_limit: bool, known: KnownTres<'a>) -> Self {
        Self {
            entity,
            sets_limit,
            limits: LimitReader::new(known),
            ..Self::default()
        }
    }

    pub fn finish(mut self) -> (Command, Vec<Finding>) {
        if self.other_words > 1
            && let Some((index, text)) = self.raw_usage.take()
        {
            let word = Word { index, text: &text };
            self.report(word, needs_own_command(word, SKIPS_OTHER_KEYS));
        }
        self.command
            .assignments
            .append(&mut self.limits.assignments);
        self.command.assignments.shrink_to_fit();
        // In a Relative QOS, a small number for memory is a percentage.
        let mut flags = self
            .command
            .op_for(Attribute::QosFlags)
            .into_iter()
            .flat_map(Op::given);
        if flags.any(|flag| flag.as_str() == "relative") {
            let tiny = self
                .limits
                .findings
                .iter_mut()
                .filter(|it| it.code == Code::TINY_MEMORY);
            tiny.for_each(|finding| finding.severity = Severity::Note);
        }
        drop(flags);
        self.command.needs_repair |= self.limits.needs_repair;
        self.command.repeats = self.limits.repeats;
        (self.command, self.limits.findings)
    }

    /// Returns the fault if this word is an item that a blank has cut from its list, as in `MaxTRES=cpu=4 mem=8G`.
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
        Some(word.removed(Finding::new(Code::STRAY_WORD, why).edit(list, end..end, item)))
    }

    pub fn pair(&mut self, keyword: &Keyword<Meaning>, word: Word, pair: Pair) {
        if let Some(fault) = self.fault(keyword, word, pair) {
            return self.report(word, fault);
        }
        if let Some(limit) = keyword.meaning.limit() {
            if limit.takes_list() {
                self.last_list = Some(word.index);
            }
            self.command.has_newer_spelling |= NEWER_SPELLINGS.contains(&keyword.name)
                || limit.attribute == Attribute::MaxTRESRunMinsPA;
            return self.limits.read(limit, word, pair.start);
        }
        self.other_words += 1;
        let Err(misread) = self.read_other(keyword.meaning, word, pair) else {
            return;
        };
        let mut finding = Finding::new(misread.code, misread.why).help(misread.help);
        if let Some(repair) = misread.repair {
            finding = finding.edit(word.index, pair.start..word.text.len(), repair);
        }
        if misread.may_be_newer {
            self.command.doubt = Some(word.marked(finding).into());
            self.pass_on(word);
        } else {
            self.report(word, finding);
        }
    }

    pub fn pass_on(&mut self, word: Word) {
        self.command.passed_on.push(word.text.to_owned());
    }

    fn report(&mut self, word: Word, finding: Finding) {
        self.limits.findings.push(word.marked(finding));
    }

    fn read_other(&mut self, meaning: Meaning, word: Word, pair: Pair) -> Result<(), Box<Misread>> {
        let text = unquoted(pair.value);
        match meaning {
            Meaning::NewName => {
                self.command.new_name = Some(value::read_name(text)?);
                self.command.spellings.note_name(text);
            }
            Meaning::RawUsage => {
                self.command.raw_usage = Some(value::read_decimal("RawUsage", text)?);
                self.raw_usage = Some((word.index, word.text.to_owned()));
            }
            Meaning::Sets(attribute) => self.assign(attribute, word, pair)?,
            _ => self.pass_on(word),
        }
        Ok(())
    }

    fn assign(&mut self, attribute: Attribute, word: Word, pair: Pair) -> Result<(), Box<Misread>> {
        let op = value::read(attribute, pair.operator, pair.value)?;
        let shape = attribute.shape();
        // An operator carries over to later lists, and of two words for one list, one may be lost.
        let follows_edit = self.has_operator && shape.is_set();
        let is_repeated = self
            .command
            .attributes()
            .any(|earlier| earlier == attribute);
        self.has_operator |= pair.operator != Operator::Assign;
        self.command.needs_repair |= follows_edit
            || is_repeated && !matches!(op, Op::Set(Value::Number(_)))
            || !value::is_literal(attribute, pair.operator, pair.value);
        let replaced = value::assign(&mut self.command.assignments, attribute, op.clone());
        if replaced.is_some_and(|earlier| earlier != op) {
            let why = format!("{} is given twice, and the last counts", attribute.name());
            self.report(
                word,
                Finding::new(Code::SKIPPED, why).into_warning(Code::SKIPPED),
            );
        }
        if shape == Shape::QosList || attribute == Attribute::WCKeys {
            self.command.spellings.note_list(unquoted(pair.value));
        }
        Ok(())
    }

    fn fault(&self, keyword: &Keyword<Meaning>, word: Word, pair: Pair) -> Option<Finding> {
        let is_empty = unquoted(pair.value).is_empty();
        match keyword.meaning {
            Meaning::NotOnCluster => {
                let why = format!("sacctmgr does not set {} on a cluster", keyword.name);
                Some(
                    Finding::new(Code::UNKNOWN_KEY, why)
                        .help("set it with modify account root cluster=NAME"),
                )
            }
            meaning if pair.operator != Operator::Assign && !meaning.takes_operators() => {
                Some(bad_operator(meaning, pair))
            }
            Meaning::RawUsage if self.sets_limit => Some(needs_own_command(word, SKIPS_OTHER_KEYS)),
            Meaning::NewName if self.sets_limit => Some(needs_own_command(
                word,
                "this renames the user, and sacctmgr then skips the limits",
            )),
            Meaning::NewName if is_empty => Some(Finding::new(
                Code::EMPTY_NAME,
                "the new name is empty: is a shell variable unset?",
            )),
            Meaning::RawUsage if is_empty => {
                let why =
                    "RawUsage is empty, which sacctmgr reads as 0: is a shell variable unset?";
                Some(
                    Finding::new(Code::BAD_VALUE, why).help("to reset the usage, write RawUsage=0"),
                )
            }
            Meaning::Sets(Attribute::Parent) if self.entity != Entity::Account => {
                Some(parent_of_other())
            }
            _ => None,
        }
    }
}

const SKIPS_OTHER_KEYS: &str = "with RawUsage, sacctmgr skips every other key and reports success";

fn parent_of_other() -> Finding {
    let why = "only an account has a Parent: sacctmgr would drop it and report success";
    Finding::new(Code::UNKNOWN_KEY, why)
        .help("to move a user, add the user to the other account, and delete the old association")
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
    Finding::new(Code::BAD_OPERATOR, why).help(help)
}

fn needs_own_command(word: Word, why: &str) -> Finding {
    word.removed(Finding::new(Code::STRAY_WORD, why).help("give it in a command of its own"))
}
