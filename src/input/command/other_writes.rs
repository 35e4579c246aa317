//! The writes that go to sacctmgr as they were typed: resources, federations, jobs, archives and
//! `shutdown`. We cannot show or undo what they do, so only their words are checked.

use super::kind::{clause_word, verb};
use crate::finding::{Code, Finding};
use crate::input::keywords::{Clause, IS_IGNORED, Keyword, Verb, find, k, objects};
use crate::input::word::{Pair, Word, unquoted};
use crate::model::{Name, RecordId};
use crate::text::{quoted, starts_with_ignoring_case};

#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyUse {
    /// The key names records. A word without a key does so too.
    Names,
    /// The key picks records in another way than by name.
    Filter,
    /// The key picks clusters, which alone still means every record there.
    Clusters,
    /// sacctmgr takes this condition, and does not apply it.
    Ignored,
    /// The key is a word without a value, which picks nothing.
    Switch,
    Number,
    /// The key sets a value that must not be empty.
    Required,
    /// The key sets a value, and an empty value clears it.
    Clearable,
    /// The key purges the records of this kind.
    Purges(&'static str),
}

use KeyUse::{Clearable, Clusters, Filter, Ignored, Names, Number, Purges, Required, Switch};

type Keywords = &'static [Keyword<KeyUse>];

/// The keys of one kind of record. As in sacctmgr, the first that matches wins.
struct Grammar {
    noun: &'static str,
    conditions: Keywords,
    settings: Keywords,
}

const RESOURCE: Grammar = Grammar {
    noun: "resource",
    conditions: &[
        k("WithDeleted", 5, Switch),
        k("WithClusters", 5, Switch),
        k("Names", 1, Names),
        k("Clusters", 1, Clusters),
        k("Descriptions", 1, Filter),
        k("Format", 1, Ignored),
        k("Ids", 1, Filter),
        k("Allowed", 1, Filter),
        k("PercentAllowed", 1, Filter),
        k("ServerType", 7, Filter),
        k("Server", 2, Filter),
    ],
    settings: &[
        k("Names", 1, Names),
        k("Resources", 1, Names),
        k("Clusters", 1, Required),
        k("Count", 3, Number),
        k("Description", 1, Clearable),
        k("Flags", 2, Required),
        k("Server", 1, Required),
        k("ServerType", 1, Clearable),
        k("Allowed", 1, Number),
        k("PercentAllowed", 1, Number),
        k("LastConsumed", 8, Number),
        k("Type", 1, Required),
    ],
};

const FEDERATION: Grammar = Grammar {
    noun: "federation",
    conditions: &[
        k("WithDeleted", 5, Switch),
        k("Tree", 4, Switch),
        k("Names", 1, Names),
        k("Federations", 3, Names),
        k("Clusters", 3, Filter),
        k("Format", 2, Ignored),
    ],
    settings: &[
        k("Name", 1, Names),
        k("Clusters", 2, Clearable),
        k("Flags", 2, Required),
    ],
};

const JOB: Grammar = Grammar {
    noun: "job",
    conditions: &[
        k("Accounts", 1, Filter),
        k("Accts", 1, Filter),
        k("Cluster", 1, Clusters),
        k("JobID", 1, Names),
        k("EndTime", 1, Filter),
        k("StartTime", 1, Filter),
        k("WCKeys", 1, Filter),
        k("Users", 1, Filter),
    ],
    settings: &[
        k("DerivedExitCode", 12, Number),
        k("DerivedEC", 9, Number),
        k("Comment", 7, Clearable),
        k("DerivedExitString", 12, Clearable),
        k("DerivedES", 9, Clearable),
        k("Extra", 5, Clearable),
        k("AdminComment", 12, Clearable),
        k("SystemComment", 13, Clearable),
        k("TRES", 1, Required),
        k("NewWCKey", 1, Required),
    ],
};

/// The words of `archive dump` that ask for an archive of one kind of record.
const ARCHIVED: [&str; 9] = [
    "Events",
    "Jobs",
    "Reservations",
    "Steps",
    "Suspend",
    "Txn",
    "Usage",
    "JobScript",
    "JobEnv",
];

