//! Cov(φ(X), φ(Y)) where φ is nearly constant, so that E φφ − E φ E φ would leave only rounding.
//!
//! By Price's theorem, E φφ rises with the covariance of X and Y at the rate E φ′φ′. So for X and Y with the
//! deviations a and b and the correlation ρ,
//!
//! ```text
//! Cov(φ(X), φ(Y)) = ab ∫ E[φ′φ′ at the correlation sin θ] cos θ dθ,   over 0 ≤ θ ≤ arcsin ρ.
//! ```
//!
//! In θ the integrand is smooth up to ρ = ±1, even where φ has kinks. See Price, *A Useful Theorem for Nonlinear
//! Devices Having Gaussian Inputs* (1958).

use std::f64::consts::FRAC_PI_2;

use super::kernel::{energy, kernel};
use super::kernel_matrix::{Point, Tile};
use crate::error::Result;
use crate::math::quadrature::nodes;
use crate::model::{Activation, Pair};
use crate::watch::Watch;

/// The most that one panel may differ from two, as a share of the variance.
const TOLERANCE: f64 = 1e-8;

pub struct Covariances {
    slope: Activation,
}

impl Covariances {
    /// `None` if φ has no derivative.
    pub fn of(phi: &Activation) -> Option<Self> {
        phi.slope().ok().map(|slope| Self { slope })
    }

    /// NaN if the integrand is too noisy or too sharp for [`Self::tile`], whose hardest case this is.
    pub fn variance(&self, std: f64) -> f64 {
        // A slope that is mostly rounding fails here at once, and would take minutes to fail in two dimensions.
        if energy(&self.slope, std).is_nan() {
            return f64::NAN;
        }
        let term = |(angle, weight): (f64, f64)| {
            let pair = Pair::from_stds([std; 2], std * std * angle.sin());
            weight * angle.cos() * std * std * kernel(&self.slope, pair)
        };
        let [coarse, fine]: [f64; 2] =
            [&[0.0, FRAC_PI_2][..], &[0.0, 0.5 * FRAC_PI_2, FRAC_PI_2]].map(|edges| nodes(edges).map(term).sum());
        if (coarse - fine).abs() <= TOLERANCE * fine { coarse } else { f64::NAN }
    }

    /// For the deviations of the rows and of the columns, and the covariances between them in row order.
    pub fn tile(&self, stds: [&[f64]; 2], covariances: &[f64], symmetric: bool, watch: &Watch) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; covariances.len()];
        if sums.is_empty() {
            return Ok(sums);
        }
        let point = |&std: &f64| Point { std, energy: energy(&self.slope, std) };
        let [rows, columns] = stds.map(|stds| Vec::from_iter(stds.iter().map(point)));
        let size_and_angle = |(place, &covariance): (usize, &f64)| {
            let [a, b] = [stds[0][place / columns.len()], stds[1][place % columns.len()]];
            (a * b, Pair::from_stds([a, b], covariance).rho.asin())
        };
        let pairs = Vec::from_iter(covariances.iter().enumerate().map(size_and_angle));
        for (share, weight) in nodes(&[0.0, 1.0]) {
            let partial = Vec::from_iter(pairs.iter().map(|(size, angle)| size * (share * angle).sin()));
            let mut slopes = vec![0.0; sums.len()];
            let tile = Tile { rows: &rows, columns: &columns, covariances: &partial, symmetric };
            tile.kernels(&self.slope, &mut slopes, watch)?;
            for ((sum, (size, angle)), slope) in sums.iter_mut().zip(&pairs).zip(slopes) {
                *sum += weight * angle * (share * angle).cos() * size * slope;
            }
        }
        Ok(sums)
    }
}
