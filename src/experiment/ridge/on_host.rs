//! The parts of a trial that only the host does: the models that tune themselves, the baselines of real data, and theory.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::moments::Exact;
use crate::backend::Device;
use crate::compute::matrix::Matrix;
use crate::compute::ridge::draws::{Draws, Side, Split};
use crate::compute::ridge::job::Job;
use crate::compute::ridge::solver::{centred, residuals};
use crate::compute::ridge::synthetic::Spiked;
use crate::compute::ridge::tally::{Baseline, Baselines, Outcome};
use crate::error::Result;
use crate::memory::workers_for;
use crate::model::Model;
use crate::regression::linear::{Decomposed, best_penalty};
use crate::rng::counter::RESERVED_INDICES;
use crate::stats::Tally;

/// Synthetic data's penalty is chosen on reserved draws with about this many rows in all.
const CHOOSING_ROWS: usize = 1000;
const MAX_CHOOSING_DRAWS: usize = 16;

/// A [`HostWork`](crate::compute::ridge::job::HostWork).
pub fn finish(
    job: &Job,
    device: Device<'_>,
    (dataset, trial): (usize, u64),
    draws: Option<&Draws>,
    outcomes: &mut [Outcome],
) -> Result<()> {
    for (at, &model) in
        job.settings.models.iter().enumerate().filter(|&(_, &model)| job.settings.is_fitted_apart(model))
    {
        let fit = if model == Model::Kernel { Job::fit_kernels } else { Job::fit_tuned };
        fit(job, device, (dataset, trial), at, outcomes)?;
    }
    if job.pool.is_some() && job.linear_penalties.is_some() {
        job.give_baselines(&job.real_baselines(&job.split(dataset, trial)?)?, outcomes);
    }
    if job.settings.has_moments(trial) {
        let spiked = Spiked::new(job, &job.sweep.datasets[dataset]);
        let (etas, mut drawn_again) = (&spiked.etas(trial), None);
        let population = draws
            .and_then(|draws| draws.population.as_ref())
            .unwrap_or_else(|| drawn_again.insert(Spiked::population(&spiked.weights().on_cpu(&[trial]), etas)));
        Exact { job, trial, population, etas }.add_to(device, &job.schedule(dataset), outcomes)?;
    }
    Ok(())
}

impl Job {
    /// For each dataset of synthetic data, the penalties that leaving out each training row favours. Every trial has
    /// the same law, so they are chosen once, and a trial needs no decomposition.
    pub fn choose_linear_penalties(self: &std::sync::Arc<Self>, device: Device<'_>) -> Result<Vec<Vec<f64>>> {
        let choose = |dataset: usize, rows: usize| {
            self.on_host(device, move |job, host| {
                let (spiked, mut errors) = (Spiked::new(job, &job.sweep.datasets[dataset]), Vec::new());
                for trial in (RESERVED_INDICES..).take((CHOOSING_ROWS / rows).clamp(1, MAX_CHOOSING_DRAWS)) {
                    host.check_stop()?;
                    let inputs = spiked.unit_inputs(Side::Train, rows).on_cpu(&[trial]).transposed();
                    errors.merge(
                        &Decomposed::of_singles(inputs.item(0), true)?
                            .errors(spiked.labels(trial, Side::Train, rows).as_ref(), 1.0),
                    );
                }
                Ok(errors.iter().map(|errors| best_penalty(errors, 1.0)).collect::<Vec<f64>>())
            })
        };
        let datasets = self.sweep.datasets.iter().enumerate().filter(|_| self.pool.is_none());
        let sizes: Vec<(usize, usize)> =
            datasets.flat_map(|(at, dataset)| dataset.train.iter().map(move |&rows| (at, rows))).collect();
        let share = sizes.len().div_ceil(workers_for(self.settings.bytes_per_trial())).max(1);
        let chosen = sizes
            .par_iter()
            .with_min_len(share)
            .map(|&(dataset, rows)| choose(dataset, rows))
            .collect::<Result<Vec<_>>>()?;
        Ok(chosen.chunks(self.sweep.datasets[0].train.len()).map(<[Vec<f64>]>::concat).collect())
    }

    fn real_baselines(&self, Split { parts: [train, test], groups, .. }: &Split) -> Result<Baselines> {
        let dim = self.settings.data.largest_dim();
        let (inputs, test_inputs) = (
            Decomposed::of_singles(Matrix::from_rows(&train.inputs, dim).item(0), true)?.grouped(groups),
            Matrix::from_rows(&test.inputs, dim),
        );

        let baseline = |labelling: usize| {
            let columns = self.sweep.columns(labelling..labelling + 1);
            let [labels, test_labels] = [train, test].map(|part| part.labels.subcols(columns.start, columns.len()));
            let (readouts, intercepts) = inputs.fit(labels, inputs.best_penalty(labels).0);
            let means = centred(labels).1;
            let constant =
                Mat::from_fn(test_labels.nrows(), columns.len(), |row, at| test_labels[(row, at)] - means[at]);
            let score = |missed: MatRef<'_, f64>| self.score(test_labels, missed);
            Some(Baseline {
                linear: score(residuals(&test_inputs, test_labels, &readouts, &intercepts).as_ref()),
                constant: score(constant.as_ref()),
            })
        };
        Ok((0..self.sweep.labellings.len()).map(baseline).collect())
    }
}
