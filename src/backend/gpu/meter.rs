//! What a piece of work asked of the host and the device, for benchmarks and tests.

use super::{Gpu, lock};
use crate::backend::cpu::{Cpu, thread_seconds};
use crate::error::Result;

#[derive(Default)]
pub struct Meter {
    pub bytes_read: u64,
    pub waits: u64,
    pub submissions: u64,
    /// Before any is cut up to keep it short.
    pub dispatches: u64,
    /// The groups of trials that share dispatches, and the trials in all of them.
    pub groups: u64,
    pub trials: u64,
    /// Processor time inside waits, since some drivers spin there.
    waiting_seconds: f64,
    /// Whether passes are to be timed by the device's clock.
    pub stamping: bool,
    pub ticks: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub bytes_read: u64,
    /// The times that the host blocked on the device.
    pub waits: u64,
    /// As in [`Meter`].
    pub dispatches: u64,
    pub groups: u64,
    pub trials: u64,
    /// Processor time summed over the host's threads, where the system tells it.
    pub host_seconds: Option<f64>,
}

impl Gpu {
    /// Runs `work`, which must be on one of `cpu`'s threads for the host's time to be known.
    pub fn metered(&self, cpu: &Cpu, work: impl FnOnce() -> Result<()>) -> Result<Usage> {
        *lock(&self.meter) = Meter::default();
        let before = cpu.seconds_used();
        work()?;
        let used = cpu.seconds_used().zip(before).map(|(after, before)| after - before);
        let Meter { bytes_read, waits, dispatches, groups, trials, waiting_seconds, .. } = *lock(&self.meter);
        Ok(Usage {
            bytes_read,
            waits,
            dispatches,
            groups,
            trials,
            host_seconds: used.map(|used| used - waiting_seconds),
        })
    }

    /// Runs `work`, and gives the seconds that its dispatches took by the device's own clock.
    pub fn timed(&self, work: impl FnOnce() -> Result<()>) -> Result<Option<f64>> {
        let stamping = self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        *lock(&self.meter) = Meter { stamping, ..Meter::default() };
        let outcome = work();
        let ticks = std::mem::take(&mut *lock(&self.meter)).ticks;
        outcome.map(|()| (ticks > 0).then(|| ticks as f64 * f64::from(self.queue.get_timestamp_period()) * 1e-9))
    }

    pub(super) fn unmetered<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (before, value) = (thread_seconds(), wait());
        lock(&self.meter).waiting_seconds += thread_seconds().zip(before).map_or(0.0, |(after, before)| after - before);
        value
    }
}
