//! The softmax down each column, with its entropy: the twin of `shaders/softmax.wgsl`.
//!
//! With gaps gᵢ below the column's largest entry and S = Σ exp gᵢ, the entropy is ln S − Σ gᵢ exp gᵢ / S.

use std::ops::Range;
use std::sync::LazyLock;

use fearless_simd::prelude::*;

use super::columns::{WORKGROUP, largest_size, maximum, shared_out};
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;
use crate::math::elementary::exp;
use crate::math::lanes::{Floats, LANES, vectorized};
use crate::math::largest;
use crate::model::expr::Expr;
use crate::model::function::Function;

/// A smaller share than e to this power adds nothing in f32, and would make slow subnormal products.
const LEAST_GAP: f32 = -40.0;
/// Its exponential is exactly 0.
const NEGLIGIBLE: f32 = -100.0;

shader_struct!(Params {
    logits: View,
    shares: View,
    entropies: View,
    peaks: View,
    rows: u32,
    columns: u32,
    across: u32,
    diagonal: u32,
    before: u32,
    after: u32,
});

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let limits = source::float_constants(&[("LEAST_GAP", LEAST_GAP), ("NEGLIGIBLE", NEGLIGIBLE)]);
    let exponential = source::activation(&Expr::call(Function::Exp, Expr::X));
    Shader::new(&[&source::stacks(WORKGROUP), &limits, &exponential, shader!("reduce"), shader!("softmax")], 1, 3)
});

/// How many rows a column sees on each side of the diagonal.
#[derive(Clone, Copy)]
pub struct Mask {
    pub before: usize,
    pub after: usize,
}

/// Some columns of a square matrix, with the rows that any of them sees. Those are widened to whole quads.
pub struct MaskedTile {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// Of the logits that a column sees, in one head or over several.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// Summed over the heads.
    pub entropy: f64,
    /// The largest size of a logit.
    pub peak: f64,
}

impl Summary {
    pub fn and(self, other: Self) -> Self {
        Self { entropy: self.entropy + other.entropy, peak: self.peak.max(other.peak) }
    }
}

impl Mask {
    pub fn seen(self, column: usize, size: usize) -> Range<usize> {
        column.saturating_sub(self.before)..size.min(column.saturating_add(self.after).saturating_add(1))
    }

    /// Tiles of `width` columns that between them hold all that is seen.
    pub fn tiles(self, size: usize, width: usize) -> impl Iterator<Item = MaskedTile> {
        (0..size).step_by(width).map(move |first| {
            let columns = first..size.min(first + width);
            let (start, end) = (self.seen(first, size).start, self.seen(columns.end - 1, size).end);
            MaskedTile { rows: start - start % 4..size.min(end.next_multiple_of(4)), columns }
        })
    }
}

/// Turns a column of whole vectors from logits into shares, which are 0 outside `seen`.
pub fn in_f32(column: &mut [f32], seen: Range<usize>) -> Summary {
    let (top, peak) = (maximum(&column[seen.clone()]), largest_size(&column[seen.clone()]).into());
    column[..seen.start].fill(f32::MIN);
    column[seen.end..].fill(f32::MIN);
    let vectors = column.as_chunks_mut::<LANES>().0;
    let [total, weighted] = vectorized!(simd => {
        let [mut total, mut weighted] = [Floats::splat(simd, 0.0); 2];
        for values in vectors.iter_mut() {
            let gap = Floats::load_array_ref(simd, values) - top;
            let gap = gap.simd_gt(LEAST_GAP).select(gap, Floats::splat(simd, NEGLIGIBLE));
            let term = exp(gap);
            (total, weighted) = (total + term, weighted + term * gap);
            term.store_array(values);
        }
        let sums = [total, weighted].map(|lanes| lanes.to_array().into_iter().map(f64::from).sum::<f64>());
        let inverse = sums[0].recip() as f32;
        for values in vectors.iter_mut() {
            (Floats::load_array_ref(simd, values) * inverse).store_array(values);
        }
        sums
    });
    Summary { entropy: total.ln() - weighted / total, peak }
}

pub fn in_f64(column: &mut [f64], seen: Range<usize>) -> Summary {
    column[..seen.start].fill(0.0);
    column[seen.end..].fill(0.0);
    let (column, mut total, mut weighted) = (&mut column[seen], 0.0, 0.0);
    let (top, peak) =
        (column.iter().copied().fold(f64::MIN, f64::max), largest(column.iter().map(|value| value.abs())));
    for value in column.iter_mut() {
        let gap = *value - top;
        *value = gap.exp();
        (total, weighted) = (total + *value, weighted + *value * gap);
    }
    column.iter_mut().for_each(|value| *value /= total);
    Summary { entropy: total.ln() - weighted / total, peak }
}

/// The shares of a tile's logits. Their entropies and their peaks go to rows as long as the tile is wide.
pub fn record(
    recorder: &mut Recorder<'_>,
    logits: &Stack,
    (tile, mask): (&MaskedTile, Mask),
    [entropies, peaks]: &[Stack; 2],
) -> Result<Stack> {
    let shape @ [count, rows, columns] = logits.shape();
    assert_eq!([entropies.shape(), peaks.shape()], [[count, 1, columns]; 2], "the shader trusts these shapes");
    let (shares, (across, work)) = (Stack::blank(recorder, shape)?, shared_out(shape, 6.0));
    let params = Params {
        logits: logits.view(),
        shares: shares.view(),
        entropies: entropies.view(),
        peaks: peaks.view(),
        rows: rows as u32,
        columns: columns as u32,
        across,
        diagonal: (tile.columns.start - tile.rows.start) as u32,
        before: mask.before.min(rows) as u32,
        after: mask.after.min(rows) as u32,
    };
    recorder
        .dispatch(&SHADER, &params, &[&logits.buffer, &shares.buffer, &entropies.buffer, &peaks.buffer], work)
        .map(|()| shares)
}
