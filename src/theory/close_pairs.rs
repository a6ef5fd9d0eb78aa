//! Follows the angle between nearly parallel points through a deep network.
//!
//! A covariance holds such an angle only as a difference from the variances, and chaotic layers magnify its error
//! until it is all that is left. So for these pairs the gap g = 1 − |ρ| of the next layer is integrated itself. With
//! a′ and b′ the two standard deviations there, and ± the sign of ρ,
//!
//! ```text
//! 2g = σ² E (φ(X)/a′ ∓ φ(Y)/b′)² + σ_b² (1/a′ ∓ 1/b′)²
//! ```

use rayon::prelude::*;

use super::gaussian::joint_mean;
use super::kernel::{closed_form, energy};
use super::kernel_matrix::AIM;
use super::kernel_matrix::patches::{self, Wanted};
use super::limits::Trajectory;
use crate::error::Result;
use crate::model::{Activation, Architecture, Pair};
use crate::watch::Watch;

/// A gap below the first figure is followed if later layers magnify it by more than the second. That keeps the error
/// of a quadrature, or of a closed form, from growing past about 1e-7.
const FOR_QUADRATURE: [f64; 2] = [1e-2, 1e2];
const FOR_CLOSED_FORM: [f64; 2] = [1e-6, 1e6];
/// Below this distance, a difference of two features has few digits.
const LEAST_DISTANCE: f64 = 1e-5;
/// Scales this close differ by rounding.
const SAME_SCALE: f64 = 1e-14;

/// For each layer but the last, the gap after it below which a pair is followed, or 0.
pub fn thresholds(net: &Architecture, trajectories: &[Trajectory]) -> Vec<f64> {
    let mut all: Vec<&Trajectory> = trajectories.iter().filter(|layers| layers[0].std > 0.0).collect();
    let depth = trajectories[0].len();
    if depth == 1 || all.is_empty() {
        return vec![0.0; depth - 1];
    }
    let is_closed = [&net.phi].into_iter().chain(&net.slope).all(|phi| closed_form(phi).is_some());
    let [gap, most] = if is_closed { FOR_CLOSED_FORM } else { FOR_QUADRATURE };
    // The kernel of a function with a jump goes as the root of the gap, which magnifies without limit.
    let has_step = |slope: &Activation| !is_closed && slope.jump().is_some();
    let Some(slope) = net.phi.slope().ok().filter(|_| !net.slope.iter().any(has_step)) else {
        return vec![gap; depth - 1];
    };
    all.sort_by(|a, b| a[0].std.total_cmp(&b[0].std));
    let typical = [0, all.len() / 2, all.len() - 1].map(|at| all[at]);
    let magnification = |layer: usize| {
        let of = |layers: &&Trajectory| {
            let std = layers[layer].std;
            (net.sigma * std).powi(2) * energy(&slope, std) / net.next_covariance(layers[layer].kernel)
        };
        typical.iter().map(of).fold(0.0, f64::max)
    };
    let (mut still_to_come, mut thresholds) = (1.0, vec![0.0; depth - 1]);
    for (layer, factor) in
        Vec::from_par_iter((1..depth).into_par_iter().map(magnification)).into_iter().enumerate().rev()
    {
        still_to_come = (factor * still_to_come).max(1.0);
        thresholds[layer] = if still_to_come > most { gap } else { 0.0 };
    }
    thresholds
}

/// A pair at one layer.
#[derive(Clone, Copy)]
pub struct Close {
    /// In its tile.
    pub place: usize,
    pub stds: [f64; 2],
    /// From the nearer of parallel and opposed.
    pub angle: f64,
    /// That of ρ here, and of ρ at the next layer.
    pub signs: [f64; 2],
}

/// Gives each its angle at the next layer, or NaN if the quadrature failed.
pub fn advance(net: &Architecture, pairs: &mut [Close], watch: &Watch) -> Result<()> {
    let phase = watch.begin("following nearly parallel pairs", pairs.len());
    for signs in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]] {
        let (step, mut wanted) = (Step::new(net, signs), Vec::new());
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

/// The angle of a pair that has not been followed so far.
pub fn angle_of(pair: Pair) -> f64 {
    pair.residual().atan2(pair.rho.abs())
}

/// One layer, for pairs with the same signs. Two points differ by their angle and by the logarithm of the ratio of
/// their scales, which are taken in polar form, as a direction and a distance.
struct Step<'a> {
    net: &'a Architecture,
    signs: [f64; 2],
    /// The gap vanishes as this power of the distance, so their ratio is smooth.
    power: i32,
    /// Added to that ratio, so that where it is 0 there is still something to measure an error by.
    floor: f64,
}

impl<'a> Step<'a> {
    fn new(net: &'a Architecture, signs @ [sign, next]: [f64; 2]) -> Self {
        let parity = if sign > 0.0 { Some(1.0) } else { net.phi.parity() };
        let (power, floor) = match parity == Some(next) && (next > 0.0 || net.bias == 0.0) {
            true => (if net.phi.jump().is_some() { 1 } else { 2 }, 0.01),
            false => (0, 1e-12),
        };
        Self { net, signs, power, floor }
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
        let (Architecture { phi, sigma, bias, .. }, [sign, next]) = (self.net, self.signs);
        let (b, angle) = (a * (distance * direction.sin()).exp(), distance * direction.cos());
        let [first, second] = [a, b].map(|std| self.net.next_covariance(energy(phi, std)).sqrt().recip());
        let (unit, second) = (2.0 * distance.powi(self.power), next * second);
        let rest = (bias * (first - second)).powi(2) / unit + self.floor;
        let aim = AIM.max(1e-13 / distance.max(LEAST_DISTANCE / 30.0));
        let inner = [sign * b * angle.cos(), b * angle.sin()];
        joint_mean(phi, a, inner, aim, |u, v| (sigma * (first * u - second * v)).powi(2) / unit + rest)
    }
}
