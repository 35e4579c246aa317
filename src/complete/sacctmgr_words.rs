//! What can follow in a command of sacctmgr, from the tables that the parser uses. This file does no I/O.

use super::columns;
use super::offer::{Names, Offer, Offers, files, last_item, listed, matching};
use crate::input::command;
use crate::input::keywords::{self, Clause, Keyword, Meaning, Object, Verb};
use crate::input::word::split_operator;
use crate::model::{Attribute, Entity, Filter, Kind, Shape, Tres};
use crate::slurm::NameList;

pub(super) fn verbs() -> impl Iterator<Item = (&'static str, &'static str)> {
    keywords::VERBS.iter().filter_map(|keyword| {
        let about = match keyword.meaning {
            Verb::Add => "Create records, checked",
            Verb::Modify => "Change records, checked",
            Verb::Delete => "Delete records, checked",
            Verb::Load => "Load a dump, checked",
            Verb::Switch(_) | Verb::Exit => return None,
            _ => "Handed to sacctmgr",
        };
        Some((keyword.name, about))
    })
}

/// The table has sacctmgr's longest spellings, and people write the singular.
fn usual<M>(keyword: &Keyword<M>) -> String {
    match keyword.name.to_ascii_lowercase().as_str() {
        "qoslevel" | "qoss" => "qos".to_owned(),
        same @ ("qos" | "tres" | "stats" | "flags") => same.to_owned(),
        name if name.ends_with("jobs") => name.to_owned(),
        name => name.strip_suffix('s').unwrap_or(name).to_owned(),
    }
}

pub(super) fn of_sacctmgr(words: &[String], word: &str, names: &dyn Names) -> Offers {
    if let (Some(Verb::Show), Some(list)) = (command::verb(words), columns::typed_in(word)) {
        return matching(last_item(list), columns::of(words));
    }
    match (command::verb(words), command::object(words)) {
        (Some(Verb::Load), _)
            if words.len() == 1 || word.to_ascii_lowercase().starts_with("file=") =>
        {
            files()
        }
        (Some(Verb::Load), _) => match word.split_once('=') {
            Some((_, value)) => listed(NameList::Of(Kind::Cluster), value, names),
            None => matching(
                word,
                [
                    ("cluster=", "Load into this cluster"),
                    ("clean", "Clear and delete what the file omits"),
                    ("declarative", "Clear the values that the file omits"),
                ],
            ),
        },
        (Some(verb), _) if words.len() == 1 => {
            let objects = keywords::objects(verb)
                .iter()
                .filter(|keyword| !matches!(keyword.name, "acct" | "resv" | "txn"));
            matching(word, objects.map(|keyword| (usual(keyword), "")))
        }
        (Some(Verb::Show), Some(Object::Association)) => of_association(word, names),
        (_, Some(Object::Coordinator)) if word.contains('=') => of_association(word, names),
        (_, Some(Object::Coordinator)) => matching(
            word,
            [("names=", "Which users"), ("account=", "Of which accounts")],
        ),
        (Some(verb), Some(Object::Entity(entity))) => {
            let clause = match verb {
                Verb::Add => Some(Clause::Add),
                Verb::Modify => words
                    .iter()
                    .rev()
                    .find_map(|word| command::clause_word(word)),
                _ => None,
            };
            let clause = clause.unwrap_or(Clause::Where);
            of_entity(entity, clause, verb == Verb::Modify, word, names)
        }
        _ => Offers::default(),
    }
}

pub(super) fn of_association(word: &str, names: &dyn Names) -> Offers {
    match word.split_once('=') {
        Some(_) => of_entity(Entity::User, Clause::Where, false, word, names),
        None => matching(
            word,
            ["user=", "account=", "cluster=", "partition=", "qos="].map(|key| (key, "")),
        ),
    }
}

fn of_entity(
    entity: Entity,
    clause: Clause,
    modifies: bool,
    word: &str,
    names: &dyn Names,
) -> Offers {
    if let Some((key, value)) = word.split_once('=') {
        let keyword = keywords::key(entity, clause, split_operator(key).0);
        return keyword
            .map(|keyword| values(entity, keyword.meaning, value, names))
            .unwrap_or_default();
    }
    let mut offers = Offers {
        typed: word.len(),
        ..Offers::default()
    };
    if clause == Clause::Where {
        offers = listed(NameList::Of(entity.kind()), word, names);
    }
    if word.contains(',') {
        return offers;
    }
    if modifies && clause == Clause::Where {
        offers
            .list
            .extend(matching(word, [("set", "What to change")]).list);
    }
    if clause != Clause::Add {
        offers
            .list
            .extend(matching(word, [("where", "Which records")]).list);
    }
    offers.list.extend(keys(entity, clause, modifies, word));
    offers
}

