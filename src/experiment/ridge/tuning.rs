//! Tunes the oracles and λ on reserved draws, which no reported trial shares.
//! It runs on the CPU whatever the backend, so that all shards agree.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use crate::backend::Device;
use crate::backend::cpu::Cpu;
use crate::compute::matrix::Matrix;
use crate::compute::ridge::draws::Draws;
use crate::compute::ridge::job::{Form, Job};
use crate::compute::ridge::settings::TUNING_DRAWS;
use crate::compute::ridge::solver::{Fit, Solver, times};
use crate::compute::ridge::sweep::{Dataset, Place};
use crate::compute::ridge::trial::Mapped;
use crate::error::{Error, Result};
use crate::math::linalg::dot;
use crate::math::linspace;
use crate::math::minimize::{bfgs, golden_section};
use crate::memory::workers_for;
use crate::model::Model;
use crate::rng::counter::RESERVED_INDICES;
use crate::theory::risk::Spectrum;
use crate::watch::{Watch, abandonable};

/// The sign of b₀b₂ decides which valley a search finds, so both are tried.
const CUBIC_STARTS: [[f64; 5]; 3] =
    [[0.4, 0.3, 0.3, 0.0, 0.05], [-0.4, 0.3, 0.3, 0.0, 0.05], [0.1, 0.3, 0.0, -0.1, 0.05]];
const LINEAR_STARTS: [[f64; 2]; 2] = [[0.4, 0.3], [0.1, 0.05]];

/// One tuning draw, with the cubic oracle's five basis functions applied to it.
struct Sample<'a> {
    draws: &'a Draws,
    basis: Vec<Mapped<'a>>,
}

impl<'a> Sample<'a> {
    fn new(job: &'a Job, draws: &'a Draws, functions: usize) -> Self {
        let unit = |at: usize| Form::oracle(&[0, 1, 2, 3, 4].map(|other| f64::from(other == at)));
        let basis = (0..functions).map(|at| Mapped::new(job, draws, &unit(at))).collect();
        Self { draws, basis }
    }
}

struct Problem<'a> {
    job: &'a Job,
    m: usize,
    k: usize,
    place: Place,
    device: Device<'a>,
}

/// For each dataset and row, the tuned values; empty for a model that has none.
pub fn tune(job: Arc<Job>, device: Device<'_>, watch: &Arc<Watch>) -> Result<Vec<Vec<Vec<f64>>>> {
    if !job.settings.has_long_steps() {
        return tune_all(&job, device, watch);
    }
    // Threads of its own, so that a factorisation which outlives a stop holds up nothing else.
    let (cpu, watch) = (Cpu::new(Some(device.cpu.threads()))?, watch.clone());
    abandonable(device.stop, move |stop| cpu.install(|| tune_all(&job, Device { cpu: &cpu, gpu: None, stop }, &watch)))
}

fn tune_all(job: &Job, device: Device<'_>, watch: &Watch) -> Result<Vec<Vec<Vec<f64>>>> {
    let (settings, sweep) = (&job.settings, &job.sweep);
    let workers = workers_for(settings.bytes_per_trial()).min(device.cpu.threads());
    // Oracles do not depend on the activation, nor the best λ on the one given.
    let original = |place: Place| {
        if settings.models[place.model].is_oracle() {
            Place { activation: 0, ..place }
        } else {
            Place { lambda: 0, ..place }
        }
    };
    let places: Vec<Place> = sweep.places().collect();
    let phase = watch.begin("tuning the models", sweep.datasets.len() * places.len());
    let tune_dataset = |dataset: &Dataset| {
        let draws = (0..TUNING_DRAWS)
            .map(|nth| job.draw(device, dataset, RESERVED_INDICES + nth))
            .collect::<Result<Vec<_>>>()?;
        let functions = if settings.models.iter().any(|model| model.is_oracle()) { 5 } else { 0 };
        let samples: Vec<_> = draws.iter().map(|draws| Sample::new(job, draws, functions)).collect();
        let solve = |&place: &Place| {
            let problem =
                Problem { job, m: dataset.train[place.train], k: settings.features[place.features], place, device };
            match settings.models[place.model] {
                _ if place != original(place) => Ok(Vec::new()),
                Model::RfmTuned => problem.best_lambda(&samples),
                Model::OracleLinear => problem.best_coefficients(&samples, &LINEAR_STARTS),
                Model::OracleCubic => problem.best_coefficients(&samples, &CUBIC_STARTS),
                _ => Ok(Vec::new()),
            }
        };
        let share = if workers < device.cpu.threads() { places.len() } else { 1 };
        let tuned = places
            .par_iter()
            .with_min_len(share)
            .with_max_len(share)
            .map(|place| solve(place).and_then(|tuned| phase.advance(1).map(|()| tuned)))
            .collect::<Result<Vec<_>>>()?;
        Ok(places.iter().map(|&place| tuned[sweep.row(original(place))].clone()).collect())
    };
    let mut all = Vec::new();
    for datasets in sweep.datasets.chunks(workers) {
        all.extend(datasets.par_iter().map(tune_dataset).collect::<Result<Vec<_>>>()?);
    }
    Ok(all)
}

