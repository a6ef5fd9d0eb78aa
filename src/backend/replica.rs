//! A cut-down copy of a job, by which a run checks its own GPU.

use super::{Device, Pending};
use crate::error::Result;

/// Rounding can tip a value over a jump in an activation, or change a pivot, and a sound device then differs by more
/// than rounding. That is rare, so a reading counts as wrong only if it is so in all of this many draws.
pub const DRAWS: u64 = 4;

/// It goes through the same shaders as its job, and is small and well conditioned enough that the CPU gives its answer
/// in moments, and a sound GPU comes close to that. Each `draw` has its own random numbers.
pub trait Replica: Send + Sync {
    /// What each reading should be, as the CPU finds it.
    fn expected(&self, host: Device<'_>, draw: u64) -> Result<Vec<Expected>>;

    /// Starts on the readings.
    fn submit<'a>(&'a self, device: Device<'a>, draw: u64) -> Result<Pending<'a, Vec<f64>>>;
}

pub type Replicas = Vec<Box<dyn Replica>>;

/// The range that rounding allows a reading.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    pub low: f64,
    pub high: f64,
}

impl Expected {
    /// For a reading that is not checked.
    pub const ANYTHING: Self = Self { low: f64::NAN, high: f64::NAN };

    pub fn around(value: f64, margin: f64) -> Self {
        Self { low: value - margin, high: value + margin }
    }

    /// Where the CPU itself overflowed, there is nothing to compare with.
    pub fn allows(self, reading: f64) -> bool {
        !(self.low + self.high).is_finite() || (self.low..=self.high).contains(&reading)
    }
}
