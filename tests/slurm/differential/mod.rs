//! Random commands on random trees, judged by the database and by plain sacctmgr.
//!
//! DIFFERENTIAL_CASES and DIFFERENTIAL_SEED make a longer or another run, and DIFFERENTIAL_ROUND
//! starts it at the round that a failure names. Limits pile up from case to case.

mod generate;

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use serde_json::Value;

use crate::support::{Run, Site, State, delta, run, words};
use generate::Line;

const CASES_PER_TREE: u32 = 100;

type Checked = Result<(), TestCaseError>;

struct Judge<'a> {
    site: &'a Site,
    release: &'a str,
    tally: RefCell<BTreeMap<&'static str, usize>>,
}

fn path(record: &Value) -> String {
    let parts = ["cluster", "account", "user", "partition", "qos"]
        .into_iter()
        .filter_map(|key| record[key].as_str());
    Vec::from_iter(
        record["qos"]
            .as_str()
            .map(|_| "qos")
            .into_iter()
            .chain(parts),
    )
    .join("/")
    .replace(' ', "␣")
}

fn is_limit(key: &str) -> bool {
    key.split(' ')
        .nth(1)
        .is_some_and(|column| column.starts_with(char::is_uppercase))
}

fn limits(state: &State) -> State {
    let mut limits = state.clone();
    limits.retain(|key, _| is_limit(key));
    limits
}

/// The value in force and the account that it is inherited from, by the database's own parent column.
fn in_force(state: &State, record: &str, limit: &str) -> (Option<String>, Option<String>) {
    let mut at = record.to_owned();
    loop {
        let parts = Vec::from_iter(at.split('/').map(String::from));
        if let Some(value) = state.get(&format!("{at} {limit}")) {
            return (
                Some(value.clone()),
                (at != record).then(|| parts[1].clone()),
            );
        }
        match if parts.len() > 2 {
            Some(&parts[1])
        } else {
            state.get(&format!("{at} parent_acct"))
        } {
            Some(parent) if !limit.starts_with("Grp") => at = format!("{}/{parent}", parts[0]),
            _ => return (None, None),
        }
    }
}

