//! The one loop that samples: it sizes batches, saves progress, and survives GPU faults.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::Experiment;
use super::engine::Engine;
use super::file::Run;
use super::options::{Event, RunOptions};
use crate::backend::Backend;
use crate::backend::batch::{BATCH_TIME, next_size};
use crate::backend::cpu::Cpu;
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
    let save = |run: &Run<E>| folder.map_or(Ok(()), |folder| run.save(folder));
    let (block_len, end) = (run.pace.block_len, run.end());
    let (started, mut saved) = (Instant::now(), Instant::now());
    let threads = cpu.threads() as u64;
    let (mut blocks, mut faults, mut fault_count) = (threads, 0, 0);
    // After a fault, batches grow back only slowly towards the size that failed.
    let mut ceiling = u64::MAX;
    save(run)?;
    let outcome = loop {
        let counted = |units: u64| units as f64 / run.pace.units_each as f64;
        let total = run.target.map(|_| counted(run.coverage.due(end, block_len)));
        options.tell(Event::Progress { done: counted(run.coverage.done(block_len)), total, counted: E::COUNTED });
        let time_left = options.time.map_or(BATCH_TIME, |budget| budget.saturating_sub(started.elapsed()));
        let next = run.coverage.next_batch(end, block_len, blocks);
        let Some((shard, batch)) = next.filter(|_| !time_left.is_zero() && !options.stop.load(Ordering::Relaxed))
        else {
            break Ok(());
        };
        #[cfg(test)]
        options.before_batch.iter().zip(&engine.gpu).for_each(|(hook, gpu)| hook(gpu));

        let (device, batch_started) = (engine.device(cpu, &options.stop), Instant::now());
        match E::sample(job, device, &batch) {
            Ok(tally) => {
                run.tally.merge(&tally);
                run.coverage.record(shard, &batch, device.info());
                let took = batch_started.elapsed();
                run.seconds += took.as_secs_f64();
                let wanted = BATCH_TIME.min(options.checkpoint).min(time_left.saturating_sub(took));
                // Whole rounds of the threads, so that none idles while slow blocks finish.
                blocks = next_size(batch.blocks, took, wanted).next_multiple_of(threads).min(ceiling);
                (ceiling, faults) = (ceiling.saturating_add(ceiling / 16 + 1), 0);
            }
            Err(Error::Interrupted) => break Ok(()),
            Err(fault @ Error::Device(_)) if engine.gpu.is_some() => {
                // Nothing of the batch was kept, so trying it again doubles nothing.
                (blocks, faults, fault_count) = (batch.blocks.div_ceil(4), faults + 1, fault_count + 1);
                ceiling = blocks;
                // Recovery calls into a driver that has just failed, and may not return.
                save(run)?;
                if faults < MOST_FAULTS && engine.reopen().is_ok() {
                    options.note(&format!("{fault}; trying a smaller batch"));
                } else if options.backend == Backend::Auto {
                    engine.fall_back(&fault, options);
                    ceiling = u64::MAX;
                } else {
                    let saved =
                        folder.map_or(String::new(), |folder| format!("; progress is saved in {}", folder.display()));
                    break Err(Error::Device(format!("{fault}{saved}")));
                }
            }
            Err(error) => break Err(error),
        }
        if saved.elapsed() >= options.checkpoint {
            save(run)?;
            saved = Instant::now();
        }
    };
    engine
        .warnings
        .extend((fault_count > 0).then(|| format!("GPU batches that failed and were drawn again: {fault_count}")));
    save(run)?;
    options.tell(Event::Sampled);
    outcome
}
