//! The case tables, on every release. Plain sacctmgr 26.05 says what a line should store.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::support::{Site, State, words};

type Case = HashMap<&'static str, &'static str>;

fn table(text: &'static str) -> Vec<Case> {
    let header = text.lines().next().unwrap();
    text.lines()
        .skip(1)
        .map(|line| {
            header
                .split('\t')
                .zip(line.split('\t'))
                .filter(|(_, cell)| !cell.is_empty())
                .collect()
        })
        .collect()
}

static TRAPS: LazyLock<Vec<Case>> = LazyLock::new(|| table(include_str!("../cases/traps.tsv")));
static PUBLIC: LazyLock<Vec<Case>> =
    LazyLock::new(|| table(include_str!("../cases/public-commands.tsv")));

fn meant(case: &Case) -> Option<&'static str> {
    case.get("same_as")
        .or(case.get("args").filter(|_| case["want"] == "store"))
        .copied()
}

/// What each line stores on 26.05.
static STORED: LazyLock<HashMap<&str, State>> = LazyLock::new(|| {
    let site = Site::shared("26.05");
    let lines = TRAPS
        .iter()
        .chain(&*PUBLIC)
        .flat_map(|case| [meant(case), case.get("fix").copied()])
        .flatten();
    lines
        .map(|line| (line, take(&site, || drop(site.try_raw(&words(line))))))
        .collect()
});

/// What the action stored, but for the columns of new records that each release fills in its own way.
fn take(site: &Site, action: impl FnOnce()) -> State {
    action();
    let mut stored = site.delta();
    let all = stored.clone();
    stored.retain(|key, _| {
        let (path, column) = key.split_once(' ').unwrap_or((key, "Exists"));
        !all.contains_key(path)
            || column.starts_with(char::is_uppercase)
            || ["shares", "priority", "preempt"].contains(&column)
    });
    assert!(site.reset(), "cannot undo {all:?}");
    stored
}

fn judge(site: &Site, case: &Case) -> Result<(), String> {
    let mut ran = None;
    let stored = take(site, || {
        ran = Some(site.ours(&format!("--yes {}", case["args"])))
    });
    let ran = ran.unwrap();
    let right = match (case["want"], ran.status) {
        ("refuse" | "either", 2) => stored.is_empty(),
        ("store" | "either", 0) => meant(case).is_none_or(|line| STORED[line] == stored),
        _ => false,
    };
    if !right {
        return Err(format!(
            "stored {stored:?}, wanted {:?}\n{}",
            meant(case).map(|line| &STORED[line]),
            ran.screen()
        ));
    }
    for fix in ran.fixes().into_iter().filter(|_| ran.status == 2) {
        let mut status = 0;
        let stored = take(site, || status = site.ours(&format!("--yes {fix}")).status);
        if status != 0
            || case
                .get("fix")
                .or(case.get("same_as"))
                .is_some_and(|line| STORED[line] != stored)
        {
            return Err(format!(
                "the suggested {fix} gave status {status} and stored {stored:?}"
            ));
        }
    }
    Ok(())
}

fn judge_all(release: &str, cases: &[Case]) {
    let site = site!(shared, release);
    let wrong = Vec::from_iter(cases.iter().filter_map(|case| {
        Some(format!(
            "{} {}: {}",
            case["id"],
            case["args"],
            judge(&site, case).err()?
        ))
    }));
    assert!(
        cases.len() > 50 && wrong.is_empty(),
        "{} of {} are wrong:\n{}",
        wrong.len(),
        cases.len(),
        wrong.join("\n")
    );
}

on_releases!(traps);
fn traps(release: &str) {
    judge_all(release, &TRAPS);
}

on_releases!(public_commands);
fn public_commands(release: &str) {
    judge_all(release, &PUBLIC);
}
