//! One trial of one dataset on the host: every model at every setting, on the same draws.

use std::ops::Range;

use faer::Mat;

use super::draws::{Alignment, Draws, Rows, Split};
use super::job::{Form, Job};
use super::schedule::{Penalty, Task};
use super::solver::{Fit, Solver, residuals};
use super::sweep::Dataset;
use super::synthetic::Spiked;
use super::tally::{Errors, Outcome, Score};
use crate::backend::Device;
use crate::compute::features::FeatureMap;
use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::math::linalg::dot;
use crate::theory::hermite::to_monomials;
use crate::theory::risk::{Population, Spectrum, Target};

/// A feature map applied to a trial's draws.
pub struct Mapped<'a> {
    job: &'a Job,
    draws: &'a Draws,
    pub train: Matrix,
    pub test: Option<Matrix>,
    /// Only if there are no test rows.
    pub spectrum: Option<Spectrum>,
}

impl<'a> Mapped<'a> {
    pub fn new(job: &'a Job, draws: &'a Draws, form: &Form) -> Self {
        let features = |rows: &Rows| match form {
            Form::Plain(activation) => {
                let expr = job.settings.activations[*activation].expr();
                rows.pre.features(&FeatureMap::Activation { expr, scalings: &[[1.0; 2]] })
            }
            Form::Polynomial(mu, level) => {
                let monomials: Vec<f32> = to_monomials(mu).into_iter().map(|value| value as f32).collect();
                rows.pre.features(&FeatureMap::Polynomial {
                    monomials: &monomials,
                    level: *level as f32,
                    noise: &rows.noise,
                })
            }
        };
        let population = draws.population.as_ref().filter(|_| draws.test.is_none());
        let spectrum = population.map(|population| job.spectrum(form, population));
        Self { job, draws, train: features(&draws.train), test: draws.test.as_ref().map(features), spectrum }
    }

    pub fn target(&self, labelling: usize) -> Target<'a> {
        self.job.target(labelling, &self.draws.etas)
    }

    /// The labels less the predictions on the sampled test rows, if there are any.
    pub fn test_residuals(&self, fit: &Fit, labellings: Range<usize>) -> Option<Mat<f64>> {
        let (features, rows) = self.test.as_ref().zip(self.draws.test.as_ref())?;
        let columns = self.job.sweep.columns(labellings);
        Some(residuals(features, rows.labels.subcols(columns.start, columns.len()), &fit.readouts, &fit.intercepts))
    }

    /// Each labelling's.
    pub fn scores(&self, fit: &Fit, labellings: Range<usize>) -> Vec<Score> {
        if let Some((missed, rows)) = self.test_residuals(fit, labellings.clone()).zip(self.draws.test.as_ref()) {
            let (first, outputs) = (self.job.sweep.columns(labellings).start, self.job.settings.outputs);
            let score =
                |at: usize| self.job.score(rows.labels.subcols(first + at, outputs), missed.subcols(at, outputs));
            return (0..missed.ncols()).step_by(outputs).map(score).collect();
        }
        let (population, spectrum) = self.exact().expect("a trial has test rows or a population");
        let targets: Vec<Target<'_>> = labellings.map(|labelling| self.target(labelling)).collect();
        let readouts: Vec<_> =
            targets.iter().enumerate().map(|(at, target)| (fit.readouts.col_as_slice(at), target)).collect();
        // An intercept b adds b² − 2b E(y − ω·φ).
        let with_intercept = |((risk, &(readout, target)), &b): ((f64, &(&[f64], &Target<'_>)), &f64)| {
            let means = || dot(readout, &spectrum.coefficients[0]);
            Score::from(if b == 0.0 { risk } else { risk + b * (b - 2.0 * (target.series.coefficient(0) - means())) })
        };
        population
            .risks(spectrum, &readouts)
            .into_iter()
            .zip(&readouts)
            .zip(&fit.intercepts)
            .map(with_intercept)
            .collect()
    }

    pub fn exact(&self) -> Option<(&Population, &Spectrum)> {
        self.draws.population.as_ref().zip(self.spectrum.as_ref())
    }
}

impl Job {
    pub fn draw(&self, device: Device<'_>, dataset: &Dataset, trial: u64) -> Result<Draws> {
        match &self.pool {
            Some(pool) => pool.split_for(&self.settings, &self.sweep.labellings, dataset, trial)?.draw(
                device,
                &self.settings,
                dataset,
                trial,
            ),
            None => Spiked::new(self, dataset).draw(device, trial),
        }
    }

    /// A trial's inputs and labels, with no features.
    pub fn split(&self, dataset: usize, trial: u64) -> Result<Split> {
        let dataset = &self.sweep.datasets[dataset];
        match &self.pool {
            Some(pool) => pool.split_for(&self.settings, &self.sweep.labellings, dataset, trial),
            None => Ok(Spiked::new(self, dataset).split(trial)),
        }
    }

    /// Each row's outcome, and whether the features were too nearly parallel for the exact moments.
    pub fn trial(&self, device: Device<'_>, dataset: usize, trial: u64) -> Result<(Vec<Outcome>, Alignment, bool)> {
        let (tasks, draws) = (self.schedule(dataset), self.draw(device, &self.sweep.datasets[dataset], trial)?);
        let mut outcomes = vec![Outcome::default(); self.sweep.rows()];
        self.fit_the_rest(device, &tasks, &draws, false, &mut outcomes)?;
        self.finish_baselines(device, dataset, trial, self.open_baselines(), &mut outcomes)?;
        (self.host_work)(self, device, (dataset, trial), Some(&draws), &mut outcomes)?;
        let inexact = draws.population.as_ref().is_some_and(|population| !population.converges);
        Ok((outcomes, draws.alignment, inexact))
    }

    /// Does the fits that `outcomes` lacks. With `in_f64`, f32 is not even tried.
    pub fn fit_the_rest(
        &self,
        device: Device<'_>,
        tasks: &[Task],
        draws: &Draws,
        in_f64: bool,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        for task in tasks {
            let mut mapped = None;
            for size in &task.sizes {
                let is_open = |penalty: &&Penalty| penalty.rows.iter().any(|&row| outcomes[row].errors.is_none());
                let open: Vec<&Penalty> = size.penalties.iter().filter(is_open).collect();
                if open.is_empty() {
                    continue;
                }
                device.check_stop()?;
                let mapped = &*mapped.get_or_insert_with(|| Mapped::new(self, draws, &task.form));
                device.check_stop()?;
                let solver = Solver::new(&mapped.train, size.m, size.k, self.settings.intercept);
                for Penalty { lambda, labellings, rows } in open {
                    device.check_stop()?;
                    let columns = self.sweep.columns(labellings.clone());
                    let labels = draws.train.labels.submatrix(0, columns.start, size.m, columns.len());
                    let fit = if in_f64 { solver.fit_in_f64(*lambda, labels)? } else { solver.fit(*lambda, labels)? };
                    for (at, test) in mapped.scores(&fit, labellings.clone()).into_iter().enumerate() {
                        let own = self.sweep.columns(at..at + 1);
                        let mean_square =
                            |all: &Mat<f64>| all.subcols(own.start, own.len()).squared_norm_l2() / own.len() as f64;
                        let train_mse = mean_square(&fit.residuals) / size.m as f64;
                        let train = train_mse + lambda * mean_square(&fit.readouts);
                        outcomes[rows[at]].errors.get_or_insert(Errors { train, train_mse, test, in_f64: fit.in_f64 });
                    }
                }
            }
        }
        Ok(())
    }
}
