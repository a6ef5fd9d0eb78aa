//! What layers share while they are prepared for drawing.

use super::limit::Walk;
use crate::compute::ceilings::Ceilings;
use crate::compute::ops::constants::{Constant, Constants, Map};
use crate::compute::pivoted::{FLOOR, Range};
use crate::model::expr::Expr;

/// States up to this multiple of their usual size can be multiplied and summed.
pub const LARGEST_VALUE: f32 = 1e12;

pub struct Planner<'a> {
    pub walk: Walk<'a>,
    pub constants: Constants,
    pub ceilings: Ceilings,
    /// For the variances of a dense layer's inputs.
    pub range: Range,
    /// Whether the first layer's weights are to be drawn one by one, however many they are.
    pub draws_first_weights: bool,
    /// Each function of normal values that is applied, with its largest gain, by which a GPU is checked.
    pub probes: Vec<(Expr, f64)>,
}

impl Planner<'_> {
    /// The row that turns values in the first units into values in the second.
    pub fn ratios(&mut self, from: &[f64], to: &[f64]) -> Constant {
        self.constants.row(|point| from[point] / to[point])
    }

    /// As [`Constants::map`], for a function that a GPU's check is to cover.
    pub fn probed_map(&mut self, phi: &Expr, most: f32, scaling: impl Fn(usize) -> [f64; 2]) -> Map {
        let gain = (0..self.constants.columns).map(|point| scaling(point)[0]).fold(0.0, f64::max);
        match self.probes.iter_mut().find(|(known, _)| known == phi) {
            Some((_, largest)) => *largest = largest.max(gain),
            None => self.probes.push((phi.clone(), gain)),
        }
        self.constants.map(phi, [0.0, most], scaling)
    }

    /// The identity, for variances that must lie in this range.
    pub fn guard(&mut self, range: Range) -> Map {
        self.constants.map(&Expr::X, [if range.floor_is_fatal { FLOOR } else { 0.0 }, range.ceiling], |_| [1.0; 2])
    }
}
