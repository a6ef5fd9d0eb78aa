//! Turns entries i and i + d/2 of each column of d by an angle, and scales the column: the twin of `shaders/turn.wgsl`.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params {
    values: View,
    cosines: View,
    sines: View,
    scales: View,
    out: View,
    rows: u32,
    columns: u32,
    direction: f32,
});

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("turn")], 4, 1));

/// One column. `direction` is 1, or −1 to turn back.
pub fn on_cpu<T>(values: &[T], [cosines, sines]: [&[T]; 2], [direction, scale]: [T; 2], out: &mut [T])
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let ((low, high), (low_out, high_out)) = (values.split_at(cosines.len()), out.split_at_mut(cosines.len()));
    let pairs = low.iter().zip(high).zip(cosines.iter().zip(sines));
    for (((&low, &high), (&cosine, &sine)), (low_out, high_out)) in pairs.zip(low_out.iter_mut().zip(high_out)) {
        *low_out = (low * cosine - high * (sine * direction)) * scale;
        *high_out = (high * cosine + low * (sine * direction)) * scale;
    }
}

pub fn record(
    recorder: &mut Recorder<'_>,
    values: &Stack,
    [cosines, sines, scales]: [&Stack; 3],
    direction: f32,
) -> Result<Stack> {
    let shape @ [count, rows, columns] = values.shape();
    let shapes = [cosines, sines].map(|table| [2 * table.rows, table.columns]);
    assert!(shapes == [[rows, columns]; 2] && scales.columns == columns, "the shader trusts these shapes");
    let out = Stack::blank(recorder, shape)?;
    let params = Params {
        values: values.view(),
        cosines: cosines.view(),
        sines: sines.view(),
        scales: scales.view(),
        out: out.view(),
        rows: rows as u32,
        columns: columns as u32,
        direction,
    };
    let work = source::items(count * rows * columns.div_ceil(4), 4.0 * source::QUAD_WORK);
    let buffers = [values, cosines, sines, scales, &out].map(|stack| &stack.buffer);
    recorder.dispatch(&SHADER, &params, &buffers, work).map(|()| out)
}
