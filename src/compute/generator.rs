//! The generator alone, as a ceiling for benchmarks: the twin of `shaders/generator.wgsl`.

use super::source::{self, shader_struct};
use crate::backend::Device;
use crate::backend::batch::Batch;
use crate::backend::gpu::{MOST_GROUPS, Shader};
use crate::error::Result;
use crate::math::lanes::{LANES, TILE};
use crate::rng::counter::{Field, Purpose, Walk, counter, key};
use crate::rng::draws::{Draws, Recipe};

const CALLS_EACH: u32 = 1024;
/// Normals in a block.
pub const BLOCK_LEN: u64 = 4 * CALLS_EACH as u64 * TILE as u64;

shader_struct!(Params { key_low: u32, calls_each: u32 });

pub(super) fn shader(int64: bool) -> Shader {
    let source = source::draws(&Recipe::NORMAL, int64)
        + &source::item_numbering()
        + include_str!("../../shaders/generator.wgsl");
    Shader { source, inputs: 0, outputs: 1 }
}

/// Draws whole blocks of normals and drops them.
pub fn run(device: Device<'_>, batch: &Batch) -> Result<()> {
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
    let (shader, drawn) = (shader(gpu.tuning.int64), gpu.zeros(1)?);
    for part in batch.dispatches(64, MOST_GROUPS) {
        let params = Params { key_low: part.start as u32, calls_each: CALLS_EACH };
        gpu.dispatch(&shader, &params, &[&drawn], [(part.end - part.start) as u32, 1, 1])?;
    }
    gpu.check_count(gpu.wait::<u32>(gpu.fetch(&drawn)?)?[0].into(), batch.blocks * source::ITEM_GROUP as u64)
}
