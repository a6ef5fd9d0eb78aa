//! The draws of several trials of one dataset, on the device. The host makes only the labels, and
//! for real data the rows.

use faer::Mat;
use rayon::prelude::*;

use super::cache::OnDevice;
use crate::backend::gpu::Recorder;
use crate::compute::features::transpose;
use crate::compute::product::Product;
use crate::compute::ridge::draws::{Alignment, Side, Split};
use crate::compute::ridge::job::Job;
use crate::compute::ridge::real::Pool;
use crate::compute::ridge::sweep::Dataset;
use crate::compute::ridge::synthetic::Spiked;
use crate::compute::risk::Population;
use crate::compute::stack::{Fetched, Stack};
use crate::compute::trials::{Numbered, Trials};
use crate::error::Result;

/// For each trial: pre-activations and surrogate noise, rows by features, and a column for each labelling.
pub struct Rows {
    pub pre: Stack,
    pub noise: Stack,
    pub labels: Stack,
}

pub struct Draws {
    pub train: Rows,
    pub test: Option<Rows>,
    /// With each trial's ηᵢ, features by labellings.
    pub population: Option<(Population, Stack)>,
    pub alignments: Vec<Alignment>,
    /// For real data, the ηᵢ that `alignments` lacks.
    pub etas: Option<Fetched>,
    /// The labels that the host needs again: for synthetic data the training rows', and for classes the test rows'.
    pub labels: Vec<Mat<f64>>,
    pub numbered: Numbered,
}

pub struct Drawer<'a> {
    job: &'a Job,
    cache: &'a OnDevice,
    dataset: &'a Dataset,
    trials: &'a [u64],
    numbered: Numbered,
}

impl<'a> Drawer<'a> {
    pub fn record(
        recorder: &mut Recorder<'_>,
        job: &'a Job,
        cache: &'a OnDevice,
        dataset: &'a Dataset,
        trials: &'a [u64],
        test_rows: Option<usize>,
    ) -> Result<Draws> {
        let drawer = Self { job, cache, dataset, trials, numbered: Trials::listed(trials).upload(recorder)? };
        match &job.pool {
            Some(pool) => drawer.real(recorder, pool),
            None => drawer.synthetic(recorder, test_rows),
        }
    }

    /// `inputs` have a column for each row.
    fn rows(
        &self,
        recorder: &mut Recorder<'_>,
        side: Side,
        inputs: &Stack,
        weights: &Stack,
        labels: &[&Mat<f64>],
    ) -> Result<Rows> {
        let (rows, units) = (inputs.columns, &self.cache.label_units);
        let label = |nth: usize, row: usize, at: usize| (labels[nth][(row, at)] / units[at]) as f32;
        Ok(Rows {
            pre: Product::new(inputs, weights).record(recorder)?,
            noise: side.noise(&self.job.settings, rows).record(recorder, &self.cache.draw, &self.numbered)?,
            labels: Stack::upload(recorder, [labels.len(), rows, units.len()], label)?,
        })
    }

    fn synthetic(self, recorder: &mut Recorder<'_>, test_rows: Option<usize>) -> Result<Draws> {
        let (spiked, shader) = (Spiked::new(self.job, self.dataset), &self.cache.draw);
        let weights = spiked.weights().record(recorder, shader, &self.numbered)?;
        let mut rows = |side: Side, count: usize| -> Result<_> {
            let labels: Vec<Mat<f64>> =
                self.trials.par_iter().map(|&trial| spiked.labels(trial, side, count)).collect();
            let inputs = spiked.inputs(side, count).record(recorder, shader, &self.numbered)?;
            Ok((self.rows(recorder, side, &inputs, &weights, &labels.iter().collect::<Vec<_>>())?, labels))
        };
        let (train, labels) = rows(Side::Train, self.dataset.most_rows())?;
        let test = test_rows.map(|count| rows(Side::Test, count)).transpose()?.map(|(rows, _)| rows);
        let alignments: Vec<Alignment> = self.trials.par_iter().map(|&trial| spiked.alignment(trial)).collect();
        let population = || {
            let shape = [self.trials.len(), weights.columns, self.job.sweep.labellings.len()];
            let etas = Stack::upload(recorder, shape, |nth, feature, at| alignments[nth].etas[at][feature] as f32)?;
            let covariance = Product::gram(&weights).record(recorder)?;
            Ok((Population::record(recorder, covariance, &etas)?, etas))
        };
        let population = self.job.settings.needs_population().then(population).transpose()?;
        Ok(Draws { train, test, population, alignments, etas: None, labels, numbered: self.numbered })
    }

    /// The weights' scale differs from trial to trial, so it goes into the inputs.
    fn real(self, recorder: &mut Recorder<'_>, pool: &Pool) -> Result<Draws> {
        let (job, count, dim) = (self.job, self.trials.len(), self.dataset.dim);
        let splits: Vec<Split> = self
            .trials
            .par_iter()
            .map(|&trial| pool.split_for(&job.settings, &job.sweep.labellings, self.dataset, trial))
            .collect::<Result<_>>()?;
        let weights = job.settings.weights(dim).record(recorder, &self.cache.draw, &self.numbered)?;
        let mut rows = |side: Side| {
            let labels: Vec<&Mat<f64>> = splits.iter().map(|split| &split.parts[side as usize].labels).collect();
            let input = |nth: usize, row: usize, at: usize| {
                splits[nth].scale * splits[nth].parts[side as usize].inputs[row * dim + at]
            };
            let inputs = Stack::upload(recorder, [count, labels[0].nrows(), dim], input)?;
            let inputs = transpose(recorder, &inputs)?;
            self.rows(recorder, side, &inputs, &weights, &labels)
        };
        let (train, test) = (rows(Side::Train)?, Some(rows(Side::Test)?));
        let direction = |nth: usize, row: usize, at: usize| splits[nth].scale * splits[nth].directions[at * dim + row];
        let directions = Stack::upload(recorder, [count, dim, job.sweep.labellings.len()], direction)?;
        let etas = Product::new(&directions, &weights).record(recorder)?.fetch(recorder)?;
        let labels = splits
            .iter()
            .filter(|_| job.settings.data.classes() > 0)
            .map(|split| split.parts[1].labels.clone())
            .collect();
        let alignments =
            splits.into_iter().map(|split| Alignment { etas: Vec::new(), correlations: split.correlations });
        Ok(Draws {
            train,
            test,
            population: None,
            alignments: alignments.collect(),
            etas: Some(etas),
            labels,
            numbered: self.numbered,
        })
    }
}
