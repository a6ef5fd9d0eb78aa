//! Bounds on P(|Q_N − K| ≥ t), for a mean Q_N of N summands.
//!
//! ```text
//! summands within ±B:               2 exp(−c N (t/B)²)
//! summands of ψ_α norm s, α ≤ 1:    2 exp(−c min(N (t/s)², (N t/s)^α))
//! ```
//!
//! They are Theorems 4 and 8, and Theorem 1, of Ganguly, Metya, Morozov and Sengupta, *Activation Functions
//! Control Finite-Width Concentration in Wide Neural Networks*. A union bound carries them over to P × P entries.

use std::f64::consts::LN_2;

use crate::math::bisect;

/// How a bound on one entry carries over to a statistic of many.
#[derive(Clone, Copy, Debug)]
pub struct Union {
    /// The entries that the union runs over: P², or 1.
    pub entries: f64,
    /// The statistic is at most this times the largest entry: P for the two norms, or 1.
    pub stretch: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Exponent {
    /// N (t / size)², for summands in [−size, size].
    Bounded { size: f64 },
    /// The smaller of the Gaussian and the Weibull branch, for summands with this ψ_α norm.
    SubWeibull { alpha: f64, norm: f64 },
}

/// P ≤ 2 · entries · exp(−constant · exponent(N, t / stretch)).
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub exponent: Exponent,
    pub constant: f64,
    pub union: Union,
}

/// The constant of Theorems 4 and 8, which take the centred summand's range to have length 4.
pub const PAPER_CONSTANT: f64 = 1.0 / 8.0;
/// Hoeffding's constant for the true range, of length 2.
pub const HOEFFDING_CONSTANT: f64 = 1.0 / 2.0;

impl Bound {
    /// The bound with the largest constant that allows every `(width, t, ln P)` observed.
    pub fn measured(exponent: Exponent, union: Union, observed: impl Iterator<Item = (f64, f64, f64)>) -> Option<Self> {
        let unit = Self { exponent, constant: 1.0, union };
        let allowed = observed.map(|(width, t, ln_p)| (unit.ln_prefactor() - ln_p) / unit.decay(width, t));
        allowed.min_by(f64::total_cmp).map(|constant| Self { constant, ..unit })
    }

    fn ln_prefactor(&self) -> f64 {
        LN_2 + self.union.entries.ln()
    }

    fn decay(&self, width: f64, t: f64) -> f64 {
        let t = t / self.union.stretch;
        self.constant
            * match self.exponent {
                Exponent::Bounded { size } => width * (t / size).powi(2),
                // The paper's (Nt/K)^α holds only for α ≤ 1; above that, N enters once.
                Exponent::SubWeibull { alpha, norm } => {
                    (width * (t / norm).powi(2)).min(width.powf(alpha.min(1.0)) * (t / norm).powf(alpha))
                }
            }
    }

    /// ln of the bound. Above 0 it says nothing.
    pub fn ln_p(&self, width: f64, t: f64) -> f64 {
        self.ln_prefactor() - self.decay(width, t)
    }

    /// The width at which the bound promises a failure probability of at most `failure`.
    pub fn width_for(&self, t: f64, failure: f64) -> f64 {
        bisect(0.0, 600.0, 60, |ln_width| self.ln_p(ln_width.exp(), t) > failure.ln()).exp().ceil()
    }

    /// The deviation that the bound promises is exceeded with probability at most `failure`.
    pub fn threshold_for(&self, width: f64, failure: f64) -> f64 {
        bisect(-600.0, 600.0, 60, |ln_t| self.ln_p(width, ln_t.exp()) > failure.ln()).exp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn corollary_5_demands_the_width_of_its_formula() {
        let union = Union { entries: 64.0 * 64.0, stretch: 64.0 };
        let bound = Bound { exponent: Exponent::Bounded { size: 1.0 }, constant: PAPER_CONSTANT, union };
        assert_eq!(bound.width_for(0.5, 0.01), (8.0 * 128.0 * 128.0 * (2.0f64 * 4096.0 / 0.01).ln()).ceil());
    }

    #[test]
    fn a_measured_constant_touches_the_worst_point() {
        let exponent = Exponent::SubWeibull { alpha: 0.5, norm: 2.0 };
        let observed = [(16.0, 0.1, -1.0), (16.0, 50.0, -10.0)];
        let bound = Bound::measured(exponent, Union { entries: 1.0, stretch: 1.0 }, observed.into_iter()).unwrap();
        assert!((bound.constant - (LN_2 + 10.0) / 20.0).abs() < 1e-15);
    }
}
