//! What can follow on a line, from the tables that the parser uses. This file does no I/O.

use std::ffi::OsString;

use super::columns;
use super::offer::{Names, Offer, Offers, SCRIPTS};
use crate::cli::flags::{self, FlagInfo};
use crate::cli::pages::COMMANDS;
use crate::input::keywords::{self, Clause, Keyword, Meaning, Object, Verb};
use crate::input::options::{LONG_OPTIONS, Options};
use crate::input::word::split_operator;
use crate::input::{command, sbatch};
use crate::model::{Attribute, Entity, Filter, Kind, Shape, Tres};
use crate::slurm::NameList;
use crate::text::starts_with_ignoring_case;

const SPANS: [(&str, &str); 3] = [
    ("1d", "A day"),
    ("7d", "A week"),
    ("30d", "Or a date: YYYY-MM-DD"),
];

/// The offers in `all` that start with `typed`, in any letter case.
fn matching<T: Into<String>, A: Into<String>>(
    typed: &str,
    all: impl IntoIterator<Item = (T, A)>,
) -> Offers {
    let offers = all.into_iter().map(|(text, about)| Offer {
        text: text.into(),
        about: about.into(),
    });
    let list = offers.filter(|offer| starts_with_ignoring_case(&offer.text, typed));
    Offers {
        typed: typed.len(),
        list: list.collect(),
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
    if let Some(dashes) = before.iter().position(|it| it == "--")
        && before[..dashes].iter().any(|it| it == "limits")
    {
        return of_sbatch(word, names);
    }
    let flags = flags::flag_table();
    let mut places = before
        .last()
        .map(|flag| (flag.as_str(), word))
        .into_iter()
        .chain(word.split_once('='));
    if let Some((flag, value)) =
        places.find_map(|(flag, value)| Some((taking_value(&flags, flag)?, value)))
    {
        return match flag
            .value
            .as_deref()
            .filter(|choices| choices.contains('|'))
        {
            Some(choices) => matching(value, choices.split('|').map(|choice| (choice, ""))),
            None if flag.name == "allow" => matching(
                last_item(value),
                crate::cli::flags::allowable_codes().map(|code| (code.name, code.about)),
            ),
            None if flag.name == "until" || flag.name == "impact" => matching(value, SPANS),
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
    let (_, rest) = flags::split(before.iter().map(OsString::from));
    let (_, words) = Options::split(
        rest.into_iter()
            .map(|word| word.to_string_lossy().into_owned()),
    );
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        [] => matching(
            word,
            (COMMANDS.entries().map(|it| (it.title, it.summary())))
                .chain(verbs().filter(|(verb, _)| COMMANDS.entry(verb).is_none())),
        ),
        ["apply"] | ["members", _] => files(),
        ["members"] => listed(NameList::Of(Kind::Account), word, names),
        ["move"] => matching(word, [("user", "To another account")]),
        ["move", _] => listed(NameList::Of(Kind::User), word, names),
        ["members", ..] => conditions(&[("cluster=", Kind::Cluster)], word, names),
        ["move", ..] => conditions(
            &[
                ("from=", Kind::Account),
                ("to=", Kind::Account),
                ("cluster=", Kind::Cluster),
            ],
            word,
            names,
        ),
        ["budgets", ..] => conditions(
            &[
                ("account=", Kind::Account),
                ("qos=", Kind::Qos),
                ("cluster=", Kind::Cluster),
            ],
            word,
            names,
        ),
        ["check"] => Offers {
            files: true,
            ..matching(
                word,
                verbs().filter(|(verb, _)| ["add", "modify", "delete"].contains(verb)),
            )
        },
        ["check", ..] => of_sacctmgr(&words[1..], word, names),
        ["undo"] => matching(word, names.of_journal()),
        ["history", ref earlier @ ..] => of_history(earlier, word, names),
        ["expire", ..] => Offers::default(),
        ["explain", ..] => matching(word, crate::rules::codes().map(|it| (it.name, it.about))),
        ["completions"] => matching(word, SCRIPTS.map(|(shell, _)| (shell, ""))),
        ["export" | "gpus", ..] if !word.contains('=') => matching(
            word,
            [
                ("cluster=", "Default: the local one"),
                ("account=", "Only this subtree"),
            ],
        ),
        ["limits"] if word.to_ascii_lowercase().starts_with("job=") => {
            listed(NameList::PendingJobs, &word["job=".len()..], names)
        }
        ["limits"] if !word.contains('=') => {
            let mut offers = of_association(word, names);
            offers
                .list
                .extend(matching(word, [("job=", "Why it waits")]).list);
            offers
        }
        ["limits" | "export" | "gpus", ..] => of_association(word, names),
        _ => of_sacctmgr(&words, word, names),
    }
}

/// Offers these keys, and after one of them the names of its kind.
fn conditions(keys: &[(&str, Kind)], word: &str, names: &dyn Names) -> Offers {
    match keys
        .iter()
        .find(|(key, _)| starts_with_ignoring_case(word, key))
    {
        Some((key, kind)) => listed(NameList::Of(*kind), &word[key.len()..], names),
        None => matching(word, keys.iter().map(|(key, _)| (*key, ""))),
    }
}

fn of_sbatch(word: &str, names: &dyn Names) -> Offers {
    match word.split_once('=') {
        Some(("--partition", value)) => listed(NameList::Partitions, value, names),
        Some(_) => conditions(
            &[("--account=", Kind::Account), ("--qos=", Kind::Qos)],
            word,
            names,
        ),
        None => matching(word, sbatch::names().map(|it| (it, ""))),
    }
}

fn taking_value<'a>(flags: &'a [FlagInfo], typed: &str) -> Option<&'a FlagInfo> {
    flags
        .iter()
        .find(|flag| flag.value.is_some() && typed.strip_prefix("--") == Some(&flag.name))
}

