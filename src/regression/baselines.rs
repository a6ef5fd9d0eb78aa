//! What a model must beat to have learnt more than a line: plain ridge, and a constant.

use super::scores::{Forecast, Row, mean_over};
use super::targets::{Guess, Targets};
use crate::stats::interval::student_95;

/// A smaller gain than this share of the rival's error does not count, so that a tie is an answer too.
pub const LEAST_GAIN: f64 = 0.01;

/// Left-out rows are each part of the others' fits, which can double the variance of a gap or an accuracy on them. See
/// Bengio and Grandvalet, *No Unbiased Estimator of the Variance of K-Fold Cross-Validation* (2004).
pub const LEFT_OUT_WIDENING: f64 = std::f64::consts::SQRT_2;

/// `gap` is a model's error less its rival's, and `margin` half the length of that gap's 95% interval.
/// `None` if the interval does not settle it.
pub fn beats(gap: f64, margin: f64, rival_error: f64) -> Option<bool> {
    let excess = gap + LEAST_GAIN * rival_error;
    (excess.abs() >= margin).then_some(excess < 0.0)
}

/// On noise plain ridge can do worse than a constant, so a win over it counts only beside a win over the constant.
pub fn beats_both(linear: Option<bool>, constant: Option<bool>) -> Option<bool> {
    if [linear, constant].contains(&Some(false)) { Some(false) } else { linear.and(constant) }
}

/// The mean label's predictions of the left-out folds, and of so many new points.
pub fn constant(targets: &Targets, new: usize) -> [Guess; 2] {
    let mut left_out = Vec::new();
    for (fold, shifts) in targets.folds.iter().zip(targets.shifts_without_folds()) {
        let means = Vec::from_iter(targets.offsets.iter().zip(shifts).map(|(offset, shift)| offset + shift));
        left_out.extend(means.repeat(fold.len()));
    }
    [left_out, targets.offsets.repeat(new)]
        .map(|means| Guess { variances: vec![1.0; means.len() / targets.outputs()], means })
}

/// A model against one rival, row by row.
pub struct Contest {
    pub gap: Option<f64>,
    pub gap_se: Option<f64>,
    pub is_won: Option<bool>,
}

impl Contest {
    /// The rows are `draws` groups.
    pub fn new([model, rival]: [&Forecast<'_>; 2], rows: &[Row], draws: usize, are_left_out: bool) -> Self {
        let [gap, se] =
            mean_over(rows, |point, label| model.squared_error(point, label) - rival.squared_error(point, label));
        let gap_se = se.map(|se| if are_left_out { LEFT_OUT_WIDENING * se } else { se });
        let is_won = || beats(gap?, gap_se? * student_95(draws as f64), rival.error(rows)[0]?);
        Self { gap, gap_se, is_won: is_won() }
    }
}
