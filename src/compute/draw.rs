//! Fills a batch of random matrices: the twin of `shaders/draw.wgsl`.

use super::matrix::{HostMatrix, Matrix, Shaders};
use super::source::{self, shader_struct};
use crate::backend::gpu::{Buffer, Shader};
use crate::error::Result;
use crate::math::lanes::{LANES, TILE, map_lanes, vectorized};
use crate::rng::counter::{Field, Key, Purpose, Walk, counter};
use crate::rng::draws::{Draws, Recipe};

shader_struct!(Params {
    key_low: u32,
    key_high: u32,
    first_neuron: u32,
    batch: u32,
    rows: u32,
    columns: u32,
    last_scale: u32
});

/// One matrix a trial, with a neuron in each column. An entry does not depend on the matrix's size.
#[derive(Clone)]
pub struct Draw<'a> {
    pub key: Key,
    pub purpose: Purpose,
    pub trials: &'a [u64],
    pub rows: usize,
    pub neurons: std::ops::Range<usize>,
    pub recipe: Recipe,
    /// A factor for each row. The last serves all further rows.
    pub scales: &'a [f32],
}

impl<'a> Draw<'a> {
    /// Standard normals.
    pub fn normal(key: Key, purpose: Purpose, trials: &'a [u64], rows: usize, columns: usize) -> Self {
        Self { key, purpose, trials, rows, neurons: 0..columns, recipe: Recipe::NORMAL, scales: &[1.0] }
    }

    fn shape(&self) -> [usize; 3] {
        [self.trials.len(), self.rows, self.neurons.len()]
    }
}

pub(super) fn on_cpu(draw: &Draw<'_>) -> HostMatrix {
    let mut draws = Draws::default();
    HostMatrix::build(draw.shape(), |item, values, stride| {
        for (quad, rows) in values.chunks_mut(4 * stride).enumerate() {
            for first in (0..stride).step_by(TILE) {
                let len = TILE.min(stride - first);
                let start = counter(draw.purpose, draw.trials[item], (draw.neurons.start + first) as u32, quad as u32);
                draws.fill(draw.key, &Walk::along(start, Field::Neuron), len / LANES, &draw.recipe);
                for (offset, (row, drawn)) in rows.chunks_exact_mut(stride).zip(&draws.values).enumerate() {
                    let scale = draw.scales[(4 * quad + offset).min(draw.scales.len() - 1)];
                    vectorized!(simd => map_lanes!(simd, row[first..first + len], |value in drawn| value * scale));
                }
            }
        }
    })
}

pub(super) fn shader(recipe: &Recipe, int64: bool) -> Shader {
    Shader {
        source: source::draws(recipe, int64) + &source::item_numbering() + include_str!("../../shaders/draw.wgsl"),
        inputs: 2,
        outputs: 2,
    }
}

pub(super) fn on_gpu(ops: &Shaders<'_>, draw: &Draw<'_>) -> Result<Matrix<Buffer>> {
    let (gpu, out) = (ops.gpu, ops.blank(draw.shape())?);
    let [batch, rows, columns] = draw.shape().map(|size| size as u32);
    let first_neuron = counter(draw.purpose, 0, draw.neurons.start as u32, 0)[2];
    let last_scale = draw.scales.len() as u32 - 1;
    let params = Params { key_low: draw.key[0], key_high: draw.key[1], first_neuron, batch, rows, columns, last_scale };
    let items = (batch * rows.div_ceil(4) * columns) as usize;
    let buffers = [&gpu.upload(draw.trials)?, &gpu.upload(draw.scales)?, &*out.buffer, &ops.ledger];
    gpu.dispatch(&shader(&draw.recipe, gpu.tuning.int64), &params, &buffers, source::item_grid(items))?;
    ops.expect_work(items.div_ceil(source::ITEM_GROUP));
    Ok(out)
}
