//! The law of one kernel entry at width N, by convolving the one-neuron law with itself.
//!
//! Q_N is a mean of N independent summands, so the law of N·(Q_N − K) is the N-fold convolution of
//! the centred one-neuron law. Laws of 1, 2, 4, … summands are found by doubling, and any N is a sum
//! of those. That covers light tails, where all neurons shift, and heavy ones, where one jumps.
//!
//! Each law is held as point masses on three grids, each twice as fine as the last. Splitting a
//! mass between two nodes keeps its mean and adds to its variance, so a grid of step h gives
//! ln P + c·h² + …. Richardson extrapolation removes that term:
//!
//! ```text
//! ln P ≈ fine + (fine − coarse) / (2² − 1)
//! ```
//!
//! The two finer grids give the value, and the two coarser a rougher one to check it against.
//! See Press et al., *Numerical Recipes*, 3rd edition, section 4.3.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rayon::prelude::*;

use super::lattice::{Lattice, Tails};
use crate::math::{GOLDEN_STEP, bisect, largest, linspace, sorted};
use crate::model::{Activation, Pair};
use crate::watch::Phase;

const GUIDE_NODES: usize = 400;
/// Halving the step divides the error by this.
const GAIN_PER_HALVING: f64 = 4.0;
/// The share of the extrapolation's span that counts as error, in case the two extrapolations agree by chance.
const DOUBTED_SHARE: f64 = 0.1;
/// The error in ln P of the one-neuron law's own quadrature, which the grids do not show.
const LEAST_ERROR: f64 = 1e-3;
/// Masses this far below the deepest probability wanted, in ln P, cannot add up to anything that matters.
const NEGLIGIBLE_BELOW: f64 = 40.0;
/// Plain sampling ends above this ln P in any feasible run, and coarse grids reach it.
pub const SHALLOW: f64 = -28.0;
/// A value whose error in ln P is larger than this is not to be reported.
pub const TRUSTED_WITHIN: f64 = 0.1;

/// The laws of sums of 1, 2, 4, … centred summands, in units of one summand's deviation.
pub struct WidthLaws {
    doublings: Vec<Sum>,
    deviation: f64,
    /// E|V − K|, which N times over bounds the bulk where tails are very heavy.
    mean_gap: f64,
    ln_least: f64,
    cells: usize,
}

#[derive(Clone)]
struct Sum {
    terms: usize,
    lattices: Vec<Lattice>,
}

/// The law of |Q_N − K| at one width.
pub struct WidthLaw {
    tails: Vec<Tails>,
    /// Turns a threshold into a sum in the lattice's units.
    stretch: f64,
}

impl WidthLaws {
    /// Ready for widths up to `widest` and probabilities down to exp(`ln_depth`). In a deep tail
    /// the grids are refined until the far end is within `TRUSTED_WITHIN`, or they are too large.
    /// `None` if `phase` has no time for it.
    pub fn new(
        phi: &Activation,
        pair: Pair,
        moments: [f64; 2],
        widest: usize,
        ln_depth: f64,
        phase: &Phase<'_>,
    ) -> Option<Self> {
        // A bounded summand's law ends, and no grid resolves the very end.
        let most = if pair.summand_growth(phi).is_bounded() { 2048 } else { 4096 };
        let (mut cells, most) = if ln_depth < SHALLOW { (1024, most) } else { (256, 256) };
        loop {
            let mut laws = phase.if_time(|| Self::of_one_neuron(phi, pair, moments, widest, ln_depth, cells))?;
            for level in 0..widest.ilog2() as usize {
                laws.doublings.push(phase.if_time(|| laws.add(&laws.doublings[level], &laws.doublings[level]))?);
            }
            let trusted = |law: WidthLaw| {
                let error_at =
                    |ln_p: f64| law.ln_survival(law.quantile(ln_p)).map_or(f64::INFINITY, |(_, error)| error);
                linspace(0.7 * ln_depth, ln_depth, 20).all(|ln_p| error_at(ln_p) <= 0.8 * TRUSTED_WITHIN)
            };
            if cells == most || trusted(laws.at(widest, phase)?) {
                return Some(laws);
            }
            cells *= 2;
        }
    }