const ARCHIVE_DUMP: Keywords = &[
    k("Clusters", 1, Clusters),
    k("Accounts", 2, Ignored),
    k("Associations", 2, Ignored),
    k("Directory", 2, Required),
    k("End", 1, Ignored),
    k("Gid", 2, Ignored),
    k("Jobs", 1, Ignored),
    k("Partitions", 2, Ignored),
    k("PurgeEventAfter", 10, Purges("Events")),
    k("PurgeJobAfter", 10, Purges("Jobs")),
    k("PurgeResvAfter", 10, Purges("Reservations")),
    k("PurgeStepAfter", 10, Purges("Steps")),
    k("PurgeSuspendAfter", 10, Purges("Suspend")),
    k("PurgeTXNAfter", 10, Purges("Txn")),
    k("PurgeUsageAfter", 10, Purges("Usage")),
    k("PurgeJobScriptAfter", 10, Purges("JobScript")),
    k("PurgeJobEnvAfter", 10, Purges("JobEnv")),
    k("PurgeEventMonths", 6, Purges("Events")),
    k("PurgeJobMonths", 6, Purges("Jobs")),
    k("PurgeResvMonths", 6, Purges("Reservations")),
    k("PurgeStepMonths", 7, Purges("Steps")),
    k("PurgeSuspendMonths", 7, Purges("Suspend")),
    k("PurgeTXNMonths", 6, Purges("Txn")),
    k("PurgeUsageMonths", 6, Purges("Usage")),
    k("Start", 2, Ignored),
    k("Script", 2, Required),
    k("Users", 1, Ignored),
];

const ARCHIVE_LOAD: Keywords = &[k("File", 1, Required), k("Insert", 2, Required)];

pub fn check(words: &[String]) -> Vec<Finding> {
    let is = |at: usize, name: &'static str, min: usize| {
        words
            .get(at)
            .is_some_and(|word| k(name, min, ()).matches(word))
    };
    match (verb(words), grammar(words)) {
        (Some(verb), Some(grammar)) => of_records(verb, grammar, words),
        (Some(Verb::Archive), _) if is(1, "dump", 1) => of_archive_dump(words),
        (Some(Verb::Archive), _) if is(1, "load", 1) => of_archive_load(words),
        (Some(Verb::Write), _) if is(0, "shutdown", 4) => Vec::from_iter(from(words, 1).next().map(|word| {
            let why = "shutdown takes no name: sacctmgr would complain, and then stop slurmdbd all the same";
            word.marked(Finding::new(Code::STRAY_WORD, why).help("to stop slurmdbd, write shutdown alone"))
        })),
        _ => Vec::new(),
    }
}

/// The clusters that a `delete resource` names. sacctmgr drops an unknown one from the condition.
pub fn clusters_of_delete(words: &[String]) -> Vec<Name> {
    if verb(words) != Some(Verb::Delete) || grammar(words).is_none_or(|it| it.noun != RESOURCE.noun)
    {
        return Vec::new();
    }
    let pairs = from(words, 2).filter_map(Word::pair);
    let of_clusters = pairs.filter(|pair| key_use(RESOURCE.conditions, pair.key) == Some(Clusters));
    of_clusters
        .flat_map(|pair| Name::list(unquoted(pair.value)))
        .collect()
}

/// Returns the error for a cluster that a `delete resource` names and the site does not have.
pub fn unknown_cluster(named: &[Name], known: &[Name]) -> Option<Finding> {
    let unknown = named.iter().find(|name| !known.contains(name))?;
    let why = format!(
        "there is no cluster {}: sacctmgr would drop it from the condition, and may delete the whole resource",
        quoted(unknown)
    );
    let finding = Finding::new(Code::NO_MATCH, why).lacking(RecordId::Cluster(unknown.clone()));
    Some(finding.help("check the spelling with sacctmgr show cluster"))
}

fn grammar(words: &[String]) -> Option<&'static Grammar> {
    let verb = verb(words).filter(|verb| *verb != Verb::Show)?;
    let object = find(objects(verb), words.get(1)?)?.name;
    [&RESOURCE, &FEDERATION, &JOB]
        .into_iter()
        .find(|it| object.starts_with(it.noun))
}

fn from(words: &[String], first: usize) -> impl Iterator<Item = Word<'_>> {
    words
        .iter()
        .enumerate()
        .skip(first)
        .map(|(index, text)| Word { index, text })
}

fn key_use(table: Keywords, key: &str) -> Option<KeyUse> {
    find(table, key).map(|keyword| keyword.meaning)
}

