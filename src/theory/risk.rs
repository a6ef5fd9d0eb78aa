//! Population moments of random features on Gaussian inputs, and the exact test error from them.
//!
//! For a readout ω, the test error is E (y − ωᵀσ(Fx))² = E y² − 2ωᵀc + ωᵀKω, with K = E σ(Fx)σ(Fx)ᵀ and
//! c = E y σ(Fx). Feature i is σ(sᵢ zᵢ), for standard normals zᵢ with correlations rᵢⱼ, and ρᵢ with the
//! teacher's input. Expand it at its own scale as Σₚ aᵢₚ hₚ(zᵢ), and the teacher with coefficients tₚ.
//! Mehler's formula, E hₚ(zᵢ) h_q(zⱼ) = rᵢⱼᵖ if p = q and else 0, then gives
//!
//! ```text
//! Kᵢⱼ = Σₚ aᵢₚ aⱼₚ rᵢⱼᵖ        cᵢ = Σₚ aᵢₚ tₚ ρᵢᵖ
//! ```
//!
//! Demir and Doğan's spiked-covariance paper expands at unit scale, in its Lemma 14, which fails when sᵢ ≠ 1.

use faer::{Mat, MatRef};

use super::hermite::{Series, rescaled};
use super::scaled_series::{MAX_ORDERS, ScaledSeries};
use crate::error::Result;
use crate::math::bisect;
use crate::math::lanes::vectorized;
use crate::math::linalg::{dot, dot_with, eigen, product};

/// Features count as at least this correlated, which keeps eight orders.
pub const LEAST_CLOSEST: f64 = 0.3;
/// Orders are kept until the largest correlation's power falls to this. With coefficients that fall
/// off as ReLU's do, that leaves an error near 1e-7.
pub const LAST_POWER: f64 = 1e-4;

/// The Hermite orders that the largest correlation calls for, and whether they suffice.
pub fn orders_for(closest: f64) -> (usize, bool) {
    let orders = ((LAST_POWER.ln() / closest.clamp(LEAST_CLOSEST, 0.999).ln()) as usize + 1).min(MAX_ORDERS);
    (orders, closest.powi(orders as i32) <= 0.02)
}

/// The pre-activations' scales and correlations. Any leading features form a smaller model.
pub struct Population {
    pub stds: Vec<f64>,
    /// Row i holds rᵢⱼ for j < i.
    correlations: Vec<Vec<f64>>,
    /// The Hermite orders that the largest correlation calls for.
    pub orders: usize,
    /// Whether they suffice. Nearly parallel features would need thousands.
    pub converges: bool,
}

/// Every feature's Hermite coefficients, by order, and the variance that they leave over.
pub struct Spectrum {
    pub coefficients: Vec<Vec<f64>>,
    pub leftover: Vec<f64>,
}

/// A teacher's expansion, and the covariance ηᵢ of its input with each pre-activation.
pub struct Target<'a> {
    pub series: &'a Series,
    pub eta: &'a [f64],
}

impl Population {
    /// From the lower half of the pre-activations' covariance, in row order, and each teacher's ηᵢ.
    pub fn new(covariance: &[f32], etas: &[Vec<f64>]) -> Self {
        let size = covariance.len().isqrt();
        let stds: Vec<f64> = covariance.iter().step_by(size + 1).map(|&variance| f64::from(variance).sqrt()).collect();
        let shrink: Vec<f64> = stds.iter().map(|std| std.recip()).collect();
        let mut correlations: Vec<Vec<f64>> = (0..size).map(|i| vec![0.0; i]).collect();
        // The bits of floats that are not negative are in the floats' order, and compare in vectors.
        let mut closest = 0;
        vectorized!(_ => for ((row, entries), own) in correlations.iter_mut().zip(covariance.chunks(size)).zip(&shrink) {
            for ((r, &entry), other) in row.iter_mut().zip(entries).zip(&shrink) {
                *r = (f64::from(entry) * own * other).clamp(-1.0, 1.0);
                closest = closest.max(r.abs().to_bits());
            }
        });
        let to_teacher = etas.iter().flat_map(|etas| etas.iter().zip(&shrink).map(|(eta, own)| (eta * own).powi(2)));
        let (orders, converges) = orders_for(to_teacher.fold(f64::from_bits(closest), f64::max));
        Self { stds, correlations, orders, converges }
    }

