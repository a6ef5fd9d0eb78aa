//! What a ridge run finds.

use std::fmt;

use serde::Serialize;

use crate::model::Model;

/// A surrogate matches if its test error is within this share of the plain model's.
pub const MATCH_WITHIN: f64 = 0.05;

/// One model with one activation at one setting, over all the trials. It serialises to an entry of
/// the report's `results`. Gaps are paired: both models saw the same draws.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RidgeResult {
    /// The inputs' dimension.
    pub n: usize,
    /// The training rows.
    pub m: usize,
    /// The features.
    pub k: usize,
    /// The spike's size, measured if the data are real. `None` if there are several.
    pub theta: Option<f64>,
    /// Its alignment with the teacher, likewise.
    pub alpha: Option<f64>,
    /// The penalty λ.
    pub lambda: f64,
    /// The teacher's activation, for synthetic data.
    pub teacher: Option<String>,
    /// The probability of flipping a label, for real data.
    pub flip: Option<f64>,
    /// The standard deviation of the noise added to real inputs.
    pub input_noise: Option<f64>,
    /// The features' activation, by name or expression.
    pub activation: String,
    /// The feature map.
    pub model: Model,
    /// The independent draws.
    pub trials: u64,
    /// The mean training error, with the penalty λ‖ω‖².
    pub train_mean: Option<f64>,
    /// Its standard error.
    pub train_se: Option<f64>,
    /// The same without the penalty.
    pub train_mse_mean: Option<f64>,
    /// Its standard error.
    pub train_mse_se: Option<f64>,
    /// The mean test error.
    pub test_mean: Option<f64>,
    /// Its standard error.
    pub test_se: Option<f64>,
    /// The mean of η, the largest covariance of a pre-activation with the teacher's input.
    pub eta_mean: Option<f64>,
    /// Its standard error.
    pub eta_se: Option<f64>,
    /// ‖mean(xy)‖ on the training rows of real data.
    pub correlation: Option<f64>,
    /// Its test error less that of [`Model::Rfm`].
    pub gap: Option<f64>,
    /// Its standard error.
    pub gap_se: Option<f64>,
    /// The same for the training error. A run that the first release began has none.
    pub train_gap: Option<f64>,
    /// Its standard error.
    pub train_gap_se: Option<f64>,
    /// `gap` as a share of the test error of [`Model::Rfm`].
    pub relative_gap: Option<f64>,
    /// Whether the linear surrogate matches the features, which does not say whether they beat a linear model.
    /// It is for this setting and activation, if [`Model::Rfm`] and [`Model::NoisyLinear`] were both fitted.
    pub verdict: Option<SurrogateVerdict>,
    /// The lowest degree of a surrogate that is within 5% of [`Model::Rfm`].
    pub matching_degree: Option<usize>,
    /// With `theory`, the deterministic equivalent of the test error.
    pub test_theory: Option<f64>,
    /// Its standard error over the draws of the weights.
    pub test_theory_se: Option<f64>,
    /// With `moment_gaps`, the operator norm of a surrogate's feature covariance less its activation's.
    pub covariance_gap: Option<f64>,
    /// Its standard error.
    pub covariance_gap_se: Option<f64>,
    /// The same for the features' covariance with the label.
    pub cross_gap: Option<f64>,
    /// Its standard error.
    pub cross_gap_se: Option<f64>,
    /// The trials whose fit was redone in f64.
    pub trials_in_f64: u64,
    /// Its test error less each other model's.
    pub gaps: Vec<ModelGap>,
    /// The test error of plain ridge on the inputs themselves, on the same rows, with an intercept and a penalty chosen
    /// by leaving out each training row. A run that the first release began has none of the fields from here to `accuracy_se`.
    pub linear_test_mean: Option<f64>,
    /// Its standard error.
    pub linear_test_se: Option<f64>,
    /// This model's test error less that one: negative where the features do better.
    pub linear_gap: Option<f64>,
    /// Its standard error.
    pub linear_gap_se: Option<f64>,
    /// Whether this model's error is over 1% below plain ridge's and a constant's, at 95% confidence. `None` if the
    /// trials, or the rows of real data, are too few to tell.
    pub beats_linear: Option<bool>,
    /// The test error of the training labels' mean.
    pub constant_test_mean: Option<f64>,
    /// Its standard error.
    pub constant_test_se: Option<f64>,
    /// The same as `beats_linear`, for that constant alone.
    pub beats_constant: Option<bool>,
    /// With classes, plain ridge's share of test rows that are classed rightly.
    pub linear_accuracy_mean: Option<f64>,
    /// Its standard error.
    pub linear_accuracy_se: Option<f64>,
    /// This model's share.
    pub accuracy_mean: Option<f64>,
    /// Its standard error.
    pub accuracy_se: Option<f64>,
    /// Why it has no errors, if a fit overflowed.
    pub overflow: Option<&'static str>,
    /// The λ that [`Model::RfmTuned`] or [`Model::RfmBest`] chose, or the geometric mean of those that its trials chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lambda_tuned: Option<f64>,
    /// The mean standard deviation of the bias that the trials of [`Model::RfmBest`] chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bias_tuned: Option<f64>,
    /// The coefficients that an oracle chose, in Hermite form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coefficients: Option<Vec<f64>>,
}

/// One model's test error less another's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ModelGap {
    /// The other model.
    pub against: Model,
    /// The mean difference.
    pub gap: Option<f64>,
    /// Its standard error.
    pub gap_se: Option<f64>,
}

/// Whether the noisy linear surrogate has the test error of the random features, to within 5% at 95% confidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "String")]
#[non_exhaustive]
pub enum SurrogateVerdict {
    /// It has.
    EffectivelyLinear,
    /// The features do better than their surrogate.
    Nonlinear,
    /// They do worse than it.
    WorseThanLinear,
    /// More trials are needed to tell.
    Undecided,
}

impl fmt::Display for SurrogateVerdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::EffectivelyLinear => "effectively linear",
            Self::Nonlinear => "nonlinear",
            Self::WorseThanLinear => "worse than linear",
            Self::Undecided => "undecided",
        })
    }
}

impl From<SurrogateVerdict> for String {
    fn from(verdict: SurrogateVerdict) -> Self {
        verdict.to_string()
    }
}
