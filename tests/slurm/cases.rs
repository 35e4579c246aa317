//! The case tables, on every release. Plain sacctmgr 26.05 says what a line should store.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::support::{Run, Site, State};

pub type Case = HashMap<&'static str, &'static str>;

pub fn table(text: &'static str) -> Vec<Case> {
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

pub static TRAPS: LazyLock<Vec<Case>> = LazyLock::new(|| table(include_str!("../cases/traps.tsv")));
static PUBLIC: LazyLock<Vec<Case>> =
    LazyLock::new(|| table(include_str!("../cases/public-commands.tsv")));

pub static RECORDS: LazyLock<Vec<Case>> =
    LazyLock::new(|| table(include_str!("../cases/records.tsv")));

/// The line that plain sacctmgr needs, to store what this one means.
fn meant(case: &Case) -> Option<&'static str> {
    let as_typed = (case["ours"] == "store").then(|| case["args"]);
    let corrected = if case["ours"] == "suggest" {
        case.get("fix")
    } else {
        None
    };
    corrected.or(case.get("same_as")).copied().or(as_typed)
}

/// What each line stores on 26.05.
static STORED: LazyLock<HashMap<&str, State>> = LazyLock::new(|| {
    let site = Site::shared("26.05");
    let lines = TRAPS.iter().chain(&*PUBLIC).filter_map(meant);
    lines
        .map(|line| (line, take(&site, || drop(site.raw(line)))))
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
    assert!(site.take_back(all.clone()), "cannot undo {all:?}");
    stored
}

/// In the words of the column `ours`.
pub fn what_it_did(ran: &Run) -> &'static str {
    match ran.status {
        0 => "store",
        2 if ran.fixes().is_empty() => "refuse",
        2 => "suggest",
        _ => "fail",
    }
}

fn judge(site: &Site, case: &Case) -> Result<(), String> {
    let mut ran = None;
    let stored = take(site, || {
        ran = Some(site.ours(&format!("--yes {}", case["args"])))
    });
    let ran = ran.unwrap();
    let did = what_it_did(&ran);
    if did != case["ours"] {
        return Err(format!(
            "wanted it to {}, got {}",
            case["ours"],
            ran.screen()
        ));
    }
    let wanted = if did == "store" {
        STORED[meant(case).unwrap()].clone()
    } else {
        State::new()
    };
    if stored != wanted {
        return Err(format!(
            "stored {stored:?}, wanted {wanted:?}\n{}",
            ran.screen()
        ));
    }
    if did == "suggest" {
        judge_suggestion(site, case, &ran.fixes())
    } else {
        Ok(())
    }
}

fn judge_suggestion(site: &Site, case: &Case, fixes: &[String]) -> Result<(), String> {
    let [fix] = fixes else {
        return Err(format!("more than one suggestion: {fixes:?}"));
    };
    let mut status = 0;
    let stored = take(site, || {
        let lines = fix.split(" && safe-sacctmgr ");
        status = lines
            .map(|line| site.ours(&format!("--yes {line}")).status)
            .sum();
    });
    let is_right = match meant(case) {
        Some(line) => STORED[line] == stored,
        None => !stored.is_empty(),
    };
    if status != 0 || !is_right {
        return Err(format!(
            "the suggested {fix} gave status {status} and stored {stored:?}"
        ));
    }
    Ok(())
}

#[test]
fn what_we_do_is_what_each_row_allows() {
    for case in TRAPS.iter().chain(&*PUBLIC).chain(&*RECORDS) {
        let allowed: &[&str] = match case["want"] {
            "store" => &["store"],
            "refuse" => &["refuse", "suggest"],
            "either" => &["store", "refuse", "suggest"],
            _ => &[],
        };
        assert!(allowed.contains(&case["ours"]), "{}", case["id"]);
    }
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