fn values(entity: Entity, meaning: Meaning, typed: &str, names: &dyn Names) -> Offers {
    let list = match meaning {
        Meaning::Sets(attribute) if attribute.shape().has_tres() => return tres(typed, names),
        Meaning::Sets(attribute) | Meaning::Filter(Filter::Value(attribute)) => {
            match attribute.shape().refers_to() {
                Some(kind) => Some(NameList::Of(kind)),
                None => return words_of(attribute, typed),
            }
        }
        Meaning::RawUsage => return matching(typed, [("0", "Reset it")]),
        Meaning::Members => Some(NameList::Of(Kind::User)),
        Meaning::Names => Some(NameList::Of(entity.kind())),
        Meaning::Accounts => Some(NameList::Of(Kind::Account)),
        Meaning::Clusters => Some(NameList::Of(Kind::Cluster)),
        Meaning::Partitions => Some(NameList::Partitions),
        _ => None,
    };
    list.map(|list| listed(list, typed, names))
        .unwrap_or_default()
}

/// The words that the key takes, and the word that clears it.
fn words_of(attribute: Attribute, typed: &str) -> Offers {
    let shape = attribute.shape();
    let mut words: Vec<(&str, &str)> = shape.words().iter().map(|word| (*word, "")).collect();
    if shape == Shape::Shares {
        words.push(("parent", "The parent's fair share"));
    }
    // A number is better typed than cleared by a stray Tab.
    let clearing = attribute.row().cleared_by.filter(|word| word.len() > 2);
    words.extend(clearing.map(|word| (word, "Clear it")));
    matching(last_item(typed), words)
}

/// Among the spellings of one key, only the first that fits what is typed is offered.
fn keys(entity: Entity, clause: Clause, modifies: bool, typed: &str) -> Vec<Offer> {
    let mut offers = Vec::new();
    let mut offered: Vec<Meaning> = Vec::new();
    for keyword in keywords::keys(entity, clause) {
        let meaning = keyword.meaning;
        // Most settings cannot stand beside such a filter.
        if modifies && matches!(meaning, Meaning::Filter(filter) if filter.is_of_owner(entity)) {
            continue;
        }
        let Some(about) = about(meaning, clause) else {
            continue;
        };
        let spellings = spellings(keyword).into_iter().filter(|name| {
            keywords::key(entity, clause, name).is_some_and(|found| found.meaning == meaning)
        });
        let fitting = matching(typed, spellings.map(|name| (name + "=", about.clone())));
        // The keys that we pass on share one meaning.
        let is_new = meaning == Meaning::PassedOn || !offered.contains(&meaning);
        if let (Some(offer), true) = (fitting.list.into_iter().next(), is_new) {
            offered.push(meaning);
            offers.push(offer);
        }
    }
    offers
}

/// Returns `None` for a key that is not offered.
fn about(meaning: Meaning, clause: Clause) -> Option<String> {
    match meaning {
        Meaning::Sets(attribute) => Some(attribute.row().about.to_owned()),
        Meaning::Alias(attribute, tres) => Some(format!("{tres}, {}", attribute.row().about)),
        Meaning::NewName => Some("renames the user".to_owned()),
        Meaning::RawUsage => Some("resets the usage".to_owned()),
        Meaning::PassedOn => Some("sent as typed".to_owned()),
        Meaning::Unusable(_) | Meaning::WcKeys | Meaning::Switch | Meaning::NotOnCluster => None,
        _ => (clause != Clause::Set).then(String::new),
    }
}

fn spellings(keyword: &Keyword<Meaning>) -> Vec<String> {
    match keyword.meaning {
        Meaning::Sets(attribute) => vec![attribute.name().to_owned(), keyword.name.to_owned()],
        Meaning::Filter(_) | Meaning::Members => vec![usual(keyword)],
        meaning if meaning.names_records() => vec![usual(keyword)],
        _ => vec![keyword.name.to_owned()],
    }
}

fn tres(list: &str, names: &dyn Names) -> Offers {
    let mut all = names.of_site(NameList::Tres);
    if all.is_empty() {
        all = Tres::BUILT_IN
            .into_iter()
            .chain([Tres::GPU])
            .map(str::to_owned)
            .collect();
    }
    let given: Vec<&str> = list
        .split(',')
        .filter_map(|item| Some(item.split_once('=')?.0))
        .collect();
    all.retain(|tres| !given.iter().any(|given| given.eq_ignore_ascii_case(tres)));
    matching(
        last_item(list).trim_start(),
        all.iter()
            .map(|tres| (format!("{tres}="), about_tres(tres))),
    )
}

fn about_tres(tres: &str) -> String {
    match Tres::new(tres).gpu_type() {
        Some(gpu_type) => format!("{gpu_type} GPUs"),
        None if tres == Tres::GPU => "GPUs of any type".to_owned(),
        None if tres == "mem" => "MB, or with a unit: 200G".to_owned(),
        None => String::new(),
    }
}
