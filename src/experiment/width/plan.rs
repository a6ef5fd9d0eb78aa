//! The exact values that a width run is measured against, and its scales.

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::settings::{Settings, Stat};
use crate::compute::summand::Centring;
use crate::data::table::Table;
use crate::error::{Result, require};
use crate::math::{largest, nearest_power_of_two};
use crate::model::activation::Activation;
use crate::model::pair::Pair;
use crate::model::scaling::Scaling;
use crate::setting::DOWN_TO;
use crate::theory::kernel::{checked_kernel, require_finite, summand_variance};
use crate::theory::kernel_matrix::kernel_matrix;
use crate::watch::Watch;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub widths: Vec<usize>,
    /// The entry that is measured; for the output, its first point twice; else the longest point twice.
    pub pair: Pair,
    pub channels: Vec<Channel>,
    pub search: Option<Search>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Channel {
    /// The mean and variance of the summand at the plan's pair.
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
}

/// What the pilots of a search for a width found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// For each activation, the width at which a Gaussian deviation would meet the goal.
    pub guesses: Vec<f64>,
    pub trials: f64,
    /// For each activation, why it has no answer, if it has none.
    pub out_of_reach: Vec<Option<String>>,
}

impl Channel {
    /// For one entry.
    pub fn centring(&self) -> Centring {
        Centring::new([self.scalings[0], self.scalings[1]], self.kernel)
    }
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
        let pair = entry.unwrap_or(Pair::diagonal(std));
        let needs_matrices = matches!(settings.stat, Stat::Frobenius | Stat::Output);
        let covariance = if needs_matrices { points.covariance(watch)? } else { Mat::new() };
        let whole = |phi: &Activation| kernel_matrix(phi, covariance.as_ref(), watch).map(|(matrix, _)| matrix);
        let channel = |phi: &Activation| {
            let (scalings, kernel) = (points.scalings(phi, layer.reach())?, checked_kernel(phi, pair)?);
            let variance = summand_variance(phi, pair, kernel);
            let mean_square = match settings.stat {
                _ if variance.is_infinite() => None,
                Stat::Entry => Some(variance),
                Stat::Frobenius => {
                    let (seconds, firsts) = (whole(&phi.squared())?, whole(phi)?);
                    let sum: f64 = seconds.iter().zip(firsts).map(|(second, k)| second - k * k).sum();
                    // The entries are good to 1e-8, and a far smaller variance is lost among them.
                    Some(sum)
                        .filter(|sum| *sum > 1e-6 * seconds.iter().sum::<f64>() || variance == 0.0)
                        .map(|sum| sum.max(0.0))
                }
                _ => None,
            };
            let size = match settings.stat {
                Stat::Entry => scalings[0].unit * scalings[1].unit,
                Stat::Output => settings.readout_scale * scalings[layer.pair[0]].unit,
                _ => largest(scalings.iter().map(|scaling| scaling.unit)).powi(2),
            };
            let limit = if settings.stat == Stat::Output { whole(phi)? } else { Vec::new() };
            require_finite(phi, &limit)?;
            Ok(Channel { kernel, variance, mean_square, unit: nearest_power_of_two(size), scalings, limit })
        };
        let channels = settings.activations.iter().map(channel).collect::<Result<_>>()?;
        Ok(Self { widths: settings.widths.clone(), pair, channels, search: None })
    }

    /// A convolution needs them.
    pub fn require_variances(&self, settings: &Settings) -> Result<()> {
        for (phi, channel) in settings.activations.iter().zip(&self.channels) {
            require!(
                channel.variance.is_finite(),
                "{DOWN_TO} needs the summand's variance, and that of '{phi}' is infinite or beyond f64"
            );
        }
        Ok(())
    }
}
