//! What can follow on a line: our flags, and the words of our own commands. This file does no I/O.

use std::ffi::OsString;

use super::offer::{Names, Offers, SCRIPTS, files, last_item, listed, matching};
use super::sacctmgr_words::{of_association, of_sacctmgr, verbs};
use crate::cli::flags::{self, FlagInfo};
use crate::cli::pages::COMMANDS;
use crate::input::options::{LONG_OPTIONS, Options};
use crate::input::sbatch;
use crate::model::Kind;
use crate::slurm::NameList;
use crate::text::starts_with_ignoring_case;

const SPANS: [(&str, &str); 3] = [
    ("1d", "A day"),
    ("7d", "A week"),
    ("30d", "Or a date: YYYY-MM-DD"),
];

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::keywords::{self, Clause};
    use crate::model::Entity;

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
