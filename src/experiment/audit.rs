//! Puts rounding into a result's errors, and notices what a reader must be told.

use super::curve::Point;
use crate::message::{Message, message};
use crate::report::brief;
use crate::setting::SELFTEST;

/// Standard errors between an estimate and its exact value, beyond which something is wrong.
const DISAGREES_BEYOND: f64 = 6.0;

#[derive(Default)]
pub struct Audit {
    /// What has more error from rounding than from sampling.
    rounded: Vec<&'static str>,
    /// The largest disagreement, and of what.
    worst: Option<(f64, String)>,
}

impl Audit {
    /// The whole standard error of a quantity.
    pub fn error(&mut self, what: &'static str, sampling: Option<f64>, rounding: f64) -> Option<f64> {
        if sampling.is_some_and(|sampling| rounding > sampling) && !self.rounded.contains(&what) {
            self.rounded.push(what);
        }
        Some(sampling?.hypot(rounding))
    }

    pub fn compare(&mut self, standard_errors: f64, what: impl FnOnce() -> String) {
        if standard_errors.abs() > self.worst.as_ref().map_or(DISAGREES_BEYOND, |(worst, _)| *worst) {
            self.worst = Some((standard_errors.abs(), what()));
        }
    }

    /// With `has_law`, the points' exact values are their own and no mere comparison.
    pub fn curve(&mut self, points: &[Point], has_law: bool) {
        for point in points {
            self.error("part of the curve", Some(0.5 * (point.interval[1] - point.interval[0])), point.rounding);
            if has_law {
                self.compare(point.disagreement(), || format!("the curve at t = {}", brief(point.t)));
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Message> {
        let rounded = (!self.rounded.is_empty()).then(|| {
            message!(
                "f32 rounding is the larger part of the stated error of {}, and more samples will not shrink it",
                self.rounded.join(", ")
            )
        });
        let disagreement = self.worst.as_ref().map(|(size, what)| {
            message!(
                "{what} is {size:.0} standard errors from its exact value, so one of them is wrong; run {SELFTEST}"
            )
        });
        rounded.into_iter().chain(disagreement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::interval::binomial;

    fn warnings(count: u64, samples: u64, exact: f64, rounding: f64) -> Vec<String> {
        let (ln_p, interval) = ((count as f64 / samples as f64).ln(), binomial(count, samples).map(f64::ln));
        let point =
            Point { t: 2.0, count, samples: Some(samples), ln_p, interval, rounding, exact: Some((exact.ln(), 1e-8)) };
        let mut audit = Audit::default();
        audit.curve(&[point], true);
        audit.warnings().map(|warning| warning.to_string()).collect()
    }

    #[test]
    fn a_count_far_from_its_law_is_reported_and_a_rare_hit_is_not() {
        // One standard error is 3,000.
        assert_eq!(warnings(10_017_000, 100_000_000, 0.1, 0.0), [""; 0]);
        assert!(warnings(10_021_000, 100_000_000, 0.1, 0.0)[0].starts_with("the curve at t = 2 is 7 standard errors"));
        assert!(warnings(0, 1000, 0.1, 0.0)[0].contains("standard errors"));
        assert_eq!(warnings(1, 1000, 1e-6, 0.0), [""; 0]);
        let explained = warnings(10_021_000, 100_000_000, 0.1, 1e-3);
        assert!(explained.len() == 1 && explained[0].contains("rounding is the larger part"));
    }
}
