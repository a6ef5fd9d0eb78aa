//! The user's labelled data: splitting, standardising, noise and flips.

use std::sync::Arc;

use faer::Mat;

use super::draws::{Alignment, Draws, Rows, Side};
use super::settings::{Selection, Settings, USUAL_TEST_ROWS};
use super::sweep::{Labelling, Scene};
use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::matrix::Matrix;
use crate::data::table::Table;
use crate::error::{Result, bad_input, require};
use crate::math::linalg::dot;
use crate::report::brief;
use crate::rng::counter::{MAX_NEURONS, Purpose, RESERVED_INDICES, key};
use crate::rng::host;
use crate::setting::{CLASSES, FLIP, INPUTS, LABEL_HEADER, LABELS, ROWS, TRAIN};
use crate::stats::moments::Moments;

/// The rows that the data's own spike is measured on.
const SPIKE_ROWS: usize = 4000;
const FEWEST_TEST_ROWS: usize = 30;

pub struct Pool {
    table: Arc<Table>,
    selection: Selection,
    labels: Vec<f64>,
    /// The rows that training may use.
    open: Vec<usize>,
    /// With a tuned model, the quarter that only reported trials test on.
    held_out: Vec<usize>,
}

/// One trial's standardised rows, for training and then for testing.
pub struct Split {
    pub parts: [Part; 2],
    /// The standard deviation of F.
    pub scale: f32,
    /// For each labelling, E[xy] on the training rows. The label, at unit size, stands in for the
    /// teacher's input in η.
    pub directions: Vec<f32>,
    /// For each labelling, ‖mean(xy)‖.
    pub correlations: Vec<f64>,
}

pub struct Part {
    /// In row order.
    pub inputs: Vec<f32>,
    pub labels: Mat<f64>,
}

impl Split {
    /// On the host.
    pub fn draw(self, device: Device<'_>, settings: &Settings, scene: &Scene, trial: u64) -> Result<Draws> {
        let (scales, [train, test]) = ([self.scale], self.parts);
        let weights = Draw { scales: &scales, ..settings.weights(scene.dim) }.on_cpu(&[trial]);
        let rows = |side: Side, Part { inputs, labels }: Part| {
            device.check_stop().map(|()| Rows {
                pre: Matrix::from_rows(&inputs, scene.dim).times(&weights),
                noise: side.noise(settings, labels.nrows()).on_cpu(&[trial]),
                labels,
            })
        };
        let etas = Matrix::from_rows(&self.directions, scene.dim).times(&weights).values();
        let etas =
            etas.chunks_exact(weights.columns).map(|etas| etas.iter().map(|&eta| eta.into()).collect()).collect();
        let alignment = Alignment { etas, correlations: self.correlations };
        Ok(Draws { train: rows(Side::Train, train)?, test: Some(rows(Side::Test, test)?), population: None, alignment })
    }
}

/// Each column's mean, and the reciprocal of its deviation.
type Standard = Vec<(f64, f64)>;

fn labels_of(tables: &[Arc<Table>]) -> Result<Vec<f64>> {
    let Some(file) = tables.get(1) else {
        return tables[0]
            .labels
            .clone()
            .ok_or_else(|| bad_input!("{INPUTS} needs {LABELS}, unless it is a CIFAR-10 batch"));
    };
    require!(
        file.rows() == 1 || file.columns() == 1,
        "the labels have {} columns, where one is needed",
        file.columns()
    );
    let labels: Vec<f64> = (0..file.rows()).flat_map(|row| file.row(row)).collect();
    let hint = if labels.len() == tables[0].rows() + 1 {
        format!("; if the first is a header, pass {LABEL_HEADER} yes")
    } else {
        String::new()
    };
    require!(
        labels.len() == tables[0].rows(),
        "there are {} labels for {} rows of inputs{hint}",
        labels.len(),
        tables[0].rows()
    );
    require!(labels.iter().all(|label| label.abs() <= 1e50), "the labels are too large: keep them below 1e50");
    Ok(labels)
}

