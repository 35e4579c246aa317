//! What was written for the first release, and by it, keeps working.

use serde_json::Value;

use crate::support::{JOURNAL, Site};

const SCRIPT: &str = include_str!("../cases/first-release.sh");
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
            let has = |old| new.iter().any(|new| keeps(old, new, ""));
            old.iter().all(has) && (old.len() == new.len() || name == "findings")
        }
        _ => old == new,
    }
}

#[test]
fn its_script_gets_the_same_answers_and_its_journal_undoes() {
    let site = Site::private(Site::newest());
    let answers = site.shell(SCRIPT).exits(0).stdout;
    let recorded = include_str!("../cases/first-release.answers");
    assert_eq!(answers.lines().count(), recorded.lines().count());
    for (old, new) in recorded.lines().zip(answers.lines()) {
        let [old, new] = [old, new].map(|it| serde_json::from_str::<Value>(it).unwrap());
        assert!(keeps(&old, &new, ""), "was {old}\n is {new}");
    }

    let here = site.entry()["site"].to_string();
    let journal = include_str!("../cases/first-release.jsonl");
    site.write(JOURNAL, journal.replace(r#""head:6819""#, &here));
    site.ours("history")
        .exits(0)
        .says("reason: autumn")
        .lacks("cannot be read");
    for id in [3, 2, 1] {
        site.ours(&format!("-y undo {id}")).exits(0);
    }
    site.raw("delete user dee");
    site.holds(&[]);
}
