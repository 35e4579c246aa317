//! `load FILE`: what an edited dump changes.
//!
//! Limits of existing records become plain assignments. Only new records, and edits to keys that
//! are no limits, go to sacctmgr's own `load`, which cannot read back what `dump` wrote.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::dump_syntax::{self, DumpLine, Kind};
use super::keywords::{self, Clause, Key, Keyword, find};
use super::limits::LimitReader;
use super::word::{Word, unquoted};
use super::{KnownTres, bad_input, cells, place, settings};
use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, Field, Limit, Limits, Name, RecordId, Scope, Snapshot};
use crate::request::{
    Action, Assignment, Command, Entity, Extra, LoadLine, Op, Operator, Request, Selector,
};
use crate::text::quoted;

/// The keys that a file has beyond those of a command.
const FILE_KEYS: [(&str, usize); 9] = [
    ("AdminLevel", 2),
    ("Coordinator", 2),
    ("Classification", 2),
    ("DefaultAccount", 8),
    ("DefaultWCKey", 8),
    ("Description", 3),
    ("Organization", 1),
    ("Partition", 1),
    ("WCKeys", 2),
];

#[derive(Clone, Debug, Default)]
pub struct LoadArgs {
    pub file: String,
    cluster: Option<Name>,
    clean: Option<String>,
}

impl LoadArgs {
    /// From the words after `load`.
    pub fn parse(words: &[String]) -> Result<Self, Box<Finding>> {
        let usage = |why: String| {
            Finding::new(Code::Usage, why).help("write load FILE [cluster=NAME] [clean]")
        };
        let mut args = Self::default();
        for word in words {
            let (key, value) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(key, value)| {
                    (key, Some(unquoted(value)))
                });
            let is = |name, min| {
                Keyword {
                    name,
                    min,
                    meaning: (),
                }
                .matches(key)
            };
            match value {
                Some("") => {
                    return Err(Finding::new(
                        Code::EmptyName,
                        format!("{word} is empty: is a shell variable unset?"),
                    )
                    .into());
                }
                _ if is("clean", 3) => args.clean = Some(word.clone()),
                Some(cluster) if is("cluster", 3) => args.cluster = Some(Name::new(cluster)),
                _ if args.file.is_empty() && (value.is_none() || is("file", 1)) => {
                    args.file = value.unwrap_or(word).to_owned()
                }
                _ => return Err(usage(format!("load does not take {}", quoted(word))).into()),
            }
        }
        if args.file.is_empty() {
            Err(usage("load needs a file".to_owned()).into())
        } else {
            Ok(args)
        }
    }
}

#[derive(Default)]
pub struct Dump {
    cluster: Name,
    clean: Option<String>,
    entries: Vec<Entry>,
    faults: Vec<Finding>,
}

