//! How far f32 can move a network's statistic.

use super::channel::Channel;
use super::plan::WidthPlan;
use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::compute::statistic::norm::Traits;
use crate::compute::width::measure::{LONGEST_SUM, Slack};
use crate::experiment::rounding::{HALF_ULP, Rounding};
use crate::model::Stat;
use crate::rng::draws::WeightLaw;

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
    pub fn new(settings: &Settings, plan: &WidthPlan, at: usize) -> Self {
        let (&Channel { kernel, variance, ref deep, .. }, (phi, _)) = (&plan.channels[at], settings.channels()[at]);
        let of_mean = match deep {
            Some(deep) => deep.rounding,
            None => Rounding::new(phi, plan.pair, kernel, 9.5, false).of_mean,
        };
        let size = if variance.is_finite() { kernel.hypot(variance.sqrt()) } else { kernel.abs() };
        let is_discrete = settings.layer.weights == WeightLaw::Rademacher || phi.expr().two_valued().is_some();
        let has_atoms = is_discrete && settings.stat == Stat::Entry;
        let plain = Self { bias: of_mean, summed: size, entries: 1.0, relative: 2.0 * HALF_ULP, has_atoms };
        let points = settings.layer.rows as f64;
        match settings.stat.scope() {
            Scope::Entry if settings.is_of_fused_pair() => Self { summed: 0.0, ..plain },
            Scope::Entry => plain,
            Scope::Matrix(norm) => {
                let Traits { growth, tolerance, .. } = norm.traits();
                Self {
                    entries: points.powi(growth),
                    relative: plain.relative.max(tolerance),
                    has_atoms: is_discrete && growth == 0,
                    ..plain
                }
            }
            // The readout's signs are random, so the features' errors only rescale the output.
            Scope::Output => Self {
                bias: 0.0,
                summed: 0.0,
                relative: plain.relative + of_mean / kernel.max(f64::MIN_POSITIVE),
                ..plain
            },
        }
    }

    pub fn slack(&self) -> Slack {
        if self.has_atoms {
            Slack { fixed: 4.0 * self.bias, for_each_term: 2.0 * HALF_ULP * self.summed }
        } else {
            Slack::default()
        }
    }

    /// The bias of a mean of the statistic, where it is about this size.
    pub fn of_size(&self, width: usize, size: f64) -> f64 {
        // This is as likely to add to a deviation as to take from it, so it counts in quadrature.
        let summing = self.entries * 0.5 * HALF_ULP * self.summed * width.min(LONGEST_SUM) as f64;
        self.entries * self.bias + summing * (summing / (size + summing).max(f64::MIN_POSITIVE)) + self.relative * size
    }

    pub fn of_threshold(&self, width: usize, t: f64) -> f64 {
        self.of_size(width, t) + self.slack().at(width)
    }

    pub fn relative(&self) -> f64 {
        self.relative
    }
}
