//! Attention on a GPU, where the heads of all trials are one stack.

use crate::backend::gpu::Recorder;
use crate::compute::columns::Reduction;
use crate::compute::multiply::{multiply, packed};
use crate::compute::product::Product;
use crate::compute::softmax::{self, Mask, MaskedTile};
use crate::compute::stack::Stack;
use crate::error::Result;

/// The queries in a tile.
pub const TILE: usize = 256;

pub struct Heads {
    queries: Stack,
    /// These two have a copy for each head of queries.
    keys: Stack,
    values: Stack,
    /// The heads of queries that share keys and values.
    group: usize,
    mask: Mask,
    entropies: Stack,
}

fn columns(stack: &Stack, columns: &std::ops::Range<usize>) -> Stack {
    stack.part(0..stack.rows, columns.clone())
}

impl Heads {
    pub fn new(recorder: &mut Recorder<'_>, [queries, keys, values]: [&Stack; 3], mask: Mask) -> Result<Self> {
        let group = queries.count / keys.count;
        let mut for_each_head = |shared: &Stack| match group {
            1 => Ok(shared.clone()),
            _ => {
                let copies = packed(recorder, shared)?.as_rows(1).repeated(group);
                multiply(recorder, &[&copies]).map(|copies| copies.reshaped(queries.shape()))
            }
        };
        let (keys, values) = (for_each_head(keys)?, for_each_head(values)?);
        let entropies = Stack::blank(recorder, [queries.count, 1, queries.columns])?;
        Ok(Self { queries: queries.clone(), keys, values, group, mask, entropies })
    }

    fn shares(&self, recorder: &mut Recorder<'_>, tile: &MaskedTile) -> Result<Stack> {
        let (keys, queries) = (columns(&self.keys, &tile.rows), columns(&self.queries, &tile.columns));
        let logits = Product::new(&keys, &queries).record(recorder)?;
        softmax::record(recorder, &logits, (tile, self.mask), &columns(&self.entropies, &tile.columns))
    }

    /// The outputs, and a row of the entropies summed over each trial's `heads`.
    pub fn forward(&self, recorder: &mut Recorder<'_>, heads: usize) -> Result<[Stack; 2]> {
        let shape @ [count, _, tokens] = self.queries.shape();
        let outputs = Stack::blank(recorder, shape)?;
        for tile in self.mask.tiles(tokens, TILE) {
            let (shares, values) = (self.shares(recorder, &tile)?, columns(&self.values, &tile.rows));
            Product::new(values.transposed(), &shares).record_into(
                recorder,
                &columns(&outputs, &tile.columns),
                false,
            )?;
        }
        let by_trial = self.entropies.reshaped([count / heads, heads, tokens]);
        Ok([outputs, Reduction::Sums(1.0).record(recorder, &by_trial, None)?])
    }

    /// The gradients in the queries, the keys and the values.
    pub fn backward(&self, recorder: &mut Recorder<'_>, gradient: &Stack) -> Result<[Stack; 3]> {
        let shape @ [count, rows, tokens] = self.queries.shape();
        let are_sums = tokens > TILE;
        let start = if are_sums { Stack::zeros } else { Stack::blank };
        let (in_queries, in_keys, in_values) =
            (Stack::blank(recorder, shape)?, start(recorder, shape)?, start(recorder, shape)?);
        for tile in self.mask.tiles(tokens, TILE) {
            let [queries, gradient, in_queries] =
                [&self.queries, gradient, &in_queries].map(|stack| columns(stack, &tile.columns));
            let [keys, values, in_keys, in_values] =
                [&self.keys, &self.values, &in_keys, &in_values].map(|stack| columns(stack, &tile.rows));
            let (shares, in_shares) =
                (self.shares(recorder, &tile)?, Product::new(&values, &gradient).record(recorder)?);
            let minus_means = Reduction::Dots(&in_shares, -1.0).record(recorder, &shares, None)?;
            let in_logits = multiply(recorder, &[&shares, &in_shares, &shares, &minus_means])?;
            Product::new(keys.transposed(), &in_logits).record_into(recorder, &in_queries, false)?;
            Product::new(queries.transposed(), in_logits.transposed()).record_into(recorder, &in_keys, are_sums)?;
            Product::new(gradient.transposed(), shares.transposed()).record_into(recorder, &in_values, are_sums)?;
        }
        let mut by_group = |each: Stack| match self.group {
            1 => Ok(each),
            group => Reduction::Sums(1.0)
                .record(recorder, &each.as_rows(group), None)
                .map(|sums| sums.reshaped([count / group, rows, tokens])),
        };
        Ok([in_queries, by_group(in_keys)?, by_group(in_values)?])
    }
}
