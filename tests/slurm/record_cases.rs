//! The table of writes that set no limit, on every release. Each row that is stored is undone too.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::cases::{Case, RECORDS, what_it_did};
use crate::support::{Site, State, delta};

fn set_up(site: &Site, case: &Case) -> State {
    let lines = case
        .get("setup")
        .into_iter()
        .flat_map(|lines| lines.split(" ; "));
    lines.for_each(|line| drop(site.raw(line)));
    site.own_values()
}

/// What plain sacctmgr 26.05 stores for what each row means.
static STORED: LazyLock<HashMap<&str, State>> = LazyLock::new(|| {
    let mut site = Site::shared("26.05");
    let mut stored = HashMap::new();
    for case in RECORDS.iter().filter(|case| case["ours"] != "refuse") {
        let start = set_up(&site, case);
        site.raw(
            case.get("fix")
                .or(case.get("same_as"))
                .unwrap_or(&case["args"]),
        );
        stored.insert(case["id"], delta(&start, &site.own_values()));
        site = site.renewed();
    }
    stored
});

fn judge(site: &Site, release: &str, case: &Case) -> Result<(), String> {
    let is_too_old = case.get("since").is_some_and(|since| release < *since);
    let start = if is_too_old {
        site.own_values()
    } else {
        set_up(site, case)
    };
    let wanted = if is_too_old { "refuse" } else { case["ours"] };
    let mut ran = site.ours(&format!("--yes {}", case["args"]));
    if what_it_did(&ran) != wanted {
        return Err(format!("wanted it to {wanted}, got {}", ran.screen()));
    }
    if wanted != "store" {
        holds(site, &start, &State::new(), "the refusal")?;
    }
    match wanted {
        "refuse" => return Ok(()),
        "suggest" => ran = site.ours(&format!("--yes {}", ran.fixes()[0])),
        _ => {}
    }
    holds(site, &start, &STORED[case["id"]], &ran.screen())?;
    let undone = site.ours("--yes undo");
    if ran.status != 0 || undone.status != 0 {
        return Err(ran.screen() + &undone.screen());
    }
    holds(site, &start, &State::new(), &undone.screen())
}

fn holds(site: &Site, start: &State, wanted: &State, after: &str) -> Result<(), String> {
    match delta(start, &site.own_values()) {
        stored if stored == *wanted => Ok(()),
        stored => Err(format!(
            "stored {stored:?}, wanted {wanted:?}, after {after}"
        )),
    }
}

/// In two halves, since the old releases spend their time waiting.
fn judge_half(release: &str, half: usize) {
    let mut site = site!(shared, release);
    let mut wrong = Vec::new();
    for case in RECORDS.iter().skip(half).step_by(2) {
        let why = judge(&site, release, case).err();
        wrong.extend(why.map(|why| format!("{} {}: {why}", case["id"], case["args"])));
        site = site.renewed();
    }
    assert!(
        RECORDS.len() > 60 && wrong.is_empty(),
        "{}",
        wrong.join("\n")
    );
}

on_releases!(odd_rows);
fn odd_rows(release: &str) {
    judge_half(release, 0);
}

on_releases!(even_rows);
fn even_rows(release: &str) {
    judge_half(release, 1);
}

#[test]
fn a_dry_run_and_a_batch_judge_each_row_as_the_real_run_does() {
    let mut site = Site::any();
    for case in RECORDS.iter() {
        let start = set_up(&site, case);
        let status = if case["ours"] == "store" { 5 } else { 2 };
        site.ours(&format!("--dry-run --exit-code {}", case["args"]))
            .exits(status);
        site.piped("--dry-run --exit-code", case["args"])
            .exits(status);
        assert_eq!(site.own_values(), start, "{}", case["id"]);
        site = site.renewed();
    }
}
