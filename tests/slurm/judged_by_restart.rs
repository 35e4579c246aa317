//! Generated changes to a deep tree. After each, slurmctld must hold what it holds once it is restarted.

use std::collections::BTreeMap;

use crate::support::{OURS, Random, Site, State, delta, number_in, run, words};

/// Each account, with its parent at the start.
const TREE: [(&str, &str); 7] = [
    ("t1", "root"),
    ("t2", "t1"),
    ("t3", "t2"),
    ("t4", "t3"),
    ("s3", "t2"),
    ("u1", "root"),
    ("u2", "u1"),
];
const QOS: [&str; 3] = ["normal", "qa", "qb"];
const COUNTS: [&str; 9] = [
    "MaxJobs",
    "MaxJobsAccrue",
    "MaxSubmitJobs",
    "MaxWall",
    "MinPrioThresh",
    "Priority",
    "GrpJobs",
    "GrpWall",
    "Fairshare",
];
const TRES_LISTS: [&str; 5] = [
    "MaxTRES",
    "MaxTRES",
    "MaxTRESPerNode",
    "MaxTRESMins",
    "GrpTRES",
];
/// A round starts on a new site.
const CASES_PER_ROUND: u64 = 50;

struct Round {
    site: Site,
    random: Random,
    me: String,
    /// Whether plain sacctmgr makes the writes, so that nothing is repaired.
    is_plain: bool,
    lines: Vec<String>,
}

impl Round {
    fn new(site: Site, seed: u64, is_plain: bool) -> Self {
        let me = site.me();
        site.raw("add qos qa,qb");
        for (account, parent) in TREE {
            site.raw(&format!(
                "add account {account} parent={parent} cluster=alpha"
            ));
        }
        let accounts = TREE.map(|(account, _)| account).join(",");
        site.raw(&format!("add user {me},di account=chem cluster=alpha"));
        site.raw(&format!(
            "add user {me},di account={accounts} cluster=alpha"
        ));
        site.raw(&format!(
            "add user {me} account={accounts} cluster=alpha partition=short"
        ));
        std::os::unix::fs::symlink(OURS, site.home("sacctmgr")).unwrap();
        Self {
            site,
            random: Random::new(seed),
            me,
            is_plain,
            lines: Vec::new(),
        }
    }

    fn parents(&self) -> BTreeMap<String, String> {
        let rows = self.site.query("select concat(acct, ' ', parent_acct) it from alpha_assoc_table where user = '' and deleted = 0");
        let pairs = rows.iter().filter_map(|row| row.split_once(' '));
        pairs
            .map(|(account, parent)| (account.to_owned(), parent.to_owned()))
            .collect()
    }

    fn limit(&mut self) -> String {
        let value = match self.random.chance(30) {
            true => "-1".to_owned(),
            false => (50 + self.random.below(50)).to_string(),
        };
        match self.random.chance(50) {
            true => format!("{}={value}", self.random.pick(&COUNTS)),
            false => {
                let tres = self.random.pick(&["cpu", "gres/gpu", "gres/gpu:a100"]);
                format!("{}={tres}={value}", self.random.pick(&TRES_LISTS))
            }
        }
    }

    fn list(&mut self) -> String {
        let qos = self.random.pick(&QOS);
        match self.random.below(12) {
            0..=2 => format!("QOS+={qos}"),
            3..=4 => format!("QOS-={qos}"),
            5 => format!(
                "QOS={}",
                self.random
                    .pick(&["normal", "normal,qa", "qa,qb", "normal,qa,qb"])
            ),
            6..=7 => "QOS=".to_owned(),
            8 => format!("QOS+={qos} DefaultQOS={qos}"),
            9 => format!("DefaultQOS={qos}"),
            _ => "DefaultQOS=-1".to_owned(),
        }
    }

    /// A move that leaves the tree at least four deep, if the chosen one does.
    fn move_of(&mut self, account: &str) -> Option<String> {
        let parent = match self.random.chance(15) {
            true => "root",
            false => self.random.pick(&TREE).0,
        };
        let mut parents = self.parents();
        if lineage(&parents, parent).contains(&account) {
            return None;
        }
        parents.insert(account.to_owned(), parent.to_owned());
        let is_deep = TREE.iter().any(|(it, _)| lineage(&parents, it).len() >= 4);
        is_deep.then(|| format!("modify account {account} cluster=alpha set Parent={parent}"))
    }

