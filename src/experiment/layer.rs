//! The first layer: its inputs, and the law of its weights.

use std::f64::consts::PI;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::backend::cpu::require_memory;
use crate::compute::layer::{LayerJob, bytes_per_thread};
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::linalg::semidefinite_factor;
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::model::points::Points;
use crate::model::scaling::Scaling;
use crate::report::{as_typed, brief};
use crate::rng::counter::{MAX_DIM, key};
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::run::file::is_default;
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::setting::{BIAS, DIM, INPUTS, NORMALIZE, PAIR, RHO, ROWS, SAMPLER, SIGMA};
use crate::theory::kernel::checked_scaling;
use crate::theory::phase::critical_sigma;
use crate::watch::Watch;

/// The most settings of ρ and σ in one run.
const MOST_VARIANTS: usize = 256;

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
    /// Give each activation the `sigma` that puts it at the edge of chaos, for this `bias`.
    pub critical: bool,
    /// The biases' standard deviation.
    pub bias: f64,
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub bias: f64,
    pub sampler: Sampler,
    pub weights: WeightLaw,
    pub precision: Precision,
}

/// One setting of ρ and σ, with the activations that it is for.
pub type Variant = (Network, Vec<Activation>);

/// The values of ρ and σ that a run takes beside its layer's own.
#[derive(Default)]
pub struct Lists<'a> {
    pub rhos: &'a [f64],
    pub sigmas: &'a [f64],
}

pub fn require_scales(sigma: f64, bias: f64) -> Result<()> {
    require!((1e-30..=1e30).contains(&sigma), "{SIGMA} must be from 1e-30 to 1e30, not {sigma}");
    require!((0.0..=1e30).contains(&bias), "{BIAS} is a standard deviation, and must be from 0 to 1e30, not {bias}");
    Ok(())
}

impl Layer {
    /// Every pairing of a ρ with a σ. Activations whose critical σ differ are in different variants.
    pub(crate) fn resolve(
        &self,
        activations: &[Activation],
        lists: Lists<'_>,
        options: &RunOptions,
    ) -> Result<(Vec<Variant>, Loaded)> {
        require_scales(1.0, self.bias)?;
        let rhos = sorted(self.rho.iter().chain(lists.rhos).copied());
        let sigmas = sorted(self.sigma.iter().chain(lists.sigmas).copied());
        let mut scales: Vec<(f64, Vec<Activation>)> =
            sigmas.iter().map(|&sigma| (sigma, activations.to_vec())).collect();
        for phi in activations.iter().filter(|_| self.critical) {
            let sigma = critical_sigma(phi, self.bias)?;
            if !sigmas.contains(&sigma) {
                match scales.last_mut().filter(|(last, _)| *last == sigma) {
                    Some((_, sharing)) => sharing.push(phi.clone()),
                    None => scales.push((sigma, vec![phi.clone()])),
                }
            }
        }
        if scales.is_empty() {
            scales.push((1.0, activations.to_vec()));
        }
        let count = rhos.len().max(1) * scales.len();
        require!(count <= MOST_VARIANTS, "{RHO} and {SIGMA} may make up to {MOST_VARIANTS} settings, not {count}");
        require!(
            self.inputs.is_none() || (rhos.is_empty() && self.dim.is_none()),
            "{INPUTS} cannot go with {RHO} or {DIM}"
        );
        require!(self.inputs.is_some() || self.rows.is_none(), "{ROWS} needs {INPUTS}");
        require!(self.rows != Some(0), "{ROWS} must be at least 1");

        let inputs = self.inputs.as_ref().map(|inputs| inputs.with(|read| read.rows = self.rows));
        let (loaded, mut variants) = (Loaded::read(&inputs, options)?, Vec::new());
        for (sigma, activations) in scales {
            for &rho in if rhos.is_empty() { &[0.5] } else { &rhos[..] } {
                variants.push((self.network(rho, sigma, &loaded)?, activations.clone()));
            }
        }
        Ok((variants, loaded))
    }

    fn network(&self, rho: f64, sigma: f64, loaded: &Loaded) -> Result<Network> {
        let Self { weights, precision, bias, .. } = *self;
        require_scales(sigma, bias)?;
        let fits_f16 = precision != Precision::F16 || (1e-6..=2000.0).contains(&sigma);
        require!(fits_f16, "f16 cannot hold weights of size {sigma}: {SIGMA} must be from 1e-6 to 2000");
        let gaussian = weights == WeightLaw::Gaussian && precision == Precision::F32;
        let sampler = self.sampler.unwrap_or(if gaussian { Sampler::Projected } else { Sampler::Weights });
        require!(
            gaussian || sampler == Sampler::Weights,
            "{SAMPLER} projected holds only for Gaussian weights in f32; use {SAMPLER} weights"
        );
        let (rho, dim, available) = match loaded.tables.first() {
            Some(table) => (None, table.columns(), table.rows()),
            None => (Some(rho), self.dim.unwrap_or(100), 2),
        };
        let most = MAX_DIM - usize::from(bias > 0.0);
        require!((1..=most).contains(&dim), "the dimension must be from 1 to {most}, not {dim}");
        if let Some(rho) = rho {
            require!(rho.abs() <= 1.0, "{RHO} must be from -1 to 1, not {rho}");
            require!(dim > 1 || rho.abs() == 1.0, "in one dimension, {RHO} can only be -1 or 1");
        }
        let rows = self.rows.map_or(available, |rows| rows.min(available));
        let network = Network {
            rho,
            dim,
            rows,
            pair: self.pair.unwrap_or([0, usize::from(loaded.tables.iter().all(|table| table.rows_in_file > 1))]),
            normalize: self.normalize,
            sigma,
            bias,
            sampler,
            weights,
            precision,
        };
        self.pair.iter().try_for_each(|_| network.require_pair())?;
        Ok(network)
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
        self.points_from(rows.into_iter().map(|row| (row, self.row(tables, row))))
    }

