//! Account trees, and commands in the spellings that sacctmgr takes. Nothing here comes from the program's tables.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

/// Each keyword, with `|` after its shortest spelling. `*`: since 24.05.
const BOTH: &str = "GrpTRES| GrpTRES| MaxTRES| MaxTRES| MaxTRESPerJ|ob *MaxTRESPJ| MaxTRESPerN|ode *MaxTRESPN| MaxTRESM|insPerJob \
    *MaxTRESMinsPJ| GrpTRESM|ins GrpTRESR|unMins GrpCPUM|ins GrpCPUR|unMins GrpCpus| GrpJ|obs GrpJobsA|ccrue GrpM|emory \
    GrpN|odes GrpS|ubmitJobs GrpW|all MaxCPUM|insPerJob MaxCpus| MaxCpusPerJ|ob MaxN|odes MaxNodesPerJ|ob MaxW|allDurationPerJob";
const ASSOC: &str = "MaxJ|obs MaxJobsA|ccrue MaxS|ubmitJobs MaxTRESR|unMins MaxCPUR|unMins";
const QOS: &str = "MaxCPUsPerU|ser MaxCPUsPU| MaxJobsAccruePerA|ccount MaxJobsAccruePA| MaxJobsAccruePerU|ser MaxJobsAccruePU| \
    MaxJobsPerA|ccount MaxJobsPA| MaxJ|obsPerUser MaxJobsPU| MaxNodesPerU|ser MaxNodesPU| MaxSubmitJobsPerA|ccount \
    MaxSubmitJobsPA| MaxS|ubmitJobsPerUser MaxSubmitJobsPU| MaxTRESPerA|ccount MaxTRESPA| MaxTRESPerU|ser MaxTRESPU| \
    *MaxTRESRunMinsPerAccount| *MaxTRESRunMinsPA| *MaxTRESRunMinsPerUse|r MaxTRESRunMinsPU| MinCPUs|PerJob MinTRES|PerJob";
const KEYS: [&str; 9] = [
    "cpu",
    "mem",
    "mem",
    "node",
    "billing",
    "gres/gpu",
    "gres/gpu:a100",
    "gres/gpu:v100-32g",
    "license/matlab",
];

pub const USERS: [&str; 5] = ["u1", "u2", "u3", "ada", "bo"];

/// The commands that build a tree beside the seeded one.
pub fn tree() -> impl Strategy<Value = Vec<String>> {
    let member = (
        0..USERS.len(),
        any::<Index>(),
        select(
            &[
                "cluster=alpha",
                "cluster=alpha",
                "",
                "cluster=alpha partition=gpu",
            ][..],
        ),
    );
    (vec(any::<Index>(), 3..5), vec(member, 4..9)).prop_map(|(parents, members)| {
        let mut accounts = vec!["root".to_owned(), "physics".to_owned()];
        let mut lines = Vec::new();
        for (number, parent) in parents.iter().enumerate() {
            lines.push(format!(
                "add account t{number} parent={}",
                parent.get(&accounts)
            ));
            accounts.push(format!("t{number}"));
        }
        lines.extend(members.iter().map(|(user, account, place)| {
            format!(
                "add user {} account={} {place}",
                USERS[*user],
                account.get(&accounts[2..])
            )
        }));
        lines
    })
}

/// A word as it is typed, and as plain sacctmgr has to be given it to mean the same.
#[derive(Clone, Debug)]
struct Word {
    typed: String,
    plain: String,
}

fn same(text: impl Into<String>) -> Word {
    let typed = text.into();
    Word {
        plain: typed.clone(),
        typed,
    }
}

#[derive(Clone, Debug)]
pub struct Line {
    pub typed: Vec<String>,
    /// What plain sacctmgr is known to need, to store the same.
    pub plain: Option<Vec<String>>,
    /// Only a recent sacctmgr reads `plain`.
    pub since: &'static str,
    pub is_mutated: bool,
}

