//! Under the name sacctmgr, every single write and `load` answer as sacctmgr does.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Run, Site, Terminal, delta, run, words};

pub fn link(site: &Site, line: &str) -> Command {
    let mut command = site.command(line);
    command.arg0("sacctmgr");
    command
}

pub fn through(site: &Site, line: &str) -> Run {
    run(&mut link(site, line), b"")
}

#[test]
fn a_repeated_limit_counts_last_and_a_slip_is_still_refused() {
    let site = Site::any();
    const LINE: &str = "-i modify user ada set MaxJobs=3 MaxJobs=4";
    site.ours(LINE).exits(2).says("conflicting-values");
    for slip in [
        "ada set MaxTRES=gres/gpu=a100:2",
        "ada set MaxTRES=cpu=1,cpu=2",
        "ada,gone set MaxJobs=1",
    ] {
        through(&site, &format!("-i modify user {slip}")).exits(2);
    }
    site.holds(&[]);
    assert_eq!(through(&site, LINE).exits(0).says("Modified").stderr, "");
    site.holds(&["alpha/chem/ada MaxJobs = 4"]);
    site.ours("history 1").says("the last counts");
}

#[test]
fn one_key_answers_its_question_on_a_terminal() {
    let site = Site::any();
    for (key, status, text) in [
        ("N", 0, "Changes Discarded"),
        ("\n", 0, "Changes Discarded"),
        ("\x03", 130, ""),
        ("Y", 0, "safe-sacctmgr undo 1"),
    ] {
        site.holds(&[]);
        let mut terminal = Terminal::run(link(&site, "modify user ada set MaxJobs=3"));
        let before = terminal.answer("(N/y): ", key);
        let (rest, ended) = terminal.end();
        assert!(
            before.contains("1 limit changes") && ended == status && rest.contains(text),
            "{key:?}: {before}{rest}{ended}"
        );
    }
    site.holds(&["alpha/chem/ada MaxJobs = 3"]);
    let mut terminal = Terminal::run(link(&site, "modify user set MaxJobs=9"));
    terminal.answer("type all-records: ", "y\n");
    assert_eq!(terminal.end().1, 3);
}

#[test]
fn a_program_on_a_terminal_gets_the_headings_one_by_one() {
    let site = Site::any();
    let line = "-i modify user ada set AdminLevel=Operator MaxJobs=3";
    let (screen, status) = Terminal::run(link(&site, line)).end();
    let headings = Vec::from_iter(screen.lines().filter(|it| it.starts_with(" Modified")));
    assert_eq!(
        (status, &headings[..]),
        (
            0,
            &[" Modified users...", " Modified user associations..."][..]
        )
    );
}

on_releases!(a_new_account_or_cluster_may_have_its_default_qos_before_the_list);
fn a_new_account_or_cluster_may_have_its_default_qos_before_the_list(release: &str) {
    let (site, twin) = (site!(private, release), site!(private, release));
    for (line, is_outside) in [
        (
            "-i add account bio cluster=alpha DefaultQOS=workgroup MaxJobs=2",
            true,
        ),
        // Later releases put it into the list.
        (
            "-i add cluster gamma,delta DefaultQOS=workgroup MaxJobs=2",
            release < "23.11",
        ),
    ] {
        site.ours(&format!("--dry-run {line}"))
            .exits(if is_outside { 2 } else { 0 });
        through(&site, line).exits(0);
        let told = site.entry()["findings"].to_string();
        assert_eq!(told.contains("not in its QOS list"), is_outside, "{told}");
        twin.raw(line);
        assert_eq!(site.own_values(), twin.own_values(), "{line}");
    }
    const OUTSIDE: &str = "-i add user dee account=chem cluster=alpha DefaultQOS=workgroup";
    match twin.try_raw(&words(OUTSIDE)) {
        plain if plain.status == 0 => drop(through(&site, OUTSIDE).exits(2)),
        plain => assert_eq!(through(&site, OUTSIDE).screen(), plain.screen()),
    }
}

on_releases!(an_account_moves_under_its_own_child_where_slurm_allows_that);
fn an_account_moves_under_its_own_child_where_slurm_allows_that(release: &str) {
    let site = site!(private, release);
    let start = site.own_values();
    const LINE: &str = "-i modify account science cluster=alpha set Parent=chem";
    site.ours(LINE).exits(2).says("in its own subtree");
    if release >= "25.05" {
        through(&site, LINE).exits(2).says("in its own subtree");
        return;
    }
    through(&site, LINE).exits(0).says("Modified");
    let stored = site.own_values();
    assert_eq!(delta(&start, &stored).len(), 2);
    site.ours("--yes undo").exits(0);
    assert_eq!(site.own_values(), start);
    site.raw(LINE);
    assert_eq!(site.own_values(), stored);
}

on_releases!(each_new_user_in_a_partition_gets_the_default_account);
fn each_new_user_in_a_partition_gets_the_default_account(release: &str) {
    let site = site!(private, release);
    let line = "add user dee,eve account=chem,physics DefaultAccount=physics partition=gpu";
    through(&site, &format!("-i {line} cluster=alpha")).exits(0);
    let defaults = site.raw("-nP show assoc onlydefaults user=dee,eve format=account");
    assert_eq!(defaults, "physics\nphysics\n");
}

#[test]
fn load_names_its_cluster_and_takes_a_piped_yes() {
    let site = Site::any();
    site.write(
        "site.cfg",
        "Cluster - 'alpha'\nParent - 'chem'\nUser - 'ada':MaxJobs=6\n",
    );
    let load = |answer: &[u8]| run(&mut link(&site, "load site.cfg"), answer).exits(0);
    load(b"n\n").says("Changes Discarded");
    site.holds(&[]);
    for text in ["Modified", "Nothing new added"] {
        let ran = load(b"y\n").says("For cluster alpha\n").says(text);
        assert_eq!(ran.stderr, "");
        site.holds(&["alpha/chem/ada MaxJobs = 6"]);
    }
}

#[test]
fn load_keeps_each_value_with_its_records() {
    let site = Site::any();
    site.write(
        "site.cfg",
        "Cluster - 'alpha'\nParent - 'chem'\nUser - 'dee':Fairshare=3\nUser - 'eve':Fairshare=8\n",
    );
    let text = through(&site, "-i load site.cfg").exits(0).stdout;
    let place = |what: &str| {
        text.rfind(what)
            .unwrap_or_else(|| panic!("no {what}: {text}"))
    };
    let order = [place("dee"), place("= 3\n"), place("eve"), place("= 8\n")];
    assert!(order.is_sorted(), "{text}");
}