    /// Makes one write, and returns whether that has changed the database.
    fn write(&mut self, line: &str) -> bool {
        let before = self.site.state();
        let is_link = line != "undo" && self.random.chance(30);
        self.lines
            .push(format!("{}{line}", if is_link { "link: " } else { "" }));
        if self.is_plain {
            self.site.try_raw(&words(line));
            return self.site.state() != before;
        }
        let mut command = self.site.program(if is_link {
            self.site.home("sacctmgr")
        } else {
            OURS.into()
        });
        let ran = run(command.arg("-i").args(words(line)), b"");
        let has_changed = self.site.state() != before;
        // A default outside its list is refused, by us or by Slurm.
        let is_refused = [1, 2].contains(&ran.status) && !has_changed;
        assert!(
            ran.status == 0 || is_refused,
            "{:#?}\n{}",
            self.lines,
            ran.screen()
        );
        has_changed
    }

    /// Plays one case, and returns what slurmctld then held wrongly. Returns `None` if nothing was changed.
    fn case(&mut self) -> Option<State> {
        let (account, me) = (self.random.pick(&TREE).0, self.me.clone());
        let partition = self.random.pick(&["", "short"]);
        let user = format!("user {me} account={account} cluster=alpha partition={partition}");
        let is_of_lists = self.random.chance(45);
        let values = if is_of_lists {
            self.list()
        } else {
            self.limit() + " " + &self.limit()
        };
        let (line, top) = match self.random.below(20) {
            // The cluster's list is the last that a job can fall back on, so it is never emptied.
            0..=1 if values != "QOS=" && !values.starts_with("QOS-") => {
                (format!("modify cluster alpha set {values}"), "root")
            }
            2..=5 => (format!("modify {user} set {values}"), account),
            6..=10 => (self.move_of(account)?, account),
            11..=12 => {
                let other = self.random.pick(&TREE).0;
                (
                    format!("modify account {account},{other} cluster=alpha set {values}"),
                    "root",
                )
            }
            _ => (
                format!("modify account {account} cluster=alpha set {values}"),
                account,
            ),
        };
        // slurmctld holds the list of an association that it did not read at its start in another form.
        if is_of_lists && !self.is_plain && self.random.chance(25) {
            let short = format!("user {me} account={account} cluster=alpha partition=short");
            self.site.query("delete from alpha_job_table");
            if self.write(&format!("delete {short}")) {
                assert!(
                    self.write(&format!("add {short}")) || self.write("undo"),
                    "{:#?}",
                    self.lines
                );
            }
        }
        let start = self.site.own_values();
        self.write(&line).then_some(())?;
        if !self.is_plain && self.random.chance(25) && self.write("undo") {
            assert_eq!(
                delta(&start, &self.site.own_values()),
                State::new(),
                "{:#?}",
                self.lines
            );
        }
        let parents = self.parents();
        let mut accounts = Vec::from_iter(TREE.map(|(account, _)| account));
        let may_change_lists = is_of_lists || line.contains("Parent=");
        accounts.retain(|it| {
            may_change_lists && (top == "root" || lineage(&parents, it).contains(&top))
        });
        let mut stale = self.site.stale(&accounts, &QOS);
        stale.extend(self.old_lineages(&parents));
        self.lines.push("restart".to_owned());
        Some(stale)
    }

    /// A restart does not cure these, since the database has them.
    fn old_lineages(&self, parents: &BTreeMap<String, String>) -> State {
        let mut held = self.site.held();
        held.retain(|key, value| {
            let account = key.split(['/', ' ']).next().unwrap();
            let path = String::from_iter(
                lineage(parents, account)
                    .iter()
                    .rev()
                    .map(|it| format!("/{it}")),
            );
            key.ends_with(" Lineage") && !value.starts_with(&(path + "/"))
        });
        held
    }
}

/// The account and those above it, without root.
fn lineage<'a>(parents: &'a BTreeMap<String, String>, account: &'a str) -> Vec<&'a str> {
    let all = std::iter::successors(Some(account), |it| parents.get(*it).map(String::as_str));
    all.take_while(|it| *it != "root").collect()
}

on_releases!(slurmctld_holds_what_a_restart_gives);
fn slurmctld_holds_what_a_restart_gives(release: &str) {
    let cases = number_in("RESTART_CASES", if release < "23.11" { 5 } else { 12 });
    let first_seed = number_in("RESTART_SEED", 1);
    for (seed, done) in (first_seed..).zip((0..cases).step_by(CASES_PER_ROUND as usize)) {
        let mut round = Round::new(site!(private, release), seed, false);
        for _ in 0..CASES_PER_ROUND.min(cases - done) {
            let stale = (0..100)
                .find_map(|_| round.case())
                .expect("a case that changes something");
            assert_eq!(stale, State::new(), "seed {seed}: {:#?}", round.lines);
        }
    }
}

on_releases!(without_the_repair_the_same_cases_fail: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn without_the_repair_the_same_cases_fail(release: &str) {
    let mut round = Round::new(site!(private, Site::at_least("23.11", release)), 1, true);
    let mut cases = (0..200).filter_map(|_| round.case());
    assert!(cases.any(|stale| !stale.is_empty()));
}
