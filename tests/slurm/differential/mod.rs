//! Random commands on random trees, judged by the database and by plain sacctmgr.
//!
//! DIFFERENTIAL_CASES and DIFFERENTIAL_SEED make a longer or another run, and DIFFERENTIAL_ROUND
//! starts it at the round that a failure names. DIFFERENTIAL_JOBS rounds run at once. Within a round,
//! values and new records pile up from case to case.

mod generate;
mod records;
mod shown;

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use serde_json::Value;

use crate::support::{Run, Site, State, delta, run, words};
use generate::Line;

const CASES_PER_TREE: u32 = 100;
/// The link lets some lines with these errors pass, and JSON then has no diff to compare with.
const FORGIVEN_BY_LINK: [&str; 4] = [
    "conflicting-values",
    "already-exists",
    "no-match",
    "bad-value",
];

type Checked<T = ()> = Result<T, TestCaseError>;
type Tally = Mutex<BTreeMap<&'static str, usize>>;

struct Judge<'a> {
    site: Site,
    release: &'a str,
    tally: &'a Tally,
}

fn errors(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|it| it["severity"] == "error")
        .map(|it| it["code"].as_str().unwrap())
        .collect()
}

fn has(report: &Value, list: &str) -> bool {
    report[list] != serde_json::json!([])
}