    fn of_one_neuron(
        phi: &Activation,
        pair: Pair,
        [kernel, variance]: [f64; 2],
        widest: usize,
        ln_depth: f64,
        cells: usize,
    ) -> Self {
        let deviation = variance.sqrt();
        let ln_least = ln_depth - (widest as f64).ln() - NEGLIGIBLE_BELOW;
        // Polar nodes, with each ray's radii shifted so that together they leave no gaps.
        let points = |side: usize| {
            // Heavy summands carry their variance further out than `ln_least` alone would reach.
            let step = (-2.0 * ln_least).sqrt().max(super::kernel::reach(phi)) / side as f64;
            rays(phi, pair, side).enumerate().flat_map(move |(ray, (angle, share))| {
                let (sin, cos) = angle.sin_cos();
                let shift = (0.5 + ray as f64 * GOLDEN_STEP).fract();
                (0..side).map(move |i| {
                    let r = (i as f64 + shift) * step;
                    (
                        (pair.summand(phi, r * cos, r * sin) - kernel) / deviation,
                        share * r * Lattice::weight(-0.5 * r * r),
                    )
                })
            })
        };
        let coarse: Vec<(f64, f64)> = points(256).collect();
        let mass: f64 = coarse.iter().map(|(_, weight)| weight).sum();
        let mean_gap = coarse.iter().map(|(value, weight)| value.abs() * (weight / mass)).sum();
        let mut laws = Self { doublings: Vec::new(), deviation, mean_gap, ln_least, cells };
        let ends = [-1.0, 1.0].map(|side| 1.02 * side * largest(coarse.iter().map(|(value, _)| side * value)));
        let guide = Lattice::from_points(laws.guide_nodes(1, ends), coarse.into_iter());
        let lattices = laws.on_three_grids(&guide, |_, nodes| {
            let side = (nodes.len() - 1) / 2;
            Lattice::from_points(nodes, points(side)).centred()
        });
        laws.doublings.push(Sum { terms: 1, lattices });
        laws
    }

    pub fn at(&self, width: usize, phase: &Phase<'_>) -> Option<WidthLaw> {
        let mut parts = self.doublings.iter().filter(|part| width & part.terms != 0);
        let first = parts.next().expect("a width is at least 1").clone();
        let sum = parts.try_fold(first, |sum, part| phase.if_time(|| self.add(&sum, part)))?;
        Some(WidthLaw { tails: sum.lattices.iter().map(Tails::new).collect(), stretch: width as f64 / self.deviation })
    }

    fn add(&self, a: &Sum, b: &Sum) -> Sum {
        let (x, y, terms) = (&a.lattices[0], &b.lattices[0], a.terms + b.terms);
        let ends = [0, self.cells].map(|end| x.nodes[end] + y.nodes[end]);
        let guide = x.convolve(y, self.guide_nodes(terms, ends), self.ln_least);
        let lattices = self
            .on_three_grids(&guide, |grid, nodes| a.lattices[grid].convolve(&b.lattices[grid], nodes, self.ln_least));
        Sum { terms, lattices }
    }

    /// Nodes that are even across the bulk and geometric beyond it.
    fn guide_nodes(&self, terms: usize, ends: [f64; 2]) -> Vec<f64> {
        let bulk = (terms as f64).sqrt().min(terms as f64 * self.mean_gap);
        let [low, high] = ends.map(|end| (end / bulk).asinh());
        linspace(low, high, GUIDE_NODES).map(|u| bulk * u.sinh()).collect()
    }

    /// Spends half the nodes as the guide does and half evenly in √(−ln P), which gives each
    /// doubling an equal share of the error.
    fn on_three_grids(&self, guide: &Lattice, build: impl Fn(usize, Vec<f64>) -> Lattice + Sync) -> Vec<Lattice> {
        let [below, above] = guide.ln_tails();
        let first = below.partition_point(|&ln_p| ln_p < self.ln_least).saturating_sub(1);
        let last = above.partition_point(|&ln_p| ln_p >= self.ln_least).min(GUIDE_NODES - 1);
        let depth = |i: usize| {
            // Smoothed by the 1: the root is steep at the median, where nothing needs resolving.
            let root = |ln_p: f64| (1.0 - ln_p.max(self.ln_least)).sqrt();
            root(above[i]) - root(below[i])
        };
        let place = |i: usize| {
            (i - first) as f64 / (last - first) as f64 + (depth(i) - depth(first)) / (depth(last) - depth(first))
        };
        let places: Vec<f64> = (first..=last).map(place).collect();
        let node = |wanted: f64| {
            let cell = places.partition_point(|&place| place <= wanted).clamp(1, places.len() - 1) - 1;
            let share = (wanted - places[cell]) / (places[cell + 1] - places[cell]);
            guide.nodes[first + cell] + share * (guide.nodes[first + cell + 1] - guide.nodes[first + cell])
        };
        (0..3)
            .into_par_iter()
            .map(|grid| build(grid, linspace(0.0, 2.0, (self.cells << grid) + 1).map(node).collect()))
            .collect()
    }
}

