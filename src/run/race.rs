//! Finds out whether the CPU would be faster than a long run's GPU.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::backend::Device;
use crate::backend::batch::{AnyJob, Batch, next_size};

/// An idle card runs at a fraction of its clock, so its rate is not judged before this.
pub const WARM_UP: Duration = Duration::from_secs(2);
/// A run with fewer seconds left is not worth the pause.
const LONG_RUN: f64 = 10.0;
const TRIAL_TIME: Duration = Duration::from_millis(100);
/// A smaller lead may be noise.
const CLEAR_LEAD: f64 = 1.25;

/// How many times as fast the CPU is, if it is clearly faster. What it draws is dropped, since the GPU may go on.
/// `batch_of` gives the run's next blocks.
pub fn cpu_lead(
    job: &AnyJob<'_>,
    device: Device<'_>,
    batch_of: impl Fn(u64) -> Option<Batch>,
    gpu_blocks_a_second: f64,
    seconds_left: f64,
) -> Option<f64> {
    let threads = device.cpu.threads().min(job.most_workers()) as u64;
    let mut blocks = threads;
    loop {
        let batch = batch_of(blocks)?;
        // Once it has taken as long as the GPU would, the CPU has lost.
        let on_gpu = batch.blocks as f64 / gpu_blocks_a_second;
        if seconds_left < LONG_RUN || (blocks == threads && seconds_left < 4.0 * on_gpu) {
            return None;
        }
        let took = time_on_cpu(job, device, &batch, Duration::from_secs_f64(on_gpu).max(3 * TRIAL_TIME))?;
        if took >= TRIAL_TIME / 2 || batch.blocks < blocks {
            return Some(on_gpu / took.as_secs_f64()).filter(|&lead| lead >= CLEAR_LEAD);
        }
        blocks = next_size(blocks, took, TRIAL_TIME).next_multiple_of(threads).max(2 * blocks);
    }
}

/// `None` if the limit passes first, or the run is told to stop.
fn time_on_cpu(job: &AnyJob<'_>, device: Device<'_>, batch: &Batch, limit: Duration) -> Option<Duration> {
    let (give_up, started) = (&AtomicBool::new(false), Instant::now());
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                give_up.store(started.elapsed() > limit || device.stop.load(Ordering::Relaxed), Ordering::Relaxed);
            }
        });
        job.sample(Device { cpu: device.cpu, gpu: None, stop: give_up }, batch).ok().map(|_| started.elapsed())
    })
}
