//! The slope of ln(−ln P) on ln t over a window of a counted survival curve, as `tail` and `width` fit it.

use super::curve::{FEWEST_FIT_POINTS, Point};
use crate::report::known;
use crate::stats::survival::{slope_error, spread_geometrically, weibull_slope};

/// A slope is fitted over about this many geometric thresholds.
pub const FIT_POINTS: usize = 50;

/// A bin's number, and the least size that it counts.
pub type Threshold = (usize, f64);

/// ln P at the top and at the bottom of a window of percentiles.
pub fn ln_window(percentiles: [f64; 2]) -> [f64; 2] {
    percentiles.map(|percentile| (1.0 - percentile / 100.0).ln())
}

/// What the counts of one curve say.
pub trait Counts: Sync {
    fn ln_p(&self, bin: usize) -> f64;
    /// Whether it has hits enough to be fitted.
    fn is_solid(&self, bin: usize) -> bool;
    /// The slope over rising thresholds, with its sampling error.
    fn sampled_slope(&self, thresholds: &[Threshold]) -> Option<(f64, f64)>;
    fn point(&self, threshold: Threshold) -> Point;

    /// The thresholds to fit in a window of ln P, or none if they make no slope.
    fn inside(&self, usable: &[Threshold], [top, bottom]: [f64; 2]) -> Vec<Threshold> {
        let is_inside = |&(bin, _): &Threshold| self.is_solid(bin) && (bottom..=top).contains(&self.ln_p(bin));
        let fitted = spread_geometrically(&Vec::from_iter(usable.iter().copied().filter(is_inside)), FIT_POINTS);
        match fitted[..] {
            [first, .., last] if fitted.len() >= FEWEST_FIT_POINTS && self.ln_p(first.0) > self.ln_p(last.0) => fitted,
            _ => Vec::new(),
        }
    }

    /// `points` are those of the thresholds.
    fn slope(&self, thresholds: &[Threshold], points: &[Point]) -> Slope {
        let (value, sampling) = self.sampled_slope(thresholds).unzip();
        let exact = points.iter().map(|point| Some((point.t, point.exact?.0))).collect::<Option<Vec<_>>>();
        Slope {
            value: known(value),
            sampling: known(sampling),
            rounding: slope_error(&Vec::from_iter(points.iter().map(|point| (point.t, point.ln_p, point.rounding)))),
            exact: known(exact.and_then(|exact| weibull_slope(&exact))),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Slope {
    pub value: Option<f64>,
    /// The standard error from sampling, and the most that f32 can add.
    pub sampling: Option<f64>,
    pub rounding: f64,
    /// The same fit to the exact law.
    pub exact: Option<f64>,
}

impl Slope {
    pub fn se(&self) -> Option<f64> {
        known(self.sampling?.hypot(self.rounding))
    }
}