    pub fn spectrum(&self, sigma: &ScaledSeries) -> Spectrum {
        let (coefficients, mut leftover) = sigma.at(&self.stds, self.orders);
        for all in &coefficients {
            leftover.iter_mut().zip(all).for_each(|(left, coefficient)| *left -= coefficient * coefficient);
        }
        Spectrum { coefficients, leftover: leftover.into_iter().map(|left| left.max(0.0)).collect() }
    }

    /// The spectrum of Σ μⱼ Heⱼ(x) / j! plus independent noise.
    pub fn polynomial_spectrum(&self, mu: &[f64], noise: f64) -> Spectrum {
        let coefficient = |p: usize, std: f64| (p..mu.len()).map(|n| mu[n] * rescaled(n, p, std)).sum();
        let coefficients = (0..mu.len()).map(|p| self.stds.iter().map(|&std| coefficient(p, std)).collect()).collect();
        Spectrum { coefficients, leftover: vec![noise * noise; self.stds.len()] }
    }

    /// tₚ ρᵢᵖ for the first `size` features: the label's covariance with hₚ(zᵢ).
    pub fn label_moments(&self, target: &Target<'_>, order: usize, size: usize) -> impl Iterator<Item = f64> {
        let coefficient = target.series.coefficient(order);
        target.eta[..size].iter().zip(&self.stds).map(move |(eta, std)| coefficient * (eta / std).powi(order as i32))
    }

    /// c = E y σ(Fx) for the first `size` features.
    pub fn cross_moment(&self, spectrum: &Spectrum, target: &Target<'_>, size: usize) -> Vec<f64> {
        let mut cross = vec![0.0; size];
        for (order, coefficients) in spectrum.coefficients.iter().enumerate() {
            let terms = self.label_moments(target, order, size).zip(coefficients);
            cross.iter_mut().zip(terms).for_each(|(sum, (moment, a))| *sum += a * moment);
        }
        cross
    }

    /// K = E σ(Fx) σ(Fx)ᵀ for the first `size` features.
    pub fn second_moment(&self, spectrum: &Spectrum, size: usize) -> Mat<f64> {
        let mut matrix = Mat::zeros(size, size);
        for (i, correlations) in self.correlations[..size].iter().enumerate() {
            let (row, diagonal) = self.moment_row(spectrum, i, correlations);
            for (j, entry) in row.into_iter().enumerate() {
                (matrix[(i, j)], matrix[(j, i)]) = (entry, entry);
            }
            matrix[(i, i)] = diagonal;
        }
        matrix
    }

    /// Row i of K left of the diagonal, by Horner's rule in the correlations, and Kᵢᵢ.
    fn moment_row(&self, spectrum: &Spectrum, i: usize, correlations: &[f64]) -> (Vec<f64>, f64) {
        let (mut row, mut diagonal) = (vec![0.0; i], spectrum.leftover[i]);
        vectorized!(_ => for coefficients in spectrum.coefficients.iter().rev() {
            let own = coefficients[i];
            diagonal += own * own;
            for ((entry, r), other) in row.iter_mut().zip(correlations).zip(coefficients) {
                *entry = *entry * r + own * other;
            }
        });
        (row, diagonal)
    }

