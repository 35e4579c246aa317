use std::collections::HashMap;
use std::sync::Arc;

use super::action::{Command, Op};
use super::cells::Cell;
use super::command::unknown_key;
use super::dump_syntax::{self, DumpLine, LineKind};
use super::export_marks;
use super::keywords::{self, Clause, Keyword, LimitKeyword, Meaning, find, k};
use super::load_args::LoadArgs;
use super::size::{self, MAX_RECORDS, too_many};
use super::strictness::Strictness;
use super::value;
use super::word::{Operator, Pair, Word, unquoted};
use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, Attribute, Entity, Key, Kind, Name, RecordId, Shape, Subtree, Value};
use crate::text::quoted;

#[derive(Clone, Copy)]
enum FileKey {
    Partition,
    Sets(Attribute),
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
    k("DefaultWCKey", 8, FileKey::Sets(Attribute::DefaultWCKey)),
    k("Description", 3, FileKey::Sets(Attribute::Description)),
    k("Organization", 1, FileKey::Sets(Attribute::Organization)),
    k("Partition", 1, FileKey::Partition),
    k("WCKeys", 2, FileKey::Sets(Attribute::WCKeys)),
];

pub struct Dump {
    pub subtree: Subtree,
    pub is_export: bool,
    /// Whether the file is an export from a release that left wckeys out, so that it says nothing about them.
    pub lacks_wckeys: bool,
    pub strictness: Strictness,

    pub entries: Vec<DumpRecord>,
    pub faults: Vec<Finding>,
}

pub struct DumpRecord {
    pub place: Place,
    pub id: RecordId,
    limits: Vec<LimitOption>,
    /// What the line sets beside limits.
    pub others: Command,
    /// The keys to which the line gives an empty value, which sacctmgr skips.
    pub blank: Vec<Attribute>,
    pub unreadable: Vec<Unreadable>,
    /// Without a Parent line, sacctmgr puts the record under root.
    pub has_parent_line: bool,
}

struct LimitOption {
    title: String,
    keyword: LimitKeyword,
    text: String,
}

/// A value that we cannot read. That is a fault only if it differs from what Slurm holds.
pub struct Unreadable {
    pub attribute: Attribute,
    pub text: String,
    pub fault: Finding,
}

impl Dump {
    /// Whether the record, if the file lists it, loses the values that the file omits.
    pub fn is_exact(&self, id: &RecordId) -> bool {
        let is_spared = self.strictness.spares_root && id.assoc().is_some_and(AssocId::is_root);
        self.strictness.exact.contains(&id.kind()) && !is_spared
    }

    /// Whether users lose the wckeys on the file's cluster that the file omits.
    pub fn is_exact_on_wckeys(&self) -> bool {
        !self.lacks_wckeys
            && (self.strictness.exact.contains(&Kind::User) || self.strictness.cleans())
    }

    /// Whether the line stands for its record. The Cluster line of a subtree only says where the subtree is.
    pub fn lists(&self, entry: &DumpRecord) -> bool {
        self.subtree.is_whole_cluster() || !entry.id.assoc().is_some_and(AssocId::is_root)
    }

    pub fn read(file: &Arc<str>, text: &str, args: &LoadArgs) -> Self {
        let mut dump = Self {
            subtree: Subtree {
                cluster: Name::default(),
                top: Name::root(),
            },
            is_export: false,
            lacks_wckeys: false,
            strictness: args.strictness.clone(),

            entries: Vec::new(),
            faults: Vec::new(),
        };
        match export_marks::top(file, text) {
            Ok(Some(top)) => (dump.subtree.top, dump.is_export) = (top, true),
            Ok(None) => {}
            Err(fault) => {
                dump.faults.push(*fault);
                return dump;
            }
        }
        dump.lacks_wckeys = dump.is_export && !export_marks::lists_wckeys(text);
        if let Some((number, _)) = size::past(MAX_RECORDS, text, || dump_syntax::lines(text)) {
            let fault = too_many("names", MAX_RECORDS, "records");
            dump.faults.push(fault.at(Some(&Place::new(file, number))));
            return dump;
        }
        let mut parent = None;
        let mut seen = HashMap::new();
        for (number, line) in dump_syntax::lines(text) {
            let place = Place::new(file, number);

            let line = match line {
                Ok(line) => line,
                Err(why) => {
                    dump.faults
                        .push(Finding::new(Code::BAD_INPUT, why).at(Some(&place)));
                    continue;
                }
            };
            let name = Name::new(&line.name);
            let id = match (line.kind, dump.subtree.cluster.is_empty()) {
                (LineKind::Qos, _) => RecordId::Qos(name),
                (LineKind::Cluster, true) => {
                    dump.subtree.cluster = args.cluster.clone().unwrap_or(name);
                    AssocId::root(&dump.subtree.cluster).into()
                }
                (LineKind::Cluster, false) | (_, true) => {
                    let why = "a dump has one Cluster line, above its accounts and users";
                    dump.faults
                        .push(Finding::new(Code::BAD_INPUT, why).at(Some(&place)));
                    continue;
                }
                (LineKind::Parent, _) => {
                    parent = Some(name);
                    continue;
                }
                (LineKind::Account, _) => AssocId::of_account(&dump.subtree.cluster, &name).into(),
                (LineKind::User, _) => AssocId::of_account(
                    &dump.subtree.cluster,
                    &parent.clone().unwrap_or_else(Name::root),
                )
                .with_user(&name)
                .into(),
            };
            let entry = DumpRecord::read(place, id, parent.as_ref(), &line, &mut dump.faults);
            let Some(&at) = seen.get(&entry.id) else {
                seen.insert(entry.id.clone(), dump.entries.len());
                dump.entries.push(entry);
                continue;
            };
            if !dump.entries[at].says_the_same_as(&entry) {
                let why = format!(
                    "{} has a line with other values above, and sacctmgr would skip this one",
                    entry.id
                );
                let finding = Finding::new(Code::CONFLICTING_VALUES, why).help("keep one line");
                dump.faults.push(finding.at(Some(&entry.place)));
            }
        }
        if dump.subtree.cluster.is_empty() && dump.faults.is_empty() {
            let finding = Finding::new(Code::BAD_INPUT, format!("{file} has no Cluster line"));
            dump.faults
                .push(finding.help("export prints a file to start from"));
        }
        dump
    }
}

