//! The records of a file in the format of `sacctmgr dump`.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::action::{Command, Op};
use super::cells::Cell;
use super::command::unknown_key;
use super::dump_syntax::{self, DumpLine, LineKind};
use super::keywords::{self, Clause, Keyword, LimitKeyword, Meaning, find, k};
use super::load_args::LoadArgs;
use super::value;
use super::word::{Operator, Pair, Word, unquoted};
use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, Attribute, Entity, Kind, Name, RecordId, Shape, Value};
use crate::text::quoted;

/// A key of a file that we have no value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawKey {
    DefaultWcKey,
    WcKeys,
    /// Its value cannot be read.
    Unread(Attribute),
}

#[derive(Clone, Copy)]
enum FileKey {
    Partition,
    Sets(Attribute),
    Raw(RawKey),
}

/// The keys that a file has beyond those of `modify account`.
const FILE_KEYS: &[Keyword<FileKey>] = &[
    k("AdminLevel", 2, FileKey::Sets(Attribute::AdminLevel)),
    k("Coordinator", 2, FileKey::Sets(Attribute::Coordinator)),
    k(
        "Classification",
        2,
        FileKey::Sets(Attribute::Classification),
    ),
    k(
        "DefaultAccount",
        8,
        FileKey::Sets(Attribute::DefaultAccount),
    ),
    k("DefaultWCKey", 8, FileKey::Raw(RawKey::DefaultWcKey)),
    k("Description", 3, FileKey::Sets(Attribute::Description)),
    k("Organization", 1, FileKey::Sets(Attribute::Organization)),
    k("Partition", 1, FileKey::Partition),
    k("WCKeys", 2, FileKey::Raw(RawKey::WcKeys)),
];

#[derive(Default)]
pub struct Dump {
    pub cluster: Name,
    /// Listed records of these kinds lose the values that the file omits.
    exact: BTreeSet<Kind>,
    /// Records of these kinds go if the file omits them.
    pub pruned: BTreeSet<Kind>,
    /// Its caller expects sacctmgr's text and status.
    pub as_sacctmgr: bool,
    pub entries: Vec<Entry>,
    pub faults: Vec<Finding>,
}

/// One QOS or association of the file.
pub struct Entry {
    pub place: Place,
    pub id: RecordId,
    limits: Vec<LimitOption>,
    /// What it sets beside limits.
    pub others: Command,
    pub raw: Vec<RawOption>,
}

struct LimitOption {
    title: String,
    keyword: LimitKeyword,
    text: String,
}

pub struct RawOption {
    pub key: RawKey,
    pub text: String,
}

impl Dump {
    pub fn is_exact(&self, id: &RecordId) -> bool {
        self.exact.contains(&id.kind())
    }

    pub fn read(file: &Arc<str>, text: &str, args: &LoadArgs) -> Self {
        let mut dump = Self {
            exact: args.clean.clone(),
            pruned: args.clean.clone(),
            ..Self::default()
        };
        let mut parent = Name::root();
        let mut seen = HashSet::new();
        for (number, line) in dump_syntax::lines(text) {
            let place = Place::new(file, number);
            let line = match line {
                Ok(line) => line,
                Err(why) => {
                    dump.faults
                        .push(Finding::new(Code::BadInput, why).at(Some(&place)));
                    continue;
                }
            };
            let name = Name::new(&line.name);
            let id = match (line.kind, dump.cluster.is_empty()) {
                (LineKind::Qos, _) => RecordId::Qos(name),
                (LineKind::Cluster, true) => {
                    dump.cluster = args.cluster.clone().unwrap_or(name);
                    AssocId::root(&dump.cluster).into()
                }
                (LineKind::Cluster, false) | (_, true) => {
                    let why = "a dump has one Cluster line, above its accounts and users";
                    dump.faults
                        .push(Finding::new(Code::BadInput, why).at(Some(&place)));
                    continue;
                }
                (LineKind::Parent, _) => {
                    parent = name;
                    continue;
                }
                (LineKind::Account, _) => AssocId::of_account(&dump.cluster, &name).into(),
                (LineKind::User, _) => AssocId::of_account(&dump.cluster, &parent)
                    .with_user(&name)
                    .into(),
            };
            let entry = Entry::read(place, id, &parent, &line, &mut dump.faults);
            if seen.insert(entry.id.clone()) {
                dump.entries.push(entry);
            } else {
                let why = format!(
                    "{} has a line above too, and sacctmgr would skip this one",
                    entry.id
                );
                let finding = Finding::new(Code::ConflictingValues, why).help("keep one line");
                dump.faults.push(finding.at(Some(&entry.place)));
            }
        }
        if dump.cluster.is_empty() && dump.faults.is_empty() {
            let finding = Finding::new(Code::BadInput, format!("{file} has no Cluster line"));
            dump.faults
                .push(finding.help("sacctmgr dump CLUSTER writes a file to start from"));
        }
        dump
    }
}

