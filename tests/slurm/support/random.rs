//! Seeded choices, for generated sites.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub struct Random(TestRunner);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(TestRunner::new(Config {
            rng_seed: RngSeed::Fixed(seed),
            ..Config::default()
        }))
    }

    pub fn below(&mut self, end: u64) -> u64 {
        (0..end).new_tree(&mut self.0).unwrap().current()
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len() as u64) as usize]
    }
}

/// The switch of a long run.
pub fn number_in(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |it| it.parse().unwrap())
}
