//! The plan for deep networks: their limits, and how far f32 can move them.

use super::channel::{Channel, Deep, limit_size};
use super::options::Width;
use super::settings::Settings;
use crate::compute::statistic::Scope;
use crate::error::Result;
use crate::experiment::deep_rounding::rounding_shares;
use crate::experiment::layer::FirstLayer;
use crate::experiment::network_spec::NetworkSpec;
use crate::experiment::network_spec::jobs::setting;
use crate::experiment::point_masses::{is_lumpy, typical_summands};
use crate::math::{largest, nearest_power_of_two};
use crate::model::{Activation, Pair, Points};
use crate::network::sampler::Choice;
use crate::network::spread;
use crate::theory::kernel::require_finite;
use crate::watch::Watch;

/// One activation's channels, each with the whole of its limit.
pub fn channels(
    settings: &Settings,
    phi: &Activation,
    points: &Points,
    watch: &Watch,
) -> Result<Vec<(Channel, Vec<f64>)>> {
    let (Settings { spec, layer, options: Width { stat, .. }, .. }, count) = (settings, points.stds.len());
    let (all_depths, reach) = (spec.depths.len(), spec.reach(phi, layer, points, Some(1), watch)?);
    let overflow = match reach.cause {
        Some(cause) if reach.depths == 0 => return Err(cause),
        cause => cause.map(|cause| cause.message()),
    };
    let spec = &spec.first(reach.depths);
    let design = spec.design(phi, layer)?;
    let Choice { method, unresolved } = setting(layer, points, settings.allowance(), watch).choose(&design)?;
    let longest = largest(points.lengths.iter().copied());
    let roundings = rounding_shares(spec, phi, layer, (method, longest), watch)?;
    let log_variances = spec.network.as_ref().map(|_| spread::log_variances(&design, longest, watch)).transpose()?;
    let channel = |(at, limit): (usize, Vec<f64>)| {
        require_finite(phi, &limit)?;
        let own = |point: usize| limit[point * count + point];
        let [i, j] = match stat.scope() {
            Scope::Entry => [1, 0],
            Scope::Output => [layer.pair[0]; 2],
            Scope::Matrix(_) => [(0..count).max_by(|&a, &b| own(a).total_cmp(&own(b))).unwrap_or(0); 2],
        };
        let (size, entry_size) =
            (limit_size(settings, [own(i), own(j)], &limit, watch)?, own(i).sqrt() * own(j).sqrt());
        let deep = Deep {
            rounding: entry_size * roundings[at] + unresolved[at],
            unresolved: unresolved[at],
            is_lumpy: ends_on_a_lattice(
                &spec.first(at + 1),
                phi,
                layer,
                [i, j].map(|point| points.lengths[point]),
                watch,
            )?,
            widths: None,
            log_variances: log_variances.as_ref().map(|all| all[at].clone()),
        };
        let unit = Some(if stat.is_of_matrix() { entry_size } else { size })
            .filter(|&unit| unit > 0.0)
            .map_or(1.0, nearest_power_of_two);
        let (kernel, variance) = (limit[i * count + j], f64::INFINITY);
        Ok((Channel { kernel, variance, unit, size: Some(size), deep: Some(deep), ..Channel::in_units(count) }, limit))
    };
    let mut channels =
        design.matrices(points, None, watch)?.into_iter().enumerate().map(channel).collect::<Result<Vec<_>>>()?;
    let beyond = Channel { overflow, deep: Some(Deep::default()), ..Channel::in_units(count) };
    channels.resize(all_depths, (beyond, vec![0.0; count * count]));
    Ok(channels)
}

/// Whether the deepest network ends in an activation that is nearly always saturated.
fn ends_on_a_lattice(
    spec: &NetworkSpec,
    phi: &Activation,
    layer: &FirstLayer,
    lengths: [f64; 2],
    watch: &Watch,
) -> Result<bool> {
    let design = spec.design(phi, layer)?;
    let Some(last) = design.last_activation().filter(|_| !spec.is_tangent()) else { return Ok(false) };
    let trajectories = design.trajectories(&lengths, watch)?;
    let std = [0, 1].map(|point| trajectories[point].last().map_or(0.0, |layer| layer.std));
    Ok(is_lumpy(last, &typical_summands(last, Pair { std, rho: 0.0 })))
}
