//! Weighted sums of two stacks: the host's side of `shaders/combine.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params {
    a: View,
    b: View,
    factors: View,
    out: View,
    rows: u32,
    columns: u32,
    a_weight: f32,
    b_weight: f32,
    has_factors: u32,
});

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("combine")], 3, 1));

/// `count` matrices of the sum of two weighted stacks. With `factors`, each matrix of the second
/// is also multiplied by its own.
pub fn combine(
    recorder: &mut Recorder<'_>,
    count: usize,
    [(a_weight, a), (b_weight, b)]: [(f32, &Stack); 2],
    factors: Option<&Stack>,
) -> Result<Stack> {
    assert_eq!([a.rows, a.columns], [b.rows, b.columns], "the shader trusts these shapes");
    let (out, has_factors) = (Stack::blank(recorder, [count, a.rows, a.columns])?, factors.is_some().into());
    let factors = factors.unwrap_or(b);
    let params = Params {
        a: a.view(),
        b: b.view(),
        factors: factors.view(),
        out: out.view(),
        rows: a.rows as u32,
        columns: a.columns as u32,
        a_weight,
        b_weight,
        has_factors,
    };
    let work = source::items(count * a.rows * a.columns.div_ceil(4), 3.0 * source::QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&a.buffer, &b.buffer, &factors.buffer, &out.buffer], work)?;
    Ok(out)
}
