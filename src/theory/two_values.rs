//! The law of one kernel entry when the summand takes two values, as it does for `sign` and `step`: a binomial.

use statrs::distribution::{Binomial, Discrete};

use crate::math::special::ln_add;
use crate::math::{bisect, sorted};
use crate::model::expr::Homogeneous;
use crate::model::{Activation, Pair};

/// A deviation this close below a threshold, relatively, reaches it.
const TIE: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct TwoValues {
    /// The higher value less the lower.
    step: f64,
    /// The probability of the higher.
    chance: f64,
}

impl TwoValues {
    pub fn new(phi: &Activation, pair: Pair, kernel: f64) -> Option<Self> {
        let Homogeneous { right, left, .. } = phi.expr().two_valued().filter(|_| !pair.std.contains(&0.0))?;
        let (alike, unlike) = ([right * right, left * left].into_iter().filter(|_| pair.rho > -1.0), pair.rho < 1.0);
        let [low, high] = sorted(alike.chain(unlike.then_some(right * left + 0.0)))[..] else { return None };
        Some(Self { step: high - low, chance: ((kernel - low) / (high - low)).clamp(0.0, 1.0) })
    }

    /// ln P(|Q − K| ≥ t).
    pub fn ln_survival(self, width: usize, t: f64) -> f64 {
        let Ok(law) = Binomial::new(self.chance, width as u64) else { return f64::NAN };
        let (mean, gap) = (width as f64 * self.chance, width as f64 * t / self.step * (1.0 - TIE));
        // Each side's terms fall away from the mean.
        let side = |first: f64, direction: f64| {
            let counts = std::iter::successors(Some(first), |count| Some(count + direction));
            let mut terms =
                counts.take_while(|count| (0.0..=width as f64).contains(count)).map(|count| law.ln_pmf(count as u64));
            let Some(top) = terms.next() else { return f64::NEG_INFINITY };
            top + terms.map(|term| (term - top).exp()).take_while(|&share| share > 1e-14).sum::<f64>().ln_1p()
        };
        ln_add(side((mean + gap).ceil(), 1.0), side((mean - gap).floor(), -1.0)).min(0.0)
    }

    pub fn quantile(self, width: usize, ln_p: f64) -> f64 {
        bisect(0.0, self.step, 40, |t| self.ln_survival(width, t) > ln_p)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn signs_of_independent_inputs_are_fair_coins() {
        let law = TwoValues::new(&Activation::built_in("sign"), Pair::unit(0.0), 0.0).unwrap();
        // Of 8 coins, 6 or more are alike in 2 (28 + 8 + 1) ways.
        assert_close(law.ln_survival(8, 0.5).exp(), 74.0 / 256.0, 1e-12, "on an atom");
        assert_close(law.ln_survival(1000, 1.0), -999.0 * 2f64.ln(), 1e-9, "all alike");
        let law = TwoValues::new(&Activation::built_in("step"), Pair::unit(0.5), 1.0 / 3.0).unwrap();
        assert_close(law.ln_survival(3, 0.4).exp(), 1.0 / 27.0, 1e-12, "step");
    }
}
