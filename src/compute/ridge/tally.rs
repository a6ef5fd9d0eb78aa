//! What a trial found, and its sums over trials.

use serde::{Deserialize, Serialize};

use crate::stats::moments::Moments;
use crate::stats::tally_fields;
use crate::stored::is_default;

/// One model at one setting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelTally {
    pub train: Moments,
    pub train_mse: Moments,
    pub test: Moments,
    pub eta: Moments,
    pub correlation: Moments,
    pub theory: Moments,
    /// The distances of its covariance, and of its covariance with the label, from the plain model's.
    pub moment_gaps: Vec<Moments>,
    /// Its test error less each model's.
    pub gaps: Vec<Moments>,
    /// The same for its training error.
    #[serde(default)]
    pub train_gaps: Vec<Moments>,
    pub in_f64: u64,
    /// The trials whose features were too nearly parallel for the exact moments.
    pub inexact: u64,
    #[serde(default)]
    pub accuracy: Moments,
    /// The logarithm of a λ that each trial chose.
    #[serde(default)]
    pub ln_penalty: Moments,
    /// The scale of the bias that each trial chose.
    #[serde(default)]
    pub bias: Moments,
    #[serde(default)]
    pub linear: Rival,
    #[serde(default)]
    pub constant: Rival,
    /// The trials that are missing from the rest because their fit overflowed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overflowed: u64,
}

tally_fields!(ModelTally: train, train_mse, test, eta, correlation, theory, moment_gaps, gaps, train_gaps, in_f64, inexact, accuracy, ln_penalty, bias, linear, constant, overflowed);

/// A baseline, on the same rows as a cell's model.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rival {
    pub test: Moments,
    /// The model's test error less this one's.
    pub gap: Moments,
    pub accuracy: Moments,
}

tally_fields!(Rival: test, gap, accuracy);

/// By dataset, then by row.
pub type RidgeTally = Vec<Vec<ModelTally>>;

#[derive(Clone, Copy)]
pub struct Baseline {
    pub linear: Score,
    /// Of the training rows' mean label.
    pub constant: Score,
}

/// One trial's, by training size and then labelling. `None` until it has been fitted.
pub type Baselines = Vec<Option<Baseline>>;

/// How a fit does on the test rows.
#[derive(Clone, Copy)]
pub struct Score {
    /// The mean over the outputs.
    pub error: f64,
    /// With classes.
    pub accuracy: Option<f64>,
}

impl From<f64> for Score {
    fn from(error: f64) -> Self {
        Self { error, accuracy: None }
    }
}

/// One fit's errors.
#[derive(Clone, Copy)]
pub struct Errors {
    pub train: f64,
    pub train_mse: f64,
    pub test: Score,
    pub in_f64: bool,
}

/// One row of one trial.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// `None` until it has been fitted.
    pub errors: Option<Errors>,
    pub baseline: Option<Baseline>,
    /// If the trial chose them.
    pub penalty: Option<f64>,
    pub bias: Option<f64>,
    pub theory: Option<f64>,
    pub moment_gaps: Option<[f64; 2]>,
}

impl Rival {
    pub(super) fn add(&mut self, own: Score, model: Score) {
        self.test.add(own.error);
        self.gap.add(model.error - own.error);
        own.accuracy.into_iter().for_each(|accuracy| self.accuracy.add(accuracy));
    }
}

impl ModelTally {
    pub(super) fn add_errors(&mut self, errors: Errors, rivals: &[Option<Errors>]) {
        self.train.add(errors.train);
        self.train_mse.add(errors.train_mse);
        self.test.add(errors.test.error);
        errors.test.accuracy.into_iter().for_each(|accuracy| self.accuracy.add(accuracy));
        self.in_f64 += u64::from(errors.in_f64);
        self.gaps.resize(rivals.len(), Moments::default());
        self.train_gaps.resize(rivals.len(), Moments::default());
        for (at, rival) in rivals.iter().enumerate().filter_map(|(at, rival)| Some((at, (*rival)?))) {
            self.gaps[at].add(errors.test.error - rival.test.error);
            self.train_gaps[at].add(errors.train - rival.train);
        }
    }

    pub(super) fn add_moments(&mut self, outcome: Outcome) {
        outcome.penalty.into_iter().for_each(|lambda| self.ln_penalty.add(lambda.ln()));
        outcome.bias.into_iter().for_each(|bias| self.bias.add(bias));
        outcome.theory.into_iter().for_each(|theory| self.theory.add(theory));
        if let Some(gaps) = outcome.moment_gaps {
            self.moment_gaps.resize(2, Moments::default());
            self.moment_gaps.iter_mut().zip(gaps).for_each(|(moments, gap)| moments.add(gap));
        }
    }
}
