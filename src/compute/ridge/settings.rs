//! What the fits of a ridge run need.

use serde::{Deserialize, Serialize};

use crate::compute::draw::Draw;
use crate::model::{Activation, Model};
use crate::rng::counter::{Purpose, key};

pub const USUAL_TEST_ROWS: usize = 2500;
/// The deterministic equivalent needs an eigendecomposition, so only this many trials get it.
const THEORY_TRIALS: u64 = 3;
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

    pub fn is_real(&self) -> bool {
        matches!(self, Self::Real { .. })
    }

    pub fn teachers(&self) -> &[Activation] {
        match self {
            Self::Synthetic { teachers, .. } => teachers,
            Self::Real { .. } => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub activations: Vec<Activation>,
    pub models: Vec<Model>,
    pub train: Vec<usize>,
    pub features: Vec<usize>,
    pub lambda: Vec<f64>,
    pub data: Data,
    /// 0 for real values.
    pub classes: usize,
    /// The columns of labels in one fit. Two classes share one.
    pub outputs: usize,
    /// Whether `rfm-tuned` chooses λ in each trial.
    pub tunes_each_trial: bool,
    pub test_samples: Option<usize>,
    pub theory: bool,
    pub moment_gaps: bool,
    pub seed: u64,
    pub intercept: bool,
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

    /// Whether any model is tuned before the trials, on reserved draws.
    pub fn is_tuned(&self) -> bool {
        self.models.iter().any(|&model| model.is_tuned() && !self.is_fitted_apart(model))
    }

    /// Whether a model is in no schedule, and the host fits it in f64 on either backend.
    pub fn is_fitted_apart(&self, model: Model) -> bool {
        matches!(model, Model::Kernel | Model::RfmBest) || (model == Model::RfmTuned && self.tunes_each_trial)
    }

    /// Whether the paper's own questions are asked: on synthetic data, or of its surrogates and oracles.
    pub fn is_about_spikes(&self) -> bool {
        !self.data.is_real() || self.models.iter().any(|model| !model.is_faithful())
    }

    /// Plain ridge on real data is the host's too.
    pub fn is_all_on_host(&self) -> bool {
        self.data.is_real() && self.models.iter().all(|&model| self.is_fitted_apart(model))
    }

    pub fn has_fits_apart(&self) -> bool {
        self.models.iter().any(|&model| self.is_fitted_apart(model))
    }

    pub fn has_theory(&self, trial: u64) -> bool {
        self.theory && trial < THEORY_TRIALS
    }

    pub fn has_moments(&self, trial: u64) -> bool {
        self.has_theory(trial) || self.moment_gaps
    }

    /// Whether a single product or factorisation can take a good part of a second.
    pub fn has_long_steps(&self) -> bool {
        let (k, rows) = (self.most_features(), self.train[self.train.len() - 1].max(self.test_samples.unwrap_or(0)));
        let depth = rows.min(k).max(self.data.largest_dim()).max(if self.theory { k } else { 0 });
        let side = self.train[self.train.len() - 1].min(self.data.largest_dim());
        rows.max(k) as f64 * k as f64 * depth as f64 > 1e9 || side > 700 || self.has_fits_apart()
    }

    pub fn bytes_per_trial(&self) -> f64 {
        let (m, k, n) =
            (self.train[self.train.len() - 1] as f64, self.most_features() as f64, self.data.largest_dim() as f64);
        let rows = m + self.test_samples.unwrap_or(USUAL_TEST_ROWS) as f64;
        let population =
            if matches!(self.data, Data::Synthetic { .. }) { 12.0 + 24.0 * f64::from(self.moment_gaps) } else { 0.0 };
        let tuning = if self.is_tuned() { FLOATS_KEPT_BY_TUNING } else { 0.0 };
        let baseline = 8.0 * (n * rows + 3.0 * m * m.min(n) + 4.0 * m.min(n).powi(2));
        let kernel = if self.has_fits_apart() { 8.0 * (m * (3.0 * m + rows) + n.max(k) * rows) } else { 0.0 };
        4.0 * (n * (2.0 * rows + k) + (6.0 + tuning) * rows * k)
            + 32.0 * m.min(k).powi(2)
            + population * k * k
            + baseline
            + kernel
    }
}
