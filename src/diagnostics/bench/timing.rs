//! Times one workload on one device.

use std::time::{Duration, Instant};

use super::speedup::median;
use crate::backend::Device;
use crate::backend::batch::{Batch, next_size};
use crate::backend::gpu::{Gpu, Usage};
use crate::error::Result;
use crate::report::known;
use crate::results::Rates;

/// How long a timed run takes unless the user says otherwise.
pub const USUAL_DURATION: Duration = Duration::from_millis(150);
/// A workload whose smallest batch is this many times too long is timed only once.
const TOO_SLOW_TO_REPEAT: u32 = 16;
/// The host's share is found from a batch this many times as long as a timed one.
const HOST_STRETCH: u32 = 4;

#[derive(Clone, Copy)]
pub struct Timer<'a> {
    pub repeats: usize,
    pub duration: Duration,
    /// Whether a GPU's settings are being compared, so that the host's share need not be exact.
    pub is_sweep: bool,
    pub device: Device<'a>,
    /// The samples that it takes for the host's share of each to stand out from the clock's noise.
    pub resolving: u64,
}

impl Timer<'_> {
    pub fn rates(&self, block_len: u64, normals_each: f64, run: impl Fn(&Batch) -> Result<()>) -> Result<Rates> {
        let Self { duration, repeats, device, .. } = *self;
        let run =
            |blocks: u64| device.check_stop().and_then(|()| run(&Batch::covering(0..blocks * block_len, block_len)));
        let time = |blocks: u64| {
            let started = Instant::now();
            run(blocks).map(|()| started.elapsed())
        };
        let round = if device.gpu.is_some() { 1 } else { device.cpu.threads() as u64 };
        // Some drivers finish compiling only at the first dispatch.
        let cold = device.gpu.map(|gpu| Ok((gpu, gpu.compile_time(), time(round)?))).transpose()?;
        let (mut blocks, mut took) = (round, time(round)?);
        let compile = cold
            .map(|(gpu, before, first)| (gpu.compile_time() - before).max(first.saturating_sub(took)).as_secs_f64());
        for _ in 0..10 {
            let next = next_size(blocks, took, duration).next_multiple_of(round);
            if next == blocks || (took > duration * 3 / 4 && took < 2 * duration) {
                break;
            }
            (blocks, took) = (next, time(next)?);
        }
        let times = match took > (TOO_SLOW_TO_REPEAT * duration).max(Duration::from_secs(1)) {
            true => vec![took],
            false => (0..repeats).map(|_| time(blocks)).collect::<Result<_>>()?,
        };
        let units = (blocks * block_len) as f64;
        let mut rates: Vec<f64> = times.iter().map(|took| units / took.as_secs_f64()).collect();
        rates.sort_by(f64::total_cmp);
        let (median, samples_per_second_se) = median(&rates);
        let on_device = device.gpu.map(|gpu| gpu.timed(|| run(blocks))).transpose()?.flatten();
        let mut found = Rates {
            samples_per_second: median,
            samples_per_second_se,
            samples_per_second_low: rates[0],
            samples_per_second_high: rates[rates.len() - 1],
            spread_percent: (rates.len() > 1)
                .then(|| (500.0 * (rates[rates.len() - 1] - rates[0]) / median).round() / 10.0),
            repeats: rates.len(),
            normals_per_second: median * normals_each,
            device_samples_per_second: known(on_device.map(|seconds| units / seconds)),
            compile_seconds: compile,
            ..Rates::default()
        };
        if let Some(gpu) = device.gpu {
            let haste = duration.div_duration_f64(USUAL_DURATION).min(1.0);
            let further = (haste * self.resolving as f64 / block_len as f64).ceil().max(1.0) as u64;
            let long = next_size(blocks, took, HOST_STRETCH * duration).max(1 + further);
            self.add_host_costs(&mut found, gpu, if self.is_sweep { blocks } else { long }, block_len, &run)?;
        }
        Ok(found)
    }

    /// What a GPU's work costs the host. Its time for each further sample is the difference between
    /// a long batch and one of a single block, each at its best of a few.
    fn add_host_costs(
        &self,
        rates: &mut Rates,
        gpu: &Gpu,
        long: u64,
        block_len: u64,
        run: &dyn Fn(u64) -> Result<()>,
    ) -> Result<()> {
        // The fewer the further samples, the more the clock's noise matters.
        let tries = self.repeats.min(if self.resolving > 1 && long <= 2 * self.resolving { 5 } else { 2 });
        let best = |blocks: u64| {
            let metered = || gpu.metered(self.device.cpu, || run(blocks));
            let seconds = |usage: &Usage| usage.host_seconds.unwrap_or(0.0);
            (1..tries).try_fold(metered()?, |best, _| {
                Ok(std::cmp::min_by(best, metered()?, |a, b| seconds(a).total_cmp(&seconds(b))))
            })
        };
        let (long_usage, short_usage): (Usage, Usage) = (best(long)?, best(1)?);
        let further = long_usage.host_seconds.zip(short_usage.host_seconds).filter(|_| long > 1);
        rates.bytes_read_per_sample = Some(long_usage.bytes_read as f64 / (long * block_len) as f64);
        rates.host_seconds_per_sample =
            further.map(|(all, one)| (all - one).max(0.0) / ((long - 1) * block_len) as f64);
        rates.waits_per_batch = Some(long_usage.waits);
        // One layer's tail has no groups of trials, and records a whole batch at once.
        let (groups, trials) =
            if long_usage.groups > 0 { (long_usage.groups, long_usage.trials) } else { (1, long * block_len) };
        rates.dispatches_per_group = Some(long_usage.dispatches as f64 / groups as f64);
        rates.trials_per_group = Some(trials as f64 / groups as f64);
        Ok(())
    }
}
