//! The first layer: its inputs, and the law of its weights.

mod first_layer;

use std::ops::RangeInclusive;

use crate::error::{Result, require};
use crate::math::sorted;
use crate::model::{Activation, Sampler};
use crate::options::{POINTS, from_text, options};
use crate::rng::counter::MAX_DIM;
use crate::rng::draws::{Precision, WeightLaw};
use crate::run::{Input, Loaded, RunOptions};
use crate::setting::{DIM, INPUTS, RHO, ROWS, SAMPLER_PROJECTED, SAMPLER_WEIGHTS, SIGMA};
use crate::theory::phase::require_critical_sigma;
pub use first_layer::{FirstLayer, Varied};

/// The most settings of ρ and σ in one run.
const MAX_VARIANTS: usize = 256;
pub const SIGMA_RANGE: RangeInclusive<f64> = 1e-30..=1e30;
pub const BIAS_RANGE: RangeInclusive<f64> = 0.0..=1e30;

options! {
    /// The inputs and weights of a random first layer. By default the inputs are two unit vectors
    /// in 100 dimensions with correlation 0.5, and the weights are standard normal.
    #[derive(Debug)]
    pub struct Layer {
        /// The correlation of the two built-in inputs; 0.5 by default.
        #[arg(skip)]
        #[serde(skip)]
        pub rho: Option<f64>, in -1.0..=1.0;
        /// Correlations of the two built-in inputs; 0.5 by default. A run sweeps each with each `sigma`, on the same draws.
        #[arg(value_name = "RHO")]
        pub rhos as "rho": Vec<f64>, in -1.0..=1.0;
        /// The dimension of the two built-in inputs; 100 by default.
        pub dim: Option<usize>;
        /// The two rows for a single kernel entry, from 0; the first two by default.
        #[arg(value_name = "I,J", value_parser = from_text::<[usize; 2]>)]
        pub pair: Option<[usize; 2]>;
        /// The weights' standard deviation; 1 by default.
        #[arg(skip)]
        #[serde(skip)]
        pub sigma: Option<f64>, in SIGMA_RANGE;
        /// Standard deviations of the weights; 1 by default. In a shell or Python, critical is the edge of chaos.
        #[arg(value_name = "SIGMA")]
        pub sigmas as "sigma": Vec<f64>, in SIGMA_RANGE;
        /// Give each activation the `sigma` that puts it at the edge of chaos, for this `bias`.
        #[arg(skip)]
        pub critical: bool;
        /// The biases' standard deviation; 0 by default.
        pub bias: f64, in BIAS_RANGE;
        /// projected draws the pre-activations directly, and is the default where the weights allow it. weights draws every weight.
        pub sampler: Option<Sampler>;
        /// The weights' law; gaussian by default.
        pub weights: WeightLaw;
        /// The format that weights are rounded to; f32 by default.
        pub precision: Precision;
        /// Points of your own, one a row. In a shell, - is standard input.
        #[arg(value_name = "FILE", help_heading = POINTS)]
        #[serde(skip)]
        pub inputs: Option<Input>;
        /// Keep only this many leading rows.
        #[arg(value_name = "N", help_heading = POINTS)]
        pub rows: Option<usize>, in 1.0..=f64::MAX;
        /// Scale each row to unit length.
        #[arg(help_heading = POINTS)]
        pub normalize: bool;
    }
}

/// One setting of ρ and σ, with the activations that it is for.
pub type Variant = (FirstLayer, Vec<Activation>);

impl Layer {
    /// Every pairing of a ρ with a σ. Activations whose critical σ differ are in different variants.
    pub(crate) fn resolve(&self, activations: &[Activation], options: &RunOptions) -> Result<(Vec<Variant>, Loaded)> {
        self.resolve_beside(None, activations, options).map(|(variants, [inputs, _])| (variants, inputs))
    }

    /// The same, with more points that are read together with the inputs.
    pub(crate) fn resolve_beside(
        &self,
        others: Option<&Input>,
        activations: &[Activation],
        options: &RunOptions,
    ) -> Result<(Vec<Variant>, [Loaded; 2])> {
        let scales = self.scales(activations)?;
        let mut loaded = self.read(options)?;
        let others = others.map(|others| loaded.read_beside(others, options)).transpose()?.unwrap_or_default();
        Ok((self.variants(scales, &loaded)?, [loaded, others]))
    }

    /// The same for several networks, each with its own activations.
    pub(crate) fn resolve_each<T: Clone>(
        &self,
        networks: Vec<(T, Vec<Activation>)>,
        options: &RunOptions,
    ) -> Result<(Vec<(T, Variant)>, Loaded)> {
        let scales = networks.iter().map(|(_, activations)| self.scales(activations)).collect::<Result<Vec<_>>>()?;
        let (loaded, mut all) = (self.read(options)?, Vec::new());
        for ((network, _), scales) in networks.into_iter().zip(scales) {
            all.extend(self.variants(scales, &loaded)?.into_iter().map(|variant| (network.clone(), variant)));
        }
        Ok((all, loaded))
    }

    fn rhos(&self) -> Vec<f64> {
        sorted(self.rho.iter().chain(&self.rhos).copied())
    }

    /// Each σ, with the activations that it is for.
    fn scales(&self, activations: &[Activation]) -> Result<Vec<(f64, Vec<Activation>)>> {
        self.require_ranges()?;
        let sigmas = sorted(self.sigma.iter().chain(&self.sigmas).copied());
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
        let count = self.rhos().len().max(1) * scales.len();
        require!(count <= MAX_VARIANTS, "{RHO} and {SIGMA} may make up to {MAX_VARIANTS} settings, not {count}");
        Ok(scales)
    }

    fn read(&self, options: &RunOptions) -> Result<Loaded> {
        require!(
            self.inputs.is_none() || (self.rhos().is_empty() && self.dim.is_none()),
            "{INPUTS} cannot go with {RHO} or {DIM}"
        );
        require!(self.inputs.is_some() || self.rows.is_none(), "{ROWS} needs {INPUTS}");
        Loaded::read(&self.inputs.as_ref().map(|inputs| inputs.with(|read| read.rows = self.rows)), options)
    }

    fn variants(&self, scales: Vec<(f64, Vec<Activation>)>, loaded: &Loaded) -> Result<Vec<Variant>> {
        let (rhos, mut variants) = (self.rhos(), Vec::new());
        for (sigma, activations) in scales {
            for &rho in if rhos.is_empty() { &[0.5] } else { &rhos[..] } {
                variants.push((self.network(rho, sigma, loaded)?, activations.clone()));
            }
        }
        Ok(variants)
    }

    fn network(&self, rho: f64, sigma: f64, loaded: &Loaded) -> Result<FirstLayer> {
        let Self { weights, precision, bias, .. } = *self;
        let fits_f16 = precision != Precision::F16 || (1e-6..=2000.0).contains(&sigma);
        require!(fits_f16, "f16 cannot hold weights of size {sigma}: {SIGMA} must be from 1e-6 to 2000");
        let gaussian = weights == WeightLaw::Gaussian && precision == Precision::F32;
        let sampler = self.sampler.unwrap_or(if gaussian { Sampler::Projected } else { Sampler::Weights });
        require!(
            gaussian || sampler == Sampler::Weights,
            "{SAMPLER_PROJECTED} holds only for Gaussian weights in f32; use {SAMPLER_WEIGHTS}"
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
