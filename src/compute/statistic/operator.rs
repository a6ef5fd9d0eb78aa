//! The largest absolute eigenvalue, by Lanczos iteration.

use super::norm::{Measured, Norm, Traits};
use crate::backend::gpu::Recorder;
use crate::compute::norm::{LARGE_FROM, MAX_STEPS, Norms};
use crate::compute::stack::Stack;
use crate::error::Result;
use crate::math::linalg::operator_norm;

pub struct Operator {
    /// After this many, a GPU leaves a matrix to the host.
    pub gpu_steps: usize,
}

impl Operator {
    pub const USUAL: Self = Self { gpu_steps: MAX_STEPS };
}

impl Norm for Operator {
    fn traits(&self) -> Traits {
        Traits {
            symbols: ["‖Q − K‖_{op}", "‖K‖_{op}"],
            words: "in operator norm",
            growth: 1,
            sums_squares: false,
            tolerance: 1e-6,
            large_from: LARGE_FROM,
        }
    }

    fn on_cpu(&self, matrix: &[f64], go_on: &dyn Fn() -> Result<()>) -> Result<f64> {
        operator_norm(matrix, matrix.len().isqrt(), go_on)
    }

    fn on_gpu(&self, recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<Measured> {
        let norms = Norms::record(recorder, matrices, self.gpu_steps)?;
        Ok(Box::new(move |readings, nth| norms.get(readings, nth)))
    }
}
