//! Fixes each activation's centre, scale and bins, and the strata, before anything is counted.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::backend::Device;
use crate::backend::batch::{Batch, BatchJob};
use crate::compute::summand::{Centring, Mixing, Summand};
use crate::compute::tail::{MAX_BINS, PairSource, TailJob};
use crate::data::Table;
use crate::error::Result;
use crate::experiment::point_masses::PILE_MARGIN;
use crate::model::{Activation, Pair, Sampler};
use crate::rng::counter::{RESERVED_INDICES, key};
use crate::rng::words::Band;
use crate::stats::histogram::{Bins, at_or_above};
use crate::theory::kernel::{checked_kernel, checked_scaling, summand_variance};
use crate::theory::law::Law;

/// The height of a stratum in E = R²/2, which makes each e² times rarer than the last.
const STRATUM_HEIGHT: f64 = 2.0;
/// Fewer than in a plain run, since every stratum stores its own histograms.
const STRATIFIED_BINS: usize = 448;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TailPlan {
    pub pair: Pair,
    pub strata: usize,
    pub stratum_height: f64,
    pub bin_count: usize,
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Channel {
    pub kernel: f64,
    #[serde(deserialize_with = "crate::stored::infinite_if_null")]
    pub variance: f64,
    pub centring: Centring,
    pub bins: Bins,
}

impl TailPlan {
    pub fn new(settings: &Settings, tables: &[Arc<Table>], device: Device<'_>) -> Result<Self> {
        let pair = settings.layer.gaussian_pair(tables)?;
        let strata = Self::strata(settings);
        let reach = Self::reach(settings, strata);
        let channel = |phi: &Activation| {
            let scalings = [checked_scaling(phi, pair.std[0], reach)?, checked_scaling(phi, pair.std[1], reach)?];
            let kernel = checked_kernel(phi, pair)?;
            // Until the real bins are chosen, these span all that a pilot can meet.
            let bins = Bins::from_floor(1e-20, 1e20, MAX_BINS);
            Ok(Channel {
                kernel,
                variance: summand_variance(phi, pair, kernel),
                centring: Centring::new(scalings, kernel),
                bins,
            })
        };
        let channels = settings.activations.par_iter().map(channel).collect::<Result<_>>()?;
        let mut plan = Self { pair, strata: 1, stratum_height: STRATUM_HEIGHT, bin_count: MAX_BINS, channels };

        let laws: Vec<_> = settings
            .activations
            .iter()
            .map(|phi| Law::of_summand(phi, pair).filter(|_| settings.layer.is_gaussian()))
            .collect();
        let above_floor = 1.0 - settings.floor / 100.0;
        let pilot = if laws.iter().any(Option::is_none) {
            plan.pilot_floors(settings, tables, device, above_floor)?
        } else {
            Vec::new()
        };
        (plan.strata, plan.bin_count) = (strata, if strata > 1 { STRATIFIED_BINS } else { MAX_BINS });
        plan.channels.par_iter_mut().zip(&laws).enumerate().for_each(|(at, (channel, law))| {
            let Channel { kernel, centring, .. } = *channel;
            let mut low = law.as_ref().map_or_else(|| pilot[at], |law| law.quantile(kernel, above_floor.ln()));
            if (low - kernel.abs()).abs() <= PILE_MARGIN * low {
                // Nothing inside the pile is reported, so none of it need be counted.
                low = kernel.abs() * (1.0 + 2.0 * PILE_MARGIN);
            }
            let high = match (law, settings.down_to) {
                (Some(law), Some(p)) => law.quantile(kernel, (p / 1.5).ln()),
                _ => pair.summand_extent(&settings.activations[at], kernel, reach),
            };
            if low < 1e-30 * centring.unit() {
                // An atom at Z = 0 put the floor there, and the bins would span all of f32.
                low = 1e-6 * channel.variance.sqrt();
            }
            let [low, high] = [low, high].map(|t| coarsened(t / centring.unit()));
            channel.bins = match settings.down_to {
                _ if channel.variance == 0.0 => Bins::NONE,
                Some(_) => Bins::ending_at(low.min(high), high, plan.bin_count),
                None => Bins::from_floor(low, high, plan.bin_count),
            };
        });
        Ok(plan)
    }

    /// For each activation, a threshold that comfortably more than `share` of the samples reach.
    /// The pilot has its own seed and runs on the CPU, so every shard finds the same.
    fn pilot_floors(
        &self,
        settings: &Settings,
        tables: &[Arc<Table>],
        device: Device<'_>,
        share: f64,
    ) -> Result<Vec<f64>> {
        let job = TailJob { key: key(0), ..self.job(settings, tables)? };
        let samples = ((1 << 27) / settings.layer.dim as u64).clamp(256, 1 << 15);
        let batch = Batch::covering(RESERVED_INDICES..RESERVED_INDICES + samples, settings.block_len());
        let needed = samples as f64 * share + 4.0 * (samples as f64 * share * (1.0 - share)).sqrt();
        let cells = job.sample(Device { gpu: None, ..device }, &batch)?.swap_remove(0);
        let floors = cells.iter().zip(&self.channels).map(|(cell, channel)| {
            let bin = at_or_above(&cell.counts).iter().rposition(|&count| count as f64 >= needed);
            bin.map_or(0.0, |bin| channel.bins.edge(bin) * channel.centring.unit())
        });
        Ok(floors.collect())
    }

    pub fn counts_like(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Channel, &Channel)| {
            let (x, y) = (a.centring, b.centring);
            a.bins == b.bins
                && (x.unit() / y.unit() - 1.0).abs() < 1e-9
                && (x.centre - y.centre).abs() < 1e-7 * x.centre.abs().max(1.0)
        };
        (self.strata, self.bin_count) == (other.strata, other.bin_count)
            && self.channels.iter().zip(&other.channels).all(alike)
    }

    /// ln of the probability of a stratum. The last is open above.
    pub fn ln_weight(&self, stratum: usize) -> f64 {
        let closed = if stratum + 1 < self.strata { (-(-self.stratum_height).exp()).ln_1p() } else { 0.0 };
        closed - stratum as f64 * self.stratum_height
    }

    pub fn job(&self, settings: &Settings, tables: &[Arc<Table>]) -> Result<TailJob> {
        let layer = &settings.layer;
        let source = match layer.sampler {
            Sampler::Projected => PairSource::Projected(Mixing::new(self.pair)),
            Sampler::Weights => {
                let (recipe, points) = (layer.recipe(), layer.points(tables, layer.pair)?);
                let padded = |row: &[f64]| {
                    let scaled = row.iter().map(|value| (value / f64::from(recipe.scale)) as f32);
                    scaled.chain([0.0; 3]).take(row.len().next_multiple_of(4)).collect()
                };
                PairSource::Weights { inputs: [0, 1].map(|row| padded(&(points.direction)(row))), recipe }
            }
        };
        let height = |stratum: usize| if stratum + 1 < self.strata { self.stratum_height } else { f64::INFINITY };
        let summand =
            |(phi, channel): (&Activation, &Channel)| Summand { expr: phi.expr().clone(), centring: channel.centring };
        Ok(TailJob {
            key: key(settings.seed),
            source,
            summands: settings.activations.iter().zip(&self.channels).map(summand).collect(),
            bins: self.channels.iter().map(|channel| channel.bins).collect(),
            bin_count: self.bin_count,
            bands: (0..self.strata)
                .map(|stratum| Band::new(stratum as f64 * self.stratum_height, height(stratum)))
                .collect(),
            squares: !self.has_exact_error(settings),
            cache: Default::default(),
            steps: Default::default(),
        })
    }

    /// A prime, so that shards, which also take blocks in turn, each visit every stratum.
    pub fn strata(settings: &Settings) -> usize {
        let is_prime = |n: &usize| (2..*n).all(|divisor| !n.is_multiple_of(divisor));
        settings.down_to.and_then(|p| (((6.0 - p.ln()) / STRATUM_HEIGHT) as usize + 2..).find(is_prime)).unwrap_or(1)
    }

    /// How many standard deviations a run in this many strata can reach.
    pub fn reach(settings: &Settings, strata: usize) -> f64 {
        settings.layer.reach().max((2.0 * (STRATUM_HEIGHT * (strata - 1) as f64 + 45.0)).sqrt())
    }

    /// Whether the mean's standard error comes from the exact variance, and not from the samples.
    pub fn has_exact_error(&self, settings: &Settings) -> bool {
        self.strata == 1 && settings.layer.is_gaussian()
    }
}

/// Rounded down to 16 bits, so that machines whose last digits differ still agree on the bins.
fn coarsened(value: f64) -> f32 {
    f32::from_bits((value as f32).to_bits() & !0x7f)
}
