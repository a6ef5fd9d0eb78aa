//! What the fits of a ridge run need, and its plan.

use serde::{Deserialize, Serialize};

use crate::compute::draw::Draw;
use crate::data::table::Channels;
use crate::message::Message;
use crate::model::{Activation, Model};
use crate::rng::counter::{Purpose, key};
use crate::stored::is_default;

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

    pub fn selection(&self) -> Option<&Selection> {
        if let Self::Real { selection, .. } = self { Some(selection) } else { None }
    }

    pub fn classes(&self) -> usize {
        self.selection().map_or(0, |selection| selection.kept().len())
    }

    /// The columns of labels in one fit: one for each class if there are over two.
    pub fn outputs(&self) -> usize {
        Some(self.classes()).filter(|&classes| classes > 2).unwrap_or(1)
    }

    pub fn teachers(&self) -> &[Activation] {
        match self {
            Self::Synthetic { teachers, .. } => teachers,
            Self::Real { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// Two labels, which training takes in equal numbers.
    pub classes: Option<[f64; 2]>,
    /// Or any labels, which it takes in proportion.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub all_classes: Vec<f64>,
    /// What those labels stand for, if they are words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_names: Vec<String>,
    /// `None` if the inputs are raw, or the run is from the first release.
    pub channels: Option<Channels>,
    /// Whether `rfm-tuned` chooses λ in each trial, as plain ridge does, so that no rows are held out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tunes_each_trial: bool,
    pub rows: Option<usize>,
    pub raw: bool,
    pub normalize: bool,
}

impl Selection {
    /// The labels that are kept, or none if labels are real values.
    pub fn kept(&self) -> &[f64] {
        self.classes.as_ref().map_or(&self.all_classes, |pair| pair)
    }

    pub fn class_name(&self, class: usize) -> String {
        self.class_names.get(class).cloned().unwrap_or_else(|| self.kept()[class].to_string())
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
        matches!(model, Model::Kernel | Model::RfmBest)
            || (model == Model::RfmTuned && self.data.selection().is_some_and(|kept| kept.tunes_each_trial))
    }

    /// Whether the paper's own questions are asked: on synthetic data, or of its surrogates and oracles.
    pub fn is_about_spikes(&self) -> bool {
        self.data.selection().is_none() || self.models.iter().any(|model| !model.is_faithful())
    }

    /// Plain ridge on real data is the host's too.
    pub fn is_all_on_host(&self) -> bool {
        self.data.selection().is_some() && self.models.iter().all(|&model| self.is_fitted_apart(model))
    }

    pub fn has_fits_apart(&self) -> bool {
        self.models.iter().any(|&model| self.is_fitted_apart(model))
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// For each dataset and row, what tuning chose: λ, or an oracle's coefficients.
    pub tuned: Vec<Vec<Vec<f64>>>,
    /// For each dataset of real data, its spike's size and alignment.
    pub spikes: Vec<[Option<f64>; 2]>,
    /// What the real data call for, kept since a report does not read them again.
    pub warnings: Vec<Message>,
    #[serde(default)]
    pub notes: Vec<Message>,
    /// The rows of real data that trials can test on, and whether those are set apart from all training.
    pub test_pool: Option<(usize, bool)>,
    /// How many rows of real data have a row's features, itself included, on average over the rows. `None` in a run of
    /// format 1 or 2, whose splits ignored that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<f64>,
    /// Plain ridge's λ on synthetic data: for each dataset, by training size and then labelling. Real data choose theirs
    /// in each trial. `None` in a run from the first release, which has no plain ridge.
    pub linear_penalties: Option<Vec<Vec<f64>>>,
}

impl Plan {
    /// Whether two plans measured the same spikes, as they do if their inputs were standardised alike.
    pub fn spikes_agree(&self, other: &Self) -> bool {
        let both = self.spikes.iter().zip(&other.spikes).filter_map(|(a, b)| a[0].zip(b[0]));
        both.into_iter().all(|(a, b)| (a - b).abs() <= 1e-4 * (1.0 + a.abs()) || a.min(b) > 1e9)
    }
}
