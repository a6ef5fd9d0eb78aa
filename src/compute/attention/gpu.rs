//! Attention on a GPU, where the heads of all trials are one stack.

use std::sync::LazyLock;

use super::Scoring;
use crate::backend::gpu::{Recorder, Shader};
use crate::compute::columns::Reduction;
use crate::compute::features::{self, DeviceMap};
use crate::compute::multiply::{multiply, packed};
use crate::compute::product::Product;
use crate::compute::softmax::{self, MaskedTile};
use crate::compute::stack::Stack;
use crate::error::Result;
use crate::model::parse::parse;

/// The queries in a tile.
pub const TILE: usize = 256;

/// The soft cap at 1, and its slope as a function of its value.
static CAPPING: LazyLock<[Shader; 2]> = LazyLock::new(|| {
    ["tanh(x)", "1 - x^2"].map(|formula| features::shader(Some(&parse(formula, 0).expect("it is right"))))
});

pub struct Heads {
    queries: Stack,
    /// These two have a copy for each head of queries.
    keys: Stack,
    values: Stack,
    /// The heads of queries that share keys and values.
    group: usize,
    scoring: Scoring,
    /// A row of entropies for each head, and one of peaks.
    summaries: [Stack; 2],
}

fn columns(stack: &Stack, columns: &std::ops::Range<usize>) -> Stack {
    stack.part(0..stack.rows, columns.clone())
}

/// Each matrix this many times in a row.
pub fn repeated(recorder: &mut Recorder<'_>, stack: &Stack, times: usize) -> Result<Stack> {
    if times == 1 {
        return Ok(stack.clone());
    }
    let copies = packed(recorder, stack)?.as_rows(1).repeated(times);
    Ok(multiply(recorder, &[&copies])?.reshaped([stack.count * times, stack.rows, stack.columns]))
}

/// The sum of each run of this many matrices.
pub fn summed(recorder: &mut Recorder<'_>, stack: &Stack, run: usize) -> Result<Stack> {
    if run == 1 {
        return Ok(stack.clone());
    }
    let as_rows = packed(recorder, stack)?.as_rows(run);
    Ok(Reduction::Sums(1.0).record(recorder, &as_rows, None)?.reshaped([stack.count / run, stack.rows, stack.columns]))
}

/// `scale` · φ(`gain` · x), for the shader's φ.
fn mapped(recorder: &mut Recorder<'_>, shader: &Shader, values: &Stack, gain_and_scale: [f32; 2]) -> Result<Stack> {
    let scalings = Stack::upload(recorder, [1, 2, values.columns], |_, row, _| gain_and_scale[row])?;
    let out = Stack::blank(recorder, values.shape())?;
    DeviceMap::Activation { shader, scalings: Some(&scalings) }.record_into(recorder, values, &out, false).map(|()| out)
}

impl Heads {
    pub fn new(recorder: &mut Recorder<'_>, [queries, keys, values]: [&Stack; 3], scoring: Scoring) -> Result<Self> {
        let (group, rows) = (queries.count / keys.count, [queries.count, 1, queries.columns]);
        let (keys, values) = (repeated(recorder, keys, group)?, repeated(recorder, values, group)?);
        let summaries = [Stack::blank(recorder, rows)?, Stack::blank(recorder, rows)?];
        Ok(Self { queries: queries.clone(), keys, values, group, scoring, summaries })
    }

    /// A tile's logits, and its shares.
    fn shares(&self, recorder: &mut Recorder<'_>, tile: &MaskedTile) -> Result<[Stack; 2]> {
        let (keys, queries) = (columns(&self.keys, &tile.rows), columns(&self.queries, &tile.columns));
        let mut logits = Product::new(&keys, &queries).record(recorder)?;
        if let Some(cap) = self.scoring.cap {
            logits = mapped(recorder, &CAPPING[0], &logits, [cap.recip(), cap])?;
        }
        let summaries = self.summaries.each_ref().map(|rows| columns(rows, &tile.columns));
        softmax::record(recorder, &logits, (tile, self.scoring.mask), &summaries).map(|shares| [logits, shares])
    }

    /// The outputs, and over each trial's `heads`, a row of the summed entropies and one of the largest peaks.
    pub fn forward(&self, recorder: &mut Recorder<'_>, heads: usize) -> Result<[Stack; 3]> {
        let shape @ [count, _, tokens] = self.values.shape();
        let outputs = Stack::blank(recorder, shape)?;
        for tile in self.scoring.mask.tiles(tokens, TILE) {
            let ([_, shares], values) = (self.shares(recorder, &tile)?, columns(&self.values, &tile.rows));
            Product::new(values.transposed(), &shares).record_into(
                recorder,
                &columns(&outputs, &tile.columns),
                false,
            )?;
        }
        let [entropies, peaks] = self.summaries.each_ref().map(|rows| rows.reshaped([count / heads, heads, tokens]));
        Ok([
            outputs,
            Reduction::Sums(1.0).record(recorder, &entropies, None)?,
            Reduction::Maxima.record(recorder, &peaks, None)?,
        ])
    }

    /// The gradients in the queries, the keys and the values.
    pub fn backward(&self, recorder: &mut Recorder<'_>, gradient: &Stack) -> Result<[Stack; 3]> {
        let shape @ [_, _, tokens] = self.queries.shape();
        let are_sums = tokens > TILE;
        let start = if are_sums { Stack::zeros } else { Stack::blank };
        let (in_queries, in_keys, in_values) =
            (Stack::blank(recorder, shape)?, start(recorder, shape)?, start(recorder, self.values.shape())?);
        for tile in self.scoring.mask.tiles(tokens, TILE) {
            let [queries, gradient, in_queries] =
                [&self.queries, gradient, &in_queries].map(|stack| columns(stack, &tile.columns));
            let [keys, values, in_keys, in_values] =
                [&self.keys, &self.values, &in_keys, &in_values].map(|stack| columns(stack, &tile.rows));
            let ([logits, shares], in_shares) =
                (self.shares(recorder, &tile)?, Product::new(&values, &gradient).record(recorder)?);
            let minus_means = Reduction::Dots(&in_shares, -1.0).record(recorder, &shares, None)?;
            let mut in_logits = multiply(recorder, &[&shares, &in_shares, &shares, &minus_means])?;
            if let Some(cap) = self.scoring.cap {
                let slopes = mapped(recorder, &CAPPING[1], &logits, [cap.recip(), 1.0])?;
                in_logits = multiply(recorder, &[&in_logits, &slopes])?;
            }
            Product::new(keys.transposed(), &in_logits).record_into(recorder, &in_queries, false)?;
            Product::new(queries.transposed(), in_logits.transposed()).record_into(recorder, &in_keys, are_sums)?;
            Product::new(gradient.transposed(), shares.transposed()).record_into(recorder, &in_values, are_sums)?;
        }
        Ok([in_queries, summed(recorder, &in_keys, self.group)?, summed(recorder, &in_values, self.group)?])
    }
}
