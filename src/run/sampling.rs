//! The one loop that samples: batches sized by the clock, and recovery from GPU faults.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::coverage::Coverage;
use super::devices::Devices;
use super::options::RunOptions;
use super::sizer::Sizer;
use super::{Pace, race};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::{Backend, Device, DeviceInfo, Pending};
use crate::error::{Error, Result};

/// A GPU is given up on after this many faults in a row.
const MOST_FAULTS: u32 = 3;

/// What is to be drawn, and where finished batches go.
pub trait Ledger {
    type Tally;
    /// Whether it is worth a pause to see if the CPU would be faster than the GPU.
    const RACES: bool;

    fn pace(&self) -> Pace;
    /// One past the last unit wanted.
    fn end(&self) -> u64;
    fn coverage(&self) -> &Coverage;
    fn time_left(&self) -> Duration;
    fn record(&mut self, drawn: Drawn<Self::Tally>) -> Result<()>;
    /// Makes what is finished safe from a crash.
    fn save(&mut self) -> Result<()>;
}

/// A finished batch.
pub struct Drawn<T> {
    pub batch: Batch,
    pub device: DeviceInfo,
    pub tally: T,
    pub took: Duration,
}

/// Samples until the ledger is full, its time is spent or the run is told to stop.
pub fn sample<L: Ledger>(
    ledger: &mut L,
    job: &impl BatchJob<Tally = L::Tally>,
    devices: &mut Devices<'_>,
) -> Result<()> {
    let (options, sizer) = (devices.options, Sizer::new(devices.device(), ledger.pace()));
    let mut sampler =
        Sampler { ledger, job, options, started: Instant::now(), sizer, latest: 0, faults: 0, raced: !L::RACES };
    loop {
        let fault = match sampler.sample_on(devices.device()) {
            Err(Error::Interrupted) => return Ok(()),
            Err(fault @ Error::Device(_)) if devices.gpu().is_some() => fault,
            outcome => return outcome,
        };
        // Nothing of an unfinished batch was kept, so trying it again doubles nothing.
        sampler.faults += 1;
        devices.faults += 1;
        sampler.sizer.back_off(sampler.latest);
        // Recovery calls into a driver that has just failed, and may not return.
        sampler.ledger.save()?;
        if sampler.faults < MOST_FAULTS && devices.reopen().is_ok() {
            options.note(&format!("{fault}; trying a smaller batch"));
        } else if options.backend == Backend::Auto {
            devices.fall_back(&fault);
            sampler.sizer = Sizer::new(devices.device(), sampler.ledger.pace());
        } else {
            return Err(fault);
        }
    }
}

struct InFlight<'a, T> {
    batch: Batch,
    started: Instant,
    tally: Pending<'a, T>,
}

struct Sampler<'a, L, J> {
    ledger: &'a mut L,
    job: &'a J,
    options: &'a RunOptions,
    started: Instant,
    sizer: Sizer,
    /// The blocks of the last batch that was started. However short the time, there is one.
    latest: u64,
    /// In a row.
    faults: u32,
    /// Whether the GPU has been compared with the CPU.
    raced: bool,
}

impl<L: Ledger, J: BatchJob<Tally = L::Tally>> Sampler<'_, L, J> {
    /// Samples until there is nothing more to do, or something fails.
    fn sample_on(&mut self, device: Device<'_>) -> Result<()> {
        let (block_len, end, job) = (self.ledger.pace().block_len, self.ledger.end(), self.job);
        let mut backlog = self.ledger.coverage().backlog(end, block_len);
        let (mut in_flight, mut last_finished) = (VecDeque::new(), Instant::now());
        loop {
            let steady_gpu = device.gpu.is_some() && self.sizer.is_steady();
            let race_is_due = steady_gpu && !self.raced && self.started.elapsed() >= race::WARM_UP;
            if race_is_due && in_flight.is_empty() {
                self.race(device);
            }
            // A GPU gets its next batch before the host waits for this one, and so never idles.
            let overlap = steady_gpu && !race_is_due && self.sizer.may_overlap(self.ledger.time_left());
            while in_flight.len() <= usize::from(overlap)
                && (self.latest == 0 || !self.ledger.time_left().is_zero())
                && !device.stop.load(Ordering::Relaxed)
                && let Some(batch) = backlog.next_batch(self.sizer.blocks)
            {
                #[cfg(test)]
                self.options.before_batch.iter().zip(device.gpu).for_each(|(hook, gpu)| hook(gpu));
                self.latest = batch.blocks;
                let started = Instant::now();
                in_flight.push_back(InFlight { tally: job.submit(device, &batch)?, batch, started });
            }
            let Some(InFlight { batch, started, tally }) = in_flight.pop_front() else { return Ok(()) };
            let (tally, blocks) = (tally()?, batch.blocks);
            let took = started.max(last_finished).elapsed();
            (last_finished, self.faults) = (Instant::now(), 0);
            self.ledger.record(Drawn { batch, device: device.info(), tally, took })?;
            self.sizer.observe(blocks, took, self.options.checkpoint, self.ledger.time_left());
        }
    }

    /// Says so if a long run would be faster on the CPU.
    fn race(&mut self, device: Device<'_>) {
        self.raced = true;
        let (coverage, block_len, end) = (self.ledger.coverage(), self.ledger.pace().block_len, self.ledger.end());
        let gpu_rate = 1e6 / self.sizer.time_for(1_000_000).as_secs_f64();
        let blocks_left = (coverage.due(end, block_len) - coverage.done(block_len)) as f64 / block_len as f64;
        let seconds_left = (blocks_left / gpu_rate).min(self.ledger.time_left().as_secs_f64());
        let next = |blocks: u64| coverage.backlog(end, block_len).next_batch(blocks);
        if let Some(ratio) = race::cpu_lead(self.job, device, next, gpu_rate, seconds_left) {
            let name = device.info().name;
            self.options.note(&format!(
                "the CPU would do this run about {ratio:.1} times as fast as {name}; see --backend cpu"
            ));
        }
    }
}
