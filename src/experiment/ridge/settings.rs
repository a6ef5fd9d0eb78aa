//! A ridge run's settings once they are checked, and its plan, as a run file holds them.

use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::compute::draw::Draw;
use crate::model::activation::Activation;
use crate::rng::counter::{Purpose, key};

pub const USUAL_TEST_ROWS: usize = 2500;
/// The reserved draws that models are tuned on.
pub const TUNING_DRAWS: u64 = 4;
/// For each entry of the feature matrix: each draw's pre-activations, noise and basis.
const FLOATS_KEPT_BY_TUNING: f64 = 8.0 * TUNING_DRAWS as f64;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spike {
    pub theta: f64,
    pub alpha: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Data {
    /// An empty `theta` stands for √n, unless there are `spikes`.
    Synthetic {
        dim: Vec<usize>,
        theta: Vec<f64>,
        alpha: Vec<f64>,
        spikes: Vec<Spike>,
        teachers: Vec<Activation>,
    },
    Real {
        dim: usize,
        selection: Selection,
        flip: Vec<f64>,
        input_noise: Vec<f64>,
    },
}

impl Data {
    pub fn largest_dim(&self) -> usize {
        match self {
            Self::Synthetic { dim, .. } => dim[dim.len() - 1],
            Self::Real { dim, .. } => *dim,
        }
    }

    pub fn teachers(&self) -> &[Activation] {
        match self {
            Self::Synthetic { teachers, .. } => teachers,
            Self::Real { .. } => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Selection {
    pub classes: Option<[f64; 2]>,
    pub rows: Option<usize>,
    pub raw: bool,
    pub normalize: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub activations: Vec<Activation>,
    pub models: Vec<Model>,
    pub train: Vec<usize>,
    pub features: Vec<usize>,
    pub lambda: Vec<f64>,
    pub data: Data,
    pub test_samples: Option<usize>,
    pub theory: bool,
    pub moment_gaps: bool,
    pub seed: u64,
}

impl Settings {
    pub fn most_features(&self) -> usize {
        self.features[self.features.len() - 1]
    }

    /// F before it is scaled.
    pub fn weights(&self, dim: usize) -> Draw<'static> {
        Draw::normal(key(self.seed), Purpose::Weights, dim, self.most_features())
    }

    /// Whether a trial needs the covariance of its pre-activations.
    pub fn needs_population(&self) -> bool {
        self.test_samples.is_none() || self.theory || self.moment_gaps
    }

    pub fn is_tuned(&self) -> bool {
        self.models.iter().any(|model| model.is_tuned())
    }

    /// Whether a single product or factorisation can take a good part of a second.
    pub fn has_long_steps(&self) -> bool {
        let (k, rows) = (self.most_features(), self.train[self.train.len() - 1].max(self.test_samples.unwrap_or(0)));
        let depth = rows.min(k).max(self.data.largest_dim()).max(if self.theory { k } else { 0 });
        rows.max(k) as f64 * k as f64 * depth as f64 > 1e9
    }

    pub fn bytes_per_trial(&self) -> f64 {
        let (m, k, n) =
            (self.train[self.train.len() - 1] as f64, self.most_features() as f64, self.data.largest_dim() as f64);
        let rows = m + self.test_samples.unwrap_or(USUAL_TEST_ROWS) as f64;
        let population =
            if matches!(self.data, Data::Synthetic { .. }) { 12.0 + 24.0 * f64::from(self.moment_gaps) } else { 0.0 };
        let tuning = if self.is_tuned() { FLOATS_KEPT_BY_TUNING } else { 0.0 };
        4.0 * (n * (2.0 * rows + k) + (6.0 + tuning) * rows * k) + 32.0 * m.min(k).powi(2) + population * k * k
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// For each scene and row, what tuning chose: λ, or an oracle's coefficients.
    pub tuned: Vec<Vec<Vec<f64>>>,
    /// For each scene of real data, its spike's size and alignment.
    pub spikes: Vec<[Option<f64>; 2]>,
    /// What the real data call for, kept since a report does not read them again.
    pub warnings: Vec<String>,
}
