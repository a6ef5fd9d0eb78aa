//! How far f32 can move a network's statistic.

use super::plan::{Channel, Plan};
use super::settings::{Settings, Stat};
use crate::experiment::hidden::is_pair;
use crate::experiment::rounding::{HALF_ULP, Rounding};
use crate::rng::draws::WeightLaw;

/// The most terms in a matrix product's f32 sums, which are not centred.
const LONGEST_SUM: usize = 1024;

/// One channel's.
#[derive(Clone, Copy, Default)]
pub struct RoundingError {
    /// In one entry.
    bias: f64,
    /// The root mean square of a summand, or 0 where sums are centred as they go.
    summed: f64,
    /// How many entries' errors can add up in the statistic.
    entries: f64,
    relative: f64,
    /// Whether the statistic's values can lie on a lattice, and so exactly on a threshold.
    has_atoms: bool,
}

impl RoundingError {
    pub fn new(settings: &Settings, plan: &Plan, at: usize) -> Self {
        let (&Channel { kernel, variance, ref deep, .. }, (phi, _)) = (&plan.channels[at], settings.channels()[at]);
        let of_mean = match deep {
            Some(deep) => deep.rounding,
            None => Rounding::new(phi, plan.pair, kernel, 9.5, false).of_mean,
        };
        let size = if variance.is_finite() { kernel.hypot(variance.sqrt()) } else { kernel.abs() };
        let is_discrete = settings.layer.weights == WeightLaw::Rademacher || phi.expr().two_valued().is_some();
        let has_atoms = is_discrete && matches!(settings.stat, Stat::Entry | Stat::Max);
        let plain = Self { bias: of_mean, summed: size, entries: 1.0, relative: 2.0 * HALF_ULP, has_atoms };
        let points = settings.layer.rows as f64;
        match settings.stat {
            Stat::Entry if is_pair(&settings.layer, 2) => Self { summed: 0.0, ..plain },
            Stat::Auto | Stat::Entry | Stat::Max => plain,
            Stat::Frobenius => Self { entries: points, ..plain },
            Stat::Operator => Self { entries: points, relative: 1e-6, ..plain },
            // The readout's signs are random, so the features' errors only rescale the output.
            Stat::Output => Self {
                bias: 0.0,
                summed: 0.0,
                relative: plain.relative + of_mean / kernel.max(f64::MIN_POSITIVE),
                ..plain
            },
        }
    }

    /// Sizes within this below a threshold count as reaching it, or an atom on it would fall either way.
    pub fn slack(&self, width: usize) -> f64 {
        let roundings = (width.min(LONGEST_SUM) as f64).sqrt();
        if self.has_atoms { 4.0 * self.bias + 2.0 * HALF_ULP * self.summed * roundings } else { 0.0 }
    }

    /// The bias of a mean of the statistic, where it is about this size.
    pub fn of_size(&self, width: usize, size: f64) -> f64 {
        // This is as likely to add to a deviation as to take from it, so it counts in quadrature.
        let summing = self.entries * 0.5 * HALF_ULP * self.summed * width.min(LONGEST_SUM) as f64;
        self.entries * self.bias + summing * (summing / (size + summing).max(f64::MIN_POSITIVE)) + self.relative * size
    }

    pub fn of_threshold(&self, width: usize, t: f64) -> f64 {
        self.of_size(width, t) + self.slack(width)
    }

    pub fn relative(&self) -> f64 {
        self.relative
    }
}