impl Problem<'_> {
    fn labelling(&self) -> std::ops::Range<usize> {
        self.place.labelling..self.place.labelling + 1
    }

    fn fit(&self, solver: &Solver, sample: &Sample<'_>, lambda: f64) -> Result<Fit> {
        self.device.check_stop()?;
        let columns = self.job.sweep.columns(self.labelling());
        solver.fit(lambda, sample.draws.train.labels.submatrix(0, columns.start, self.m, columns.len()))
    }

    fn best_lambda(&self, samples: &[Sample<'_>]) -> Result<Vec<f64>> {
        let form = self.job.form(self.place.activation, Model::Rfm);
        let mapped = samples.iter().map(|sample| Mapped::new(self.job, sample.draws, &form)).collect::<Vec<_>>();
        let solvers = mapped
            .iter()
            .map(|mapped| Solver::new(&mapped.train, self.m, self.k, self.job.settings.intercept))
            .collect::<Vec<_>>();
        let risk = |draws: usize, ln_lambda: f64| {
            let each = |at: usize| {
                Ok(mapped[at].scores(&self.fit(&solvers[at], &samples[at], ln_lambda.exp())?, self.labelling())[0]
                    .error)
            };
            (0..draws).map(each).sum::<Result<f64>>().unwrap_or(f64::INFINITY)
        };
        let centre = solvers[0].mean_square().max(1e-30).ln();
        let coarse = linspace(centre - 12.0, centre + 12.0, 13).map(|ln_lambda| (risk(1, ln_lambda), ln_lambda));
        let (_, near) = coarse.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        let best = golden_section(near - 2.5, near + 2.5, 7, |ln_lambda| risk(samples.len(), ln_lambda));
        self.device.check_stop().map(|()| vec![best.exp()])
    }

    /// Each start is followed on one draw, and the best is then polished on all.
    fn best_coefficients<const N: usize>(&self, samples: &[Sample<'_>], starts: &[[f64; N]]) -> Result<Vec<f64>> {
        let labels = samples[0].draws.train.labels.col(self.place.labelling);
        let energy = (labels.squared_norm_l2() / labels.nrows() as f64).max(f64::MIN_POSITIVE);
        let search = |start: &[f64], samples: &[Sample<'_>]| {
            bfgs(start, 2e-5, |b| {
                let share = (samples.len() as f64 * energy).recip();
                samples.iter().try_fold((0.0, vec![0.0; N]), |(total, mut sum), sample| {
                    let (risk, gradient) =
                        self.risk_and_gradient(sample, b).ok().filter(|(risk, _)| risk.is_finite())?;
                    sum.iter_mut().zip(gradient).for_each(|(sum, part)| *sum += share * part);
                    Some((total + share * risk, sum))
                })
            })
        };
        // Scaling b by c is the same as dividing λ by c², so the starts follow λ.
        let scale = (self.job.settings.lambda[self.place.lambda] / 0.01).sqrt();
        let found = starts
            .iter()
            .filter_map(|start| search(&start.map(|b| scale * b), &samples[..1]))
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let polished = found.and_then(|(start, _)| search(&start, samples));
        self.device.check_stop()?;
        polished
            .map(|(coefficients, _)| coefficients)
            .ok_or_else(|| Error::Numerical("an oracle could not be tuned".into()))
    }

    /// The test error G of the activation with coefficients b, and its gradient in them.
    ///
    /// The features are R = Σ bₚΦₚ, and the readout ω solves Aω = Rᵀy with A = RᵀR + mλ. G depends on bₚ
    /// directly, and through ω. Differentiating the normal equations gives the second part with one
    /// more solve, v = A⁻¹∇_ω G, as (Φₚv)·(y − Rω) − (Rv)·(Φₚω). This is the adjoint method.
    fn risk_and_gradient(&self, sample: &Sample<'_>, b: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mapped = Mapped::new(self.job, sample.draws, &Form::oracle(b));
        let solver = Solver::new(&mapped.train, self.m, self.k, self.job.settings.intercept);
        let fit = self.fit(&solver, sample, self.job.settings.lambda[self.place.lambda])?;
        let basis = &sample.basis[..b.len()];
        let (risk, by_readout, mut gradient) = match (mapped.test_residuals(&fit, self.labelling()), &mapped.test) {
            (Some(residuals), Some(test)) => self.sampled_parts(test, basis, &residuals, &fit),
            _ => self.exact_parts(&mapped, basis, b, fit.readouts.col_as_slice(0)),
        };
        let v = solver.solve(&fit, by_readout.as_ref());
        let moved = solver.apply(false, fit.in_f64, v.as_ref());
        let both =
            Mat::from_fn(self.k, 2, |row, column| if column == 0 { v[(row, 0)] } else { fit.readouts[(row, 0)] });
        for (part, function) in gradient.iter_mut().zip(basis) {
            let applied = times(&function.train.corner(self.m, self.k), both.as_ref());
            *part += dot(applied.col_as_slice(0), fit.residuals.col_as_slice(0))
                - dot(moved.col_as_slice(0), applied.col_as_slice(1));
        }
        Ok((risk, gradient))
    }

    /// The risk on test rows, its gradient in ω, and its explicit gradient in b.
    fn sampled_parts(
        &self,
        test: &Matrix,
        basis: &[Mapped<'_>],
        residuals: &Mat<f64>,
        fit: &Fit,
    ) -> (f64, Mat<f64>, Vec<f64>) {
        let pulled = faer::Scale(-2.0 / test.rows as f64) * residuals;
        let back = |features: &Matrix| times(&features.corner(test.rows, self.k).transposed(), pulled.as_ref());
        let explicit = basis
            .iter()
            .flat_map(|function| &function.test)
            .map(|test| dot(back(test).col_as_slice(0), fit.readouts.col_as_slice(0)));
        (residuals.squared_norm_l2() / test.rows as f64, back(test), explicit.collect())
    }

    /// The same three for the exact risk.
    fn exact_parts(
        &self,
        mapped: &Mapped<'_>,
        basis: &[Mapped<'_>],
        b: &[f64],
        omega: &[f64],
    ) -> (f64, Mat<f64>, Vec<f64>) {
        let (population, spectrum) = mapped.exact().expect("a trial has test rows or a population");
        let (target, noise) = (mapped.target(self.place.labelling), b.get(4).copied().unwrap_or(0.0));
        let weighted = |spectrum: &Spectrum, order: usize| {
            omega.iter().zip(&spectrum.coefficients[order]).map(|(w, a)| w * a).collect::<Vec<_>>()
        };
        let mut risk = target.series.energy + noise * noise * dot(omega, omega);
        let mut by_readout = Mat::from_fn(self.k, 1, |row, _| 2.0 * noise * noise * omega[row]);
        let mut explicit: Vec<f64> =
            (0..b.len()).map(|at| if at == 4 { 2.0 * noise * dot(omega, omega) } else { 0.0 }).collect();
        for (order, coefficients) in spectrum.coefficients.iter().enumerate() {
            let (u, moments) =
                (weighted(spectrum, order), population.label_moments(&target, order, self.k).collect::<Vec<_>>());
            let pull: Vec<f64> =
                population.apply_power(order, &u).into_iter().zip(&moments).map(|(k_u, c)| k_u - c).collect();
            risk += dot(&u, &pull) - dot(&u, &moments);
            by_readout
                .col_as_slice_mut(0)
                .iter_mut()
                .zip(pull.iter().zip(coefficients))
                .for_each(|(sum, (pull, a))| *sum += 2.0 * a * pull);
            for (part, spectrum) in explicit.iter_mut().zip(basis.iter().flat_map(|function| &function.spectrum)) {
                *part += 2.0 * dot(&weighted(spectrum, order), &pull);
            }
        }
        (risk, by_readout, explicit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;
    use crate::{Ridge, RunOptions};

    #[test]
    fn the_gradient_matches_finite_differences() {
        let (cpu, options) = (Cpu::new(Some(1)).unwrap(), RunOptions::default());
        for (m, k, test_samples) in [(60, 30, None), (30, 60, None), (30, 60, Some(200))] {
            let ridge = Ridge {
                dim: vec![20],
                train: vec![m],
                features: vec![k],
                lambda: vec![0.1],
                test_samples,
                ..Ridge::default()
            };
            let job = Job::new(&ridge.resolve(&options).unwrap().0.settings()).unwrap();
            let device = Device { cpu: &cpu, gpu: None, stop: &options.stop };
            let draws = job.draw(device, &job.sweep.datasets[0], 0).unwrap();
            let sample = Sample::new(&job, &draws, 5);
            let place = job.sweep.places().next().unwrap();
            let problem = Problem { job: &job, m, k, place, device };
            let b = [0.4, 0.5, 0.3, -0.2, 0.3];
            for (at, slope) in problem.risk_and_gradient(&sample, &b).unwrap().1.into_iter().enumerate() {
                let risk = |step: f64| {
                    problem
                        .risk_and_gradient(
                            &sample,
                            &std::array::from_fn::<_, 5, _>(|i| b[i] + step * f64::from(i == at)),
                        )
                        .unwrap()
                        .0
                };
                assert_close(slope, (risk(2e-3) - risk(-2e-3)) / 4e-3, 2e-4, (m, k, at));
            }
        }
    }
}
