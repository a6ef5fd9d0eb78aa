//! How heavy a layered network's kernel is, roughly, from a few narrow networks on one point.
//!
//! A plain chain has a recursion for this. For other networks, it is the variance of ln Q that a lognormal law would
//! have with the same upper tail. That falls as 1/N, so narrow networks show it for all widths.

use rayon::prelude::*;

use super::design::Design;
use super::program::{Inputs, Prepared};
use crate::compute::ops::cpu::CpuOps;
use crate::compute::ops::host_values::as_f64;
use crate::compute::ops::interface::{Arithmetic, Program};
use crate::error::Result;
use crate::math::special::normal_quantile;
use crate::rng::counter::{RESERVED_INDICES, key};
use crate::watch::Watch;

const WIDTHS: [usize; 4] = [2, 8, 32, 128];
/// The trials are fewer in a deep network, to draw about this many layers at each width.
const LAYERS_DRAWN: usize = 20_000;
const UPPER_SHARE: f64 = 0.1;
/// For the noise of so few trials.
const CAUTION: f64 = 1.3;
/// No number of trials is enough for more.
const HOPELESS: f64 = 100.0;

/// For each depth, the variance at each of a few widths, for an input of this length.
pub fn log_variances(design: &Design, length: f64, watch: &Watch) -> Result<Vec<Vec<f64>>> {
    let program = Prepared::new(design, &Inputs::of_lengths(&[length], 9.5), watch)?;
    let trials = (LAYERS_DRAWN / design.outline.draws).clamp(64, 1024) as u64;
    let phase = watch.begin("drawing a few narrow networks", design.depths() * WIDTHS.len());
    let at = |depth: usize, width: usize| {
        let of_trial = |trial: u64| {
            let (constants, go_on, mut found) = (program.constants(), &|| phase.advance(0), 0.0);
            let trial = RESERVED_INDICES + trial;
            let ops = CpuOps::new(constants, key(0), trial, Arithmetic::F32, go_on);
            program.draw(&ops, width, &[depth], &mut |_, kernel| {
                found = if ops.has_strayed() { f64::INFINITY } else { as_f64(kernel)[(0, 0)] };
                Ok(())
            })?;
            Ok(found)
        };
        let kernels = (0..trials).into_par_iter().map(of_trial).collect::<Result<Vec<f64>>>()?;
        phase.advance(1).map(|()| log_variance(kernels))
    };
    design.networks.iter().flatten().map(|stage| WIDTHS.iter().map(|&width| at(stage.depth, width)).collect()).collect()
}

/// The larger of what the upper quantiles and the first two moments show.
fn log_variance(mut kernels: Vec<f64>) -> f64 {
    kernels.sort_by(f64::total_cmp);
    let quantile = |share: f64| kernels[(share * kernels.len() as f64) as usize];
    let by_quantiles = ((quantile(1.0 - UPPER_SHARE) / quantile(0.5)).ln() / normal_quantile(UPPER_SHARE)).powi(2);
    let moment = |power: i32| kernels.iter().map(|kernel| kernel.powi(power)).sum::<f64>() / kernels.len() as f64;
    let by_moments = (moment(2) / moment(1).powi(2)).ln();
    match kernels[kernels.len() - 1] {
        0.0 => 0.0,
        f64::INFINITY => HOPELESS,
        // The median is 0 where most networks are dead.
        _ if !by_quantiles.is_finite() => by_moments,
        _ => by_quantiles.max(by_moments).min(HOPELESS),
    }
}

/// At any width, from the pilots' widths on each side of it.
pub fn at_width(log_variances: &[f64], width: usize) -> f64 {
    let above = WIDTHS.partition_point(|&known| known < width).min(WIDTHS.len() - 1);
    let below = WIDTHS.partition_point(|&known| known <= width).max(1) - 1;
    CAUTION * [below, above].map(|at| log_variances[at] * WIDTHS[at] as f64).into_iter().fold(0.0, f64::max)
        / width as f64
}
