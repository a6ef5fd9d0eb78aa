//! What the unit tests share.

use std::fmt::Debug;

use proptest::test_runner::{Config, RngSeed};

use crate::model::activation::Activation;
use crate::model::pair::Pair;

/// A row of a table in `tests/reference`.
#[derive(Debug)]
pub struct ReferenceRow(pub Vec<String>);

impl ReferenceRow {
    pub fn number(&self, column: usize) -> f64 {
        self.0[column].parse().unwrap()
    }

    pub fn activation(&self) -> Activation {
        Activation::built_in(&self.0[0])
    }

    pub fn pair(&self) -> Pair {
        Pair::from_covariance(self.number(1), self.number(2), self.number(3))
    }
}

pub fn reference(table: &str) -> Vec<ReferenceRow> {
    let text = std::fs::read_to_string(format!("{}/tests/reference/{table}.csv", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().skip(1).map(|line| ReferenceRow(line.split(',').map(String::from).collect())).collect()
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64, context: impl Debug) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual:e} is not within {tolerance:e} of {expected:e}: {context:?}"
    );
}

/// A fixed seed, so that a property test draws the same cases every time.
pub fn property_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}