impl Judge<'_> {
    fn count(&self, what: &'static str) {
        *self.tally.borrow_mut().entry(what).or_default() += 1;
    }

    fn ours(&self, words: &[String], input: &str) -> Run {
        run(
            self.site.command("--yes --output json").args(words),
            input.as_bytes(),
        )
    }

    /// Runs it, and checks that the database moved by exactly what was shown. Gives the new state if it was accepted.
    fn shown_is_stored(
        &self,
        start: &State,
        words: &[String],
        input: &str,
    ) -> Result<(Value, Option<State>), TestCaseError> {
        let ran = self.ours(words, input);
        let end = self.site.state();
        let moved = delta(start, &end);
        let report: Value =
            serde_json::from_str(&ran.stdout).map_err(|_| TestCaseError::fail(ran.screen()))?;
        let is_unchecked = report["unchecked"] != serde_json::json!([]);
        if ran.status != 0 {
            prop_assert!(
                ran.status == 2 || ran.status == 1 && is_unchecked,
                "{}",
                ran.screen()
            );
            prop_assert!(moved.is_empty(), "refused, and stored {moved:?}");
            return Ok((report, None));
        }
        let mut shown = State::new();
        for change in report["changes"].as_array().unwrap() {
            let (record, limit) = (
                path(&change["record"]),
                Vec::from_iter(
                    ["field", "tres"]
                        .iter()
                        .filter_map(|key| change[key].as_str()),
                )
                .join(" "),
            );
            for (side, state) in [("before", start), ("after", &end)]
                .into_iter()
                .filter(|(_, state)| state.contains_key(&record))
            {
                let told = (
                    change[side].as_u64().map(|value| value.to_string()),
                    change[format!("{side}_inherited_from")]
                        .as_str()
                        .map(String::from),
                );
                let (value, source) = in_force(state, &record, &limit);
                // Only the record's own value is looked up to the megabyte.
                let may_be_rounded =
                    limit.ends_with(" mem") && source.is_some() && told.1 == source;
                prop_assert!(
                    told == (value.clone(), source) || may_be_rounded,
                    "{side} {record} {limit} is {value:?}: {}",
                    ran.screen()
                );
            }
            let own = change["after"]
                .as_u64()
                .filter(|_| change["after_inherited_from"].is_null());
            shown.insert(
                format!("{record} {limit}"),
                own.map_or("-".to_owned(), |value| value.to_string()),
            );
        }
        let created = Vec::from_iter(report["created"].as_array().unwrap().iter().map(path));
        let is_new = |key: &String| !start.contains_key(key.split(' ').next().unwrap());
        let new_records = moved.keys().filter(|key| {
            is_new(key)
                && !key.contains(' ')
                && !key.starts_with("user/")
                && !key.starts_with("account/")
        });
        prop_assert_eq!(limits(&moved), shown, "{}", ran.screen());
        prop_assert_eq!(
            std::collections::BTreeSet::from_iter(new_records),
            created.iter().collect(),
            "{}",
            ran.screen()
        );
        prop_assert!(
            is_unchecked
                || moved
                    .keys()
                    .all(|key| is_new(key) || limits(&moved).contains_key(key)),
            "more changed: {moved:?}"
        );
        Ok((report, Some(end)))
    }

    fn undo(&self, start: &State, report: &Value) -> Checked {
        if let Some(id) = report["id"].as_u64() {
            let undone = self.ours(&words(&format!("undo {id}")), "");
            prop_assert!(undone.status == 0, "{}", undone.screen());
            self.site.delete_since(start);
            prop_assert_eq!(
                delta(&limits(start), &limits(&self.site.state())),
                State::new(),
                "left by undo"
            );
            // An old journal would only make undo slower.
            std::fs::remove_dir_all(self.site.home(".local")).unwrap();
            self.count("undone");
        }
        // undo leaves the other keys. With them in place, a second run could not show that the first set them wrong.
        self.site.roll_back(start);
        Ok(())
    }

    fn single(&self, line: &Line) -> Checked {
        let start = self.site.checkpoint();
        let (report, end) = self.shown_is_stored(&start, &line.typed, "")?;
        let codes = Vec::from_iter(
            report["findings"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["severity"] == "error")
                .map(|it| it["code"].as_str().unwrap()),
        );
        let Some(end) = end else {
            self.count(if line.plain.is_some() {
                "valid, refused for += or a key given twice"
            } else {
                "mutated, refused"
            });
            let is_fair = codes
                .iter()
                .all(|code| ["no-own-value", "conflicting-values"].contains(code));
            prop_assert!(
                line.plain.is_none() || is_fair,
                "a valid line was refused: {report}"
            );
            return Ok(());
        };
        self.count(if line.plain.is_some() {
            "valid, accepted"
        } else {
            "mutated, accepted"
        });
        self.undo(&start, &report)?;
        if let Some(plain) = line.plain.as_ref().filter(|_| self.release >= line.since) {
            let raw = self.site.try_raw(plain);
            prop_assert_eq!(
                delta(&end, &self.site.state()),
                State::new(),
                "plain sacctmgr stores something else: {}",
                raw.screen()
            );
            self.site.delete_since(&start);
            self.count("compared with sacctmgr");
            if delta(&start, &end)
                .keys()
                .any(|key| start.contains_key(key.split(' ').next().unwrap()) && !is_limit(key))
            {
                self.count("compared, with a key that is no limit");
            }
        }
        Ok(())
    }

    fn batch(&self, lines: &[Line]) -> Checked {
        let start = self.site.checkpoint();
        let text: String = lines
            .iter()
            .map(|line| shlex::try_join(line.typed.iter().map(String::as_str)).unwrap() + "\n")
            .collect();
        let (report, end) = self.shown_is_stored(&start, &words("apply -"), &text)?;
        self.count(if end.is_some() {
            "batch, accepted"
        } else {
            "batch, refused"
        });
        self.undo(&start, &report)?;
        let all_accepted = lines
            .iter()
            .all(|line| self.ours(&line.typed, "").status == 0);
        prop_assert_eq!(all_accepted, end.is_some(), "{}", report);
        if let Some(end) = end {
            prop_assert_eq!(
                delta(&end, &self.site.state()),
                State::new(),
                "the lines, one by one, store something else"
            );
        }
        Ok(())
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

on_releases!(what_is_shown_is_stored);
fn what_is_shown_is_stored(release: &str) {
    let site = site!(private, release);
    let judge = Judge {
        site: &site,
        release,
        tally: RefCell::default(),
    };
    // Before 24.11 each call to slurmdbd waits a third of a second.
    let total =
        setting("DIFFERENTIAL_CASES").unwrap_or(if release < "24" { 25 } else { 100 }) as u32;
    let seed = setting("DIFFERENTIAL_SEED").unwrap_or(1);
    let seeded = site.state();
    let first = setting("DIFFERENTIAL_ROUND").unwrap_or(0) as usize;
    for (round, done) in (first..).zip((0..total).step_by(CASES_PER_TREE as usize)) {
        let rng_seed = RngSeed::Fixed(seed * 1_000_000 + round as u64);
        let mut runner = TestRunner::new(Config {
            cases: CASES_PER_TREE.min(total - done),
            rng_seed,
            failure_persistence: None,
            max_shrink_time: 40_000,
            ..Config::default()
        });
        let tree = generate::tree().new_tree(&mut runner).unwrap().current();
        site.delete_since(&seeded);
        tree.iter()
            .for_each(|line| drop(site.try_raw(&words(line))));
        let records = site
            .state()
            .into_iter()
            .filter(|(_, value)| value == "exists")
            .map(|(path, _)| path.split('/').map(String::from).collect());
        let modify = generate::modify(records.collect());
        let cases = prop_oneof![
            8 => modify.clone().prop_map(|line| vec![line]),
            1 => generate::add().prop_map(|line| vec![line]),
            7 => generate::mutated(modify.clone()).prop_map(|line| vec![line]),
            1 => generate::mutated(generate::add()).prop_map(|line| vec![line]),
            2 => proptest::collection::vec(modify, 2..5),
        ];
        let result = runner.run(&cases, |lines| {
            if let [line] = &lines[..] {
                judge.single(line)
            } else {
                judge.batch(&lines)
            }
        });
        result.unwrap_or_else(|error| panic!("seed {seed}, round {round}, on {tree:?}\n{error}"));
    }
    let tally = judge.tally.borrow();
    println!("Slurm {release}, seed {seed}, {total} cases: {tally:?}");
    for kind in [
        "undone",
        "compared with sacctmgr",
        "compared, with a key that is no limit",
        "mutated, refused",
    ] {
        assert!(tally.contains_key(kind), "no case was {kind}");
    }
}
