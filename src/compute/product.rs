//! Products of batches of matrices: the twin of `shaders/product.wgsl`. The CPU uses faer.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};

use super::matrix::{HostMatrix, Matrix, Shaders};
use super::source::shader_struct;
use crate::backend::gpu::{Buffer, Shader};
use crate::error::Result;
use crate::math::linalg::lower_gram;

const SIDE: usize = 64;
const STEP: usize = 16;
/// The inner length of one dispatch. It keeps loops and dispatches short, and is fixed so that
/// sums are grouped alike whatever the batch.
const SLICE: usize = 512;

shader_struct!(Params {
    rows: u32,
    columns: u32,
    first: u32,
    last: u32,
    a_outer_stride: u32,
    a_inner_stride: u32,
    a_batch_stride: u32,
    b_outer_stride: u32,
    b_inner_stride: u32,
    b_batch_stride: u32,
    lower_only: u32,
});

pub(super) fn on_cpu(a: &HostMatrix, b: &HostMatrix) -> HostMatrix {
    HostMatrix::build([a.batch.max(b.batch), a.rows, b.columns], |item, out, stride| {
        // Transposed, because faer is fastest writing down columns.
        let out = MatMut::from_column_major_slice_with_stride_mut(out, b.columns, a.rows, stride);
        matmul(out, Accum::Replace, b.item(item).transpose(), a.item(item).transpose(), 1.0, Par::Seq);
    })
}

pub(super) fn gram_on_cpu(a: &HostMatrix) -> HostMatrix {
    HostMatrix::build([a.batch, a.rows, a.rows], |item, out, stride| {
        lower_gram(
            MatMut::from_column_major_slice_with_stride_mut(out, a.rows, a.rows, stride).transpose_mut(),
            a.item(item),
        );
    })
}

pub(super) fn shader() -> Shader {
    Shader { source: include_str!("../../shaders/product.wgsl").into(), inputs: 2, outputs: 2 }
}

pub(super) fn on_gpu(
    ops: &Shaders<'_>,
    a: &Matrix<Buffer>,
    b: &Matrix<Buffer>,
    lower_only: bool,
) -> Result<Matrix<Buffer>> {
    assert!(a.columns == b.rows && (a.batch == b.batch || a.batch.min(b.batch) == 1), "the shader trusts these shapes");
    let out = ops.blank([a.batch.max(b.batch), a.rows, b.columns])?;
    let (across, down) = (b.columns.div_ceil(SIDE), a.rows.div_ceil(SIDE));
    let tiles = if lower_only { down * (down + 1) / 2 } else { across * down };
    for first in (0..a.columns).step_by(SLICE) {
        let last = a.columns.min(first + SLICE);
        let params = Params {
            rows: a.rows as u32,
            columns: b.columns as u32,
            first: first as u32,
            last: last as u32,
            a_outer_stride: a.row_stride as u32,
            a_inner_stride: a.column_stride as u32,
            a_batch_stride: a.batch_stride as u32,
            b_outer_stride: b.column_stride as u32,
            b_inner_stride: b.row_stride as u32,
            b_batch_stride: b.batch_stride as u32,
            lower_only: lower_only.into(),
        };
        let groups = [across, down, out.batch].map(|count| count as u32);
        ops.gpu.dispatch(&shader(), &params, &[&a.buffer, &b.buffer, &out.buffer, &ops.ledger], groups)?;
        ops.expect_work(out.batch * tiles * (last - first).div_ceil(STEP));
    }
    Ok(out)
}
