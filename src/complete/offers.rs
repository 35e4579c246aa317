//! What can follow, from the tables that the parser uses. No I/O.

use std::ffi::OsString;

use super::{Names, Offer, Offers, SCRIPTS};
use crate::cli::{self, help};
use crate::finding::Code;
use crate::input::command;
use crate::input::keywords::{self, Clause, Key, Keyword, Object, Verb, find};
use crate::input::options::{LONG_OPTIONS, Options};
use crate::input::word::split_operator;
use crate::model::Tres;
use crate::request::{Entity, Filter};
use crate::slurm::NameList;

/// Those of `all` that start with `typed`, in any case.
fn matching<T: Into<String>, A: Into<String>>(
    typed: &str,
    all: impl IntoIterator<Item = (T, A)>,
) -> Offers {
    let offers = all.into_iter().map(|(text, about)| Offer {
        text: text.into(),
        about: about.into(),
    });
    let fits = |offer: &Offer| {
        offer
            .text
            .get(..typed.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(typed))
    };
    Offers {
        typed: typed.len(),
        list: offers.filter(fits).collect(),
        files: false,
    }
}

fn files() -> Offers {
    Offers {
        files: true,
        ..Offers::default()
    }
}

/// `before` are the words between the program and `word`.
pub fn after(before: &[String], word: &str, names: &dyn Names) -> Offers {
    let flags = cli::flag_table();
    let flag_with_value = |text: &str| {
        flags
            .iter()
            .find(|flag| flag.value.is_some() && text.strip_prefix("--") == Some(&flag.name))
    };
    let attached = word
        .split_once('=')
        .and_then(|(flag, value)| Some((flag_with_value(flag)?, value)));
    if let Some((flag, value)) = before
        .last()
        .and_then(|last| Some((flag_with_value(last)?, word)))
        .or(attached)
    {
        return match flag
            .value
            .as_deref()
            .filter(|choices| choices.contains('|'))
        {
            Some(choices) => matching(value, choices.split('|').map(|choice| (choice, ""))),
            None if flag.name == "allow" => matching(
                last_item(value),
                Code::allowable().map(|code| (code.name(), code.about())),
            ),
            None => Offers::default(),
        };
    }
    if word.starts_with('-') {
        let ours = flags
            .iter()
            .map(|flag| (format!("--{}", flag.name), flag.about.as_str()));
        return matching(
            word,
            ours.chain(
                LONG_OPTIONS
                    .iter()
                    .map(|(name, _, about)| (format!("--{name}"), *about)),
            ),
        );
    }
    let (_, rest) = cli::split(before.iter().map(OsString::from));
    let (_, words) = Options::split(
        rest.into_iter()
            .map(|word| word.to_string_lossy().into_owned()),
    );
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] => matching(
            word,
            help::COMMANDS
                .map(|(name, _, about)| (name, about))
                .into_iter()
                .chain(verbs()),
        ),
        ["apply"] => files(),
        ["check"] => Offers {
            files: true,
            ..matching(
                word,
                verbs().filter(|(verb, _)| ["add", "modify"].contains(verb)),
            )
        },
        ["check", ..] => of_sacctmgr(&words[1..], word, names),
        ["history" | "undo"] => matching(word, names.of_journal()),
        ["completions"] => matching(word, SCRIPTS.map(|(shell, _)| (shell, ""))),
        ["limits", ..] => of_association(word, names),
        _ => of_sacctmgr(&words, word, names),
    }
}

fn verbs() -> impl Iterator<Item = (&'static str, &'static str)> {
    keywords::VERBS.iter().filter_map(|keyword| {
        let about = match keyword.meaning {
            Verb::Add => "Create records; limits are checked",
            Verb::Modify => "Change records; limits are checked",
            Verb::Load => "Load a dump, checked",
            Verb::Switch | Verb::Exit => return None,
            _ => "Handed to sacctmgr",
        };
        Some((keyword.name, about))
    })
}

