//! Products of matrices entry by entry: the host's side of `shaders/blend.wgsl`.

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
    has_b: u32,
    has_factors: u32,
    carried: u32,
});

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("blend")], 3, 1));

/// aᵢⱼ · bᵢⱼ · sᵢ · sⱼ for each matrix of `a`.
#[derive(Clone, Copy)]
pub struct Blend<'a> {
    pub a: &'a Stack,
    pub b: Option<&'a Stack>,
    /// One row, of s.
    pub factors: Option<&'a Stack>,
}

impl Blend<'_> {
    pub fn record(self, recorder: &mut Recorder<'_>) -> Result<Stack> {
        let out = Stack::blank(recorder, self.a.shape())?;
        self.record_into(recorder, &out, false).map(|()| out)
    }

    /// Sets `out` to the result, or with `carried` adds the result to it.
    pub fn record_into(self, recorder: &mut Recorder<'_>, out: &Stack, carried: bool) -> Result<()> {
        let ([count, rows, columns], a) = (self.a.shape(), self.a);
        let (b, factors) = (self.b.unwrap_or(a), self.factors.unwrap_or(a));
        let fits = [b.rows, b.columns] == [rows, columns]
            && self.factors.is_none_or(|row| [row.columns; 2] == [rows, columns]);
        assert!(fits && out.shape() == a.shape(), "the shader trusts these shapes");
        let params = Params {
            a: a.view(),
            b: b.view(),
            factors: factors.view(),
            out: out.view(),
            rows: rows as u32,
            columns: columns as u32,
            has_b: self.b.is_some().into(),
            has_factors: self.factors.is_some().into(),
            carried: carried.into(),
        };
        let work = source::items(count * rows * columns.div_ceil(4), 3.0 * source::QUAD_WORK);
        recorder.dispatch(&SHADER, &params, &[&a.buffer, &b.buffer, &factors.buffer, &out.buffer], work)
    }
}
