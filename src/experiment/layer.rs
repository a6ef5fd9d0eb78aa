//! The first layer: its inputs, and the law of its weights.

use std::f64::consts::PI;
use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::backend::cpu::require_memory;
use crate::compute::layer::{LayerJob, bytes_per_thread};
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::linalg::{dot, gram, semidefinite_factor};
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::model::scaling::Scaling;
use crate::report::brief;
use crate::rng::counter::{MAX_DIM, key};
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::setting::{DIM, INPUTS, NORMALIZE, PAIR, RHO, ROWS, SAMPLER, SIGMA};
use crate::theory::kernel::checked_scaling;
use crate::watch::Watch;

/// How pre-activations are drawn. With Gaussian weights both have the same law.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sampler {
    /// Draw the pre-activations directly.
    Projected,
    /// Draw every weight.
    Weights,
}

/// The inputs and weights of a random first layer. By default the inputs are two unit vectors
/// in 100 dimensions with correlation 0.5, and the weights are standard normal.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Layer {
    /// The correlation of the two built-in inputs.
    pub rho: Option<f64>,
    /// The dimension of the two built-in inputs.
    pub dim: Option<usize>,
    /// Points of one's own, in place of the built-in inputs.
    pub inputs: Option<Input>,
    /// The two rows for a single kernel entry, from 0; the first two by default.
    pub pair: Option<[usize; 2]>,
    /// Keep only this many leading rows.
    pub rows: Option<usize>,
    /// Scale each row to unit length.
    pub normalize: bool,
    /// The weights' standard deviation; 1 by default.
    pub sigma: Option<f64>,
    /// By default, `Projected` where the weights allow it.
    pub sampler: Option<Sampler>,
    /// The weights' law.
    pub weights: WeightLaw,
    /// The format that weights are rounded to.
    pub precision: Precision,
}

/// A [`Layer`] that has been checked, with every default filled in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// `None` when the points come from a table.
    pub rho: Option<f64>,
    pub dim: usize,
    pub rows: usize,
    pub pair: [usize; 2],
    pub normalize: bool,
    pub sigma: f64,
    pub sampler: Sampler,
    pub weights: WeightLaw,
    pub precision: Precision,
}

impl Layer {
    pub(crate) fn resolve(&self, options: &RunOptions) -> Result<(Network, Loaded)> {
        let (sigma, weights, precision) = (self.sigma.unwrap_or(1.0), self.weights, self.precision);
        require!((1e-30..=1e30).contains(&sigma), "{SIGMA} must be from 1e-30 to 1e30, not {sigma}");
        let fits_f16 = precision != Precision::F16 || (1e-6..=2000.0).contains(&sigma);
        require!(fits_f16, "f16 cannot hold weights of size {sigma}: {SIGMA} must be from 1e-6 to 2000");
        let gaussian = weights == WeightLaw::Gaussian && precision == Precision::F32;
        let sampler = self.sampler.unwrap_or(if gaussian { Sampler::Projected } else { Sampler::Weights });
        require!(
            gaussian || sampler == Sampler::Weights,
            "{SAMPLER} projected holds only for Gaussian weights in f32; use {SAMPLER} weights"
        );
        require!(
            self.inputs.is_none() || (self.rho.is_none() && self.dim.is_none()),
            "{INPUTS} cannot go with {RHO} or {DIM}"
        );
        require!(self.inputs.is_some() || self.rows.is_none(), "{ROWS} needs {INPUTS}");
        require!(self.rows != Some(0), "{ROWS} must be at least 1");

        let loaded = Loaded::read(&self.inputs, options)?;
        let (rho, dim, available) = match loaded.tables.first() {
            Some(table) => (None, table.columns(), table.rows()),
            None => (Some(self.rho.unwrap_or(0.5)), self.dim.unwrap_or(100), 2),
        };
        require!((1..=MAX_DIM).contains(&dim), "the dimension must be from 1 to {MAX_DIM}, not {dim}");
        if let Some(rho) = rho {
            require!(rho.abs() <= 1.0, "{RHO} must be from -1 to 1, not {rho}");
            require!(dim > 1 || rho.abs() == 1.0, "in one dimension, {RHO} can only be -1 or 1");
        }
        let rows = self.rows.map_or(available, |rows| rows.min(available));
        let network = Network {
            rho,
            dim,
            rows,
            pair: self.pair.unwrap_or([0, 1]),
            normalize: self.normalize,
            sigma,
            sampler,
            weights,
            precision,
        };
        self.pair.iter().try_for_each(|_| network.require_pair())?;
        Ok((network, loaded))
    }
}

impl Network {
    pub fn require_pair(&self) -> Result<()> {
        let (row, rows) = (self.pair[0].max(self.pair[1]), self.rows);
        require!(
            row < rows,
            "row {row} is out of range: {PAIR} counts from 0, and the input's last row is {}",
            rows - 1
        );
        Ok(())
    }

    /// Whether the exact theory holds, and is not only a comparison.
    pub fn is_gaussian(&self) -> bool {
        self.weights == WeightLaw::Gaussian && self.precision == Precision::F32
    }

    /// How many standard deviations a pre-activation can reach in any feasible run.
    pub fn reach(&self) -> f64 {
        if self.weights == WeightLaw::Laplace { 32.0 } else { 9.5 }
    }

    pub fn recipe(&self) -> Recipe {
        let scale = if self.precision == Precision::F32 { 1.0 } else { self.sigma as f32 };
        Recipe { law: self.weights, precision: self.precision, scale, ..Recipe::NORMAL }
    }

