//! Random sites go through export, damage and `apply --exact --prune`, judged by the database.
//!
//! SITE_CASES and SITE_SEED make a longer or another run. Each site grows out of the one before.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::string::string_regex;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{Site, State, delta, number_in, run, words};

/// Patterns of lines for plain sacctmgr, which refuses many of them. None touches the cluster beta.
const ADDS: &[&str] = &[
    "add qos {q}",
    "add account {t} parent=(root|{a}) cluster=alpha",
    "add account {t} parent=(root|{a}) cluster=alpha",
    "add user {u} account={a} cluster=alpha",
    "add user {u} account={a} cluster=alpha",
    "add user {u} account={a} cluster=alpha partition=(gpu|short)",
];
const VALUES: &[&str] = &[
    "modify {assoc} set {limit}",
    "modify {assoc} set {limit}",
    "modify {assoc} set (MaxJobs|MaxSubmitJobs|MaxJobsAccrue|Priority|MinPrioThresh)={n}",
    "modify {assoc} set Fairshare=({n}|parent)",
    "modify {assoc} set QOS(=|\\+=|\\+=|-=){Q}",
    "modify {assoc} set QOS=(normal,{q}|{q},workgroup|)",
    "modify {assoc} set Comment={text}",
    "modify qos {Q} set {limit}",
    "modify qos {Q} set (MaxTRESPU|MaxTRESPA|MinTRES|MaxTRESRunMinsPU)={tres}",
    "modify qos {Q} set (MaxJobsPU|MaxJobsPA|MaxSubmitJobsPU|MaxJobsAccruePA|Priority|MinPrioThresh|GraceTime)={n}",
    "modify qos {Q} set (UsageFactor|UsageThreshold|LimitFactor)=([1-3]\\.[0-9]{1,6}|-1)",
    "modify qos {Q} set (Flags\\+?=(DenyOnLimit|NoDecay|OverPartQOS)|PreemptMode=(cancel|requeue|suspend,gang)|PreemptExemptTime=[0-9]:[1-5][0-9])",
    // Up to 22.05, slurmdbd remembers a list that was emptied, and sees a loop in its reverse.
    "modify qos (normal|workgroup|q[12]) set Preempt\\+?=q[34]",
    "modify (qos {Q}|account {a}) set Description={text}",
    "modify account {a} set Organization={text}",
    "modify account {t} cluster=alpha set Parent=(root|{a})",
    "modify user {u} set AdminLevel=(Operator|Administrator|None)",
    "modify user {u} cluster=alpha set DefaultAccount={a}",
    "add coordinator names={u} account={a}",
];
const DEFAULTS: &[&str] = &[
    "modify {assoc} set DefaultQOS=(normal|{q}|-1)",
    "modify {assoc} set QOS={q},normal,workgroup DefaultQOS=workgroup",
    "modify {assoc} set QOS=gpu_normal DefaultQOS=gpu_normal",
];
/// These go through our program: plain sacctmgr would leave damage that no command mends.
const DELETES: &[&str] = &[
    "delete user {u}",
    "delete user {u} account={a} cluster=alpha",
    "delete account {t}",
    "delete qos {q}",
    "delete coordinator names={u}",
];
const PARTS: [(&str, &str); 10] = [
    (
        "{assoc}",
        "(account {a}|account root|user {u}|user {u} account={a}) cluster=alpha",
    ),
    (
        "{limit}",
        "((GrpTRES|MaxTRES|MaxTRESPerNode|GrpTRESMins|MaxTRESMins)={tres}|(GrpJobs|GrpSubmitJobs|GrpWall|MaxWall)={n})",
    ),
    (
        "{tres}",
        "((cpu|gres/gpu|gres/gpu:a100|gres/gpu:v100-32g|license/matlab)={n}|mem=(1536G|1573376|200G|-1)|fs/disk=(1536G|1025))",
    ),
    ("{text}", "(lab|\"wet lab\"|no#1|a:b,c=d)"),
    ("{a}", "({t}|{t}|science|physics|chem)"),
    ("{t}", "t[1-6]"),
    ("{u}", "(u[1-6]|u[1-6]|ada|cy)"),
    ("{Q}", "({q}|normal|workgroup)"),
    ("{q}", "q[1-4]"),
    ("{n}", "([1-9][0-9]{0,3}|[1-9]|0|-1)"),
];

struct Generator(TestRunner);

impl Generator {
    fn lines(&mut self, patterns: &'static [&'static str], count: usize) -> Vec<String> {
        let line = select(patterns).prop_flat_map(|pattern| {
            let expand = |text: String, (name, part): &(&str, &str)| text.replace(name, part);
            string_regex(&PARTS.iter().fold(pattern.to_owned(), expand)).unwrap()
        });
        Vec::from_iter((0..count).map(|_| line.new_tree(&mut self.0).unwrap().current()))
    }
}

fn plain(site: &Site, lines: &[String]) {
    run(
        site.program(site.path("bin/sacctmgr")).arg("-i"),
        (lines.join("\n") + "\nexit\n").as_bytes(),
    );
}

fn guarded(site: &Site, lines: &[String]) {
    for line in lines {
        let run = site.ours(&format!("-y {line}"));
        assert!(run.status <= 2, "{line}: {}", run.screen());
    }
}

