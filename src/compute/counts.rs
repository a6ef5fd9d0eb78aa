//! For each edge, the entries that are at least so large in size: the twin of `shaders/counts.wgsl`.

use std::sync::LazyLock;

use super::columns::Reduction;
use super::source::{self, shader, shader_struct};
use super::stack::{Stack, View};
use crate::backend::gpu::{Recorder, Shader, Work};
use crate::error::Result;
use crate::stats::histogram::{Bins, at_or_above};

/// No fewer than the edges.
const WORKGROUP: usize = 256;
/// The quads that one workgroup counts.
const STRETCH: usize = 32 * WORKGROUP;
/// Sixteen edges an octave, from ½ to 2,048.
pub const SIZES: Bins = Bins { floor: 0.5f32.to_bits(), shift: 19 };
pub const EDGES: usize = 192;

shader_struct!(Params { values: View, out: View, rows: u32, columns: u32, stretches: u32 });

pub(super) static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let bins = source::constants(&[("FLOOR_BITS", SIZES.floor.into()), ("SHIFT", SIZES.shift.into())]);
    let sizes = source::constants(&[("EDGES", EDGES as u64), ("STRETCH", STRETCH as u64)]);
    Shader::new(&[&source::stacks(WORKGROUP), &bins, &sizes, shader!("counts")], 1, 1)
});

pub fn on_cpu(values: impl Iterator<Item = f32>) -> Vec<u64> {
    // The first place takes all that are below the floor.
    let (mut counts, below_floor) = ([0; EDGES + 1], SIZES.floor - (1 << SIZES.shift));
    values.for_each(|value| {
        counts[((value.abs().to_bits().saturating_sub(below_floor) >> SIZES.shift) as usize).min(EDGES)] += 1
    });
    at_or_above(&counts[1..])
}

/// A row, to which `onto` is added.
pub fn record(recorder: &mut Recorder<'_>, values: &Stack, onto: Option<&Stack>) -> Result<Stack> {
    let [count, rows, columns] = values.shape();
    let quads = rows * columns.div_ceil(4);
    let out = Stack::blank(recorder, [count, quads.div_ceil(STRETCH), EDGES])?;
    let params = Params {
        values: values.view(),
        out: out.view(),
        rows: rows as u32,
        columns: columns as u32,
        stretches: out.rows as u32,
    };
    let work = Work { groups: count * out.rows, each: (2 * quads.min(STRETCH) + WORKGROUP) as f64 * source::QUAD_WORK };
    recorder.dispatch(&SHADER, &params, &[&values.buffer, &out.buffer], work)?;
    if out.rows == 1 && onto.is_none() { Ok(out) } else { Reduction::Sums(1.0).record(recorder, &out, onto) }
}
