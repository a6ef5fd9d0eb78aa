//! The one loop that samples: batches sized by the clock, checks of a GPU, and recovery from its faults.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::coverage::Coverage;
use super::devices::Devices;
use super::inspector::Inspector;
use super::options::{RunOptions, USUAL_CHECKPOINT};
use super::sizer::Sizer;
use super::{Pace, race};
use crate::backend::batch::{Batch, BatchJob};
use crate::backend::gpu::Gpu;
use crate::backend::{Backend, Device, DeviceInfo, Pending};
use crate::error::{Error, Result};
use crate::message::message;
use crate::setting::BACKEND_CPU;

/// A GPU is given up on after this many faults in a row.
const MAX_FAULTS: u32 = 3;
/// A GPU samples for this many times as long as a check of it takes.
const WORK_FOR_A_CHECK: u32 = 64;
/// The next batch after one this long may be ended from outside, and nothing finished should go with it.
pub const LONG_BATCH: Duration = Duration::from_secs(1);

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
    /// A GPU's batches come only once it has passed a check after them.
    fn record(&mut self, batches: Vec<Drawn<Self::Tally>>) -> Result<()>;
    /// Beside the units that are recorded, this many are drawn and wait for a check.
    fn tell_progress(&self, _unchecked: u64) {}
    /// Makes what is recorded safe from a crash.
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
    let (started, checks) = (Instant::now(), Checks { since: Instant::now(), took: None, after_every_batch: false });
    let mut sampler = Sampler {
        ledger,
        job,
        options,
        started,
        sizer,
        checks,
        unchecked: Vec::new(),
        latest: 0,
        faults: 0,
        raced: !L::RACES,
    };
    loop {
        let fault = match sampler.sample_on(devices.device()) {
            Err(Error::Interrupted) => return Ok(()),
            Err(fault @ Error::Device(_)) if devices.gpu().is_some() => fault,
            outcome => return outcome,
        };
        // Nothing since the last good check was kept, so drawing it again doubles nothing.
        sampler.unchecked.clear();
        let may_recover = !devices.gpu().is_some_and(Gpu::is_condemned);
        sampler.faults += 1;
        devices.faults += u32::from(may_recover);
        sampler.sizer.back_off(sampler.latest);
        // Or a GPU that fails every few seconds would never have a batch kept.
        sampler.checks.after_every_batch = true;
        // Recovery calls into a driver that has just failed, and may not return.
        sampler.ledger.save()?;
        if may_recover && sampler.faults < MAX_FAULTS && devices.reopen().is_ok() {
            options.note(message!("{fault}; trying a smaller batch"));
        } else if options.backend == Backend::Auto {
            devices.fall_back(&fault);
            (sampler.sizer, sampler.latest) = (Sizer::new(devices.device(), sampler.ledger.pace()), 0);
        } else {
            return Err(fault);
        }
    }
}

/// When a GPU is to be checked.
struct Checks {
    since: Instant,
    /// What one takes by itself, once that is known.
    took: Option<Duration>,
    after_every_batch: bool,
}

impl Checks {
    /// The least time between checks that keeps their cost small.
    fn affordable(&self) -> Duration {
        WORK_FOR_A_CHECK * self.took.unwrap_or_default()
    }

    fn is_due(&self, options: &RunOptions) -> bool {
        // A timed run needs a tally a tenth of the way through, to time its report on.
        let usual = options.time.map_or(USUAL_CHECKPOINT, |time| USUAL_CHECKPOINT.min(time / 10));
        let asked = Some(options.checkpoint).filter(|&asked| asked < USUAL_CHECKPOINT).unwrap_or(Duration::MAX);
        self.after_every_batch || self.since.elapsed() >= usual.max(self.affordable()).min(asked)
    }
}

struct InFlight<'a, T> {
    batch: Batch,
    started: Instant,
    tally: Pending<'a, T>,
    /// A check that follows it in the GPU's queue.
    check: Option<Pending<'a, ()>>,
}

