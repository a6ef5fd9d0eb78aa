//! The plan for deep networks: their limits, and how far f32 can move them.

use super::channel::{Channel, Deep, limit_size};
use super::options::Width;
use super::settings::Settings;
use crate::compute::network::Inputs;
use crate::compute::statistic::Scope;
use crate::error::Result;
use crate::experiment::hidden::{is_pair, point_units};
use crate::experiment::point_masses::{is_lumpy, typical_summands};
use crate::experiment::rounding::HALF_ULP;
use crate::math::nearest_power_of_two;
use crate::model::scaling::Scaling;
use crate::model::{Activation, Architecture, Pair, Points};
use crate::theory::kernel::require_finite;
use crate::theory::limits::{Diagonal, trajectories};
use crate::watch::Watch;

/// The share by which one layer's rounded constants and functions can move its kernel.
const LAYER_ROUNDING: f64 = 6.0 * HALF_ULP;

/// One activation's channels, each with the whole of its limit.
pub fn channels(
    settings: &Settings,
    phi: &Activation,
    points: &Points,
    watch: &Watch,
) -> Result<Vec<(Channel, Vec<f64>)>> {
    let (Settings { hidden, layer, options: Width { stat, .. }, .. }, count) = (settings, points.stds.len());
    let (all_depths, reach) = (hidden.depths.len(), hidden.reach(phi, layer, points, true, watch)?);
    let overflow = match reach.cause {
        Some(cause) if reach.depths == 0 => return Err(cause),
        cause => cause.map(|cause| cause.message()),
    };
    let hidden = &hidden.first(reach.depths);
    let net = hidden.architecture(phi, layer)?;
    let trajectories = trajectories(&net, &points.stds, hidden.deepest(), watch)?;
    let resolution = Inputs::resolution(is_pair(layer, count));
    let unresolved = hidden.unresolved(phi, layer, points, watch)?;
    let channel = |((&depth, limit), unresolved): ((&usize, Vec<f64>), f64)| {
        require_finite(phi, &limit)?;
        let own = |point: usize| limit[point * count + point];
        let [i, j] = match stat.scope() {
            Scope::Entry => [1, 0],
            Scope::Output => [layer.pair[0]; 2],
            Scope::Matrix(_) => [(0..count).max_by(|&a, &b| own(a).total_cmp(&own(b))).unwrap_or(0); 2],
        };
        let (size, entry_size) =
            (limit_size(settings, [own(i), own(j)], &limit, watch)?, own(i).sqrt() * own(j).sqrt());
        let magnified = magnification(&net, &trajectories[i][..depth], watch)?;
        let last = Pair { std: [i, j].map(|point| trajectories[point][depth - 1].std), rho: 0.0 };
        let deep = Deep {
            rounding: entry_size * (magnified * LAYER_ROUNDING + (depth - 1) as f64 * resolution) + unresolved,
            unresolved,
            is_lumpy: !hidden.is_tangent() && is_lumpy(phi, &typical_summands(phi, last)),
            widths: None,
        };
        let unit = Some(if stat.is_of_matrix() { entry_size } else { size })
            .filter(|&unit| unit > 0.0)
            .map_or(1.0, nearest_power_of_two);
        let scalings = point_units(&net, &trajectories, depth)
            .into_iter()
            .map(|unit| Scaling { gain: 1.0, scale: 1.0, unit })
            .collect();
        let (kernel, variance) = (limit[i * count + j], f64::INFINITY);
        Ok((
            Channel {
                kernel,
                variance,
                mean_square: None,
                unit,
                scalings,
                limit: Vec::new(),
                size: Some(size),
                deep: Some(deep),
                overflow: None,
            },
            limit,
        ))
    };
    let limits = hidden.limits(phi, layer, points, None, watch)?;
    let mut channels = hidden.depths.iter().zip(limits).zip(unresolved).map(channel).collect::<Result<Vec<_>>>()?;
    let beyond = Channel { overflow, deep: Some(Deep::default()), ..Channel::in_units(count) };
    channels.resize(all_depths, (beyond, vec![0.0; count * count]));
    Ok(channels)
}

/// How many layers' worth of error reach the last: each layer's own, or more where the layers magnify a change in σ.
fn magnification(net: &Architecture, layers: &[Diagonal], watch: &Watch) -> Result<f64> {
    const NUDGE: f64 = 1e-6;
    let (nudged, depth) = (Architecture { sigma: net.sigma * (1.0 + NUDGE), ..net.clone() }, layers.len());
    let moved = trajectories(&nudged, &[layers[0].std * (1.0 + NUDGE)], depth, watch)?[0][depth - 1].limit();
    Ok((depth as f64).max((moved / layers[depth - 1].limit()).ln().abs() / (2.0 * NUDGE)))
}
