//! How many trials a sample mean needs before its 95% interval holds.
//!
//! Where rare draws carry a mean, a sample that lacks them has both too small a mean and too small an error. The
//! sample cannot show that, so the needs come from what is known of the law beforehand.

use super::moments::Moments;

#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// With this many, the plain interval covers about 93% of the time.
    pub plain: f64,
    /// With fewer than this, no widening makes it hold.
    pub fewest: f64,
}

impl Needs {
    pub const ENDLESS: Self = Self { plain: f64::INFINITY, fewest: f64::INFINITY };

    /// `if_normal` is what `plain` would be for normal deviations, whose intervals need widening at most.
    pub fn new(plain: f64, if_normal: f64) -> Self {
        if plain.is_nan() { Self::ENDLESS } else { Self { plain, fewest: (plain - if_normal) / 10.0 } }
    }

    /// By Cochran's rule. The coverage falls short by about a quarter of the squared skewness over the trials: see
    /// Hall, *The Bootstrap and Edgeworth Expansion* (1992), section 2.6.
    pub fn of_skewness(squared: f64, if_normal: f64) -> Self {
        Self::new(6.0 * squared, 6.0 * if_normal)
    }

    /// For the mean of R or of |R − 1|, where ln R is normal with this variance. The four formulas from here on are
    /// fitted to simulations.
    pub fn of_lognormal_mean(variance: f64) -> Self {
        Self::new(300.0 * variance * variance.exp(), 0.0)
    }

    /// For the root mean square of R − 1.
    pub fn of_lognormal_rms(variance: f64) -> Self {
        Self::new((50.0 + 2500.0 * variance) * (4.0 * variance).exp(), 50.0)
    }

    /// For the root mean square of √R times a normal.
    pub fn of_mixture_rms(variance: f64) -> Self {
        Self::new((50.0 + 300.0 * variance) * variance.exp(), 50.0)
    }

    /// For its kurtosis.
    pub fn of_mixture_kurtosis(variance: f64) -> Self {
        Self::new((2500.0 + 20_000.0 * variance) * (4.0 * variance).exp(), 0.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self { plain: self.plain.max(other.plain), fewest: self.fewest.max(other.fewest) }
    }

    /// The factor that makes a standard error hold, or `None` if none does. One trial claims no interval.
    pub fn factor(self, trials: u64) -> Option<f64> {
        (trials < 2 || trials as f64 >= self.fewest).then(|| (self.plain / trials as f64).max(1.0).powf(0.2))
    }

    /// The same for the mean of some positive values. If one of them is most of their sum, the law was heavier than known.
    pub fn widening(self, values: &Moments) -> Option<f64> {
        let rests_on_one = values.count >= 30 && values.se() > values.mean().map(|mean| 0.6 * mean);
        self.factor(values.count).filter(|_| !rests_on_one)
    }
}
