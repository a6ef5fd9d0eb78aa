//! The softmax down each column of a square matrix, with its entropy: the twin of `shaders/softmax.wgsl`.
//!
//! With gaps gᵢ below the column's largest entry and S = Σ exp gᵢ, the entropy is ln S − Σ gᵢ exp gᵢ / S.

use std::ops::Range;
use std::sync::LazyLock;

use faer::{Mat, MatRef};

use super::columns::{maximum, sum};
use super::matrix::Matrix;
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;
use crate::math::elementary::exp;
use crate::math::lanes::{LANES, map_lanes, vectorized};
use crate::model::expr::Expr;
use crate::model::function::Function;

const WORKGROUP: usize = 64;
/// A smaller share than e to this power adds nothing in f32, and would make slow subnormal products.
const LEAST_GAP: f32 = -40.0;
/// Its exponential is exactly 0.
const NEGLIGIBLE: f32 = -100.0;

shader_struct!(Params { logits: View, shares: View, entropies: View, size: u32, before: u32, after: u32 });

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let limits = source::float_constants(&[("LEAST_GAP", LEAST_GAP), ("NEGLIGIBLE", NEGLIGIBLE)]);
    let exponential = source::activation(&Expr::call(Function::Exp, Expr::X));
    Shader::new(&[&source::stacks(WORKGROUP), &limits, &exponential, shader!("softmax")], 1, 2)
});

/// How many rows a column sees on each side of the diagonal.
#[derive(Clone, Copy)]
pub struct Mask {
    pub before: usize,
    pub after: usize,
}

impl Mask {
    pub fn seen(self, column: usize, size: usize) -> Range<usize> {
        column.saturating_sub(self.before)..size.min(column.saturating_add(self.after).saturating_add(1))
    }
}

/// On the transpose, in which each column is a row. Gives the shares, likewise, and the entropies.
pub fn in_f32(logits: &Matrix, mask: Mask) -> (Matrix, Vec<f64>) {
    let (size, mut entropies) = (logits.rows, Vec::new());
    let shares = Matrix::build([1, size, size], |_, out, stride| {
        let mut gaps = vec![0.0; stride];
        for (column, out) in out.chunks_exact_mut(stride).enumerate() {
            let seen = mask.seen(column, size);
            let vectors = seen.start - seen.start % LANES..seen.end.next_multiple_of(LANES);
            let values = &logits.row(column)[seen.clone()];
            let top = maximum(values);
            gaps[vectors.clone()].fill(NEGLIGIBLE);
            vectorized!(_ => for (gap, value) in gaps[seen.clone()].iter_mut().zip(values) {
                *gap = if value - top > LEAST_GAP { value - top } else { NEGLIGIBLE };
            });
            let (gaps, out) = (&mut gaps[vectors.clone()], &mut out[vectors]);
            vectorized!(simd => map_lanes!(simd, out, |gap in gaps| exp(gap)));
            let total = sum(out);
            let inverse = total.recip() as f32;
            vectorized!(_ => for (share, gap) in out.iter_mut().zip(&mut *gaps) {
                *share *= inverse;
                *gap *= *share;
            });
            entropies.push(total.ln() - sum(gaps));
        }
    });
    (shares, entropies)
}

pub fn in_f64(logits: MatRef<'_, f64>, mask: Mask) -> (Mat<f64>, Vec<f64>) {
    let size = logits.nrows();
    let mut shares = Mat::zeros(size, size);
    let of_column = |column: usize| {
        let seen = mask.seen(column, size);
        let top = seen.clone().map(|row| logits[(row, column)]).fold(f64::MIN, f64::max);
        let gap = |row: usize| logits[(row, column)] - top;
        let total: f64 = seen.clone().map(|row| gap(row).exp()).sum();
        seen.clone().for_each(|row| shares[(row, column)] = gap(row).exp() / total);
        total.ln() - seen.map(|row| shares[(row, column)] * gap(row)).sum::<f64>()
    };
    let entropies = (0..size).map(of_column).collect();
    (shares, entropies)
}

/// The shares, and a row of the entropies.
pub fn record(recorder: &mut Recorder<'_>, logits: &Stack, mask: Mask) -> Result<[Stack; 2]> {
    let shape @ [count, size, columns] = logits.shape();
    assert_eq!(size, columns, "the shader trusts this shape");
    let (shares, entropies) = (Stack::blank(recorder, shape)?, Stack::blank(recorder, [count, 1, size])?);
    let params = Params {
        logits: logits.view(),
        shares: shares.view(),
        entropies: entropies.view(),
        size: size as u32,
        before: mask.before.min(size) as u32,
        after: mask.after.min(size) as u32,
    };
    let groups = (count * size.div_ceil(4)).div_ceil(WORKGROUP);
    let work = Work { groups, each: (6 * size * WORKGROUP) as f64 * source::QUAD_WORK };
    recorder.dispatch(&SHADER, &params, &[&logits.buffer, &shares.buffer, &entropies.buffer], work)?;
    Ok([shares, entropies])
}
