//! Entries from each point's Hermite expansion.
//!
//! If two features have coefficients aₚ and bₚ in the orthonormal Hermite polynomials, and their
//! pre-activations have correlation ρ, then K = Σ aₚ bₚ ρᵖ. This is Mehler's formula.

use std::f64::consts::PI;
use std::sync::Arc;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::{Point, TOLERANCE};
use crate::error::Result;
use crate::math::lanes::vectorized;
use crate::math::linalg::dot;
use crate::math::{largest, sorted};
use crate::model::Activation;
use crate::theory::gaussian::single_mean;
use crate::theory::hermite::Series;
use crate::watch::{Phase, Watch};

/// Rounding in the coefficients leaves an error below this share of the two energies' geometric mean.
const ROUNDING: f64 = 1e-13;
const RESIDUAL_ROUNDING: f64 = 1e-14;
/// Expansions are smooth in ln(std). Where many scales lie within this of each other, they are interpolated.
const PANEL_WIDTH: f64 = 0.25;
const NODES: usize = 16;
/// The most error that interpolation may add, as a share of the root of the energy.
const INTERPOLATION_ERROR: f64 = 1e-11;

pub struct Expansion {
    pub series: Series,
    /// The share of the energy that is beyond the series, at most.
    left: f64,
    /// The lesser of the means of φ's positive and negative parts.
    cancelling: f64,
}

pub fn orders_needed(rho: f64) -> usize {
    if rho.abs() < 1.0 { (ROUNDING.ln() / rho.abs().ln()) as usize + 1 } else { usize::MAX }
}

/// Each point's. Points of one scale share theirs.
pub fn expansions(phi: &Activation, points: &[Point], orders: usize, watch: &Watch) -> Result<Vec<Arc<Expansion>>> {
    let stds = sorted(points.iter().map(|point| point.std));
    let (phase, mut found) = (watch.begin("expanding each point", stds.len()), Vec::new());
    while let Some(least) = stds.get(found.len()) {
        let panel = &stds[found.len()..stds.partition_point(|&std| std <= least * PANEL_WIDTH.exp())];
        let shared = if panel.len() > 2 * NODES { interpolated(phi, panel, orders, &phase)? } else { None };
        let expanded = shared.map_or_else(|| each_expanded(phi, panel, orders, &phase), Ok)?;
        found.extend(expanded.into_iter().map(Arc::new));
        phase.advance(panel.len())?;
    }
    Ok(points.iter().map(|point| found[stds.partition_point(|&std| std < point.std)].clone()).collect())
}

fn each_expanded(phi: &Activation, stds: &[f64], orders: usize, phase: &Phase<'_>) -> Result<Vec<Expansion>> {
    stds.par_iter().map(|&std| phase.advance(0).map(|()| Expansion::new(phi, std, orders))).collect()
}

