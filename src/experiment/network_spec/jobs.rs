//! From a network to what a device draws. Here alone one layer is given its own sampler.

use super::NetworkSpec;
use crate::compute::layer::LayerJob;
use crate::compute::network::NetworkJob;
use crate::compute::network::job::cases;
use crate::compute::networks::Networks;
use crate::compute::whole_kernels::Drawing;
use crate::error::{Error, Result};
use crate::experiment::layer::FirstLayer;
use crate::model::scaling::Scaling;
use crate::model::{Activation, Points, Sampler};
use crate::network::sampler::{Allowance, Setting};
use crate::rng::counter::key;
use crate::run::Devices;
use crate::run::unstored::sample_unstored;
use crate::watch::Watch;

/// For each channel, each point's.
type Scalings = Vec<Vec<Scaling>>;

pub fn setting<'a>(layer: &FirstLayer, points: &'a Points, allowance: Allowance, watch: &'a Watch) -> Setting<'a> {
    let first_weights = (layer.sampler == Sampler::Weights).then(|| layer.recipe());
    Setting { points, first_weights, reach: layer.reach(), allowance, watch }
}

impl NetworkSpec {
    /// The layers with weights in the deepest network, as a measure of its cost.
    pub fn cost(&self, phi: &Activation, layer: &FirstLayer) -> usize {
        let design = self.network.as_ref().and_then(|_| self.design(phi, layer).ok());
        design.map_or(self.deepest(), |design| 2 * design.outline.draws)
    }

    /// What a device needs for the networks, which have no widths yet. With it, each channel's unit at each point. Each
    /// activation comes with the number of depths that it reaches. `width` matters only where there is no limit.
    pub fn job<'a>(
        &self,
        layer: &FirstLayer,
        activations: impl IntoIterator<Item = (&'a Activation, usize)>,
        setting: Setting<'_>,
        width: usize,
        seed: u64,
    ) -> Result<(NetworkJob, Vec<Vec<f64>>)> {
        let design = |(phi, reached)| self.first(reached).design_at(Some(width), phi, layer);
        let (job, mut units) =
            setting.job(&activations.into_iter().map(design).collect::<Result<Vec<_>>>()?, key(seed))?;
        units.iter_mut().for_each(|own| own.resize(self.depths.len(), vec![1.0; job.points]));
        Ok((job, units.concat()))
    }

    /// The same, by the fastest sampler. One layer has the scalings that `of_one_layer` gives, and a deeper network
    /// finds its own.
    pub fn networks(
        &self,
        (layer, reached): (&FirstLayer, &[(&Activation, usize)]),
        setting: Setting<'_>,
        (width, seed): (usize, u64),
        of_one_layer: impl FnOnce() -> Result<Scalings>,
    ) -> Result<(Networks, Scalings)> {
        if self.is_one_layer() {
            let (activations, scalings) =
                (Vec::from_iter(reached.iter().map(|&(phi, _)| phi.clone())), of_one_layer()?);
            let job = layer.layer_job(setting.points, &activations, &scalings, seed, setting.watch)?;
            return Ok((Networks::Shallow(job), scalings));
        }
        let (job, units) = self.job(layer, reached.iter().copied(), setting, width, seed)?;
        let in_units = |own: Vec<f64>| own.into_iter().map(|unit| Scaling { gain: 1.0, scale: 1.0, unit }).collect();
        Ok((Networks::Deep(job), units.into_iter().map(in_units).collect()))
    }

    /// The whole kernels of networks of one width. Channels that are not reached get no number.
    pub fn drawing<'a>(
        &self,
        (layer, reached): (&FirstLayer, &[(&Activation, usize)]),
        points: &Points,
        width: usize,
        seed: u64,
        watch: &Watch,
    ) -> Result<Drawing<'a>> {
        let (depths, setting) = (self.depths.len(), setting(layer, points, Allowance::at_width(width), watch));
        let of_one_layer = || reached.iter().map(|(phi, _)| layer.scalings(phi, points)).collect();
        let (networks, scalings) = self.networks((layer, reached), setting, (width, seed), of_one_layer)?;
        let is_reached = |channel: usize| channel % depths < reached[channel / depths].1;
        let networks = match networks {
            Networks::Shallow(job) => Networks::Shallow(LayerJob { widths: vec![width], ..job }),
            Networks::Deep(job) => {
                let mut cases = cases(&self.depths, reached.len(), &[width], |channel, _| is_reached(channel));
                let channels = cases.iter_mut().flat_map(|case| &mut case.depths);
                channels.enumerate().for_each(|(number, (_, channel))| *channel = number);
                Networks::Deep(NetworkJob { cases, ..job })
            }
        };
        let wanted = scalings.iter().enumerate().filter(|&(channel, _)| is_reached(channel));
        Drawing::new(networks, width, wanted.map(|(_, own)| own.iter().map(|scaling| scaling.unit).collect()).collect())
    }
}

/// For each channel, the kernels of the first `trials` networks, one after another in row order. Some are NaN if
/// f32 could not hold one of them.
pub fn draw_kernels<'a>(
    drawing: Drawing<'a>,
    limits: Vec<&'a [f64]>,
    trials: u64,
    devices: &mut Devices<'_>,
) -> Result<Vec<Vec<f64>>> {
    let job = drawing.with_room(limits, trials);
    let drawn = sample_unstored(&job, 0..trials, job.block_len, "drawing the networks", devices)?;
    if drawn.is_whole { Ok(job.into_kernels()) } else { Err(Error::Interrupted) }
}