impl Entry {
    fn read(
        place: Place,
        id: RecordId,
        parent: &Name,
        line: &DumpLine,
        faults: &mut Vec<Finding>,
    ) -> Self {
        let mut entry = Self {
            place,
            id,
            limits: Vec::new(),
            others: Command::default(),
            raw: Vec::new(),
        };
        entry.others.spellings.note_name(&line.name);
        for option in &line.options {
            if let Err(fault) = entry.option(Word::alone(option)) {
                faults.push(fault.at(Some(&entry.place)));
            }
        }
        if line.kind == LineKind::Account {
            let op = Op::Set(Value::Name(parent.clone()));
            value::assign(&mut entry.others.assignments, Attribute::Parent, op);
        }
        entry
    }

    fn option(&mut self, word: Word) -> Result<(), Box<Finding>> {
        let Some(pair) = word.pair() else {
            return Err(Finding::new(
                Code::BadInput,
                format!("{} is no Key=value", quoted(word.text)),
            )
            .into());
        };
        let text = unquoted(pair.value.trim());
        if text.is_empty() {
            return Ok(());
        }
        let entity = if self.id.is_qos() {
            Entity::Qos
        } else {
            Entity::Account
        };
        if entity != Entity::Qos
            && let Some(keyword) = find(FILE_KEYS, pair.key)
        {
            match keyword.meaning {
                FileKey::Partition => self.partition(text),
                FileKey::Sets(attribute) => self.other(attribute, pair),
                FileKey::Raw(key) => self.raw.push(RawOption {
                    key,
                    text: text.to_owned(),
                }),
            }
            return Ok(());
        }
        let meaning = keywords::key(entity, Clause::Set, pair.key).map(|keyword| keyword.meaning);
        match (meaning.and_then(Meaning::limit), meaning) {
            (Some(_), _) if pair.operator != Operator::Assign => {
                return Err(word
                    .marked(Finding::new(Code::BadOperator, "a field takes no += or -="))
                    .into());
            }
            (Some(keyword), _) => {
                self.limits.push(LimitOption {
                    title: pair.key.to_owned(),
                    keyword,
                    text: text.to_owned(),
                });
            }
            (None, Some(Meaning::Sets(attribute))) => self.other(attribute, pair),
            _ => return Err(unknown_key(entity, Clause::Set, word, pair).into()),
        }
        Ok(())
    }

    fn partition(&mut self, typed: &str) {
        if let RecordId::Assoc(assoc) = &mut self.id
            && assoc.is_user()
        {
            assoc.partition = Name::new(typed);
            self.others.spellings.note_name(typed);
        }
    }

    fn other(&mut self, attribute: Attribute, pair: Pair) {
        let text = unquoted(pair.value.trim());
        let op = match text.parse() {
            // `dump` writes a duration as seconds, which a command would take for minutes.
            Ok(seconds) if attribute.shape() == Shape::Duration => {
                Some(Op::Set(Value::Number(seconds)))
            }
            // A file only ever adds rights.
            _ if attribute == Attribute::Coordinator => {
                value::read(attribute, Operator::Add, text).ok()
            }
            _ => value::read(attribute, pair.operator, pair.value.trim()).ok(),
        };
        let Some(mut op) = op else {
            return self.raw.push(RawOption {
                key: RawKey::Unread(attribute),
                text: text.to_owned(),
            });
        };
        // A dump's `QOS='+a'` is the whole own list, and no edit of it.
        if let (Op::Edit(edit), Operator::Assign, Shape::QosList) =
            (&mut op, pair.operator, attribute.shape())
        {
            edit.start.get_or_insert_default();
        }
        value::assign(&mut self.others.assignments, attribute, op);
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        self.limits.iter().map(
            |LimitOption {
                 title,
                 keyword,
                 text,
             }| Cell {
                title,
                keyword: *keyword,
                text,
            },
        )
    }
}
