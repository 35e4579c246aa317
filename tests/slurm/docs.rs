//! The docs show what the program does.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Site, run, tool};

/// The command of a page's first block, and its output.
fn first_story(page: &str) -> (&str, &str) {
    let story = page.split("```").nth(1).unwrap();
    let story = story.strip_prefix("console\n$ safe-sacctmgr ").unwrap();
    story.split_once('\n').unwrap()
}

on_releases!(the_page_on_enforcement_shows_real_output: slurm_24_11 "24.11");
fn the_page_on_enforcement_shows_real_output(release: &str) {
    let site = site!(shared, release);
    let (line, shown) = first_story(include_str!("../../docs/enforcement.md"));
    assert_eq!(
        site.shell(&format!("safe-sacctmgr {line} 2>&1"))
            .exits(0)
            .stdout,
        shown
    );
}

#[test]
fn the_page_on_writes_shows_real_output() {
    let (line, shown) = first_story(include_str!("../../docs/writes.md"));
    assert_eq!(
        Site::any().ours(line).exits(0).without_digest().stdout,
        shown
    );
}

#[test]
fn the_page_on_temporary_changes_shows_real_output_and_the_timers_end_it() {
    let site = Site::any();
    let (line, shown) = first_story(include_str!("../../docs/temporary.md"));
    let after =
        |text: &'static str, start: &str| text.split_once(start).unwrap().1.lines().next().unwrap();
    let commands = [
        after(
            include_str!("../../packaging/safe-sacctmgr-expire.service"),
            "ExecStart=",
        ),
        after(include_str!("../../packaging/expire.cron"), "* root "),
    ];
    for (command, id) in commands.into_iter().zip([1, 3]) {
        site.shell(&format!("SAFE_SACCTMGR_NOW=2030-01-01T00:00Z {command}"))
            .exits(0);
        let ran = run(
            site.command(line)
                .env("SAFE_SACCTMGR_NOW", "2030-01-01T00:00Z"),
            b"",
        );
        assert_eq!(
            ran.exits(0).stdout,
            shown.replace("undo 1", &format!("undo {id}"))
        );
        site.shell(&format!("SAFE_SACCTMGR_NOW=2030-01-16T00:00Z {command}"))
            .exits(0);
        site.holds(&[]);
    }
}

#[test]
fn the_page_on_automation_shows_a_real_refusal() {
    let page = include_str!("../../docs/automation.md");
    let story = page.split("```console\n$ sacctmgr ").nth(1).unwrap();
    let (line, shown) = story.split("```").next().unwrap().split_once('\n').unwrap();
    let ran = run(Site::any().command(line).arg0("sacctmgr"), b"").exits(2);
    assert_eq!([&ran.stdout, &ran.stderr], ["", shown]);
}

#[test]
fn the_page_on_a_site_in_git_runs_and_shows_a_real_export() {
    let site = Site::private(Site::newest());
    let page = include_str!("../../docs/site-in-git.md");
    let blocks = |kind: &'static str| {
        page.split(kind)
            .skip(1)
            .map(|it| it.split("```").next().unwrap())
    };
    let export = site.ours("export").stdout;
    for part in blocks("```text\n").flat_map(|text| text.split("...\n")) {
        assert!(export.contains(part), "{part}");
    }
    let start = format!(
        "set -e; PATH=$PATH:{}\n",
        tool("git").parent().unwrap().display()
    );
    site.write(
        ".gitconfig",
        "[user]\nname = admin\nemail = admin@example.org\n",
    );
    site.shell(&(start + &String::from_iter(blocks("```sh\n"))))
        .exits(0)
        .says("1 association and 1 user are deleted");
    let stored = site.delta();
    assert_eq!(
        [
            &stored["alpha/chem/ada MaxTRES gres/gpu"],
            &stored["alpha/chem/dee"]
        ],
        ["10", "exists"]
    );
}

#[test]
fn the_man_pages_pass_mandoc() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/man")).unwrap();
    let mut mandoc = Command::new(tool("mandoc"));
    mandoc
        .args(["-Tlint", "-Wwarning"])
        .args(pages.map(|it| it.unwrap().path()));
    assert_eq!(run(&mut mandoc, b"").exits(0).stdout, "");
}

#[test]
fn the_page_on_people_shows_real_output() {
    let page = include_str!("../../docs/people.md");
    let (line, shown) = first_story(&page[page.find("```console").unwrap()..]);
    assert_eq!(
        Site::any().ours(line).exits(0).without_digest().stdout,
        shown
    );
}
