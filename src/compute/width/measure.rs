//! What is measured of each network, and in which units.

use std::ops::Range;

use crate::compute::statistic::Scope;
use crate::compute::summand::Centring;
use crate::model::scaling::Scaling;
use crate::rng::counter::Key;

/// The most terms in a matrix product's f32 sums, which are not centred.
pub const LONGEST_SUM: usize = 1024;

#[derive(Clone)]
pub struct Measure {
    pub scope: Scope,
    /// Sizes are counted against these, and the tolerance.
    pub thresholds: Vec<f64>,
    pub tolerance: Option<f64>,
    /// For the output: the point at which it is tallied, the readout's scale, and the noise in y with its key.
    pub point: usize,
    pub readout_scale: f64,
    pub output_noise: f64,
    pub key: Key,
}

impl Measure {
    pub fn is_of_output(&self) -> bool {
        matches!(self.scope, Scope::Output)
    }

    /// The limiting variances of f and y, where the kernel's limit is this.
    pub fn output_variances(&self, kernel: f64) -> [f64; 2] {
        let signal = self.readout_scale.powi(2) * kernel;
        [signal, signal + self.output_noise.powi(2)]
    }
}

/// One activation's at one depth.
#[derive(Clone)]
pub struct ChannelUnits {
    /// The limit of the entry, or at the output's point.
    pub kernel: f64,
    /// A power of two. Tallies hold the statistic divided by it.
    pub unit: f64,
    /// What 1 in a threshold stands for.
    pub scale: f64,
    /// Each point's.
    pub scalings: Vec<Scaling>,
    pub slack: Slack,
    /// A deep network is drawn only at these.
    pub widths: Range<usize>,
}

impl ChannelUnits {
    /// For one entry.
    pub fn centring(&self) -> Centring {
        Centring::new([self.scalings[0], self.scalings[1]], self.kernel)
    }
}

/// Sizes within this below a threshold count as reaching it, or an atom on it would fall either way.
#[derive(Clone, Copy, Default)]
pub struct Slack {
    pub fixed: f64,
    /// A sum's roundings add up as the root of their number.
    pub for_each_term: f64,
}

impl Slack {
    pub fn at(self, width: usize) -> f64 {
        self.fixed + self.for_each_term * (width.min(LONGEST_SUM) as f64).sqrt()
    }
}
