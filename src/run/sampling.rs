//! The one loop that samples: batches sized by the clock, checkpoints, and recovery from GPU faults.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::engine::Engine;
use super::file::Run;
use super::options::{Event, RunOptions};
use super::sizer::Sizer;
use super::{Experiment, race};
use crate::backend::batch::Batch;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Device, Pending};
use crate::error::{Error, Result};
use crate::stats::Tally;

/// A GPU is given up on after this many faults in a row.
const MOST_FAULTS: u32 = 3;

/// Samples until the run is done, its time is spent or it is told to stop. Whatever was finished
/// is saved, even when an error follows.
pub fn sample<E: Experiment>(
    run: &mut Run<E>,
    job: &E::Job,
    cpu: &Cpu,
    engine: &mut Engine,
    folder: Option<&Path>,
    options: &RunOptions,
) -> Result<()> {
    let (now, sizer) = (Instant::now(), Sizer::new(engine.device(cpu, &options.stop), run.pace));
    let mut sampler =
        Sampler { run, job, folder, options, started: now, saved: now, sizer, latest: 0, faults: 0, raced: false };
    let mut fault_count = 0;
    sampler.save()?;
    let outcome = loop {
        match sampler.sample_on(engine.device(cpu, &options.stop)) {
            Err(Error::Interrupted) => break Ok(()),
            // Nothing of an unfinished batch was kept, so trying it again doubles nothing.
            Err(fault @ Error::Device(_)) if engine.gpu.is_some() => {
                (sampler.faults, fault_count) = (sampler.faults + 1, fault_count + 1);
                sampler.sizer.back_off(sampler.latest);
                // Recovery calls into a driver that has just failed, and may not return.
                sampler.save()?;
                if sampler.faults < MOST_FAULTS && engine.reopen().is_ok() {
                    options.note(&format!("{fault}; trying a smaller batch"));
                } else if options.backend == Backend::Auto {
                    engine.fall_back(&fault, options);
                    sampler.sizer = Sizer::new(engine.device(cpu, &options.stop), sampler.run.pace);
                } else {
                    let saved =
                        folder.map_or(String::new(), |folder| format!("; progress is saved in {}", folder.display()));
                    break Err(Error::Device(format!("{fault}{saved}")));
                }
            }
            outcome => break outcome,
        }
    };
    engine
        .warnings
        .extend((fault_count > 0).then(|| format!("GPU batches that failed and were drawn again: {fault_count}")));
    sampler.save()?;
    options.tell(Event::Sampled);
    outcome
}

struct InFlight<'a, T> {
    shard: u64,
    batch: Batch,
    started: Instant,
    tally: Pending<'a, T>,
}

struct Sampler<'a, E: Experiment> {
    run: &'a mut Run<E>,
    job: &'a E::Job,
    folder: Option<&'a Path>,
    options: &'a RunOptions,
    started: Instant,
    saved: Instant,
    sizer: Sizer,
    /// The blocks of the last batch that was started. However short the time, there is one.
    latest: u64,
    /// In a row.
    faults: u32,
    /// Whether the GPU has been compared with the CPU.
    raced: bool,
}

impl<E: Experiment> Sampler<'_, E> {
    fn save(&mut self) -> Result<()> {
        self.folder.map_or(Ok(()), |folder| self.run.save(folder))?;
        self.saved = Instant::now();
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.options.time.map_or(Duration::MAX, |budget| budget.saturating_sub(self.options.watch.elapsed()))
    }

    fn tell_progress(&self) {
        let Run { coverage, pace, target, .. } = &*self.run;
        let counted = |units: u64| units as f64 / pace.units_each as f64;
        let total = target.map(|_| counted(coverage.due(self.run.end(), pace.block_len)));
        self.options.tell(Event::Progress { done: counted(coverage.done(pace.block_len)), total, counted: E::COUNTED });
    }

    /// Samples until there is nothing more to do, or something fails.
    fn sample_on(&mut self, device: Device<'_>) -> Result<()> {
        let (block_len, end, job) = (self.run.pace.block_len, self.run.end(), self.job);
        // What will be done once the batches in flight are.
        let mut planned = self.run.coverage.clone();
        let (mut in_flight, mut last_finished) = (VecDeque::new(), Instant::now());
        loop {
            self.tell_progress();
            let steady_gpu = device.gpu.is_some() && self.sizer.is_steady();
            let race_is_due = steady_gpu && !self.raced && self.started.elapsed() >= race::WARM_UP;
            if race_is_due && in_flight.is_empty() {
                self.race(device);
            }
            // A GPU gets its next batch before the host waits for this one, and so never idles.
            let overlap = steady_gpu && !race_is_due && self.sizer.may_overlap(self.time_left());
            while in_flight.len() <= usize::from(overlap)
                && (self.latest == 0 || !self.time_left().is_zero())
                && !device.stop.load(Ordering::Relaxed)
                && let Some((shard, batch)) = planned.next_batch(end, block_len, self.sizer.blocks)
            {
                #[cfg(test)]
                self.options.before_batch.iter().zip(device.gpu).for_each(|(hook, gpu)| hook(gpu));
                planned.record(shard, &batch, device.info());
                self.latest = batch.blocks;
                let started = Instant::now();
                in_flight.push_back(InFlight { tally: E::submit(job, device, &batch)?, shard, batch, started });
            }
            let Some(InFlight { shard, batch, started, tally }) = in_flight.pop_front() else { return Ok(()) };
            self.run.tally.merge(&tally()?);
            self.run.coverage.record(shard, &batch, device.info());
            let took = started.max(last_finished).elapsed();
            (last_finished, self.faults) = (Instant::now(), 0);
            self.run.seconds += took.as_secs_f64();
            self.sizer.observe(batch.blocks, took, self.options.checkpoint.min(self.time_left()));
            // The next long batch may be ended from outside, and nothing finished should go with it.
            if self.saved.elapsed() >= self.options.checkpoint || took >= Duration::from_secs(1) {
                self.save()?;
            }
        }
    }

    /// Says so if a long run would be faster on the CPU.
    fn race(&mut self, device: Device<'_>) {
        self.raced = true;
        let (Run { coverage, pace, .. }, end) = (&*self.run, self.run.end());
        let (gpu_rate, block_len) = (1e6 / self.sizer.time_for(1_000_000).as_secs_f64(), pace.block_len);
        let blocks_left = (coverage.due(end, block_len) - coverage.done(block_len)) as f64 / block_len as f64;
        let seconds_left = (blocks_left / gpu_rate).min(self.time_left().as_secs_f64());
        let next = |blocks: u64| coverage.next_batch(end, block_len, blocks).map(|(_, batch)| batch);
        if let Some(ratio) = race::cpu_lead::<E>(self.job, device, next, gpu_rate, seconds_left) {
            let name = device.info().name;
            self.options.note(&format!(
                "the CPU would do this run about {ratio:.1} times as fast as {name}; see --backend cpu"
            ));
        }
    }
}