impl Judge<'_> {
    fn count(&self, what: &'static str) {
        *self.tally.lock().unwrap().entry(what).or_default() += 1;
    }

    fn ours(&self, flags: &str, words: &[String], input: &str) -> Run {
        run(self.site.command(flags).args(words), input.as_bytes())
    }

    /// The run, and the status that plain sacctmgr gave if it got the very same words.
    fn through_link(&self, words: &[String]) -> (Run, Option<i32>) {
        self.site.write("statuses", "");
        let mut command = self.site.command("-i");
        let path = format!(
            "{}:{}",
            self.site.home("watched").display(),
            self.site.path("direct").display()
        );
        let ran = run(command.arg0("sacctmgr").env("PATH", path).args(words), b"");
        // The link puts sacctmgr's flags before the `--`.
        let without_flags = |line: &str| {
            Vec::from_iter(
                line.split_whitespace()
                    .filter(|word| !word.starts_with('-')),
            )
            .join(" ")
        };
        let typed = without_flags(&words.join(" "));
        let statuses = self.site.read("statuses");
        let mut calls = statuses.lines().filter_map(|line| line.split_once(' '));
        (
            ran,
            calls
                .find(|(_, call)| without_flags(call) == typed)
                .map(|(status, _)| status.parse().unwrap()),
        )
    }

    fn holds(&self, wanted: &State, when: &str) -> Checked {
        prop_assert_eq!(
            delta(wanted, &self.site.own_values()),
            State::new(),
            "{}",
            when
        );
        Ok(())
    }

    /// Runs it, and checks that the whole database moved by exactly what was shown. Gives the
    /// report, and the new state if it was accepted. `as_sacctmgr`: with no JSON, which then
    /// comes from a dry run.
    fn shown_is_stored(
        &self,
        start: &State,
        words: &[String],
        input: &str,
        as_sacctmgr: bool,
    ) -> Checked<(Value, Option<State>)> {
        let told = self.ours(
            if as_sacctmgr {
                "--output json --dry-run"
            } else {
                "--output json --yes"
            },
            words,
            input,
        );
        let report: Value =
            serde_json::from_str(&told.stdout).map_err(|_| TestCaseError::fail(told.screen()))?;
        let may_differ = errors(&report)
            .iter()
            .any(|code| FORGIVEN_BY_LINK.contains(code));
        let real = (as_sacctmgr && !may_differ).then(|| self.through_link(words));
        let screens = told.screen()
            + &real
                .as_ref()
                .map(|(real, _)| real.screen())
                .unwrap_or_default();
        let (status, of_plain) = real.map_or((told.status, None), |(real, of_plain)| {
            (real.status, of_plain)
        });
        // A line that we refuse is shown to sacctmgr too, and its question is answered with no.
        if let Some(of_plain) = of_plain
            && status != 2
        {
            prop_assert_eq!(status, of_plain, "{}", screens);
            self.count("status compared with sacctmgr");
        }
        if told.status != 0 || status == 1 && has(&report, "unchecked") {
            // Status 1 is a refusal only if it is sacctmgr's own.
            let may_fail = has(&report, "unchecked") || of_plain.is_some();
            prop_assert!(status == 2 || status == 1 && may_fail, "{}", screens);
            self.holds(start, &screens)?;
            return Ok((report, None));
        }
        prop_assert_eq!(status, of_plain.unwrap_or(0), "{}", screens);
        let end = shown::applied(start, &report);
        self.holds(&end, &screens)?;
        prop_assert_eq!(
            shown::wrong_in_force(start, &end, &report),
            [""; 0],
            "{}",
            screens
        );
        Ok((report, Some(end)))
    }

    fn undo(&self, start: &State, end: &State, report: &Value) -> Checked {
        if start == end {
            return Ok(());
        }
        let (undone, back) = self.shown_is_stored(end, &words("undo"), "", false)?;
        prop_assert!(back.is_some(), "{}", undone);
        self.holds(start, &format!("left by undo: {undone}"))?;
        self.count("undone");
        for (list, what) in [
            ("created", "undone: add"),
            ("deleted", "undone: delete"),
            ("renamed", "undone: rename"),
        ] {
            if has(report, list) {
                self.count(what);
            }
        }
        let keeps_records = !has(report, "created") && !has(report, "deleted");
        let settings = report["settings"].as_array().unwrap();
        for (field, what) in [
            ("Parent", "undone: move"),
            ("QOS", "undone: QOS list"),
            ("WCKeys", "undone: wckeys"),
        ] {
            if keeps_records && settings.iter().any(|it| it["field"] == field) {
                self.count(what);
            }
        }
        Ok(())
    }

    fn single(&self, line: &Line, as_sacctmgr: bool) -> Checked {
        let (rows, start) = (self.site.state(), self.site.own_values());
        let own_write = [
            ("members", "undone: members"),
            ("move", "undone: move user"),
        ]
        .into_iter()
        .find(|(verb, _)| line.typed[0] == *verb);
        let (report, end) =
            self.shown_is_stored(&start, &line.typed, "", as_sacctmgr && own_write.is_none())?;
        let Some(end) = end else {
            self.count(if line.is_mutated {
                "mutated, refused"
            } else {
                "well-formed, refused"
            });
            return self.refusal_is_fair(line, &report);
        };
        self.count(if line.is_mutated {
            "mutated, accepted"
        } else {
            "well-formed, accepted"
        });
        self.undo(&start, &end, &report)?;
        if let Some((_, what)) = own_write
            && start != end
        {
            self.count(what);
        }
        // Plain sacctmgr may add nothing where some cluster lacks the parent.
        let is_repaired = |plain: &[String]| {
            plain[0].starts_with(['a', 'A', 'c', 'C']) && start.contains_key("xc/root")
        };
        if let Some(plain) = &line.plain
            && self.release >= line.since
            && !is_repaired(plain)
        {
            let raw = self.site.try_raw(plain);
            self.holds(
                &end,
                &format!("plain sacctmgr stores something else: {}", raw.screen()),
            )?;
            self.site.delete_since(&rows);
            self.count("compared with sacctmgr");
        } else if line.plain.is_none()
            && !line.is_mutated
            && start != end
            && keeps_the_tree(&start, &end)
        {
            self.shown_is_stored(&start, &words("undo"), "", false)?;
            self.holds(&end, "after the undo of the undo")?;
            self.count("redone");
        }
        Ok(())
    }

    fn refusal_is_fair(&self, line: &Line, report: &Value) -> Checked {
        let fair: &[&str] = match &line.plain {
            _ if line.is_mutated => return Ok(()),
            // A user cannot move to the account that they are leaving.
            _ if line.typed[0] == "move" && line.typed[3][5..] == line.typed[4][3..] => &["usage"],
            // Moves may have emptied a parent.
            Some(plain) if plain.iter().any(|word| word.starts_with("parent=")) => {
                &["no-own-value", "conflicting-values", "no-match"]
            }
            Some(_) => &["no-own-value", "conflicting-values"],
            // Whether these lines can be done depends on the site.
            None => &[
                "no-match",
                "already-exists",
                "in-use",
                "bad-value",
                "collateral-delete",
            ],
        };
        prop_assert!(
            errors(report).iter().all(|code| fair.contains(code)),
            "a valid line was refused: {report}"
        );
        Ok(())
    }

    fn batch(&self, lines: &[Line]) -> Checked {
        let start = self.site.own_values();
        let text: String = lines
            .iter()
            .map(|line| shlex::try_join(line.typed.iter().map(String::as_str)).unwrap() + "\n")
            .collect();
        let (report, end) = self.shown_is_stored(&start, &words("apply -"), &text, false)?;
        self.count(if end.is_some() {
            "batch, accepted"
        } else {
            "batch, refused"
        });
        if let Some(end) = &end {
            self.undo(&start, end, &report)?;
        }
        let runs = Vec::from_iter(
            lines
                .iter()
                .map(|line| self.ours("--output json --yes", &line.typed, "")),
        );
        let all_accepted = runs.iter().all(|ran| ran.status == 0);
        // A batch is judged by where it ends, and must be fit to run twice.
        if lines.iter().all(|line| line.plain.is_some()) {
            prop_assert_eq!(all_accepted, end.is_some(), "{}", report);
        }
        if let (Some(end), true) = (&end, all_accepted) {
            self.holds(end, "the lines, one by one, store something else")?;
        }
        let mut screens = String::new();
        for id in runs
            .iter()
            .rev()
            .filter_map(|ran| ran.json()["id"].as_u64())
        {
            screens += &self
                .ours("--yes", &words(&format!("undo {id}")), "")
                .screen();
        }
        self.holds(&start, &format!("left by the undo of each line: {screens}"))
    }
}