fn verbs() -> impl Iterator<Item = (&'static str, &'static str)> {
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

fn of_history(earlier: &[&str], word: &str, names: &dyn Names) -> Offers {
    const FILTERS: [(&str, &str); 7] = [
        ("user=", "Changes to this user"),
        ("account=", "Changes in this account"),
        ("qos=", "Changes to this QOS, and its grants"),
        ("cluster=", "Changes on this cluster"),
        ("actor=", "Made by this Unix user"),
        ("start=", "Since a date, or a span ago"),
        ("temporary", "Those that have yet to end"),
    ];
    match word.to_ascii_lowercase().split_once('=') {
        Some(("start", value)) => matching(value, SPANS),
        Some(("actor", value)) => listed(NameList::Of(Kind::User), value, names),
        Some(_) => of_association(word, names),
        None if earlier.iter().any(|it| it.parse::<u64>().is_ok()) => Offers::default(),
        None => {
            let ids = earlier.is_empty().then(|| names.of_journal());
            let filters = FILTERS.map(|(key, about)| (key.to_owned(), about.to_owned()));
            matching(word, ids.into_iter().flatten().chain(filters))
        }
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

fn listed(list: NameList, value: &str, names: &dyn Names) -> Offers {
    matching(
        last_item(value).trim_start_matches(['+', '-']),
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

#[cfg(test)]
mod tests {
    use super::*;

    struct Site;

    impl Names for Site {
        fn of_site(&self, list: NameList) -> Vec<String> {
            let names = match list {
                NameList::Tres => "cpu gres/gpu gres/gpu:a100",
                NameList::Of(Kind::User) => "ada bo",
                NameList::Of(Kind::Account) => "chem",
                NameList::Of(Kind::Cluster) => "alpha",
                NameList::Of(Kind::Qos) => "normal",
                NameList::Partitions => "short",
                NameList::PendingJobs => "12",
                NameList::Of(Kind::Association) => "",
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
            ("a", "add apply audit archive"),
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
            ("m u ada set qos=+a,-n", "normal"),
            ("m u ada set AdminLevel=", "Operator Administrator None"),
            ("m u ada set Fairshare=", "parent"),
            ("m u ada set MaxJobs=", ""),
            ("m a chem set par", "Parent="),
            ("m a chem set parent=", "chem"),
            ("m a chem set RawUsage=", "0"),
            ("m q normal set Flags+=NoDecay,no", "NoDecay NoReserve"),
            ("m q normal set PreemptMode=c", "cancel cluster"),
            ("delete user a", "ada adminlevel= account= association="),
            ("add coord ", "names= account="),
            ("delete coord names=ada,b", "bo"),
            ("m u ada set MaxJobs=1 where partition=", "short"),
            ("check add user x acc=", "chem"),
            ("limits user=ada cluster=", "alpha"),
            ("export cluster=", "alpha"),
            ("export a", "account="),
            ("load site.cfg d", "declarative"),
            ("show assoc u", "user="),
            ("undo --yes ", "7"),
            (
                "history ",
                "7 user= account= qos= cluster= actor= start= temporary",
            ),
            ("history user=ada a", "account= actor="),
            ("history qos=", "normal"),
            ("history 7 ", ""),
            ("members c", "chem"),
            ("members chem roster.csv cluster=", "alpha"),
            ("move user a", "ada"),
            ("move user ada ", "from= to= cluster="),
            ("move user ada from=chem to=", "chem"),
            ("budgets q", "qos="),
            ("limits user=ada -- --mem-per-g", "--mem-per-gpu="),
            ("limits user=ada -- --qos=", "normal"),
            ("expi", "expire"),
            ("explain gpu", "gpu-type-order"),
            ("--until 7", "7d"),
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
