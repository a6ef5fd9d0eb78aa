//! The tangent kernels of a few untrained networks that are no part of a run.

use faer::Mat;
use rayon::prelude::*;

use crate::compute::ops::cpu::CpuOps;
use crate::compute::ops::host_values::as_f64;
use crate::compute::ops::interface::{Arithmetic, Matrix, Program};
use crate::error::Result;
use crate::network::design::Design;
use crate::network::program::{Inputs, Prepared};
use crate::rng::counter::{RESERVED_INDICES, key};
use crate::watch::Watch;

/// The design has one network. Those that stray are left out.
pub fn pilot_kernels(
    design: &Design,
    inputs: &Inputs,
    width: usize,
    count: usize,
    watch: &Watch,
) -> Result<Vec<Mat<f64>>> {
    let (program, phase) = (Prepared::new(design, inputs, watch)?, watch.begin("drawing a pilot of networks", count));
    let (units, go_on) = (&program.units[0], || phase.advance(0));
    let draw = |nth: usize| {
        let ops = CpuOps::new(program.constants(), key(0), RESERVED_INDICES + nth as u64, Arithmetic::F32, &go_on);
        let mut found = None;
        program.draw(&ops, width, &[design.networks[0][0].depth], &mut |_, kernel: &Matrix| {
            found = Some(Mat::from_fn(units.len(), units.len(), |i, j| as_f64(kernel)[(i, j)] * units[i] * units[j]));
            Ok(())
        })?;
        phase.advance(1).map(|()| found.filter(|_| !ops.has_strayed()))
    };
    Ok((0..count).into_par_iter().map(draw).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
