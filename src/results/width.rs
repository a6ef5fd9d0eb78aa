//! What a width run finds. Each result serialises to an entry of the report's `results`, where the
//! fields of its optional parts stand beside its own.

use serde::Serialize;

use super::curve::CurvePoint;
use crate::model::{KernelKind, Stat};

/// The deviation of one activation's kernel at one depth and width, or for [`Stat::Output`] the size of its output.
///
/// When a few rare networks account for most of a mean, a small run misses them. The exact value then stands in, with
/// a standard error of 0. If no exact value is known, the mean is `None`, and has a lower bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WidthResult {
    /// Its name or expression.
    pub activation: String,
    /// The network, in the grammar of layers. Its `L` is the depth, and its `act` the activation.
    pub network: String,
    /// The network's name, if it was given one or is one of several.
    pub label: Option<String>,
    /// The neurons in a layer, N.
    pub width: usize,
    /// The networks drawn.
    pub trials: u64,
    /// What was measured.
    pub stat: Stat,
    /// The mean absolute deviation.
    pub mean: Option<f64>,
    /// Its standard error.
    pub mean_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub mean_low: Option<f64>,
    /// The root mean square deviation.
    pub rms: Option<f64>,
    /// Its standard error.
    pub rms_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub rms_low: Option<f64>,
    /// f32's part in those errors, which more trials do not shrink.
    pub rounding: Option<f64>,
    /// The exact root mean square, for one entry, the Frobenius norm or the output.
    pub rms_exact: Option<f64>,
    /// The 99th percentile, given 900 trials or more.
    pub quantile_99: Option<f64>,
    /// The slope of ln(−ln P) on ln t for the deviation, fitted as in `tail` between the percentiles 95 and 99.9995, or as far
    /// as ten trials reach.
    pub slope: Option<f64>,
    /// Its standard error.
    pub slope_se: Option<f64>,
    /// The same fit to the exact law.
    pub slope_exact: Option<f64>,
    /// Whether the weights are not Gaussian f32, so that the exact values are only there to compare with.
    pub exact_is_comparison: bool,
    /// How `curve` was found: `plain sampling` or `convolution`.
    pub method: &'static str,
    /// Those of 0.5, 0.9, 0.99, 0.999 and 0.9999 that the trials can support.
    pub quantiles: Vec<Quantile>,
    /// P(deviation ≥ t), by rising t.
    pub curve: Vec<CurvePoint>,
    /// For [`Stat::Entry`].
    #[serde(flatten)]
    pub entry: Option<EntryShift>,
    /// For [`Stat::Output`], once there is a trial.
    #[serde(flatten)]
    pub output: Option<OutputShape>,
    /// The counted curve, where `curve` is convolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled_curve: Option<Vec<CurvePoint>>,
    /// The threshold of the curve's last point.
    pub last_t: Option<f64>,
    /// log₁₀ P there.
    pub last_log10_p: Option<f64>,
    /// Which bound applies.
    #[serde(flatten)]
    pub bound: BoundSource,
    /// The 99th percentile that this bound promises.
    pub bound_99: Option<f64>,
    /// That which Hoeffding's promises, for a bounded activation.
    pub hoeffding_99: Option<f64>,
    /// The bounds over the curve's range of probabilities.
    pub bound_curve: Vec<BoundPoint>,
    /// The slope of ln RMS on ln N over this activation's widths, which tends to −½.
    pub rate: Option<f64>,
    /// Its standard error.
    pub rate_se: Option<f64>,
    /// With `down_to`, if the summand's tail is heavier than a Gaussian's.
    #[serde(flatten)]
    pub regimes: Option<Regimes>,
    /// The network, and what deviations are measured by.
    #[serde(flatten)]
    pub setup: Setup,
    /// Why it has no numbers, if f32 cannot hold its networks, or f64 their limit.
    pub overflow: Option<String>,
}

/// What a result is of, apart from its activation and width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Setup {
    /// The hidden layers, L.
    pub depth: usize,
    /// The biases' standard deviation.
    pub bias: f64,
    /// Which kernel was measured.
    pub kernel: KernelKind,
    /// The built-in inputs' correlation.
    pub rho: Option<f64>,
    /// The weights' standard deviation.
    pub sigma: f64,
    /// Whether deviations and thresholds are shares of `limit_size`. `kernel_exact` and covariances never are.
    pub relative: bool,
    /// The same statistic of the limit: for one entry √(KᵢᵢKⱼⱼ), and for the output its root mean square.
    pub limit_size: Option<f64>,
    /// The kind of tail that the statistic has at a finite width, in words, for Gaussian weights.
    pub tail_class: Option<&'static str>,
    /// The α for which −ln P(deviation ≥ t) grows as t^α.
    pub tail_order: Option<f64>,
}

/// A quantile of the deviation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The share of layers that lie below it.
    pub level: f64,
    /// The estimate.
    pub value: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// Where one entry of the kernel is centred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct EntryShift {
    /// K, for Gaussian weights.
    pub kernel_exact: f64,
    /// The mean of Q − K, which is 0 for one layer of Gaussian weights.
    pub shift: Option<f64>,
    /// Its standard error.
    pub shift_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub shift_low: Option<f64>,
    /// The standard deviation of Q about its own mean.
    pub spread: Option<f64>,
    /// Its standard error, at most.
    pub spread_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub spread_low: Option<f64>,
}

