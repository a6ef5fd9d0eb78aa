//! K = E φ(X)φ(Y), and the other moments of one neuron.
//!
//! X and Y are centred normals with variances a and b, covariance c and correlation ρ.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI, SQRT_2, TAU};

use super::gaussian::{AIM, pair_mean, single_mean};
use crate::error::{Result, require};
use crate::math::quadrature::integrate;
use crate::math::special::factorial;
use crate::math::{are_finite, largest, linspace};
use crate::model::expr::{Expr, Homogeneous};
use crate::model::function::Function;
use crate::model::scaling::Scaling;
use crate::model::{Activation, Pair};
use crate::setting::{NORMALIZE, SIGMA};

const TOLERANCE: f64 = 1e-13;

/// How many standard deviations out the low moments of φ still have weight.
pub fn reach(phi: &Activation) -> f64 {
    let growth = phi.growth();
    match growth.tail_class().orlicz_order() {
        Some(_) if growth.degree <= 1.0 || growth.is_bounded() => 10.0,
        Some(_) => 11.0 + 2.0 * growth.degree.sqrt(),
        None => 37.0,
    }
}

/// E φ(std·z)ⁿ.
pub fn single_moment(phi: &Activation, std: f64, n: i32) -> f64 {
    single_mean(phi, std, |value| value.powi(n))
}

/// E (φ(X)φ(Y))ⁿ.
pub fn summand_moment(phi: &Activation, pair: Pair, n: i32) -> f64 {
    if let Some(form) = phi.homogeneous() {
        let raised =
            Homogeneous { degree: form.degree * f64::from(n), right: form.right.powi(n), left: form.left.powi(n) };
        return homogeneous_kernel(raised, pair);
    }
    pair_mean(phi, pair, AIM, |summand| summand.powi(n))
}

/// K as a function of the pair, if φ has a closed form.
pub fn closed_form(phi: &Activation) -> Option<Box<dyn Fn(Pair) -> f64 + Sync>> {
    if let Some(form) = phi.homogeneous() {
        return Some(Box::new(move |pair| homogeneous_kernel(form, pair)));
    }
    if let Some(form) = phi.expr().two_valued() {
        let at_zero = phi.eval(0.0);
        return Some(Box::new(move |pair| two_valued_kernel(form, at_zero, pair)));
    }
    let is_slope_of = |function: Function| *phi.expr() == function.derivative_at(&Expr::X);
    match *phi.expr() {
        _ if is_slope_of(Function::Erf) => Some(Box::new(bell_kernel)),
        Expr::Call(Function::Erf, ref inner) if **inner == Expr::X => Some(Box::new(arcsine_kernel)),
        Expr::Call(Function::Sin, ref inner) if **inner == Expr::X => Some(Box::new(sine_kernel)),
        Expr::Power(ref base, 2) if **base == Expr::call(Function::Sin, Expr::X) => Some(Box::new(squared_sine_kernel)),
        _ => None,
    }
}

pub fn kernel(phi: &Activation, pair: Pair) -> f64 {
    closed_form(phi).map_or_else(|| summand_moment(phi, pair, 1), |formula| formula(pair))
}

/// E φ(std·z)², which is K on the diagonal.
pub fn energy(phi: &Activation, std: f64) -> f64 {
    closed_form(phi).map_or_else(|| single_moment(phi, std, 2), |formula| formula(Pair::diagonal(std)))
}

/// K, or a refusal where f64 cannot hold it or its integrand.
pub fn checked_kernel(phi: &Activation, pair: Pair) -> Result<f64> {
    let value = kernel(phi, pair);
    require_finite(phi, &[value]).map(|()| value)
}

/// Refuses entries that overflowed, and those whose quadrature failed.
pub fn require_finite(phi: &Activation, kernel: &[f64]) -> Result<()> {
    if are_finite(kernel) {
        return Ok(());
    }
    require_no_overflow(phi, kernel)?;
    require!(
        !kernel.iter().any(|entry| entry.is_nan()),
        "the kernel of '{phi}' cannot be integrated to 1e-8 at this scale, where it oscillates, loses its digits or overflows f64; change {SIGMA}, or rewrite the activation"
    );
    Ok(())
}

