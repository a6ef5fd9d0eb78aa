//! The user's labelled data, trial by trial: splits, noise and flips.

mod survey;

use std::sync::Arc;

use faer::Mat;

use super::selection::Selection;
use crate::compute::draw::Draw;
use crate::compute::ridge::draws::{Part, Side, Split, Splits};
use crate::compute::ridge::settings::{Data, Settings};
use crate::compute::ridge::sweep::{Dataset, Labelling};
use crate::data::Table;
use crate::error::{Result, quoted, require};
use crate::math::linalg::dot;
use crate::regression::classes::Classes;
use crate::regression::coding::Coding;
use crate::regression::copies::Sides;
use crate::regression::labelled::Labelled;
use crate::regression::labels::Given;
use crate::regression::standardise::{Scaling, channels_of};
use crate::rng::counter::{MAX_NEURONS, Purpose, RESERVED_INDICES, key};
use crate::rng::host;
use crate::setting::{CLASSES, FLIP, LABELS, OUT, ROWS, TRAIN};

/// Two to train on, and one to test.
const FEWEST_DIFFERENT: usize = 3;

pub struct Pool {
    labelled: Labelled,
    /// Each row's place among those that have any label. Its draws depend on that, so unlabelled rows change nothing.
    places: Vec<usize>,
    selection: Selection,
    outputs: usize,
    /// What is taken from the labels in each output.
    offsets: Vec<f64>,
    /// The rows that training may use, and the first of each group among them.
    open: Vec<usize>,
    open_firsts: Vec<usize>,
    /// With a tuned model, the quarter that only reported trials test on, likewise.
    held_out: Vec<usize>,
    held_out_firsts: Vec<usize>,
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Pool").field("selection", &self.selection).finish_non_exhaustive()
    }
}

impl Pool {
    pub fn new(settings: &Settings, selection: &Selection, tables: &[Arc<Table>]) -> Result<Self> {
        let (table, kept, outputs) = (tables[0].clone(), selection.kept(), settings.outputs);
        let channels = selection.channels.unwrap_or(table.channels);
        require!(
            channels == table.channels || channels == channels_of(&table),
            "the inputs have changed their shape since the run began, so they would be standardised differently; restore them, or use another {OUT}"
        );
        let given = Given::new(tables, LABELS, kept.is_empty())?.first(selection.rows);
        require!(given.rows().len() <= MAX_NEURONS, "ridge takes up to {MAX_NEURONS} rows; use {ROWS}");
        let are_named = !kept.is_empty() && given.rows().flatten().any(|label| !kept.contains(&label[0]));
        let coding = Coding::new(&given, &Classes { kept: kept.into(), are_named });
        let (labels, scaling) =
            (coding.coded(&given)?, Scaling { channels, raw: selection.raw, normalize: selection.normalize });
        let labelled = Labelled::new(table, coding, labels, scaling);

        let labels = || labelled.rows.iter().map(|&row| labelled.label(row));
        let has_flips = matches!(&settings.data, Data::Real { flip, .. } if flip != &[0.0]);
        let are_signs = kept.len() == 2 || kept.is_empty() && labels().flatten().all(|label| label.abs() == 1.0);
        require!(are_signs || !has_flips, "{FLIP} needs labels of -1 and +1: choose two with {CLASSES}");
        // An intercept undoes any shift, and f32 keeps more digits without it.
        let is_centred = kept.is_empty() && settings.intercept && !has_flips;
        let mean = |output: usize| labels().map(|label| label[output]).sum::<f64>() / labelled.rows.len() as f64;
        let offsets = (0..outputs).map(|output| if is_centred { mean(output) } else { 0.0 }).collect();

        let place = |before: &mut usize, label: Option<_>| {
            Some(std::mem::replace(before, *before + usize::from(label.is_some())))
        };
        let places = Vec::from_iter(given.rows().scan(0, place));
        let mut open_firsts = host::shuffled(settings.seed, RESERVED_INDICES - 1, &labelled.firsts, &places);
        let held = if settings.is_tuned() { open_firsts.len().div_ceil(4) } else { 0 };
        let held_out_firsts = open_firsts.split_off(open_firsts.len() - held);
        let [open, held_out] = [&open_firsts, &held_out_firsts].map(|firsts| labelled.alike.rows(firsts));
        let pool = Self {
            labelled,
            places,
            selection: selection.clone(),
            outputs,
            offsets,
            open,
            open_firsts,
            held_out,
            held_out_firsts,
        };
        pool.require_rows(settings).map(|()| pool)
    }

