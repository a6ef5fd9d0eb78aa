//! The exact values that a width run is measured against, and its scales.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::deep::{self};
use super::search::Search;
use super::settings::Settings;
use crate::data::Table;
use crate::error::{Result, require};
use crate::math::largest;
use crate::model::{Activation, Pair, Points, Stat};
use crate::setting::{BIAS, DOWN_TO, KERNEL, PAIR, RELATIVE, RHO};
use crate::theory::product_law::Neuron;
use crate::watch::Watch;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WidthPlan {
    pub widths: Vec<usize>,
    /// The entry that is measured; for the output, its first point twice; else the longest point twice.
    pub pair: Pair,
    /// One for each activation at each depth.
    pub channels: Vec<Channel>,
    pub search: Option<Search>,
    /// Each channel's K, for the statistics of the whole matrix. A stored run finds them again.
    #[serde(skip)]
    limits: Option<Arc<[Vec<f64>]>>,
}

impl WidthPlan {
    pub fn new(settings: &Settings, tables: &[Arc<Table>], watch: &Watch) -> Result<Self> {
        let layer = &settings.layer;
        let entry = (settings.stat == Stat::Entry).then(|| layer.gaussian_pair(tables)).transpose()?;
        let points = layer.points(tables, settings.rows())?;
        let std = if settings.stat == Stat::Output {
            points.stds[layer.pair[0]]
        } else {
            largest(points.stds.iter().copied())
        };
        let (pair, mut found) = (entry.unwrap_or(Pair::diagonal(std)), Vec::new());
        for phi in &settings.activations {
            match settings.spec.is_one_layer() {
                false => found.extend(deep::channels(settings, phi, &points, watch)?),
                true => found.push(Channel::of_one_layer(settings, phi, &points, pair, watch)?),
            }
        }
        let (mut channels, mut limits): (Vec<Channel>, Vec<Vec<f64>>) = found.into_iter().unzip();
        for (at, channel) in channels.iter_mut().enumerate() {
            let name = settings.name(at);
            require!(
                channel.scale(settings).is_normal(),
                "the limit for '{name}' is 0, so {RELATIVE} has nothing to divide by"
            );
            if settings.stat == Stat::Output {
                channel.limit = std::mem::take(&mut limits[at]);
            }
        }
        limits.retain(|_| settings.stat.is_of_matrix());
        Ok(Self { widths: settings.widths.clone(), pair, channels, search: None, limits: Some(limits.into()) })
    }

    /// Each channel's K, or none unless the statistic is of the whole matrix.
    pub fn limits(&self, settings: &Settings, points: &Points, watch: &Watch) -> Result<Arc<[Vec<f64>]>> {
        if let Some(limits) = &self.limits {
            return Ok(limits.clone());
        }
        let mut limits = Vec::new();
        for (phi, reached) in self.reached(settings).filter(|_| settings.stat.is_of_matrix()) {
            let mut own = settings.spec.first(reached).limits(phi, &settings.layer, points, None, watch)?;
            own.resize(settings.spec.depths.len(), vec![0.0; own[0].len()]);
            limits.extend(own);
        }
        Ok(limits.into())
    }

    /// Saves later jobs the finding of them.
    pub fn keep_limits(&mut self, limits: Arc<[Vec<f64>]>) {
        self.limits = Some(limits);
    }

    /// Each activation, with the number of depths at which it can be drawn.
    pub fn reached<'a>(&'a self, settings: &'a Settings) -> impl Iterator<Item = (&'a Activation, usize)> {
        let count = |channels: &[Channel]| channels.iter().filter(|channel| channel.overflow.is_none()).count();
        settings.activations.iter().zip(self.channels.chunks(settings.spec.depths.len()).map(count))
    }

    /// One neuron's law, if the measured entry of a deep network has an exact law.
    pub fn product_neuron(&self, settings: &Settings, phi: &Activation) -> Option<Neuron> {
        settings
            .product_neuron(phi)
            .filter(|_| settings.stat == Stat::Entry && self.pair.rho == 1.0 && !self.pair.std.contains(&0.0))
    }

    /// Refuses a run whose curves cannot be followed beyond its samples.
    pub fn require_laws(&self, settings: &Settings) -> Result<()> {
        for ((phi, _), channel) in
            settings.channels().into_iter().zip(&self.channels).filter(|(_, channel)| channel.overflow.is_none())
        {
            require!(
                channel.deep.is_none() || self.product_neuron(settings, phi).is_some(),
                "{DOWN_TO} needs the exact law, which a deep network has only for a homogeneous activation of positive degree, such as relu or x^2, with no {BIAS}, {KERNEL} nngp and one input: {RHO} 1, or one row twice in {PAIR}"
            );
            require!(
                channel.deep.is_some() || channel.variance.is_finite(),
                "{DOWN_TO} needs the summand's variance, and that of '{phi}' is infinite or beyond f64"
            );
        }
        Ok(())
    }
}
