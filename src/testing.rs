//! What the unit tests share.

use std::fmt::Debug;
use std::io::Write;
use std::sync::atomic::AtomicBool;

use proptest::test_runner::{Config, RngSeed};

use crate::backend::cpu::Cpu;
use crate::backend::gpu::{Gpu, Readings, Recorder, Usage};
use crate::backend::{Device, adapters};
use crate::diagnostics::direct;
use crate::error::Result;
use crate::model::{Activation, Pair};
use crate::report::Report;
use crate::report::results::Listed;
use crate::rng::counter::Purpose;
use crate::rng::host;
pub use crate::rng::plain::stream_normals;
use crate::run::card::open_checked;
use crate::run::{Experiment, Loaded};
use crate::stats::moments::Moments;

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

/// What `work` gives on a device, and what that costs a GPU.
fn metered<T: Default>(gpu: Option<&Gpu>, work: impl Fn(Device<'_>) -> Result<T>) -> (T, Option<Usage>) {
    let (cpu, stop, mut value) = (Cpu::new(Some(2)).unwrap(), AtomicBool::new(false), T::default());
    let mut sample = || work(Device { cpu: &cpu, gpu, stop: &stop }).map(|found| value = found);
    let usage = match gpu {
        Some(gpu) => Some(gpu.metered(&cpu, sample).unwrap()),
        None => sample().map(|()| None).unwrap(),
    };
    (value, usage)
}

/// An experiment's results for some trials.
pub fn sampled<E: Experiment, T: Clone + Listed>(
    resolved: &(E, E::View, Loaded),
    gpu: Option<&Gpu>,
    trials: u64,
) -> (Vec<T>, Option<Usage>) {
    metered(gpu, |device| direct::results(resolved, device, trials))
}

/// The same trials' raw sums, which hold even the moments that results withhold.
pub fn tallied<E: Experiment>(
    resolved: &(E, E::View, Loaded),
    gpu: Option<&Gpu>,
    trials: u64,
) -> (E::Tally, Option<Usage>) {
    metered(gpu, |device| Ok(direct::tally(resolved, device, trials)?.1))
}

pub fn gpu() -> Option<Gpu> {
    has_gpu().then(|| open_checked(&adapters::choose(None, &adapters::Allowance::Everything).unwrap()[0].0).unwrap())
}

/// A field of a report's first result, whichever command made it.
pub fn first_number(report: &Report, field: &str) -> Option<f64> {
    report.findings.results.json().next()?[field].as_f64()
}

/// Bounded enough to have honest errors: each entry, its product with the first, and its two points' distance.
pub fn summaries(kernels: impl IntoIterator<Item = impl AsRef<[f64]>>, size: usize) -> Vec<Moments> {
    let mut moments = vec![Moments::default(); 3 * size * size];
    for kernel in kernels {
        let kernel = kernel.as_ref();
        for (at, moments) in moments.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let distance = kernel[at / size * (size + 1)] + kernel[at % size * (size + 1)] - 2.0 * kernel[at];
            let values = [kernel[at].asinh(), kernel[at].asinh() * kernel[0].asinh(), distance.asinh()];
            moments.iter_mut().zip(values).for_each(|(moments, value)| moments.add(value));
        }
    }
    moments
}
