//! Times whole runs of `tail` of growing size, which shows from what size a GPU repays its start-up.

use std::time::Instant;

use super::Bench;
use super::speedup::median;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::results::{BenchResult, WholeRun};
use crate::{RunOptions, Tail};

const FEWEST_SAMPLES: u64 = 100_000;
/// The largest run samples for up to this many times the duration of a timed batch.
const LONGEST: f64 = 20.0;
const MAX_REPEATS: usize = 3;

/// On the card with this number, or on the CPU. `steady_rate` is what that device samples at.
pub fn measure(bench: &Bench, given: &RunOptions, card: Option<usize>, steady_rate: f64) -> Result<Vec<WholeRun>> {
    let rate_of_one = |samples: u64| {
        // New options have a new engine, so the device is opened and its shaders are compiled each time.
        let options = RunOptions {
            backend: if card.is_some() { Backend::Gpu } else { Backend::Cpu },
            device: card.map(|number| number.to_string()),
            threads: given.threads,
            stop: given.stop.clone(),
            ..RunOptions::default()
        };
        let (started, report) = (Instant::now(), Tail { samples: Some(samples), ..Tail::default() }.run(&options)?);
        if report.interrupted() {
            Err(Error::Interrupted)
        } else {
            Ok(samples as f64 / started.elapsed().as_secs_f64())
        }
    };
    let at_size = |samples: u64| {
        let mut rates =
            (0..bench.repeats.min(MAX_REPEATS)).map(|_| rate_of_one(samples)).collect::<Result<Vec<_>>>()?;
        rates.sort_by(f64::total_cmp);
        Ok(WholeRun {
            samples,
            samples_per_second: median(&rates).0,
            samples_per_second_low: rates[0],
            samples_per_second_high: rates[rates.len() - 1],
        })
    };
    let most = (steady_rate * LONGEST * bench.duration.as_secs_f64()).max(10.0 * FEWEST_SAMPLES as f64);
    let sizes = std::iter::successors(Some(FEWEST_SAMPLES), |samples| samples.checked_mul(10));
    sizes.take_while(|&samples| samples as f64 <= most).map(at_size).collect()
}

/// The size from which a GPU's whole runs are the faster, if they become so. A run is taken to need
/// its start-up, and then to sample at its device's steady rate.
pub fn break_even(cpu: &BenchResult, gpu: &BenchResult) -> Option<f64> {
    let start_up = |row: &BenchResult| {
        let smallest = row.whole_runs.first()?;
        Some(smallest.samples as f64 * (smallest.samples_per_second.recip() - row.rates.samples_per_second.recip()))
    };
    let saved_each = cpu.rates.samples_per_second.recip() - gpu.rates.samples_per_second.recip();
    Some((start_up(gpu)? - start_up(cpu)?).max(0.0) / saved_each).filter(|_| saved_each > 0.0)
}
