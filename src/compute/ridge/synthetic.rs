//! Spiked Gaussian inputs with a single-index teacher.
//!
//! The spikes lie along the first axes, and the teacher's direction in their span and the next
//! axis. The inputs are drawn white, and their covariance's root is folded into F.

use std::ops::RangeInclusive;

use faer::Mat;

use super::draws::{Alignment, Draws, Part, Rows, Side, Split};
use super::job::Job;
use super::settings::USUAL_TEST_ROWS;
use super::sweep::Dataset;
use super::tally::Baseline;
use crate::backend::Device;
use crate::compute::draw::Draw;
use crate::compute::matrix::Matrix;
use crate::error::Result;
use crate::rng::counter::key;
use crate::theory::risk::Population;

/// The teacher's direction in white coordinates: a unit vector, so its input has unit variance.
fn teacher_direction(thetas: &[f64], alphas: &[f64]) -> Vec<f64> {
    let free = (1.0 - alphas.iter().map(|alpha| alpha * alpha).sum::<f64>()).max(0.0).sqrt();
    let stretched: Vec<f64> =
        thetas.iter().zip(alphas).map(|(theta, alpha)| alpha * (1.0 + theta).sqrt()).chain([free]).collect();
    let length = stretched.iter().map(|part| part * part).sum::<f64>().sqrt();
    stretched.into_iter().map(|part| part / length).collect()
}

/// All of a linear fit that its risk depends on.
pub struct LinearFit {
    /// The readout along the leading axes, and its squared length along the others.
    pub leading: Vec<f64>,
    pub rest_squared: f64,
    pub intercept: f64,
    pub label_mean: f64,
}

pub struct Spiked<'a> {
    job: &'a Job,
    dataset: &'a Dataset,
    /// Of F's row for each spike, and then of all its other rows.
    scales: Vec<f32>,
    /// Each labelling's teacher's.
    directions: Vec<Vec<f64>>,
}

impl<'a> Spiked<'a> {
    pub fn new(job: &'a Job, dataset: &'a Dataset) -> Self {
        let variance = (dataset.dim as f64 + dataset.thetas.iter().sum::<f64>()).recip();
        let scales =
            dataset.thetas.iter().chain(&[0.0]).map(|theta| ((1.0 + theta) * variance).sqrt() as f32).collect();
        let directions =
            job.sweep.labellings.iter().map(|labelling| teacher_direction(&dataset.thetas, &labelling.alphas));
        Self { job, dataset, scales, directions: directions.collect() }
    }