    /// E (y − ωᵀσ(Fx))² for each readout ω and its target. K is never stored.
    pub fn risks(&self, spectrum: &Spectrum, readouts: &[(&[f64], &Target<'_>)]) -> Vec<f64> {
        let linear_part = |(omega, target): &(&[f64], &Target<'_>)| {
            target.series.energy - 2.0 * dot(omega, &self.cross_moment(spectrum, target, omega.len()))
        };
        let mut risks: Vec<f64> = readouts.iter().map(linear_part).collect();
        let size = readouts.first().map_or(0, |(omega, _)| omega.len());
        for (i, correlations) in self.correlations[..size].iter().enumerate() {
            let (row, diagonal) = self.moment_row(spectrum, i, correlations);
            vectorized!(simd => for (risk, (omega, _)) in risks.iter_mut().zip(readouts) {
                *risk += omega[i] * (2.0 * dot_with(simd, &row, omega) + diagonal * omega[i]);
            });
        }
        risks
    }

    /// r^∘p · v: the covariance of the hₚ(zᵢ), applied to a vector.
    pub fn apply_power(&self, order: usize, v: &[f64]) -> Vec<f64> {
        let mut out = v.to_vec();
        let mut powers = Vec::new();
        vectorized!(simd => for (i, correlations) in self.correlations[..v.len()].iter().enumerate() {
            powers.clear();
            powers.resize(i, 1.0);
            (0..order).for_each(|_| powers.iter_mut().zip(correlations).for_each(|(power, r)| *power *= r));
            out[i] += dot_with(simd, &powers, v);
            out.iter_mut().zip(&powers).for_each(|(sum, power)| *sum += power * v[i]);
        });
        out
    }
}

/// The deterministic equivalent of ridge regression: an approximation to the mean test error on m rows.
///
/// Sampling acts as a larger penalty κ, which solves κ − λ = (κ/m) tr K(K + κ)⁻¹. Then the error is about
///
/// ```text
/// (E y² − cᵀ(K + 2κ)(K + κ)⁻²c) / (1 − tr K²(K + κ)⁻² / m)
/// ```
///
/// See Bach, *High-Dimensional Analysis of Double Descent for Linear Regression with Random Projections* (2024).
pub struct Equivalent {
    eigenvalues: Vec<f64>,
    eigenvectors: Mat<f64>,
}

impl Equivalent {
    pub fn new(second_moment: MatRef<'_, f64>) -> Result<Self> {
        let (values, eigenvectors) = eigen(second_moment)?;
        Ok(Self { eigenvalues: values.into_iter().map(|value| value.max(0.0)).collect(), eigenvectors })
    }

    pub fn risk(&self, cross_moment: &[f64], label_energy: f64, samples: usize, lambda: f64) -> f64 {
        let trace =
            |f: &dyn Fn(f64) -> f64| self.eigenvalues.iter().map(|&value| f(value)).sum::<f64>() / samples as f64;
        let mean = trace(&|value| value);
        let ln_kappa = bisect((1e-13 * mean).ln(), (lambda + mean).ln(), 60, |ln_kappa| {
            let kappa = ln_kappa.exp();
            kappa - lambda < kappa * trace(&|value| value / (value + kappa))
        });
        let kappa = ln_kappa.exp();
        let column = MatRef::from_column_major_slice(cross_moment, cross_moment.len(), 1);
        let rotated = product(self.eigenvectors.transpose(), column);
        let gained = |(c, value): (&f64, &f64)| c * c * (value + 2.0 * kappa) / (value + kappa).powi(2);
        let explained: f64 = rotated.col_as_slice(0).iter().zip(&self.eigenvalues).map(gained).sum();
        (label_energy - explained) / (1.0 - trace(&|value| (value / (value + kappa)).powi(2)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::linalg::gram;
    use crate::model::activation::Activation;
    use crate::model::pair::Pair;
    use crate::testing::assert_close;
    use crate::theory::kernel::kernel;

    #[test]
    fn the_risk_matches_pairwise_kernels_when_variances_are_not_one() {
        let features = faer::mat![[2.0, 0.3, 0.1], [0.4, 0.5, -0.2], [-1.0, 0.2, 0.9]];
        let covariance = gram(features.as_ref());
        let population =
            Population::new(&std::array::from_fn::<_, 9, _>(|at| covariance[(at / 3, at % 3)] as f32), &[]);
        let (omega, eta) = ([0.5, -1.0, 0.7], [0, 1, 2].map(|i| features[(i, 1)]));
        for sigma in ["relu", "tanh", "softplus"].map(Activation::built_in) {
            let between = |a: f64, b: f64, c: f64| kernel(&sigma, Pair::from_covariance(a, b, c));
            let mut expected = between(1.0, 1.0, 1.0);
            for i in 0..3 {
                expected -= 2.0 * omega[i] * between(covariance[(i, i)], 1.0, eta[i]);
                expected += (0..3)
                    .map(|j| omega[i] * omega[j] * between(covariance[(i, i)], covariance[(j, j)], covariance[(i, j)]))
                    .sum::<f64>();
            }
            let target = Target { series: &Series::new(&sigma, 1.0, MAX_ORDERS), eta: &eta };
            assert_close(
                population.risks(&population.spectrum(&ScaledSeries::new(&sigma)), &[(&omega, &target)])[0],
                expected,
                1e-6,
                &sigma,
            );
        }
    }
}
