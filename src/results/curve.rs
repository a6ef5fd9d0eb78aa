//! The points of a survival curve.

use serde::{Deserialize, Serialize};

/// One point of a survival curve: the probability P that a deviation reaches a threshold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The threshold, exactly as it was counted against.
    pub t: f64,
    /// The samples or trials at or above it.
    pub count: u64,
    /// In `tail` on finite networks, those that have a neuron at or above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub networks: Option<u64>,
    /// The estimate of log₁₀ P; `None` if nothing reached the threshold.
    pub log10_p: Option<f64>,
    /// The lower end of its 95% interval, or for a convolved curve of its numerical error.
    pub log10_p_low: Option<f64>,
    /// The upper end.
    pub log10_p_high: Option<f64>,
    /// The exact value, where there is one that passed its checks.
    pub log10_p_exact: Option<f64>,
    /// How much of each side of the interval allows for f32.
    pub log10_p_rounding: Option<f64>,
    /// In `tail`, `signal` and `fit`, whether the slope was fitted through this point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_fit: Option<bool>,
    /// In `tail`.
    #[serde(flatten, skip_deserializing)]
    pub local: Option<LocalSlope>,
    /// In `width`.
    #[serde(flatten, skip_deserializing)]
    pub bounds: Option<PointBounds>,
}

/// The slope of ln(−ln P) on ln t over a point and its three neighbours on each side, if all have ten hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LocalSlope {
    /// Fitted to the estimates.
    pub local_slope: Option<f64>,
    /// Its standard error.
    pub local_slope_se: Option<f64>,
    /// The same fit to the exact law.
    pub local_slope_exact: Option<f64>,
}

/// The bounds on log₁₀ P at one threshold. Above 0 a bound says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PointBounds {
    /// The concentration paper's, with a measured constant if the activation is unbounded.
    pub log10_bound: Option<f64>,
    /// Hoeffding's, for a bounded activation.
    pub log10_hoeffding: Option<f64>,
}
