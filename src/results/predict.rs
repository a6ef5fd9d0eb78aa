//! The results of `predict`.

use serde::{Deserialize, Serialize};

/// What makes the predictions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Predictor {
    /// An infinitely wide network's kernel.
    #[default]
    Limit,
    /// Plain ridge on the same columns.
    Linear,
    /// The kernels of networks of one width.
    Finite,
}

/// One predictor's scores. The first result is the network that was chosen, whose predictions are the report's matrices.
///
/// An error is a mean squared error, over each class's ±1 too. `loo_` is by leaving out each training row with those
/// that nearly equal it, and for classes with a few rows of each other class. `test_` is on the new points that have labels. Standard errors are over the rows, and for finite
/// networks over the networks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PredictResult {
    /// Which kind it is.
    pub model: Predictor,
    /// In the grammar.
    pub network: Option<String>,
    /// The network's `act`.
    pub activation: Option<String>,
    /// Its L.
    pub depth: Option<usize>,
    /// Its weights' standard deviation.
    pub sigma: Option<f64>,
    /// Its biases' standard deviation.
    pub bias: Option<f64>,
    /// N, for finite networks.
    pub width: Option<usize>,
    /// How many of those were drawn.
    pub trials: Option<u64>,
    /// The rows that it learnt from.
    pub train: usize,
    /// The new points that it was scored on.
    pub test: usize,
    /// ε: the labels' noise, as a share of the kernel's mean diagonal.
    pub noise: f64,
    /// s², widened for its own error. It multiplies the kernel and the noise to give variances, unless the noise is uneven.
    pub variance_scale: Option<f64>,
    /// On the training rows.
    pub loo_error: Option<f64>,
    /// Its standard error.
    pub loo_error_se: Option<f64>,
    /// The share of them that get their own class.
    pub loo_accuracy: Option<f64>,
    /// Its standard error.
    pub loo_accuracy_se: Option<f64>,
    /// The mean of −ln p, for p the probability that a row's own class is given.
    pub loo_log_loss: Option<f64>,
    /// Its standard error.
    pub loo_log_loss_se: Option<f64>,
    /// The share of their labels that lie in their 95% intervals.
    pub loo_coverage: Option<f64>,
    /// Its standard error.
    pub loo_coverage_se: Option<f64>,
    /// On the new points.
    pub test_error: Option<f64>,
    /// Its standard error.
    pub test_error_se: Option<f64>,
    /// The share of them that get their own class.
    pub test_accuracy: Option<f64>,
    /// Its standard error.
    pub test_accuracy_se: Option<f64>,
    /// The mean of −ln p, over those whose class training has seen.
    pub test_log_loss: Option<f64>,
    /// Its standard error.
    pub test_log_loss_se: Option<f64>,
    /// The share of their labels that lie in their 95% intervals.
    pub test_coverage: Option<f64>,
    /// Its standard error.
    pub test_coverage_se: Option<f64>,
    /// The chosen network's error less plain ridge's: on the new points if they have labels, and else left out.
    pub linear_gap: Option<f64>,
    /// Its standard error, from the differences row by row.
    pub linear_gap_se: Option<f64>,
    /// Whether the chosen network's error is over 1% below both plain ridge's and a constant's, at 95% confidence.
    /// `None` if the rows are too few to tell.
    pub beats_linear: Option<bool>,
    /// The same against the constant alone, which is the training rows' mean label.
    pub beats_constant: Option<bool>,
    /// The chosen network's error less that constant's, on the same rows.
    pub constant_gap: Option<f64>,
    /// Its standard error.
    pub constant_gap_se: Option<f64>,
    /// The constant's own error there.
    pub constant_error: Option<f64>,
    /// Its standard error.
    pub constant_error_se: Option<f64>,
    /// The accuracy of always naming the commonest class.
    pub constant_accuracy: Option<f64>,
    /// Its standard error.
    pub constant_accuracy_se: Option<f64>,
    /// The log-loss of always giving the classes' frequencies.
    pub constant_log_loss: Option<f64>,
    /// Its standard error.
    pub constant_log_loss_se: Option<f64>,
    /// How many of the new points lie outside the training rows.
    pub outside: Option<usize>,
    /// The root mean square distance of a finite network's predictions from the limit's.
    pub distance: Option<f64>,
    /// Its standard error.
    pub distance_se: Option<f64>,
    /// Its standard deviation between networks.
    pub distance_spread: Option<f64>,
    /// The share of the points to which a finite network gives the limit's class.
    pub agreement: Option<f64>,
    /// Its standard error.
    pub agreement_se: Option<f64>,
    /// The standard deviation between networks of their error.
    pub error_spread: Option<f64>,
    /// The same of their accuracy.
    pub accuracy_spread: Option<f64>,
    /// The noise at which finite networks are compared with the limit. Their errors are at their own `noise`.
    pub limit_noise: Option<f64>,
    /// The limit's error on the finite networks' points, at that noise.
    pub limit_error: Option<f64>,
    /// Its accuracy there.
    pub limit_accuracy: Option<f64>,
    /// In the first result, the class of each column of the matrices. Empty for real values.
    pub classes: Vec<String>,
    /// Likewise the name of each column, if the labels are several real outputs.
    #[serde(default)]
    pub outputs: Vec<String>,
}
