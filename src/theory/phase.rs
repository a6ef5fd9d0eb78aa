//! Whether a deep network is ordered, critical or chaotic.
//!
//! A layer maps the variance q to V(q) = σ² E φ(√q z)² + σ_b². At the fixed point that it settles on, each layer
//! multiplies a small distance between two inputs, squared, by χ = σ² E φ′(√q z)². The edge of chaos is χ = 1.
//! See Poole et al., *Exponential Expressivity in Deep Neural Networks through Transient Chaos* (2016).

use super::kernel::{energy, require_moments};
use crate::error::{Result, bad_input};
use crate::math::{bisect, geomspace};
use crate::message::{Message, message};
use crate::model::Activation;
use crate::setting::{BIAS, SIGMA};

/// χ is this close to 1 in a critical network, whose signals then last a thousand layers.
const CRITICAL_WITHIN: f64 = 1e-3;
/// The variances that are searched.
const LEAST: f64 = 1e-10;
const MOST: f64 = 1e10;
/// Stands for 0, where a kink's two slopes must both count.
const TINY: f64 = 1e-24;

/// Where the variance of a unit input ends up.
#[derive(Clone, Copy, Debug)]
pub struct Settled {
    /// `None` if it grows without end.
    pub variance: Option<f64>,
    /// χ there; infinite for an activation with a jump, and NaN if it is not known.
    pub chi: f64,
}

impl Settled {
    pub fn new(phi: &Activation, sigma: f64, bias: f64) -> Self {
        let variance = fixed_point(phi, sigma, bias);
        let chi = match phi.slope() {
            Err(_) if phi.jump().is_some() && variance != Some(0.0) => f64::INFINITY,
            Ok(slope) if variance.is_some() => sigma * sigma * mean_square(&slope, variance.unwrap_or(MOST)),
            // Without a fixed point, χ has a limit only if the slope has.
            Ok(slope) if (mean_square(&slope, MOST) / mean_square(&slope, 0.01 * MOST) - 1.0).abs() < 1e-3 => {
                sigma * sigma * mean_square(&slope, MOST)
            }
            _ => f64::NAN,
        };
        Self { variance, chi }
    }

    pub fn phase(&self) -> Option<&'static str> {
        match self.chi {
            chi if (chi - 1.0).abs() <= CRITICAL_WITHIN => Some("critical"),
            chi if chi < 1.0 => Some("ordered"),
            chi => (chi > 1.0).then_some("chaotic"),
        }
    }
}

/// E φ(√q z)², or NaN where it cannot be integrated.
fn mean_square(phi: &Activation, variance: f64) -> f64 {
    let std = variance.max(TINY).sqrt();
    require_moments(phi, std).map_or(f64::NAN, |()| energy(phi, std))
}

fn fixed_point(phi: &Activation, sigma: f64, bias: f64) -> Option<f64> {
    let (start, shift) = (sigma * sigma + bias * bias, bias * bias);
    if phi.homogeneous().is_some_and(|form| form.degree == 1.0) {
        let gain = sigma * sigma * energy(phi, 1.0);
        return match (gain - 1.0).abs() <= CRITICAL_WITHIN && bias == 0.0 {
            true => Some(start),
            false => (gain < 1.0 - 1e-8).then(|| shift / (1.0 - gain)),
        };
    }
    let excess = |variance: f64| sigma * sigma * mean_square(phi, variance) + shift - variance;
    // A fall too slow for f64 to see, as for a hard tanh near 0, is still a fall.
    let falls = |variance: f64| excess(variance) < 1e-12 * variance;
    let (is_falling, mut variance) = (falls(start), start);
    while if is_falling { variance > LEAST * start.min(1.0) } else { variance < MOST * start.max(1.0) } {
        let next = variance * if is_falling { 0.8 } else { 1.25 };
        if falls(next) != is_falling {
            return Some(bisect(variance.max(next), variance.min(next), 55, falls));
        }
        variance = next;
    }
    let vanishes = bias == 0.0 && phi.eval(0.0) == 0.0;
    is_falling.then(|| if vanishes { 0.0 } else { bisect(variance, 0.0, 200, falls) })
}

/// The σ at which χ = 1, or a refusal that names a bias at which there is one.
pub fn require_critical_sigma(phi: &Activation, bias: f64) -> Result<f64> {
    critical_sigma(phi, bias).map_err(|refusal| {
        let mut biases = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0];
        biases.sort_by(|a: &f64, b: &f64| (a - bias).abs().total_cmp(&(b - bias).abs()));
        let remedy = match biases.into_iter().find_map(|other| Some((other, critical_sigma(phi, other).ok()?))) {
            Some((other, sigma)) => message!("{BIAS} {other} has one, {sigma:.4}"),
            None => message!("nor is there one at any bias from 0 to 5, so give {SIGMA} a number"),
        };
        bad_input!("{refusal}; {remedy}")
    })
}

