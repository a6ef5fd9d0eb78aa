//! The normal law and sums of probabilities, kept in logarithms.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use statrs::distribution::{ContinuousCDF, Normal};

use super::largest;

pub fn ln_normal_density(z: f64) -> f64 {
    -0.5 * (z * z + TAU.ln())
}

/// P(G > z) for a standard normal G.
pub fn normal_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z * FRAC_1_SQRT_2)
}

/// ln P(G > z), accurate however large z is.
pub fn ln_normal_tail(z: f64) -> f64 {
    if z < 35.0 {
        return normal_tail(z).ln();
    }
    let w = 1.0 / (z * z);
    ln_normal_density(z) - z.ln() + (w * (-1.0 + w * (3.0 + w * (-15.0 + 105.0 * w)))).ln_1p()
}

/// ln P(low < G < high).
pub fn ln_normal_between(low: f64, high: f64) -> f64 {
    let (low, high) = if high < -low { (-high, -low) } else { (low, high) };
    let outer = ln_normal_tail(low);
    if outer == f64::NEG_INFINITY {
        return outer;
    }
    outer + ln_complement(ln_normal_tail(high) - outer)
}

/// The z with P(G > z) = p.
pub fn normal_quantile(p: f64) -> f64 {
    -Normal::standard().inverse_cdf(p)
}

/// ln(1 − p) from ln p.
pub fn ln_complement(ln_p: f64) -> f64 {
    if ln_p > -LN_2 { (-ln_p.min(0.0).exp_m1()).ln() } else { (-ln_p.exp()).ln_1p() }
}

/// ln(a + b) from ln a and ln b.
pub fn ln_add(a: f64, b: f64) -> f64 {
    let (high, low) = (a.max(b), a.min(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// The logarithm of a sum, from the logarithms of its terms.
pub fn ln_sum(terms: &[f64]) -> f64 {
    let peak = largest(terms.iter().copied());
    if !peak.is_finite() {
        return peak;
    }
    peak + terms.iter().map(|term| (term - peak).exp()).sum::<f64>().ln()
}

pub fn factorial(n: usize) -> f64 {
    (1..=n).map(|k| k as f64).product()
}
