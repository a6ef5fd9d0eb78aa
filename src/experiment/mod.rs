//! The experiments. They share the files beside them, and do not import each other.

pub mod activation;
mod audit;
pub mod curve;
pub mod hidden;
pub mod kernel;
pub mod layer;
mod point_masses;
pub mod ridge;
mod rounding;
pub mod stored;
mod sweep;
pub mod tail;
pub mod width;

use crate::error::{Result, require};
use crate::model::activation::Activation;
use crate::setting::DOWN_TO;

/// The seed that a run has unless it is given another.
const DEFAULT_SEED: u64 = 0;
const MAX_ACTIVATIONS: usize = 32;

pub fn built_ins(names: &[&str]) -> Vec<Activation> {
    names.iter().map(|name| Activation::built_in(name)).collect()
}

fn require_activations(activations: &[Activation]) -> Result<()> {
    require!(
        (1..=MAX_ACTIVATIONS).contains(&activations.len()),
        "give from 1 to {MAX_ACTIVATIONS} activations, not {}",
        activations.len()
    );
    for phi in activations {
        let namesake = activations.iter().find(|other| other.name() == phi.name() && other.formula() != phi.formula());
        require!(namesake.is_none(), "two different activations are named '{phi}'");
    }
    Ok(())
}

fn require_depth(down_to: f64) -> Result<()> {
    require!(
        (1e-300..=0.01).contains(&down_to),
        "{DOWN_TO} must be a probability from 1e-300 to 0.01, not {down_to:e}"
    );
    Ok(())
}
