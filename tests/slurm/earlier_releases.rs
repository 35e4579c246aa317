//! What was written for an earlier release, and by it, keeps working.

use serde_json::Value;

use crate::support::{JOURNAL, Site};

/// Words for people, and what differs from run to run.
const FREE: [&str; 7] = ["message", "help", "fix", "set_by", "time", "site", "uid"];

/// Later releases may add fields and findings.
fn keeps(old: &Value, new: &Value, name: &str) -> bool {
    match (old, new) {
        _ if FREE.contains(&name) => {
            old.is_null() || std::mem::discriminant(old) == std::mem::discriminant(new)
        }
        (Value::Object(old), Value::Object(new)) => {
            (old.iter()).all(|(name, old)| new.get(name).is_some_and(|new| keeps(old, new, name)))
        }
        (Value::Array(old), Value::Array(new)) => {
            // The second release only warned of a stale slurmctld, which is now repaired.
            let has = |old: &Value| {
                old["code"] == "controller-differs" || new.iter().any(|new| keeps(old, new, ""))
            };
            old.iter().all(has) && (old.len() == new.len() || name == "findings")
        }
        _ => old == new,
    }
}

fn case(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Runs the release's script, and then puts the journal that the release wrote in the place of ours.
fn after_the_script_of(release: &str) -> Site {
    let site = Site::private(Site::newest());
    let answers = site.shell(&case(&format!("{release}.sh"))).exits(0).stdout;
    let recorded = case(&format!("{release}.answers"));
    assert_eq!(answers.lines().count(), recorded.lines().count());
    for (old, new) in recorded.lines().zip(answers.lines()) {
        let [old, new] = [old, new].map(|it| serde_json::from_str::<Value>(it).unwrap());
        assert!(keeps(&old, &new, ""), "was {old}\n is {new}");
    }

    let here = site.entry()["site"].to_string();
    site.write(
        JOURNAL,
        case(&format!("{release}.jsonl")).replace(r#""head:6819""#, &here),
    );
    site.ours("history")
        .exits(0)
        .says("reason: autumn")
        .lacks("cannot be read");
    site
}

#[test]
fn a_script_of_the_first_gets_the_same_answers_and_its_journal_undoes() {
    let site = after_the_script_of("first-release");
    for id in [3, 2, 1] {
        site.ours(&format!("-y undo {id}")).exits(0);
    }
    site.raw("delete user dee");
    site.holds(&[]);
}

#[test]
fn a_script_of_the_second_gets_the_same_answers_and_its_export_and_journal_work() {
    let site = after_the_script_of("second-release");
    site.write("old.cfg", case("second-release.cfg"));
    site.ours("apply old.cfg --exact --prune --dry-run --exit-code")
        .exits(0);
    site.expire(31).exits(0).says("Entry 12 was due");
    for id in [7, 6, 5, 4, 3, 2, 1] {
        site.ours(&format!("-y undo {id}")).exits(0);
    }
    site.holds(&[]);
}
