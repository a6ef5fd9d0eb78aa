//! Solves with a Cholesky factor: the host's side of `shaders/solve.wgsl`.

use std::sync::LazyLock;

use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{LOOP_BUDGET, Recorder, Shader, Work};
use crate::error::Result;

/// A factor is made and used in blocks of this many rows.
pub(super) const BLOCK: usize = 32;
const WORKGROUP: usize = 128;

shader_struct!(Params { factor: View, sides: View, size: u32, side_quads: u32, first_turn: u32, last_turn: u32 });

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let block = source::constants(&[("BLOCK", BLOCK as u64)]);
    Shader::new(&[&source::stacks(WORKGROUP), &block, shader!("solve")], 1, 1)
});

pub fn record(recorder: &mut Recorder<'_>, factor: &Stack, sides: &Stack) -> Result<()> {
    let [count, size, columns] = sides.shape();
    assert_eq!(factor.shape(), [count, size, size], "the shader trusts these shapes");
    let loops_a_turn = BLOCK + 16 + size.div_ceil(4 * WORKGROUP) * (BLOCK / 4 + 2);
    let (turns, turns_at_once) = (2 * size.div_ceil(BLOCK), (LOOP_BUDGET / loops_a_turn).max(1));
    for first_turn in (0..turns).step_by(turns_at_once) {
        let last_turn = turns.min(first_turn + turns_at_once);
        let params = Params {
            factor: factor.view(),
            sides: sides.view(),
            size: size as u32,
            side_quads: columns.div_ceil(4) as u32,
            first_turn: first_turn as u32,
            last_turn: last_turn as u32,
        };
        let each = source::QUAD_WORK * ((last_turn - first_turn) * BLOCK * (size / 8 + BLOCK)) as f64;
        let work = Work { groups: count * columns.div_ceil(4), each };
        recorder.dispatch(&SHADER, &params, &[&factor.buffer, &sides.buffer], work)?;
    }
    Ok(())
}
