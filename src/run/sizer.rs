//! Chooses each batch's size from how long the last ones took.

use std::time::Duration;

use super::Pace;
use crate::backend::Device;
use crate::backend::batch::{BATCH_TIME, next_size};

/// A GPU does the trials of one scene together, and takes about as long for a few as for this many.
const TRIALS_TO_FILL: u64 = 32;
/// A batch may take this long, where that is what it takes to hold so many.
const LONG_BATCH_TIME: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Sizer {
    /// Batches are whole rounds of the CPU's threads, so that none idles while slow blocks finish.
    round: u64,
    /// The blocks that fill a GPU.
    full: u64,
    pub blocks: u64,
    /// After a fault, batches grow back only slowly towards the size that failed.
    ceiling: u64,
    /// Batches in a row that have taken about as long as was wanted.
    settled: u32,
    /// Recent batches' blocks and time.
    recent: (f64, Duration),
}

impl Sizer {
    pub fn new(device: Device<'_>, pace: Pace) -> Self {
        let (round, full) = match device.gpu {
            Some(_) => (1, TRIALS_TO_FILL * pace.units_each / pace.block_len),
            None => (device.cpu.threads() as u64, 0),
        };
        Self { round, full, blocks: round, ceiling: u64::MAX, settled: 0, recent: Default::default() }
    }

    pub fn is_steady(&self) -> bool {
        self.settled >= 2
    }

    /// The next batch is to take no longer than `limit`.
    pub fn observe(&mut self, blocks: u64, took: Duration, limit: Duration) {
        // The time of overlapping batches blurs into their neighbours', so it is averaged.
        let kept = if self.is_steady() { 0.75 } else { 0.0 };
        self.recent = (kept * self.recent.0 + blocks as f64, self.recent.1.mul_f64(kept) + took);
        let size_for = |time: Duration| next_size(blocks, self.time_for(blocks), time.min(limit));
        let size = size_for(BATCH_TIME).max(size_for(LONG_BATCH_TIME).min(self.full));
        self.settled = if self.is_steady() || size <= 4 * blocks { self.settled.saturating_add(1) } else { 0 };
        self.blocks = size.next_multiple_of(self.round).min(self.ceiling);
        self.ceiling = self.ceiling.saturating_add(self.ceiling / 16 + 1);
    }

    /// After a fault in a batch of this size.
    pub fn back_off(&mut self, failed: u64) {
        let blocks = failed.div_ceil(4);
        *self = Self { blocks, ceiling: blocks, settled: 0, ..*self };
    }

    /// Once a batch has been observed.
    pub fn time_for(&self, blocks: u64) -> Duration {
        self.recent.1.mul_f64(blocks as f64 / self.recent.0)
    }

    /// Whether to start a batch before the last has finished. Between long ones, a pause costs nothing.
    pub fn may_overlap(&self, time_left: Duration) -> bool {
        self.is_steady() && self.time_for(self.blocks) <= LONG_BATCH_TIME.min(time_left / 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_with_a_fixed_cost_for_each_scene_gets_many_trials_of_each() {
        let scenes = 225;
        let mut sizer = Sizer {
            round: 1,
            full: TRIALS_TO_FILL * scenes,
            blocks: 1,
            ceiling: u64::MAX,
            settled: 0,
            recent: Default::default(),
        };
        let time = |blocks: u64| Duration::from_secs_f64(2.5e-3 * blocks.min(scenes) as f64 + 1e-4 * blocks as f64);
        (0..20).for_each(|_| sizer.observe(sizer.blocks, time(sizer.blocks), Duration::MAX));
        assert_eq!(sizer.blocks, TRIALS_TO_FILL * scenes);
        (0..20).for_each(|_| sizer.observe(sizer.blocks, time(sizer.blocks), Duration::from_secs(1)));
        assert!(time(sizer.blocks) < Duration::from_millis(1050));
    }
}
