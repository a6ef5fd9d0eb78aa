//! What a tail run finds.

use serde::Serialize;

use super::curve::CurvePoint;

/// The tail of Z = |φ(X)φ(Y) − K| for one activation, or in a finite network of one neuron's summand in the last state.
/// It serialises to an entry of the report's `results`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TailResult {
    /// Its name or expression.
    pub activation: String,
    /// The finite network, in the grammar of layers. Its `L` is the depth, and its `act` the activation.
    pub network: Option<String>,
    /// That network's name, if it was given one or is one of several.
    pub label: Option<String>,
    /// Its L, if it has one.
    pub depth: Option<usize>,
    /// Its N.
    pub width: Option<usize>,
    /// The networks drawn.
    pub trials: Option<u64>,
    /// The neurons drawn.
    pub samples: u64,
    /// K = E φ(X)φ(Y), for Gaussian weights.
    pub kernel_exact: f64,
    /// For a finite network, √(KᵢᵢKⱼⱼ), which is the unit of its figure's thresholds.
    pub limit_size: Option<f64>,
    /// The mean of one layer's sampled summands. It is withheld where a few rare ones account for most of it.
    pub kernel_estimate: Option<f64>,
    /// Its standard error, with f32's part.
    pub kernel_se: Option<f64>,
    /// A lower bound, where it is withheld.
    pub kernel_estimate_low: Option<f64>,
    /// f32's part alone, which more samples do not shrink.
    pub kernel_rounding: Option<f64>,
    /// The estimate less K. Other weight laws have a real shift.
    pub kernel_shift: Option<f64>,
    /// The least-squares slope of ln(−ln P) on ln t, over the points that are `in_fit`.
    pub slope: Option<f64>,
    /// Its standard error, which allows for the samples that the points share.
    pub slope_se: Option<f64>,
    /// The same fit to the exact law.
    pub slope_exact: Option<f64>,
    /// The slope over the deepest two decades of P that have ten hits, once those reach a decade past the window.
    pub slope_deep: Option<f64>,
    /// Its standard error.
    pub slope_deep_se: Option<f64>,
    /// The same fit to the exact law.
    pub slope_deep_exact: Option<f64>,
    /// The tail's order, which the slope tends to. A bounded summand has none.
    pub slope_limit: Option<f64>,
    /// The kind of tail in words, such as `bounded`.
    pub tail_class: &'static str,
    /// Whether the weights are not Gaussian f32, so that the exact values are only there to compare with.
    pub exact_is_comparison: bool,
    /// `plain sampling`, `radial strata` or `independent networks`.
    pub method: &'static str,
    /// Whose logarithm, sine and cosine made the normals: `own`, `built-in` or `both`.
    pub functions: &'static str,
    /// The built-in inputs' correlation.
    pub rho: Option<f64>,
    /// The weights' standard deviation.
    pub sigma: f64,
    /// The bias's.
    pub bias: f64,
    /// Why it has no numbers, if f32 cannot hold its networks, or f64 their limit.
    pub overflow: Option<String>,
    /// P(Z ≥ t), by rising t.
    pub curve: Vec<CurvePoint>,
}
