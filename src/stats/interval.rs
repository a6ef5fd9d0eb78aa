//! Confidence limits for a mean, and for a probability from a count.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::math::bisect;
use crate::math::special::normal_quantile;

/// The normal quantile of a two-sided 95% interval.
pub const Z_95: f64 = 1.959_963_984_540_054;
/// Above this count, Wilson's limits are as good as the exact ones and far cheaper.
const EXACT_UP_TO: u64 = 200;

/// The standard errors on each side of the 95% interval for a mean of this many trials.
pub fn student_95(trials: f64) -> f64 {
    thread_local! {
        /// A sweep asks for the same one for each of its results, and it is found by bisection.
        static LAST: std::cell::Cell<[f64; 2]> = const { std::cell::Cell::new([f64::NAN; 2]) };
    }
    if LAST.get()[0] != trials {
        let student = StudentsT::new(0.0, 1.0, trials - 1.0).ok().filter(|_| trials < 10_000.0);
        LAST.set([trials, student.map_or(Z_95, |law| law.inverse_cdf(0.975))]);
    }
    LAST.get()[1]
}

/// The 95% interval for a probability, from `hits` in `trials`.
pub fn binomial(hits: u64, trials: u64) -> [f64; 2] {
    [-1.0, 1.0].map(|side| limit(hits, trials, side, 0.025))
}

/// The 95% interval for the logarithm of a Poisson mean over its count, by Byar's approximation. The count may be an
/// effective one, and so not whole.
pub fn ln_poisson_ratios(hits: f64) -> [f64; 2] {
    let limit = |count: f64, z: f64| count * (1.0 - 1.0 / (9.0 * count) + z / (3.0 * count.sqrt())).powi(3);
    [limit(hits, -Z_95), limit(hits + 1.0, Z_95)].map(|mean| (mean / hits).ln())
}

/// The probability lies below this with 95% confidence.
pub fn upper_limit(hits: u64, trials: u64) -> f64 {
    limit(hits, trials, 1.0, 0.05)
}

/// The lower (`side` −1) or upper (1) limit, which the probability is beyond with a chance of `miss`. It is Clopper and
/// Pearson's for small counts, and else Wilson's with a continuity correction.
pub fn limit(hits: u64, trials: u64, side: f64, miss: f64) -> f64 {
    let n = trials as f64;
    if hits == if side < 0.0 { 0 } else { trials } {
        return side.max(0.0);
    }
    if hits <= EXACT_UP_TO {
        let (most, level) = if side < 0.0 { (hits - 1, 1.0 - miss) } else { (hits, miss) };
        return bisect(-60.0, 0.0, 40, |ln_p| at_most(most, n, ln_p.exp()) > level).exp();
    }
    let (p, z) = ((hits as f64 + 0.5 * side) / n, normal_quantile(miss));
    let spread = z * (p * (1.0 - p) / n + (z / (2.0 * n)).powi(2)).sqrt();
    (p + z * z / (2.0 * n) + side * spread) / (1.0 + z * z / n)
}

/// P(Binomial(n, p) ≤ most).
fn at_most(most: u64, n: f64, p: f64) -> f64 {
    let mut ln_term = n * (-p).ln_1p();
    let mut total = ln_term.exp();
    for k in (1..=most).map(|k| k as f64) {
        ln_term += ((n - k + 1.0) / k * p / (1.0 - p)).ln();
        total += ln_term.exp();
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    #[test]
    fn limits_match_known_values() {
        assert_close(upper_limit(0, 100), 1.0 - 0.05f64.powf(0.01), 1e-10, "no hits");
        assert_close(student_95(4.0), 3.1824, 1e-4, "three degrees of freedom");
        // The exact Poisson interval for a count of 10 is 4.795 to 18.39, and for 1000, 939 to 1064.
        for (hits, expected) in [(10, [4.795, 18.390]), (1000, [938.97, 1063.95])] {
            for (limit, expected) in binomial(hits, 10u64.pow(13)).into_iter().zip(expected) {
                assert_close(limit * 1e13, expected, 1e-3 * expected, hits);
            }
            for (ln_ratio, expected) in ln_poisson_ratios(hits as f64).into_iter().zip(expected) {
                assert_close(ln_ratio.exp() * hits as f64, expected, 2e-3 * expected, hits);
            }
        }
        assert_eq!((binomial(0, 5)[0], binomial(5, 5)[1]), (0.0, 1.0));
    }
}
