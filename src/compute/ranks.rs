//! Each entry's rank in its column, from 0 for the largest: the twin of `shaders/ranks.wgsl`. Of equal entries, the first
//! ranks ahead.

use std::sync::LazyLock;

use faer::{Mat, MatRef};

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

/// An invocation walks its whole column, so that must be short.
pub const MAX_ROWS: usize = 1024;

shader_struct!(Params { values: View, out: View, rows: u32, columns: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("ranks")], 1, 1));

pub fn on_cpu(values: MatRef<'_, f64>) -> Mat<f64> {
    let mut ranks = Mat::zeros(values.nrows(), values.ncols());
    for (column, values) in values.col_iter().enumerate() {
        let mut rows = Vec::from_iter(0..values.nrows());
        // Adding 0 turns −0 into 0.
        rows.sort_by(|&a, &b| (values[b] + 0.0).total_cmp(&(values[a] + 0.0)));
        rows.into_iter().enumerate().for_each(|(rank, row)| ranks[(row, column)] = rank as f64);
    }
    ranks
}

pub fn record(recorder: &mut Recorder<'_>, values: &Stack) -> Result<Stack> {
    let shape @ [count, rows, columns] = values.shape();
    assert!(rows <= MAX_ROWS, "the shader's loop must be short");
    let out = Stack::blank(recorder, shape)?;
    let params = Params { values: values.view(), out: out.view(), rows: rows as u32, columns: columns as u32 };
    let work = source::items(count * rows * columns.div_ceil(4), (rows + 2) as f64 * source::QUAD_WORK);
    recorder.dispatch(&SHADER, &params, &[&values.buffer, &out.buffer], work).map(|()| out)
}
