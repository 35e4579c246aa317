//! The index beside the journal never changes an answer.

use std::fs;

use crate::support::{JOURNAL, Site, run};

const INDEX: &str = ".local/state/safe-sacctmgr/index.json";

/// As the first release wrote it.
fn entry(id: usize, site: &str) -> String {
    let head = format!(r#"{{"format_version":1,"id":{id},"time":"2026-01-01T00:00:00Z""#);
    let record = r#"{"cluster":"alpha","account":"chem","user":"ada"}"#;
    let change = format!(
        r#"{{"record":{record},"field":"MaxJobs","tres":null,"before":{id},"after":null}}"#
    );
    // Some are longer than a block.
    let reason = "x".repeat(if id.is_multiple_of(97) {
        100_000
    } else {
        id % 300
    });
    format!(
        r#"{head},"type":"intent","user":"a","uid":1,"sudo_user":null,"site":{site},"command":["n{id}"],"reason":"{reason}","undoes":null,"changes":[{change}],"created":[],"deleted":[],"unchecked":[]}}
{head},"type":"outcome","outcome":"stored","differences":[],"unsent":[]}}
"#
    )
}

fn expire_later(site: &Site) -> String {
    let mut command = site.command("-y expire");
    run(
        command.env("SAFE_SACCTMGR_NOW", "2999-01-01T00:00:00Z"),
        b"",
    )
    .exits(0)
    .stdout
}

#[test]
fn entries_of_an_earlier_release_are_picked_up_and_found() {
    let site = Site::any();
    site.ours("-y --allow never-expires --until 1d modify user cy set GrpJobs=1")
        .exits(0);
    let name = site.entry()["site"].to_string();
    assert!(site.home(INDEX).exists());
    site.write(
        JOURNAL,
        site.read(JOURNAL) + &String::from_iter((2..=1000).map(|id| entry(id, &name))),
    );
    let page = site
        .ours("history")
        .exits(0)
        .says("950 earlier entries")
        .stdout;
    assert!(page.contains("n951\n") && page.contains("n1000\n") && !page.contains("n950\n"));
    for id in (2..=1000).step_by(19).chain([96, 97, 98, 1000]) {
        site.ours(&format!("history {id}"))
            .exits(0)
            .says(&format!("n{id}\n"))
            .says("  stored");
    }
    site.ours("history 1001").exits(2);
    site.ours("-y undo 500").exits(0).says("undo 1001");

    // That release undoes the temporary entry.
    let undo = entry(1002, &name).replace(r#""undoes":null"#, r#""undoes":1"#);
    site.write(JOURNAL, site.read(JOURNAL) + &undo);
    assert_eq!(expire_later(&site), "");
}

#[test]
fn an_index_that_does_not_match_is_rebuilt() {
    let site = Site::any();
    site.ours("-y --allow never-expires --until 1d modify user ada set MaxJobs=1")
        .exits(0);
    let backup = site.read(JOURNAL);
    let name = site.entry()["site"].to_string();
    assert!(expire_later(&site).contains("Stored"));
    site.ours("history").exits(0);
    let index = site.read(INDEX);
    let longer = backup.clone() + &String::from_iter((2..9).map(|id| entry(id, &name)));
    for (journal, index) in [
        (&backup, &*index),
        (&longer, &index),
        (&backup, ""),
        (&backup, "{\"length\":"),
        (&backup, "[1]"),
    ] {
        site.raw("modify user ada set MaxJobs=1");
        site.write(JOURNAL, journal);
        site.write(INDEX, index);
        assert!(expire_later(&site).contains("Stored"));
        site.holds(&[]);
    }

    site.ours("-y --allow never-expires --until 1d modify user ada set MaxJobs=1")
        .exits(0);
    site.ours("history").exits(0);
    fs::rename(site.home(JOURNAL), site.home("rotated")).unwrap();
    site.ours("history").exits(0).says("The journal is empty");
    site.ours("-y modify user ada set GrpJobs=2")
        .exits(0)
        .says("undo 1");
    assert_eq!(expire_later(&site), "");

    // Joined again, the later of two entries with one id counts.
    site.write(JOURNAL, site.read("rotated") + &site.read(JOURNAL));
    site.ours("history 1").exits(0).says("GrpJobs=2");
    site.ours("history 3").exits(0).says("until");
}

#[test]
fn an_index_that_cannot_be_kept_costs_only_time() {
    let site = Site::any();
    fs::create_dir_all(site.home(INDEX)).unwrap();
    site.ours("-y --allow never-expires --until 1d modify user ada set MaxJobs=1")
        .exits(0);
    assert!(expire_later(&site).contains("Stored"));
    assert_eq!(expire_later(&site), "");
    site.holds(&[]);
}
