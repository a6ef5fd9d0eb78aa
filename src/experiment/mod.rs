//! The experiments. They share the files beside them, and do not import each other.

pub mod activation;
mod audit;
mod clustered_tails;
mod compared;
pub mod curve;
mod deep_rounding;
mod estimate;
pub mod fit;
pub mod kernel;
pub mod layer;
pub mod network_spec;
mod overlay;
mod point_masses;
pub mod predict;
pub mod ridge;
mod rounding;
pub mod signal;
mod slope;
pub mod stored;
mod sweep;
pub mod tail;
pub mod train;
pub mod width;

use std::ops::RangeInclusive;

use crate::error::{Result, require};
use crate::model::Activation;
use crate::setting::ACTIVATION;

const DOWN_TO_RANGE: RangeInclusive<f64> = 1e-300..=0.01;
const MAX_ACTIVATIONS: usize = 32;

pub fn built_ins(names: &[&str]) -> Vec<Activation> {
    names.iter().map(|name| Activation::built_in(name)).collect()
}

fn require_activations(activations: &[Activation]) -> Result<()> {
    require!(
        (1..=MAX_ACTIVATIONS).contains(&activations.len()),
        "{ACTIVATION} takes from 1 to {MAX_ACTIVATIONS} activations, not {}",
        activations.len()
    );
    for phi in activations {
        let namesake = activations.iter().find(|other| other.name() == phi.name() && other.formula() != phi.formula());
        require!(namesake.is_none(), "two different activations are named '{phi}'; give each {ACTIVATION} its own");
    }
    Ok(())
}
