//! The user's labelled data: splitting, standardising, noise and flips.

mod survey;

use std::sync::Arc;

use faer::Mat;

use super::draws::{Alignment, Draws, Rows, Side};
use super::labels::labels_of;
use super::settings::{Selection, Settings};
use super::standardise::{Standard, constant_columns, standard};
use super::sweep::{Labelling, Scene};
use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::matrix::Matrix;
use crate::data::table::Table;
use crate::error::{Result, quoted, require};
use crate::math::linalg::dot;
use crate::rng::counter::{MAX_NEURONS, Purpose, RESERVED_INDICES, key};
use crate::rng::host;
use crate::setting::{CLASSES, FLIP, OUT, ROWS, TRAIN};

pub struct Pool {
    table: Arc<Table>,
    selection: Selection,
    /// For each row: a real value, ±1 for two classes, or for more the class's number.
    labels: Vec<f64>,
    outputs: usize,
    is_constant: Vec<bool>,
    /// The first row that the inputs and the labels have different indices for.
    index_mismatch: Option<[String; 2]>,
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
    /// Each labelling has a column for each output.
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

impl Pool {
    pub fn new(settings: &Settings, selection: &Selection, flips: &[f64], tables: &[Arc<Table>]) -> Result<Self> {
        let (table, mut labels, kept) = (tables[0].clone(), labels_of(tables)?.values, selection.kept());
        require!(
            selection.channels.is_none_or(|channels| channels == table.channels),
            "the inputs have changed their shape since the run began, and so would be standardised otherwise; restore them, or use another {OUT}"
        );
        let mut rows: Vec<usize> = (0..labels.len().min(selection.rows.unwrap_or(usize::MAX))).collect();
        require!(rows.len() <= MAX_NEURONS, "ridge takes up to {MAX_NEURONS} rows; use {ROWS}");
        rows.retain(|&row| kept.is_empty() || kept.contains(&labels[row]));
        let mean = rows.iter().map(|&row| labels[row]).sum::<f64>() / rows.len() as f64;
        for label in &mut labels {
            *label = match kept {
                // An intercept undoes any shift, and f32 keeps more digits without it.
                [] if settings.intercept && flips == [0.0] => *label - mean,
                [] => *label,
                [first, _] => {
                    if label == first {
                        -1.0
                    } else {
                        1.0
                    }
                }
                _ => kept.iter().position(|class| class == label).unwrap_or(0) as f64,
            };
        }
        let signs = kept.len() <= 2 && rows.iter().all(|&row| labels[row].abs() == 1.0);
        require!(signs || flips == [0.0], "{FLIP} needs labels of -1 and +1: choose two with {CLASSES}");
        let mut open = host::shuffled(settings.seed, RESERVED_INDICES - 1, &rows);
        let held_out = open.split_off(open.len() - if settings.is_tuned() { open.len().div_ceil(4) } else { 0 });
        let (selection, outputs) = (selection.clone(), settings.data.outputs());
        let indices = tables[0].index.iter().zip(tables.get(1).map_or(&[][..], |labels| &labels.index));
        let index_mismatch = indices.into_iter().find(|(a, b)| a != b).map(|(a, b)| [quoted(a), quoted(b)]);
        let mut pool =
            Self { index_mismatch, table, selection, labels, outputs, is_constant: Vec::new(), open, held_out };
        pool.is_constant = constant_columns(pool.table.columns(), rows.iter().map(|&row| pool.row(row)));
        pool.require_rows(settings).map(|()| pool)
    }

    fn require_rows(&self, settings: &Settings) -> Result<()> {
        let (fewest, train, counts) =
            (settings.train[0], settings.train[settings.train.len() - 1], self.counts(&self.open));
        let held = if settings.is_tuned() { ", once tuned models have held out a quarter" } else { "" };
        let name = |class: usize| quoted(&self.selection.class_name(class));
        for (class, (&count, quota)) in counts.iter().zip(self.quotas(train)).enumerate().filter(|_| counts.len() > 1) {
            require!(
                count >= quota || self.selection.classes.is_none(),
                "too few rows of the class {}: {TRAIN} {train} takes {quota} of them, and there are {count}{held}",
                name(class)
            );
            require!(
                count + self.counts(&self.held_out)[class] > 1 || self.selection.classes.is_some(),
                "too few rows of the class {}: it has one, and needs one to train on and one to test; name the others with {CLASSES}",
                name(class)
            );
        }
        require!(
            train < self.open.len(),
            "too few rows: {TRAIN} takes {train} and testing needs more, but there are {}{held}",
            self.open.len()
        );
        require!(
            fewest >= self.selection.all_classes.len(),
            "{TRAIN} {fewest} cannot hold a row of each of the {} classes",
            counts.len()
        );
        Ok(())
    }

