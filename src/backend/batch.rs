//! A batch: the blocks that a device does between two looks at the clock.

use std::any::Any;
use std::ops::Range;
use std::time::Duration;

use super::replica::Replicas;
use super::{Device, Pending};
use crate::error::Result;

/// This bounds what the host keeps for a batch, at some tens of bytes a block.
const MAX_BLOCKS: u64 = 1_000_000;
/// How long a batch should take.
pub const BATCH_TIME: Duration = Duration::from_millis(400);

/// Every `stride`-th block from `first`, cut to the units in `within`.
#[derive(Clone, Debug)]
pub struct Batch {
    pub block_len: u64,
    pub first: u64,
    pub stride: u64,
    pub blocks: u64,
    pub within: Range<u64>,
}

/// Anything that turns a batch into a tally.
pub trait BatchJob: Sync {
    type Tally: Send + 'static;

    /// Starts a batch. A GPU works on it while the caller goes on.
    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, Self::Tally>>;

    /// Whether its activations take values so small that only the CPU is sure to keep them.
    fn needs_subnormals(&self) -> bool;

    /// Whether it is drawn in f64, which only the CPU has.
    fn needs_f64(&self) -> bool {
        false
    }

    /// How many blocks the host draws at once, if it has the threads.
    fn most_workers(&self) -> usize {
        usize::MAX
    }

    /// The copies by which a GPU is checked. Between them they use every shader that the job does.
    fn replicas(&self) -> Result<Replicas>;

    fn sample(&self, device: Device<'_>, batch: &Batch) -> Result<Self::Tally> {
        self.submit(device, batch)?()
    }
}

/// A tally of any type. The loop that samples only passes tallies on, and so is compiled once for all jobs.
pub type AnyTally = Box<dyn Any + Send>;
pub type AnyJob<'a> = dyn BatchJob<Tally = AnyTally> + 'a;

/// A job as an [`AnyJob`].
pub struct Erased<'a, J>(pub &'a J);

impl<J: BatchJob> BatchJob for Erased<'_, J> {
    type Tally = AnyTally;

    fn submit<'a>(&'a self, device: Device<'a>, batch: &Batch) -> Result<Pending<'a, AnyTally>> {
        let pending = self.0.submit(device, batch)?;
        Ok(Box::new(|| Ok(Box::new(pending()?) as AnyTally)))
    }

    fn needs_subnormals(&self) -> bool {
        self.0.needs_subnormals()
    }

    fn needs_f64(&self) -> bool {
        self.0.needs_f64()
    }

    fn most_workers(&self) -> usize {
        self.0.most_workers()
    }

    fn replicas(&self) -> Result<Replicas> {
        self.0.replicas()
    }
}

impl Batch {
    /// All the units of a range.
    pub fn covering(within: Range<u64>, block_len: u64) -> Self {
        let first = within.start / block_len;
        Self { block_len, first, stride: 1, blocks: within.end.div_ceil(block_len) - first, within }
    }

    /// The run's number for the `nth` block of the batch.
    pub fn block(&self, nth: u64) -> u64 {
        self.first + nth * self.stride
    }

    pub fn units(&self, nth: u64) -> Range<u64> {
        let start = self.block(nth) * self.block_len;
        start.max(self.within.start)..(start + self.block_len).min(self.within.end)
    }

    /// Keeps the first `most` blocks, and gives any others.
    pub fn split_off(&mut self, most: u64) -> Option<Self> {
        (most < self.blocks).then(|| {
            let within = self.units(most).start..self.within.end;
            let rest = Self { first: self.block(most), blocks: self.blocks - most, within, ..*self };
            (self.blocks, self.within.end) = (most, self.units(most - 1).end);
            rest
        })
    }

    pub fn unit_count(&self) -> u64 {
        // Only the first block and the last can be cut.
        let cut_from = |nth: u64| self.block_len - (self.units(nth).end - self.units(nth).start);
        self.blocks * self.block_len
            - (0..self.blocks).step_by(self.blocks.max(2) as usize - 1).map(cut_from).sum::<u64>()
    }
}

/// The size of the next batch, from how long the last took.
pub fn next_size(blocks: u64, took: Duration, wanted: Duration) -> u64 {
    let growth = (wanted.as_secs_f64() / took.as_secs_f64().max(1e-9)).min(8.0);
    ((blocks as f64 * growth) as u64).clamp(1, MAX_BLOCKS)
}
