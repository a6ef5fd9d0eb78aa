//! Fills a batch of random matrices: the twin of `shaders/draw.wgsl`.

use super::matrix::{Band, Matrix};
use super::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use super::trials::{Numbered, Numbering};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;
use crate::math::lanes::{LANES, TILE, map_lanes, vectorized};
use crate::rng::counter::{Counter, Field, Key, Purpose, Walk, counter, in_stratum};
use crate::rng::draws::{Draws, Recipe};

/// Drawing a normal takes about as long as this many multiply-adds.
pub const NORMAL_WORK: f64 = 40.0;

shader_struct!(Params {
    out: View,
    trials: Numbering,
    key_low: u32,
    key_high: u32,
    first_neuron: u32,
    rows: u32,
    columns: u32,
    scaled_rows: u32,
    last_scale: f32,
    transposed: u32,
    first_block: u32,
});

/// One matrix a trial, with a neuron in each column. An entry does not depend on the matrix's size.
#[derive(Clone)]
pub struct Draw<'a> {
    pub key: Key,
    pub purpose: Purpose,
    /// From 0.
    pub layer: usize,
    pub rows: usize,
    /// The rows that are passed over, in fours.
    pub first_quad: usize,
    pub neurons: std::ops::Range<usize>,
    pub recipe: Recipe,
    /// A factor for each row. The last serves all further rows.
    pub scales: &'a [f32],
}

impl Draw<'_> {
    /// Standard normals.
    pub fn normal(key: Key, purpose: Purpose, rows: usize, columns: usize) -> Self {
        Self {
            key,
            purpose,
            layer: 0,
            rows,
            first_quad: 0,
            neurons: 0..columns,
            recipe: Recipe::NORMAL,
            scales: &[1.0],
        }
    }

    fn counter(&self, trial: u64, neuron: usize, quad: usize) -> Counter {
        in_stratum(counter(self.purpose, trial, neuron as u32, (self.first_quad + quad) as u32), self.layer)
    }

    pub fn on_cpu(&self, trials: &[u64]) -> Matrix {
        Matrix::in_bands([trials.len(), self.rows, self.neurons.len()], |draws: &mut Draws, band| {
            let Band { item, first_row, values, stride } = band;
            for (quad, rows) in (first_row / 4..).zip(values.chunks_mut(4 * stride)) {
                for first in (0..stride).step_by(TILE) {
                    let len = TILE.min(stride - first);
                    let start = self.counter(trials[item], self.neurons.start + first, quad);
                    draws.fill(self.key, &Walk::along(start, Field::Neuron), len / LANES, &self.recipe);
                    for (offset, (row, drawn)) in rows.chunks_exact_mut(stride).zip(&draws.values).enumerate() {
                        let scale = self.scales[(4 * quad + offset).min(self.scales.len() - 1)];
                        vectorized!(simd => map_lanes!(simd, row[first..first + len], |value in drawn| value * scale));
                    }
                }
            }
        })
    }

    /// `shader` must be the one for this recipe.
    pub fn record(&self, recorder: &mut Recorder<'_>, shader: &Shader, trials: &Numbered) -> Result<Stack> {
        let out = Stack::blank(recorder, [trials.count, self.rows, self.neurons.len()])?;
        self.record_into(recorder, shader, trials, &out, false).map(|()| out)
    }

    /// With `transposed`, a neuron has a row of `out`.
    pub fn record_into(
        &self,
        recorder: &mut Recorder<'_>,
        shader: &Shader,
        trials: &Numbered,
        out: &Stack,
        transposed: bool,
    ) -> Result<()> {
        let (count, rows, columns) = (trials.count, self.rows, self.neurons.len());
        let shape = if transposed { [count, columns, rows] } else { [count, rows, columns] };
        assert_eq!(out.shape(), shape, "the shader trusts this shape");
        let (&last_scale, leading) = self.scales.split_last().expect("a draw has a scale");
        let [_, _, first_neuron, first_block] = self.counter(0, self.neurons.start, 0);
        let params = Params {
            out: out.view(),
            trials: trials.numbering,
            key_low: self.key[0],
            key_high: self.key[1],
            first_neuron,
            rows: rows as u32,
            columns: columns as u32,
            scaled_rows: leading.len() as u32,
            last_scale,
            transposed: transposed.into(),
            first_block,
        };
        let scales = if leading.is_empty() { trials.blocks.clone() } else { recorder.upload(leading)? };
        let work = source::items(count * rows.div_ceil(4) * columns.div_ceil(4), 16.0 * NORMAL_WORK);
        recorder.dispatch(shader, &params, &[&trials.blocks, &scales, &out.buffer], work)
    }
}

pub fn shader(recipe: &Recipe, int64: bool) -> Shader {
    let shared = source::draws(recipe, int64, Functions::Own) + &source::stacks(ITEM_GROUP);
    Shader::new(&[&shared, shader!("trials"), shader!("block"), shader!("draw")], 2, 1)
}