struct Sampler<'a, L: Ledger, J> {
    ledger: &'a mut L,
    job: &'a J,
    options: &'a RunOptions,
    started: Instant,
    sizer: Sizer,
    checks: Checks,
    /// What a GPU has finished since its last good check.
    unchecked: Vec<Drawn<L::Tally>>,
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
        let (block_len, end) = (self.ledger.pace().block_len, self.ledger.end());
        let has_work = self.ledger.coverage().backlog(end, block_len).next_batch(1).is_some();
        let Some(gpu) = device.gpu.filter(|_| has_work) else {
            return self.draw_batches(device, &Inspector::default());
        };
        gpu.begin_job();
        let inspector = &Inspector::admit(self.job, device, gpu)?;
        self.checks.since = Instant::now();
        let outcome = self.draw_batches(device, inspector);
        let needs_check = match outcome {
            Err(Error::Device(_)) => false,
            Err(Error::Interrupted) => !self.unchecked.is_empty() && gpu.falls_idle(),
            // A wrong device can also be the cause of a refusal.
            Err(_) => true,
            Ok(()) => !self.unchecked.is_empty(),
        };
        if needs_check {
            // It is short, and what it lets us keep is not.
            inspector.submit(Device { stop: &AtomicBool::new(false), ..device }, gpu)?()?;
            self.keep_checked()?;
        }
        outcome
    }

    fn draw_batches(&mut self, device: Device<'_>, inspector: &Inspector) -> Result<()> {
        let (block_len, end, job) = (self.ledger.pace().block_len, self.ledger.end(), self.job);
        let mut backlog = self.ledger.coverage().backlog(end, block_len);
        let (mut in_flight, mut last_finished) = (VecDeque::new(), Instant::now());
        loop {
            let steady_gpu = device.gpu.is_some() && self.sizer.is_steady();
            let race_is_due = steady_gpu && !self.raced && self.started.elapsed() >= race::WARM_UP;
            if race_is_due && in_flight.is_empty() {
                self.race(device);
            }
            // A GPU gets its next batch before the host waits for this one, and so never idles. It pauses only for
            // the race, and to have a check timed.
            let pauses = race_is_due || (self.checks.took.is_none() && self.checks.is_due(self.options));
            let overlap = steady_gpu && !pauses && self.sizer.may_overlap(self.ledger.time_left());
            while in_flight.len() <= usize::from(overlap)
                && (self.latest == 0 || !self.ledger.time_left().is_zero())
                && !device.stop.load(Ordering::Relaxed)
                && let Some(batch) = backlog.next_batch(self.sizer.blocks)
            {
                #[cfg(test)]
                self.options.hooks.before_batch.iter().zip(device.gpu).for_each(|(hook, gpu)| hook(gpu));
                self.latest = batch.blocks;
                let (started, tally) = (Instant::now(), job.submit(device, &batch)?);
                in_flight.push_back(InFlight { tally, batch, started, check: self.queue_check(device, inspector)? });
            }
            let Some(InFlight { batch, started, tally, check }) = in_flight.pop_front() else { return Ok(()) };
            let (tally, blocks) = (tally()?, batch.blocks);
            let took = started.max(last_finished).elapsed();
            self.unchecked.push(Drawn { batch, device: device.info(), tally, took });
            let is_sound = match (check, device.gpu) {
                (Some(check), _) => check().map(|()| true)?,
                (None, Some(gpu)) => in_flight.is_empty() && self.check_if_due(device, gpu, inspector, took)?,
                (None, None) => true,
            };
            last_finished = Instant::now();
            match is_sound {
                true => self.keep_checked()?,
                false => self.ledger.tell_progress(self.unchecked.iter().map(|drawn| drawn.batch.unit_count()).sum()),
            }
            self.sizer.observe(blocks, took, self.options.checkpoint, self.ledger.time_left());
        }
    }

    /// Puts a check behind the batch that has just been submitted, if one is due.
    fn queue_check<'d>(&mut self, device: Device<'d>, inspector: &'d Inspector) -> Result<Option<Pending<'d, ()>>> {
        let Some(gpu) = device.gpu.filter(|_| self.checks.took.is_some() && self.checks.is_due(self.options)) else {
            return Ok(None);
        };
        self.checks.since = Instant::now();
        inspector.submit(device, gpu).map(Some)
    }

    /// Checks an idle GPU after a batch that `took` this long, if it is time to. Says whether it did.
    fn check_if_due(&mut self, device: Device<'_>, gpu: &Gpu, inspector: &Inspector, took: Duration) -> Result<bool> {
        let is_due = self.checks.is_due(self.options) || took >= LONG_BATCH.max(self.checks.affordable());
        if is_due {
            let started = Instant::now();
            inspector.submit(device, gpu)?()?;
            self.checks.took = Some(started.elapsed());
        }
        Ok(is_due)
    }

    fn keep_checked(&mut self) -> Result<()> {
        self.faults = 0;
        self.ledger.record(std::mem::take(&mut self.unchecked))?;
        self.checks.since = Instant::now();
        Ok(())
    }

    /// Says so if a long run would be faster on the CPU.
    fn race(&mut self, device: Device<'_>) {
        self.raced = true;
        let (coverage, block_len, end) = (self.ledger.coverage(), self.ledger.pace().block_len, self.ledger.end());
        let gpu_rate = 1e6 / self.sizer.time_for(1_000_000).as_secs_f64();
        let drawn = coverage.done(block_len) + self.unchecked.iter().map(|drawn| drawn.batch.unit_count()).sum::<u64>();
        let blocks_left = (coverage.due(end, block_len) - drawn) as f64 / block_len as f64;
        let seconds_left = (blocks_left / gpu_rate).min(self.ledger.time_left().as_secs_f64());
        let next = |blocks: u64| coverage.backlog(end, block_len).next_batch(blocks);
        if let Some(ratio) = race::cpu_lead(self.job, device, next, gpu_rate, seconds_left) {
            let name = device.info().name;
            self.options.note(message!(
                "the CPU would do this run about {ratio:.1} times as fast as {name}; see {BACKEND_CPU}"
            ));
        }
    }
}
