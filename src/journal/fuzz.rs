use super::{Reversal, parse};
use crate::fuzz::{LOOK, run};
use crate::render;

#[test]
fn journals() {
    run(
        &[include_str!("../../tests/cases/journal-1.jsonl")],
        |bytes| {
            for entry in parse(bytes).unwrap().entries {
                Reversal::of(&entry);
                assert!(
                    !render::entry(&entry, LOOK).contains(|c: char| c.is_control() && c != '\n')
                );
            }
        },
    );
}