    fn row(&self, tables: &[Arc<Table>], row: usize) -> Vec<f64> {
        let Some(rho) = self.rho else { return tables[0].row(row) };
        let (dim, mix) = (self.dim as f64, if row == 0 { Pair::unit(1.0) } else { Pair::unit(rho) });
        // The first two orthonormal DCT-II vectors.
        (0..self.dim)
            .map(|i| (mix.rho + mix.residual() * 2f64.sqrt() * libm::cos(PI * (i as f64 + 0.5) / dim)) / dim.sqrt())
            .collect()
    }

    pub fn points(&self, tables: &[Arc<Table>], rows: impl IntoIterator<Item = usize>) -> Result<Points> {
        let mut points = Points { directions: Vec::new(), stds: Vec::new() };
        for row in rows {
            let values = self.row(tables, row);
            let length = values.iter().fold(0.0, |length, &value| libm::hypot(length, value));
            let std = self.sigma * if length > 0.0 && (self.normalize || self.rho.is_some()) { 1.0 } else { length };
            require!(
                std == 0.0 || (1e-37..=1e37).contains(&std),
                "row {row} gives pre-activations of size {std:e}, beyond f32; use {NORMALIZE}"
            );
            points
                .directions
                .push(values.iter().map(|value| if length > 0.0 { value / length } else { 0.0 }).collect());
            points.stds.push(std);
        }
        Ok(points)
    }

    /// The chosen two points' Gaussian law.
    pub fn gaussian_pair(&self, tables: &[Arc<Table>]) -> Result<Pair> {
        self.require_pair()?;
        let Points { directions, stds } = self.points(tables, self.pair)?;
        let [a, b, c] =
            [(0, 0), (1, 1), (0, 1)].map(|(i, j)| directions[i].iter().zip(&directions[j]).map(|(x, y)| x * y).sum());
        let rho = self.rho.filter(|_| self.pair[0] != self.pair[1]).unwrap_or(Pair::from_covariance(a, b, c).rho);
        Ok(Pair { std: [stds[0], stds[1]], rho })
    }

    /// Refuses at once if layers on this many points cannot fit, with `matrices` more of P × P.
    pub fn require_memory(&self, points: usize, activations: usize, matrices: usize) -> Result<()> {
        let shared = 8.0 * points as f64 * (3.0 * self.dim as f64 + ((activations + matrices) * points) as f64);
        require_memory(shared + bytes_per_thread(points, self.dim, activations), &format!("use fewer {ROWS}"))
    }

    /// What a device needs for layers on `points`, with each activation's scaling at each point.
    pub fn layer_job(
        &self,
        points: &Points,
        activations: &[Activation],
        scalings: &[Vec<Scaling>],
        seed: u64,
        watch: &Watch,
    ) -> Result<LayerJob> {
        let recipe = self.recipe();
        let mut rows = match self.sampler {
            Sampler::Weights => points.directions.clone(),
            Sampler::Projected => {
                let correlations = points.correlations(watch)?;
                watch.in_one_step("factoring the covariance", move || semidefinite_factor(correlations.as_ref()))?
            }
        };
        let rank = rows[0].len().max(1);
        rows.iter_mut().for_each(|row| row.resize(rank, 0.0));
        let factor = rows.iter().flatten().map(|value| (value / f64::from(recipe.scale)) as f32).collect();
        let map = |(phi, scalings): (&Activation, &Vec<Scaling>)| {
            (phi.expr().clone(), scalings.iter().map(|s| [s.gain, s.scale]).collect())
        };
        Ok(LayerJob {
            key: key(seed),
            factor,
            rank,
            recipe,
            maps: activations.iter().zip(scalings).map(map).collect(),
            widths: Vec::new(),
            readout: false,
        })
    }

    /// The setting in a few words, for under a figure.
    pub fn caption(&self, of_pair: bool) -> String {
        let inputs = match self.rho {
            Some(rho) => format!("ρ = {}", brief(rho)),
            None if of_pair => format!("rows {} and {}", self.pair[0], self.pair[1]),
            None => format!("P = {}", self.rows),
        };
        let sigma = if self.sigma == 1.0 { String::new() } else { format!(", σ = {}", brief(self.sigma)) };
        let precision = if self.precision == Precision::F32 {
            String::new()
        } else {
            format!(" in {:?}", self.precision).to_lowercase()
        };
        format!("{inputs}, D = {}{sigma}, {:?} weights{precision}", self.dim, self.weights)
    }
}

/// Each point as a unit vector, or zero, and the standard deviation of its pre-activation.
pub struct Points {
    pub directions: Vec<Vec<f64>>,
    pub stds: Vec<f64>,
}

impl Points {
    fn correlations(&self, watch: &Watch) -> Result<Mat<f64>> {
        let columns = Mat::from_fn(self.directions[0].len(), self.directions.len(), |j, i| self.directions[i][j]);
        watch.in_one_step("multiplying the points", move || gram(columns.transpose()))
    }

    pub fn covariance(&self, watch: &Watch) -> Result<Mat<f64>> {
        let mut matrix = self.correlations(watch)?;
        let lengths: Vec<f64> =
            self.directions.iter().map(|row| dot(row, row).sqrt().max(f64::MIN_POSITIVE.sqrt())).collect();
        for (j, column) in matrix.col_iter_mut().enumerate() {
            column
                .iter_mut()
                .enumerate()
                .for_each(|(i, entry)| *entry *= self.stds[i] / lengths[i] * self.stds[j] / lengths[j]);
        }
        Ok(matrix)
    }

    pub fn scalings(&self, phi: &Activation, reach: f64) -> Result<Vec<Scaling>> {
        self.stds.iter().map(|&std| checked_scaling(phi, std, reach)).collect()
    }
}
