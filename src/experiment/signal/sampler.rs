//! From what a device reads off each variant's networks to their statistics.

use crate::backend::gpu::Demand;
use crate::compute::attention::cpu::GoOn;
use crate::compute::ops::interface::Arithmetic;
use crate::compute::ops::runner::{Found, Runner};
use crate::error::Result;
use crate::memory::require_memory;
use crate::message::message;
use crate::network::signal::measured::Measured;
use crate::network::signal::traced::Traced;
use crate::setting::TOKENS;

/// f32 drops a direction that holds under 4e-6 of a token's variance. Where 1 − cosine is above this, that is under
/// 0.2% of it. Closer tokens are drawn again in f64, from the same random numbers.
const LEAST_F32_GAP: f64 = 2e-3;
/// A larger statistic has no square in f64.
const LARGEST_STATISTIC: f64 = 1e140;

/// One network's layers, or `None` if it strayed so far from its usual size that the arithmetic cannot hold it.
pub type Drawn = Option<Vec<Measured>>;

/// It may be drawn in f64.
pub fn bytes_on_host(demand: Demand) -> f64 {
    2.0 * demand.bytes
}

pub fn require_room(traced: &Traced) -> Result<()> {
    require_memory(traced.demand.bytes, message!("use fewer {TOKENS} or layers"))
}

pub fn measured(traced: &Traced, found: Found<Traced>) -> Drawn {
    let layers = traced.measure(found?);
    let mut statistics = layers.iter().flat_map(Measured::statistics).flatten();
    statistics.all(|value| value.abs() <= LARGEST_STATISTIC).then_some(layers)
}

/// What was found in f32, or the same network in f64 if its tokens came too close for that. The flag says which.
pub fn resolved(
    runner: &Runner<Traced>,
    (variant, trial): (usize, u64),
    found: Found<Traced>,
    go_on: GoOn<'_>,
) -> Result<(Drawn, bool)> {
    let traced = &runner.programs[variant];
    let drawn = measured(traced, found);
    if !drawn.iter().flatten().any(|layer| layer.gap.is_some_and(|gap| gap < LEAST_F32_GAP)) {
        return Ok((drawn, false));
    }
    require_memory(
        bytes_on_host(traced.demand),
        message!("its tokens come too close together for f32, so it needs f64; use fewer {TOKENS}"),
    )?;
    Ok((measured(traced, runner.on_host(variant, trial, Arithmetic::F64, go_on)?), true))
}