    /// Real values count as one class.
    fn class_of(&self, row: usize) -> usize {
        match self.selection.kept().len() {
            0 => 0,
            2 => usize::from(self.labels[row] > 0.0),
            _ => self.labels[row] as usize,
        }
    }

    /// How many of these rows each class has.
    fn counts(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.selection.kept().len().max(1)];
        rows.iter().for_each(|&row| counts[self.class_of(row)] += 1);
        counts
    }

    /// Each class's training rows: half if two were named, and else its share, with one at least.
    fn quotas(&self, train: usize) -> Vec<usize> {
        if self.selection.classes.is_some() {
            return vec![train - train / 2, train / 2];
        }
        let (counts, all) = (self.counts(&self.open), self.open.len());
        let spread = train.saturating_sub(counts.len());
        let mut quotas: Vec<usize> =
            counts.iter().map(|&count| (count * spread / all.max(1)).max(1).min(count)).collect();
        for _ in quotas.iter().sum()..train {
            let shortfall = |&class: &usize| (counts[class] * train) as i64 - (quotas[class] * all) as i64;
            let furthest_behind = (0..counts.len()).max_by_key(shortfall).unwrap_or(0);
            quotas[furthest_behind] += 1;
        }
        quotas
    }

    /// The first rows that fill each class's quota, and the others.
    fn split(&self, rows: &[usize], train: usize) -> (Vec<usize>, Vec<usize>) {
        let mut room = self.quotas(train);
        rows.iter().partition(|&&row| {
            let room = &mut room[self.class_of(row)];
            room.checked_sub(1).map(|left| *room = left).is_some()
        })
    }

    /// With over two classes, each is +1 in its own output and −1 in the others.
    fn target(&self, row: usize, output: usize) -> f64 {
        if self.outputs == 1 { self.labels[row] } else { 2.0 * f64::from(self.class_of(row) == output) - 1.0 }
    }

    fn row(&self, row: usize) -> Vec<f64> {
        let mut values = self.table.row(row);
        let length = if self.selection.normalize { dot(&values, &values).sqrt() } else { 0.0 };
        values.iter_mut().filter(|_| length > 0.0).for_each(|value| *value /= length);
        values
    }

    fn standard(&self, rows: &[usize]) -> Standard {
        if self.selection.raw {
            return vec![(0.0, 1.0); self.table.columns()];
        }
        standard(self.table.channels, &self.is_constant, rows.iter().map(|&row| self.row(row)))
    }

    fn standardised(&self, row: usize, standard: &Standard) -> impl Iterator<Item = f64> {
        self.row(row).into_iter().zip(standard).map(|(value, (mean, scale))| (value - mean) * scale)
    }

    /// How many rows the trials test on between them, and whether those are held out.
    pub fn test_pool(&self) -> (usize, bool) {
        if self.held_out.is_empty() { (self.open.len(), false) } else { (self.held_out.len(), true) }
    }

    pub fn largest_label(&self) -> f64 {
        self.open.iter().chain(&self.held_out).map(|&row| self.target(row, 0).abs()).fold(0.0, f64::max)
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
            let labels = Mat::from_fn(rows.len(), labellings.len() * self.outputs, |at, column| {
                self.target(rows[at], column % self.outputs)
                    * if chances[at] < labellings[column / self.outputs].flip { -1.0 } else { 1.0 }
            });
            Part { inputs, labels }
        };
        let (count, train) = (train.len() as f64, part(Side::Train, &train));
        let trace = train.inputs.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>() / count;
        require!(
            (1e-60..=1e60).contains(&trace),
            "the training rows are too few or all alike, or too large or small for f32"
        );
        let aligned = |column: usize| {
            let (labels, mut mean) = (train.labels.col_as_slice(column), vec![0.0; n]);
            for (row, label) in train.inputs.chunks_exact(n).zip(labels) {
                mean.iter_mut().zip(row).for_each(|(mean, &value)| *mean += f64::from(value) * (label / count));
            }
            let size = (dot(labels, labels) / count).sqrt().max(f64::MIN_POSITIVE);
            (dot(&mean, &mean).sqrt(), mean.iter().map(|mean| (mean / size) as f32).collect::<Vec<f32>>())
        };
        // Of several classes, the one that is most aligned speaks for all.
        let most_aligned = |first: usize| (first..first + self.outputs).map(aligned).max_by(|a, b| a.0.total_cmp(&b.0));
        let (correlations, directions): (Vec<f64>, Vec<Vec<f32>>) =
            (0..train.labels.ncols()).step_by(self.outputs).filter_map(most_aligned).unzip();
        Ok(Split {
            parts: [train, part(Side::Test, &test)],
            scale: trace.sqrt().recip() as f32,
            directions: directions.concat(),
            correlations,
        })
    }
}
