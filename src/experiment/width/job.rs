//! From a run's settings and plan to what a device draws.

use std::sync::Arc;

use super::channel::Channel;
use super::plan::WidthPlan;
use super::rounding_error::RoundingError;
use super::settings::Settings;
use crate::compute::entry::EntryJob;
use crate::compute::layer::LayerJob;
use crate::compute::network::SHARED_FROM;
use crate::compute::network::job::NetworkJob;
use crate::compute::networks::Networks;
use crate::compute::summand::{Mixing, Summand};
use crate::compute::width::job::{Job, Kernel};
use crate::compute::width::measure::ChannelUnits;
use crate::data::Table;
use crate::error::Result;
use crate::experiment::network_spec::jobs::setting;
use crate::math::lanes::LANES;
use crate::model::{Activation, Stat};
use crate::rng::counter::key;
use crate::watch::Watch;

/// Trials in a block: a power of two, for some milliseconds of work.
pub fn block_len(settings: &Settings, widths: &[usize]) -> u64 {
    let (widest, points) = (*widths.last().unwrap_or(&1), settings.rows().len());
    if !settings.spec.is_one_layer() {
        let neurons = (widths.iter().sum::<usize>() + 16 * widths.len()).max(1) * settings.cost();
        let (fewest, cost) = match settings.is_of_fused_pair() {
            true => (if widest < SHARED_FROM { LANES } else { 1 }, 1),
            false => (1, points + points * points / 32),
        };
        return 1 << ((1 << 20) / neurons / cost).clamp(fewest, 1 << 12).ilog2();
    }
    let neurons = widest + 16 * widths.len();
    let (fewest, cost) =
        if settings.is_fused() { (16, 1) } else { (1, (points + settings.layer.dim.min(100 * points)) / 8 + 1) };
    1 << ((1 << 20) / neurons / cost).clamp(fewest, 1 << 12).ilog2()
}

pub fn new_job(settings: &Settings, plan: &WidthPlan, tables: &[Arc<Table>], watch: &Watch) -> Result<Job> {
    let (layer, activations) = (&settings.layer, &settings.activations);
    let (points, readout) = (layer.points(tables, settings.rows())?, settings.stat == Stat::Output);
    let mut scalings: Vec<_> = plan.channels.iter().map(|channel| channel.scalings.clone()).collect();
    let kernel = if settings.is_fused() {
        let summand = |(phi, channel): (&Activation, &Channel)| Summand {
            expr: phi.expr().clone(),
            centring: channel.centring(),
        };
        let summands = activations.iter().zip(&plan.channels).map(summand).collect();
        Kernel::Fused(EntryJob { key: key(settings.seed), mixing: Mixing::new(plan.pair), summands, cuts: Vec::new() })
    } else {
        let (setting, reached) =
            (setting(layer, &points, settings.allowance(), watch), Vec::from_iter(plan.reached(settings)));
        let networks;
        (networks, scalings) =
            settings.spec.networks((layer, &reached), setting, (1, settings.seed), || Ok(scalings))?;
        Kernel::Matrices(match networks {
            Networks::Shallow(job) => Networks::Shallow(LayerJob { readout, ..job }),
            Networks::Deep(job) => Networks::Deep(NetworkJob { readout, ..job }),
        })
    };
    let channel = |(at, channel): (usize, &Channel)| ChannelUnits {
        kernel: channel.kernel,
        unit: channel.unit,
        scale: channel.scale(settings),
        scalings: scalings[at].clone(),
        slack: RoundingError::new(settings, plan, at).slack(),
        widths: channel.span(),
    };
    let mut job = Job {
        measure: settings.measure(),
        depths: settings.spec.depths.clone(),
        channels: plan.channels.iter().enumerate().map(channel).collect(),
        widths: Vec::new(),
        kernel,
        limits: plan.limits(settings, &points, watch)?,
    };
    job.set_widths(&plan.widths);
    job.require_memory()?;
    Ok(job)
}
