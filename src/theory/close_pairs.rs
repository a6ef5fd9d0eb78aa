//! Follows the angle between nearly parallel points through a deep network.
//!
//! A covariance holds such an angle only as a difference from the variances, and chaotic layers magnify its error
//! until it is all that is left. So for these pairs the gap g = 1 − |ρ| after an activation is integrated itself. With
//! a′ and b′ the features' two root mean squares, and ± the sign of their correlation,
//!
//! ```text
//! 2g = E (φ(X)/a′ ∓ φ(Y)/b′)²
//! ```

use super::gaussian::joint_mean;
use super::kernel::energy;
use super::kernel_matrix::AIM;
use super::kernel_matrix::patches::{self, Wanted};
use crate::error::Result;
use crate::model::Activation;
use crate::watch::Watch;

/// Below this distance, a difference of two features has few digits.
const LEAST_DISTANCE: f64 = 1e-5;
/// Scales this close differ by rounding.
const SAME_SCALE: f64 = 1e-14;

/// A pair at one layer.
#[derive(Clone, Copy)]
pub struct Close {
    /// In its tile.
    pub place: usize,
    pub stds: [f64; 2],
    /// From the nearer of parallel and opposed.
    pub angle: f64,
    /// That of ρ here, and of ρ after the activation.
    pub signs: [f64; 2],
}

/// Gives each its angle after the activation, or NaN if the quadrature failed.
pub fn advance(phi: &Activation, pairs: &mut [Close], watch: &Watch) -> Result<()> {
    let phase = watch.begin("following nearly parallel pairs", pairs.len());
    for signs in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]] {
        let (step, mut wanted) = (Step::new(phi, signs), Vec::new());
        for (at, pair) in pairs.iter().enumerate().filter(|(_, pair)| pair.signs == signs) {
            let (ratio, lesser) = (ratio_of(pair.stds), pair.stds[0].min(pair.stds[1]));
            // Twins stay twins.
            if pair.angle > 0.0 || ratio > 0.0 || step.power == 0 {
                wanted.push(Wanted::new(at, [lesser.ln(), ratio.atan2(pair.angle), ratio.hypot(pair.angle)]));
            }
        }
        if wanted.is_empty() {
            continue;
        }
        let along = |scale: f64, directions: &[f64], distance: f64| {
            directions.iter().map(|&direction| step.scaled_gap(scale.exp(), direction, distance)).collect()
        };
        patches::fill(&along, &mut wanted, &phase)?;
        for Wanted { place: at, value, .. } in wanted {
            let distance = ratio_of(pairs[at].stds).hypot(pairs[at].angle);
            let gap = (value - step.floor) * distance.powi(step.power);
            pairs[at].angle = if gap < 0.0 { 0.0 } else { 2.0 * (0.5 * gap).sqrt().asin() };
        }
    }
    Ok(())
}

/// ln of the greater over the lesser.
fn ratio_of([a, b]: [f64; 2]) -> f64 {
    Some(((a - b).abs() / a.min(b)).ln_1p()).filter(|&ratio| ratio > SAME_SCALE).unwrap_or(0.0)
}

/// One activation, for pairs with the same signs. Two points differ by their angle and by the logarithm of the ratio of
/// their scales, which are taken in polar form, as a direction and a distance.
struct Step<'a> {
    phi: &'a Activation,
    signs: [f64; 2],
    /// The gap vanishes as this power of the distance, so their ratio is smooth.
    power: i32,
    /// Added to that ratio, so that where it is 0 there is still something to measure an error by.
    floor: f64,
}

impl<'a> Step<'a> {
    fn new(phi: &'a Activation, signs @ [sign, next]: [f64; 2]) -> Self {
        let parity = if sign > 0.0 { Some(1.0) } else { phi.parity() };
        let (power, floor) = match parity == Some(next) {
            true => (if phi.jump().is_some() { 1 } else { 2 }, 0.01),
            false => (0, 1e-12),
        };
        Self { phi, signs, power, floor }
    }

    fn scaled_gap(&self, lesser: f64, direction: f64, distance: f64) -> f64 {
        let least = LEAST_DISTANCE / lesser.max(1.0).sqrt();
        if distance >= least || self.power == 0 {
            return self.integrated(lesser, direction, distance);
        }
        let [near, far] = [least, 2.0 * least].map(|distance| self.integrated(lesser, direction, distance));
        near + (far - near) * (distance / least - 1.0)
    }

    fn integrated(&self, a: f64, direction: f64, distance: f64) -> f64 {
        let (phi, [sign, next]) = (self.phi, self.signs);
        let (b, angle) = (a * (distance * direction.sin()).exp(), distance * direction.cos());
        let [first, second] = [a, b].map(|std| energy(phi, std).sqrt().recip());
        let (unit, second) = (2.0 * distance.powi(self.power), next * second);
        let aim = AIM.max(1e-13 / distance.max(LEAST_DISTANCE / 30.0));
        let inner = [sign * b * angle.cos(), b * angle.sin()];
        joint_mean(phi, a, inner, aim, |u, v| (first * u - second * v).powi(2) / unit + self.floor)
    }
}