    /// How many rows have a row's features, itself included, on average over the rows.
    pub fn mean_copies(&self) -> f64 {
        let sizes = self
            .open_firsts
            .iter()
            .chain(&self.held_out_firsts)
            .map(|first| self.labelled.alike.of(first).len() as f64);
        sizes.map(|size| size * size).sum::<f64>() / (self.open.len() + self.held_out.len()) as f64
    }

    fn require_rows(&self, settings: &Settings) -> Result<()> {
        let (fewest, train, counts) =
            (settings.train[0], settings.train[settings.train.len() - 1], self.counts(&self.open));
        let held = if settings.is_tuned() { ", once tuned models have held out a quarter" } else { "" };
        let name = |class: usize| quoted(&self.labelled.coding.classes[class]);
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
        let most = self.labelled.alike.most_to_train_on(&self.open_firsts);
        require!(
            self.labelled.alike.is_empty() || self.open_firsts.len() >= FEWEST_DIFFERENT,
            "too few rows: only {} differ in their features{held}, and a test needs rows that training has not seen",
            self.open_firsts.len()
        );
        require!(
            train <= most,
            "too few rows: rows with equal features stay on the same side of the split, so {TRAIN} can be {most} at most"
        );
        require!(
            fewest >= self.selection.all_classes.len(),
            "{TRAIN} {fewest} cannot hold a row of each of the {} classes",
            counts.len()
        );
        Ok(())
    }

    /// How many of these rows each class has.
    fn counts(&self, rows: &[usize]) -> Vec<usize> {
        let mut counts = vec![0; self.selection.kept().len().max(1)];
        rows.iter().for_each(|&row| counts[self.labelled.class_of(row)] += 1);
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
        let shuffled = |firsts: &[usize]| host::shuffled(settings.seed, trial, firsts, &self.places);
        let mut sides = self.labelled.alike.split(
            &shuffled(&self.open_firsts),
            self.quotas(train),
            |row| self.labelled.class_of(row),
            trial as usize,
        );
        if !self.held_out.is_empty() && trial < RESERVED_INDICES {
            sides.test = self.labelled.alike.rows(&shuffled(&self.held_out_firsts));
        }
        sides.test.truncate(settings.test_samples.unwrap_or(usize::MAX));
        sides
    }

    /// Two classes need only one output, which is the second's.
    fn target(&self, row: usize, output: usize) -> f64 {
        let coding = &self.labelled.coding;
        coding.target(self.labelled.label(row), output + coding.fitted() - self.outputs) - self.offsets[output]
    }

    /// How many rows the trials test on between them, and whether those are held out.
    pub fn test_pool(&self) -> (usize, bool) {
        if self.held_out.is_empty() { (self.open.len(), false) } else { (self.held_out.len(), true) }
    }
}

impl Splits for Pool {
    fn varying_test_rows(&self, settings: &Settings, train: usize, trial: u64) -> Option<usize> {
        (!self.labelled.alike.is_empty()).then(|| self.sides(settings, train, trial).test.len())
    }

    fn largest_label(&self, output: usize) -> f64 {
        let output = output % self.outputs;
        self.labelled.rows.iter().map(|&row| self.target(row, output).abs()).fold(0.0, f64::max)
    }

    fn split_for(&self, settings: &Settings, labellings: &[Labelling], dataset: &Dataset, trial: u64) -> Result<Split> {
        let (seed, n) = (settings.seed, dataset.dim);
        let Sides { train, test, train_groups } = self.sides(settings, dataset.train[0], trial);
        let groups = if self.labelled.alike.is_empty() { Vec::new() } else { train_groups };
        let standard = self.labelled.standard_of(&train);
        let part = |side: Side, rows: &[usize]| {
            let mut inputs = Vec::with_capacity(rows.len() * n);
            rows.iter().for_each(|&row| {
                inputs.extend(standard.apply(self.labelled.table.row(row)).into_iter().map(|value| value as f32))
            });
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
                rows.iter().map(|&row| host::uniform(seed, Purpose::LabelFlips, trial, self.places[row])).collect();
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
