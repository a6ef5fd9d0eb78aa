//! The user's labelled data: splitting, standardising, noise and flips.

pub mod copies;
mod survey;

use std::sync::Arc;

use faer::Mat;

use super::draws::{Part, Side, Split};
use super::labels::{index_warning, labels_of};
use super::settings::{Selection, Settings};
use super::standardise::{Standard, channels_of, constant_columns, present_means, scalings};
use super::sweep::{Dataset, Labelling};
use crate::compute::draw::Draw;
use crate::data::Table;
use crate::data::table::Channels;
use crate::error::{Result, quoted, require};
use crate::math::linalg::dot;
use crate::message::Message;
use crate::rng::counter::{MAX_NEURONS, Purpose, RESERVED_INDICES, key};
use crate::rng::host;
use crate::setting::{CLASSES, FLIP, OUT, ROWS, TRAIN};
use copies::{Copies, Sides};

/// Two to train on, and one to test.
const FEWEST_DIFFERENT: usize = 3;

pub struct Pool {
    table: Arc<Table>,
    selection: Selection,
    /// The table's rows that have labels. All other row numbers here are places among these.
    labelled: Vec<usize>,
    unlabelled: usize,
    channels: Channels,
    /// Each column's mean over all rows, if some values are missing.
    fills: Vec<f64>,
    /// For each row: a real value, ±1 for two classes, or for more the class's number.
    labels: Vec<f64>,
    outputs: usize,
    is_constant: Vec<bool>,
    index_warning: Option<Message>,
    copies: Copies,
    /// The rows that training may use, and the first of each group of equal ones among them.
    open: Vec<usize>,
    open_firsts: Vec<usize>,
    /// With a tuned model, the quarter that only reported trials test on, likewise.
    held_out: Vec<usize>,
    held_out_firsts: Vec<usize>,
}

impl Pool {
    pub fn new(settings: &Settings, selection: &Selection, flips: &[f64], tables: &[Arc<Table>]) -> Result<Self> {
        let (table, mut labels, kept) = (tables[0].clone(), labels_of(tables)?.values, selection.kept());
        let channels = selection.channels.unwrap_or(table.channels);
        require!(
            channels == table.channels || channels == channels_of(&table),
            "the inputs have changed their shape since the run began, and so would be standardised otherwise; restore them, or use another {OUT}"
        );
        labels.truncate(selection.rows.unwrap_or(usize::MAX));
        let labelled: Vec<usize> = (0..labels.len()).filter(|&row| !labels[row].is_nan()).collect();
        let unlabelled = labels.len() - labelled.len();
        labels.retain(|label| !label.is_nan());
        let mut rows: Vec<usize> = (0..labels.len()).collect();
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
        let (selection, outputs) = (selection.clone(), settings.data.outputs());
        let has_gaps = table.find(f64::is_nan).is_some();
        let fills = if has_gaps {
            present_means(table.columns(), rows.iter().map(|&row| table.row(labelled[row])))
        } else {
            Vec::new()
        };
        let (is_constant, copies, open, open_firsts, held_out, held_out_firsts) = Default::default();
        let mut pool = Self {
            index_warning: index_warning(tables),
            table,
            selection,
            labelled,
            unlabelled,
            channels,
            fills,
            labels,
            outputs,
            is_constant,
            copies,
            open,
            open_firsts,
            held_out,
            held_out_firsts,
        };
        pool.is_constant = constant_columns(pool.table.columns(), rows.iter().map(|&row| pool.row(row, &pool.fills)));
        pool.set_apart(&rows, settings);
        pool.require_rows(settings).map(|()| pool)
    }

    /// Finds the equal rows, and holds out a quarter of their groups if a model is tuned beforehand.
    fn set_apart(&mut self, rows: &[usize], settings: &Settings) {
        let varying = |row: usize| {
            let values = self.row(row, &self.fills).into_iter().zip(&self.is_constant);
            // Scaling a row to unit length rounds it.
            let rounded = |value: f64| if self.selection.normalize { f64::from(value as f32) } else { value };
            values.filter_map(|(value, is_constant)| (!is_constant).then_some(rounded(value))).collect()
        };
        let (copies, firsts) = Copies::find(rows, varying);
        self.open_firsts = host::shuffled(settings.seed, RESERVED_INDICES - 1, &firsts);
        let held = if settings.is_tuned() { firsts.len().div_ceil(4) } else { 0 };
        self.held_out_firsts = self.open_firsts.split_off(firsts.len() - held);
        (self.open, self.held_out) = (copies.rows(&self.open_firsts), copies.rows(&self.held_out_firsts));
        self.copies = copies;
    }