fn spelled(keyword: &str) -> impl Strategy<Value = String> + use<> {
    let (head, tail) = keyword.trim_start_matches('*').split_once('|').unwrap();
    let (head, tail) = (head.to_owned(), tail.to_owned());
    (prop_oneof![Just(tail.len()), 0..=tail.len()], 0..4).prop_map(move |(length, case)| {
        match (format!("{head}{}", &tail[..length]), case) {
            (word, 2) => word.to_lowercase(),
            (word, 3) => word.to_uppercase(),
            (word, _) => word,
        }
    })
}

fn count() -> BoxedStrategy<Word> {
    let number = prop_oneof![4 => 0..9u32, 2 => 0..3000u32, 1 => 0..=i32::MAX as u32];
    prop_oneof![8 => number.prop_map(|n| same(n.to_string())), 2 => Just(same("-1")), 1 => (0..99).prop_map(|n| same(format!("0{n}")))].boxed()
}

fn memory() -> BoxedStrategy<Word> {
    let whole = (0..4000u32, select(&["", "M", "G", "g", "T", "GB"][..]))
        .prop_map(|(n, unit)| same(format!("{n}{unit}")));
    let halves =
        (0..9u64, select(&[("G", 1024), ("T", 1 << 20)][..])).prop_map(|(n, (unit, mb))| Word {
            typed: format!("{n}.5{unit}"),
            plain: format!("{}", n * mb + mb / 2),
        });
    // These are shown alike, or rounded.
    let hidden = select(&["1572864", "1573376", "1049088M", "1536G"][..]).prop_map(same);
    prop_oneof![3 => whole, 1 => halves, 2 => hidden, 1 => Just(same("-1"))].boxed()
}

fn wall() -> BoxedStrategy<Word> {
    let text = prop_oneof![
        "[0-9]{1,4}",
        "[0-9]{1,2}(:[0-9]{1,2}){1,2}",
        "[0-9]{1,3}-[0-9]{1,2}(:[0-9]{1,2}){0,2}",
        "-1|UNLIMITED"
    ];
    text.prop_map(same).boxed()
}

fn list(relative: bool, counts_minutes: bool) -> BoxedStrategy<Word> {
    let operators: &[&str] = if relative {
        &["=", "=", "=", "=", "=", "=", "=", "=", "+=", "-="]
    } else {
        &["="]
    };
    let item = (
        select(&KEYS[..]),
        select(operators),
        count(),
        memory(),
        0..12,
    )
        .prop_map(move |(key, operator, count, memory, oddity)| {
            let mut value = if key == "mem" { memory } else { count };
            let operator = if value.plain == "-1" { "=" } else { operator };
            if value.plain == "-1" && oddity < 3 && key != "mem" {
                value.typed = "unlimited".to_owned();
            }
            if let (true, 3..7, Ok(hours @ ..3000)) = (
                counts_minutes && key != "mem",
                oddity,
                value.plain.parse::<u64>(),
            ) {
                value = Word {
                    typed: format!("{hours}h"),
                    plain: (hours * 60).to_string(),
                };
            }
            let typed = if oddity == 11 {
                key.to_uppercase()
            } else {
                key.to_owned()
            };
            (
                key,
                Word {
                    typed: format!("{typed}{operator}{}", value.typed),
                    plain: format!("{typed}{operator}{}", value.plain),
                },
            )
        });
    (vec(item, 1..4), select(&[",", ",", ",", ", "][..]))
        .prop_map(|(mut items, comma)| {
            let mut seen = BTreeSet::new();
            items.retain(|(key, _)| seen.insert(*key));
            let join = |part: fn(&Word) -> &str, comma: &str| {
                Vec::from_iter(items.iter().map(|(_, word)| part(word))).join(comma)
            };
            Word {
                typed: join(|word| &word.typed, comma),
                plain: join(|word| &word.plain, ","),
            }
        })
        .boxed()
}