fn of_records(verb: Verb, grammar: &Grammar, words: &[String]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut clause = if verb == Verb::Add {
        Clause::Add
    } else {
        Clause::Where
    };
    let (mut picks_records, mut picks_clusters, mut follows_key) = (false, false, false);
    for word in from(words, 2) {
        if let Some(next) = clause_word(word.text) {
            if verb == Verb::Modify {
                clause = next;
            }
            continue;
        }
        let table = if clause == Clause::Where {
            grammar.conditions
        } else {
            grammar.settings
        };
        let key_use = match word.pair() {
            Some(pair) => key_use(table, pair.key),
            None if key_use(table, word.text) == Some(Switch) => Some(Switch),
            None => Some(Names),
        };
        let is_one_more =
            word.pair().is_none() && key_use == Some(Names) && picks_records && follows_key;
        let finding = match (key_use, clause) {
            (Some(Names), Clause::Set) => Some(stray(
                word,
                "stands after 'set', and sacctmgr would drop it",
            )),
            (Some(Names), Clause::Add) if is_one_more => Some(stray(
                word,
                &format!("would become one more {}", grammar.noun),
            )),
            (Some(key_use), _) => of_value(word, key_use),
            // Everywhere else, sacctmgr itself stops at a key that it does not know.
            (None, _) if verb == Verb::Delete => {
                let why = format!(
                    "a {} has no such condition, and sacctmgr may delete without it",
                    grammar.noun
                );
                Some(Finding::new(Code::UNKNOWN_KEY, why).help("check its spelling"))
            }
            (None, _) => None,
        };
        findings.extend(finding.map(|it| word.marked(it)));
        if clause != Clause::Set {
            picks_records |= matches!(key_use, Some(Names | Filter))
                || key_use.is_none() && clause == Clause::Where;
            picks_clusters |= key_use == Some(Clusters);
        }
        follows_key = word.pair().is_some() && key_use != Some(Names);
    }
    // sacctmgr itself refuses a delete that has no condition at all.
    let hits_all =
        !picks_records && (verb == Verb::Modify || verb == Verb::Delete && picks_clusters);
    if hits_all && findings.is_empty() {
        let why = format!(
            "no condition says which {0} is meant, so this hits every {0}",
            grammar.noun
        );
        findings.push(
            Finding::new(Code::ALL_RECORDS, why)
                .help("if a shell variable was meant to name one, it is unset"),
        );
    }
    findings
}

fn stray(word: Word, fate: &str) -> Finding {
    Finding::new(Code::STRAY_WORD, format!("{} {fate}", quoted(word.text)))
        .help("remove it, or quote the value that it belongs to")
}

fn of_value(word: Word, key_use: KeyUse) -> Option<Finding> {
    let (key, value) = word
        .pair()
        .map_or(("a name", word.text), |Pair { key, value, .. }| {
            (key, unquoted(value))
        });
    let empty = |code| {
        Finding::new(code, format!("{key} is empty: is a shell variable unset?"))
            .help("give it a value, or leave it out")
    };
    match key_use {
        Ignored => Some(Finding::new(Code::IGNORED_CONDITION, IS_IGNORED).help("leave it out")),
        Names | Filter | Clusters if value.split(',').any(|name| name.trim().is_empty()) => {
            Some(empty(Code::EMPTY_NAME))
        }
        Number | Required | Purges(_) if value.trim().is_empty() => Some(empty(Code::BAD_VALUE)),
        Number if word.text.contains("+=") || word.text.contains("-=") => {
            let why = format!("{key} takes no += or -=: sacctmgr would set the value, or fail");
            Some(Finding::new(Code::BAD_OPERATOR, why).help("give the new value with a plain '='"))
        }
        Number if value != "-1" && value.parse::<u32>().is_err() => {
            let why = format!(
                "{key} takes a whole number: sacctmgr would cut {} short, or skip it",
                quoted(value)
            );
            Some(Finding::new(Code::BAD_VALUE, why).help("write only digits"))
        }
        _ => None,
    }
}

