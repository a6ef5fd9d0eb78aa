//! What the unit tests share.

use std::fmt::Debug;
use std::io::Write;

use proptest::test_runner::{Config, RngSeed};

use crate::backend::adapters;
use crate::backend::gpu::Gpu;
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::run::engine::open_checked;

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

/// Whether a GPU test can run. If not it says so, or fails where `WIDETAIL_NO_SKIP` is set.
pub fn has_gpu() -> bool {
    let found = !adapters::all().is_empty();
    if !found {
        assert!(std::env::var_os("WIDETAIL_NO_SKIP").is_none(), "WIDETAIL_NO_SKIP is set, and there is no GPU adapter");
        // Straight to the stream, because the harness hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "skipped a GPU test: there is no adapter");
    }
    found
}

pub fn gpu() -> Option<Gpu> {
    has_gpu().then(|| open_checked(&adapters::choose(None).unwrap()).unwrap())
}
