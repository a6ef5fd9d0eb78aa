//! What the survival curves of `tail`, `width`, `signal` and `fit` have in common.

use std::f64::consts::LN_10;

use crate::error::{Result, require};
use crate::math::special::ln_complement;
use crate::report::known;
use crate::report::plot::{Axis, Scale};
use crate::results::CurvePoint;
use crate::setting::WINDOW;
use crate::stats::interval::Z_95;

/// The percentiles that section 5 of the concentration paper fits between.
pub const PAPER_WINDOW: [f64; 2] = [95.0, 99.9995];
/// The quantile above which a tail order is fitted.
pub const USUAL_LEVEL: f64 = 0.95;
pub const FEWEST_FIT_POINTS: usize = 5;
/// Below this many hits, ln P is too biased and skewed to fit.
pub const FEWEST_HITS: f64 = 10.0;

pub fn require_window([low, high]: [f64; 2]) -> Result<()> {
    require!(
        1.0 <= low && low < high && high < 100.0,
        "{WINDOW} takes two percentiles from 1 to below 100, the lower one first, not {low},{high}"
    );
    Ok(())
}

/// A [`CurvePoint`] in natural logarithms, with its errors kept apart.
pub struct Point {
    pub t: f64,
    pub count: u64,
    /// If the count is binomial, out of this many.
    pub samples: Option<u64>,
    pub ln_p: f64,
    /// For sampling alone.
    pub interval: [f64; 2],
    /// What f32 may add on either side.
    pub rounding: f64,
    /// With its numerical error.
    pub exact: Option<(f64, f64)>,
}

impl Point {
    pub fn reported(&self) -> CurvePoint {
        let log10 = |ln: f64| known(ln / LN_10);
        CurvePoint {
            t: self.t,
            count: self.count,
            log10_p: log10(self.ln_p),
            log10_p_low: log10(self.interval[0] - self.rounding),
            log10_p_high: log10((self.interval[1] + self.rounding).clamp(f64::NEG_INFINITY, 0.0)),
            log10_p_exact: self.exact.and_then(|(ln_p, _)| log10(ln_p)),
            log10_p_rounding: log10(self.rounding),
            networks: None,
            in_fit: None,
            local: None,
            bounds: None,
        }
    }

    /// The standard errors between the estimate and the exact value, beyond what their other errors explain.
    pub fn disagreement(&self) -> f64 {
        let Some((exact, error)) = self.exact else { return 0.0 };
        let nearest = self.ln_p.max(exact - error - self.rounding).min(exact + error + self.rounding).min(0.0);
        let Some(samples) = self.samples else {
            return (self.ln_p - nearest).abs() * Z_95 / (self.ln_p - self.interval[0]);
        };
        // The likelihood ratio, which holds for a few hits too.
        let term = |count: u64, ln_p: f64| {
            if count == 0 { 0.0 } else { count as f64 * ((count as f64 / samples as f64).ln() - ln_p) }
        };
        (2.0 * (term(self.count, nearest) + term(samples - self.count, ln_complement(nearest))).max(0.0)).sqrt()
    }
}

/// The axis of −ln P, on which a tail's order is a slope. P itself is marked on the other side.
pub fn rarity_axis() -> Axis {
    let mark = |decades: i32| (f64::from(decades) * LN_10, format!("10^{{−{decades}}}"));
    let marks = [1, 2, 3, 4, 6, 9, 12, 20, 30, 50, 100, 200, 300].map(mark).into();
    Axis {
        opposite: Some(("P".into(), marks)), ..Axis::new("−ln P(Z ≥ t) (flatter\u{a0}is\u{a0}heavier)", Scale::Log)
    }
}

/// [`rounding_of`] at a bin's threshold, from the counts in the bins beside it, which are a `step` wide.
pub fn counted_rounding(ln_p_at: impl Fn(usize) -> f64, (bin, t): (usize, f64), rounding_error: f64, step: f64) -> f64 {
    let beside = |at: f64| if at < t { bin.saturating_sub(1) } else { bin + usize::from(at > t) };
    rounding_of(|at| ln_p_at(beside(at)), t, rounding_error, step) * (rounding_error / step).max(1.0)
}

/// The error in ln P from a `rounding_error` in the threshold, by the slope of a curve across `t` ± `step`.
pub fn rounding_of(ln_survival: impl Fn(f64) -> f64, t: f64, rounding_error: f64, step: f64) -> f64 {
    let step = step.max(rounding_error);
    let [before, at, after] = [t - step, t, t + step].map(ln_survival);
    let falls = [before - at, at - after].into_iter().filter(|fall| fall.is_finite());
    falls.fold(0.0, f64::max) * rounding_error / step
}
