//! The results of `signal`.

use serde::Serialize;
use serde_json::{Map, Value};

use super::CurvePoint;

/// One layer at one setting. Each statistic is taken in one network, and then averaged over the networks. So the
/// kurtosis and the tails are those within a network, once its state is divided by its own rms.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SignalResult {
    /// The values that were set or swept, as `KEY=VALUE, …`.
    pub setting: Option<String>,
    /// The same, each as a field of its own.
    #[serde(flatten)]
    pub changes: Map<String, Value>,
    /// The blocks, in the grammar.
    pub network: String,
    /// N.
    pub width: usize,
    /// The columns of a state.
    pub tokens: usize,
    /// 0 is the embedding or the inputs, and l the state after block l.
    pub layer: usize,
    /// The networks that were drawn.
    pub trials: u64,
    /// The root mean square of the state.
    pub rms: Option<f64>,
    /// Its standard error.
    pub rms_se: Option<f64>,
    /// Its standard deviation between networks.
    pub rms_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub rms_low: Option<f64>,
    /// Its median over the networks.
    pub rms_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub rms_median_low: Option<f64>,
    /// The upper end.
    pub rms_median_high: Option<f64>,
    /// The mean cosine between different columns that are not zero. `None` once it is too near 1 to be resolved, or
    /// where the mean of `cosine_gap` is withheld.
    pub cosine: Option<f64>,
    /// Its standard error.
    pub cosine_se: Option<f64>,
    /// Its standard deviation between networks.
    pub cosine_spread: Option<f64>,
    /// 1 − cosine, with all its digits.
    pub cosine_gap: Option<f64>,
    /// Its standard error.
    pub cosine_gap_se: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub cosine_gap_low: Option<f64>,
    /// Its median over the networks.
    pub cosine_gap_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub cosine_gap_median_low: Option<f64>,
    /// The upper end.
    pub cosine_gap_median_high: Option<f64>,
    /// The state's largest absolute value.
    pub peak: Option<f64>,
    /// Its standard error.
    pub peak_se: Option<f64>,
    /// Its standard deviation between networks.
    pub peak_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub peak_low: Option<f64>,
    /// Its median over the networks.
    pub peak_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub peak_median_low: Option<f64>,
    /// The upper end.
    pub peak_median_high: Option<f64>,
    /// mean(h⁴)/mean(h²)², over the whole state.
    pub kurtosis: Option<f64>,
    /// Its standard error.
    pub kurtosis_se: Option<f64>,
    /// Its standard deviation between networks.
    pub kurtosis_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub kurtosis_low: Option<f64>,
    /// Its median over the networks.
    pub kurtosis_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub kurtosis_median_low: Option<f64>,
    /// The upper end.
    pub kurtosis_median_high: Option<f64>,
    /// Of the attention weights, in nats, over heads and queries.
    pub entropy: Option<f64>,
    /// Its standard error.
    pub entropy_se: Option<f64>,
    /// Its standard deviation between networks.
    pub entropy_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub entropy_low: Option<f64>,
    /// Its median over the networks.
    pub entropy_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub entropy_median_low: Option<f64>,
    /// The upper end.
    pub entropy_median_high: Option<f64>,
    /// The entropy that uniform attention would have, under the same mask.
    pub entropy_uniform: Option<f64>,
    /// The Frobenius norm of the loss's gradient in the block's weight matrices.
    pub gradient: Option<f64>,
    /// Its standard error.
    pub gradient_se: Option<f64>,
    /// Its standard deviation between networks.
    pub gradient_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub gradient_low: Option<f64>,
    /// Its median over the networks.
    pub gradient_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub gradient_median_low: Option<f64>,
    /// The upper end.
    pub gradient_median_high: Option<f64>,
    /// The mean next-token cross-entropy, on a decoder's last layer.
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
    /// The largest size of an attention logit that the mask allows, after any soft cap.
    pub logit: Option<f64>,
    /// Its standard error.
    pub logit_se: Option<f64>,
    /// Its standard deviation between networks.
    pub logit_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub logit_low: Option<f64>,
    /// Its median over the networks.
    pub logit_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub logit_median_low: Option<f64>,
    /// The upper end.
    pub logit_median_high: Option<f64>,
    /// In a block with experts, the busiest one's tokens over the mean.
    pub load: Option<f64>,
    /// Its standard error.
    pub load_se: Option<f64>,
    /// Its standard deviation between networks.
    pub load_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub load_low: Option<f64>,
    /// Its median over the networks.
    pub load_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub load_median_low: Option<f64>,
    /// The upper end.
    pub load_median_high: Option<f64>,
    /// On the last layer, the norm of the gradient in all the matrices, with the embedding and the head.
    pub gradient_total: Option<f64>,
    /// Its standard error.
    pub gradient_total_se: Option<f64>,
    /// Its standard deviation between networks.
    pub gradient_total_spread: Option<f64>,
    /// A lower bound that is given in place of a mean that a few rare networks mostly account for.
    pub gradient_total_low: Option<f64>,
    /// Its median over the networks.
    pub gradient_total_median: Option<f64>,
    /// The lower end of the median's 95% interval.
    pub gradient_total_median_low: Option<f64>,
    /// The upper end.
    pub gradient_total_median_high: Option<f64>,
    /// Of ln(−ln P) on ln t for t = |h|/rms, from the 95th to the 99.9995th percentile or as far as the counts go.
    pub slope: Option<f64>,
    /// Its standard error.
    pub slope_se: Option<f64>,
    /// The same fit to a normal law. A smaller slope is a heavier tail.
    pub slope_normal: Option<f64>,
    /// The tail order of |h|/rms above about its 0.95 quantile, as [`Fit`](crate::Fit) gives it with no centring.
    pub order: Option<f64>,
    /// Its standard error.
    pub order_se: Option<f64>,
    /// A normal law's order at the same level.
    pub order_normal: Option<f64>,
    /// The share of values at which |h|/rms reaches each threshold.
    pub curve: Vec<CurvePoint>,
}