fn of_archive_dump(words: &[String]) -> Vec<Finding> {
    let (mut findings, mut archived, mut purged) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_script = false;
    for word in from(words, 2).filter(|word| clause_word(word.text).is_none()) {
        let Some(pair) = word.pair() else {
            // Any other word without a key names a cluster.
            archived.extend(
                ARCHIVED
                    .into_iter()
                    .find(|kind| starts_with_ignoring_case(kind, word.text)),
            );
            findings.extend(of_value(word, Clusters));
            continue;
        };
        let Some(keyword) = find(ARCHIVE_DUMP, pair.key) else {
            continue;
        };
        has_script |= keyword.name == "Script";
        let finding = match keyword.meaning {
            Ignored => {
                let why =
                    "archive dump ignores this condition, and purges the records of everybody";
                Some(
                    Finding::new(Code::IGNORED_CONDITION, why)
                        .help("leave it out; only Clusters= narrows a purge"),
                )
            }
            Purges(kind) if purged.iter().any(|(earlier, _)| *earlier == kind) => {
                let why =
                    format!("the age of {kind} is given twice, and sacctmgr would mix the two");
                Some(Finding::new(Code::CONFLICTING_VALUES, why).help("keep one of the two"))
            }
            key_use => of_value(word, key_use),
        };
        findings.extend(finding.map(|it| word.marked(it)));
        if let Purges(kind) = keyword.meaning {
            purged.push((kind, word));
        }
    }
    // With a script, slurmdbd runs that, and purges nothing itself.
    let unarchived = purged
        .into_iter()
        .filter(|(kind, _)| !has_script && !archived.contains(kind));
    findings.extend(unarchived.map(|(kind, word)| {
        let why = format!(
            "without the word {kind}, these records are purged and no archive of them is written"
        );
        word.marked(
            Finding::new(Code::PURGES_RECORDS, why)
                .help(format!("to archive them first, add the word {kind}")),
        )
    }));
    findings
}

fn of_archive_load(words: &[String]) -> Vec<Finding> {
    let mut has_file = false;
    let findings = from(words, 2).filter_map(|word| {
        let keyword = word
            .pair()
            .map_or(ARCHIVE_LOAD.first(), |pair| find(ARCHIVE_LOAD, pair.key))?;
        let is_second_file = keyword.name == "File" && std::mem::replace(&mut has_file, true);
        let finding = match is_second_file {
            true => stray(
                word,
                "is a second file, and sacctmgr would load only the last",
            ),
            false => of_value(word, keyword.meaning)?,
        };
        Some(word.marked(finding))
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(line: &str) -> String {
        let findings = check(&shlex::split(line).unwrap());
        Vec::from_iter(findings.iter().map(|it| it.code.name)).join(" ")
    }

    #[test]
    fn slips_are_found() {
        for (line, wanted) in [
            (
                "archive dump Directory=. PurgeJobAfter=7days Accounts=physics",
                "ignored-condition purges-records",
            ),
            (
                "arc d jobs PurgeJobAfter=1 PurgeStepMonths=1",
                "purges-records",
            ),
            ("archive dump jobs PurgeJobAfter=1 Clusters=", "empty-name"),
            ("archive dump jobs PurgeJobAfter=", "bad-value"),
            (
                "archive dump jobs PurgeJobAfter=1 PurgeJobAfter=2",
                "conflicting-values",
            ),
            ("archive load a b", "stray-word"),
            ("modify job set AdminComment=oops", "all-records"),
            (
                "modify job where cluster=alpha set Comment=x",
                "all-records",
            ),
            ("modify job account= set Comment=x", "empty-name"),
            ("modify job 5 set Comment=two words", "stray-word"),
            ("modify resource comsol set count=", "bad-value"),
            ("modify resource comsol set count=1,000", "bad-value"),
            ("modify resource comsol set count+=5", "bad-operator"),
            ("modify resource set name=comsol count=5", "stray-word"),
            ("modify resource '' set count=5", "empty-name"),
            (
                "add resource comsol description=two words count=5",
                "stray-word",
            ),
            ("delete resource cluster=alpha", "all-records"),
            ("delete resource comsol sever=x", "unknown-key"),
            ("modify federation set clusters=alpha", "all-records"),
            ("add federation f1 clusters=alpha beta", "stray-word"),
            ("shutdown beta", "stray-word"),
        ] {
            assert_eq!(codes(line), wanted, "{line}");
        }
    }

    #[test]
    fn valid_lines_pass() {
        for line in [
            "archive dump",
            "archive dump Directory=/a Jobs Steps PurgeJobAfter=12months PurgeStepAfter=1 Clusters=alpha",
            "archive dump Script=/a PurgeJobAfter=1",
            "archive load file=/a",
            "modify job where jobid=5 cluster=alpha set DerivedExitCode=0 Comment=",
            "modify job user=ada set NewWCKey=a",
            "add resource count=5 comsol server=flex type=license cluster=alpha allowed=50",
            "add resource a b count=5",
            "modify resource name=comsol cluster=alpha set percentallowed=40",
            "delete resource where server=flex",
            "modify federation f1 set clusters=",
            "modify federation f1 set clusters+=beta",
            "delete federation f1 f2",
            "shutdown",
            "reconfigure",
        ] {
            assert_eq!(codes(line), "", "{line}");
        }
    }
}