pub fn require_no_overflow(phi: &Activation, kernel: &[f64]) -> Result<()> {
    require!(
        are_finite(kernel) || !kernel.iter().any(|entry| entry.is_infinite()),
        "the kernel of '{phi}' overflows f64; use {NORMALIZE} or a smaller {SIGMA}, or rewrite the activation"
    );
    Ok(())
}

/// Refuses an activation whose moments at this scale do not exist, or cannot be integrated.
pub fn require_moments(phi: &Activation, std: f64) -> Result<()> {
    const MAX_HALF_TURNS: f64 = 400.0;
    phi.require_second_moment(std * std)?;
    let half_turns = |node: &Expr| {
        let Expr::Call(Function::Sin, angle) = node else { return 0.0 };
        let angles: Vec<f64> = linspace(-6.0, 6.0, 97).map(|z| angle.eval(std * z)).collect();
        angles.windows(2).map(|ends| (ends[1] - ends[0]).abs()).sum::<f64>() / PI
    };
    require!(
        *phi.expr() == Expr::call(Function::Sin, Expr::X)
            || phi.expr().nodes().into_iter().all(|node| half_turns(node) <= MAX_HALF_TURNS),
        "activation '{phi}' oscillates too fast to be integrated on pre-activations of size {std:.3e}; use {NORMALIZE} or a smaller {SIGMA}"
    );
    Ok(())
}

/// Var φ(X)φ(Y), given its mean. It is exactly 0 for a summand that is constant to rounding, and
/// infinite where the integral diverges, overflows or fails.
pub fn summand_variance(phi: &Activation, pair: Pair, kernel: f64) -> f64 {
    if !pair.summand_has_variance(phi) {
        return f64::INFINITY;
    }
    let second = closed_form(&phi.squared()).map_or_else(|| summand_moment(phi, pair, 2), |formula| formula(pair));
    match second - kernel * kernel {
        variance if !variance.is_finite() => f64::INFINITY,
        variance if variance <= 1e-4 * kernel * kernel => small_variance(phi, pair, kernel),
        variance => variance,
    }
}

/// A variance far below K², which the difference of two moments would lose.
fn small_variance(phi: &Activation, pair: Pair, kernel: f64) -> f64 {
    let extent = |reach: f64| pair.summand_extent(phi, kernel, reach);
    // The centre's own error is no part of the spread.
    let offset = pair.summand(phi, 0.0, 0.0) - kernel;
    if pair.summand_extent(phi, kernel + offset, 9.5) <= 1e-13 * kernel.abs() {
        return 0.0;
    }
    let aim = largest([AIM, 1e-14 * kernel.abs() / extent(2.0)]).min(1e-3);
    let [mean, square] = [1, 2].map(|n| pair_mean(phi, pair, aim, |summand| (summand - kernel).powi(n)));
    Some(square - mean * mean).filter(|variance| !variance.is_nan()).map_or(f64::INFINITY, |variance| variance.max(0.0))
}

/// The scaling of φ at one point, checked out to `reach` standard deviations.
pub fn checked_scaling(phi: &Activation, std: f64, reach: f64) -> Result<Scaling> {
    require_moments(phi, std)?;
    let scaling = Scaling::new(phi, std, |gain| single_moment(phi, gain, 2).sqrt());
    scaling.check(phi, std, reach).map(|()| scaling)
}

/// For erf, K = (2/π) asin(2c / √((1 + 2a)(1 + 2b))). Williams, *Computing with Infinite Networks* (1996).
fn arcsine_kernel(pair: Pair) -> f64 {
    // As an arctangent, which stays accurate where the sine is next to 1.
    FRAC_2_PI * (2.0 * pair.rho * pair.std[0] * pair.std[1]).atan2(erf_determinant(pair).sqrt())
}

/// For erf′ = (2/√π) exp(−x²), K = (4/π) / √((1 + 2a)(1 + 2b) − 4c²).
fn bell_kernel(pair: Pair) -> f64 {
    2.0 * FRAC_2_PI / erf_determinant(pair).sqrt()
}

/// (1 + 2a)(1 + 2b) − 4c², with no cancellation.
fn erf_determinant(pair: Pair) -> f64 {
    let [a, b] = pair.std.map(|std| std * std);
    1.0 + 2.0 * (a + b) + 4.0 * a * b * (1.0 - pair.rho) * (1.0 + pair.rho)
}

