//! Picks columns by their numbers: the host's side of `shaders/pick.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params { values: View, places: View, out: View, rows: u32, columns: u32, last_place: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("pick")], 2, 1));

/// `places` is a row, with a column's number for each column of the result.
pub fn record(recorder: &mut Recorder<'_>, values: &Stack, places: &Stack) -> Result<Stack> {
    let out = Stack::blank(recorder, [values.count, values.rows, places.columns])?;
    let params = Params {
        values: values.view(),
        places: places.view(),
        out: out.view(),
        rows: out.rows as u32,
        columns: out.columns as u32,
        last_place: values.columns as u32 - 1,
    };
    let work = source::items(out.count * out.rows * out.columns.div_ceil(4), 5.0 * source::QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&values.buffer, &places.buffer, &out.buffer], work).map(|()| out)
}
