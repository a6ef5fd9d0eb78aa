//! A width run's settings once they are checked, as a run file holds them.

use serde::{Deserialize, Serialize};

use super::options::Width;
use crate::compute::width::measure::Measure;
use crate::error::{Result, require};
use crate::experiment::layer::FirstLayer;
use crate::experiment::network_spec::NetworkSpec;
use crate::model::{Activation, Sampler, Stat};
use crate::network::sampler::Allowance;
use crate::rng::counter::key;
use crate::setting::{DOWN_TO, STAT_ENTRY, TOLERANCE};
use crate::theory::product_law::Neuron;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Goal {
    pub tolerance: f64,
    pub failure: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub layer: FirstLayer,
    pub goal: Option<Goal>,
    #[serde(flatten)]
    pub spec: NetworkSpec,
    /// With their defaults filled in.
    #[serde(flatten)]
    pub options: Width,
}

/// The stored options read as fields of the settings.
impl std::ops::Deref for Settings {
    type Target = Width;

    fn deref(&self) -> &Width {
        &self.options
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub down_to: Option<f64>,
}

impl View {
    pub fn check(&self, settings: &Settings) -> Result<()> {
        if self.down_to.is_none() {
            return Ok(());
        }
        require!(
            settings.stat == Stat::Entry && settings.goal.is_none(),
            "{DOWN_TO} follows one entry: it needs {STAT_ENTRY}, and no {TOLERANCE}"
        );
        require!(
            settings.layer.is_gaussian(),
            "{DOWN_TO} needs one neuron's exact law, which is known only for Gaussian weights in f32"
        );
        Ok(())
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
            readout_scale: self.readout_scale(),
            output_noise: self.output_noise(),
            key: key(self.seed),
        }
    }

    pub fn channels(&self) -> Vec<(&Activation, usize)> {
        self.spec.channels(&self.activations)
    }

    /// What a channel is called in a note or a warning.
    pub fn name(&self, channel: usize) -> String {
        let (phi, depth) = self.channels()[channel];
        self.spec.channel_name(phi, depth)
    }

    /// One neuron's law, if the kernel at a point is a product over layers of their means.
    pub fn product_neuron(&self, phi: &Activation) -> Option<Neuron> {
        Neuron::new(phi).filter(|_| self.layer.bias == 0.0 && !self.spec.is_tangent() && self.spec.network.is_none())
    }

    pub fn network_text(&self, channel: usize) -> String {
        let (phi, depth) = self.channels()[channel];
        self.spec.text(phi, depth)
    }

    /// How far the arithmetic may move an entry.
    pub fn allowance(&self) -> Allowance {
        const OF_TOLERANCE: f64 = 0.03;
        match self.goal.map(|goal| OF_TOLERANCE * goal.tolerance) {
            Some(share) if self.relative => Allowance { share, amount: 0.0 },
            Some(amount) => Allowance { share: 0.0, amount },
            None => Allowance::at_width(self.widths.last().copied().unwrap_or(1)),
        }
    }

    /// The layers with weights in the deepest network, as a measure of its cost.
    pub fn cost(&self) -> usize {
        self.spec.cost(&self.activations[0], &self.layer)
    }

    /// Whether its statistic is of two points, whose sums a fused loop centres as they go.
    pub fn is_of_fused_pair(&self) -> bool {
        self.rows().len() <= 2 && self.layer.sampler == Sampler::Projected && self.spec.network.is_none()
    }

    /// Whether the single-pass entry kernel serves, and no matrices are formed.
    pub fn is_fused(&self) -> bool {
        self.stat == Stat::Entry && self.layer.sampler == Sampler::Projected && self.spec.is_one_layer()
    }
}
