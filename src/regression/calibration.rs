//! From a model's guesses to variances and probabilities that hold, by its left-out residuals.

use std::collections::BTreeMap;

use super::chances::Chances;
use super::coding::Coding;
use super::scores::Forecast;
use super::spread::{Miss, Spread, scale};
use super::targets::{Guess, Targets, Training};
use crate::data::Table;

pub struct Calibration {
    /// For each output, or one for all the classes.
    spreads: Vec<(Features, Spread)>,
    chances: Option<Chances>,
    /// What the variances would be multiplied by if the noise were even, on average over the outputs.
    pub scale: f64,
}

/// What an output's noise may depend on: its predicted mean, the unscaled variance, and then the points' columns.
///
/// Leaving a label out moves its own mean a little away from it, so small differences between means would seem to predict
/// the residuals. The mean therefore counts in whole steps of the usual residual, from ȳ.
struct Features {
    output: usize,
    offset: f64,
    step: f64,
}

impl Features {
    fn new(targets: &Targets, left_out: &Forecast<'_>, output: usize) -> Self {
        let squares =
            (0..targets.len()).map(|point| (targets.means[(point, output)] - left_out.means(point)[output]).powi(2));
        Self { output, offset: targets.offsets[output], step: targets.average(squares).sqrt().max(1e-150) }
    }

    fn value(&self, points: &Table, guess: &Guess, point: usize, feature: usize) -> f64 {
        let outputs = guess.means.len() / guess.variances.len();
        match feature {
            0 => ((guess.means[point * outputs + self.output] - self.offset) / self.step).round(),
            // In steps of 5%, so that rounding does not order the points.
            1 => (20.0 * guess.variances[point].ln()).round(),
            _ => points.value(point, feature - 2),
        }
    }
}

impl Calibration {
    /// The noise of real labels may be uneven if the training `points` are given.
    pub fn new(coding: &Coding, training: &Training, left_out: &Guess, points: Option<&Table>) -> Self {
        let plain = Forecast::of_means(coding, left_out.means.clone());
        let misses = |output: usize| {
            let mut groups = BTreeMap::<usize, [f64; 2]>::new();
            for (row, label) in training.rows.iter().filter_map(|row| Some((row, row.label.as_ref()?))) {
                let square = match coding.has_classes() {
                    true => plain.squared_error(row.point, label),
                    false => (label[output] - plain.means(row.point)[output]).powi(2),
                };
                let [sum, rows] = groups.entry(row.group).or_default();
                (*sum, *rows) = (*sum + square / left_out.variances[row.point], *rows + 1.0);
            }
            Vec::from_iter(groups.into_iter().map(|(point, [sum, rows])| Miss { point, rows, square: sum / rows }))
        };
        let all = Vec::from_iter((0..coding.width()).map(misses));
        let mean_scale = all.iter().map(|misses| scale(misses)).sum::<f64>() / all.len() as f64;
        let spread = |(output, misses): (usize, Vec<Miss>)| {
            let features = Features::new(&training.targets, &plain, output);
            let spread = match points.filter(|_| !coding.has_classes()) {
                Some(points) => {
                    Spread::new(misses, 2 + points.columns(), &|point, at| features.value(points, left_out, point, at))
                }
                None => Spread::Even(scale(&misses)),
            };
            (features, spread)
        };
        Self {
            spreads: all.into_iter().enumerate().map(spread).collect(),
            chances: coding.has_classes().then(|| Chances::new(left_out, &training.rows, &training.targets.offsets)),
            scale: mean_scale,
        }
    }

    pub fn is_uneven(&self) -> bool {
        self.spreads.iter().any(|(_, spread)| matches!(spread, Spread::Cut { .. }))
    }

    /// `guess` is at the first of these points.
    pub fn forecast<'a>(&self, coding: &'a Coding, points: &Table, guess: Guess) -> Forecast<'a> {
        let (mut variances, mut probabilities) = (Vec::new(), Vec::new());
        for (point, (means, &variance)) in guess.means.chunks(coding.fitted()).zip(&guess.variances).enumerate() {
            for (features, spread) in &self.spreads {
                variances.push(variance * spread.at(|at| features.value(points, &guess, point, at)));
            }
            probabilities.extend(self.chances.iter().flat_map(|chances| chances.at(means, variance)));
        }
        Forecast { coding, means: guess.means, variances, probabilities }
    }
}
