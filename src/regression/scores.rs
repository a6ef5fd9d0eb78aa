//! How good predictions are.

use std::collections::BTreeMap;

use super::coding::{Coding, Label, UNSEEN};
use crate::report::known;
use crate::stats::interval::Z_95;

/// A mean over rows, and its standard error.
pub type Score = [Option<f64>; 2];

/// A row of the user's. Points are numbered through the training points, and then through the new ones.
#[derive(Clone)]
pub struct Row {
    pub point: usize,
    /// The first point of its group.
    pub group: usize,
    pub label: Option<Label>,
}

/// The first of the largest.
pub fn class_of(means: &[f64]) -> usize {
    (0..means.len()).reduce(|best, class| if means[class] > means[best] { class } else { best }).unwrap_or(0)
}

/// Of the rows that have labels. The rows of a group share their luck, so they count as one draw.
pub fn mean_over(rows: &[Row], of: impl Fn(usize, &[f64]) -> f64) -> Score {
    let mut groups = BTreeMap::<usize, [f64; 2]>::new();
    for (row, label) in rows.iter().filter_map(|row| Some((row, row.label.as_ref()?))) {
        let [sum, count] = groups.entry(row.group).or_default();
        (*sum, *count) = (*sum + of(row.point, label), *count + 1.0);
    }
    let [sum, count] = [0, 1].map(|part| groups.values().map(|sums| sums[part]).sum::<f64>());
    let (mean, draws) = (sum / count, groups.len() as f64);
    let squares: f64 = groups.values().map(|[sum, count]| (sum - mean * count).powi(2)).sum();
    [known(mean), known((squares * draws / (draws - 1.0)).sqrt() / count)]
}

/// The same for a share. If all rows agree its error is not 0, but that of one row in so many.
fn share_of(rows: &[Row], of: impl Fn(usize, &[f64]) -> f64) -> Score {
    let [share, se] = mean_over(rows, of);
    [share, se.map(|se| if se > 0.0 { se } else { (rows.len() as f64).recip() })]
}

/// What a model says of the labels at some points.
pub struct Forecast<'a> {
    pub coding: &'a Coding,
    /// For each point, one for each class or output.
    pub means: Vec<f64>,
    /// A new label's: one for each output, or one for all the classes.
    pub variances: Vec<f64>,
    /// For each class.
    pub probabilities: Vec<f64>,
}

impl<'a> Forecast<'a> {
    /// It can give only errors and accuracies.
    pub fn of_means(coding: &'a Coding, means: Vec<f64>) -> Self {
        Self { coding, means, variances: Vec::new(), probabilities: Vec::new() }
    }

    pub fn extend(&mut self, later: Self) {
        self.means.extend(later.means);
        self.variances.extend(later.variances);
        self.probabilities.extend(later.probabilities);
    }

    pub fn means(&self, point: usize) -> &[f64] {
        &self.means[point * self.coding.fitted()..][..self.coding.fitted()]
    }

    pub fn variances(&self, point: usize) -> &[f64] {
        &self.variances[point * self.coding.width()..][..self.coding.width()]
    }

    pub fn probabilities(&self, point: usize) -> &[f64] {
        &self.probabilities[point * self.coding.classes.len()..][..self.coding.classes.len()]
    }

    pub fn residuals(&self, point: usize, label: &[f64]) -> impl Iterator<Item = f64> {
        self.means(point).iter().enumerate().map(move |(column, mean)| self.coding.target(label, column) - mean)
    }

    pub fn squared_error(&self, point: usize, label: &[f64]) -> f64 {
        self.residuals(point, label).map(|residual| residual * residual).sum::<f64>() / self.coding.fitted() as f64
    }

    pub fn error(&self, rows: &[Row]) -> Score {
        mean_over(rows, |point, label| self.squared_error(point, label))
    }

    pub fn accuracy(&self, rows: &[Row]) -> Score {
        let is_right = |point: usize, label: &[f64]| f64::from(class_of(self.means(point)) as f64 == label[0]);
        if self.coding.has_classes() { share_of(rows, is_right) } else { [None; 2] }
    }

    pub fn coverage(&self, rows: &[Row]) -> Score {
        share_of(rows, |point, label| {
            let both = self.residuals(point, label).zip(self.variances(point).iter().cycle());
            let inside = both.filter(|(residual, variance)| residual.abs() <= Z_95 * variance.sqrt());
            inside.count() as f64 / self.coding.fitted() as f64
        })
    }

    /// The mean of −ln p, over the rows whose classes training has seen.
    pub fn log_loss(&self, rows: &[Row]) -> Score {
        let is_seen = |row: &&Row| self.coding.has_classes() && row.label.as_deref() != Some(&[UNSEEN]);
        let seen = Vec::from_iter(rows.iter().filter(is_seen).cloned());
        mean_over(&seen, |point, label| -self.probabilities(point)[label[0] as usize].max(f64::MIN_POSITIVE).ln())
    }
}
