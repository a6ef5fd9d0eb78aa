//! A function of each entry, within bounds: the host's side of `shaders/map.wgsl`.

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Buffer, Recorder, Shader};
use crate::error::Result;
use crate::model::expr::Expr;

shader_struct!(Params {
    values: View,
    scalings: View,
    out: View,
    rows: u32,
    columns: u32,
    least: f32,
    most: f32,
    matrices_each: u32
});

/// What an entry out of bounds sets.
#[derive(Clone, Copy)]
pub enum Alarms<'a> {
    One(&'a Buffer),
    /// A stack with one entry for each trial.
    EachTrial(&'a Stack),
}

pub fn shader(phi: &Expr) -> Shader {
    Shader::new(&[&source::stacks(ITEM_GROUP), &source::activation(phi), shader!("map")], 2, 2)
}

/// scale · φ(gain · x), given a row of each column's gain and a row of its scale. An x that is neither 0 nor of a size
/// within the bounds sets an alarm to 1.
pub fn record(
    recorder: &mut Recorder<'_>,
    shader: &Shader,
    values: &Stack,
    scalings: &Stack,
    [least, most]: [f32; 2],
    alarms: Alarms<'_>,
) -> Result<Stack> {
    let shape @ [count, rows, columns] = values.shape();
    assert_eq!([scalings.rows, scalings.columns], [2, columns], "the shader trusts these shapes");
    let out = Stack::blank(recorder, shape)?;
    let (alarm, matrices_each) = match alarms {
        Alarms::One(alarm) => (alarm, count),
        Alarms::EachTrial(stack) => (&stack.buffer, count.div_ceil(stack.count)),
    };
    let params = Params {
        matrices_each: matrices_each as u32,
        values: values.view(),
        scalings: scalings.view(),
        out: out.view(),
        rows: rows as u32,
        columns: columns as u32,
        least,
        most,
    };
    let work = source::items(count * rows * columns.div_ceil(4), 3.0 * source::QUAD_WORK);
    recorder.dispatch(shader, &params, &[&values.buffer, &scalings.buffer, &out.buffer, alarm], work).map(|()| out)
}
