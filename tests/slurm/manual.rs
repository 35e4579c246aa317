//! The transcripts of the manual, and the examples of the help and of `explain`, on a real Slurm.
//!
//! With INSTA_UPDATE=always, a transcript that differs is written into its page.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Cluster, Site, Terminal, offline, run};

const QUESTION: &str = "Apply? [y/N] ";

/// Only the caller can submit jobs, and the manual calls them by this name.
const CALLER: &str = "dana";

fn path(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(page)
}

/// A `…` stands for any text, and it does not count where a line is folded.
fn fits(shown: &str, screen: &str) -> bool {
    let [shown, screen] = [shown, screen].map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    let mut parts = shown.split('…');
    let (first, last) = (parts.next().unwrap(), parts.next_back());
    let rest = parts.try_fold(screen.strip_prefix(first), |rest, part| {
        Some(Some(rest?.split_once(part)?.1))
    });
    (rest.flatten()).is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}

fn screen(site: &Site, line: &str, is_asked: bool) -> String {
    let mut command = site.program("bash");
    command
        .args(["-c", &format!(". ./.env; {line}")])
        .env("COLUMNS", "110");
    let mut terminal = Terminal::run(command);
    let mut screen = String::new();
    if is_asked {
        screen = terminal.answer(QUESTION, "y\n");
        // The question is wiped, and printed again with its answer.
        terminal.until("Apply?");
        screen += "Apply?";
    }
    (screen + &terminal.end().0).replace('\r', "")
}

/// Runs the page from its top, with the hidden steps in its comments. Gives the number of transcripts.
fn replay(site: &Site, page: &str, caller: &str) -> usize {
    site.write(".env", "export SAFE_SACCTMGR_NOW=2030-01-01T09:00Z");
    let text = fs::read_to_string(path(page)).unwrap();
    let (mut updated, mut differences) = (String::new(), String::new());
    for (at, part) in text.split("```").enumerate() {
        updated += if at == 0 { "" } else { "```" };
        let Some(transcript) = part.strip_prefix("console") else {
            updated += part;
            for step in part.split("<!-- test: ").skip(1) {
                let step = step.split(" -->").next().unwrap().replace(CALLER, caller);
                let step = format!(". ./.env; {step}");
                run(
                    site.program("timeout").args(["90", "bash", "-c", &step]),
                    b"",
                )
                .exits(0);
            }
            continue;
        };
        updated += "console";
        for step in transcript.trim_end().split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let screen = screen(
                site,
                &line.replace(CALLER, caller),
                shown.contains(QUESTION),
            );
            let is_right = fits(&shown.replace(CALLER, caller), &screen);
            let output = if is_right { shown } else { &screen };
            updated += format!("\n$ {line}\n{output}").trim_end();
            if !is_right {
                differences += &format!("$ {line}\n{screen}\n");
            }
        }
        updated += "\n";
    }
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(path(page), updated).unwrap();
    }
    assert!(
        differences.is_empty(),
        "{page} does not show this:\n{differences}"
    );
    text.matches("```console").count()
}

#[test]
fn a_transcript_fits_only_its_own_screen() {
    assert!(fits("a\n b", "a b\n") && fits("a…c…e", "abcde") && fits("a…", "a"));
    assert!(
        !fits("a", "a b") && !fits("b…", "a b") && !fits("a…c…e", "abde") && !fits("a…ab", "ab")
    );
}

#[test]
fn the_readme_shows_real_output() {
    assert_eq!(replay(&Site::any(), "README.md", CALLER), 1);
}

on_releases!(the_manual_shows_real_output: slurm_26_05 "26.05");
fn the_manual_shows_real_output(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    assert!(replay(&cluster, "docs/manual.md", &cluster.me) >= 25);
}

on_releases!(the_page_on_review_shows_real_output: slurm_26_05 "26.05");
fn the_page_on_review_shows_real_output(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    assert_eq!(replay(&cluster, "docs/review.md", &cluster.me), 2);
}

#[test]
fn the_examples_of_each_help_page_run() {
    let site = Site::private(Site::newest());
    let help = |command: &str| {
        run(&mut offline(&format!("{command} --help")), b"")
            .exits(0)
            .stdout
    };
    assert_eq!(run(&mut offline("help undo"), b"").stdout, help("undo"));
    let top = help("");
    let list = top
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    let commands = Vec::from_iter(list.lines().filter_map(|it| it.split_whitespace().next()));
    assert!(commands.len() >= 19, "{top}");
    site.ours("-y expire").exits(0);
    for page in [top.clone()]
        .into_iter()
        .chain(commands.into_iter().map(help))
    {
        for example in page.split("Examples:\n").nth(1).unwrap().lines() {
            let confirmed = r#"safe-sacctmgr() { command safe-sacctmgr --yes "$@"; }"#;
            site.shell(&format!("{confirmed}; {example}")).exits(0);
        }
    }
}

#[test]
fn the_example_of_each_finding_draws_it() {
    let all = run(&mut offline("explain --output json"), b"")
        .exits(0)
        .json();
    let (mut tried, mut failures) = (0, String::new());
    for entry in all["entries"].as_array().unwrap() {
        let (code, text) = (
            entry["code"].as_str().unwrap(),
            entry["text"].as_str().unwrap(),
        );
        let example = Vec::from_iter(text.lines().filter(|it| it.starts_with("  "))).join("\n");
        if !example.is_empty() {
            tried += 1;
            let screen = Site::any().shell(&format!("exec 2>&1\n{example}")).stdout;
            if !screen.contains(&format!("[{code}]: ")) {
                failures += &format!("no {code} from\n{example}\n{screen}\n");
            }
        }
    }
    assert!(
        tried >= 40 && failures.is_empty(),
        "{tried} tried\n{failures}"
    );
}

#[test]
fn a_finding_points_to_explain_which_needs_no_slurm() {
    let ours = |line: &str| run(&mut offline(line), b"");
    let refused = ours("check modify user ada set MaxTRES=gres/gpu=a100:2")
        .exits(2)
        .stderr;
    let line = refused
        .split("To learn more: safe-sacctmgr ")
        .nth(1)
        .unwrap();
    let entry = ours(line.lines().next().unwrap())
        .exits(0)
        .says("takes away every GPU")
        .stdout;
    assert_eq!(ours("explain error[GPU-type-order]:").stdout, entry);
    ours("explain gpu-typ-order")
        .exits(2)
        .says("did you mean gpu-type-order?");
    ours("explain").exits(0).says("danger[tiny-memory]: ");
}
