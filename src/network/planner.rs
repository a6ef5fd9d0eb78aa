//! What layers share while they are prepared for drawing.

use super::limit::Walk;
use crate::compute::ceilings::Ceilings;
use crate::compute::network::model::FULL_RANGE;
use crate::compute::ops::constants::{Constant, Constants, Map};
use crate::compute::pivoted::{FLOOR, Range};
use crate::model::expr::Expr;
use crate::model::parse;
use crate::rng::draws::Recipe;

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

impl<'a> Planner<'a> {
    /// For normal weights, whose values reach this many standard deviations.
    pub fn new(walk: Walk<'a>, points: usize, reach: f64) -> Self {
        Self {
            walk,
            constants: Constants::new(points, Recipe::NORMAL),
            ceilings: Ceilings::new(reach),
            range: Range { floor_is_fatal: true, ..FULL_RANGE },
            draws_first_weights: false,
            probes: Vec::new(),
        }
    }

    /// A function for values of any size, with no scaling.
    pub fn function(&mut self, formula: &str) -> Map {
        let expr = parse::parse(formula, 0).expect("the formula is right");
        self.constants.map(&expr, [0.0, 1e37], |_| [1.0; 2])
    }

    /// The row that turns values in the first units into values in the second.
    pub fn ratios(&mut self, from: &[f64], to: &[f64]) -> Constant {
        self.constants.row(|point| from[point] / to[point])
    }

    /// As [`Constants::map`], for a function that a GPU's check is to cover.
    pub fn probed_map(&mut self, phi: &Expr, most: f32, scaling: impl Fn(usize) -> [f64; 2]) -> Map {
        let gain = (0..self.constants.columns).map(|point| scaling(point)[0]).fold(0.0, f64::max);
        add_probe(&mut self.probes, phi, gain);
        self.constants.map(phi, [0.0, most], scaling)
    }

    /// The identity, for variances that must lie in this range.
    pub fn guard(&mut self, range: Range) -> Map {
        self.constants.map(&Expr::X, [if range.floor_is_fatal { FLOOR } else { 0.0 }, range.ceiling], |_| [1.0; 2])
    }
}

/// Each function is there once, with its largest gain.
pub fn add_probe(probes: &mut Vec<(Expr, f64)>, phi: &Expr, gain: f64) {
    match probes.iter_mut().find(|(known, _)| known == phi) {
        Some((_, largest)) => *largest = largest.max(gain),
        None => probes.push((phi.clone(), gain)),
    }
}
