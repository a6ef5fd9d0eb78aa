//! A width run's settings once they are checked, as a run file holds them.

use serde::{Deserialize, Serialize};

use crate::compute::width::measure::Measure;
use crate::error::{Result, require};
use crate::experiment::hidden::Hidden;
use crate::experiment::layer::FirstLayer;
use crate::experiment::require_depth;
use crate::model::activation::Activation;
use crate::model::network::Sampler;
use crate::model::stat::Stat;
use crate::rng::counter::key;
use crate::setting::{DOWN_TO, STAT, TOLERANCE};
use crate::stored::is_default;
use crate::theory::product_law::Neuron;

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

    pub fn measure(&self) -> Measure {
        Measure {
            scope: self.stat.scope(),
            thresholds: self.at.clone(),
            tolerance: self.goal.map(|goal| goal.tolerance),
            point: self.layer.pair[0],
            readout_scale: self.readout_scale,
            output_noise: self.output_noise,
            key: key(self.seed),
        }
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
