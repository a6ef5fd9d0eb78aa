//! The results of `train`.

use serde::Serialize;

use super::CurvePoint;
use crate::model::network::Scaling;

/// One recorded step, at one setting and width. Each statistic is taken in one network, and then averaged over the
/// networks. Norms are Frobenius norms.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TrainResult {
    /// What tells its setting from the others in a sweep.
    pub setting: Option<String>,
    /// The hidden layers, in the grammar.
    pub network: String,
    /// The network's name, where it has one.
    pub label: Option<String>,
    /// The network's act, if it has one.
    pub activation: Option<String>,
    /// Its L, if it has one.
    pub depth: Option<usize>,
    /// The weights' scale in layers that give none.
    pub sigma: f64,
    /// The biases' standard deviation in layers that give none.
    pub bias: f64,
    /// How γ depends on the width.
    pub scaling: Scaling,
    /// G.
    pub richness: f64,
    /// η, as it was given or chosen.
    pub rate: f64,
    /// μ.
    pub momentum: f64,
    /// N.
    pub width: usize,
    /// The steps of gradient descent so far.
    pub step: usize,
    /// The networks that were trained.
    pub trials: u64,
    /// The share of them whose loss has passed 1e6 times its start, or that have left f32. Unless it is 0, there are no means.
    pub diverged: f64,
    /// The lower end of its 95% interval.
    pub diverged_low: f64,
    /// The upper end.
    pub diverged_high: f64,
    /// The mean of (f − y)²/2 over the training points and the outputs.
    pub loss: Option<f64>,
    /// Its standard error.
    pub loss_se: Option<f64>,
    /// Its standard deviation between networks.
    pub loss_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub loss_low: Option<f64>,
    /// Its median over the networks.
    pub loss_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub loss_median_low: Option<f64>,
    /// The upper end.
    pub loss_median_high: Option<f64>,
    /// The exact mean loss of the infinite lazy network, if there is one.
    pub loss_lazy: Option<f64>,
    /// The same on the test points.
    pub test_loss: Option<f64>,
    /// Its standard error.
    pub test_loss_se: Option<f64>,
    /// Its standard deviation between networks.
    pub test_loss_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub test_loss_low: Option<f64>,
    /// Its median over the networks.
    pub test_loss_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub test_loss_median_low: Option<f64>,
    /// The upper end.
    pub test_loss_median_high: Option<f64>,
    /// ‖h − h₀‖/‖h₀‖, for the last state h on the training points.
    pub movement: Option<f64>,
    /// Its standard error.
    pub movement_se: Option<f64>,
    /// Its standard deviation between networks.
    pub movement_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub movement_low: Option<f64>,
    /// Its median over the networks.
    pub movement_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub movement_median_low: Option<f64>,
    /// The upper end.
    pub movement_median_high: Option<f64>,
    /// ‖Q − Q₀‖/‖Q₀‖, where Q is hᵀh over the width.
    pub kernel_change: Option<f64>,
    /// Its standard error.
    pub kernel_change_se: Option<f64>,
    /// Its standard deviation between networks.
    pub kernel_change_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub kernel_change_low: Option<f64>,
    /// Its median over the networks.
    pub kernel_change_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub kernel_change_median_low: Option<f64>,
    /// The upper end.
    pub kernel_change_median_high: Option<f64>,
    /// yᵀQy/(‖Q‖ ‖y‖²). With several outputs, yyᵀ is summed over them.
    pub alignment: Option<f64>,
    /// Its standard error.
    pub alignment_se: Option<f64>,
    /// Its standard deviation between networks.
    pub alignment_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub alignment_low: Option<f64>,
    /// Its median over the networks.
    pub alignment_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub alignment_median_low: Option<f64>,
    /// The upper end.
    pub alignment_median_high: Option<f64>,
    /// At the last step, the slope of ln `movement` on ln N over the widths: about −½ is lazy, and 0 is feature learning.
    pub movement_exponent: Option<f64>,
    /// Its standard error.
    pub movement_exponent_se: Option<f64>,
    /// Of ln(−ln P) on ln t along `curve`, from the 95th to the 99.9995th percentile or as far as the counts go.
    pub slope: Option<f64>,
    /// Its standard error.
    pub slope_se: Option<f64>,
    /// The summand's tail order above about its 0.95 quantile. A smaller order is a heavier tail.
    pub order: Option<f64>,
    /// Its standard error.
    pub order_se: Option<f64>,
    /// At the first and the last step, the share of neurons at which |hᵢhⱼ − Qᵢⱼ| reaches each threshold.
    pub curve: Vec<CurvePoint>,
}