impl DumpRecord {
    fn read(
        place: Place,
        id: RecordId,
        parent: Option<&Name>,
        line: &DumpLine,
        faults: &mut Vec<Finding>,
    ) -> Self {
        let mut entry = Self {
            place,
            id,
            limits: Vec::new(),
            others: Command::default(),
            blank: Vec::new(),
            unreadable: Vec::new(),
            has_parent_line: parent.is_some(),
        };
        entry.others.spellings.note_name(&line.name);
        for option in &line.options {
            if let Err(fault) = entry.option(Word::alone(option)) {
                faults.push(fault.at(Some(&entry.place)));
            }
        }
        if line.kind == LineKind::Account {
            let parent = parent.cloned().unwrap_or_else(Name::root);
            if entry.parent().is_some_and(|given| *given != parent) {
                let why = format!(
                    "sacctmgr ignores Parent= here, and puts {} under {parent}",
                    line.name
                );
                let finding = Finding::new(Code::CONFLICTING_VALUES, why)
                    .help("move the line under a Parent line");
                faults.push(finding.at(Some(&entry.place)));
            }
            let op = Op::Set(Value::Name(parent));
            value::assign(&mut entry.others.assignments, Attribute::Parent, op);
        }
        entry.others.assignments.shrink_to_fit();
        entry.limits.shrink_to_fit();
        entry
    }

    /// Whether the two lines give the same values, in any order.
    fn says_the_same_as(&self, other: &Self) -> bool {
        let includes = |one: &Self, other: &Self| {
            other
                .others
                .assignments
                .iter()
                .all(|it| one.others.assignments.contains(it))
                && other.cells().all(|cell| {
                    one.cells().any(|it| {
                        it.keyword == cell.keyword && it.text.eq_ignore_ascii_case(cell.text)
                    })
                })
                && other
                    .unreadable
                    .iter()
                    .all(|value| one.unreadable.iter().any(|it| it.text == value.text))
        };
        includes(self, other) && includes(other, self)
    }

    pub fn parent(&self) -> Option<&Name> {
        self.others.name_for(Attribute::Parent)
    }

    /// Whether the line says anything of the key.
    pub fn names(&self, key: &Key) -> bool {
        let attribute = key.attribute;
        self.cells().any(|cell| cell.names(key))
            || self.others.attributes().any(|it| it == attribute)
            || self.blank.contains(&attribute)
            || self.unreadable.iter().any(|it| it.attribute == attribute)
    }

    /// The records that the line gives as values of these attributes.
    pub fn named(&self, is_wanted: impl Fn(Attribute) -> bool) -> impl Iterator<Item = RecordId> {
        let assignments =
            (self.others.assignments.iter()).filter(move |it| is_wanted(it.key.attribute));
        assignments.flat_map(|it| {
            it.op
                .given()
                .filter_map(|name| it.key.shape().record_named(name))
        })
    }

    fn option(&mut self, word: Word) -> Result<(), Box<Finding>> {
        let Some(pair) = word.pair() else {
            return Err(Finding::new(
                Code::BAD_INPUT,
                format!("{} is not Key=value", quoted(word.text)),
            )
            .into());
        };
        let text = unquoted(pair.value.trim());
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
            }
            return Ok(());
        }
        let meaning = keywords::key(entity, Clause::Set, pair.key).map(|keyword| keyword.meaning);
        match (meaning.and_then(Meaning::limit), meaning) {
            (_, Some(Meaning::Sets(attribute))) if !attribute.is_limit() => {
                self.other(attribute, pair)
            }
            _ if text.is_empty() => {}
            (Some(_), _) if pair.operator != Operator::Assign => {
                return Err(word
                    .marked(Finding::new(
                        Code::BAD_OPERATOR,
                        "a field takes no += or -=",
                    ))
                    .into());
            }
            (Some(keyword), _) => {
                self.limits.push(LimitOption {
                    title: pair.key.to_owned(),
                    keyword,
                    text: text.to_owned(),
                });
            }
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
        if text.is_empty() {
            return self.blank.push(attribute);
        }
        let op = match text.parse() {
            // `dump` writes a duration as seconds, which a command would take for minutes.
            Ok(seconds) if attribute.shape() == Shape::Duration => {
                Ok(Op::Set(Value::Number(seconds)))
            }
            // Only an exact file takes rights or wckeys away, and it does not do so through this list.
            _ if matches!(attribute, Attribute::Coordinator | Attribute::WCKeys) => {
                value::read(attribute, Operator::Add, text)
            }
            _ => value::read(attribute, pair.operator, pair.value.trim()),
        };
        let mut op = match op {
            Ok(op) => op,
            Err(misread) => {
                return self.unreadable.push(Unreadable {
                    attribute,
                    text: text.to_owned(),
                    fault: misread.finding(),
                });
            }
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
