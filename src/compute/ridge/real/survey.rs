//! What a reader should know of the user's data, found once before any trial.

use super::Pool;
use crate::compute::ridge::labels::leak_warning;
use crate::compute::ridge::settings::{Settings, USUAL_TEST_ROWS};
use crate::compute::ridge::sweep::Dataset;
use crate::data::common::{counted, listed};
use crate::error::quoted;
use crate::math::linalg::dot;
use crate::math::sorted;
use crate::message::{Message, message};
use crate::model::Model;
use crate::report::brief;
use crate::rng::counter::{Purpose, RESERVED_INDICES};
use crate::rng::host;
use crate::setting::{CLASSES_ALL, CLASSES_NONE, INTERCEPT, TRAIN};
use crate::stats::moments::Moments;

/// The rows that the data's own spike is measured on.
const SPIKE_ROWS: usize = 4000;
const FEWEST_TEST_ROWS: usize = 30;
/// Labels with no more values than this may have been meant as classes.
const FEW_VALUES: usize = 12;

impl Pool {
    pub fn notes(&self) -> Vec<Message> {
        let classes = self.selection.all_classes.len();
        let of_classes = (classes > 0).then(|| {
            let shown = |class: usize| quoted(&self.selection.class_name(class));
            let names = listed((0..classes).map(shown).map(|name| name[1..name.len() - 1].to_owned()));
            let how = if classes == 2 { "as −1 and +1" } else { "each as +1 against the rest as −1" };
            let otherwise = if self.selection.class_names.is_empty() {
                message!(" {CLASSES_NONE} fits them as values.")
            } else {
                "".into()
            };
            message!("The labels are {classes} classes ({names}), fitted {how}.{otherwise}")
        });
        let is_by_column = !self.selection.raw && self.channels.count == self.table.columns();
        let constant: Vec<usize> =
            (0..self.table.columns()).filter(|&column| is_by_column && self.is_constant[column]).collect();
        let of_constants = (!constant.is_empty()).then(|| {
            message!(
                "These columns are constant up to rounding, and count as 0: {}.",
                listed(constant.iter().map(|&column| self.table.column_name(column)))
            )
        });
        let kinds = self.distinct_labels();
        let of_values = (self.selection.kept().is_empty() && (2..=FEW_VALUES).contains(&kinds)).then(|| {
            message!("The labels take {kinds} values, and are fitted as numbers; {CLASSES_ALL} fits them as classes.")
        });
        let of_pixels = (!self.selection.raw && self.channels != self.table.channels)
            .then(|| "The columns share one range, as pixels do, and so share a mean and a scale.".into());
        [of_classes, of_values, of_constants, of_pixels].into_iter().chain(self.notes_on_rows()).flatten().collect()
    }

    fn notes_on_rows(&self) -> [Option<Message>; 3] {
        let rows = || self.open.iter().chain(&self.held_out);
        let gaps_in = |&row: &usize| self.table.row(self.labelled[row]).iter().filter(|value| value.is_nan()).count();
        let gaps: usize = if self.fills.is_empty() { 0 } else { rows().map(gaps_in).sum() };
        let repeats = rows().count() - self.open_firsts.len() - self.held_out_firsts.len();
        let note =
            |count: usize, thing: &str, what: &str| (count > 0).then(|| message!("{} {what}.", counted(count, thing)));
        [
            note(self.unlabelled, "row", "with no label left out"),
            note(gaps, "missing value", "filled in with the training rows' mean"),
            note(repeats, "repeated row", "kept on one side of each split with the rows that have the same features"),
        ]
    }

    fn distinct_labels(&self) -> usize {
        sorted(self.open.iter().map(|&row| self.labels[row])).len()
    }

    pub fn warnings(&self, settings: &Settings) -> Vec<Message> {
        let mut labels = Moments::default();
        self.open.iter().for_each(|&row| labels.add(self.labels[row]));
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
        let few = message!("the rows left to test on number only {test_rows}; {remedy}");
        let constant =
            (self.distinct_labels() == 1).then(|| "every row has the same label, so there is nothing to learn".into());
        let classes = self.selection.kept().len();
        let labelled = |&row: &usize| {
            (self.labelled[row], if classes == 0 { self.labels[row] } else { self.class_of(row) as f64 })
        };
        let rows = Vec::from_iter(self.open.iter().take(SPIKE_ROWS).map(labelled));
        let leak = leak_warning(&self.table, &rows, classes, &self.is_constant);
        [self.index_warning.clone(), leak, constant, off_centre.then_some(offset), (test_rows < wanted).then_some(few)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// For each dataset, θ and α of the spiked model that fits the inputs: θ from the top eigenvalue
    /// over the mean of the rest, and α between its eigenvector and that model's Σ⁻¹ Cov(x, y).
    pub fn spikes(&self, datasets: &[Dataset], seed: u64) -> Vec<[Option<f64>; 2]> {
        let rows = &self.open[..self.open.len().min(SPIKE_ROWS)];
        let (standard, count, n) = (self.standard(rows), rows.len() as f64, self.table.columns());
        let mut points: Vec<Vec<f64>> = rows.iter().map(|&row| self.standardised(row, &standard).collect()).collect();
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
        let cross = weighted_mean(&points, &|at| self.labels[rows[at]]);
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
