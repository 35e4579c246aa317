//! Calls in the shapes that portals and config managers use, through a link named sacctmgr.

use std::os::unix::fs::symlink;

use crate::cases::{Case, table};
use crate::support::{OURS, Run, Site, State, delta, run, words};

/// They cannot be sent as typed, or are refused.
const IN_OTHER_WORDS: [&str; 6] = ["c19", "c24", "c30", "c31", "c36", "c37"];

fn call(site: &Site, case: &Case, through_link: bool) -> (Run, State) {
    let setup = case.get("setup").into_iter();
    setup.for_each(|line| drop(site.raw(line)));
    let files = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/files");
    let _ = symlink(files, site.home("files"));
    let _ = symlink(OURS, site.home("bin/sacctmgr"));
    let program = match through_link {
        true => site.home("bin/sacctmgr"),
        false => site.path("direct/sacctmgr"),
    };
    let start = site.own_values();
    let input = format!("{}\n", case.get("stdin").unwrap_or(&"n"));
    let ran = run(
        site.program(program).args(words(case["args"])),
        input.as_bytes(),
    );
    (ran, delta(&start, &site.own_values()))
}

/// Whether it has the status, the text and the quiet that the client needs.
fn needs_met(case: &Case, ran: &Run) -> [bool; 3] {
    let mut texts = case
        .get("stdout_has")
        .into_iter()
        .flat_map(|it| it.split(" + "));
    [
        case["status"]
            .parse()
            .map_or(ran.status != 0, |it: i32| ran.status == it),
        texts.all(|text| ran.stdout.contains(text)),
        !case.contains_key("stderr") || ran.stderr.is_empty(),
    ]
}

on_releases!(each_gets_the_answer_that_it_needs);
fn each_gets_the_answer_that_it_needs(release: &str) {
    let mut site = site!(shared, release);
    let cases = table(include_str!("../cases/clients.tsv"));
    let mut wrong = Vec::new();
    for case in &cases {
        let (plain, stored_by_plain) = call(&site, case, false);
        site = site.renewed();
        let (ours, stored) = call(&site, case, true);
        site = site.renewed();
        let (by_plain, by_us) = (needs_met(case, &plain), needs_met(case, &ours));
        // An older sacctmgr may not meet them itself.
        let is_taken = release == "26.05" || by_plain[0];
        let meets_needs = (0..3).all(|at| by_us[at] || release != "26.05" && !by_plain[at]);
        let has_its_words = IN_OTHER_WORDS.contains(&case["id"]) || ours.screen() == plain.screen();
        if is_taken && !(meets_needs && has_its_words && stored == stored_by_plain) {
            wrong.push(format!(
                "{} {}\n{}{stored:?}\nplain: {}{stored_by_plain:?}",
                case["id"],
                case["args"],
                ours.screen(),
                plain.screen()
            ));
        }
    }
    assert!(
        cases.len() > 30 && wrong.is_empty(),
        "{}",
        wrong.join("\n\n")
    );
}