/// From the expansions at Chebyshev nodes across these rising scales, or `None` if that is not accurate.
fn interpolated(phi: &Activation, stds: &[f64], orders: usize, phase: &Phase<'_>) -> Result<Option<Vec<Expansion>>> {
    let radius = 0.5 * (stds[stds.len() - 1] / stds[0]).ln();
    let angles: [f64; NODES] = std::array::from_fn(|node| PI * (node as f64 + 0.5) / NODES as f64);
    let nodes = each_expanded(phi, &angles.map(|angle| stds[0] * (radius * (1.0 + angle.cos())).exp()), orders, phase)?;
    let len = nodes.iter().map(|node| node.series.coefficients.len()).max().unwrap_or(0);
    let blend = |weights: [f64; NODES]| {
        let mut sums = vec![0.0; len];
        for (node, weight) in nodes.iter().zip(weights) {
            sums.iter_mut().zip(&node.series.coefficients).for_each(|(sum, value)| *sum += weight * value);
        }
        sums
    };
    // What each node gives to the coefficient of one Chebyshev polynomial.
    let share = |degree: usize, angle: f64| (degree as f64 * angle).cos() * (degree.min(1) + 1) as f64 / NODES as f64;
    let shares = angles.map(|angle| std::array::from_fn::<f64, NODES, _>(|degree| share(degree, angle)));
    let most = |part: fn(&Expansion) -> f64| largest(nodes.iter().map(part));
    let last_two = [NODES - 2, NODES - 1].map(|degree| blend(shares.map(|of_node| of_node[degree]))).concat();
    let error = (dot(&last_two, &last_two) / -most(|node| -node.series.energy)).sqrt();
    let (left, cancelling) = (2.0 * most(|node| node.left), -most(|node| -node.cancelling));
    let mismatch = most(|node| node.series.mismatch) + error;
    let at_scale = |&std: &f64| {
        let angle = ((std / stds[0]).ln() / radius - 1.0).clamp(-1.0, 1.0).acos();
        let polynomials: [f64; NODES] = std::array::from_fn(|degree| (degree as f64 * angle).cos());
        let weights = shares.map(|of_node| dot(&of_node, &polynomials));
        let energy = nodes.iter().zip(weights).map(|(node, weight)| weight * node.series.energy).sum();
        let complete = nodes.iter().all(|node| node.series.complete);
        Expansion { series: Series { coefficients: blend(weights), energy, complete, mismatch }, left, cancelling }
    };
    let is_sound = error <= INTERPOLATION_ERROR && nodes.iter().all(|node| node.series.is_sound());
    Ok(is_sound.then(|| stds.par_iter().map(at_scale).collect()))
}

impl Expansion {
    pub fn new(phi: &Activation, std: f64, orders: usize) -> Self {
        let series = Series::new(phi, std, orders);
        // The residual is a difference, so it cannot show less than its own rounding.
        let left = series.residual(orders) / series.energy + series.mismatch + RESIDUAL_ROUNDING;
        // Only its size matters, so a kink that no mark announces is no trouble.
        let positive = single_mean(phi, std, |value| value.max(0.0));
        let cancelling = positive.min(positive - series.coefficient(0)).max(0.0);
        Self { series, left, cancelling }
    }

    /// The entry, if its error is within the tolerance of itself, or of what cancels in it.
    pub fn entry(&self, other: &Self, rho: f64) -> Option<f64> {
        let (a, b) = (&self.series.coefficients, &other.series.coefficients);
        let orders = a.len().min(b.len()).min(orders_needed(rho));
        let left = |of: &Self| if of.series.coefficients.len() == orders { of.left } else { 1.0 };
        let is_complete = |of: &Self| of.series.complete && of.series.coefficients.len() == orders;
        // Cauchy–Schwarz bounds the terms that are left out.
        let beyond = if is_complete(self) || is_complete(other) { 0.0 } else { (left(self) * left(other)).sqrt() };
        let share = beyond * rho.abs().powi(orders as i32) + ROUNDING + self.series.mismatch + other.series.mismatch;
        let sum = vectorized!(simd => power_sum(simd, &a[..orders], &b[..orders], rho));
        let size = sum.abs().max(self.cancelling * other.cancelling * (1.0 - rho.abs()));
        (share * self.series.energy.sqrt() * other.series.energy.sqrt() <= TOLERANCE * size).then_some(sum)
    }
}

/// Σ aₚ bₚ ρᵖ, by Horner's rule in ρ⁸ on eight lanes.
#[inline(always)]
fn power_sum<S: Simd>(simd: S, a: &[f64], b: &[f64], rho: f64) -> f64 {
    let ((a_vectors, a_rest), (b_vectors, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut rest = [0.0; 8];
    rest.iter_mut().zip(a_rest.iter().zip(b_rest)).for_each(|(term, (a, b))| *term = a * b);
    let (mut sums, step) = (f64x8::load_array(simd, rest), rho.powi(8));
    for (a, b) in a_vectors.iter().zip(b_vectors).rev() {
        sums = sums.mul_add(step, f64x8::load_array_ref(simd, a) * f64x8::load_array_ref(simd, b));
    }
    sums.to_array().into_iter().rev().fold(0.0, |sum, lane| sum * rho + lane)
}
