use super::file::parse;
use crate::render;
use crate::testing::fuzz::{LOOK, run};

#[test]
fn journals() {
    run(
        &[
            include_str!("../../tests/cases/journal-1.jsonl"),
            include_str!("../../tests/cases/journal-2.jsonl"),
        ],
        |bytes| {
            for entry in parse(bytes).unwrap().entries {
                entry.reversal();
                assert!(
                    !render::entry(&entry, LOOK).contains(|c: char| c.is_control() && c != '\n')
                );
            }
        },
    );
}
