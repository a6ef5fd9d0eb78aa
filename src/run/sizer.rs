//! Chooses each batch's size from how long the last ones took.

use std::time::Duration;

use super::Pace;
use crate::backend::Device;
use crate::backend::batch::{BATCH_TIME, next_size};

/// A GPU does the trials of one dataset together, and takes about as long for a few as for this many.
const TRIALS_TO_FILL: u64 = 32;
/// A batch may take this long, where that is what it takes to hold so many.
const LONG_BATCH_TIME: Duration = Duration::from_secs(3);
/// Twice the trials in this many times as long show that a GPU was not full.
const NEARLY_FREE: f64 = 1.5;

/// One long trial may leave most of a GPU idle, so that more of them take no longer. Only trying shows it.
#[derive(Clone, Copy)]
enum Doubling {
    Untried,
    /// With the blocks and the time of the batch that is being doubled.
    Trying(u64, Duration),
    NoGain,
}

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
    doubling: Doubling,
    /// The size that doubling has reached, which is kept however long it takes.
    floor: u64,
}

impl Sizer {
    pub fn new(device: Device<'_>, pace: Pace, most_workers: usize) -> Self {
        match device.gpu {
            Some(_) => Self::starting(1, TRIALS_TO_FILL * pace.units_each / pace.block_len),
            None => Self::starting(device.cpu.threads().min(most_workers) as u64, 0),
        }
    }

    fn starting(round: u64, full: u64) -> Self {
        let (recent, doubling) = (Default::default(), Doubling::Untried);
        Self { round, full, blocks: round, ceiling: u64::MAX, settled: 0, recent, doubling, floor: 1 }
    }

    pub fn is_steady(&self) -> bool {
        self.settled >= 2
    }

    /// The next batch is to end in the time left, and by the next checkpoint unless that would leave a GPU idle.
    pub fn observe(&mut self, blocks: u64, took: Duration, checkpoint: Duration, time_left: Duration) {
        // The time of overlapping batches blurs into their neighbours', so it is averaged.
        let kept = if self.is_steady() { 0.75 } else { 0.0 };
        self.recent = (kept * self.recent.0 + blocks as f64, self.recent.1.mul_f64(kept) + took);
        let size_for = |time: Duration| next_size(blocks, self.time_for(blocks), time.min(checkpoint).min(time_left));
        let size = size_for(BATCH_TIME).max(size_for(LONG_BATCH_TIME).min(self.full));
        let filling = self.size_to_fill(blocks, took, size);
        let size = size.max(filling.min(next_size(blocks, took, time_left)));
        self.settled = if self.is_steady() || size <= 4 * blocks { self.settled.saturating_add(1) } else { 0 };
        self.blocks = size.next_multiple_of(self.round).min(self.ceiling);
        self.ceiling = self.ceiling.saturating_add(self.ceiling / 16 + 1);
    }

    /// The size that long trials should have, where the clock alone would allow `by_clock`.
    fn size_to_fill(&mut self, blocks: u64, took: Duration, by_clock: u64) -> u64 {
        if let Doubling::Trying(before, took_before) = self.doubling
            && blocks > before
        {
            let is_gain = took <= took_before.mul_f64(NEARLY_FREE);
            (self.doubling, self.floor) =
                if is_gain { (Doubling::Untried, blocks) } else { (Doubling::NoGain, self.floor) };
        }
        if matches!(self.doubling, Doubling::Untried)
            && 2 * took > LONG_BATCH_TIME
            && by_clock < (2 * blocks).min(self.full)
        {
            self.doubling = Doubling::Trying(blocks, took);
        }
        match self.doubling {
            Doubling::Trying(before, _) => (2 * before).min(self.full),
            _ => self.floor,
        }
    }

    /// After a fault in a batch of this size.
    pub fn back_off(&mut self, failed: u64) {
        let blocks = failed.div_ceil(4);
        *self = Self { blocks, ceiling: blocks, settled: 0, doubling: Doubling::Untried, floor: 1, ..*self };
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
    fn a_gpu_with_a_fixed_cost_for_each_dataset_gets_many_trials_of_each() {
        let datasets = 225;
        let mut sizer = Sizer::starting(1, TRIALS_TO_FILL * datasets);
        let time = |blocks: u64| Duration::from_secs_f64(2.5e-3 * blocks.min(datasets) as f64 + 1e-4 * blocks as f64);
        (0..20).for_each(|_| sizer.observe(sizer.blocks, time(sizer.blocks), Duration::MAX, Duration::MAX));
        assert_eq!(sizer.blocks, TRIALS_TO_FILL * datasets);
        (0..20).for_each(|_| sizer.observe(sizer.blocks, time(sizer.blocks), Duration::from_secs(1), Duration::MAX));
        assert!(time(sizer.blocks) < Duration::from_millis(1050));
    }

    #[test]
    fn long_trials_grow_in_number_while_that_costs_a_gpu_nothing() {
        // The size that is settled on, where this many trials at once take this many seconds.
        let settled = |at_once: u64, seconds: f64, time_left: Duration| {
            let mut sizer = Sizer::starting(1, TRIALS_TO_FILL);
            for _ in 0..20 {
                let took = Duration::from_secs_f64(seconds * sizer.blocks.div_ceil(at_once) as f64);
                sizer.observe(sizer.blocks, took, LONG_BATCH_TIME, time_left);
            }
            sizer.blocks
        };
        for seconds in [1.6, 2.9, 20.0] {
            assert_eq!([1, 8, 1000].map(|at_once| settled(at_once, seconds, Duration::MAX)), [1, 8, TRIALS_TO_FILL]);
        }
        assert_eq!(settled(8, 20.0, Duration::from_secs(25)), 1);
    }
}
