//! Fixes each channel's limit and bins before anything is counted.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::backend::Device;
use crate::compute::network::NetworkJob;
use crate::compute::network::job::cases;
use crate::compute::network_tail::{BINS, Counting, NetworkTailJob};
use crate::data::Table;
use crate::error::Result;
use crate::experiment::deep_rounding::rounding_shares;
use crate::experiment::network_spec::jobs::setting;
use crate::experiment::network_spec::reach::unresolved_refusal;
use crate::experiment::point_masses::PILE_MARGIN;
use crate::math::{geomspace, largest};
use crate::memory::require_memory;
use crate::message::{Message, message};
use crate::model::{Activation, Pair, Points};
use crate::network::sampler::{Allowance, Choice};
use crate::rng::counter::{RESERVED_INDICES, key};
use crate::stats::histogram::Bins;
use crate::theory::kernel::require_finite;
use crate::watch::Watch;

/// The pilot keeps up to this many of each channel's summands.
const PILOT_NEURONS: usize = 1 << 15;
/// It draws up to this many neurons in all its layers, and from 2 to this many networks.
const PILOT_WORK: usize = 1 << 24;
const MAX_PILOT_NETWORKS: usize = 1024;
/// The bins of an unbounded summand span at least 23 octaves, at 32 bins each.
const LEAST_SPAN: f64 = (1 << 23) as f64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeepTailPlan {
    /// The first layer's pre-activations.
    pub pair: Pair,
    /// For each activation at each depth.
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Channel {
    /// K, and √(KᵢᵢKⱼⱼ).
    pub kernel: f64,
    pub size: f64,
    /// In the last state of one network.
    pub neurons: u64,
    /// In its [unit](Self::unit).
    pub bins: Bins,
    /// f32 can move a summand by this share, and by this amount where it takes close points for parallel.
    pub rounding: f64,
    pub unresolved: f64,
    /// Why it is not drawn, if it is not.
    pub overflow: Option<Message>,
}

impl Channel {
    pub fn unit(&self) -> f64 {
        if self.size > 0.0 { self.size } else { 1.0 }
    }

    /// Why it can have no result, however many networks are drawn.
    pub fn obstacle(&self, width: usize) -> Option<Message> {
        self.overflow
            .clone()
            .or_else(|| unresolved_refusal(self.unresolved, self.size, width).map(|cause| cause.message()))
    }
}

impl DeepTailPlan {
    pub fn new(settings: &Settings, tables: &[Arc<Table>], host: Device<'_>, watch: &Watch) -> Result<Self> {
        let (points, mut channels) = (settings.layer.points(tables, settings.layer.pair)?, Vec::new());
        for phi in &settings.activations {
            channels.extend(limits(settings, phi, &points, watch)?);
        }
        let mut plan = Self { pair: settings.layer.gaussian_pair(tables)?, channels };
        let sizes = pilot(settings, plan.job(settings, tables, watch)?, host)?;
        for (((phi, _), channel), sizes) in
            settings.spec.channels(&settings.activations).into_iter().zip(&mut plan.channels).zip(sizes)
        {
            let bound = settings.spec.design(phi, &settings.layer)?.last_activation().and_then(largest_size);
            channel.bins = bins(channel, &sizes, settings.floor, bound);
        }
        Ok(plan)
    }

    /// The neurons that each network stands for, among those that the user counts.
    pub fn neurons(&self) -> u64 {
        self.channels.iter().map(|channel| channel.neurons).max().unwrap_or(1)
    }

    pub fn counts_like(&self, other: &Self) -> bool {
        let alike = |(a, b): (&Channel, &Channel)| {
            a.bins == b.bins && (a.size - b.size).abs().max((a.kernel - b.kernel).abs()) <= 1e-7 * a.size
        };
        self.channels.iter().zip(&other.channels).all(alike)
    }

    pub fn job(&self, settings: &Settings, tables: &[Arc<Table>], watch: &Watch) -> Result<NetworkTailJob> {
        let Settings { layer, spec, activations, width, seed, .. } = settings;
        let points = layer.points(tables, layer.pair)?;
        let reached =
            self.channels.chunks(spec.depths.len()).map(|own| own.partition_point(|it| it.overflow.is_none()));
        let setting = setting(layer, &points, Allowance::at_width(*width), watch);
        let (job, units) = spec.job(layer, activations.iter().zip(reached), setting, *width, *seed)?;
        let cases = cases(&spec.depths, activations.len(), &[*width], |at, _| self.channels[at].overflow.is_none());
        let networks = NetworkJob { cases, ..job };
        require_memory(networks.bytes_per_thread(), message!("use a narrower or shallower network"))?;
        let counting = |(channel, units): (&Channel, Vec<f64>)| Counting {
            factor: (units[0] * units[1] / channel.unit()) as f32,
            centre: (channel.kernel / channel.unit()) as f32,
            bins: channel.bins,
        };
        let channels = self.channels.iter().zip(units).map(counting).collect();
        Ok(NetworkTailJob { networks, neurons: self.neurons(), channels, cache: Default::default() })
    }
}

/// One activation's channels, with no bins yet.
fn limits(settings: &Settings, phi: &Activation, points: &Points, watch: &Watch) -> Result<Vec<Channel>> {
    let Settings { layer, width, .. } = settings;
    let reach = settings.spec.reach(phi, layer, points, Some(*width), watch)?;
    let overflow = match reach.cause {
        Some(cause) if reach.depths == 0 => return Err(cause),
        cause => cause.map(|cause| cause.message()),
    };
    let spec = settings.spec.first(reach.depths);
    let design = spec.design(phi, layer)?;
    let Choice { method, unresolved } = setting(layer, points, Allowance::at_width(*width), watch).choose(&design)?;
    let roundings = rounding_shares(&spec, phi, layer, (method, largest(points.lengths.iter().copied())), watch)?;
    let last_widths = design.last_widths(*width, watch)?;
    let beyond =
        Channel { kernel: 0.0, size: 0.0, neurons: 1, bins: Bins::NONE, rounding: 0.0, unresolved: 0.0, overflow };
    let mut channels = vec![beyond; settings.spec.depths.len()];
    for (at, limit) in design.matrices(points, None, watch)?.into_iter().enumerate() {
        require_finite(phi, &limit)?;
        channels[at] = Channel {
            kernel: limit[1],
            size: limit[0].sqrt() * limit[3].sqrt(),
            neurons: last_widths[at] as u64,
            bins: Bins::NONE,
            rounding: roundings[at],
            unresolved: unresolved[at],
            overflow: None,
        };
    }
    Ok(channels)
}

/// For each channel, some summands' sizes in rising order. The pilot has its own seed and runs on the CPU, so every shard
/// finds the same.
fn pilot(settings: &Settings, job: NetworkTailJob, host: Device<'_>) -> Result<Vec<Vec<f32>>> {
    let (networks, neurons) = (NetworkJob { key: key(0), ..job.networks }, job.neurons as usize);
    let affordable = PILOT_WORK / (neurons * settings.spec.cost(&settings.activations[0], &settings.layer));
    let (together, wanted) = (networks.trials_together(), (PILOT_NEURONS / neurons).clamp(64, MAX_PILOT_NETWORKS));
    let runs = wanted.min(affordable).max(2).div_ceil(together);
    let of_run = |nth: usize| {
        let trials =
            Vec::from_iter((nth * together..(nth + 1) * together).map(|trial| RESERVED_INDICES + trial as u64));
        let mut sizes = vec![Vec::new(); job.channels.len()];
        networks.products_on_cpu(host, &trials, &mut |products| {
            let (Counting { factor, centre, .. }, sizes) =
                (job.channels[products.channel], &mut sizes[products.channel]);
            let kept = products.values.iter().take((PILOT_NEURONS / runs).saturating_sub(sizes.len()));
            sizes.extend(kept.map(|product| (product * factor - centre).abs()));
        })?;
        Ok(sizes)
    };
    let runs = (0..runs).into_par_iter().map(of_run).collect::<Result<Vec<Vec<Vec<f32>>>>>()?;
    let of_channel = |at: usize| {
        let mut sizes = Vec::from_iter(runs.iter().flat_map(|run| &run[at]).copied().filter(|size| size.is_finite()));
        sizes.sort_unstable_by(f32::total_cmp);
        sizes
    };
    Ok((0..job.channels.len()).map(of_channel).collect())
}

/// The most that a bounded activation reaches.
fn largest_size(phi: &Activation) -> Option<f64> {
    let sizes = geomspace(1e-6, 1e6, 2000).flat_map(|x| [x, -x]).map(|x| phi.eval(x).abs());
    phi.growth().is_bounded().then(|| largest(sizes))
}

/// From a little below the pilot's `floor`, which is a percentile, to beyond all that a run can reach.
fn bins(channel: &Channel, sizes: &[f32], floor: f64, bound: Option<f64>) -> Bins {
    let quantile = |level: f64| sizes.get((level * sizes.len() as f64) as usize).map_or(0.0, |&size| f64::from(size));
    let (pile, low) = (channel.kernel.abs() / channel.unit(), quantile(0.009 * floor).max(1e-12));
    // Nothing inside the pile is reported, so none of it need be counted.
    let low = match (low - pile).abs() <= PILE_MARGIN * low {
        true => (pile * (1.0 + 2.0 * PILE_MARGIN)) as f32,
        false => f32::from_bits((low as f32).to_bits() & !0x7_ffff),
    };
    // A Weibull tail reaches P = 1e-13 within three times the span, in ln t, that it has from the floor to 1%.
    let span = (quantile(0.99) / f64::from(low)).powi(4).clamp(LEAST_SPAN, 1e24);
    let high = bound.map_or(f64::from(low) * span, |bound| 1.01 * (bound * bound / channel.unit() + pile));
    // Machines whose last digits differ agree on these bits, and no edge is a round number, on which values could pile up.
    let low = f32::from_bits(low.to_bits() & !0x7f | 0x55);
    Bins::from_floor(low, (high as f32).min(1e37).max(low), BINS)
}