    /// From rows with their numbers.
    pub fn points_from(&self, rows: impl Iterator<Item = (usize, Vec<f64>)>) -> Result<Points> {
        let mut points = Points { directions: Vec::new(), stds: Vec::new() };
        for (row, values) in rows {
            let length = values.iter().fold(0.0, |length, &value| libm::hypot(length, value));
            let own = self.sigma * if length > 0.0 && (self.normalize || self.rho.is_some()) { 1.0 } else { length };
            let std = libm::hypot(own, self.bias);
            require!(
                std == 0.0 || (1e-37..=1e37).contains(&std),
                "row {row} gives pre-activations of size {std:e}, beyond f32; use {NORMALIZE}"
            );
            let direction = values.iter().map(|value| if own > 0.0 { value / length * (own / std) } else { 0.0 });
            points.directions.push(direction.chain((self.bias > 0.0).then(|| self.bias / std)).collect());
            points.stds.push(std);
        }
        Ok(points)
    }

    pub fn scalings(&self, phi: &Activation, points: &Points) -> Result<Vec<Scaling>> {
        points.stds.iter().map(|&std| checked_scaling(phi, std, self.reach())).collect()
    }

    /// The chosen two points' Gaussian law.
    pub fn gaussian_pair(&self, tables: &[Arc<Table>]) -> Result<Pair> {
        self.require_pair()?;
        let pair = self.points(tables, self.pair)?.pair([0, 1]);
        let exact = self.rho.filter(|_| self.pair[0] != self.pair[1] && self.bias == 0.0);
        Ok(Pair { rho: exact.unwrap_or(pair.rho), ..pair })
    }

    /// Refuses at once if layers on this many points cannot fit, with `matrices` more of P × P.
    pub fn require_memory(&self, points: usize, activations: usize, matrices: usize) -> Result<()> {
        let shared = 8.0 * points as f64 * (3.0 * self.dim as f64 + ((activations + matrices) * points) as f64);
        require_memory(shared + bytes_per_thread(points, self.dim, activations), &format!("use fewer {ROWS}"))
    }

    /// The matrix, of points by its rank, that turns a neuron's draws into standardised pre-activations.
    pub fn factor(&self, points: &Points, watch: &Watch) -> Result<(Vec<f32>, usize)> {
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
        Ok((factor, rank))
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
        let (factor, rank) = self.factor(points, watch)?;
        let map = |(phi, scalings): (&Activation, &Vec<Scaling>)| {
            (phi.expr().clone(), scalings.iter().map(|s| [s.gain, s.scale]).collect())
        };
        Ok(LayerJob {
            key: key(seed),
            factor,
            rank,
            recipe: self.recipe(),
            maps: activations.iter().zip(scalings).map(map).collect(),
            widths: Vec::new(),
            readout: false,
        })
    }

    /// Says which two of a table's rows an entry is of, if there are others.
    pub fn pair_note(&self) -> Option<String> {
        let ([i, j], rows) = (self.pair, self.rows);
        let used =
            if i == j { format!("row {i} of the {rows} is") } else { format!("rows {i} and {j} of the {rows} are") };
        (rows > 2).then(|| format!("Only {used} used; --pair chooses others."))
    }

    /// The setting in a few words, for under a figure, less what varies within it.
    pub fn caption(&self, of_pair: bool, varied: Varied) -> String {
        let inputs = match self.rho {
            Some(rho) => (!varied.rho).then(|| format!("ρ = {}", as_typed(rho))),
            None if of_pair => Some(format!("rows {} and {}", self.pair[0], self.pair[1])),
            None => Some(format!("P = {}", self.rows)),
        };
        let precision = if self.precision == Precision::F32 {
            String::new()
        } else {
            format!(" in {:?}", self.precision).to_lowercase()
        };
        let parts = [
            inputs,
            Some(format!("D = {}", self.dim)),
            (self.sigma != 1.0 && !varied.sigma).then(|| format!("σ = {}", brief(self.sigma))),
            (self.bias > 0.0).then(|| format!("σ_{{b}} = {}", brief(self.bias))),
            Some(format!("{:?} weights{precision}", self.weights)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// Which settings differ among a run's variants.
#[derive(Clone, Copy, Default)]
pub struct Varied {
    pub rho: bool,
    pub sigma: bool,
}

impl Varied {
    pub fn among<'a>(layers: impl Iterator<Item = &'a Network> + Clone) -> Self {
        let neighbours = || layers.clone().zip(layers.clone().skip(1));
        Self { rho: neighbours().any(|(a, b)| a.rho != b.rho), sigma: neighbours().any(|(a, b)| a.sigma != b.sigma) }
    }

    /// The values of those that differ, such as `ρ = 0.5`.
    pub fn values(self, rho: Option<f64>, sigma: f64) -> impl Iterator<Item = String> {
        let rho = rho.filter(|_| self.rho).map(|rho| format!("ρ = {}", as_typed(rho)));
        rho.into_iter().chain(self.sigma.then(|| format!("σ = {}", as_typed(sigma))))
    }
}