    pub fn weights(&self) -> Draw<'_> {
        Draw { scales: &self.scales, ..self.job.settings.weights(self.dataset.dim) }
    }

    /// With a column for each row.
    pub fn inputs(&self, side: Side, count: usize) -> Draw<'static> {
        Draw::normal(key(self.job.settings.seed), side.inputs(), self.dataset.dim, count)
    }

    /// The same with their spikes, and a mean squared length of 1.
    pub fn unit_inputs(&self, side: Side, count: usize) -> Draw<'_> {
        Draw { scales: &self.scales, ..self.inputs(side, count) }
    }

    /// With sampled test rows, and no alignment.
    pub fn split(&self, trial: u64) -> Split {
        let part = |side: Side, count: usize| Part {
            inputs: self.unit_inputs(side, count).on_cpu(&[trial]).transposed().values(),
            labels: self.labels(trial, side, count),
        };
        let parts = [
            part(Side::Train, self.dataset.most_rows()),
            part(Side::Test, self.job.settings.test_samples.unwrap_or(USUAL_TEST_ROWS)),
        ];
        Split { parts, groups: Vec::new(), scale: 1.0, directions: Vec::new(), correlations: Vec::new() }
    }

    /// The axes that hold the spikes and the teachers' directions.
    pub fn leading_axes(&self) -> usize {
        self.scales.len()
    }

    /// A labelling's teacher's direction, along the leading axes.
    pub fn direction(&self, labelling: usize) -> &[f64] {
        &self.directions[labelling]
    }

    /// The exact risks of a linear fit to the unit inputs, and of the training labels' mean. With u the readout in white
    /// coordinates, d the teacher's direction and tₚ its Hermite coefficients, the first is (b − t₀)² + ‖u − t₁d‖² + Σₚ₌₂ tₚ².
    pub fn baseline(&self, labelling: usize, fit: &LinearFit) -> Baseline {
        let teacher = self.job.teacher(labelling);
        let missed = |((weight, &scale), part): ((&f64, &f32), &f64)| {
            (weight * f64::from(scale) - teacher.coefficient(1) * part).powi(2)
        };
        let leading: f64 = fit.leading.iter().zip(&self.scales).zip(self.direction(labelling)).map(missed).sum();
        let rest = fit.rest_squared * f64::from(self.scales[self.scales.len() - 1]).powi(2);
        let offset = |b: f64| (b - teacher.coefficient(0)).powi(2);
        Baseline {
            linear: (offset(fit.intercept) + leading + rest + teacher.residual(2)).into(),
            constant: (offset(fit.label_mean) + teacher.residual(1)).into(),
        }
    }

    /// The scales that all but about one feature in 1e8 lie between. A variance is Σ vᵢ gᵢ², which
    /// passes Σ vᵢ + 2√(x Σ vᵢ²) + 2x max vᵢ with probability e⁻ˣ at most (Laurent and Massart).
    pub fn likely_scales(&self) -> RangeInclusive<f64> {
        const X: f64 = 19.0;
        let variances: Vec<f64> = self.scales.iter().map(|&scale| f64::from(scale).powi(2)).collect();
        let (n, least) = (self.dataset.dim as f64, variances[variances.len() - 1]);
        let squares = variances.iter().map(|v| v * v).sum::<f64>() + n * least * least;
        let high = 1.0 + 2.0 * (X * squares).sqrt() + 2.0 * X * variances.iter().copied().fold(0.0, f64::max);
        // Chernoff's bound on χ² takes over where theirs reaches zero.
        let low = least * (n - 2.0 * (n * X).sqrt()).max(n * (-1.0 - 2.0 * X / n).exp());
        low.sqrt().max(1e-3)..=high.sqrt()
    }

    /// For each labelling, each column's part along the teacher. Only the leading rows reach it.
    fn along_teachers(&self, draw: &Draw<'_>, trial: u64) -> Vec<Vec<f64>> {
        let (leading, columns) =
            (Draw { rows: self.leading_axes(), ..draw.clone() }.on_cpu(&[trial]).values(), draw.neurons.len());
        let part = |direction: &[f64], at: usize| {
            direction.iter().zip(leading[at..].iter().step_by(columns)).map(|(a, &b)| a * f64::from(b)).sum()
        };
        self.directions.iter().map(|direction| (0..columns).map(|at| part(direction, at)).collect()).collect()
    }

    pub fn labels(&self, trial: u64, side: Side, count: usize) -> Mat<f64> {
        let (indices, teachers) =
            (self.along_teachers(&self.inputs(side, count), trial), self.job.settings.data.teachers());
        Mat::from_fn(count, indices.len(), |row, at| {
            teachers[self.job.sweep.labellings[at].teacher].eval(indices[at][row])
        })
    }

    pub fn etas(&self, trial: u64) -> Vec<Vec<f64>> {
        self.along_teachers(&self.weights(), trial)
    }

    pub fn population(weights: &Matrix, etas: &[Vec<f64>]) -> Population {
        Population::new(&weights.transposed().gram().values(), etas)
    }

    /// On the host.
    pub fn draw(&self, device: Device<'_>, trial: u64) -> Result<Draws> {
        let (settings, weights, etas) = (&self.job.settings, self.weights().on_cpu(&[trial]), self.etas(trial));
        let rows = |side: Side, count: usize| {
            device.check_stop().map(|()| Rows {
                pre: self.inputs(side, count).on_cpu(&[trial]).transposed().times(&weights),
                noise: side.noise(settings, count).on_cpu(&[trial]),
                labels: self.labels(trial, side, count),
            })
        };
        let population = settings.needs_population().then(|| Self::population(&weights, &etas));
        let inexact = population.as_ref().is_some_and(|population| !population.converges);
        let test = settings
            .test_samples
            .or(inexact.then_some(USUAL_TEST_ROWS))
            .map(|count| rows(Side::Test, count))
            .transpose()?;
        let alignment = Alignment::new(settings, &etas, Vec::new());
        Ok(Draws { train: rows(Side::Train, self.dataset.most_rows())?, test, population, etas, alignment })
    }
}