    pub fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// How many rows have a row's features, itself included, on average over the rows.
    pub fn mean_copies(&self) -> f64 {
        let sizes =
            self.open_firsts.iter().chain(&self.held_out_firsts).map(|first| self.copies.of(first).len() as f64);
        sizes.map(|size| size * size).sum::<f64>() / (self.open.len() + self.held_out.len()) as f64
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
        let most = self.copies.most_to_train_on(&self.open_firsts);
        require!(
            self.copies.is_empty() || self.open_firsts.len() >= FEWEST_DIFFERENT,
            "too few rows: only {} differ in their features{held}, and a test needs rows that training has not seen",
            self.open_firsts.len()
        );
        require!(
            train <= most,
            "too few rows: those with equal features stay on one side of a split, so {TRAIN} can be {most} at most"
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

    pub fn sides(&self, settings: &Settings, train: usize, trial: u64) -> Sides {
        let shuffled = |firsts: &[usize]| host::shuffled(settings.seed, trial, firsts);
        let mut sides = self.copies.split(
            &shuffled(&self.open_firsts),
            self.quotas(train),
            |row| self.class_of(row),
            trial as usize,
        );
        if !self.held_out.is_empty() && trial < RESERVED_INDICES {
            sides.test = self.copies.rows(&shuffled(&self.held_out_firsts));
        }
        sides.test.truncate(settings.test_samples.unwrap_or(usize::MAX));
        sides
    }

    /// With over two classes, each is +1 in its own output and −1 in the others.
    fn target(&self, row: usize, output: usize) -> f64 {
        if self.outputs == 1 { self.labels[row] } else { 2.0 * f64::from(self.class_of(row) == output) - 1.0 }
    }

    /// With its missing values filled in.
    fn row(&self, row: usize, fills: &[f64]) -> Vec<f64> {
        let mut values = self.table.row(self.labelled[row]);
        values.iter_mut().zip(fills).filter(|(value, _)| value.is_nan()).for_each(|(value, &fill)| *value = fill);
        let length = if self.selection.normalize { dot(&values, &values).sqrt() } else { 0.0 };
        values.iter_mut().filter(|_| length > 0.0).for_each(|value| *value /= length);
        values
    }

    fn standard(&self, rows: &[usize]) -> Standard {
        let (columns, as_read) = (self.table.columns(), rows.iter().map(|&row| self.table.row(self.labelled[row])));
        let fills = if self.fills.is_empty() { Vec::new() } else { present_means(columns, as_read) };
        let scalings = match self.selection.raw {
            true => vec![(0.0, 1.0); columns],
            false => scalings(self.channels, &self.is_constant, rows.iter().map(|&row| self.row(row, &fills))),
        };
        Standard { fills, scalings }
    }

    fn standardised(&self, row: usize, standard: &Standard) -> impl Iterator<Item = f64> {
        let values = self.row(row, &standard.fills).into_iter();
        values.zip(&standard.scalings).map(|(value, (mean, scale))| (value - mean) * scale)
    }

    /// How many rows the trials test on between them, and whether those are held out.
    pub fn test_pool(&self) -> (usize, bool) {
        if self.held_out.is_empty() { (self.open.len(), false) } else { (self.held_out.len(), true) }
    }

    pub fn largest_label(&self) -> f64 {
        self.open.iter().chain(&self.held_out).map(|&row| self.target(row, 0).abs()).fold(0.0, f64::max)
    }

    pub fn split_for(
        &self,
        settings: &Settings,
        labellings: &[Labelling],
        dataset: &Dataset,
        trial: u64,
    ) -> Result<Split> {
        let (seed, n) = (settings.seed, dataset.dim);
        let Sides { train, test, train_groups } = self.sides(settings, dataset.train[0], trial);
        let groups = if self.copies.is_empty() { Vec::new() } else { train_groups };
        let standard = self.standard(&train);
        let part = |side: Side, rows: &[usize]| {
            let mut inputs = Vec::with_capacity(rows.len() * n);
            rows.iter().for_each(|&row| inputs.extend(self.standardised(row, &standard).map(|value| value as f32)));
            if dataset.input_noise > 0.0 {
                let mut noise = Draw::normal(key(seed), side.inputs(), rows.len(), n).on_cpu(&[trial]).values();
                // Equal training rows stay equal, so that they can be left out together.
                let mut first = 0;
                for &size in groups.iter().filter(|_| matches!(side, Side::Train)) {
                    (first + 1..first + size).for_each(|row| noise.copy_within(first * n..(first + 1) * n, row * n));
                    first += size;
                }
                inputs.iter_mut().zip(noise).for_each(|(value, noise)| *value += dataset.input_noise as f32 * noise);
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
            groups,
            scale: trace.sqrt().recip() as f32,
            directions: directions.concat(),
            correlations,
        })
    }
}
