//! Operator norms of symmetric matrices: the host's side of `shaders/norm.wgsl`.

use std::sync::LazyLock;

use super::sizes::Sizes;
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{LOOP_BUDGET, Readings, Recorder, Shader, Ticket, Work};
use crate::error::Result;

/// Kernels of real data need some twenty steps, and a spectrum with no gaps about a hundred.
pub const MAX_STEPS: usize = 256;
/// An invocation has a column, or several of a large matrix.
const WORKGROUPS: [usize; 2] = [64, 256];
/// From this size on, a matrix gets the larger workgroup.
pub const LARGE_FROM: usize = 2 * WORKGROUPS[0] + 1;
/// A bound on the loop iterations of all the tests for convergence.
const TESTING_LOOPS: usize = 16_000;

shader_struct!(Params { matrices: View, size: u32, bands: u32, tiles: u32, first_round: u32, last_round: u32 });

pub(super) static SHADERS: LazyLock<[Shader; 2]> = LazyLock::new(|| {
    let steps = source::constants(&[("MAX_STEPS", MAX_STEPS as u64)]);
    WORKGROUPS.map(|size| Shader::new(&[&source::stacks(size), &steps, shader!("reduce"), shader!("norm")], 2, 3))
});

/// The device memory that one matrix needs besides itself.
pub fn bytes_each(size: usize) -> f64 {
    8.0 * (size + MAX_STEPS + 16) as f64
}

/// Norms on their way back to the host.
pub struct Norms(Ticket);

impl Norms {
    /// Gives up on a matrix after `steps`.
    pub fn record(recorder: &mut Recorder<'_>, matrices: &Stack, steps: usize) -> Result<Self> {
        assert!((1..=MAX_STEPS).contains(&steps), "the shader has room for no more steps");
        let ([count, size, _], sizes) = (matrices.shape(), Sizes::record(recorder, matrices)?);
        let variant = usize::from(size >= LARGE_FROM);
        let (tile, columns_each) = (4 * WORKGROUPS[variant], size.div_ceil(WORKGROUPS[variant]));
        let (tiles, tile_rows) = (size.div_ceil(tile), tile.min(size));
        let loops_a_round = columns_each * (tile_rows / 8 + 8) + 32;
        let (rounds, rounds_at_once) = (steps * tiles, ((LOOP_BUDGET - TESTING_LOOPS) / loops_a_round).max(1));
        let vectors = recorder.scratch(2 * count * size)?;
        let (saved, norms) = (recorder.scratch(2 * count * (MAX_STEPS + 2))?, recorder.scratch(count)?);
        for first_round in (0..rounds).step_by(rounds_at_once) {
            let last_round = rounds.min(first_round + rounds_at_once);
            let params = Params {
                matrices: matrices.view(),
                size: size as u32,
                bands: sizes.bands as u32,
                tiles: tiles as u32,
                first_round: first_round as u32,
                last_round: last_round as u32,
            };
            // Most matrices are done within a tenth of the steps, and then cost nothing.
            let each =
                0.1 * (last_round - first_round) as f64 * source::QUAD_WORK * (tile_rows * size / 4 + 256) as f64;
            let buffers = [&matrices.buffer, &sizes.buffer, &vectors, &saved, &norms];
            recorder.dispatch(&SHADERS[variant], &params, &buffers, Work { groups: count, each })?;
        }
        recorder.fetch(&norms, count).map(Self)
    }

    /// `None` if the iteration did not converge.
    pub fn get(&self, readings: &Readings, nth: usize) -> Option<f64> {
        Some(readings.get::<f32>(&self.0)[nth].into()).filter(|norm| (0.0..f64::INFINITY).contains(norm))
    }
}
