//! What a check is, and what it gives.

use crate::backend::Device;
use crate::error::Result;
use crate::math::largest;

pub struct Outcome {
    pub error: f64,
    pub limit: f64,
    pub measure: &'static str,
}

pub type Check = Box<dyn Fn(Device<'_>) -> Result<Outcome> + Sync>;

/// The largest error, where NaN counts as infinite.
pub fn worst(errors: impl IntoIterator<Item = f64>, limit: f64, measure: &'static str) -> Result<Outcome> {
    Ok(Outcome {
        error: largest(errors.into_iter().map(|error| if error.is_nan() { f64::INFINITY } else { error.abs() }))
            .max(0.0),
        limit,
        measure,
    })
}
