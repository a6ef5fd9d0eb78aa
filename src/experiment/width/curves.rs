//! Survival curves and quantiles of the deviation: counted, and for one entry convolved.

use super::entry_law::EntryLaw;
use super::plan::WidthPlan;
use super::rounding_error::RoundingError;
use super::settings::Settings;
use crate::compute::tally::SMALLEST_BINNED;
use crate::compute::width::tally::DeviationTally;
use crate::experiment::curve::{FEWEST_HITS, PAPER_WINDOW, Point, rounding_of};
use crate::experiment::point_masses::{PointMasses, is_lumpy, typical_summands};
use crate::experiment::slope::{Counts, Slope, Threshold, ln_window};
use crate::math::geomspace;
use crate::model::Stat;
use crate::results::{CurvePoint, Quantile};
use crate::stats::histogram::OpenHistogram;
use crate::stats::interval::{Z_95, binomial};
use crate::stats::survival::{Stratum, fit_slope, spread_geometrically};
use crate::theory::convolution::TRUSTED_WITHIN;

const COUNTED_POINTS: usize = 40;
const DEEP_POINTS: usize = 60;
/// The convolution is given as exact only within this error in ln P.
const EXACT_WITHIN: f64 = 0.01;

/// What limits one channel's curves at every width.
pub struct Resolution {
    /// The thresholds asked for, in the kernel's units.
    at: Vec<f64>,
    unit: f64,
    pub rounding_error: RoundingError,
    /// Of one neuron, if one entry is measured.
    point_masses: Option<PointMasses>,
    typical_summands: Vec<f64>,
    is_lumpy: bool,
    /// Of a deep network.
    depth: Option<usize>,
}

impl Resolution {
    pub fn new(settings: &Settings, plan: &WidthPlan, at: usize) -> Self {
        let ((phi, depth), channel) = (settings.channels()[at], &plan.channels[at]);
        let typical_summands = typical_summands(phi, plan.pair);
        let is_saturated = channel.deep.as_ref().map_or_else(|| is_lumpy(phi, &typical_summands), |deep| deep.is_lumpy);
        Self {
            at: settings.at.iter().map(|t| t * channel.scale(settings)).collect(),
            unit: channel.unit,
            rounding_error: RoundingError::new(settings, plan, at),
            point_masses: (settings.stat == Stat::Entry).then(|| PointMasses::new(phi, channel.kernel)),
            // Two values put the deviations exactly on their lattice, which the blur's slack allows for.
            is_lumpy: is_saturated && phi.expr().two_valued().is_none(),
            typical_summands,
            depth: channel.deep.as_ref().map(|_| depth),
        }
    }

    pub fn curves<'a>(&'a self, cell: &'a DeviationTally, width: usize) -> Curves<'a> {
        let Self { ref at, unit, rounding_error, is_lumpy, .. } = *self;
        let survival = cell.histogram.survival().into_iter().map(|(edge, count)| (edge * unit, count)).collect();
        let point_masses = self.point_masses.clone().map(|point_masses| match self.depth {
            Some(depth) => point_masses.in_network(width, depth),
            None => point_masses.at_width(&self.typical_summands, width),
        });
        Curves { at, cell, unit, rounding_error, width, point_masses, is_lumpy, survival }
    }
}

/// One channel's, at one width.
pub struct Curves<'a> {
    at: &'a [f64],
    cell: &'a DeviationTally,
    unit: f64,
    rounding_error: RoundingError,
    width: usize,
    point_masses: Option<PointMasses>,
    /// Whether saturation puts the deviations on a lattice.
    is_lumpy: bool,
    /// The histogram's edges, with the count at or above each.
    survival: Vec<(f64, u64)>,
}

struct Histogram<'a> {
    curves: &'a Curves<'a>,
    law: Option<&'a EntryLaw<'a>>,
    stratum: [Stratum; 1],
}