impl Pool {
    pub fn new(settings: &Settings, selection: Selection, flips: &[f64], tables: &[Arc<Table>]) -> Result<Self> {
        let mut labels = labels_of(tables)?;
        let mut rows: Vec<usize> = (0..labels.len().min(selection.rows.unwrap_or(usize::MAX))).collect();
        require!(rows.len() <= MAX_NEURONS, "ridge takes up to {MAX_NEURONS} rows; use {ROWS}");
        if let Some(classes) = selection.classes {
            rows.retain(|&row| classes.contains(&labels[row]));
            for class in classes {
                require!(rows.iter().any(|&row| labels[row] == class), "no row has the class {class}");
            }
            labels.iter_mut().for_each(|label| *label = if *label == classes[0] { -1.0 } else { 1.0 });
        }
        let signs = rows.iter().all(|&row| labels[row].abs() == 1.0);
        require!(signs || flips == [0.0], "{FLIP} needs labels of -1 and +1: choose two with {CLASSES}");
        let mut open = host::shuffled(settings.seed, RESERVED_INDICES - 1, &rows);
        let held_out = open.split_off(open.len() - if settings.is_tuned() { open.len().div_ceil(4) } else { 0 });
        let pool = Self { table: tables[0].clone(), selection, labels, open, held_out };

        let train = settings.train[settings.train.len() - 1];
        let (chosen, spare) = pool.split(&pool.open, train);
        let held = if settings.is_tuned() { ", less the quarter that tuned models hold out" } else { "" };
        let balance = if selection.classes.is_some() { ", half from each class," } else { "" };
        require!(
            chosen.len() == train && !spare.is_empty(),
            "too few rows: {TRAIN} takes {train}{balance} and testing needs more, but there are {}{held}",
            rows.len()
        );
        Ok(pool)
    }

    pub fn warnings(&self, settings: &Settings) -> Vec<String> {
        let mut labels = Moments::default();
        self.open.iter().for_each(|&row| labels.add(self.labels[row]));
        let mean = labels.mean().unwrap_or(0.0);
        let off_centre = self.selection.classes.is_none() && 2.0 * mean * mean > labels.squares / labels.count as f64;
        let spare = self.open.len() - settings.train[settings.train.len() - 1];
        let test_rows = if self.held_out.is_empty() { spare } else { self.held_out.len() };
        let wanted = settings.test_samples.filter(|&rows| rows != USUAL_TEST_ROWS).unwrap_or(FEWEST_TEST_ROWS);
        let offset = format!(
            "the labels' mean, {}, is larger than their spread, and the fit has no intercept; centre them first",
            brief(mean)
        );
        let few = format!("the rows left to test on number only {test_rows}; use a smaller --train");
        [off_centre.then_some(offset), (test_rows < wanted).then_some(few)].into_iter().flatten().collect()
    }

    /// The first `train` rows, half from each class if there are classes, and the others.
    fn split(&self, rows: &[usize], train: usize) -> (Vec<usize>, Vec<usize>) {
        let balanced = self.selection.classes.is_some();
        let mut room = if balanced { [train - train / 2, train / 2] } else { [train, 0] };
        rows.iter().partition(|&&row| {
            let room = &mut room[usize::from(balanced && self.labels[row] > 0.0)];
            room.checked_sub(1).map(|left| *room = left).is_some()
        })
    }

    fn row(&self, row: usize) -> Vec<f64> {
        let mut values = self.table.row(row);
        let length = if self.selection.normalize { dot(&values, &values).sqrt() } else { 0.0 };
        values.iter_mut().filter(|_| length > 0.0).for_each(|value| *value /= length);
        values
    }

    fn standard(&self, rows: &[usize]) -> Standard {
        let (columns, channels) = (self.table.columns(), self.table.channels);
        if self.selection.raw {
            return vec![(0.0, 1.0); columns];
        }
        // Sums are taken about the first row, so that a large offset costs no digits.
        let (origin, mut sums) = (self.row(rows[0]), vec![(0.0, 0.0); columns]);
        let origin: Vec<f64> = (0..columns).map(|column| origin[channels.of_column(column) * channels.run]).collect();
        for &row in rows {
            for ((sums, value), origin) in sums.iter_mut().zip(self.row(row)).zip(&origin) {
                *sums = (sums.0 + (value - origin), sums.1 + (value - origin).powi(2));
            }
        }
        let (mut pooled, count) = (vec![(0.0, 0.0); channels.count], (rows.len() * columns / channels.count) as f64);
        for (column, (sum, squares)) in sums.into_iter().enumerate() {
            let pooled = &mut pooled[channels.of_column(column)];
            *pooled = (pooled.0 + sum / count, pooled.1 + squares / count);
        }
        let of_column = |column: usize| {
            let (mean, square) = pooled[channels.of_column(column)];
            (origin[column] + mean, if square > mean * mean { (square - mean * mean).sqrt().recip() } else { 0.0 })
        };
        (0..columns).map(of_column).collect()
    }

