//! A width run's settings once they are checked, as a run file holds them.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::experiment::hidden::Hidden;
use crate::experiment::layer::{FirstLayer, Sampler};
use crate::experiment::require_depth;
use crate::model::activation::Activation;
use crate::run::file::is_default;
use crate::setting::{DOWN_TO, STAT, TOLERANCE};
use crate::theory::product_law::Neuron;

/// What is measured of a network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stat {
    /// [`Stat::Operator`] for a tolerance on more than two points with no pair chosen, and else [`Stat::Entry`].
    /// A result says which it was.
    #[default]
    Auto,
    /// |Q − K| for one pair of points.
    Entry,
    /// The largest entry of |Q − K|.
    Max,
    /// The Frobenius norm of Q − K.
    Frobenius,
    /// The operator norm of Q − K.
    Operator,
    /// The network's output f, against its Gaussian-process limit.
    Output,
}

impl Stat {
    pub(crate) fn is_of_matrix(self) -> bool {
        matches!(self, Self::Max | Self::Frobenius | Self::Operator)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Goal {
    pub tolerance: f64,
    pub failure: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub activations: Vec<Activation>,
    pub layer: FirstLayer,
    pub seed: u64,
    pub stat: Stat,
    pub widths: Vec<usize>,
    pub at: Vec<f64>,
    pub goal: Option<Goal>,
    pub readout_scale: f64,
    pub output_noise: f64,
    #[serde(flatten)]
    pub hidden: Hidden,
    #[serde(default, skip_serializing_if = "is_default")]
    pub relative: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub down_to: Option<f64>,
}

impl View {
    pub fn check(&self, settings: &Settings) -> Result<()> {
        let Some(down_to) = self.down_to else { return Ok(()) };
        require!(
            settings.stat == Stat::Entry && settings.goal.is_none(),
            "{DOWN_TO} follows one entry: it needs {STAT} entry, and no {TOLERANCE}"
        );
        require!(
            settings.layer.is_gaussian(),
            "{DOWN_TO} convolves the Gaussian one-neuron law, so it covers only Gaussian weights in f32"
        );
        require_depth(down_to)
    }
}

impl Settings {
    /// The rows that the statistic is about.
    pub fn rows(&self) -> Vec<usize> {
        if self.stat == Stat::Entry { self.layer.pair.to_vec() } else { (0..self.layer.rows).collect() }
    }

    pub fn channels(&self) -> Vec<(&Activation, usize)> {
        self.hidden.channels(&self.activations)
    }

    /// What a channel is called in a note or a warning.
    pub fn name(&self, channel: usize) -> String {
        let (phi, depth) = self.channels()[channel];
        if self.hidden.depths.len() > 1 { format!("{phi}, L = {depth}") } else { phi.to_string() }
    }

    /// One neuron's law, if the kernel at a point is a product over layers of their means.
    pub fn product_neuron(&self, phi: &Activation) -> Option<Neuron> {
        Neuron::new(phi).filter(|_| self.layer.bias == 0.0 && !self.hidden.is_tangent())
    }

    /// Whether the single-pass entry kernel serves, and no matrices are formed.
    pub fn is_fused(&self) -> bool {
        self.stat == Stat::Entry && self.layer.sampler == Sampler::Projected && !self.hidden.is_deep_or_tangent()
    }
}
