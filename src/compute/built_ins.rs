//! Checks a GPU's own logarithm, sine and cosine: the host's side of `shaders/built_ins.wgsl`.
//! WGSL promises too little of them, but on many cards they are nearly as good as ours, and faster.

use std::sync::atomic::AtomicBool;

use super::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use crate::backend::gpu::{Gpu, Shader};
use crate::error::Result;
use crate::rng::draws::Recipe;

/// The most that the logarithm, and the sine or cosine, may differ from ours: a few units in the last place.
pub const LIMITS: [f32; 2] = [6e-7, 8e-7];
const POINTS_EACH: usize = 64;

shader_struct!(Params { bits: u32 });

pub(super) fn shader() -> Shader {
    let shared = source::draws(&Recipe::NORMAL, false, Functions::Own) + &source::workgroup(ITEM_GROUP);
    Shader::new(&[&shared, &source::constants(&[("POINTS_EACH", POINTS_EACH as u64)]), shader!("built_ins")], 0, 1)
}

/// The largest differences, in the order of [`LIMITS`].
pub fn errors(gpu: &Gpu) -> Result<[f32; 2]> {
    // On hardware, more points than f32 has in any octave.
    let (shader, bits) = (shader(), if gpu.info().software { 20 } else { 26 });
    let never = AtomicBool::new(false);
    let (worst, submitted) = gpu.record(&never, |recorder| {
        let (worst, work) = (recorder.zeros(2)?, source::items((1 << bits) / POINTS_EACH, 100.0 * POINTS_EACH as f64));
        recorder.dispatch(&shader, &Params { bits }, &[&worst], work)?;
        recorder.fetch(&worst, 2)
    })?;
    Ok(submitted.wait()?.get(&worst)[0])
}

/// Whether this device's built-ins may stand in for ours. It is checked once.
pub fn are_accurate(gpu: &Gpu) -> Result<bool> {
    if let Some(&known) = gpu.built_ins.get() {
        return Ok(known);
    }
    let accurate = errors(gpu)?.iter().zip(LIMITS).all(|(&error, limit)| error <= limit);
    Ok(*gpu.built_ins.get_or_init(|| accurate))
}
