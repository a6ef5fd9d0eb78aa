//! What the survival curves of `tail` and `width` have in common.

use std::f64::consts::LN_10;

use serde_json::{Value, json};

use crate::math::special::{ln_complement, normal_quantile};
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::stats::interval::Z_95;

/// Thresholds this close to a pile, relatively, are never reported.
pub const PILE_MARGIN: f64 = 1e-4;
/// The points along each normal, in a grid that shows how common a kind of summand is.
const SIDE: usize = 32;

/// The deviations from K at which the summand can pile up: where it is 0, and where φ saturates.
/// f32 rounds a whole pile onto one value, so counts next to it are wrong.
pub struct Piles {
    deviations: Vec<f64>,
    kernel: f64,
}

impl Piles {
    pub fn new(phi: &Activation, kernel: f64) -> Self {
        let levels = saturation_levels(phi);
        Self {
            deviations: levels.iter().flat_map(|a| levels.iter().map(move |b| (a * b - kernel).abs())).collect(),
            kernel,
        }
    }

    /// The piles of a mean of `width` summands. It lies in one only if every summand does, or nearly.
    pub fn at_width(mut self, phi: &Activation, pair: Pair, width: usize) -> Self {
        let margin = (width as f64 * PILE_MARGIN).min(0.5);
        let sizes = typical_summands(phi, pair).into_iter().map(|summand| (summand - self.kernel).abs());
        let near = sizes.filter(|size| self.deviations.iter().any(|pile| (size - pile).abs() <= margin * pile)).count();
        // A row of the grid is added for what the grid may miss.
        let share = (near + SIDE) as f64 / (SIDE * SIDE) as f64;
        if share.powf(width as f64) < 1e-12 {
            self.deviations.clear();
        }
        self
    }

    /// Whether f32 can count against this threshold.
    pub fn resolves(&self, t: f64) -> bool {
        t.is_finite()
            && t > PILE_MARGIN * self.kernel.abs()
            && self.deviations.iter().all(|pile| (t - pile).abs() > PILE_MARGIN * pile)
    }
}

/// Whether φ is saturated so often that a layer's sum lies on or next to a lattice.
pub fn is_lumpy(phi: &Activation, pair: Pair) -> bool {
    let levels = saturation_levels(phi);
    let is_at = |summand: f64, level: f64| (summand - level).abs() < 1e-3 * level.abs();
    let saturated = |&summand: &f64| levels.iter().any(|a| levels.iter().any(|b| is_at(summand, a * b)));
    5 * typical_summands(phi, pair).iter().filter(|summand| saturated(summand)).count() > SIDE * SIDE
}

fn saturation_levels(phi: &Activation) -> Vec<f64> {
    let sides = phi.growths().into_iter().zip([1e15, -1e15]);
    sides.filter(|(growth, _)| growth.is_bounded()).map(|(_, x)| phi.eval(x)).chain([0.0]).collect()
}

/// On a grid of equally likely points.
fn typical_summands(phi: &Activation, pair: Pair) -> Vec<f64> {
    let nodes: Vec<f64> =
        (0..SIDE / 2).map(|at| normal_quantile((at as f64 + 0.5) / SIDE as f64)).flat_map(|z| [z, -z]).collect();
    nodes.iter().flat_map(|&u| nodes.iter().map(move |&v| pair.summand(phi, u, v))).collect()
}

/// One point of a `curve`, in natural logarithms.
pub struct Point {
    pub t: f64,
    pub count: u64,
    /// If the count is binomial, out of this many.
    pub samples: Option<u64>,
    pub ln_p: f64,
    /// For sampling alone.
    pub interval: [f64; 2],
    /// What f32 may add on either side.
    pub rounding: f64,
    /// With its numerical error.
    pub exact: Option<(f64, f64)>,
}

impl Point {
    pub fn json(&self) -> Value {
        json!({
            "t": self.t,
            "count": self.count,
            "log10_p": self.ln_p / LN_10,
            "log10_p_low": (self.interval[0] - self.rounding) / LN_10,
            "log10_p_high": (self.interval[1] + self.rounding).clamp(f64::NEG_INFINITY, 0.0) / LN_10,
            "log10_p_exact": self.exact.map(|(ln_p, _)| ln_p / LN_10),
            "log10_p_rounding": self.rounding / LN_10,
        })
    }

    /// The standard errors between the estimate and the exact value, beyond what their other errors explain.
    pub fn disagreement(&self) -> f64 {
        let Some((exact, error)) = self.exact else { return 0.0 };
        let nearest = self.ln_p.max(exact - error - self.rounding).min(exact + error + self.rounding).min(0.0);
        let Some(samples) = self.samples else {
            return (self.ln_p - nearest).abs() * Z_95 / (self.ln_p - self.interval[0]);
        };
        // The likelihood ratio, which holds for a few hits too.
        let term = |count: u64, ln_p: f64| {
            if count == 0 { 0.0 } else { count as f64 * ((count as f64 / samples as f64).ln() - ln_p) }
        };
        (2.0 * (term(self.count, nearest) + term(samples - self.count, ln_complement(nearest))).max(0.0)).sqrt()
    }
}

/// The error in ln P from an error `blur` in the threshold, by the slope of a curve across `t` ± `step`.
pub fn rounding_of(ln_survival: impl Fn(f64) -> f64, t: f64, blur: f64, step: f64) -> f64 {
    let step = step.max(blur);
    let [before, at, after] = [t - step, t, t + step].map(ln_survival);
    let falls = [before - at, at - after].into_iter().filter(|fall| fall.is_finite());
    falls.fold(0.0, f64::max) * blur / step
}
