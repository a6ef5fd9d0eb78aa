//! The largest entry.

use super::norm::{Measured, Norm, Traits};
use crate::backend::gpu::Recorder;
use crate::compute::sizes::Sizes;
use crate::compute::stack::Stack;
use crate::error::Result;

pub struct Max;

impl Norm for Max {
    fn traits(&self) -> Traits {
        Traits {
            symbols: ["max |Q_{ij} − K_{ij}|", "max |K_{ij}|"],
            words: "in its largest entry (max)",
            growth: 0,
            sums_squares: false,
            tolerance: 0.0,
            large_from: 0,
        }
    }

    fn on_cpu(&self, matrix: &[f64], _: &dyn Fn() -> Result<()>) -> Result<f64> {
        Ok(matrix.iter().fold(0.0, |most, entry| entry.abs().max(most)))
    }

    fn on_gpu(&self, recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<Measured> {
        let sizes = Sizes::record(recorder, matrices)?.fetch(recorder)?;
        Ok(Box::new(move |readings, nth| sizes.largest(readings, nth)))
    }
}
