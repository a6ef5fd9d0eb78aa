//! How far f32 can move a deep network's kernel, which no number of networks averages away.

use super::layer::FirstLayer;
use super::network_spec::NetworkSpec;
use super::rounding::HALF_ULP;
use crate::error::Result;
use crate::model::Activation;
use crate::network::sampler::Method;
use crate::watch::Watch;

/// The share by which one layer's rounded constants and functions can move its kernel.
const LAYER_ROUNDING: f64 = 6.0 * HALF_ULP;

/// At each depth, as a share of the kernel's size, on inputs up to this length.
pub fn rounding_shares(
    spec: &NetworkSpec,
    phi: &Activation,
    layer: &FirstLayer,
    (method, length): (Method, f64),
    watch: &Watch,
) -> Result<Vec<f64>> {
    const NUDGE: f64 = 1e-6;
    let diagonals = |factor: f64| {
        spec.design(phi, &FirstLayer { sigma: factor * layer.sigma, ..layer.clone() })?.diagonals(&[length], watch)
    };
    let (usual, moved) = (diagonals(1.0)?, diagonals(1.0 + NUDGE)?);
    let share = |at: usize| {
        // How many times the limit magnifies a share by which the variances of the weights are off.
        let sensitivity = (moved[at][0] / usual[at][0]).ln().abs() / (2.0 * NUDGE);
        let layers = spec.first(at + 1).cost(phi, layer) as f64;
        layers.max(sensitivity) * LAYER_ROUNDING + (layers - 1.0) * method.resolution()
    };
    Ok((0..usual.len()).map(share).collect())
}
