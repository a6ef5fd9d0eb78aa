//! What the survival curves of `tail` and `width` have in common.

use std::f64::consts::LN_10;

use serde_json::{Value, json};

use crate::math::special::normal_quantile;
use crate::model::activation::Activation;
use crate::model::pair::Pair;

/// Thresholds this close to a pile, relatively, are never reported.
pub const PILE_MARGIN: f64 = 1e-4;

/// The deviations from K at which the summand can pile up: where it is 0, and where φ saturates.
/// f32 rounds a whole pile onto one value, so counts next to it are wrong.
pub struct Piles {
    deviations: Vec<f64>,
    kernel: f64,
}

impl Piles {
    pub fn new(phi: &Activation, kernel: f64) -> Self {
        let sides = phi.growths().into_iter().zip([1e15, -1e15]);
        let levels: Vec<f64> =
            sides.filter(|(growth, _)| growth.is_bounded()).map(|(_, x)| phi.eval(x)).chain([0.0]).collect();
        Self {
            deviations: levels.iter().flat_map(|a| levels.iter().map(move |b| (a * b - kernel).abs())).collect(),
            kernel,
        }
    }

    /// The piles of a mean of `width` summands. It lies in one only if every summand does, or nearly.
    pub fn at_width(mut self, phi: &Activation, pair: Pair, width: usize) -> Self {
        const SIDE: usize = 32;
        let margin = (width as f64 * PILE_MARGIN).min(0.5);
        let nodes: Vec<f64> =
            (0..SIDE / 2).map(|at| normal_quantile((at as f64 + 0.5) / SIDE as f64)).flat_map(|z| [z, -z]).collect();
        let sizes =
            nodes.iter().flat_map(|&u| nodes.iter().map(move |&v| (pair.summand(phi, u, v) - self.kernel).abs()));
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

/// One point of a `curve`, from natural logarithms.
pub fn point(t: f64, count: u64, ln_p: f64, [low, high]: [f64; 2], ln_exact: Option<f64>) -> Value {
    json!({
        "t": t,
        "count": count,
        "log10_p": ln_p / LN_10,
        "log10_p_low": low / LN_10,
        "log10_p_high": high / LN_10,
        "log10_p_exact": ln_exact.map(|ln_p| ln_p / LN_10),
    })
}
