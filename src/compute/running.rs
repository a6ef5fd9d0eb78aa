//! Running totals over a layer's segments: the host's side of `shaders/running.wgsl`.

use std::sync::LazyLock;

use super::source::{self, ITEM_GROUP, shader, shader_struct};
use crate::backend::gpu::{Buffer, Recorder, Shader};
use crate::error::Result;

shader_struct!(Params { trials: u32, segments: u32, earlier_segments: u32 });

pub(super) static SHADER: LazyLock<Shader> =
    LazyLock::new(|| Shader::new(&[&source::workgroup(ITEM_GROUP), shader!("running")], 1, 1));

/// A row for each segment, with a quad for each trial.
pub struct Segments {
    pub buffer: Buffer,
    pub count: usize,
}

/// Turns `sums` into totals in place, going on from the `earlier` totals.
pub fn record(recorder: &mut Recorder<'_>, trials: usize, earlier: &Segments, sums: &Segments) -> Result<()> {
    let params = Params { trials: trials as u32, segments: sums.count as u32, earlier_segments: earlier.count as u32 };
    let work = source::items(trials, 2.0 * source::QUAD_WORK * sums.count as f64);
    recorder.dispatch(&SHADER, &params, &[&earlier.buffer, &sums.buffer], work)
}
