//! How good predictions are, and what chance they give each class.

use std::collections::BTreeMap;

use super::data::Row;
use super::labels::Coding;
use super::noise::Guess;
use crate::math::minimize::golden_section;
use crate::math::special::ln_sum;
use crate::report::known;
use crate::stats::interval::Z_95;

/// A mean over rows, and its standard error.
pub type Score = [Option<f64>; 2];

/// The first of the largest.
pub fn class_of(means: &[f64]) -> usize {
    (0..means.len()).reduce(|best, class| if means[class] > means[best] { class } else { best }).unwrap_or(0)
}

/// Of the rows that have labels. Equal training rows share a prediction, so they count as one draw.
pub fn mean_over(rows: &[Row], of: impl Fn(usize, f64) -> f64) -> Score {
    let mut points = BTreeMap::<usize, [f64; 2]>::new();
    for (point, label) in rows.iter().filter_map(|row| Some((row.point, row.label?))) {
        let [sum, count] = points.entry(point).or_default();
        (*sum, *count) = (*sum + of(point, label), *count + 1.0);
    }
    let [sum, count] = [0, 1].map(|part| points.values().map(|sums| sums[part]).sum::<f64>());
    let (mean, draws) = (sum / count, points.len() as f64);
    let squares: f64 = points.values().map(|[sum, count]| (sum - mean * count).powi(2)).sum();
    [known(mean), known((squares * draws / (draws - 1.0)).sqrt() / count)]
}

/// The same for a share. If all rows agree its error is not 0, but that of one row in so many.
fn share_of(rows: &[Row], of: impl Fn(usize, f64) -> f64) -> Score {
    let [share, se] = mean_over(rows, of);
    [share, se.map(|se| if se > 0.0 { se } else { (rows.len() as f64).recip() })]
}

/// A guess at every point that rows may name, with its variances scaled.
pub struct Scored<'a> {
    pub coding: &'a Coding,
    pub guess: Guess,
}

impl Scored<'_> {
    pub fn means(&self, point: usize) -> &[f64] {
        &self.guess.means[point * self.coding.outputs()..][..self.coding.outputs()]
    }

    /// The mean over the outputs of a function of the residual.
    fn of_residuals(&self, point: usize, label: f64, of: impl Fn(f64) -> f64) -> f64 {
        let residuals = self.coding.targets(label).zip(self.means(point)).map(|(target, mean)| target - mean);
        residuals.map(of).sum::<f64>() / self.coding.outputs() as f64
    }

    pub fn squared_error(&self, point: usize, label: f64) -> f64 {
        self.of_residuals(point, label, |residual| residual * residual)
    }

    pub fn error(&self, rows: &[Row]) -> Score {
        mean_over(rows, |point, label| self.squared_error(point, label))
    }

    pub fn accuracy(&self, rows: &[Row]) -> Score {
        let is_right = |point: usize, label: f64| f64::from(class_of(self.means(point)) as f64 == label);
        if self.coding.has_classes() { share_of(rows, is_right) } else { [None; 2] }
    }

    pub fn coverage(&self, rows: &[Row]) -> Score {
        share_of(rows, |point, label| {
            self.of_residuals(point, label, |residual| {
                f64::from(residual.abs() <= Z_95 * self.guess.variances[point].sqrt())
            })
        })
    }

    /// Their logarithms, from a softmax of the means in units of their deviation.
    pub fn ln_chances(&self, point: usize, sharpness: f64) -> Vec<f64> {
        let factor = sharpness / self.guess.variances[point].sqrt().max(1e-9);
        let logits = Vec::from_iter(self.means(point).iter().map(|mean| factor * mean));
        let total = ln_sum(&logits);
        logits.into_iter().map(|logit| logit - total).collect()
    }

    /// The one that makes these rows' classes likeliest. As in Platt's scaling, each is taken to be wrong with a small
    /// chance, so that no class is ever certain.
    pub fn sharpness(&self, rows: &[Row]) -> f64 {
        let doubt = (rows.len() as f64 + 2.0).recip();
        let loss = |ln_sharpness: f64| {
            let of_row = |row: &Row| {
                let chances = self.ln_chances(row.point, ln_sharpness.exp());
                Some(
                    -(1.0 - doubt) * chances[row.label? as usize]
                        - doubt * chances.iter().sum::<f64>() / chances.len() as f64,
                )
            };
            rows.iter().filter_map(of_row).sum()
        };
        golden_section(-10.0, 5.0, 30, loss).exp()
    }
}
