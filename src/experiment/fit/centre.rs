//! What is subtracted from a sample, and how far that may be from the law's own centre.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// See [`are_sizes`]. A half-normal law has 2.1, Pareto(10) 0.8, and a log-normal law 1.6 at σ = 0.5 and 0.26 at 0.25.
const LEAST_FOR_SIZES: f64 = 1.0 / 3.0;
/// Ties can make the near side of the median as short as they like.
const MOST_SKEW: f64 = 10.0;

/// Where an estimate peaks at the true centre, its largest change is a bias, and not the edge of a spread. At this
/// weight, a sum in quadrature still leaves room for the estimate's own error beyond that bias.
pub const BIAS_WEIGHT: f64 = 1.5;

/// What is subtracted from a sample's values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Centre {
    /// Its median, to within a two-thousandth of the interquartile range.
    Median,
    /// Its mean.
    Mean,
    /// Nothing.
    None,
}

/// Whether values of one sign, with these 0.05, 0.5 and 0.95 quantiles, are already distances from 0.
///
/// Sizes are skewed away from 0, and reach about as far beyond their median as that lies from 0. Gains and heights
/// have one sign too, but are nearly symmetric, and far from 0 for their spread. The test is of the product of the two.
pub fn are_sizes(quantiles: [f64; 3]) -> bool {
    let [a, median, b] = quantiles.map(f64::abs);
    let (near, far) = (median - a.min(b), a.max(b) - median);
    let skew = (far / near - 1.0).min(MOST_SKEW);
    median == 0.0 || skew * far / median >= LEAST_FOR_SIZES
}

/// Whether values with those quantiles lie around a centre of their own, with a gap between them and 0.
pub fn are_apart_from_zero(quantiles: [f64; 3]) -> bool {
    let is_far = |quantile: &f64| quantile / quantiles[1] > 0.5;
    quantiles.iter().all(is_far) && !are_sizes(quantiles)
}

/// Other centres that the sample allows, as shifts from its own.
///
/// An estimate can peak or dip at the true centre, as a uniform law's order does, so its slope there says nothing of
/// its error. It is worked out again at each of these.
#[derive(Clone, Copy)]
pub struct Shifts {
    /// The ends of the centre's 95% interval.
    ends: [f64; 2],
    /// The shifts towards each.
    steps: u32,
}

impl Shifts {
    pub const NONE: Self = Self { ends: [0.0; 2], steps: 0 };

    /// They are close enough together to find a peak in a tail that halves over the distance `halving`.
    pub fn new(ends: [f64; 2], halving: f64) -> Self {
        let reach = Self { ends, steps: 1 }.reach();
        Self { ends, steps: ((4.0 * reach / halving).ceil() as u32).clamp(2, 12) }
    }

    pub fn reach(self) -> f64 {
        self.each().map(f64::abs).fold(0.0, f64::max)
    }

    pub fn each(self) -> impl Iterator<Item = f64> {
        let towards = move |end: f64| (1..=self.steps).map(move |step| end * f64::from(step) / f64::from(self.steps));
        self.ends.into_iter().flat_map(towards).filter(|&shift| shift != 0.0 && shift.is_finite())
    }

    /// The most that they lower an estimate, and the most that they raise it.
    pub fn changes(self, estimate_at: impl Fn(f64) -> Option<f64>) -> [f64; 2] {
        let Some(own) = self.each().next().and_then(|_| estimate_at(0.0)) else { return [0.0; 2] };
        self.each()
            .filter_map(estimate_at)
            .fold([0.0; 2], |[down, up], moved| [down.max(own - moved), up.max(moved - own)])
    }

    /// What the centre's error adds to an estimate's 95% margin, in quadrature.
    pub fn margin(self, estimate_at: impl Fn(f64) -> Option<f64>) -> f64 {
        let [down, up] = self.changes(estimate_at);
        BIAS_WEIGHT * down.max(up)
    }
}
