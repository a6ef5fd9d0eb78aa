//! Dot products and largest entries of columns: the host's side of `shaders/dots.wgsl`.

use std::sync::LazyLock;

use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;

shader_struct!(Params { a: View, b: View, out: View, rows: u32, columns: u32, largest: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(64), shader!("reduce"), shader!("dots")], 2, 1));

/// Puts each column of `a` times the same column of `b` into one row of `out`.
pub fn dots(recorder: &mut Recorder<'_>, a: &Stack, b: &Stack, out: &Stack, row: usize) -> Result<()> {
    reduce(recorder, [a, b], out, row, false)
}

/// Puts the largest size in each column of `a` into one row of `out`.
pub fn largest_sizes(recorder: &mut Recorder<'_>, a: &Stack, out: &Stack, row: usize) -> Result<()> {
    reduce(recorder, [a, a], out, row, true)
}

fn reduce(recorder: &mut Recorder<'_>, [a, b]: [&Stack; 2], out: &Stack, row: usize, largest: bool) -> Result<()> {
    assert_eq!([a.rows, a.columns], [b.rows, b.columns], "the shader trusts these shapes");
    let out = out.part(row..row + 1, 0..a.columns);
    let params = Params {
        a: a.view(),
        b: b.view(),
        out: out.view(),
        rows: a.rows as u32,
        columns: a.columns as u32,
        largest: largest.into(),
    };
    let work = Work { groups: out.count * a.columns.div_ceil(4), each: source::QUAD_WORK * (2 * a.rows + 64) as f64 };
    recorder.dispatch(&SHADER, &params, &[&a.buffer, &b.buffer, &out.buffer], work)
}