/// One record of the file.
struct Entry {
    place: Place,
    id: RecordId,
    name: String,
    parent: Option<Name>,
    /// Keyword as typed, field, alias key, value.
    limits: Vec<(String, Field, Option<&'static str>, String)>,
    /// Full keyword, and the option as written.
    others: Vec<(&'static str, String)>,
}

impl Dump {
    pub fn read(file: &Arc<str>, text: &str, args: &LoadArgs) -> Self {
        let mut dump = Self {
            clean: args.clean.clone(),
            ..Self::default()
        };
        let mut parent = Name::new("root");
        let mut seen = HashSet::new();
        for (number, line) in dump_syntax::lines(text) {
            let place = place(file, number);
            let line = match line {
                Ok(line) => line,
                Err(why) => {
                    dump.faults.push(bad_input(&place, why));
                    continue;
                }
            };
            let name = Name::new(&line.name);
            let id = match (line.kind, dump.cluster.is_empty()) {
                (Kind::Qos, _) => RecordId::Qos(name),
                (Kind::Cluster, true) => {
                    dump.cluster = args.cluster.clone().unwrap_or(name);
                    AssocId::root(&dump.cluster).into()
                }
                (Kind::Cluster, false) | (_, true) => {
                    dump.faults.push(bad_input(
                        &place,
                        "a dump has one Cluster line, above its accounts and users",
                    ));
                    continue;
                }
                (Kind::Parent, _) => {
                    parent = name;
                    continue;
                }
                (Kind::Account, _) => AssocId::of_account(&dump.cluster, &name).into(),
                (Kind::User, _) => AssocId {
                    user: name,
                    ..AssocId::of_account(&dump.cluster, &parent)
                }
                .into(),
            };
            let parent = (line.kind == Kind::Account).then(|| parent.clone());
            let entry = dump.entry(place, id, parent, line);
            if seen.insert(entry.id.clone()) {
                dump.entries.push(entry);
            } else {
                let finding = Finding::new(
                    Code::ConflictingValues,
                    format!(
                        "{} has a line above too, and sacctmgr would skip this one",
                        entry.id
                    ),
                );
                dump.faults
                    .push(finding.help("keep one line").at(Some(&entry.place)));
            }
        }
        if dump.cluster.is_empty() && dump.faults.is_empty() {
            dump.faults.push(
                Finding::new(Code::BadInput, format!("{file} has no Cluster line"))
                    .help("sacctmgr dump CLUSTER writes a file to start from"),
            );
        }
        dump
    }

    fn entry(&mut self, place: Place, id: RecordId, parent: Option<Name>, line: DumpLine) -> Entry {
        let entity = if id.is_qos() {
            Entity::Qos
        } else {
            Entity::Account
        };
        let mut entry = Entry {
            place,
            id,
            name: line.name,
            parent,
            limits: Vec::new(),
            others: Vec::new(),
        };
        for option in line.options {
            let word = Word {
                index: 0,
                text: &option,
            };
            let Some(pair) = word.pair() else {
                self.faults.push(bad_input(
                    &entry.place,
                    format!("{} is no Key=value", quoted(&option)),
                ));
                continue;
            };
            let value = unquoted(pair.value.trim());
            let file_key = FILE_KEYS.into_iter().find(|&(name, min)| {
                entity != Entity::Qos
                    && Keyword {
                        name,
                        min,
                        meaning: (),
                    }
                    .matches(pair.key)
            });
            let keyword = find(keywords::keys(entity, Clause::Set), pair.key);
            match (
                file_key,
                keyword.map(|keyword| (keyword.name, keyword.meaning)),
            ) {
                _ if value.is_empty() => {}
                (Some(("Partition", _)), _) if entry.id.is_user() => {
                    if let RecordId::Assoc(assoc) = &mut entry.id {
                        assoc.partition = Name::new(value);
                    }
                    entry.others.push(("Partition", option));
                }
                (Some((name, _)), _) | (_, Some((name, Key::Text | Key::Count | Key::List))) => {
                    entry.others.push((name, option))
                }
                (_, Some((_, key))) if key.is_limit() && pair.operator != Operator::Assign => {
                    self.faults.push(
                        word.marked(
                            Finding::new(Code::BadOperator, "a field takes no += or -="),
                            word.all(),
                            "",
                        )
                        .at(Some(&entry.place)),
                    );
                }
                (_, Some((_, Key::Limit(field)))) => {
                    entry
                        .limits
                        .push((pair.key.to_owned(), field, None, value.to_owned()))
                }
                (_, Some((_, Key::Alias(field, key)))) => {
                    entry
                        .limits
                        .push((pair.key.to_owned(), field, Some(key), value.to_owned()))
                }
                _ => self.faults.push(
                    settings::unknown_key(entity, Clause::Set, word, pair).at(Some(&entry.place)),
                ),
            }
        }
        entry
    }

    pub fn widen(&self, scope: &mut Scope) {
        (scope.all, scope.tracked) = (true, true);
        scope.dump = Some(self.cluster.clone())
            .filter(|cluster| !cluster.is_empty() && self.clean.is_none());
        Field::ALL
            .iter()
            .for_each(|field| scope.add_limit(&Limit::keyed(*field, "mem")));
    }

    pub fn requests(&self, snapshot: Option<&Snapshot>) -> (Vec<Request>, Vec<Finding>) {
        let mut findings = self.faults.clone();
        if self.clean.is_some() {
            let why = format!(
                "clean deletes cluster {} and all its associations, and commits that, before the file is loaded",
                self.cluster
            );
            findings.push(
                Finding::new(Code::LoadClean, why)
                    .help("without clean, load merges the file into what is there"),
            );
        }
        let now = snapshot
            .map(|snapshot| Self::read(&"dump".into(), &snapshot.dump, &LoadArgs::default()))
            .unwrap_or_default();
        let now: HashMap<&RecordId, &Entry> =
            now.entries.iter().map(|entry| (&entry.id, entry)).collect();
        let (mut lines, mut requests) = (Vec::new(), Vec::new());
        for entry in &self.entries {
            let record = snapshot.and_then(|snapshot| snapshot.get(&entry.id));
            let stays = record.is_some()
                && self
                    .clean
                    .as_ref()
                    .is_none_or(|clean| entry.id.is_qos() && !clean.to_lowercase().contains("qos"));
            let mut reader =
                LimitReader::new(KnownTres(snapshot.map(|snapshot| &snapshot.tres[..])));
            let mut kept = Vec::new();
            for (title, field, alias, value) in &entry.limits {
                let own = record
                    .into_iter()
                    .flat_map(|record| &record.own)
                    .filter(|(limit, _)| limit.field == *field);
                let own: Limits = own.map(|(limit, value)| (limit.clone(), *value)).collect();
                cells::read_edits(&mut reader, title, *field, *alias, value, &own);
                let is_named = |limit: &Limit| match alias {
                    Some(key) => limit.key() == *key,
                    None => {
                        limit.tres.is_none()
                            || value
                                .to_ascii_lowercase()
                                .split(',')
                                .any(|item| item.trim().split('=').next() == Some(limit.key()))
                    }
                };
                kept.extend(own.into_iter().filter(|(limit, _)| is_named(limit)));
            }
            let LimitReader {
                mut assignments,
                findings: said,
                ..
            } = reader;
            findings.extend(
                said.into_iter()
                    .filter(|finding| stays || finding.code != Code::KeyStays)
                    .map(|finding| finding.at(Some(&entry.place))),
            );

            let mut line = LoadLine {
                id: entry.id.clone(),
                parent: entry.parent.clone(),
                name: entry.name.clone(),
                assignments: Vec::new(),
                options: Vec::new(),
                place: entry.place.clone(),
            };
            if stays {
                let before = now.get(&entry.id).map_or(&[][..], |entry| &entry.others);
                let edited = |option: &&(&str, String)| {
                    option.0 != "Partition" && !before.iter().any(|old| same_option(old, option))
                };
                // load would spread a user's Fairshare or QOS to their partition associations; modify does not.
                let (by_load, by_modify): (Vec<_>, Vec<_>) =
                    entry.others.iter().filter(edited).partition(|(name, _)| {
                        !entry.id.is_user() || FILE_KEYS.iter().any(|(key, _)| key == name)
                    });
                if !by_load.is_empty() || record.is_some_and(|record| record.parent != entry.parent)
                {
                    let partition = entry.others.iter().filter(|(name, _)| *name == "Partition");
                    line.options = partition
                        .chain(by_load)
                        .map(|(_, option)| option.clone())
                        .collect();
                    lines.push(line);
                }
                let extras: Vec<Extra> = by_modify
                    .into_iter()
                    .filter_map(|(keyword, option)| extra(keyword, option))
                    .collect();
                let action = match extras.is_empty() {
                    true if assignments.is_empty() => continue,
                    true => Action::Set(entry.id.clone(), assignments),
                    false => Action::Modify(Command {
                        selector: Selector::of(&entry.id),
                        assignments,
                        extras,
                    }),
                };
                requests.push(Request {
                    action,
                    place: Some(entry.place.clone()),
                });
            } else {
                // A record that clean deletes gets its exact values back, not the rounded ones of the file.
                kept.retain(|(limit, _)| assignments.iter().all(|set| set.limit != *limit));
                assignments.extend(
                    kept.into_iter()
                        .map(|(limit, value)| Assignment::new(limit, Some(value))),
                );
                assignments.retain(|set| set.op != Op::Clear);
                line.assignments = assignments;
                line.options = entry
                    .others
                    .iter()
                    .map(|(_, option)| option.clone())
                    .collect();
                lines.push(line);
            }
        }
        if !lines.is_empty() {
            requests.insert(
                0,
                Request {
                    action: Action::Load {
                        cluster: self.cluster.clone(),
                        clean: self.clean.clone(),
                        lines,
                    },
                    place: None,
                },
            );
        }
        (requests, findings)
    }
}

fn same_option(old: &(&str, String), new: &(&str, String)) -> bool {
    let value = |option: &str| {
        option
            .split_once('=')
            .map(|(_, value)| unquoted(value.trim()).to_lowercase())
    };
    old.0 == new.0 && value(&old.1) == value(&new.1)
}

fn extra(keyword: &'static str, option: &str) -> Option<Extra> {
    let pair = Word {
        index: 0,
        text: option,
    }
    .pair()?;
    let value = unquoted(pair.value.trim());
    Some(Extra {
        keyword,
        operator: pair.operator,
        value: value.to_owned(),
        word: format!("{}{value}", &option[..pair.start]),
    })
}
