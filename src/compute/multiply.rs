//! Products of matrices entry by entry: the host's side of `shaders/multiply.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params { a: View, b: View, c: View, d: View, out: View, rows: u32, columns: u32, operands: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("multiply")], 4, 1));

/// A ⊙ B + C ⊙ D, from the first one to four of those. All but A may be one row, which then serves every row.
pub fn multiply(recorder: &mut Recorder<'_>, operands: &[&Stack]) -> Result<Stack> {
    let count = operands.iter().map(|stack| stack.count).fold(1, usize::max);
    let out = Stack::blank(recorder, [count, operands[0].rows, operands[0].columns])?;
    multiply_into(recorder, operands, &out).map(|()| out)
}

pub fn multiply_into(recorder: &mut Recorder<'_>, operands: &[&Stack], out: &Stack) -> Result<()> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|at| operands.get(at).unwrap_or(&operands[0]).repeated_for(out));
    let params = Params {
        a: a.view(),
        b: b.view(),
        c: c.view(),
        d: d.view(),
        out: out.view(),
        rows: out.rows as u32,
        columns: out.columns as u32,
        operands: operands.len() as u32,
    };
    let work = source::items(out.count * out.rows * out.columns.div_ceil(4), 3.0 * source::QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&a, &b, &c, &d, out].map(|stack| &stack.buffer), work)
}

/// The stack itself, or a copy if it has gaps.
pub(super) fn packed(recorder: &mut Recorder<'_>, stack: &Stack) -> Result<Stack> {
    if stack.is_packed() { Ok(stack.clone()) } else { multiply(recorder, &[stack]) }
}