/// A file cannot hold a user or an account that has no association.
fn delete_strays(site: &Site, but: &State) {
    let state = site.state();
    for (kind, place) in [("user", 2), ("account", 1)] {
        let mut strays = Vec::from_iter(
            state
                .keys()
                .filter_map(|key| key.strip_prefix(kind)?.strip_prefix('/')),
        );
        strays.retain(|name| {
            let has =
                |key: &String| key.starts_with("alpha/") && key.split('/').nth(place) == Some(name);
            let is_generated = name.len() == 2 && *name != "bo" || *name == "ada";
            is_generated && !state.keys().any(has) && !but.contains_key(&format!("{kind}/{name}"))
        });
        if !strays.is_empty() {
            site.raw(&format!("delete {kind} {}", strays.join(",")));
        }
    }
}

/// 23.11 cannot delete an association alone while the user has one in a partition of that account.
/// So each such family that has changed goes as a whole.
fn delete_with_siblings(site: &Site, start: &State) {
    let state = site.state();
    let in_partitions = start
        .keys()
        .chain(state.keys())
        .filter(|key| !key.contains(' ') && key.matches('/').count() == 3);
    for (bare, _) in in_partitions.filter_map(|key| key.rsplit_once('/')) {
        if start.contains_key(bare) != state.contains_key(bare) {
            site.try_raw(&words(&format!(
                "delete user {}",
                bare.rsplit('/').next().unwrap()
            )));
        }
    }
}

fn of_alpha(mut state: State) -> State {
    state.retain(|key, _| !key.starts_with("beta/") && !key.ends_with(" beta"));
    state
}

/// With only the cluster and its TRES.
fn bare(release: &str) -> Site {
    let site = Site::private(release);
    for line in [
        "cluster beta",
        "user ada,bo,cy",
        "account physics,chem",
        "account science",
        "qos workgroup,gpu_normal",
    ] {
        site.raw(&format!("delete {line}"));
    }
    site
}

fn unedited_files_change_nothing(site: &Site) {
    site.raw("dump alpha file=dump");
    site.write("assocs", site.raw("-P show assoc format=ID,Cluster,Account,User,Partition,ParentName,ParentID,Share,Priority,MinPrioThresh,QOS,DefaultQOS,GrpTRES,MaxTRES,MaxWall"));
    site.write("qos", site.raw("-p show qos"));
    site.write("users", site.raw("-p show user withassoc"));
    for file in ["dump", "assocs", "qos", "users"] {
        site.ours(&format!("apply {file} --dry-run --exit-code"))
            .exits(0)
            .lacks("warning");
    }
}

on_releases!(an_export_mends_its_site_and_builds_another);
fn an_export_mends_its_site_and_builds_another(release: &str) {
    let site = &site!(private, release);
    let cases = number_in("SITE_CASES", if release < "23" { 1 } else { 3 });
    let mut random = Generator(TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(number_in("SITE_SEED", 1)),
        ..Config::default()
    }));
    let mut undone = 0;
    for case in 0..cases {
        plain(
            site,
            &[
                random.lines(ADDS, if case == 0 { 25 } else { 5 }),
                random.lines(VALUES, 50),
            ]
            .concat(),
        );
        guarded(
            site,
            &[
                random.lines(DELETES, if case == 0 { 0 } else { 4 }),
                random.lines(DEFAULTS, 4),
            ]
            .concat(),
        );
        delete_strays(site, &State::new());
        let (text, start) = (valid_export(site), site.own_values());
        site.write("site.cfg", &text);
        let mend = "apply site.cfg --exact --prune";
        let drift = format!("{mend} --dry-run --exit-code");
        site.ours(&drift)
            .exits(0)
            .says("Nothing to change")
            .lacks("note");
        site.ours("check site.cfg").exits(0);
        unedited_files_change_nothing(site);
        if case % 2 == 1 {
            site.make_old();
        }

        guarded(site, &random.lines(DELETES, 3));
        plain(
            site,
            &[
                random.lines(ADDS, 15),
                random.lines(VALUES, 40),
                random.lines(DEFAULTS, 4),
            ]
            .concat(),
        );
        if release == "23.11" {
            delete_with_siblings(site, &start);
        }
        delete_strays(site, &start);
        let (damaged, is_valid) = (
            site.own_values(),
            site.ours("export").exits(0).stderr.is_empty(),
        );
        site.ours(&drift).exits(5);
        for is_last in [false, true] {
            let mended = site.ours(&format!("-yv {mend}")).exits(0);
            assert_eq!(
                delta(&start, &site.own_values()),
                State::new(),
                "case {case}: {}",
                mended.screen()
            );
            // Slurm does not take every state that it can be brought into.
            if is_last || !is_valid {
                break;
            }
            let undo = site.ours("-yv undo").exits(0);
            assert_eq!(
                delta(&damaged, &site.own_values()),
                State::new(),
                "case {case}: {}",
                undo.screen()
            );
            undone += 1;
        }
        site.ours(&drift).exits(0);
        assert_eq!(
            site.ours("export").stdout.to_lowercase(),
            text.to_lowercase()
        );

        if case == 0 || case % 5 == 4 {
            let other = bare(release);
            let built = other.piped("-y apply -", &text).exits(0);
            assert_eq!(
                delta(&of_alpha(start), &of_alpha(other.own_values())),
                State::new(),
                "{text}{}",
                built.screen()
            );
        }
    }
    println!("{release}: {cases} sites mended, and {undone} of them undone");
}

/// After the fixes for defaults that plain sacctmgr has left outside their lists.
fn valid_export(site: &Site) -> String {
    for _ in 0..20 {
        let export = site.ours("export").exits(0);
        match export.fixes().first() {
            Some(fix) => site.ours(&format!("-y {fix}")).exits(0),
            None => return export.lacks("warning").stdout,
        };
    }
    panic!("the fixes do not end: {}", site.ours("export").screen())
}
