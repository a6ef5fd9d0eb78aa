//! A first layer once it is checked: its points, what a device needs to draw it, and its caption.

use std::f64::consts::PI;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::compute::layer::{LayerJob, bytes_per_thread};
use crate::data::Table;
use crate::error::{Result, require};
use crate::math::linalg::semidefinite_factor;
use crate::memory::require_memory;
use crate::message::{Message, message};
use crate::model::scaling::Scaling;
use crate::model::{Activation, Pair, Points, Sampler};
use crate::report::{as_typed, brief};
use crate::rng::counter::key;
use crate::rng::draws::{Precision, Recipe, WeightLaw};
use crate::setting::{NORMALIZE, PAIR, ROWS};
use crate::stored::is_default;
use crate::theory::kernel::checked_scaling;
use crate::watch::Watch;

/// A [`Layer`](super::Layer) that has been checked, with every default filled in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FirstLayer {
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

impl FirstLayer {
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

    /// Whether so few Laplace weights are summed that a pre-activation's tail is far from a normal's.
    pub fn has_laplace_tails(&self) -> bool {
        self.weights == WeightLaw::Laplace && self.dim < 32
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
        self.points_within(tables, rows, 1e37, "f32")
    }

    /// All of a table's rows, for limits alone.
    pub fn points_in_f64(&self, tables: &[Arc<Table>], rows: usize) -> Result<Points> {
        self.points_within(tables, 0..rows, 1e120, "what f64 can integrate")
    }

    /// Pre-activations must have a size of 0, or from 1/`largest` to `largest`.
    fn points_within(
        &self,
        tables: &[Arc<Table>],
        rows: impl IntoIterator<Item = usize>,
        largest: f64,
        arithmetic: &str,
    ) -> Result<Points> {
        let (rows, mut sizes): (Vec<usize>, _) = (rows.into_iter().collect(), Vec::new());
        let mut lengths = Vec::new();
        let length_of = |&row: &usize| crate::math::linalg::length(&self.row(tables, row));
        for (row, length) in rows.iter().zip(rows.par_iter().with_min_len(64).map(length_of).collect::<Vec<f64>>()) {
            let used = if length > 0.0 && (self.normalize || self.rho.is_some()) { 1.0 } else { length };
            let own = self.sigma * used;
            let std = libm::hypot(own, self.bias);
            require!(
                std == 0.0 || (largest.recip()..=largest).contains(&std),
                "row {row} gives pre-activations of size {std:e}, beyond {arithmetic}; use {NORMALIZE}"
            );
            sizes.push([length, own, std]);
            lengths.push(used);
        }
        let (stds, layer, tables) = (sizes.iter().map(|&[.., std]| std).collect(), self.clone(), tables.to_vec());
        let direction = move |at: usize| {
            let ([length, own, std], mut values) = (sizes[at], layer.row(&tables, rows[at]));
            values.iter_mut().for_each(|value| *value = if own > 0.0 { *value / length * (own / std) } else { 0.0 });
            values.extend((layer.bias > 0.0).then(|| layer.bias / std));
            values
        };
        let has_bias = self.bias > 0.0;
        Ok(Points { direction: Arc::new(direction), dim: self.dim + usize::from(has_bias), stds, lengths, has_bias })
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
        require_memory(shared + bytes_per_thread(points, self.dim, activations), message!("use fewer {ROWS}"))
    }

    /// The matrix, of points by its rank, that turns a neuron's draws into standardised pre-activations.
    fn factor(&self, points: &Points, watch: &Watch) -> Result<(Vec<f32>, usize)> {
        let recipe = self.recipe();
        let mut rows = match self.sampler {
            Sampler::Weights => (0..points.stds.len()).map(&*points.direction).collect(),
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
    pub fn pair_note(&self) -> Option<Message> {
        let ([i, j], rows) = (self.pair, self.rows);
        let used =
            if i == j { format!("row {i} of the {rows} is") } else { format!("rows {i} and {j} of the {rows} are") };
        (rows > 2).then(|| message!("Only {used} used; {PAIR} chooses others."))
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
            // The built-in pair's law depends on D only through weights that are not Gaussian.
            (self.rho.is_none() || !self.is_gaussian()).then(|| format!("D = {}", self.dim)),
            (!varied.sigma).then(|| format!("σ = {}", brief(self.sigma))),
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
    pub fn among<'a>(layers: impl Iterator<Item = &'a FirstLayer> + Clone) -> Self {
        let neighbours = || layers.clone().zip(layers.clone().skip(1));
        Self { rho: neighbours().any(|(a, b)| a.rho != b.rho), sigma: neighbours().any(|(a, b)| a.sigma != b.sigma) }
    }

    /// The values of those that differ, such as `ρ = 0.5`.
    pub fn values(self, rho: Option<f64>, sigma: f64) -> impl Iterator<Item = String> {
        let rho = rho.filter(|_| self.rho).map(|rho| format!("ρ = {}", as_typed(rho)));
        rho.into_iter().chain(self.sigma.then(|| format!("σ = {}", as_typed(sigma))))
    }
}
