//! Products of matrices entry by entry: the host's side of `shaders/multiply.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params { a: View, b: View, onto: View, out: View, rows: u32, columns: u32, has_onto: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("multiply")], 3, 1));

/// A ⊙ B, plus `onto`. B and `onto` may be one row, which then serves every row.
pub fn multiply(recorder: &mut Recorder<'_>, a: &Stack, b: &Stack, onto: Option<&Stack>) -> Result<Stack> {
    let out = Stack::blank(recorder, [a.count.max(b.count).max(onto.unwrap_or(a).count), a.rows, a.columns])?;
    multiply_into(recorder, a, b, onto, &out).map(|()| out)
}

pub fn multiply_into(
    recorder: &mut Recorder<'_>,
    a: &Stack,
    b: &Stack,
    onto: Option<&Stack>,
    out: &Stack,
) -> Result<()> {
    assert_eq!([a.rows, a.columns], [out.rows, out.columns], "the shader trusts these shapes");
    let [b, term] = [b, onto.unwrap_or(a)].map(|stack| stack.repeated_for(a));
    let params = Params {
        a: a.view(),
        b: b.view(),
        onto: term.view(),
        out: out.view(),
        rows: a.rows as u32,
        columns: a.columns as u32,
        has_onto: onto.is_some().into(),
    };
    let work = source::items(out.count * a.rows * a.columns.div_ceil(4), 3.0 * source::QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&a.buffer, &b.buffer, &term.buffer, &out.buffer], work)
}
