//! A network's outputs at each point: the host's side of `shaders/outputs.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader};
use crate::error::Result;

shader_struct!(Params { sums: View, noise: View, mixes: View, out: View, points: u32, gain: f32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::stacks(ITEM_GROUP), shader!("outputs")], 3, 1));

/// For each trial, a row for each point with f = sum / √`width`, and y. That point's row of
/// `mixes` holds the parts of f and of the noise in y.
pub fn record(recorder: &mut Recorder<'_>, sums: &Stack, width: usize, noise: &Stack, mixes: &Stack) -> Result<Stack> {
    let [count, points, _] = sums.shape();
    assert_eq!([noise.rows, mixes.rows], [points; 2], "the shader trusts these shapes");
    let out = Stack::blank(recorder, [count, points, 2])?;
    let params = Params {
        sums: sums.view(),
        noise: noise.view(),
        mixes: mixes.view(),
        out: out.view(),
        points: points as u32,
        gain: (width as f64).sqrt().recip() as f32,
    };
    let buffers = [&sums.buffer, &noise.buffer, &mixes.buffer, &out.buffer];
    recorder.dispatch(&SHADER, &params, &buffers, source::items(count * points, 3.0 * source::QUAD_WORK))?;
    Ok(out)
}
