//! What `kernel` finds.

use serde::Serialize;

use crate::model::KernelKind;

/// A summary of one activation's kernel at one depth. It serialises to an entry of the report's `results`.
/// [`Report::matrix`](crate::Report::matrix) gives the kernel itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelResult {
    /// Its name or expression.
    pub activation: String,
    /// The network, in the grammar of layers. Its `L` is the depth, and its `act` the activation.
    pub network: String,
    /// The kernel's rows, P.
    pub points: usize,
    /// Its columns: P again, or the points that it is `against`.
    pub columns: usize,
    /// The hidden layers.
    pub depth: usize,
    /// Which kernel it is.
    pub kernel: KernelKind,
    /// The weights' standard deviation.
    pub sigma: f64,
    /// The biases'.
    pub bias: f64,
    /// How the entries were found.
    pub method: &'static str,
    /// The least entry.
    pub min: Option<f64>,
    /// The largest entry.
    pub max: Option<f64>,
    /// The name of its `.npy` file.
    pub file: String,
    /// If a finite network was drawn.
    #[serde(flatten)]
    pub layer: Option<LayerDeviation>,
}

/// How far one network's kernel Q lies from the limit K.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LayerDeviation {
    /// The neurons in each layer.
    pub width: usize,
    /// The largest entry of |Q − K|.
    pub deviation_max: Option<f64>,
    /// The Frobenius norm of Q − K.
    pub deviation_frobenius: Option<f64>,
    /// The operator norm of Q − K.
    pub deviation_operator: Option<f64>,
}
