//! What the unit tests share.

use std::fmt::Debug;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, Readings, Recorder, Usage};
use crate::backend::{Device, adapters};
use crate::data::table::Table;
use crate::diagnostics::checks;
use crate::error::Result;
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::rng::counter::{Purpose, key};
use crate::rng::host;
use crate::rng::philox::philox;
use crate::run::Experiment;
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

/// The stream as `docs/methods.md` defines it, in plain f64.
pub fn stream_normals(seed: u64, counter: [u32; 4]) -> [f64; 4] {
    let words = philox(counter, key(seed));
    let extra = || philox([counter[0], counter[1], counter[2] | 1 << 31, counter[3]], key(seed));
    std::array::from_fn(|at| {
        let (radial, angular) = (words[at & 2], words[at | 1]);
        let fine = if radial < 65_536 {
            f64::from(radial) + f64::from(extra()[at & 2]) / 2f64.powi(32)
        } else {
            f64::from(radial | 1)
        };
        let angle =
            std::f64::consts::PI * (f64::from((angular << 1) as i32) / 2f64.powi(32) + f64::from(angular >> 31));
        (-2.0 * (fine / 2f64.powi(32)).ln()).sqrt() * if at % 2 == 0 { angle.cos() } else { angle.sin() }
    })
}

/// Records some work and waits for it.
pub fn on_gpu<T>(gpu: &Gpu, work: impl FnMut(&mut Recorder<'_>) -> Result<T>) -> (T, Readings) {
    static NEVER: AtomicBool = AtomicBool::new(false);
    let (value, submitted) = gpu.record(&NEVER, work).unwrap();
    (value, submitted.wait().unwrap())
}

/// A fixed number from −½ to ½ for each place in a stack of matrices.
pub fn scattered(nth: usize, row: usize, column: usize) -> f32 {
    host::uniform(nth as u64, Purpose::Weights, row as u64, column) as f32 - 0.5
}

/// An experiment's results for some trials, and what they cost a GPU.
pub fn sampled<E: Experiment>(
    settings: &E,
    view: &E::View,
    tables: &[Arc<Table>],
    gpu: Option<&Gpu>,
    trials: u64,
) -> (Vec<Value>, Option<Usage>) {
    let (cpu, stop, mut results) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false), Vec::new());
    let mut sample = || {
        checks::results(settings, view, tables, Device { cpu: &cpu, gpu, stop: &stop }, trials)
            .map(|found| results = found)
    };
    let usage = match gpu {
        Some(gpu) => Some(gpu.metered(&cpu, sample).unwrap()),
        None => sample().map(|()| None).unwrap(),
    };
    (results, usage)
}

pub fn gpu() -> Option<Gpu> {
    has_gpu().then(|| open_checked(&adapters::choose(None).unwrap()).unwrap())
}
