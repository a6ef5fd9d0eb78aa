//! What the features are to beat: plain ridge on the inputs themselves, with an intercept, and a constant.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::draws::{Side, Split};
use super::job::Job;
use super::leave_one_out::{Decomposed, best_penalty};
use super::solver::{Solver, centred, residuals};
use super::synthetic::{LinearFit, Spiked};
use super::tally::{Baseline, Baselines, Outcome};
use crate::backend::Device;
use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::math::linalg::dot;
use crate::math::sorted;
use crate::memory::workers_for;
use crate::rng::counter::RESERVED_INDICES;
use crate::stats::Tally;

/// Synthetic data's penalty is chosen on reserved draws with about this many rows in all.
const CHOOSING_ROWS: usize = 1000;
const MAX_CHOOSING_DRAWS: usize = 16;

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
                        &Decomposed::new(inputs.item(0), true)?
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

    /// None fitted yet. Empty for a run that has no baseline.
    pub fn open_baselines(&self) -> Baselines {
        vec![
            None;
            self.linear_penalties
                .as_ref()
                .map_or(0, |_| self.sweep.datasets[0].train.len() * self.sweep.labellings.len())
        ]
    }

    /// For each training size of a synthetic dataset, each labelling's penalty.
    pub fn penalties_by_size(&self, dataset: usize) -> impl Iterator<Item = (usize, &[f64])> {
        let all = self.linear_penalties.as_ref().and_then(|all| all.get(dataset)).map_or(&[][..], Vec::as_slice);
        self.sweep.datasets[dataset].train.iter().copied().zip(all.chunks(self.sweep.labellings.len()))
    }

    /// Fits those that are open, and gives each outcome its own.
    pub fn finish_baselines(
        &self,
        device: Device<'_>,
        dataset: usize,
        trial: u64,
        mut baselines: Baselines,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        if baselines.iter().any(Option::is_none) {
            match self.pool {
                Some(_) => baselines = self.real_baselines(&self.split(dataset, trial)?)?,
                None => self.synthetic_baselines(device, dataset, trial, &mut baselines)?,
            }
        }
        for (place, outcome) in self.sweep.places().zip(outcomes) {
            outcome.baseline =
                baselines.get(place.train * self.sweep.labellings.len() + place.labelling).copied().flatten();
        }
        Ok(())
    }

    fn real_baselines(&self, Split { parts: [train, test], groups, .. }: &Split) -> Result<Baselines> {
        let dim = self.settings.data.largest_dim();
        let (inputs, test_inputs) = (
            Decomposed::new(Matrix::from_rows(&train.inputs, dim).item(0), true)?.grouped(groups),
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

    fn synthetic_baselines(
        &self,
        device: Device<'_>,
        dataset: usize,
        trial: u64,
        baselines: &mut Baselines,
    ) -> Result<()> {
        let (spiked, most) =
            (Spiked::new(self, &self.sweep.datasets[dataset]), self.sweep.datasets[dataset].most_rows());
        let (inputs, labels) = (
            spiked.unit_inputs(Side::Train, most).on_cpu(&[trial]).transposed(),
            spiked.labels(trial, Side::Train, most),
        );
        for ((rows, penalties), baselines) in self.penalties_by_size(dataset).zip(baselines.chunks_mut(labels.ncols()))
        {
            let (solver, labels) = (Solver::new(&inputs, rows, inputs.columns, true), labels.subrows(0, rows));
            let (means, open) =
                (centred(labels).1, penalties.iter().zip(&*baselines).filter(|(_, done)| done.is_none()));
            for lambda in sorted(open.map(|(&lambda, _)| lambda)) {
                device.check_stop()?;
                let fit = solver.fit(lambda, labels)?;
                for at in (0..penalties.len()).filter(|&at| penalties[at] == lambda) {
                    let (leading, rest) =
                        fit.readouts.col_as_slice(at).split_at(spiked.leading_axes().min(inputs.columns));
                    let (leading, rest_squared) = (leading.to_vec(), dot(rest, rest));
                    let fit = LinearFit { leading, rest_squared, intercept: fit.intercepts[at], label_mean: means[at] };
                    baselines[at] = Some(spiked.baseline(at, &fit));
                }
            }
        }
        Ok(())
    }
}
