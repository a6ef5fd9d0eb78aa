//! Hermite expansions of an activation at a given scale.
//!
//! The polynomials He₀ = 1, He₁ = z, Heₚ₊₁ = z Heₚ − p Heₚ₋₁ are orthogonal under a standard normal z, with
//! E Heₚ² = p!. See the NIST *Digital Library of Mathematical Functions*, sections 18.3 and 18.9.

use super::gaussian::{FARTHEST, marks, support};
use super::kernel::single_moment;
use crate::math::lanes::vectorized;
use crate::math::linalg::{dot, dot_with};
use crate::math::quadrature::nodes;
use crate::math::special::{factorial, ln_normal_density};
use crate::math::{linspace, sorted};
use crate::model::Activation;

/// φ(std·z) = Σ cₚ hₚ(z), in the orthonormal Hermite polynomials hₚ = Heₚ / √p!.
pub struct Series {
    /// Up to the order asked, or fewer if all the rest vanish.
    pub coefficients: Vec<f64>,
    /// E φ(std·z)².
    pub energy: f64,
    /// Whether the orders left out are zero to rounding.
    pub complete: bool,
    /// The share of the energy that the coefficients' own nodes got wrong, which stands for their error.
    pub mismatch: f64,
}

impl Series {
    pub fn new(phi: &Activation, std: f64, orders: usize) -> Self {
        let energy = single_moment(phi, std, 2);
        let ((z, mut current), mismatch) = weighted_values(phi, std, orders, energy);
        let (mut previous, ones) = (vec![0.0; z.len()], vec![1.0; z.len()]);
        let mut series = Self { coefficients: Vec::new(), energy, complete: false, mismatch };
        let mut vanished = 0;
        vectorized!(simd => for p in 0..orders {
            let coefficient = dot_with(simd, &current, &ones);
            vanished = if coefficient.abs() <= 1e-14 * energy.sqrt() { vanished + 1 } else { 0 };
            series.coefficients.push(if vanished > 0 { 0.0 } else { coefficient });
            if vanished >= 8 && series.residual(p + 1) <= 1e-12 * energy {
                series.complete = true;
                break;
            }
            let (forward, back) = (((p + 1) as f64).sqrt().recip(), (p as f64 / (p + 1) as f64).sqrt());
            for ((previous, current), z) in previous.iter_mut().zip(&current).zip(&z) {
                *previous = forward * z * current - back * *previous;
            }
            std::mem::swap(&mut previous, &mut current);
        });
        series
    }

    /// Whether the quadrature passed its own check.
    pub fn is_sound(&self) -> bool {
        self.mismatch <= 1e-9
    }

    pub fn coefficient(&self, order: usize) -> f64 {
        self.coefficients.get(order).copied().unwrap_or(0.0)
    }

    /// μⱼ = E Heⱼ(z) φ(std·z).
    pub fn mu(&self, order: usize) -> f64 {
        self.coefficient(order) * factorial(order).sqrt()
    }

    /// The energy beyond the first `orders` orders: the surrogate's noise variance.
    pub fn residual(&self, orders: usize) -> f64 {
        let kept = &self.coefficients[..orders.min(self.coefficients.len())];
        let left = self.energy - dot(kept, kept);
        if left <= 1e-14 * self.energy { 0.0 } else { left }
    }
}

/// Nodes, and φ times weight and density at each. Panels shrink until they reproduce `energy`, and
/// the share by which they still miss it comes last.
fn weighted_values(phi: &Activation, std: f64, orders: usize, energy: f64) -> ((Vec<f64>, Vec<f64>), f64) {
    // A Hermite function is below 1, so a coefficient's integrand is below the root of this.
    let weighted_square = |z: f64| phi.eval(std * z).powi(2) * ln_normal_density(z).exp();
    let span = support(marks(phi, 0.0, std, FARTHEST), 1e-28, weighted_square);
    let (low, high) = span.map_or((-12.0, 12.0), |edges| (edges[0], edges[edges.len() - 1]));
    let mut panels = ((high - low) * ((orders as f64).sqrt() / 8.0).max(2.0)) as usize + 1;
    loop {
        let inside = marks(phi, 0.0, std, FARTHEST).filter(|z| (low..high).contains(z));
        let edges = sorted(linspace(low, high, panels + 1).chain(inside));
        let mut found = 0.0;
        let values = nodes(&edges).map(|(z, weight)| {
            let value = phi.eval(std * z);
            let weighted = value * weight * ln_normal_density(z).exp();
            found += weighted * value;
            (z, weighted)
        });
        let values = values.unzip();
        let mismatch = (found - energy).abs() / energy.max(f64::MIN_POSITIVE);
        if mismatch <= 1e-12 || mismatch.is_nan() || panels > 2000 {
            return (values, mismatch);
        }
        panels *= 3;
    }
}

/// The orthonormal coefficient of order `p` of Heₙ(std·z) / n!.
pub fn rescaled(n: usize, p: usize, std: f64) -> f64 {
    if p > n || (n - p) % 2 == 1 {
        return 0.0;
    }
    let pairs = (n - p) / 2;
    std.powi(p as i32) * (0.5 * (std * std - 1.0)).powi(pairs as i32) / (factorial(pairs) * factorial(p).sqrt())
}

/// The coefficients of 1, x, x², … in Σ μⱼ Heⱼ(x) / j!.
pub fn to_monomials(mu: &[f64]) -> Vec<f64> {
    let term =
        |power: usize, j: usize| (-0.5f64).powi(j as i32) * mu[power + 2 * j] / (factorial(j) * factorial(power));
    (0..mu.len()).map(|power| (0..(mu.len() - power).div_ceil(2)).map(|j| term(power, j)).sum()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, reference};

    #[test]
    fn coefficients_match_the_reference_table() {
        for row in reference("hermite") {
            assert_close(Series::new(&row.activation(), 1.0, 7).mu(row.number(1) as usize), row.number(2), 1e-10, &row);
        }
    }

    #[test]
    fn polynomials_rescale_as_quadrature_says() {
        let he4 = Series::new(&Activation::built_in("(x^4-6*x^2+3)/24"), 1.7, 6);
        for p in 0..6 {
            assert_close(rescaled(4, p, 1.7), he4.coefficient(p), 1e-12, p);
        }
        assert_eq!(to_monomials(&[0.0, 0.0, 2.0, 0.0, 24.0]), [2.0, 0.0, -5.0, 0.0, 1.0]);
    }
}
