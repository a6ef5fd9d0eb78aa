//! From a model's guesses to variances and probabilities that hold, by its left-out residuals.

use std::collections::BTreeMap;

use super::chances::Chances;
use super::coding::Coding;
use super::scores::Forecast;
use super::spread::{Miss, Spread, scale};
use super::targets::{Guess, Training};
use crate::data::Table;

/// A model that leaves more of the labels' variance than this has learnt too little for its means to order the rows. They
/// then mostly show which label was left out, and would seem to predict its residual.
const MOST_LEFT: f64 = 0.8;

pub struct Calibration {
    /// For each output, or one for all the classes.
    spreads: Vec<Spread>,
    chances: Option<Chances>,
    /// What the variances would be multiplied by if the noise were even, on average over the outputs.
    pub scale: f64,
}

/// What an output's noise may depend on: its predicted mean, the unscaled variance, and then the points' columns.
fn feature(points: &Table, guess: &Guess, output: usize, point: usize, feature: usize) -> f64 {
    match feature {
        0 => guess.means[point * (guess.means.len() / guess.variances.len()) + output],
        1 => guess.variances[point],
        _ => points.value(point, feature - 2),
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
        let means = &training.targets.means;
        let has_learnt = |output: usize| {
            let error = |guess: &dyn Fn(usize) -> f64| {
                training
                    .targets
                    .average((0..means.nrows()).map(|point| (means[(point, output)] - guess(point)).powi(2)))
            };
            error(&|point| plain.means(point)[output]) < MOST_LEFT * error(&|_| training.targets.offsets[output])
        };
        let spread = |(output, misses): (usize, Vec<Miss>)| match points.filter(|_| !coding.has_classes()) {
            Some(points) => {
                let features = usize::from(!has_learnt(output))..2 + points.columns();
                Spread::new(misses, &features, &|point, at| feature(points, left_out, output, point, at))
            }
            None => Spread::Even(scale(&misses)),
        };
        Self {
            spreads: all.into_iter().enumerate().map(spread).collect(),
            chances: coding.has_classes().then(|| Chances::new(left_out, &training.rows, &training.targets.offsets)),
            scale: mean_scale,
        }
    }

    pub fn is_uneven(&self) -> bool {
        self.spreads.iter().any(|spread| matches!(spread, Spread::Cut { .. }))
    }

    /// `guess` is at the first of these points.
    pub fn forecast<'a>(&self, coding: &'a Coding, points: &Table, guess: Guess) -> Forecast<'a> {
        let (mut variances, mut probabilities) = (Vec::new(), Vec::new());
        for (point, (means, &variance)) in guess.means.chunks(coding.fitted()).zip(&guess.variances).enumerate() {
            for (output, spread) in self.spreads.iter().enumerate() {
                variances.push(variance * spread.at(|at| feature(points, &guess, output, point, at)));
            }
            probabilities.extend(self.chances.iter().flat_map(|chances| chances.at(means, variance)));
        }
        Forecast { coding, means: guess.means, variances, probabilities }
    }
}
