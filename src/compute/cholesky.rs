//! Cholesky factors in f32 of a stack of matrices: the host's side of `shaders/cholesky.wgsl`.

use std::sync::LazyLock;

use super::product::{Finish, Product};
use super::solve;
use super::solve::BLOCK;
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;

const WORKGROUP: usize = 128;

shader_struct!(Params {
    reduced: View,
    gram: View,
    penalties: View,
    factor: View,
    health: View,
    size: u32,
    first: u32
});

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let block = source::constants(&[("BLOCK", BLOCK as u64)]);
    Shader::new(&[&source::stacks(WORKGROUP), &block, shader!("cholesky")], 3, 2)
});

pub struct Cholesky {
    /// U, with Uᵀ below it.
    factor: Stack,
    /// Two columns, whose squares sum to the matrix's trace and to the number of pivots that were
    /// lost in rounding. With any of those, the factor is of no use.
    pub health: Stack,
}

impl Cholesky {
    /// Of each matrix of `gram`, with its own penalty, which is positive, added to its diagonal.
    pub fn record(recorder: &mut Recorder<'_>, gram: &Stack, penalties: &Stack) -> Result<Self> {
        let [count, size, columns] = gram.shape();
        assert_eq!(size, columns, "the shader trusts that the matrices are square");
        let (factor, health) = (Stack::blank(recorder, gram.shape())?, Stack::blank(recorder, [count, size, 2])?);
        let room = Stack::blank(recorder, [count, BLOCK, size])?;
        for first in (0..size).step_by(BLOCK) {
            let rows = first..size.min(first + BLOCK);
            let (above, above_rest) = (factor.part(0..first, rows.clone()), factor.part(0..first, first..size));
            let reduced = room.corner(rows.len(), size - first);
            Product::new(&above, &above_rest)
                .finish(Finish::TakeFrom(&gram.part(rows, first..size)))
                .record_into(recorder, &reduced, false)?;
            let params = Params {
                reduced: reduced.view(),
                gram: gram.view(),
                penalties: penalties.view(),
                factor: factor.view(),
                health: health.view(),
                size: size as u32,
                first: first as u32,
            };
            let buffers = [&reduced.buffer, &gram.buffer, &penalties.buffer, &factor.buffer, &health.buffer];
            let each = (4 * WORKGROUP * BLOCK * BLOCK) as f64;
            recorder.dispatch(
                &SHADER,
                &params,
                &buffers,
                Work { groups: count * (size - first).div_ceil(WORKGROUP), each },
            )?;
        }
        Ok(Self { factor, health })
    }

    /// Replaces each column of `sides` by the solution for it.
    pub fn solve(&self, recorder: &mut Recorder<'_>, sides: &Stack) -> Result<()> {
        solve::record(recorder, &self.factor, sides)
    }
}