/// The lines with limits name the records of the tree, so those have to stay.
fn keeps_the_tree(start: &State, end: &State) -> bool {
    let mut gone = start
        .iter()
        .filter(|(path, value)| *value == "exists" && !end.contains_key(*path));
    gone.all(|(path, _)| path.starts_with('x') || path.contains("/x"))
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

fn one_round(release: &str, seed: u64, round: usize, cases: u32, tally: &Tally) {
    let judge = Judge {
        site: Site::private(release),
        release,
        tally,
    };
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed * 1_000_000 + round as u64),
        failure_persistence: None,
        // A failed case may have left the site changed.
        max_shrink_iters: 0,
        ..Config::default()
    });
    let tree = generate::tree().new_tree(&mut runner).unwrap().current();
    // A line of a tree may repeat an earlier one, but most must count.
    let built = tree
        .iter()
        .filter(|line| judge.site.try_raw(&words(line)).status == 0);
    assert!(2 * built.count() > tree.len(), "{tree:?}");
    judge.site.stand_in("sacctmgr", r#"[[ " $* " == *" -- "* || $1 == -i ]] || exec $REAL "$@"; $REAL "$@"; status=$?; echo "$status $*" >>statuses; exit $status"#);
    judge
        .site
        .shell("mkdir watched && mv bin/sacctmgr watched")
        .exits(0);
    if (seed as usize + round) % 2 == 1 {
        judge.site.make_old();
    }
    let paths = judge
        .site
        .state()
        .into_iter()
        .filter(|(_, value)| value == "exists");
    let paths: Vec<Vec<String>> = paths
        .map(|(path, _)| path.split('/').map(String::from).collect())
        .collect();
    for (name, text) in records::ROSTERS {
        judge.site.write(name, text);
    }
    let own_write = records::own_write(&paths);
    let modify = generate::modify(paths);
    let record = records::line();
    // A cluster's name becomes that of tables.
    let mutable = record
        .clone()
        .prop_filter("of a cluster", |line| line.typed[1] != "cluster");
    let cases = prop_oneof![
        5 => modify.clone().prop_map(|line| vec![line]),
        1 => generate::add().prop_map(|line| vec![line]),
        14 => record.clone().prop_map(|line| vec![line]),
        4 => own_write.prop_map(|line| vec![line]),
        3 => generate::mutated(modify.clone()).prop_map(|line| vec![line]),
        1 => generate::mutated(generate::add()).prop_map(|line| vec![line]),
        4 => generate::mutated(mutable).prop_map(|line| vec![line]),
        1 => proptest::collection::vec(modify.clone(), 2..5),
        3 => proptest::collection::vec(prop_oneof![4 => record, 1 => modify], 2..5),
    ];
    let result = runner.run(&(cases, any::<bool>()), |(lines, as_sacctmgr)| {
        // An old journal would only make undo slower.
        let _ = std::fs::remove_dir_all(judge.site.home(".local"));
        let result = match &lines[..] {
            [line] => judge.single(line, as_sacctmgr),
            _ => judge.batch(&lines),
        };
        // An old slurmdbd remembers a Preempt list that was emptied, and takes a later list for a loop.
        let mut typed = lines.iter().flat_map(|line| &line.typed);
        if release < "24.11"
            && typed.any(|word| word.starts_with("Preempt") && !word.starts_with("PreemptMode"))
        {
            for step in ["stop slurmdbd", "start slurmdbd", "renew"] {
                judge.site.control(step);
            }
        }
        result
    });
    if let Err(TestError::Fail(why, (lines, as_sacctmgr))) = &result {
        let lines = Vec::from_iter(lines.iter().map(|line| line.typed.join(" ")));
        panic!(
            "seed {seed}, round {round}, on {tree:?}\n{lines:?}, as sacctmgr: {as_sacctmgr}\n{why}"
        );
    }
    result.unwrap();
}