/// About `count` angles around the circle, each with its share of a usual step. If φ jumps, the lines X = 0 and Y = 0
/// fall between two steps, since a step that straddled one would put its mass on the wrong side.
fn rays(phi: &Activation, pair: Pair, count: usize) -> impl Iterator<Item = (f64, f64)> {
    let zeros = [FRAC_PI_2, FRAC_PI_2 + pair.rho.acos()].into_iter().flat_map(|angle| [angle, (angle + PI) % TAU]);
    let has_jump = phi.jump().is_some();
    let edges = sorted(zeros.filter(|_| has_jump).chain([0.0, TAU]));
    (1..edges.len()).flat_map(move |sector| {
        let (start, span) = (edges[sector - 1], edges[sector] - edges[sector - 1]);
        let steps = (span / TAU * count as f64).ceil();
        (0..steps as usize)
            .map(move |ray| (start + span * (ray as f64 + 0.5) / steps, span / TAU * count as f64 / steps))
    })
}

impl WidthLaw {
    /// ln P(|Q_N − K| ≥ t) and an estimate of its error, or `None` beyond the grids.
    pub fn ln_survival(&self, t: f64) -> Option<(f64, f64)> {
        let [coarse, middle, fine] = [0, 1, 2].map(|grid| self.tails[grid].ln_survival(t * self.stretch));
        let extrapolated = |coarse: f64, fine: f64| fine + (fine - coarse) / (GAIN_PER_HALVING - 1.0);
        let (rough, best) = (extrapolated(coarse, middle), extrapolated(middle, fine));
        let error = (best - rough).abs() + DOUBTED_SHARE * (fine - middle).abs() + LEAST_ERROR;
        error.is_finite().then_some((best.min(0.0), error))
    }

    /// The t at which the survival falls to exp(`ln_p`), or at which the law ends.
    pub fn quantile(&self, ln_p: f64) -> f64 {
        let threshold = |ln_sum: f64| ln_sum.exp() / self.stretch;
        threshold(bisect(-60.0, 600.0, 50, |ln_sum| {
            self.ln_survival(threshold(ln_sum)).is_some_and(|(value, _)| value > ln_p)
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use statrs::distribution::{ChiSquared, ContinuousCDF};

    use super::*;
    use crate::testing::{assert_close, reference};
    use crate::theory::kernel::{kernel, summand_variance};

    fn laws(name: &str, rho: f64, widest: usize, log10_depth: f64) -> impl Fn(usize) -> WidthLaw + use<> {
        let (phi, pair) = (Activation::built_in(name), Pair::unit(rho));
        let centre = kernel(&phi, pair);
        let (moments, watch) = ([centre, summand_variance(&phi, pair, centre)], crate::watch::Watch::default());
        let laws =
            WidthLaws::new(&phi, pair, moments, widest, log10_depth * LN_10, &watch.begin("testing", 0)).unwrap();
        move |width| laws.at(width, &watch.begin("testing", 0)).unwrap()
    }

    #[test]
    fn every_reference_row_lies_within_the_stated_error() {
        for rows in reference("width_survival").chunk_by(|a, b| a.0[0] == b.0[0]) {
            let laws = laws(&rows[0].0[0], rows[0].number(1), 256, -200.0);
            for row in rows {
                let (ln_p, error) = laws(row.number(2) as usize).ln_survival(row.number(3)).unwrap();
                assert_close(ln_p / LN_10, row.number(4), 0.002 + error / LN_10, row);
                assert!(error < 0.05, "{row:?}: {error}");
            }
        }
    }

    #[test]
    #[ignore = "long"]
    fn sweep_odd_and_huge_widths_follow_the_chi_squared_law() {
        let laws = laws("x", 1.0, 1_000_000, -300.0);
        for (width, log10_p) in [(3, -2.0), (77, -290.0), (1_000_000, -5.0), (1_000_000, -290.0)] {
            let (law, n) = (laws(width), width as f64);
            let t = law.quantile(log10_p * LN_10);
            let chi = ChiSquared::new(n).unwrap();
            let exact = chi.sf(n * (1.0 + t)) + chi.cdf(n * (1.0 - t));
            let (ln_p, error) = law.ln_survival(t).unwrap();
            assert_close(ln_p, exact.ln(), error.min(0.1), (width, log10_p, error));
        }
    }
}
