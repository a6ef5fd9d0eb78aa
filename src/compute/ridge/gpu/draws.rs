//! The draws of several trials of one dataset, on the device. The host makes only the rows of real data, and the labels
//! of a teacher that f32 cannot follow.

use faer::Mat;
use rayon::prelude::*;

use super::cache::OnDevice;
use crate::backend::gpu::{Recorder, Shader};
use crate::compute::combine::combine;
use crate::compute::dots::largest_sizes;
use crate::compute::draw::Draw;
use crate::compute::features::{DeviceMap, transpose};
use crate::compute::product::Product;
use crate::compute::ridge::draws::{Side, Split, Splits};
use crate::compute::ridge::job::Job;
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
    /// For each trial, the largest |ηᵢ| at each number of features, by labellings.
    pub largest_etas: Fetched,
    /// For each trial of real data, as in its split.
    pub correlations: Vec<Vec<f64>>,
    /// For each trial with classes, the test rows' labels.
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
            Some(pool) => drawer.real(recorder, &**pool),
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
        labels: Stack,
    ) -> Result<Rows> {
        Ok(Rows {
            pre: Product::new(inputs, weights).record(recorder)?,
            noise: side.noise(&self.job.settings, inputs.columns).record(recorder, &self.cache.draw, &self.numbered)?,
            labels,
        })
    }

    fn upload_labels(&self, recorder: &mut Recorder<'_>, labels: &[&Mat<f64>]) -> Result<Stack> {
        let units = &self.cache.label_units;
        let label = |nth: usize, row: usize, at: usize| (labels[nth][(row, at)] / units[at]) as f32;
        Stack::upload(recorder, [labels.len(), labels[0].nrows(), units.len()], label)
    }

    /// From each feature's ηᵢ, by labellings.
    fn largest_etas(&self, recorder: &mut Recorder<'_>, etas: &Stack) -> Result<Fetched> {
        let sizes = &self.job.settings.features;
        let largest = Stack::blank(recorder, [etas.count, sizes.len(), etas.columns])?;
        for (row, &k) in sizes.iter().enumerate() {
            largest_sizes(recorder, &etas.corner(k, etas.columns), &largest, row)?;
        }
        largest.fetch(recorder)
    }

    /// Each column's part along each labelling's teacher. Only the leading rows reach it.
    fn along_teachers(&self, recorder: &mut Recorder<'_>, spiked: &Spiked<'_>, draw: Draw<'_>) -> Result<Stack> {
        let shape = [1, spiked.leading_axes(), self.job.sweep.labellings.len()];
        let directions = Stack::upload(recorder, shape, |_, axis, at| spiked.direction(at)[axis] as f32)?;
        let leading = Draw { rows: directions.rows, ..draw }.record(recorder, &self.cache.draw, &self.numbered)?;
        Product::new(&leading, &directions).record(recorder)
    }

    fn synthetic_labels(
        &self,
        recorder: &mut Recorder<'_>,
        spiked: &Spiked<'_>,
        side: Side,
        count: usize,
    ) -> Result<Stack> {
        let Some((first, others)) = self.cache.teachers.split_first() else {
            let labels: Vec<Mat<f64>> =
                self.trials.par_iter().map(|&trial| spiked.labels(trial, side, count)).collect();
            return self.upload_labels(recorder, &labels.iter().collect::<Vec<_>>());
        };
        let indices = self.along_teachers(recorder, spiked, spiked.inputs(side, count))?;
        let own_labels = |recorder: &mut Recorder<'_>, (shader, scalings): &(Shader, Stack)| {
            let (labels, teacher) =
                (Stack::blank(recorder, indices.shape())?, DeviceMap::Activation { shader, scalings: Some(scalings) });
            teacher.record_into(recorder, &indices, &labels, false).map(|()| labels)
        };
        let mut labels = own_labels(recorder, first)?;
        for teacher in others {
            let more = own_labels(recorder, teacher)?;
            labels = combine(recorder, labels.count, [(1.0, &labels), (1.0, &more)], None)?;
        }
        Ok(labels)
    }

    fn synthetic(self, recorder: &mut Recorder<'_>, test_rows: Option<usize>) -> Result<Draws> {
        let (spiked, shader) = (Spiked::new(self.job, self.dataset), &self.cache.draw);
        let weights = spiked.weights().record(recorder, shader, &self.numbered)?;
        let mut rows = |side: Side, count: usize| {
            let labels = self.synthetic_labels(recorder, &spiked, side, count)?;
            let inputs = spiked.inputs(side, count).record(recorder, shader, &self.numbered)?;
            self.rows(recorder, side, &inputs, &weights, labels)
        };
        let train = rows(Side::Train, self.dataset.most_rows())?;
        let test = test_rows.map(|count| rows(Side::Test, count)).transpose()?;
        let etas = self.along_teachers(recorder, &spiked, spiked.weights())?;
        let largest_etas = self.largest_etas(recorder, &etas)?;
        let population = || {
            let covariance = Product::gram(&weights).record(recorder)?;
            Ok((Population::record(recorder, covariance, &etas)?, etas))
        };
        let population = self.job.settings.needs_population().then(population).transpose()?;
        let (correlations, labels) = Default::default();
        Ok(Draws { train, test, population, largest_etas, correlations, labels, numbered: self.numbered })
    }

    /// The weights' scale differs from trial to trial, so it goes into the inputs.
    fn real(self, recorder: &mut Recorder<'_>, pool: &dyn Splits) -> Result<Draws> {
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
            let labels = self.upload_labels(recorder, &labels)?;
            self.rows(recorder, side, &inputs, &weights, labels)
        };
        let (train, test) = (rows(Side::Train)?, Some(rows(Side::Test)?));
        let direction = |nth: usize, row: usize, at: usize| splits[nth].scale * splits[nth].directions[at * dim + row];
        let directions = Stack::upload(recorder, [count, dim, job.sweep.labellings.len()], direction)?;
        let etas = Product::new(&weights, &directions).record(recorder)?;
        let largest_etas = self.largest_etas(recorder, &etas)?;
        let labels =
            splits.iter().filter(|_| job.settings.classes > 0).map(|split| split.parts[1].labels.clone()).collect();
        let correlations = splits.into_iter().map(|split| split.correlations).collect();
        Ok(Draws { train, test, population: None, largest_etas, correlations, labels, numbered: self.numbered })
    }
}
