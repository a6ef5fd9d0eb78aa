//! The first layer: its inputs, and the law of its weights.

mod first_layer;

use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::activation::Activation;
use crate::model::network::Sampler;
use crate::rng::counter::MAX_DIM;
use crate::rng::draws::{Precision, WeightLaw};
use crate::run::inputs::{Input, Loaded};
use crate::run::options::RunOptions;
use crate::setting::{BIAS, DIM, INPUTS, RHO, ROWS, SAMPLER, SIGMA};
use crate::theory::phase::require_critical_sigma;
pub use first_layer::{FirstLayer, Varied};

/// The most settings of ρ and σ in one run.
const MAX_VARIANTS: usize = 256;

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

/// One setting of ρ and σ, with the activations that it is for.
pub type Variant = (FirstLayer, Vec<Activation>);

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
        self.resolve_beside(None, activations, lists, options).map(|(variants, [inputs, _])| (variants, inputs))
    }

    /// The same, with more points that are read together with the inputs.
    pub(crate) fn resolve_beside(
        &self,
        others: Option<&Input>,
        activations: &[Activation],
        lists: Lists<'_>,
        options: &RunOptions,
    ) -> Result<(Vec<Variant>, [Loaded; 2])> {
        require_scales(1.0, self.bias)?;
        let rhos = sorted(self.rho.iter().chain(lists.rhos).copied());
        let sigmas = sorted(self.sigma.iter().chain(lists.sigmas).copied());
        let mut scales: Vec<(f64, Vec<Activation>)> =
            sigmas.iter().map(|&sigma| (sigma, activations.to_vec())).collect();
        for phi in activations.iter().filter(|_| self.critical) {
            let sigma = require_critical_sigma(phi, self.bias)?;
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
        require!(count <= MAX_VARIANTS, "{RHO} and {SIGMA} may make up to {MAX_VARIANTS} settings, not {count}");
        require!(
            self.inputs.is_none() || (rhos.is_empty() && self.dim.is_none()),
            "{INPUTS} cannot go with {RHO} or {DIM}"
        );
        require!(self.inputs.is_some() || self.rows.is_none(), "{ROWS} needs {INPUTS}");
        require!(self.rows != Some(0), "{ROWS} must be at least 1");

        let inputs = self.inputs.as_ref().map(|inputs| inputs.with(|read| read.rows = self.rows));
        let (mut loaded, mut variants) = (Loaded::read(&inputs, options)?, Vec::new());
        let others = others.map(|others| loaded.read_beside(others, options)).transpose()?.unwrap_or_default();
        for (sigma, activations) in scales {
            for &rho in if rhos.is_empty() { &[0.5] } else { &rhos[..] } {
                variants.push((self.network(rho, sigma, &loaded)?, activations.clone()));
            }
        }
        Ok((variants, [loaded, others]))
    }

    fn network(&self, rho: f64, sigma: f64, loaded: &Loaded) -> Result<FirstLayer> {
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
        require!(
            (1..=most).contains(&dim),
            "the dimension must be from 1 to {most}, not {dim}; change {}",
            if rho.is_some() { DIM } else { INPUTS }
        );
        if let Some(rho) = rho {
            require!(rho.abs() <= 1.0, "{RHO} must be from -1 to 1, not {rho}");
            require!(dim > 1 || rho.abs() == 1.0, "in one dimension, {RHO} can only be -1 or 1");
        }
        let rows = self.rows.map_or(available, |rows| rows.min(available));
        let network = FirstLayer {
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