/// Settings, and whether one needs 24.05.
fn settings(entity: &'static str, relative: bool) -> impl Strategy<Value = (Vec<Word>, bool)> {
    let keywords = BOTH
        .split(' ')
        .chain(if entity == "qos" { QOS } else { ASSOC }.split(' '));
    let on_cluster = |keyword: &&str| {
        !["GrpTRESM", "GrpTRESR", "GrpCPUM", "GrpCPUR", "GrpW"]
            .iter()
            .any(|start| keyword.starts_with(start))
    };
    let keywords =
        Vec::from_iter(keywords.filter(|keyword| entity != "cluster" || on_cluster(keyword)));
    let setting = select(keywords).prop_flat_map(move |keyword| {
        let value = if keyword.contains("TRES") {
            list(relative, keyword.replace('|', "").contains("Mins"))
        } else if keyword.contains("W|all") {
            wall()
        } else {
            count()
        };
        (spelled(keyword), value).prop_map(move |(key, value)| {
            (
                Word {
                    typed: format!("{key}={}", value.typed),
                    plain: format!("{key}={}", value.plain),
                },
                keyword.starts_with('*'),
            )
        })
    });
    let other = proptest::option::weighted(
        0.6,
        if entity == "qos" {
            "Priority=[1-9]"
        } else {
            "Fairshare=[1-9]|QOS\\+=workgroup"
        },
    );
    (vec(setting, 1..4), other).prop_map(|(all, other)| {
        (
            all.iter()
                .map(|(word, _)| word.clone())
                .chain(other.map(same))
                .collect(),
            all.iter().any(|(_, recent)| *recent),
        )
    })
}

/// Conditions that match the picked records, and maybe more.
fn conditions(
    entity: &'static str,
    records: &[Vec<String>],
) -> impl Strategy<Value = Vec<String>> + use<> {
    let fits = |path: &&Vec<String>| match entity {
        "qos" => path[0] == "qos",
        _ if !["alpha", "beta"].contains(&path[0].as_str()) => false,
        "user" => path.len() > 2,
        _ => path.len() == 2,
    };
    let keys = (
        spelled("n|ame"),
        spelled("acc|ount"),
        spelled("cl|uster"),
        spelled("part|ition"),
    );
    (
        vec(
            select(Vec::from_iter(records.iter().filter(fits).cloned())),
            1..4,
        ),
        keys,
        0..5,
        any::<[bool; 3]>(),
    )
        .prop_map(move |(picked, keys, form, narrow)| {
            let part = |at: usize| {
                Vec::from_iter(BTreeSet::from_iter(
                    picked
                        .iter()
                        .map(|path| path.get(at).cloned().unwrap_or_default()),
                ))
            };
            let names = part(match entity {
                "user" => 2,
                "cluster" => 0,
                _ => 1,
            });
            let mut words = match form {
                0 => names.clone(),
                1 if names == ["u1", "u2"] => vec![format!("{}=u[1-2]", keys.0)],
                1 => vec![names.join(",").to_uppercase()],
                2 if entity == "user" && narrow[0] => Vec::new(),
                2 if entity == "account" => vec![format!(
                    "parent={}",
                    if narrow[0] { "science" } else { "root" }
                )],
                3 => names
                    .iter()
                    .map(|name| format!("{}={name}", keys.0))
                    .collect(),
                _ => vec![format!("{}={}", keys.0, names.join(","))],
            };
            if narrow[0] && entity == "user" {
                words.push(format!("{}={}", keys.1, part(1).join(",")));
            }
            if narrow[1] && matches!(entity, "user" | "account") {
                words.push(format!("{}={}", keys.2, part(0).join(",")));
            }
            if narrow[2] && entity == "user" && part(3).len() == 1 && form != 2 {
                words.push(format!("{}={}", keys.3, part(3)[0]));
            }
            words
        })
}

fn line(words: Vec<Word>, recent: bool) -> Line {
    let is_relative = words.iter().any(|word| {
        word.plain.starts_with(['G', 'g', 'M', 'm'])
            && (word.plain.contains("+=") || word.plain.contains("-="))
    });
    let since = if is_relative {
        "25.11"
    } else if recent {
        "24.05"
    } else {
        ""
    };
    let (typed, plain) = words
        .into_iter()
        .map(|word| (word.typed, word.plain))
        .unzip();
    Line {
        typed,
        plain: Some(plain),
        since,
        is_mutated: false,
    }
}