fn last_item(list: &str) -> &str {
    list.rsplit(',').next().unwrap_or(list)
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

fn of_sacctmgr(words: &[String], word: &str, names: &dyn Names) -> Offers {
    match (command::verb(words), command::object(words)) {
        (Some(Verb::Load), _)
            if words.len() == 1 || word.to_ascii_lowercase().starts_with("file=") =>
        {
            files()
        }
        (Some(Verb::Load), _) => match word.split_once('=') {
            Some((_, value)) => listed(NameList::Clusters, value, names),
            None => matching(
                word,
                [
                    ("cluster=", "Load into this cluster"),
                    ("clean", "Delete the cluster first"),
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
        (Some(verb), Some(Object::Entity(entity))) => {
            let said = words
                .iter()
                .rev()
                .find_map(|word| command::clause_word(word))
                .filter(|_| verb == Verb::Modify);
            let clause = if verb == Verb::Add {
                Clause::Add
            } else {
                said.unwrap_or(Clause::Where)
            };
            of_entity(entity, clause, verb == Verb::Modify, word, names)
        }
        _ => Offers::default(),
    }
}

fn of_association(word: &str, names: &dyn Names) -> Offers {
    match word.split_once('=') {
        Some(_) => of_entity(Entity::User, Clause::Where, false, word, names),
        None => matching(
            word,
            ["user=", "account=", "cluster=", "partition=", "qos="].map(|key| (key, "")),
        ),
    }
}

fn own_names(entity: Entity) -> NameList {
    match entity {
        Entity::User => NameList::Users,
        Entity::Account => NameList::Accounts,
        Entity::Cluster => NameList::Clusters,
        Entity::Qos => NameList::Qos,
    }
}

fn listed(list: NameList, value: &str, names: &dyn Names) -> Offers {
    matching(
        last_item(value),
        names.of_site(list).into_iter().map(|name| (name, "")),
    )
}

fn of_entity(
    entity: Entity,
    clause: Clause,
    modifies: bool,
    word: &str,
    names: &dyn Names,
) -> Offers {
    if let Some((key, value)) = word.split_once('=') {
        let Some(keyword) = find(keywords::keys(entity, clause), split_operator(key).0) else {
            return Offers::default();
        };
        let list = match (keyword.meaning, keyword.name) {
            (Key::Limit(field), _) if field.has_tres() => return tres(value, names),
            (Key::Names, _) => own_names(entity),
            (Key::Accounts | Key::Filter(Filter::Parent), _) | (_, "DefaultAccount" | "Parent") => {
                NameList::Accounts
            }
            (Key::Clusters, _) => NameList::Clusters,
            (Key::Partitions, _) => NameList::Partitions,
            (_, "QosLevel" | "DefaultQOS" | "Preempt") => NameList::Qos,
            _ => return Offers::default(),
        };
        return listed(list, value, names);
    }
    let mut offers = if clause == Clause::Where {
        listed(own_names(entity), word, names)
    } else {
        matching(word, [("", ""); 0])
    };
    if !word.contains(',') {
        let clauses = [("set", "What to change"), ("where", "Which records")].into_iter();
        offers.list.extend(
            matching(
                word,
                clauses.filter(|(name, _)| {
                    clause != Clause::Add
                        && (*name == "where" || modifies && clause == Clause::Where)
                }),
            )
            .list,
        );
        offers.list.extend(keys(entity, clause, word));
    }
    offers
}

/// Of the spellings of one key, the first that fits what is typed.
fn keys(entity: Entity, clause: Clause, typed: &str) -> Vec<Offer> {
    let table = keywords::keys(entity, clause);
    let (mut offers, mut meanings): (Vec<Offer>, Vec<Key>) = (Vec::new(), Vec::new());
    for keyword in table.clone() {
        let (spellings, about) = match keyword.meaning {
            Key::Limit(field) => (
                vec![field.name().to_owned(), keyword.name.to_owned()],
                field.about().to_owned(),
            ),
            Key::Alias(field, key) => (
                vec![keyword.name.to_owned()],
                format!("{key}, {}", field.about()),
            ),
            Key::Text | Key::Count | Key::List => (
                vec![
                    keyword.name.replace("QosLevel", "QOS"),
                    keyword.name.to_owned(),
                ],
                "no limit; sent as typed".to_owned(),
            ),
            Key::Unusable(_) | Key::Switch | Key::NotOnCluster => continue,
            _ if clause == Clause::Set => continue,
            _ => (vec![usual(keyword)], String::new()),
        };
        let is_read_so = |name: &String| {
            find(table.clone(), name).is_some_and(|found| found.meaning == keyword.meaning)
        };
        let fits = matching(
            typed,
            spellings
                .into_iter()
                .filter(is_read_so)
                .map(|name| (name + "=", about.clone())),
        );
        let is_new = matches!(keyword.meaning, Key::Text | Key::Count | Key::List)
            || !meanings.contains(&keyword.meaning);
        if let Some(offer) = fits.list.into_iter().next().filter(|_| is_new) {
            meanings.push(keyword.meaning);
            offers.push(offer);
        }
    }
    offers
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
    all.retain(|key| {
        !list.split(',').any(|item| {
            item.split_once('=')
                .is_some_and(|(given, _)| given.eq_ignore_ascii_case(key))
        })
    });
    let about = |key: &str| match Tres::new(key).gpu_type() {
        Some(gpu_type) => format!("{gpu_type} GPUs"),
        None if key == Tres::GPU => "GPUs of any type".to_owned(),
        None if key == "mem" => "MB, or with a unit: 200G".to_owned(),
        None => String::new(),
    };
    matching(
        last_item(list).trim_start(),
        all.iter().map(|key| (format!("{key}="), about(key))),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Site;

    impl Names for Site {
        fn of_site(&self, list: NameList) -> Vec<String> {
            let names = match list {
                NameList::Tres => "cpu gres/gpu gres/gpu:a100",
                NameList::Users => "ada bo",
                NameList::Accounts => "chem",
                NameList::Clusters => "alpha",
                NameList::Qos => "normal",
                NameList::Partitions => "short",
            };
            names.split(' ').map(String::from).collect()
        }

        fn of_journal(&self) -> Vec<(String, String)> {
            vec![("7".into(), String::new())]
        }
    }

    fn offered(line: &str) -> String {
        let mut words: Vec<String> = line.split(' ').map(String::from).collect();
        let word = words.pop().unwrap();
        Vec::from_iter(
            after(&words, &word, &Site)
                .list
                .into_iter()
                .map(|offer| offer.text),
        )
        .join(" ")
    }

    #[test]
    fn each_place_has_its_own_offers() {
        for (line, offers) in [
            ("a", "apply audit add archive"),
            ("mod -i q", "qos"),
            ("modify --reason set user a", "ada account= association="),
            ("modify user ada,B", "bo"),
            ("modify user ada s", "set"),
            ("modify user ada set maxtresp", "MaxTRESPJ= MaxTRESPerNode="),
            ("modify qos normal set MaxTRESPerU", "MaxTRESPerUser="),
            ("modify user ada set MaxTRESPerU", ""),
            ("modify cluster alpha set GrpTRES", "GrpTRES="),
            ("m u ada set MAXTRES=cpu=4,", "gres/gpu= gres/gpu:a100="),
            ("m u ada set MaxTRES=cpu=4", ""),
            ("m u ada set qos+=", "normal"),
            ("m u ada set MaxJobs=1 where partition=", "short"),
            ("check add user x acc=", "chem"),
            ("limits user=ada cluster=", "alpha"),
            ("show assoc u", "user="),
            ("undo --yes ", "7"),
            ("--allow zero-limit,all", "all-records"),
            ("--output=j", "json"),
            ("apply f --dry", "--dry-run"),
        ] {
            assert_eq!(offered(line), offers, "{line}");
        }
    }

    #[test]
    fn every_limit_keyword_can_be_completed() {
        for entity in [Entity::User, Entity::Qos] {
            for keyword in
                keywords::keys(entity, Clause::Set).filter(|keyword| keyword.meaning.is_limit())
            {
                let offers = offered(&format!("modify {} x set {}", entity.word(), keyword.name));
                assert!(
                    offers
                        .split(' ')
                        .any(|offer| offer == format!("{}=", keyword.name)),
                    "{}: {offers}",
                    keyword.name
                );
            }
        }
    }
}
