//! The generator alone, as a ceiling for benchmarks: the twin of `shaders/generator.wgsl`.

use super::draw::NORMAL_WORK;
use super::source::{self, Functions, ITEM_GROUP, shader, shader_struct};
use crate::backend::Device;
use crate::backend::batch::Batch;
use crate::backend::gpu::Shader;
use crate::error::Result;
use crate::math::lanes::{LANES, TILE};
use crate::rng::counter::{Field, Purpose, Walk, counter, key};
use crate::rng::draws::{Draws, Recipe};

const CALLS_EACH: u32 = 1024;
/// Normals in a block.
pub const BLOCK_LEN: u64 = 4 * CALLS_EACH as u64 * TILE as u64;

shader_struct!(Params { key_low: u32, calls_each: u32 });

pub fn shader(int64: bool) -> Shader {
    let shared = source::draws(&Recipe::NORMAL, int64, Functions::Own) + &source::workgroup(ITEM_GROUP);
    Shader::new(&[&shared, shader!("generator")], 0, 0)
}

/// Draws whole blocks of normals and drops them. A GPU runs `shader`.
pub fn run(device: Device<'_>, shader: &Shader, batch: &Batch) -> Result<()> {
    let Some(gpu) = device.gpu else {
        let draw_block = |_: &mut u64, nth: u64| {
            let mut draws = Draws::default();
            for call in 0..CALLS_EACH {
                let walk = Walk::along(counter(Purpose::Weights, nth * TILE as u64, 0, call), Field::Index);
                draws.fill(key(0), &walk, TILE / LANES, &Recipe::NORMAL);
                std::hint::black_box(&draws);
            }
            Ok(())
        };
        return device.cpu.tally(batch.blocks, usize::MAX, draw_block).map(drop);
    };
    let params = Params { key_low: 0, calls_each: CALLS_EACH };
    let work = source::items(batch.blocks as usize * TILE, 4.0 * NORMAL_WORK * f64::from(CALLS_EACH));
    gpu.record(device.stop, |recorder| recorder.dispatch(shader, &params, &[], work))?.1.wait().map(drop)
}