/// X and Y have opposite signs with probability acos(ρ)/π, which is Sheppard's formula.
fn two_valued_kernel(Homogeneous { right, left, .. }: Homogeneous, at_zero: f64, pair: Pair) -> f64 {
    if pair.std.contains(&0.0) {
        return pair.std.map(|std| if std == 0.0 { at_zero } else { 0.5 * (right + left) }).iter().product();
    }
    let alike = (-pair.rho).acos() / PI;
    0.5 * (right * right + left * left) * alike + right * left * (1.0 - alike)
}

/// K = exp(−(a + b)/2) sinh c, from sin X sin Y = (cos(X − Y) − cos(X + Y)) / 2 and E cos Z = exp(−Var Z / 2).
fn sine_kernel(pair: Pair) -> f64 {
    let [x, y] = pair.std;
    let closeness = (-0.5 * (x - y).powi(2) - x * y * (1.0 - pair.rho.abs())).exp();
    -0.5 * closeness * (-2.0 * x * y * pair.rho.abs()).exp_m1() * pair.rho.signum()
}

/// The same steps, from sin²X = (1 − cos 2X) / 2.
fn squared_sine_kernel(pair: Pair) -> f64 {
    let [x, y] = pair.std.map(|std| (-2.0 * std * std).exp_m1());
    0.25 * x * y + 0.5 * sine_kernel(Pair { std: pair.std.map(|std| SQRT_2 * std), ..pair }).powi(2)
}

/// In each quadrant of (X, Y), the summand is a constant times |XY|ᵈ.
fn homogeneous_kernel(Homogeneous { degree, right, left }: Homogeneous, pair: Pair) -> f64 {
    let product = pair.std[0] * pair.std[1];
    let size = if degree == 1.0 { product } else { product.powf(degree) };
    if left.abs() == right.abs() && degree.fract() == 0.0 && left == right * (-1f64).powi(degree as i32) {
        return size * right * right * wick(degree as usize, pair.rho);
    }
    let part = |weight: f64, rho: f64| if weight == 0.0 { 0.0 } else { weight * quadrant_moment(degree, rho) };
    size * (part(right * right + left * left, pair.rho) + part(2.0 * right * left, -pair.rho))
}

/// E (XY)ᵖ for unit variances. By Isserlis' theorem it is a sum over the pairings of the 2p factors, and
/// p!² / (m!² (p − 2m)! 4ᵐ) of them pair p − 2m of the X with a Y, which each give ρ.
fn wick(p: usize, rho: f64) -> f64 {
    let pairings = |m: usize| (factorial(p) / factorial(m)).powi(2) / factorial(p - 2 * m) / 4f64.powi(m as i32);
    (0..=p / 2).map(|m| pairings(m) * rho.powi((p - 2 * m) as i32)).sum()
}

/// cos ψ + ρ, given `end` = acos(−ρ), as a product that keeps its digits where ρ is next to −1.
pub(super) fn polar_gain(psi: f64, end: f64) -> f64 {
    2.0 * (0.5 * (end + psi)).sin() * (0.5 * (end - psi)).sin()
}