on_releases!(what_is_shown_is_stored);
fn what_is_shown_is_stored(release: &str) {
    // Before 24.11 each read is a process of its own, so a case costs more.
    let total =
        setting("DIFFERENTIAL_CASES").unwrap_or(if release < "24" { 20 } else { 100 }) as u32;
    let seed = setting("DIFFERENTIAL_SEED").unwrap_or(1);
    let first = setting("DIFFERENTIAL_ROUND").unwrap_or(0) as usize;
    if !Site::can_get(release) {
        return;
    }
    let tally = Tally::default();
    let rounds = Mutex::new((first..).zip((0..total).step_by(CASES_PER_TREE as usize)));
    let next = || rounds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..setting("DIFFERENTIAL_JOBS").unwrap_or(1) {
            scope.spawn(|| {
                while let Some((round, done)) = next() {
                    one_round(
                        release,
                        seed,
                        round,
                        CASES_PER_TREE.min(total - done),
                        &tally,
                    );
                }
            });
        }
    });
    let tally = tally.lock().unwrap();
    println!("Slurm {release}, seed {seed}, {total} cases: {tally:?}");
    let mut kinds = vec![
        "undone",
        "compared with sacctmgr",
        "status compared with sacctmgr",
        "mutated, refused",
    ];
    if total >= CASES_PER_TREE {
        kinds.extend([
            "undone: add",
            "undone: delete",
            "undone: move",
            "undone: rename",
            "undone: QOS list",
            "undone: members",
            "undone: move user",
            "redone",
        ]);
    }
    if total >= 10 * CASES_PER_TREE {
        kinds.push("undone: wckeys");
    }
    for kind in kinds {
        assert!(tally.contains_key(kind), "no case was {kind}");
    }
}
