//! All that the rest of the code knows of a statistic of the whole kernel.

use crate::backend::gpu::{Readings, Recorder};
use crate::compute::stack::Stack;
use crate::error::Result;

/// The norm of the nth matrix, once the device is done. With `None`, the host draws that trial again.
pub type Measured = Box<dyn Fn(&Readings, usize) -> Option<f64>>;

pub trait Norm: Sync {
    fn traits(&self) -> Traits;

    /// Of a symmetric matrix, stored in full. `go_on` may end a long computation with its error.
    fn on_cpu(&self, matrix: &[f64], go_on: &dyn Fn() -> Result<()>) -> Result<f64>;

    /// Of each of a stack of such matrices.
    fn on_gpu(&self, recorder: &mut Recorder<'_>, matrices: &Stack) -> Result<Measured>;
}

pub struct Traits {
    /// As it is typeset, of Q − K and of K.
    pub symbols: [&'static str; 2],
    /// Such as "in operator norm".
    pub words: &'static str,
    /// The norm is at most the largest entry times the points to this power.
    pub growth: i32,
    /// Whether its square is the sum of the entries' squares, so that its mean square follows from their variances.
    pub sums_squares: bool,
    /// The share by which an iteration may leave it off.
    pub tolerance: f64,
    /// From this many points on, it takes another shader, which a run's check must then take too.
    pub large_from: usize,
}
