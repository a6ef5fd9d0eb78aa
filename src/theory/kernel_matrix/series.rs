//! Entries from each point's Hermite expansion.
//!
//! If two features have coefficients aₚ and bₚ in the orthonormal Hermite polynomials, and their
//! pre-activations have correlation ρ, then K = Σ aₚ bₚ ρᵖ. This is Mehler's formula.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::TOLERANCE;
use crate::math::lanes::vectorized;
use crate::model::activation::Activation;
use crate::theory::gaussian::single_mean;
use crate::theory::hermite::Series;

/// Rounding in the coefficients leaves an error below this share of the two energies' geometric mean.
const ROUNDING: f64 = 1e-13;
const RESIDUAL_ROUNDING: f64 = 1e-14;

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
