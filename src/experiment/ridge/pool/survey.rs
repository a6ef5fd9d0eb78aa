//! What a reader should know of the user's data, found once before any trial.

use std::sync::Arc;

use super::Pool;
use crate::compute::ridge::settings::{Settings, USUAL_TEST_ROWS};
use crate::compute::ridge::sweep::Dataset;
use crate::data::Table;
use crate::math::linalg::dot;
use crate::message::{Message, message};
use crate::model::Model;
use crate::report::brief;
use crate::rng::counter::{Purpose, RESERVED_INDICES};
use crate::rng::host;
use crate::setting::{INTERCEPT, TRAIN};
use crate::stats::moments::Moments;

/// The rows that the data's own spike is measured on.
const SPIKE_ROWS: usize = 4000;
const FEWEST_TEST_ROWS: usize = 30;

impl Pool {
    pub fn notes(&self) -> Vec<Message> {
        self.labelled.notes()
    }

    pub fn warnings(&self, settings: &Settings, tables: &[Arc<Table>]) -> Vec<Message> {
        let mut labels = Moments::default();
        self.open.iter().for_each(|&row| labels.add(self.target(row, 0)));
        let mean = labels.mean().unwrap_or(0.0);
        let off_centre = self.outputs == 1
            && self.selection.classes.is_none()
            && !settings.intercept
            && !settings.models.contains(&Model::RfmBest)
            && 2.0 * mean * mean > labels.squares / labels.count as f64;
        let spare = self.open.len() - settings.train[settings.train.len() - 1];
        let test_rows = if self.held_out.is_empty() { spare } else { self.held_out.len() };
        let wanted = settings.test_samples.filter(|&rows| rows != USUAL_TEST_ROWS).unwrap_or(FEWEST_TEST_ROWS);
        let offset = message!(
            "the labels' mean, {}, is larger than their spread, and the features have no intercept; pass {INTERCEPT}",
            brief(mean)
        );
        let remedy = if self.held_out.is_empty() {
            message!("use a smaller {TRAIN}")
        } else {
            "tuned models test on one quarter of them".into()
        };
        let few = message!("too few rows are left to test on ({test_rows}); {remedy}");
        let own = [off_centre.then_some(offset), (test_rows < wanted).then_some(few)];
        self.labelled.warnings(tables).into_iter().chain(own.into_iter().flatten()).collect()
    }

    /// For each dataset, θ and α of the spiked model that fits the inputs: θ from the top eigenvalue
    /// over the mean of the rest, and α between its eigenvector and that model's Σ⁻¹ Cov(x, y).
    pub fn spikes(&self, datasets: &[Dataset], seed: u64) -> Vec<[Option<f64>; 2]> {
        let rows = &self.open[..self.open.len().min(SPIKE_ROWS)];
        let (table, standard) = (&self.labelled.table, self.labelled.standard_of(rows));
        let (count, n) = (rows.len() as f64, table.columns());
        let mut points: Vec<Vec<f64>> = rows.iter().map(|&row| standard.apply(table.row(row))).collect();
        let weighted_mean = |points: &[Vec<f64>], weight: &dyn Fn(usize) -> f64| {
            points.iter().enumerate().fold(vec![0.0; n], |mut mean, (at, point)| {
                let weight = weight(at) / count;
                mean.iter_mut().zip(point).for_each(|(mean, value)| *mean += weight * value);
                mean
            })
        };
        let centre = weighted_mean(&points, &|_| 1.0);
        points.iter_mut().for_each(|point| point.iter_mut().zip(&centre).for_each(|(value, centre)| *value -= centre));
        let mut top: Vec<f64> =
            (0..n).map(|at| host::uniform(seed, Purpose::Weights, RESERVED_INDICES - 1, at) - 0.5).collect();
        let mut eigenvalue = 0.0;
        for _ in 0..300 {
            let next = weighted_mean(&points, &|at| dot(&points[at], &top));
            let previous = std::mem::replace(&mut eigenvalue, dot(&next, &next).sqrt());
            top = next.into_iter().map(|value| value / eigenvalue).collect();
            if (eigenvalue - previous).abs() <= 1e-8 * eigenvalue {
                break;
            }
        }
        let rest = (points.iter().map(|point| dot(point, point)).sum::<f64>() / count - eigenvalue) / (n - 1) as f64;
        let cross = weighted_mean(&points, &|at| self.target(rows[at], 0));
        let along = dot(&cross, &top).abs();
        let across = (dot(&cross, &cross) - along * along).max(0.0).sqrt();
        let spike = |dataset: &Dataset| {
            let ratio = (eigenvalue + dataset.input_noise.powi(2)) / (rest + dataset.input_noise.powi(2));
            let alpha = if self.outputs == 1 { along / along.hypot(ratio * across) } else { f64::NAN };
            [ratio - 1.0, alpha].map(|value| value.is_finite().then_some(value))
        };
        datasets.iter().map(spike).collect()
    }
}
