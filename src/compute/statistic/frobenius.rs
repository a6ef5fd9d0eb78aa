//! The root of the sum of the squared entries.

use super::norm::{Measured, Norm, Traits};
use crate::backend::gpu::Recorder;
use crate::compute::sizes::Sizes;
use crate::compute::stack::Stack;
use crate::error::Result;
use crate::math::linalg::dot;

pub struct Frobenius;

impl Norm for Frobenius {
    fn traits(&self) -> Traits {
        Traits {
            symbols: ["‖Q − K‖_{F}", "‖K‖_{F}"],
            words: "in Frobenius norm",
            growth: 1,
            sums_squares: true,
            tolerance: 0.0,
            large_from: 0,
        }
    }

    fn on_cpu(&self, matrix: &[f64], _: &dyn Fn() -> Result<()>) -> Result<f64> {
        Ok(dot(matrix, matrix).sqrt())
    }

    fn on_gpu(&self, recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<Measured> {
        let sizes = Sizes::record(recorder, matrices)?.fetch(recorder)?;
        Ok(Box::new(move |readings, nth| sizes.frobenius(readings, nth)))
    }
}
