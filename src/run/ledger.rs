//! What is to be drawn, and where finished batches go.

use std::time::Duration;

use super::Pace;
use super::coverage::Coverage;
use crate::backend::DeviceInfo;
use crate::backend::batch::{AnyTally, Batch};
use crate::error::Result;

/// The next batch after one this long may be ended from outside, and nothing finished should go with it.
pub const LONG_BATCH: Duration = Duration::from_secs(1);

pub trait Ledger: Send {
    fn pace(&self) -> Pace;
    /// One past the last unit wanted.
    fn end(&self) -> u64;
    fn coverage(&self) -> &Coverage;
    fn time_left(&self) -> Duration;
    /// A GPU's batches come only once it has passed a check after them.
    fn record(&mut self, batches: Vec<Drawn>) -> Result<()>;
    /// Beside the units that are recorded, this many are drawn and wait for a check, or for earlier ones.
    fn tell_progress(&self, _unchecked: u64) {}
    /// Makes what is recorded safe from a crash.
    fn save(&mut self) -> Result<()>;

    /// Whether it is worth a pause to see if the CPU would be faster than the GPU.
    fn races(&self) -> bool {
        false
    }
}

/// A finished batch.
pub struct Drawn {
    pub batch: Batch,
    pub device: DeviceInfo,
    pub tally: AnyTally,
    pub took: Duration,
    /// The devices that were at work meanwhile, with its own.
    pub beside: u32,
}

impl Drawn {
    pub fn tally<T: 'static>(&self) -> &T {
        self.tally.downcast_ref().expect("a ledger is filled by its own job")
    }

    /// What it added to the run's time on the clock.
    pub fn share_of_time(&self) -> Duration {
        self.took / self.beside
    }
}