impl Counts for Histogram<'_> {
    fn ln_p(&self, bin: usize) -> f64 {
        (self.stratum[0].hits[bin] as f64 / self.stratum[0].samples as f64).ln()
    }

    fn is_solid(&self, bin: usize) -> bool {
        self.stratum[0].hits[bin] as f64 >= FEWEST_HITS
    }

    fn sampled_slope(&self, thresholds: &[Threshold]) -> Option<(f64, f64)> {
        fit_slope(&self.stratum, thresholds)
    }

    fn point(&self, (bin, _): Threshold) -> Point {
        self.curves.point(self.curves.survival[bin], self.law)
    }
}

impl Curves<'_> {
    pub fn resolves(&self, t: f64) -> bool {
        t > (1024.0 * SMALLEST_BINNED * self.unit).max(2.0 * self.rounding_error.slack().at(self.width))
            && self.point_masses.as_ref().is_none_or(|point_masses| point_masses.resolves(t))
    }

    /// The thresholds asked for, or edges from the bulk to the largest sample, with their counts.
    fn counts(&self) -> Vec<(f64, u64)> {
        if !self.at.is_empty() {
            let counts = self.cell.beyond.iter().copied().chain(std::iter::repeat(0));
            return self.at.iter().copied().zip(counts).filter(|&(t, _)| self.resolves(t)).collect();
        }
        let inside = |&(_, &(t, count)): &(usize, &(f64, u64))| {
            count > 0 && count as f64 <= 0.6 * self.cell.sizes.count as f64 && self.resolves(t)
        };
        let edges: Vec<(usize, f64)> =
            self.survival.iter().enumerate().filter(inside).map(|(bin, &(t, _))| (bin, t)).collect();
        spread_geometrically(&edges, COUNTED_POINTS).into_iter().map(|(bin, _)| self.survival[bin]).collect()
    }

    /// The trials at or above the first edge from `t` on.
    fn count_at(&self, t: f64) -> u64 {
        self.survival.get(self.survival.partition_point(|&(edge, _)| edge < t)).map_or(0, |&(_, count)| count)
    }

    /// Whether the bins around a threshold hold far more trials than those beyond them.
    pub fn has_atom_at(&self, t: f64) -> bool {
        let between = |low: f64, high: f64| self.count_at(t * low) - self.count_at(t * high);
        between(0.99, 1.01) > 20 + 3 * between(0.97, 0.99).max(between(1.01, 1.03))
    }

    fn rounding_at(&self, t: f64) -> f64 {
        let ln_count = |t: f64| (self.count_at(t) as f64).ln();
        // f32 rounds what is nearly saturated onto the lattice, from either side of a threshold there.
        let atom = self.is_lumpy && self.has_atom_at(t);
        let in_doubt = if atom { ln_count(0.99 * t) - ln_count(1.01 * t).max(0.0) } else { 0.0 };
        in_doubt + rounding_of(ln_count, t, self.rounding_error.of_threshold(self.width, t), 0.03 * t)
    }

    /// ln P and its error. On a lattice the grids can agree by chance, or on the middle of a jump,
    /// so there they must agree nearby too, and fall no faster across `t` than on either side of it.
    fn exact_at(&self, law: &EntryLaw<'_>, t: f64, within: f64) -> Option<(f64, f64)> {
        let (ln_p, mut error) = law.ln_survival(t, within)?;
        for gap in [0.002, 0.02].into_iter().filter(|_| self.is_lumpy && self.width > 1) {
            let [a, b, c, d] = [-3.0, -1.0, 1.0, 3.0].map(|step| law.ln_survival(t * (1.0 + step * gap), within));
            let nearby = [a?, b?, c?, d?];
            let [before, across, after] = [0, 1, 2].map(|at| nearby[at].0 - nearby[at + 1].0);
            let jump = (across - 0.5 * (before + after)).abs();
            error = nearby.iter().fold(error.max(jump), |worst, near| worst.max(near.1));
        }
        (error <= within).then_some((ln_p, error))
    }

    pub fn counted(&self, law: Option<&EntryLaw<'_>>) -> Vec<Point> {
        self.counts().into_iter().map(|counted| self.point(counted, law)).collect()
    }

    /// Over the concentration paper's window, whichever thresholds the curve itself has.
    pub fn slope(&self, law: Option<&EntryLaw<'_>>) -> Slope {
        let hits = self.survival.iter().map(|&(_, count)| count).collect();
        let counts = Histogram {
            curves: self,
            law,
            stratum: [Stratum { ln_weight: 0.0, samples: self.cell.sizes.count, hits }],
        };
        let usable = self.survival.iter().map(|&(t, _)| t).enumerate().filter(|&(_, t)| self.resolves(t));
        let fitted = counts.inside(&Vec::from_iter(usable), ln_window(PAPER_WINDOW));
        counts.slope(&fitted, &Vec::from_iter(fitted.iter().map(|&threshold| counts.point(threshold))))
    }

    fn point(&self, (t, count): (f64, u64), law: Option<&EntryLaw<'_>>) -> Point {
        let trials = self.cell.sizes.count;
        Point {
            t,
            count,
            samples: Some(trials),
            ln_p: (count as f64 / trials as f64).ln(),
            interval: binomial(count, trials).map(f64::ln),
            rounding: self.rounding_at(t),
            exact: law.and_then(|law| self.exact_at(law, t, EXACT_WITHIN)),
        }
    }

    /// The convolved curve, with its numerical error as the interval and the plain count beside it.
    /// A point whose error is too large has no value. The flag says whether all have one.
    pub fn convolved(&self, law: &EntryLaw<'_>, down_to: f64) -> (Vec<CurvePoint>, bool) {
        let edges = geomspace(law.quantile(0.7f64.ln()), law.quantile(down_to.ln()), DEEP_POINTS);
        let counted = |t: f64| (t, self.count_at(t));
        let mut thresholds: Vec<(f64, u64)> = match self.at {
            [] => edges
                .map(|t| OpenHistogram::edge_above(t / self.unit) * self.unit)
                .filter(|&t| self.resolves(t))
                .map(counted)
                .collect(),
            _ => self.counts(),
        };
        thresholds.dedup();
        let values: Vec<_> = thresholds.iter().map(|&(t, _)| self.exact_at(law, t, TRUSTED_WITHIN)).collect();
        let kept = thresholds.iter().zip(&values).filter(|(_, value)| value.is_some() || !self.at.is_empty());
        let points = kept.map(|(&(t, count), value)| {
            let (ln_p, error) = value.unwrap_or((f64::NAN, f64::NAN));
            let exact = (error <= EXACT_WITHIN).then_some((ln_p, error));
            Point { t, count, samples: None, ln_p, interval: [ln_p - error, ln_p + error], rounding: 0.0, exact }
                .reported()
        });
        (points.collect(), values.iter().all(Option::is_some))
    }

    /// The quantiles that the trials can support. Intervals are of order statistics, widened to bin edges.
    pub fn quantiles(&self) -> Vec<Quantile> {
        let trials = self.cell.sizes.count as f64;
        let bin_with = |above: f64| {
            self.survival.partition_point(|&(_, count)| count as f64 >= above).clamp(1, self.survival.len() - 1) - 1
        };
        let edge = |bin: usize| {
            Some(self.survival[bin].0).filter(|&edge| edge > SMALLEST_BINNED * self.unit * 1.01).unwrap_or(0.0)
        };
        let quantile = |level: f64| {
            let (above, margin) = (trials * (1.0 - level), Z_95 * (trials * level * (1.0 - level)).sqrt() + 1.0);
            let value = 0.5 * (edge(bin_with(above)) + edge(bin_with(above) + 1));
            let rounding_error = self.rounding_error.of_threshold(self.width, value);
            let (low, high) = (
                (edge(bin_with(above + margin)) - rounding_error).max(0.0),
                edge(bin_with(above - margin) + 1) + rounding_error,
            );
            Quantile { level, value, low, high }
        };
        [0.5, 0.9, 0.99, 0.999, 0.9999]
            .into_iter()
            .filter(|level| trials * (1.0 - level) >= 9.0)
            .map(quantile)
            .collect()
    }
}
