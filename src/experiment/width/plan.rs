//! The exact values that a width run is measured against, and its scales.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::deep::{self, Deep};
use super::search::Search;
use super::settings::{Settings, Stat};
use crate::compute::summand::Centring;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::linalg::operator_norm;
use crate::math::{largest, nearest_power_of_two};
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::model::points::Points;
use crate::model::scaling::Scaling;
use crate::setting::{BIAS, DOWN_TO, KERNEL, PAIR, RELATIVE, RHO};
use crate::theory::kernel::{checked_kernel, energy, require_finite, summand_variance};
use crate::theory::product_law::Neuron;
use crate::watch::Watch;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Channel {
    /// The mean and variance of the summand at the plan's pair. A deep network has a limit there, and no such variance.
    pub kernel: f64,
    #[serde(deserialize_with = "crate::run::file::infinite_if_null")]
    pub variance: f64,
    /// N times the statistic's mean square, where that is known.
    pub mean_square: Option<f64>,
    /// A power of two. Tallies hold the statistic divided by it.
    pub unit: f64,
    /// Each point's.
    pub scalings: Vec<Scaling>,
    /// For the output, the whole of K.
    pub limit: Vec<f64>,
    /// The limit's own size, in the statistic's terms. Runs stored by the first release lack it.
    pub size: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deep: Option<Deep>,
    /// Why it cannot be drawn at any width. Its other fields then only hold its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overflow: Option<String>,
}

impl Channel {
    /// One in which 1 stands for 1, at each of some points.
    pub fn in_units(points: usize) -> Self {
        Self { unit: 1.0, scalings: vec![Scaling { gain: 1.0, scale: 1.0, unit: 1.0 }; points], ..Self::default() }
    }

    /// For one entry.
    pub fn centring(&self) -> Centring {
        Centring::new([self.scalings[0], self.scalings[1]], self.kernel)
    }

    /// The deviation that the user calls 1.
    pub fn scale(&self, settings: &Settings) -> f64 {
        self.size.filter(|_| settings.relative).unwrap_or(1.0)
    }

    /// √(KᵢᵢKⱼⱼ) at the plan's pair.
    pub fn entry_size(&self, settings: &Settings) -> f64 {
        self.size.filter(|_| settings.stat == Stat::Entry).unwrap_or(self.kernel)
    }

    /// The places among some rising widths at which it is measured.
    pub fn places_in(&self, widths: &[usize]) -> Range<usize> {
        if self.overflow.is_some() {
            return 0..0;
        }
        let span = self.deep.as_ref().and_then(|deep| deep.widths.clone()).unwrap_or(0..usize::MAX);
        widths.partition_point(|&width| width < span.start)..widths.partition_point(|&width| width < span.end)
    }

    fn of_one_layer(
        settings: &Settings,
        phi: &Activation,
        points: &Points,
        pair: Pair,
        watch: &Watch,
    ) -> Result<(Self, Vec<f64>)> {
        let layer = &settings.layer;
        let (scalings, kernel) = (layer.scalings(phi, points)?, checked_kernel(phi, pair)?);
        let variance = summand_variance(phi, pair, kernel);
        let whole =
            |phi: &Activation| settings.hidden.limits(phi, layer, points, None, watch).map(|mut all| all.remove(0));
        let limit = if settings.stat == Stat::Entry { Vec::new() } else { whole(phi)? };
        require_finite(phi, &limit)?;
        let mean_square = match settings.stat {
            _ if variance.is_infinite() => None,
            Stat::Entry => Some(variance),
            Stat::Frobenius => {
                let seconds = whole(&phi.squared())?;
                let sum: f64 = seconds.iter().zip(&limit).map(|(second, k)| second - k * k).sum();
                // The entries are good to 1e-8, and a far smaller variance is lost among them.
                Some(sum)
                    .filter(|sum| *sum > 1e-6 * seconds.iter().sum::<f64>() || variance == 0.0)
                    .map(|sum| sum.max(0.0))
            }
            _ => None,
        };
        let unit = nearest_power_of_two(match settings.stat {
            Stat::Entry => scalings[0].unit * scalings[1].unit,
            Stat::Output => settings.readout_scale * scalings[layer.pair[0]].unit,
            _ => largest(scalings.iter().map(|scaling| scaling.unit)).powi(2),
        });
        let size = Some(limit_size(settings, pair.std.map(|std| energy(phi, std)), &limit, watch)?);
        Ok((Self { kernel, variance, mean_square, unit, scalings, limit: Vec::new(), size, ..Self::default() }, limit))
    }
}

/// The statistic of the limit itself, from its two diagonal entries at the plan's pair or from the whole of it.
pub fn limit_size(settings: &Settings, diagonal: [f64; 2], whole: &[f64], watch: &Watch) -> Result<f64> {
    let (most, phase) = (largest(whole.iter().map(|entry| entry.abs())), watch.begin("measuring the limit", 0));
    let scaled = || whole.iter().map(|entry| entry / most.max(f64::MIN_POSITIVE));
    Ok(match settings.stat {
        Stat::Auto | Stat::Entry => diagonal[0].sqrt() * diagonal[1].sqrt(),
        Stat::Output => settings.readout_scale * diagonal[0].sqrt(),
        Stat::Max => most,
        Stat::Frobenius => most * scaled().map(|entry| entry * entry).sum::<f64>().sqrt(),
        Stat::Operator => {
            most * operator_norm(&scaled().collect::<Vec<_>>(), whole.len().isqrt(), || phase.advance(0))?
        }
    })
}

impl Plan {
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
            match settings.hidden.is_deep_or_tangent() {
                true => found.extend(deep::channels(settings, phi, &points, watch)?),
                false => found.push(Channel::of_one_layer(settings, phi, &points, pair, watch)?),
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
            let mut own = settings.hidden.first(reached).limits(phi, &settings.layer, points, None, watch)?;
            own.resize(settings.hidden.depths.len(), vec![0.0; own[0].len()]);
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
        settings.activations.iter().zip(self.channels.chunks(settings.hidden.depths.len()).map(count))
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