pub fn modify(records: Vec<Vec<String>>) -> impl Strategy<Value = Line> + Clone {
    let entities = [
        ("user", "u|sers"),
        ("user", "u|ser"),
        ("user", "user|"),
        ("account", "a|ccount"),
        ("account", "acct|"),
        ("qos", "q|os"),
        ("qos", "qos|"),
        ("cluster", "clust|er"),
    ];
    select(entities.to_vec())
        .prop_flat_map(move |(entity, keyword)| {
            let verb = prop_oneof![spelled("m|odify"), spelled("u|pdate")];
            (
                verb,
                spelled(keyword),
                conditions(entity, &records),
                settings(entity, true),
                0..4,
            )
                .prop_map(|(verb, entity, conditions, (settings, recent), order)| {
                    let conditions = Vec::from_iter(conditions.into_iter().map(same));
                    let clauses =
                        match order {
                            0 => [conditions, vec![same("set")], settings].concat(),
                            1 => [vec![same("where")], conditions, vec![same("SET")], settings]
                                .concat(),
                            2 => [vec![same("set")], settings, vec![same("where")], conditions]
                                .concat(),
                            _ => [
                                conditions,
                                vec![same("-n"), same("set")],
                                settings,
                                vec![same("--imm")],
                            ]
                            .concat(),
                        };
                    line([vec![same(verb), same(entity)], clauses].concat(), recent)
                })
        })
        .boxed()
}

pub fn add() -> impl Strategy<Value = Line> {
    let targets = [
        ("user", "n1 account=t0"),
        (
            "user",
            "name=n[1-2] acc=physics cluster=alpha partition=gpu",
        ),
        ("account", "n1 parent=t0"),
        ("account", "N1,n2 cluster=beta"),
        ("qos", "n1"),
    ];
    select(targets.to_vec()).prop_flat_map(|(entity, target)| {
        (
            prop_oneof![spelled("add|"), spelled("cre|ate")],
            settings(entity, false),
        )
            .prop_map(move |(verb, (settings, recent))| {
                // On 20.11, plain sacctmgr drops these limits from a new QOS.
                let is_dropped = entity == "qos"
                    && settings
                        .iter()
                        .any(|it| it.plain.to_lowercase().contains("accruep"));
                let words = [&verb, entity]
                    .into_iter()
                    .chain(target.split(' '))
                    .map(same);
                let mut line = line(words.chain(settings).collect(), recent);
                line.since = line.since.max(if is_dropped { "21.08" } else { "" });
                line
            })
    })
}

/// One or two slips. The verb is spared: it could turn into one that deletes.
pub fn mutated(valid: impl Strategy<Value = Line>) -> impl Strategy<Value = Line> {
    let slip = (
        0..9,
        any::<Index>(),
        any::<Index>(),
        select(Vec::from_iter("=,:+-. 019aGk\"'/[]".chars())),
    );
    (valid, vec(slip, 1..3)).prop_map(
        |(
            Line {
                mut typed, since, ..
            },
            slips,
        )| {
            for (kind, word, place, c) in slips {
                if typed.len() < 2 {
                    break;
                }
                let at = 1 + word.index(typed.len() - 1);
                let cut = place.index(typed[at].len() + 1);
                match kind {
                    0 | 1 => typed[at].insert(cut, c),
                    2 | 3 if cut < typed[at].len() => typed[at]
                        .replace_range(cut..=cut, &String::from_iter((kind == 2).then_some(c))),
                    4 => typed[at].truncate(cut),
                    5 => drop(typed.remove(at)),
                    6 => {
                        let other = 1 + place.index(typed.len() - 1);
                        typed.swap(at, other);
                    }
                    7 => {
                        let tail = typed[at].split_off(cut);
                        typed.insert(at + 1, tail);
                    }
                    _ => {
                        typed[at] = typed[at]
                            .split_inclusive('=')
                            .next()
                            .unwrap_or_default()
                            .to_owned()
                    }
                }
            }
            Line {
                typed,
                plain: None,
                since,
                is_mutated: true,
            }
        },
    )
}
