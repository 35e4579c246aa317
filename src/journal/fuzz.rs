//! The fuzz target for the journal's formats and its index.

use std::time::Duration;

use jiff::Timestamp;

use super::Journal;
use crate::plan::UndoKind;
use crate::render;
use crate::testing::fuzz::{LOOK, Target};

pub const TARGET: Target = Target {
    name: "journals",
    samples: &[
        include_str!("../../tests/cases/journal-1.jsonl"),
        include_str!("../../tests/cases/journal-2.jsonl"),
        include_str!("../../tests/cases/journal-temporary.jsonl"),
    ],
    run,
};

fn run(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::new(folder.path().into(), Duration::ZERO);
    std::fs::write(journal.path().join("journal.jsonl"), bytes).unwrap();
    let contents = journal.read().unwrap();
    assert_eq!(contents.newest_first().count(), contents.count());
    for entry in contents.newest_first().map(Result::unwrap) {
        assert!(contents.find(entry.id).unwrap().len() == 1);
        entry.reversal();
        assert!(!render::entry(&entry, LOOK).contains(|c: char| c.is_control() && c != '\n'));
    }
    let temporaries = super::View {
        contents: &contents,
        owner: crate::model::Owner::Unverified,
        proof: Some(&|_, _, _| false),
    }
    .open()
    .unwrap();
    for open in temporaries.open() {
        assert!(
            temporaries
                .reversal(open.id(), UndoKind::Expiry, Timestamp::MAX)
                .is_some()
        );
    }
}