    fn standardised(&self, row: usize, standard: &Standard) -> impl Iterator<Item = f64> {
        self.row(row).into_iter().zip(standard).map(|(value, (mean, scale))| (value - mean) * scale)
    }

    pub fn largest_label(&self) -> f64 {
        self.open.iter().chain(&self.held_out).map(|&row| self.labels[row].abs()).fold(0.0, f64::max)
    }

    pub fn split_for(&self, settings: &Settings, labellings: &[Labelling], scene: &Scene, trial: u64) -> Result<Split> {
        let (seed, n) = (settings.seed, scene.dim);
        let (train, spare) = self.split(&host::shuffled(seed, trial, &self.open), scene.train[0]);
        let mut test = if self.held_out.is_empty() || trial >= RESERVED_INDICES {
            spare
        } else {
            host::shuffled(seed, trial, &self.held_out)
        };
        test.truncate(settings.test_samples.unwrap_or(usize::MAX));
        let standard = self.standard(&train);
        let part = |side: Side, rows: &[usize]| {
            let mut inputs = Vec::with_capacity(rows.len() * n);
            rows.iter().for_each(|&row| inputs.extend(self.standardised(row, &standard).map(|value| value as f32)));
            if scene.input_noise > 0.0 {
                let noise = Draw::normal(key(seed), side.inputs(), rows.len(), n).on_cpu(&[trial]).values();
                inputs.iter_mut().zip(noise).for_each(|(value, noise)| *value += scene.input_noise as f32 * noise);
            }
            let chances: Vec<f64> =
                rows.iter().map(|&row| host::uniform(seed, Purpose::LabelFlips, trial, row)).collect();
            let labels = Mat::from_fn(rows.len(), labellings.len(), |at, labelling| {
                self.labels[rows[at]] * if chances[at] < labellings[labelling].flip { -1.0 } else { 1.0 }
            });
            Part { inputs, labels }
        };
        let (count, train) = (train.len() as f64, part(Side::Train, &train));
        let trace = train.inputs.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / count;
        require!((1e-60..=1e60).contains(&trace), "the training rows are all alike, or too large or small for f32");
        let (mut correlations, mut directions) = (Vec::new(), Vec::new());
        for labels in (0..labellings.len()).map(|labelling| train.labels.col_as_slice(labelling)) {
            let mut mean = vec![0.0; n];
            for (row, label) in train.inputs.chunks_exact(n).zip(labels) {
                mean.iter_mut().zip(row).for_each(|(mean, &value)| *mean += f64::from(value) * (label / count));
            }
            correlations.push(dot(&mean, &mean).sqrt());
            let size = (dot(labels, labels) / count).sqrt().max(f64::MIN_POSITIVE);
            directions.extend(mean.iter().map(|mean| (mean / size) as f32));
        }
        Ok(Split {
            parts: [train, part(Side::Test, &test)],
            scale: trace.sqrt().recip() as f32,
            directions,
            correlations,
        })
    }

    /// For each scene, θ and α of the spiked model that fits the inputs: θ from the top eigenvalue
    /// over the mean of the rest, and α between its eigenvector and that model's Σ⁻¹ Cov(x, y).
    pub fn spikes(&self, scenes: &[Scene], seed: u64) -> Vec<[Option<f64>; 2]> {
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
        let spike = |scene: &Scene| {
            let ratio = (eigenvalue + scene.input_noise.powi(2)) / (rest + scene.input_noise.powi(2));
            [ratio - 1.0, along / along.hypot(ratio * across)].map(|value| value.is_finite().then_some(value))
        };
        scenes.iter().map(spike).collect()
    }
}
