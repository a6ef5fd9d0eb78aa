//! The exact values and scales of one activation at one depth.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::compute::summand::Centring;
use crate::error::Result;
use crate::math::{largest, nearest_power_of_two};
use crate::message::Message;
use crate::model::scaling::Scaling;
use crate::model::{Activation, Pair, Points, Stat};
use crate::theory::kernel::{checked_kernel, energy, require_finite, summand_variance};
use crate::watch::Watch;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Channel {
    /// The mean and variance of the summand at the plan's pair. A deep network has a limit there, and no such variance.
    pub kernel: f64,
    #[serde(deserialize_with = "crate::stored::infinite_if_null")]
    pub variance: f64,
    /// N times the statistic's mean square, where that is known.
    pub mean_square: Option<f64>,
    /// A power of two. Tallies hold the statistic divided by it.
    pub unit: f64,
    /// Each point's, for one layer. A deep network's sampler has its own.
    pub scalings: Vec<Scaling>,
    /// For the output, the whole of K.
    pub limit: Vec<f64>,
    /// The limit's own size, in the statistic's terms. Runs stored by the first release lack it.
    pub size: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deep: Option<Deep>,
    /// Why it cannot be drawn at any width. Its other fields then only hold its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overflow: Option<Message>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deep {
    /// The bias in one entry is about this at most.
    pub rounding: f64,
    /// The part of that which comes from two points that f32 cannot tell apart.
    pub unresolved: f64,
    /// Whether the last layer is so often saturated that the kernel lies on a lattice.
    pub is_lumpy: bool,
    /// In a search, the widths that are tried. Each needs its own networks, so channels do not share them all.
    pub widths: Option<Range<usize>>,
    /// How heavy its kernel is, if it is no plain chain: see `network::spread`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_variances: Option<Vec<f64>>,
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
        let span = self.span();
        widths.partition_point(|&width| width < span.start)..widths.partition_point(|&width| width < span.end)
    }

    /// The widths at which it is measured.
    pub fn span(&self) -> Range<usize> {
        let confined = self.deep.as_ref().and_then(|deep| deep.widths.clone());
        if self.overflow.is_some() { 0..0 } else { confined.unwrap_or(0..usize::MAX) }
    }

    pub fn of_one_layer(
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
            |phi: &Activation| settings.spec.limits(phi, layer, points, None, watch).map(|mut all| all.remove(0));
        let limit = if settings.stat == Stat::Entry { Vec::new() } else { whole(phi)? };
        require_finite(phi, &limit)?;
        let mean_square = match settings.stat.scope() {
            _ if variance.is_infinite() => None,
            Scope::Entry => Some(variance),
            Scope::Matrix(norm) if norm.traits().sums_squares => {
                let seconds = whole(&phi.squared())?;
                let sum: f64 = seconds.iter().zip(&limit).map(|(second, k)| second - k * k).sum();
                // The entries are good to 1e-8, and a far smaller variance is lost among them.
                Some(sum)
                    .filter(|sum| *sum > 1e-6 * seconds.iter().sum::<f64>() || variance == 0.0)
                    .map(|sum| sum.max(0.0))
            }
            Scope::Matrix(_) | Scope::Output => None,
        };
        let unit = nearest_power_of_two(match settings.stat.scope() {
            Scope::Entry => scalings[0].unit * scalings[1].unit,
            Scope::Output => settings.readout_scale() * scalings[layer.pair[0]].unit,
            Scope::Matrix(_) => largest(scalings.iter().map(|scaling| scaling.unit)).powi(2),
        });
        let size = Some(limit_size(settings, pair.std.map(|std| energy(phi, std)), &limit, watch)?);
        Ok((Self { kernel, variance, mean_square, unit, scalings, limit: Vec::new(), size, ..Self::default() }, limit))
    }
}

/// The statistic of the limit itself, from its two diagonal entries at the plan's pair or from the whole of it.
pub fn limit_size(settings: &Settings, diagonal: [f64; 2], whole: &[f64], watch: &Watch) -> Result<f64> {
    let (most, phase) = (largest(whole.iter().map(|entry| entry.abs())), watch.begin("measuring the limit", 0));
    let scaled = || whole.iter().map(|entry| entry / most.max(f64::MIN_POSITIVE));
    Ok(match settings.stat.scope() {
        Scope::Entry => diagonal[0].sqrt() * diagonal[1].sqrt(),
        Scope::Output => settings.readout_scale() * diagonal[0].sqrt(),
        Scope::Matrix(norm) => most * norm.on_cpu(&Vec::from_iter(scaled()), &|| phase.advance(0))?,
    })
}