/// How near the output f, and y = f + noise, are to Gaussian at the first point of the pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutputShape {
    /// The excess kurtosis of f.
    pub kurtosis: Option<f64>,
    /// Its standard error.
    pub kurtosis_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub kurtosis_low: Option<f64>,
    /// Its exact value.
    pub kurtosis_exact: Option<f64>,
    /// The Kolmogorov distance of f from its Gaussian limit.
    pub ks_distance: Option<f64>,
    /// The excess kurtosis of y.
    pub y_kurtosis: Option<f64>,
    /// Its standard error.
    pub y_kurtosis_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub y_kurtosis_low: Option<f64>,
    /// Its exact value.
    pub y_kurtosis_exact: Option<f64>,
    /// The Kolmogorov distance of y from its Gaussian limit.
    pub y_ks_distance: Option<f64>,
    /// The 95% margin of either distance.
    pub ks_margin: Option<f64>,
    /// Over all the points: the lower triangle, in row order.
    pub covariance: Vec<OutputCovariance>,
}

/// The second moment of the outputs at two points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutputCovariance {
    /// The first point's row.
    pub i: usize,
    /// The second point's row.
    pub j: usize,
    /// The mean of fᵢ fⱼ.
    pub f: Option<f64>,
    /// Its standard error.
    pub f_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub f_low: Option<f64>,
    /// Its value in the limit.
    pub f_limit: Option<f64>,
    /// The mean of yᵢ yⱼ.
    pub y: Option<f64>,
    /// Its standard error.
    pub y_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub y_low: Option<f64>,
    /// Its value in the limit.
    pub y_limit: Option<f64>,
}

/// The concentration paper's bound for a run. All is `None` where none applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BoundSource {
    /// Its place in the paper, such as `Theorem 4`.
    pub bound: Option<&'static str>,
    /// The constant in its exponent.
    pub bound_constant: Option<f64>,
    /// Whether that constant was fitted to this run, since the paper gives none.
    pub bound_is_measured: Option<bool>,
    /// The α of a fitted bound.
    pub summand_tail_order: Option<f64>,
    /// The summand's ψ_α norm in a fitted bound.
    pub summand_orlicz_norm: Option<f64>,
}

/// The deviations that the bounds promise are passed with one probability at most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BoundPoint {
    /// log₁₀ of that probability.
    pub log10_p: f64,
    /// By the paper's bound.
    pub t: Option<f64>,
    /// By Hoeffding's.
    pub t_hoeffding: Option<f64>,
}

/// The two regimes of the concentration paper's Theorem 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Regimes {
    /// For small t, −ln P is about this times t².
    pub gaussian_coefficient: Option<f64>,
    /// For large t, −ln P is about this times t to the power `weibull_order`.
    pub weibull_coefficient: Option<f64>,
    /// The summand's tail order.
    pub weibull_order: f64,
    /// The t at which the two are equal.
    pub crossover: Option<f64>,
}

/// The smallest width at which one activation meets a tolerance.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToleranceResult {
    /// Its name or expression.
    pub activation: String,
    /// The network, in the grammar of layers. Its `L` is the depth, and its `act` the activation.
    pub network: String,
    /// The network's name, if it was given one or is one of several.
    pub label: Option<String>,
    /// The answer: a width that meets it, at 95% confidence. Where there is none, a warning says why.
    pub required_width: Option<usize>,
    /// No narrower width meets it, at 95% confidence. More time or trials bring the two together.
    pub required_width_low: usize,
    /// What was measured.
    pub stat: Stat,
    /// The deviation that is not to be reached.
    pub tolerance: f64,
    /// The probability with which it may be.
    pub failure: f64,
    /// The upper 95% limit of that probability at the required width, from trials that did not pick it.
    pub failure_high: Option<f64>,
    /// The networks drawn at each width of the `ladder`.
    pub trials: u64,
    /// The width that a Gaussian deviation would need; NaN if no network could be drawn.
    pub clt_width: f64,
    /// The width that the paper's bound asks for.
    pub bound_width: Option<f64>,
    /// The width that Hoeffding's asks for.
    pub hoeffding_width: Option<f64>,
    /// The widths around the answer, once the pilots have chosen them.
    pub ladder: Vec<Rung>,
    /// Which bound applies.
    #[serde(flatten)]
    pub bound: BoundSource,
    /// The network, and what deviations are measured by.
    #[serde(flatten)]
    pub setup: Setup,
}

/// How often one width missed the tolerance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rung {
    /// The layer's neurons.
    pub width: usize,
    /// The trials that missed it.
    pub count: u64,
    /// Their share.
    pub failure: Option<f64>,
    /// The lower end of its 95% interval.
    pub failure_low: Option<f64>,
    /// The upper end.
    pub failure_high: Option<f64>,
}