/// E (XY)ᵈ over X, Y > 0 for unit variances. In polar form it is Γ(d + 1)/2π · ∫ (cos ψ + ρ)ᵈ dψ, from 0
/// to acos(−ρ). For d = 1 that is the arc-cosine kernel of Cho and Saul, *Kernel Methods for Deep Learning* (2009).
fn quadrant_moment(degree: f64, rho: f64) -> f64 {
    let angle = (-rho).acos();
    if degree == 1.0 {
        // sin a − a cos a. Its two terms cancel at a small angle, where its series serves.
        let series = || {
            let terms = [3_991_680.0, -45_360.0, 840.0, -30.0, 3.0];
            angle.powi(3) * terms.into_iter().fold(0.0, |sum, divisor: f64| sum * angle * angle + divisor.recip())
        };
        return if angle > 0.1 { Pair::unit(rho).residual() + angle * rho } else { series() } / TAU;
    }
    let integral =
        integrate(&[0.0, angle.min(FRAC_PI_2), angle], TOLERANCE, |psi| polar_gain(psi, angle).max(0.0).powf(degree));
    libm::tgamma(degree + 1.0) * integral.within(1e-9) / (2.0 * PI)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::special::ln_normal_density;
    use crate::testing::{assert_close, reference};

    #[test]
    fn kernels_match_the_reference_table() {
        for row in reference("kernels") {
            let (phi, expected) = (row.activation(), row.number(4));
            assert_close(kernel(&phi, row.pair()), expected, 1e-10 * expected.abs().max(1.0), &row);
        }
    }

    #[test]
    fn quadrature_agrees_with_each_closed_form() {
        // Adding 0·tanh hides the form, so the general path runs.
        let with_jumps = ["sign", "step", "3*step(-x)-1"];
        let continuous = ["relu", "erf", "sin", "sin(x)^2", "leaky_relu(0.2)", "x^5", "abs(x)^1.5", "relu(x)^2"];
        for name in continuous.into_iter().chain(with_jumps) {
            let (phi, hidden) = (Activation::built_in(name), Activation::built_in(&format!("{name}+0*tanh")));
            for (a, b, c) in
                [(1.0, 1.0, 0.5), (2.0, 0.3, -0.7), (25.0, 16.0, 19.9), (4.0, 1.0, -2.0), (1.0, 1.0, 0.999999)]
            {
                let pair = Pair::from_covariance(a, b, c);
                for n in [1, 2] {
                    let expected = if n == 1 { kernel(&phi, pair) } else { summand_moment(&phi, pair, 2) };
                    assert_close(
                        summand_moment(&hidden, pair, n),
                        expected,
                        1e-10 * expected.abs().max(1.0),
                        (name, pair, n),
                    );
                }
            }
        }
        let huge = Pair::from_covariance(1e7, 4e6, 6e6);
        assert_close(summand_moment(&Activation::built_in("erf"), huge, 1), arcsine_kernel(huge), 1e-10, huge);
    }

    #[test]
    fn the_variance_is_infinite_exactly_where_its_integral_diverges() {
        // E exp(c(X² + Y²)) = ((1 − 2c)² − 4c²ρ²)^−½, where that is real.
        let phi = Activation::built_in("exp(0.1*x^2)");
        let moment = |c: f64, rho: f64| ((1.0 - 2.0 * c).powi(2) - 4.0 * (c * rho).powi(2)).powf(-0.5);
        let variance =
            |std: f64, rho: f64| summand_variance(&phi, Pair { std: [std; 2], rho }, moment(0.1 * std * std, rho));
        assert_close(variance(0.5, 0.5), moment(0.05, 0.5) - moment(0.025, 0.5).powi(2), 1e-10, "finite");
        assert!([0.9, -0.9].into_iter().all(|rho| variance(1.15, rho).is_infinite()));
    }

    #[test]
    fn tiny_kernels_and_variances_keep_their_relative_accuracy() {
        let of = |name: &str, std: f64, rho: f64| (Activation::built_in(name), Pair { std: [std; 2], rho });
        for (std, rho) in [(6.0, -0.5), (6.0, 0.5), (9.0, -0.999999), (0.001, 0.3)] {
            let (phi, pair) = of("exp(x)", std, rho);
            assert_close(kernel(&phi, pair).ln(), std * std * (1.0 + rho), 1e-9, pair);
        }
        // Next to −1, the arc-cosine kernel is the cube of the angle over 6π.
        let (relu, pair) = of("relu", 1.0, -1.0 + 1e-9);
        for phi in [relu, Activation::built_in("relu+0*tanh")] {
            assert_close(kernel(&phi, pair) * 6.0 * PI / pair.residual().powi(3), 1.0, 1e-8, &phi);
        }
        // cos X cos Y − 1 is −(X² + Y²) / 2 to first order.
        for (std, tolerance) in [(1e-3, 1e-5), (1e-5, 1e-4)] {
            let (phi, pair) = of("cos(x)", std, 0.5);
            assert_close(summand_variance(&phi, pair, kernel(&phi, pair)) / std.powi(4), 1.25, tolerance, std);
        }
        let (phi, pair) = of("sin(x)^2+cos(x)^2", 1.0, 0.5);
        assert_eq!(summand_variance(&phi, pair, kernel(&phi, pair)), 0.0);
    }

    #[test]
    fn a_kink_away_from_zero_is_found() {
        // E max(G − 1, 0) = pdf(1) − P(G > 1).
        let mean = ln_normal_density(1.0).exp() - crate::math::special::normal_tail(1.0);
        assert_close(kernel(&Activation::built_in("max(x-1,0)"), Pair::unit(0.0)), mean * mean, 1e-14, "shifted ReLU");
    }
}
