//! Tries each fuzz target on mutated samples, so that every run of the tests looks for a panic or a hang.

use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::fuzz::{Target, targets};

const PIECES: &str = "= += -= , : ; | ' \" \\ # [ ] ( ) { } - . / $ \n \r \t \0 \x1b é 𝄞 – \u{feff} \u{a0} -1 0 1.5T 16? e99 \
    18446744073709551615 4294967296 99999999999999999999999999999999999999999 [1-9] set where gres/gpu: mem MaxTRES=";

fn mutated(samples: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let pieces = Vec::from_iter(PIECES.split(' ').chain([" "; 3]));
    let edit = (
        0..8,
        any::<[Index; 2]>(),
        0..24usize,
        select(pieces),
        select(samples),
        any::<u8>(),
    );
    (select(samples), vec(edit, 0..7)).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (kind, [at, from], length, piece, other, byte) in edits {
            let at = at.index(bytes.len() + 1);
            let (cut, new) = match kind {
                0..=2 => (0, piece.as_bytes().to_vec()),
                3 => (length % 5, piece.as_bytes().to_vec()),
                4 => (length, Vec::new()),
                5 => (1, vec![byte]),
                _ => (
                    0,
                    other
                        .bytes()
                        .skip(from.index(other.len()))
                        .take(length * 2)
                        .collect(),
                ),
            };
            bytes.splice(at..(at + cut).min(bytes.len()), new);
        }
        bytes
    })
}

fn try_target(target: &Target) {
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&mutated(target.samples), |bytes| {
        let started = Instant::now();
        (target.run)(&bytes);
        prop_assert!(started.elapsed() < Duration::from_secs(20), "too slow");
        Ok(())
    });
    if let Err(proptest::test_runner::TestError::Fail(why, bytes)) = result {
        panic!("{}: {why}: {}", target.name, bytes.escape_ascii());
    }
}

#[test]
fn no_parser_panics_or_hangs() {
    std::thread::scope(|scope| {
        for target in targets() {
            scope.spawn(|| try_target(target));
        }
    });
}