/// The same, with only the reason that there is none.
///
/// Each q is critical for σ² = 1 / E φ′² and σ_b² = q − E φ² / E φ′², so the second is solved for q.
pub fn critical_sigma(phi: &Activation, bias: f64) -> Result<f64> {
    let refusal = |cause: Message| bad_input!("'{phi}' has no critical {SIGMA} at {BIAS} {bias}: {cause}");
    if phi.jump().is_some() {
        return Err(refusal("it jumps, so its networks are chaotic at every scale".into()));
    }
    let slope = phi.slope().map_err(|_| refusal("its derivative is not finite everywhere".into()))?;
    let sigma_for = |variance: f64| mean_square(&slope, variance).recip().sqrt();
    if phi.homogeneous().is_some_and(|form| form.degree == 1.0) && sigma_for(1.0).is_finite() {
        return Ok(sigma_for(1.0));
    }
    let excess = |variance: f64| variance - mean_square(phi, variance) / mean_square(&slope, variance) - bias * bias;
    let scan: Vec<(f64, f64)> = geomspace(1e-5, 1e7, 100).map(|variance| (variance, excess(variance))).collect();
    let roots = scan
        .windows(2)
        .filter(|ends| ends[0].1 * ends[1].1 < 0.0)
        .map(|ends| bisect(ends[0].0, ends[1].0, 50, |variance| (excess(variance) < 0.0) == (ends[0].1 < 0.0)));
    // A bias too small for the scan leaves σ next to its value at q = 0.
    let at_zero = (phi.eval(0.0) == 0.0 && bias < 1e-7).then_some(0.0);
    // Rounded, so that machines whose last digits differ agree on a run's settings.
    let rounded = |sigma: f64| format!("{sigma:.9e}").parse().unwrap_or(sigma);
    let sigmas: Vec<f64> =
        at_zero.into_iter().chain(roots).map(sigma_for).filter(|sigma| *sigma < 1e6).map(rounded).collect();
    let settles = |&sigma: &f64| Settled::new(phi, sigma, bias).phase() == Some("critical");
    sigmas.iter().copied().find(settles).ok_or_else(|| match sigmas.first() {
        Some(&sigma) => {
            refusal(message!("{SIGMA} {sigma:.4} is critical only at an unstable fixed point of the variance"))
        }
        None => refusal("no fixed point of the variance lies on the edge of chaos".into()),
    })
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{FRAC_2_PI, PI, SQRT_2};

    use super::*;
    use crate::testing::assert_close;

    fn critical(name: &str, bias: f64) -> Result<f64> {
        critical_sigma(&Activation::built_in(name), bias)
    }

    #[test]
    fn critical_scales_match_their_closed_forms() {
        for (name, sigma) in
            [("relu", SQRT_2), ("leaky_relu(0.5)", 1.6f64.sqrt()), ("tanh", 1.0), ("erf", 0.5 * PI.sqrt())]
        {
            assert_close(critical(name, 0.0).unwrap(), sigma, 1e-9, name);
        }
        // For erf at q = 2, E φ′² = 4 / 3π and E φ² = (2/π) asin(4/5).
        let variance = 0.75 * PI;
        let bias = (2.0 - variance * FRAC_2_PI * 0.8f64.asin()).sqrt();
        assert_close(critical("erf+0*tanh", bias).unwrap(), variance.sqrt(), 1e-8, "erf");
        for (name, cause) in
            [("sign", "jumps"), ("gelu", "unstable fixed point"), ("softplus", "no fixed point"), ("x^2", "no fixed")]
        {
            assert!(critical(name, 0.0).unwrap_err().to_string().contains(cause), "{name}");
        }
    }

    #[test]
    fn a_refusal_names_a_bias_that_works() {
        for phi in ["gelu", "silu", "mish"].map(Activation::built_in) {
            let refusal = require_critical_sigma(&phi, 0.0).unwrap_err().message().spelled(&crate::Name::in_shell);
            let bias: f64 = refusal.rsplit_once("--bias ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
            assert_eq!(Settled::new(&phi, critical_sigma(&phi, bias).unwrap(), bias).phase(), Some("critical"));
        }
    }

    #[test]
    fn fixed_points_are_where_plain_iteration_ends() {
        for (name, sigma, bias, phase) in [
            ("tanh", 0.9, 0.0, "ordered"),
            ("tanh", 2.5, 0.3, "chaotic"),
            ("relu", 1.2, 0.5, "ordered"),
            ("relu", SQRT_2, 0.0, "critical"),
            ("sign", 2.0, 1.0, "chaotic"),
            ("sigmoid", 0.01, 0.0, "ordered"),
        ] {
            let phi = Activation::built_in(name);
            let next = |variance: f64, _| sigma * sigma * energy(&phi, variance.sqrt()) + bias * bias;
            let (expected, settled) =
                ((0..200).fold(sigma * sigma + bias * bias, next), Settled::new(&phi, sigma, bias));
            assert_close(settled.variance.unwrap(), expected, 1e-9, name);
            assert_eq!(settled.phase(), Some(phase), "{name}");
        }
        assert_eq!(Settled::new(&Activation::built_in("hardtanh"), 1.0, 0.0).variance, Some(0.0));
        assert!(Settled::new(&Activation::built_in("relu"), 1.5, 0.0).variance.is_none());
    }
}
