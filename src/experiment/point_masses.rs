//! Where a summand's values pile up, so that f32 cannot count next to them.

use crate::math::special::normal_quantile;
use crate::model::{Activation, Pair};

/// Thresholds this close to a pile, relatively, are never reported.
pub const PILE_MARGIN: f64 = 1e-4;
/// The points along each normal, in a grid that shows how common a kind of summand is.
const SIDE: usize = 32;

/// The deviations from K at which the summand can pile up: where it is 0, and where φ saturates.
/// f32 rounds a whole pile onto one value, so counts next to it are wrong.
#[derive(Clone)]
pub struct PointMasses {
    deviations: Vec<f64>,
    kernel: f64,
}

impl PointMasses {
    pub fn new(phi: &Activation, kernel: f64) -> Self {
        let levels = saturation_levels(phi);
        Self {
            deviations: levels.iter().flat_map(|a| levels.iter().map(move |b| (a * b - kernel).abs())).collect(),
            kernel,
        }
    }

    /// The piles of a mean of `width` summands. It lies in one only if every summand does, or nearly.
    pub fn at_width(mut self, typical: &[f64], width: usize) -> Self {
        let margin = (width as f64 * PILE_MARGIN).min(0.5);
        let sizes = typical.iter().map(|summand| (summand - self.kernel).abs());
        let near = sizes.filter(|size| self.deviations.iter().any(|pile| (size - pile).abs() <= margin * pile)).count();
        // A row of the grid is added for what the grid may miss.
        let share = (near + SIDE) as f64 / (SIDE * SIDE) as f64;
        if share.powf(width as f64) < 1e-12 {
            self.deviations.clear();
        }
        self
    }

    /// The piles of a deep network's kernel, which fades to 0 or saturates only in narrow layers.
    pub fn in_network(mut self, width: usize, depth: usize) -> Self {
        self.deviations.retain(|_| width < 128 * depth);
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
pub fn is_lumpy(phi: &Activation, typical: &[f64]) -> bool {
    let levels = saturation_levels(phi);
    let is_at = |summand: f64, level: f64| (summand - level).abs() < 1e-3 * level.abs();
    let saturated = |&summand: &f64| levels.iter().any(|a| levels.iter().any(|b| is_at(summand, a * b)));
    5 * typical.iter().filter(|summand| saturated(summand)).count() > SIDE * SIDE
}

fn saturation_levels(phi: &Activation) -> Vec<f64> {
    let sides = phi.growths().into_iter().zip([1e15, -1e15]);
    sides.filter(|(growth, _)| growth.is_bounded()).map(|(_, x)| phi.eval(x)).chain([0.0]).collect()
}

/// On a grid of equally likely points.
pub fn typical_summands(phi: &Activation, pair: Pair) -> Vec<f64> {
    let nodes: Vec<f64> =
        (0..SIDE / 2).map(|at| normal_quantile((at as f64 + 0.5) / SIDE as f64)).flat_map(|z| [z, -z]).collect();
    nodes.iter().flat_map(|&u| nodes.iter().map(move |&v| pair.summand(phi, u, v))).collect()
}
